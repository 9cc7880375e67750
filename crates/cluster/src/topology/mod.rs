//! What the nodes agree on: members, shards, slots and who is in sync. It changes only through
//! [`Change`]s, which every node applies in the same order.

mod change;
mod id;
mod slots;
#[cfg(test)]
pub(crate) mod tests;
mod transfer;

use std::collections::{BTreeMap, BTreeSet};

pub use change::{Change, Mark, Rejection};
pub use id::{Id, Life, NodeId, ShardId};
pub(crate) use id::{random_bytes, random_number};
use mooli_engine::routing::{SLOTS, Slot};
use serde::{Deserialize, Serialize};
pub use slots::SlotSet;
pub use transfer::{Stage, Transfer};

/// Where a node is reached. A port of 0 is closed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    /// Empty until the node has met another.
    pub ip: String,
    pub hostname: String,
    pub port: u16,
    pub tls_port: u16,
    pub bus_port: u16,
}

/// The host and port of a node's bus.
pub type BusAddress = (String, u16);

impl Address {
    pub fn bus(&self) -> BusAddress {
        (self.ip.clone(), self.bus_port)
    }

    /// The port for clients, of the kind that is preferred if that is open.
    pub fn client_port(&self, prefer_tls: bool) -> u16 {
        if self.port == 0 || (prefer_tls && self.tls_port != 0) { self.tls_port } else { self.port }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub shard: ShardId,
    /// New with every join, as a node that was reset has forgotten its votes.
    pub raft_id: u64,
    pub address: Address,
    /// The Raft leader has not heard from it for the node timeout.
    pub failed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// Rises whenever the primary or the in-sync set changes. No two shards share one.
    pub epoch: u64,
    pub primary: Life,
    /// The replicas that have every acknowledged write.
    pub in_sync: BTreeSet<Life>,
    pub slots: SlotSet,
    /// Slots on their way to another shard, and from one.
    pub migrating: BTreeMap<Slot, ShardId>,
    pub importing: BTreeMap<Slot, ShardId>,
    /// Slots that have gone to another shard, or failed to come from one, and may have left keys.
    #[serde(default)]
    pub abandoned: SlotSet,
}

impl Shard {
    pub fn is_in_sync(&self, node: NodeId) -> bool {
        self.in_sync.iter().any(|life| life.node == node)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topology {
    /// The highest epoch that any shard has had.
    pub epoch: u64,
    pub members: BTreeMap<NodeId, Member>,
    pub shards: BTreeMap<ShardId, Shard>,
    #[serde(default)]
    pub transfers: BTreeMap<Id, Transfer>,
}

impl Topology {
    /// A node that is on its own.
    pub(crate) fn lone(life: Life) -> Self {
        let member =
            Member { shard: Id::random(), raft_id: 0, address: Address::default(), failed: false };
        let mut topology = Self::default();
        topology.add(life, member, SlotSet::default(), 0);
        topology
    }

    /// The shard of a node that is a member.
    pub fn shard_of(&self, node: NodeId) -> &Shard {
        &self.shards[&self.members[&node].shard]
    }

    pub fn members_of(&self, shard: ShardId) -> impl Iterator<Item = NodeId> {
        self.members.iter().filter(move |(_, member)| member.shard == shard).map(|(node, _)| *node)
    }

    pub fn assigned(&self) -> SlotSet {
        self.shards.values().fold(SlotSet::default(), |all, shard| all.with(&shard.slots))
    }

    /// How many slots have neither a working primary nor a replica to replace it.
    pub fn failed_slots(&self) -> usize {
        let has_failed = |life: &Life| self.members[&life.node].failed;
        let shards = self.shards.values();
        let failed = shards
            .filter(|shard| has_failed(&shard.primary) && shard.in_sync.iter().all(has_failed));
        failed.map(|shard| shard.slots.len()).sum()
    }

    pub fn is_covered(&self) -> bool {
        self.assigned().len() == SLOTS && self.failed_slots() == 0
    }

    /// Whether everything that is named exists, which one from a file or a peer is checked for.
    pub fn is_consistent(&self) -> bool {
        let shard_holds = |(id, shard): (&ShardId, &Shard)| {
            let belongs =
                |life: &Life| self.members.get(&life.node).is_some_and(|it| it.shard == *id);
            let mut marks = shard.migrating.iter().chain(&shard.importing);
            belongs(&shard.primary)
                && shard.in_sync.iter().all(belongs)
                && marks.all(|(slot, other)| {
                    usize::from(*slot) < SLOTS && self.shards.contains_key(other)
                })
        };
        self.members.values().all(|member| self.shards.contains_key(&member.shard))
            && self.shards.iter().all(shard_holds)
            && self.transfers.values().all(|transfer| self.check_transfer(transfer).is_ok())
            && self.shards.values().map(|shard| shard.slots.len()).sum::<usize>()
                == self.assigned().len()
    }
}
