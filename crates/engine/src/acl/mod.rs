//! Users, and what each may do.
//!
//! A user is an immutable value: a change builds a new one, swaps it in and raises a version
//! number. A session keeps the user that it last saw, so checking a call takes no lock, and for an
//! unrestricted user costs one comparison with that number.
//!
//! A call is checked when it arrives, and again whenever it runs later than that: in EXEC, and when
//! a blocked client is served. Each call that a script makes is checked as its caller's.

mod category;
mod command_set;
mod enforce;
mod file;
mod handlers;
mod log;
mod login;
mod redact;
mod request;
mod rule;
mod selector;
mod setup;
mod user;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use category::Category;
pub(crate) use handlers::{ACL, AUTH, report};
pub(crate) use login::Identity;
pub use login::Login;
use mooli_config::{Config, Secret, UserLine};
use parking_lot::Mutex;
pub use redact::redacted;

pub(crate) use request::Request;
pub use setup::Services;
use user::User;

use crate::Engine;
use crate::command::Registry;

const DEFAULT_USER: &[u8] = b"default";

/// Always holds [`DEFAULT_USER`].
type Users = BTreeMap<Arc<[u8]>, Arc<User>>;

/// What the meaning of a rule depends on.
#[derive(Clone, Copy)]
struct Grammar<'a> {
    commands: &'a Registry,
    /// Whether a new selector has every channel.
    all_channels: bool,
}

impl<'a> Grammar<'a> {
    fn of(engine: &'a Engine) -> Self {
        Self { commands: &engine.commands, all_channels: engine.settings.get().acl_pubsub_default }
    }
}

/// Every request reads it, so it shares no cache line with the locks.
#[repr(align(128))]
struct Version(AtomicU64);

pub struct Acl {
    /// Raised while `users` is locked. It is never zero.
    version: Version,
    users: Mutex<Users>,
    log: Mutex<log::Log>,
    /// Held while the file is written, so that older users never overwrite newer ones.
    saving: Mutex<()>,
}

impl Acl {
    pub(crate) fn new(config: &Config) -> Self {
        let users = Users::from([(DEFAULT_USER.into(), Arc::new(default_user(config)))]);
        Self {
            version: Version(AtomicU64::new(1)),
            users: Mutex::new(users),
            log: Mutex::default(),
            saving: Mutex::default(),
        }
    }

    #[inline]
    pub(crate) fn version(&self) -> u64 {
        self.version.0.load(Ordering::Acquire)
    }

    pub fn has_user(&self, name: &[u8]) -> bool {
        self.users.lock().contains_key(name)
    }

    /// Whether anyone may log in as the default user, which is what protected mode guards against.
    pub fn default_has_no_password(&self) -> bool {
        self.users.lock()[DEFAULT_USER].nopass
    }

    /// Whether a client needs no password.
    pub fn is_open(&self) -> bool {
        login::is_open(&self.users.lock())
    }

    fn user(&self, name: &[u8]) -> Option<Arc<User>> {
        self.users.lock().get(name).cloned()
    }

    /// The users as `user` directives, without a default user that `config` already implies.
    pub(crate) fn directives(&self, config: &Config) -> Vec<UserLine> {
        let implied = default_user(config).rules();
        let users = self.users.lock().clone();
        let users = users.iter().map(|(name, user)| (name.to_vec(), user.rules()));
        let was_configured = config.users.iter().any(|line| line.name == DEFAULT_USER);
        users
            .filter(|(name, rules)| was_configured || name != DEFAULT_USER || *rules != implied)
            .map(|(name, rules)| {
                let rules = rules.into_iter().map(Secret).collect();
                UserLine { name, rules, origin: Default::default() }
            })
            .collect()
    }

    pub(crate) fn reset_statistics(&self) {
        self.log.lock().totals = Default::default();
    }
}

impl Engine {
    /// Changes the users. An `edit` that fails must have changed nothing.
    fn edit_users<T>(&self, edit: impl FnOnce(&mut Users) -> T) -> T {
        let mut users = self.acl.users.lock();
        let outcome = edit(&mut users);
        self.acl.version.0.fetch_add(1, Ordering::SeqCst);
        self.state.renew();
        outcome
    }

    /// Makes the current `requirepass` the default user's only password.
    pub(crate) fn apply_requirepass(&self) {
        self.edit_users(|users| {
            let default = users.get_mut(DEFAULT_USER).expect("the default user is never removed");
            Arc::make_mut(default).set_only_password(self.settings.get().requirepass.as_ref());
        });
    }
}

/// The default user where no line describes it.
fn default_user(config: &Config) -> User {
    let mut user = User::unrestricted();
    user.set_only_password(config.requirepass.as_ref());
    user
}
