//! Whether a command may run now, checked in Redis' order before any stripe is taken.

use super::Executor;
use super::batch::Call;
use crate::acl::Request;
use crate::client::Modes;
use crate::command::Registered;
use crate::memory::Room;
use crate::routing::Routed;
use crate::state::Conditions;
use crate::{Engine, Error, Flags, Group, Nesting, Origin, Result, Session};

pub(super) enum Admission {
    Run,
    RunAfterEviction,
    /// Leave the command in the input, and ask again shortly.
    Wait,
}

impl Engine {
    /// `flags`, less the chance of writing if the call is that of a `no-writes` script.
    #[inline]
    pub(super) fn narrow_flags(
        &self,
        command: &Registered,
        flags: Flags,
        words: &[&[u8]],
    ) -> Flags {
        let only_reads =
            command.group == Group::Scripting && (self.is_read_only_script)(self, command, words);
        if only_reads { flags - Flags::MAY_REPLICATE } else { flags }
    }
}

impl Executor<'_> {
    /// `flags` are the command's own, or for EXEC those of the whole transaction.
    #[inline]
    pub(super) fn admit(
        &mut self,
        session: &mut Session,
        command: &Registered,
        flags: Flags,
        call: Call,
        routed: &mut Routed,
    ) -> Result<Admission> {
        let words = call.words;
        session.authorize(self.keyspace.engine, command, Request::Call(words), Nesting::Direct)?;
        if self.keyspace.routes.is_some() {
            self.refresh();
            let hashes = session.queue_run_by(command).map_or(call.hashes, |queue| &queue.hashes);
            *routed = self.keyspace.route(session, command, flags, hashes)?;
            if *routed == Routed::Later {
                return Ok(Admission::Wait);
            }
        }
        if self.reading.conditions().is_empty()
            && !(session.in_transaction() && command.flags.contains(Flags::NO_MULTI))
            && !session.client.is_subscribed()
        {
            return Ok(Admission::Run);
        }
        self.admit_with_checks(session, command, flags, words)
    }

    fn admit_with_checks(
        &mut self,
        session: &mut Session,
        command: &Registered,
        flags: Flags,
        words: &[&[u8]],
    ) -> Result<Admission> {
        // In a cluster that was done before routing, and a later change must be noticed after locking.
        if self.keyspace.routes.is_none() {
            self.refresh();
        }
        let (engine, conditions) = (self.keyspace.engine, self.reading.conditions());
        let writes = flags.contains(Flags::WRITE);
        let may_write = flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE);
        if may_write && conditions.contains(Conditions::SNAPSHOT) && engine.capture.is_full() {
            return Ok(Admission::Wait);
        }
        if session.origin == Origin::Replay {
            return Ok(Admission::Run);
        }
        if session.in_transaction() && command.flags.contains(Flags::NO_MULTI) {
            return Err(Error::NotInTransaction);
        }
        let needy = flags.intersects(Flags::DENYOOM | Flags::MAY_REPLICATE);
        let room = self.keyspace.make_room(needy);
        match room {
            Some(Room::Coming) if needy => return Ok(Admission::Wait),
            Some(Room::Exhausted) if flags.contains(Flags::DENYOOM) => {
                return Err(Error::OutOfMemory);
            }
            _ => {}
        }
        if may_write && conditions.contains(Conditions::CHANGING_ROLE) {
            return Ok(Admission::Wait);
        }
        if writes {
            engine.state.check_writable()?;
        }
        if session.client.is_subscribed()
            && !session.client.is_resp3()
            && !flags.contains(Flags::WHILE_SUBSCRIBED)
        {
            return Err(Error::other(format_args!(
                "ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context",
                command.full_name
            )));
        }
        if !flags.contains(Flags::STALE) {
            engine.state.check(Conditions::STALE)?;
        }
        if conditions.contains(Conditions::LOADING) && !flags.contains(Flags::LOADING) {
            return Err(Error::Loading);
        }
        if !command.flags.contains(Flags::ALLOW_BUSY) {
            engine.state.check(Conditions::BUSY)?;
        }
        if may_write && conditions.contains(Conditions::STOPPING) {
            return Ok(Admission::Wait);
        }
        if conditions.contains(Conditions::WRITES_PAUSED) {
            engine.end_pauses(engine.clock.now_ms());
            let flags = engine.narrow_flags(command, flags, words);
            let may_write = flags.intersects(Flags::WRITE | Flags::MAY_REPLICATE);
            if engine.state.is(if may_write {
                Conditions::WRITES_PAUSED
            } else {
                Conditions::ALL_PAUSED
            }) {
                session.modes |= Modes::PAUSED;
                return Ok(Admission::Wait);
            }
        }
        Ok(if room.is_some() { Admission::RunAfterEviction } else { Admission::Run })
    }
}
