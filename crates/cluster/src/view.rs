//! The topology as one node sees it, and the routes that follow from it.

use std::sync::Arc;

use mooli_config::{Config, EndpointType};
use mooli_engine::routing::{Route, Routes, Service};

use crate::file::Saved;
use crate::topology::{Address, Life, NodeId, Shard, ShardId, Topology};

#[derive(Clone)]
pub struct View {
    /// Rises with every view of this process.
    pub serial: u64,
    /// The Raft log index that it stands at, or `None` until the node is in a group.
    pub index: Option<u64>,
    pub me: Life,
    /// It always includes this node.
    pub topology: Arc<Topology>,
}

/// What clients are told to call a node, if anything.
pub fn endpoint<'a>(address: &'a Address, config: &Config) -> Option<&'a str> {
    match config.cluster_preferred_endpoint_type {
        EndpointType::Ip => Some(&address.ip),
        EndpointType::Hostname if address.hostname.is_empty() => Some("?"),
        EndpointType::Hostname => Some(&address.hostname),
        EndpointType::Unknown => None,
    }
}

impl View {
    pub fn lone(saved: &Saved) -> Self {
        Self { serial: 0, index: None, me: saved.me, topology: saved.lone.clone() }
    }

    pub fn shard_id(&self) -> ShardId {
        self.topology.members[&self.me.node].shard
    }

    pub fn shard(&self) -> &Shard {
        self.topology.shard_of(self.me.node)
    }

    pub fn is_primary(&self) -> bool {
        self.shard().primary.node == self.me.node
    }

    /// The other members of this node's shard.
    pub fn peers(&self) -> impl Iterator<Item = NodeId> {
        self.topology.members_of(self.shard_id()).filter(|node| *node != self.me.node)
    }

    pub fn address(&self, node: NodeId) -> &Address {
        &self.topology.members[&node].address
    }

    /// Whether the cluster as a whole serves.
    pub fn is_up(&self, config: &Config) -> bool {
        !config.cluster_require_full_coverage || self.topology.is_covered()
    }

    pub fn routes(&self, config: &Config, service: Service) -> Routes {
        let (shards, own, is_primary) = (&self.topology.shards, self.shard(), self.is_primary());
        let number_of = |id: &ShardId| shards.range(..id).count() as u16;
        let mut routes = Routes { is_up: self.is_up(config), service, ..Routes::default() };
        for (number, (id, shard)) in (0..).zip(shards) {
            let address = self.address(shard.primary.node);
            let host = endpoint(address, config).unwrap_or_default();
            routes.endpoints.push(format!("{host}:{}", address.client_port(config.tls_cluster)));
            let route = match (*id == self.shard_id(), is_primary) {
                (true, true) => Route::Mine,
                (true, false) => Route::Replicated(number),
                (false, _) => Route::Elsewhere(number),
            };
            shard.slots.iter().for_each(|slot| routes.slots[usize::from(slot)] = route);
        }
        for (slot, other) in own.migrating.iter().chain(&own.importing).filter(|_| is_primary) {
            let route = &mut routes.slots[usize::from(*slot)];
            *route = match *route {
                Route::Mine => Route::Migrating(number_of(other)),
                Route::Elsewhere(owner) => Route::Importing(owner),
                route => route,
            };
        }
        for transfer in self.topology.transfers.values().filter(|_| is_primary) {
            for slot in transfer.slots.iter() {
                let route = &mut routes.slots[usize::from(slot)];
                *route = match *route {
                    Route::Mine if transfer.frozen => Route::Departing,
                    Route::Elsewhere(owner) if transfer.to == own.primary => Route::Arriving(owner),
                    route => route,
                };
            }
        }
        routes
    }
}
