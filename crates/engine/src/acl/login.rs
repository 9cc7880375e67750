//! Which user a connection is, and how it becomes another.

use std::sync::Arc;

use parking_lot::Mutex;

use super::request::Reason;
use super::user::{User, digest};
use super::{DEFAULT_USER, Users};
use crate::{Client, Context, Engine, Error, Result, Session};

/// A client's user, for any thread to read. A client that never connected, such as a replayed
/// stream, has none, and may do anything.
#[derive(Default)]
pub struct Login(Mutex<Option<Claim>>);

#[derive(Clone)]
struct Claim {
    user: Arc<[u8]>,
    /// False until a password is given, if one was needed on connecting.
    proven: bool,
}

impl Login {
    /// The user's name.
    pub fn user(&self) -> Arc<[u8]> {
        self.0.lock().as_ref().map_or_else(|| DEFAULT_USER.into(), |claim| claim.user.clone())
    }
}

#[derive(Clone, Default)]
pub(super) enum Standing {
    #[default]
    Unauthenticated,
    Unrestricted,
    Restricted(Arc<User>),
}

impl Standing {
    pub fn of(client: &Client, users: &Users) -> Self {
        let Some(claim) = client.login.0.lock().clone() else { return Self::Unrestricted };
        match users.get(&claim.user) {
            _ if !claim.proven && !is_open(users) => Self::Unauthenticated,
            Some(user) if user.is_unrestricted() => Self::Unrestricted,
            Some(user) => Self::Restricted(user.clone()),
            None => Self::Restricted(Arc::new(User::new(false))),
        }
    }
}

/// Whether a connection may do without AUTH.
pub(super) fn is_open(users: &Users) -> bool {
    users[DEFAULT_USER].nopass && users[DEFAULT_USER].enabled
}

/// A session's copy of its standing. The default is a copy that is out of date.
#[derive(Default)]
pub(crate) struct Identity {
    standing: Standing,
    /// The version of the users that `standing` was read at.
    pub version: u64,
    /// The same if the standing is unrestricted, and otherwise zero.
    unrestricted_at: u64,
}

impl Session {
    #[inline]
    pub(crate) fn is_unrestricted(&self, engine: &Engine) -> bool {
        self.identity.unrestricted_at == engine.acl.version()
    }

    pub(super) fn standing(&mut self, engine: &Engine) -> &Standing {
        if self.identity.version != engine.acl.version() {
            let users = engine.acl.users.lock();
            let (standing, version) = (Standing::of(&self.client, &users), engine.acl.version());
            let unrestricted_at =
                if matches!(standing, Standing::Unrestricted) { version } else { 0 };
            self.identity = Identity { standing, version, unrestricted_at };
        }
        &self.identity.standing
    }

    /// Whether the connection must log in before it does anything else.
    #[inline]
    pub fn needs_auth(&mut self, engine: &Engine) -> bool {
        !self.is_unrestricted(engine) && matches!(self.standing(engine), Standing::Unauthenticated)
    }

    /// Becomes the default user, as a new connection is.
    pub(crate) fn log_out(&mut self, engine: &Engine) {
        let proven = is_open(&engine.acl.users.lock());
        self.claim(DEFAULT_USER, proven);
    }

    /// Takes on the permissions of `client`, on whose behalf this internal session runs.
    pub fn act_for(&mut self, client: &Client) {
        let claim = client.login.0.lock().clone();
        *self.client.login.0.lock() = claim;
        self.identity = Identity::default();
    }

    fn claim(&mut self, user: &[u8], proven: bool) {
        *self.client.login.0.lock() = Some(Claim { user: user.into(), proven });
        self.identity = Identity::default();
    }
}

impl Context<'_, '_> {
    /// Logs the connection in. A failure is recorded under `command`, the word that asked.
    pub(crate) fn authenticate(
        &mut self,
        command: &[u8],
        name: &[u8],
        password: &[u8],
    ) -> Result<()> {
        let digest = digest(password);
        // The lock is kept until the claim is made, so a deletion of the user finds this client.
        let users = self.engine.acl.users.lock();
        if users.get(name).is_some_and(|user| user.accepts(&digest)) {
            self.session.claim(name, true);
            return Ok(());
        }
        drop(users);
        self.session.record(self.engine, self.nesting, Reason::Auth, command, name);
        Err(Error::other("WRONGPASS invalid username-password pair or user is disabled."))
    }
}
