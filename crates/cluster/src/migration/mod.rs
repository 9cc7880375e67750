//! Atomic slot migration: snapshot, stream, hand over.
//!
//! A [`Transfer`] in the topology drives it. When one appears, its source ships a snapshot of the
//! slots and then their later effects. Once little is left it has the transfer frozen, which holds
//! back its clients, ships the rest, and has the transfer finished, which moves the slots.
//!
//! Guarantees:
//! - The slots move only after the target's in-sync replicas have all of their writes.
//! - The source serves them again only after it knows that they can no longer move.
//! - Nothing expires or is evicted in a slot that is arriving or frozen.
//! - The target's fencing tokens are above all that the source has given.

mod effects;
mod export;
mod import;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

pub use import::Shipment;
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::Cluster;
use crate::topology::{Id, Transfer};
use crate::view::View;

/// How many ended jobs are remembered.
const MAX_ENDED_JOBS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    WaitingToSnapshot,
    Snapshotting,
    Replicating,
    FailingOver,
    Receiving,
    Success,
    Failed,
    Cancelled,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::WaitingToSnapshot => "waiting-to-snapshot",
            Self::Snapshotting => "snapshotting",
            Self::Replicating => "replicating",
            Self::FailingOver => "failing-over",
            Self::Receiving => "receiving",
            Self::Success => "success",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Success | Self::Failed | Self::Cancelled)
    }
}

#[derive(Clone)]
pub struct Status {
    pub state: State,
    /// How the job ends, and why, unless the slots move.
    pub excuse: (State, String),
    pub updated_ms: u64,
    pub acknowledged_ms: u64,
    /// Effects that wait to be shipped.
    pub backlog_bytes: usize,
}

/// This node's part in a transfer.
pub struct Job {
    pub id: Id,
    pub transfer: Transfer,
    pub is_export: bool,
    pub created_ms: u64,
    pub status: watch::Sender<Status>,
}

impl Job {
    pub fn has_ended(&self) -> bool {
        self.status.borrow().state.has_ended()
    }

    fn enter(&self, state: State, now_ms: u64) {
        self.status.send_modify(|status| {
            if !status.state.has_ended() {
                (status.state, status.updated_ms) = (state, now_ms);
            }
        });
    }

    /// Notes what the job is about to be aborted for.
    pub fn excuse(&self, state: State, message: String) {
        self.status.send_modify(|status| {
            if !status.state.has_ended() {
                status.excuse = (state, message);
            }
        });
    }
}

#[derive(Default)]
pub struct Migrations {
    /// Newest first.
    jobs: Mutex<VecDeque<Arc<Job>>>,
    /// For each import that has begun, the count of flushes then. It is held while a shipment
    /// is unloaded, so that none is once the steward has seen its transfer go.
    unloading: Mutex<HashMap<Id, u64>>,
}

impl Migrations {
    pub fn jobs(&self) -> Vec<Arc<Job>> {
        self.jobs.lock().iter().cloned().collect()
    }
}

impl Cluster {
    /// Starts and ends jobs to match a view, before the steward puts that into effect.
    pub(crate) fn follow_transfers(self: &Arc<Self>, view: &View) {
        let (transfers, now_ms) = (&view.topology.transfers, self.engine.clock.now_ms());
        self.migrations.unloading.lock().retain(|id, _| transfers.contains_key(id));
        let mut jobs = self.migrations.jobs.lock();
        for job in jobs.iter().filter(|job| !job.has_ended() && !transfers.contains_key(&job.id)) {
            let Transfer { slots, to, .. } = &job.transfer;
            let target =
                view.topology.members.get(&to.node).map(|_| view.topology.shard_of(to.node));
            let has_moved = target.is_some_and(|shard| slots.without(&shard.slots).is_empty());
            if has_moved {
                job.excuse(State::Success, String::new());
            }
            let (state, message) = job.status.borrow().excuse.clone();
            tracing::info!("Slot migration {} has ended: {} {message}", job.id, state.name());
            job.enter(state, now_ms);
        }
        for (&id, transfer) in transfers {
            let is_export = transfer.from == view.me;
            if !(is_export || transfer.to == view.me) || jobs.iter().any(|job| job.id == id) {
                continue;
            }
            let status = watch::Sender::new(Status {
                state: if is_export { State::WaitingToSnapshot } else { State::Receiving },
                excuse: (State::Failed, "The other node gave up, or a shard has changed".into()),
                updated_ms: now_ms,
                acknowledged_ms: now_ms,
                backlog_bytes: 0,
            });
            let job = Arc::new(Job {
                id,
                transfer: transfer.clone(),
                is_export,
                created_ms: now_ms,
                status,
            });
            jobs.push_front(job.clone());
            if is_export {
                self.bus.runtime.spawn(export::run(self.clone(), job));
            }
        }
        let mut ended = 0;
        jobs.retain(|job| {
            ended += usize::from(job.has_ended());
            ended <= MAX_ENDED_JOBS || !job.has_ended()
        });
    }
}
