//! The Raft group that agrees on the topology. Up to five nodes vote, and the rest only learn.

mod leader;
mod network;
mod storage;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{fmt, io};

pub use network::{Call, Return};
use openraft::async_runtime::WatchReceiver;
use openraft::{RaftMetrics, SnapshotPolicy};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use storage::{LogStore, Machine};

use crate::Cluster;
use crate::file::Seat;
use crate::topology::{BusAddress, Change, Rejection, Topology};

/// The log is cut back this often, as the file is rewritten with all of it.
const ENTRIES_PER_SNAPSHOT: u64 = 64;

/// Changes that are made together or not at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Proposal(pub Vec<Change>);

impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} changes", self.0.len())
    }
}

/// Where a node was when Raft learnt of it. The topology may know better.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FirstAddress(BusAddress);

openraft::declare_raft_types!(pub Types: D = Proposal, R = Result<(), Rejection>, Node = FirstAddress);

/// What the group, its network and its state machine share.
#[derive(Default)]
struct Knowledge {
    /// The latest topology and its log index, whether or not this node is in it.
    agreed: Mutex<(u64, Arc<Topology>)>,
    /// When each node last answered this one.
    answered: Mutex<HashMap<u64, Instant>>,
}

impl Knowledge {
    fn topology(&self) -> Arc<Topology> {
        self.agreed.lock().1.clone()
    }

    fn address(&self, raft_id: u64, first: &FirstAddress) -> BusAddress {
        let topology = self.topology();
        let member = topology.members.values().find(|member| member.raft_id == raft_id);
        member.map_or_else(|| first.0.clone(), |member| member.address.bus())
    }
}

pub struct Group {
    pub id: u64,
    pub raft_id: u64,
    raft: openraft::Raft<Types, Machine>,
    knowledge: Arc<Knowledge>,
    /// Held while the membership is changed.
    arranging: tokio::sync::Mutex<()>,
}

/// An election must fit well inside the node timeout, as a failover may have to wait for one.
fn timing(node_timeout: Duration) -> openraft::Config {
    let election_ms = (node_timeout / 5).as_millis().clamp(200, 1500) as u64;
    openraft::Config {
        heartbeat_interval: election_ms / 4,
        election_timeout_min: election_ms,
        election_timeout_max: election_ms * 3 / 2,
        install_snapshot_timeout: 5000,
        enable_pre_vote: Some(true),
        snapshot_policy: SnapshotPolicy::LogsSinceLast(ENTRIES_PER_SNAPSHOT),
        max_in_snapshot_log_to_keep: ENTRIES_PER_SNAPSHOT / 4,
        ..Default::default()
    }
}

impl Group {
    /// Takes this node's seat, with whatever its file holds.
    pub async fn start(cluster: &Arc<Cluster>, seat: &Seat) -> io::Result<Arc<Self>> {
        let (knowledge, raft_id) = (Arc::new(Knowledge::default()), seat.raft_id);
        let (known, weak) = (knowledge.clone(), Arc::downgrade(cluster));
        let network = network::Network::new(weak.clone(), knowledge.clone(), seat.group);
        let observer = Arc::new(move |index, topology: &Arc<Topology>| {
            *known.agreed.lock() = (index, topology.clone());
            Weak::upgrade(&weak).inspect(|cluster| cluster.learn(raft_id, index, topology));
        });
        let config = Arc::new(timing(cluster.config().cluster_node_timeout));
        let (log, machine) =
            (LogStore(cluster.store.clone()), Machine::new(cluster.store.clone(), observer));
        let raft = openraft::Raft::new(raft_id, config, network, log, machine).await;
        let (raft, arranging) = (raft.map_err(io::Error::other)?, Default::default());
        Ok(Arc::new(Self { id: seat.group, raft_id, raft, knowledge, arranging }))
    }

    /// Makes this node the only voter of a new group, unless that has been done.
    pub async fn found(&self, address: BusAddress) -> io::Result<()> {
        if self.raft.is_initialized().await.map_err(io::Error::other)? {
            return Ok(());
        }
        let members = std::collections::BTreeMap::from([(self.raft_id, FirstAddress(address))]);
        self.raft.initialize(members).await.map_err(io::Error::other)
    }

    pub async fn stop(&self) {
        if let Err(error) = self.raft.shutdown().await {
            tracing::warn!("Raft did not stop cleanly: {error}");
        }
    }

    fn metrics<T>(&self, read: impl FnOnce(&RaftMetrics<Types>) -> T) -> T {
        read(&self.raft.metrics().borrow_watched())
    }

    /// Raft stops for good when it cannot write the file.
    pub fn has_stopped(&self) -> bool {
        self.metrics(|metrics| metrics.running_state.is_err())
    }

    pub fn is_leader(&self) -> bool {
        self.raft.is_leader()
    }

    pub fn leader(&self) -> Option<u64> {
        self.metrics(|metrics| metrics.current_leader)
    }

    pub fn leader_address(&self) -> Option<BusAddress> {
        let leader = self.leader().filter(|leader| *leader != self.raft_id)?;
        let first = self.metrics(|metrics| metrics.membership_config.get_node(&leader).cloned())?;
        Some(self.knowledge.address(leader, &first))
    }

    /// While the voters are being changed, the earlier ones, without whom nothing is agreed yet.
    pub fn voters(&self) -> Vec<u64> {
        let stored = self.metrics(|metrics| metrics.membership_config.clone());
        stored.membership().get_joint_config().iter().take(1).flatten().copied().collect()
    }
}
