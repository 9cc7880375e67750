//! Swapping roles with a replica on purpose. Writes wait until the replica has them all; then
//! this server follows it, and its PSYNC asks it to take over.

use std::time::Instant;

use mooli_config::Address;
use mooli_engine::Engine;

use crate::Replication;
use crate::control::Order;

pub struct Failover {
    /// Without one, the first replica to catch up is taken.
    pub target: Option<Address>,
    pub deadline: Option<Instant>,
    /// At the deadline, go ahead instead of giving up.
    pub force: bool,
    pub has_stepped_down: bool,
}

impl Replication {
    pub(crate) fn advance_failover(&self, engine: &Engine) {
        if self.control.lock().failover.as_ref().is_none_or(|failover| failover.has_stepped_down) {
            return;
        }
        engine.effects.pump();
        let mut control = self.control.lock();
        let Some(failover) = &mut control.failover else { return };
        let hub = self.hub.lock();
        let level = hub.online_feeds().filter(|feed| feed.acknowledged == hub.backlog.end());
        let ready = level
            .map(|feed| feed.address.clone())
            .find(|address| failover.target.as_ref().is_none_or(|target| target == address));
        drop(hub);
        let is_late = failover.deadline.is_some_and(|deadline| deadline <= Instant::now());
        match ready.or_else(|| failover.target.clone().filter(|_| is_late && failover.force)) {
            Some(successor) => {
                failover.has_stepped_down = true;
                self.give(engine, control, Order::Follow(successor), None);
            }
            None if is_late => {
                tracing::warn!("FAILOVER was abandoned: no replica caught up in time");
                control.failover = None;
                self.update_conditions(engine, &mut control);
            }
            None => {}
        }
    }
}
