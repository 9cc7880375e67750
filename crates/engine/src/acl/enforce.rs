//! Checks calls against their session's user, and words and records the denials.

use super::log::Incident;
use super::login::Standing;
use super::request::{Channel, Denial, Reason, Request};
use crate::command::Registered;
use crate::pubsub::Scope;
use crate::{Client, Context, Engine, Error, Flags, Nesting, Result, Session};

impl Session {
    /// Fails, and tells ACL LOG, unless the session's user may make this call.
    #[inline]
    pub(crate) fn authorize(
        &mut self,
        engine: &Engine,
        command: &Registered,
        request: Request,
        nesting: Nesting,
    ) -> Result<()> {
        if self.is_unrestricted(engine) {
            Ok(())
        } else {
            self.check(engine, command, request, nesting)
        }
    }

    #[inline(never)]
    fn check(
        &mut self,
        engine: &Engine,
        command: &Registered,
        request: Request,
        nesting: Nesting,
    ) -> Result<()> {
        let denial = match self.standing(engine) {
            Standing::Unauthenticated if !command.flags.contains(Flags::NO_AUTH) => {
                return Err(Error::other("NOAUTH Authentication required."));
            }
            Standing::Restricted(user) if let Err(denial) = user.check(command, request) => denial,
            _ => return Ok(()),
        };
        let user = self.client.login.user();
        self.record(engine, nesting, denial.reason, denial.object, &user);
        Err(denial.error(&user, nesting))
    }

    #[cold]
    pub(super) fn record(
        &self,
        engine: &Engine,
        nesting: Nesting,
        reason: Reason,
        object: &[u8],
        user: &[u8],
    ) {
        let context = match nesting {
            Nesting::Script => "lua",
            _ if nesting == Nesting::Exec || self.in_transaction() => "multi",
            _ => "toplevel",
        };
        if nesting != Nesting::Woken {
            self.report_activity(engine.clock.ticks());
        }
        let client_info = self.client.describe(engine).into();
        let (now_ms, max_len) = (engine.clock.now_ms(), engine.settings.get().acllog_max_len);
        let incident = Incident::new(reason, context, object, user);
        engine.acl.log.lock().record(incident, client_info, now_ms, max_len);
    }
}

impl Context<'_, '_> {
    /// Fails, and tells ACL LOG, unless the session's user may run this context's command with
    /// `words`. Whatever calls a command from within another must ask first.
    #[inline]
    pub fn authorize(&mut self, words: &[&[u8]]) -> Result<()> {
        self.session.authorize(self.engine, self.command, Request::Call(words), self.nesting)
    }

    /// Whether the session's user may make a call, whose arity is right. It leaves no trace.
    pub fn permits(&mut self, command: &Registered, words: &[&[u8]]) -> bool {
        match self.session.standing(self.engine) {
            Standing::Restricted(user) => user.check(command, Request::Call(words)).is_ok(),
            standing => matches!(standing, Standing::Unrestricted),
        }
    }

    /// Whether this call may read keys that it does not name, as SORT does for BY and GET.
    pub fn may_read_any_key(&mut self, words: &[&[u8]]) -> bool {
        match self.session.standing(self.engine) {
            Standing::Restricted(user) => user.reads_any_key(self.command, Request::Call(words)),
            standing => matches!(standing, Standing::Unrestricted),
        }
    }

    /// Fails, and tells ACL LOG, unless this call may write every key that `pattern` could match.
    pub(crate) fn authorize_writes_matching(
        &mut self,
        words: &[&[u8]],
        pattern: &[u8],
    ) -> Result<()> {
        let allowed = match self.session.standing(self.engine) {
            Standing::Restricted(user) => {
                user.writes_all_matching(self.command, Request::Call(words), pattern)
            }
            standing => matches!(standing, Standing::Unrestricted),
        };
        if allowed {
            return Ok(());
        }
        let user = self.session.client.login.user();
        self.session.record(self.engine, self.nesting, Reason::Key, pattern, &user);
        Err(Denial { reason: Reason::Key, position: 1, object: pattern }.error(&user, self.nesting))
    }

    /// Closes the connections that a change to the users has left without a right to go on.
    pub(super) fn close_revoked(&mut self) {
        let engine = self.engine;
        for client in engine.clients.list().iter().filter(|client| is_revoked(engine, client)) {
            self.session.disconnect(engine, client);
        }
    }

    /// Follows a new subscription, which a change to the users since its check may have missed.
    pub(crate) fn recheck_subscriptions(&mut self) {
        let (engine, client) = (self.engine, &self.session.client);
        if self.session.identity.version != engine.acl.version() && is_revoked(engine, client) {
            engine.clients.kill(client);
        }
    }
}

/// Whether the client's user is gone, or may no longer have one of the client's subscriptions.
fn is_revoked(engine: &Engine, client: &Client) -> bool {
    let Some(user) = engine.acl.user(&client.login.user()) else { return true };
    Scope::ALL.into_iter().any(|scope| {
        let names = client.subscribed_to(scope);
        let kind = if let Scope::Pattern = scope { Channel::Pattern } else { Channel::Named };
        names.iter().any(|name| !user.allows_channel(kind(name)))
    })
}

impl Denial<'_> {
    /// The whole story, as ACL DRYRUN tells it.
    pub(super) fn explanation(&self, user: &[u8]) -> Vec<u8> {
        let (verb, noun) = match self.reason {
            Reason::Key => ("access", "key"),
            Reason::Channel => ("access", "channel"),
            Reason::Command | Reason::Auth => ("run", "command"),
        };
        let middle = format!(" has no permissions to {verb} the '");
        [b"User ", user, middle.as_bytes(), self.object, b"' ", noun.as_bytes()].concat()
    }

    /// What the denied client is told, which names no key or channel.
    #[cold]
    fn error(&self, user: &[u8], nesting: Nesting) -> Error {
        let start = match nesting {
            Nesting::Direct | Nesting::Woken => "NOPERM ",
            Nesting::Script => "ERR ACL failure in script: ",
            Nesting::Exec => {
                "NOPERM ACLs rules changed between the moment the transaction was accumulated and \
                 the EXEC call. This command is no longer allowed for the following reason: "
            }
        };
        let cause: &[u8] = match (nesting, self.reason) {
            (Nesting::Exec, Reason::Key) => b"no permission to touch the specified keys",
            (Nesting::Exec, Reason::Channel) => {
                b"no permission to access one of the channels used as arguments"
            }
            (Nesting::Exec, _) => b"no permission to execute the command or subcommand",
            (_, Reason::Key) => b"No permissions to access a key",
            (_, Reason::Channel) => b"No permissions to access a channel",
            _ => &self.explanation(user),
        };
        Error::Other([start.as_bytes(), cause].concat().into())
    }
}
