//! Passing published messages on: to every node, or for a sharded channel only within the shard.

use std::collections::HashMap;
use std::sync::Arc;

use mooli_config::Config;
use mooli_engine::Engine;

use crate::Cluster;
use crate::bus::{MAX_PUBLICATION_BYTES, Outbox, Publication};
use crate::topology::BusAddress;
use crate::view::View;

const DEFAULT_LIMIT_BYTES: usize = 64 << 20;

/// The other nodes, each with the one outbox that keeps its messages in order.
#[derive(Default)]
pub struct Audience {
    group: u64,
    limit_bytes: usize,
    everyone: HashMap<BusAddress, Arc<Outbox>>,
    shard: Vec<Arc<Outbox>>,
}

impl Cluster {
    pub(crate) fn update_audience(&self, view: &View, config: &Config) {
        let mut audience = self.audience.write();
        let mut before = std::mem::take(&mut *audience).everyone;
        audience.group = self.store.saved().seat.as_ref().map_or(0, |seat| seat.group);
        audience.limit_bytes = match config.cluster_link_sendbuf_limit {
            0 => DEFAULT_LIMIT_BYTES,
            limit => limit,
        };
        for (_, member) in view.topology.members.iter().filter(|(node, _)| **node != view.me.node) {
            let address = member.address.bus();
            // A failed node's address may have passed to another.
            if member.failed || audience.everyone.contains_key(&address) {
                continue;
            }
            let outbox = before.remove(&address);
            let outbox =
                outbox.unwrap_or_else(|| Arc::new(Outbox::open(&self.bus, address.clone())));
            if member.shard == view.shard_id() {
                audience.shard.push(outbox.clone());
            }
            audience.everyone.insert(address, outbox);
        }
    }
}

pub fn pass_on(engine: &Engine, sharded: bool, channel: &[u8], payload: &[u8]) {
    let Ok(cluster) = Cluster::of(engine) else { return };
    let audience = cluster.audience.read();
    let is_heard = if sharded { !audience.shard.is_empty() } else { !audience.everyone.is_empty() };
    if !is_heard {
        return;
    }
    if channel.len() + payload.len() > MAX_PUBLICATION_BYTES as usize - 64 {
        return tracing::warn!("A message of over 1 GB was not passed on to other nodes");
    }
    let frame = Publication { group: audience.group, sharded, channel, payload }.encode();
    let push = |outbox: &Arc<Outbox>| outbox.push(&frame, audience.limit_bytes);
    if sharded {
        audience.shard.iter().for_each(push)
    } else {
        audience.everyone.values().for_each(push)
    }
}
