//! The start and end of a transaction: locking, committing its effects and messages,
//! serving the clients that it has unblocked, and letting go.

use super::{Expiry, Keyspace};
use crate::blocking;
use crate::locking::Stalled;
use crate::state::Conditions;

/// What a transaction must hold before it starts.
#[derive(Clone, Copy, Debug)]
pub enum Locks<'a> {
    Stripes(&'a [u8]),
    /// The roaming lock, with which it takes stripes as it goes.
    Roaming,
}

impl Keyspace<'_> {
    #[inline(always)]
    pub(crate) fn begin(&mut self, locks: Locks, writes: bool) -> Result<(), Stalled> {
        let Locks::Stripes(stripes) = locks else { return self.held.roam() };
        self.held.acquire(stripes)?;
        // A waiter that this write wakes may need a stripe that is not among these.
        if writes
            && stripes.iter().any(|&stripe| self.held.get(stripe).movers > 0)
            && !self.held.is_roaming()
        {
            self.held.release(|_| {});
            self.held.roam()?;
        }
        Ok(())
    }

    /// Gives the effects so far their place in the stream.
    #[inline(always)]
    pub(crate) fn commit(&mut self, atomic: bool) {
        if !self.pending.is_empty() {
            let position = self.pending.commit(&self.engine.effects, &self.lane, atomic);
            self.held.for_each(|stripe| stripe.last_write = position);
            self.needs = position;
        }
    }

    /// Sends what has been published and invalidated, which must follow the commit.
    #[inline(always)]
    pub(crate) fn send_mail(&mut self) {
        if !self.invalidations.is_empty() {
            self.deliver_invalidations();
        }
        if !self.messages.is_empty() {
            self.note_dependencies();
            self.deliver_messages();
        }
    }

    /// Makes `needs` cover every write that the held stripes have seen.
    pub(crate) fn note_dependencies(&mut self) {
        self.held.for_each(|stripe| self.needs = self.needs.max(stripe.last_write));
    }

    #[inline(always)]
    pub(crate) fn end(&mut self, atomic: bool) {
        self.commit(atomic);
        self.send_mail();
        if !self.ready.is_empty() {
            blocking::serve(self);
        }
        if self.held.is_roaming() {
            self.script_slot = None;
            self.engine.state.freeze(None);
        }
        self.held.release(|stripe| self.needs = self.needs.max(stripe.last_write));
        self.now_ms.set(0);
        self.expiry_ms.set(0);
        self.is_compound = false;
        if !self.litter.is_empty() {
            self.litter.clear();
        }
    }

    /// Waits for the stream's readers if this thread is far ahead of them. Otherwise clients that
    /// do not wait for their replies could fill memory while another thread writes to a slow disk.
    #[inline]
    pub(crate) fn keep_pace(&mut self) {
        if std::mem::take(&mut self.pending.filled_lane) {
            self.engine.effects.pump();
        }
    }

    /// How expired keys are treated, for anyone but a replayed stream.
    #[inline]
    pub(crate) fn expiry_under(conditions: Conditions) -> Expiry {
        if conditions.intersects(
            Conditions::LOADING
                | Conditions::STOPPING
                | Conditions::REPLICA
                | Conditions::CHANGING_ROLE
                | Conditions::WRITES_PAUSED
                | Conditions::WRITES_REFUSED,
        ) {
            Expiry::Hide
        } else {
            Expiry::Delete
        }
    }

    /// Runs `work` as a transaction that no client asked for. Its effects need not be
    /// replayed as one. The caller must not be inside a command.
    pub fn transact<T>(
        &mut self,
        locks: Locks,
        work: impl FnOnce(&mut Self) -> T,
    ) -> Result<T, Stalled> {
        self.begin(locks, false)?;
        self.engine.settings.refresh(&mut self.settings);
        let before = (self.db, self.expiry);
        self.expiry = Self::expiry_under(self.engine.state.read().conditions());
        let outcome = work(self);
        self.end(false);
        (self.db, self.expiry) = before;
        Ok(outcome)
    }

    /// Takes every stripe, which needs the roaming lock.
    pub fn lock_all(&mut self) {
        (0..=u8::MAX).for_each(|stripe| _ = self.held.get_mut(stripe));
    }
}
