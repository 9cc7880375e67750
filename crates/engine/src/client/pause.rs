//! CLIENT PAUSE. A paused command stays in its connection's input and is tried again.

use crate::state::Conditions;
use crate::{Engine, Keyspace};

/// The conditions that a pause sets, in the order of `Clients::paused_until_ms`.
const KINDS: [Conditions; 2] = [Conditions::WRITES_PAUSED, Conditions::ALL_PAUSED];

impl Keyspace<'_> {
    /// Pauses writes, or `all` commands, until at least this time. Once this returns no such
    /// command is running. It needs the roaming lock.
    pub fn pause(&mut self, all: bool, until_ms: u64) {
        let mut ends = self.engine.clients.paused_until_ms.lock();
        for (end, kind) in ends.iter_mut().zip(KINDS).take(1 + usize::from(all)) {
            *end = until_ms.max(*end);
            self.engine.state.set(kind, true);
        }
        drop(ends);
        self.lock_all();
    }
}

impl Engine {
    pub fn is_paused(&self) -> bool {
        self.state.is(Conditions::WRITES_PAUSED)
    }

    /// Lifts the pauses that end by `now_ms`.
    pub fn end_pauses(&self, now_ms: u64) {
        for (end, kind) in self.clients.paused_until_ms.lock().iter_mut().zip(KINDS) {
            if *end <= now_ms && self.state.is(kind) {
                *end = 0;
                self.state.set(kind, false);
            }
        }
    }
}
