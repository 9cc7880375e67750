//! Commands on a slot that is moving between nodes, which run where their keys are.

use super::Executor;
use super::batch::Call;
use crate::command::Registered;
use crate::locking::Stalled;
use crate::routing::Slot;
use crate::{Error, Flags, Key, Keyspace, Session};

pub(super) enum Presence {
    /// The keys are here, and their stripes are held.
    Locked,
    /// The keys are here, and the command is one to queue.
    Queueable,
    /// The server's state has changed since the command was routed.
    Rerouted,
    Refused(Error),
}

impl Executor<'_> {
    #[cold]
    pub(super) fn lock_if_present(
        &mut self,
        session: &Session,
        command: &Registered,
        flags: Flags,
        call: Call,
        slot: Slot,
    ) -> Result<Presence, Stalled> {
        let (words, hashes) = match session.queue_run_by(command) {
            Some(queue) => (queue.words(), &queue.hashes[..]),
            None => (call.words.into(), call.hashes),
        };
        let keys = words.iter().zip(hashes).filter(|(_, hash)| hash.0 != 0);
        let keys: Vec<_> = keys.map(|(bytes, &hash)| Key { bytes, hash }).collect();
        self.lock(session, command, flags, call)?;
        let presence = if self.refresh() {
            Presence::Rerouted
        } else {
            self.keyspace.expiry = Keyspace::expiry_under(self.reading.conditions());
            match self.keyspace.check_presence(slot, &keys) {
                Err(error) => Presence::Refused(error),
                Ok(()) if session.in_transaction() && !command.flags.contains(Flags::UNQUEUED) => {
                    Presence::Queueable
                }
                Ok(()) => {
                    self.keyspace.script_slot = flags.contains(Flags::ROAMS).then_some(slot);
                    return Ok(Presence::Locked);
                }
            }
        };
        self.keyspace.end(true);
        Ok(presence)
    }
}
