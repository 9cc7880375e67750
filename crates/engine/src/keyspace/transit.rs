//! Keys on their way to another server, which must not change until it has answered.
//!
//! Their stripes are marked rather than held, so reads go on and no thread waits. A writer
//! that finds a mark, or that roams and so might reach one, is tried again later.

use std::thread;
use std::time::Duration;

use super::{Key, Keyspace, Locks};
use crate::Result;
use crate::state::Conditions;

const RETRY_INTERVAL: Duration = Duration::from_millis(1);

impl Keyspace<'_> {
    /// Holds back the writers of `keys` until [`end_transit`](Self::end_transit). The caller is a
    /// roaming writer, so there is one transit at a time.
    pub fn begin_transit(&mut self, keys: &[Key]) {
        keys.iter().for_each(|key| self.held.get_mut(key.stripe()).in_transit = true);
        self.engine.state.set(Conditions::IN_TRANSIT, true);
    }

    /// Runs `settle` as a transaction, unless writes have come to be refused, and lets the
    /// writers go on. It waits out a pause, and must not be called from inside a command.
    pub fn end_transit(&mut self, mut settle: impl FnMut(&mut Self)) -> Result<()> {
        let state = &self.engine.state;
        loop {
            let outcome = self.transact(Locks::Roaming, |keyspace| {
                keyspace.lock_all();
                if state.is(Conditions::WRITES_PAUSED
                    | Conditions::STOPPING
                    | Conditions::CHANGING_ROLE)
                {
                    return None;
                }
                keyspace.held.for_each(|stripe| stripe.in_transit = false);
                state.set(Conditions::IN_TRANSIT, false);
                Some(state.check_writable().map(|()| settle(keyspace)))
            });
            match outcome {
                Ok(Some(outcome)) => return outcome,
                _ => thread::sleep(RETRY_INTERVAL),
            }
        }
    }

    /// Whether a writer that has just locked must let go again.
    #[cold]
    pub(crate) fn meets_transit(&mut self) -> bool {
        let mut marked = self.held.is_roaming();
        self.held.for_each(|stripe| marked |= stripe.in_transit);
        marked
    }
}
