//! The subcommands that describe the cluster, in Redis' formats.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use mooli_config::{Config, EndpointType};
use mooli_engine::info::Fields;
use mooli_engine::{Args, Arity, Command, Context, Flags, Result};
use mooli_replication::Replication;
use mooli_resp::Reply;

use super::{in_background, node_id};
use crate::Cluster;
use crate::topology::{NodeId, Rejection};
use crate::view::{View, endpoint};

/// Replies from a view that has caught up, as tools compare the nodes right after a change.
fn describe(
    cx: &mut Context,
    write: impl FnOnce(&Cluster, &View, &mut Reply) + Send + 'static,
) -> Result<()> {
    let cluster = Cluster::of(cx.engine)?;
    if !cx.can_block() || cluster.group().is_none() {
        write(&cluster, &cluster.view(), cx.reply);
        return Ok(());
    }
    in_background(cx, |cluster, ticket| async move {
        cluster.catch_up().await;
        ticket.finish(|reply| write(&cluster, &cluster.view(), reply));
    })
}

pub const MYID: Command = Command::new("myid", myid)
    .summary("Returns this node's ID.")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::LOADING, Flags::STALE]);

fn myid(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.bulk(Cluster::of(cx.engine)?.view().me.node.to_string());
    Ok(())
}

pub const MYSHARDID: Command = Command { name: "myshardid", handler: myshardid, ..MYID }
    .summary("Returns the ID of this node's shard.");

fn myshardid(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.bulk(Cluster::of(cx.engine)?.view().shard_id().to_string());
    Ok(())
}

pub const INFO: Command = Command { name: "info", handler: |cx, _| describe(cx, info), ..MYID }
    .summary("Reports the cluster's state, and this node's traffic on the bus.");

fn info(cluster: &Cluster, view: &View, reply: &mut Reply) {
    let (topology, traffic, mut fields) = (&view.topology, &cluster.bus.traffic, Fields::default());
    let (assigned, failed) = (topology.assigned().len(), topology.failed_slots());
    let needs_lease = view.is_primary() && !view.shard().slots.is_empty();
    let is_leased = cluster.engine.routing.as_ref().is_some_and(|routing| routing.is_leased());
    let is_ok = view.is_up(&cluster.config()) && (is_leased || !needs_lease);
    fields.add("cluster_state", if is_ok { "ok" } else { "fail" });
    fields.add("cluster_slots_assigned", assigned);
    fields.add("cluster_slots_ok", assigned - failed);
    // A failure is agreed or it is not: there is no state of suspicion.
    fields.add("cluster_slots_pfail", 0);
    fields.add("cluster_slots_fail", failed);
    fields.add("cluster_known_nodes", topology.members.len());
    fields.add("cluster_size", topology.shards.values().filter(|it| !it.slots.is_empty()).count());
    fields.add("cluster_current_epoch", topology.epoch);
    fields.add("cluster_my_epoch", view.shard().epoch);
    fields.add("cluster_in_sync_replicas", view.shard().in_sync.len());
    if let Some(group) = cluster.group() {
        let named = |raft_id| topology.members.iter().find(|(_, it)| it.raft_id == raft_id);
        let names = |ids: Vec<u64>| {
            let names = ids.into_iter().filter_map(named).map(|(node, _)| node.to_string());
            names.collect::<Vec<_>>().join(",")
        };
        fields.add("cluster_raft_leader", names(group.leader().into_iter().collect()));
        fields.add("cluster_raft_voters", names(group.voters()));
    }
    fields.add("cluster_stats_bytes_sent", traffic.bytes_sent.load(Relaxed));
    fields.add("cluster_stats_bytes_received", traffic.bytes_received.load(Relaxed));
    fields.add("cluster_stats_messages_dropped", traffic.dropped.load(Relaxed));
    reply.verbatim(fields.0);
}

pub const NODES: Command = Command { name: "nodes", handler: |cx, _| describe(cx, nodes), ..MYID }
    .summary("Lists the nodes with their roles and slots, one to a line.");

fn nodes(cluster: &Cluster, view: &View, reply: &mut Reply) {
    let config = cluster.config();
    let lines = view.topology.members.keys().map(|node| node_line(view, &config, *node) + "\n");
    reply.verbatim(lines.collect::<String>());
}

fn node_line(view: &View, config: &Config, node: NodeId) -> String {
    let (member, shard) = (&view.topology.members[&node], view.topology.shard_of(node));
    let (address, is_me, is_primary) =
        (&member.address, node == view.me.node, shard.primary.node == node);
    let has_failed = member.failed && !is_me;
    let mut line = format!(
        "{node} {}:{}@{}{}{} {}{}{} {} 0 0 {} {}",
        address.ip,
        address.client_port(config.tls_cluster),
        address.bus_port,
        if address.hostname.is_empty() { "" } else { "," },
        address.hostname,
        if is_me { "myself," } else { "" },
        if is_primary { "master" } else { "slave" },
        if has_failed { ",fail" } else { "" },
        if is_primary { "-".into() } else { shard.primary.node.to_string() },
        shard.epoch,
        if has_failed { "disconnected" } else { "connected" },
    );
    for (first, last) in shard.slots.ranges().into_iter().filter(|_| is_primary) {
        let _ =
            if first == last { write!(line, " {first}") } else { write!(line, " {first}-{last}") };
    }
    for (arrow, marks) in [("->-", &shard.migrating), ("-<-", &shard.importing)] {
        for (slot, other) in marks.iter().filter(|_| is_me && is_primary) {
            let _ = write!(line, " [{slot}{arrow}{}]", view.topology.shards[other].primary.node);
        }
    }
    line
}

pub const REPLICAS: Command = Command::new("replicas", replicas)
    .summary("Lists the replicas of a primary, as NODES does.")
    .syntax("node-id")
    .arity(Arity::Exactly(3))
    .flags(&[Flags::ADMIN, Flags::STALE]);

pub const SLAVES: Command = Command { name: "slaves", ..REPLICAS }.replaced_by("CLUSTER REPLICAS");

fn replicas(cx: &mut Context, mut args: Args) -> Result<()> {
    Cluster::of(cx.engine)?;
    let primary = node_id(&mut args)?;
    describe(cx, move |cluster, view, reply| match view.topology.members.get(&primary) {
        None => reply.error(Rejection::UnknownNode(primary).to_string()),
        Some(_) if view.topology.shard_of(primary).primary.node != primary => {
            reply.error("ERR The specified node is not a master");
        }
        Some(member) => {
            let (config, members) = (cluster.config(), view.topology.members_of(member.shard));
            let lines =
                members.filter(|node| *node != primary).map(|node| node_line(view, &config, node));
            reply.bulks(lines.collect::<Vec<_>>());
        }
    })
}

pub const SLOTS: Command = Command { name: "slots", handler: |cx, _| describe(cx, slots), ..MYID }
    .summary("Lists the ranges of slots, each with its primary and in-sync replicas.");

fn slots(cluster: &Cluster, view: &View, reply: &mut Reply) {
    let (config, mut ranges) = (cluster.config(), Vec::new());
    for shard in view.topology.shards.values() {
        ranges.extend(shard.slots.ranges().into_iter().map(|range| (range, shard)));
    }
    ranges.sort_by_key(|(range, _)| *range);
    reply.array(ranges.len());
    for ((first, last), shard) in ranges {
        let replicas =
            shard.in_sync.iter().filter(|life| !view.topology.members[&life.node].failed);
        reply.array(3 + replicas.clone().count());
        reply.integer(first.into());
        reply.integer(last.into());
        for life in [&shard.primary].into_iter().chain(replicas) {
            let address = view.address(life.node);
            reply.array(4);
            reply.bulk_or_null(endpoint(address, &config));
            reply.integer(address.client_port(config.tls_cluster).into());
            reply.bulk(life.node.to_string());
            let preferred = config.cluster_preferred_endpoint_type;
            let others =
                [(EndpointType::Ip, &address.ip), (EndpointType::Hostname, &address.hostname)];
            let others =
                others.iter().filter(|(kind, name)| *kind != preferred && !name.is_empty());
            reply.map(others.clone().count());
            for (kind, name) in others {
                reply.bulk(kind.name());
                reply.bulk(name);
            }
        }
    }
}

pub const SHARDS: Command =
    Command { name: "shards", handler: |cx, _| describe(cx, shards), ..MYID }
        .summary("Lists the shards, each with its slots and nodes.");

fn shards(cluster: &Cluster, view: &View, reply: &mut Reply) {
    let config = cluster.config();
    reply.array(view.topology.shards.len());
    for (id, shard) in &view.topology.shards {
        let ranges = shard.slots.ranges();
        reply.map(2);
        reply.bulk("slots");
        reply.array(ranges.len() * 2);
        ranges
            .iter()
            .flat_map(|&(first, last)| [first, last])
            .for_each(|slot| reply.integer(slot.into()));
        let mut nodes: Vec<_> = view.topology.members_of(*id).collect();
        nodes.sort_by_key(|node| *node != shard.primary.node);
        reply.bulk("nodes");
        reply.array(nodes.len());
        nodes.into_iter().for_each(|node| shard_member(cluster, view, &config, node, reply));
    }
}

fn shard_member(cluster: &Cluster, view: &View, config: &Config, node: NodeId, reply: &mut Reply) {
    let (member, shard) = (&view.topology.members[&node], view.topology.shard_of(node));
    let (address, id, is_primary) = (&member.address, node.to_string(), shard.primary.node == node);
    let health = match is_primary || shard.is_in_sync(node) {
        _ if member.failed => "fail",
        true => "online",
        false => "loading",
    };
    let texts = [
        ("id", Some(&*id)),
        ("ip", Some(&address.ip)),
        ("endpoint", Some(endpoint(address, config).unwrap_or_default())),
        ("hostname", Some(&*address.hostname).filter(|name| !name.is_empty())),
        ("role", Some(if is_primary { "master" } else { "replica" })),
        ("health", Some(health)),
    ];
    let open = |port: u16| (port != 0).then_some(port.into());
    let offset =
        (node == view.me.node).then(|| Replication::of(&cluster.engine).progress().applied as i64);
    let numbers = [
        ("port", open(address.port)),
        ("tls-port", open(address.tls_port)),
        ("replication-offset", offset),
    ];
    let texts = texts.iter().filter_map(|(name, text)| Some((name, (*text)?)));
    let numbers = numbers.iter().filter_map(|(name, number)| Some((name, (*number)?)));
    reply.map(texts.clone().count() + numbers.clone().count());
    texts.flat_map(|(name, text)| [name, text]).for_each(|word| reply.bulk(word));
    for (name, number) in numbers {
        reply.bulk(name);
        reply.integer(number);
    }
}
