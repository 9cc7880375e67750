//! What a cluster costs: routing, messages between nodes, and waiting for a replica.
//! All nodes share the servers' core.

use std::time::{Duration, Instant};
use std::{fs, thread};

use mooli_testkit::{Router, Server};

use super::{Scenario, milliseconds};
use crate::contender::Contender;
use crate::load::{Generator, Traffic, load};
use crate::report::{Figure, Target};
use crate::speed::Turns;
use crate::{Result, system};

const SET: &str = "SET key:{key} {32B}";

pub const OVERHEAD: Scenario = Scenario {
    group: "cluster",
    name: "overhead",
    summary: "Server CPU per command at depth 16 on one node with all slots, against standalone",
    figures: &[
        Figure::lower("Cluster mode: added CPU per GET, %", Target::AtMost(10.0)),
        Figure::lower("Cluster mode: added CPU per SET, %", Target::AtMost(10.0)),
    ],
    run: overhead,
};

fn cpu_seconds<'a>(servers: impl IntoIterator<Item = &'a Server>) -> Result<f64> {
    Ok(system::cpu_time_of(servers)?.as_secs_f64())
}

fn overhead(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let keys = 1_000_000 / divisor;
    let (standalone, cluster) = (contender.start("")?, contender.start_cluster(1, 0, "")?);
    let servers = [&standalone, &cluster.nodes[0]];
    servers.iter().try_for_each(|server| load(server, SET, keys).map(drop))?;
    let added_percent = |commands| {
        let speeds = Turns::new(divisor > 1)
            .compare(&Traffic::new(commands), &servers.map(|server| (server, keys)))?;
        Ok((speeds[0] / speeds[1] - 1.0) * 100.0)
    };
    ["GET key:{key}", SET].into_iter().map(added_percent).collect()
}

macro_rules! fan_out {
    ($nodes:literal) => {
        Scenario {
            group: "cluster",
            name: concat!("publish-", $nodes),
            summary: "The cost to all nodes of a 32-byte message, in shards of three nodes",
            figures: &[
                Figure::lower(concat!($nodes, " nodes: bus bytes per SPUBLISH"), Target::None),
                Figure::lower(concat!($nodes, " nodes: CPU per SPUBLISH, µs"), Target::None),
                Figure::lower(concat!($nodes, " nodes: bus bytes per PUBLISH"), Target::None),
                Figure::lower(concat!($nodes, " nodes: CPU per PUBLISH, µs"), Target::None),
            ],
            run: |contender, divisor| fan_out(contender, $nodes, 100_000 / divisor),
        }
    };
}

pub const PUBLISH_3: Scenario = fan_out!(3);
pub const PUBLISH_6: Scenario = fan_out!(6);
pub const PUBLISH_12: Scenario = fan_out!(12);

/// All that has crossed loopback, headers included, less what clients exchanged with `entrance`.
/// The servers' own counts of bus traffic are not comparable.
fn bus_bytes(entrance: &Server) -> Result<f64> {
    let devices = fs::read_to_string("/proc/net/dev")?;
    let counters = devices.lines().find_map(|line| line.trim_start().strip_prefix("lo:"));
    let mut bytes: f64 =
        counters.and_then(|line| line.split_whitespace().next()).ok_or("no loopback")?.parse()?;
    for field in ["total_net_input_bytes", "total_net_output_bytes"] {
        bytes -= entrance.client().info(field).parse::<f64>()?;
    }
    Ok(bytes)
}

fn fan_out(contender: &Contender, nodes: usize, messages: u64) -> Result<Vec<f64>> {
    let cluster = contender.start_cluster(nodes / 3, 2, "")?;
    // The channel is in slot 3300, which the first node has even among four shards.
    let (entrance, mut figures) = (&cluster.nodes[0], Vec::new());
    for commands in ["SPUBLISH b {32B}", "PUBLISH b {32B}"] {
        let mut generator = Generator::random(entrance, &Traffic::new(commands), 1)?;
        let (bytes, cpu) = (bus_bytes(entrance)?, cpu_seconds(&cluster.nodes)?);
        let sent = generator.run(|_, sent| sent < messages)?.commands as f64;
        wait_until_idle(&cluster.nodes)?;
        let cpu_us = (cpu_seconds(&cluster.nodes)? - cpu) * 1e6;
        figures.extend([(bus_bytes(entrance)? - bytes) / sent, cpu_us / sent]);
    }
    Ok(figures)
}

fn wait_until_idle(servers: &[Server]) -> Result<()> {
    const GLANCE: Duration = Duration::from_millis(20);
    for _ in 0..1000 {
        let before = cpu_seconds(servers)?;
        thread::sleep(GLANCE);
        if cpu_seconds(servers)? - before < GLANCE.as_secs_f64() / 4.0 {
            return Ok(());
        }
    }
    Err("the nodes stay busy".into())
}

pub const REPLICA_WAIT: Scenario = Scenario {
    group: "cluster",
    name: "replica-wait",
    summary: "SET on 50 connections with one replica. To wait for it, peers end each batch with WAIT",
    figures: &[
        Figure::higher("Waiting, depth 1: thousand SETs/s", Target::Ratio(2.0)),
        Figure::lower("Waiting, depth 1: p50, ms", Target::None),
        Figure::lower("Waiting, depth 1: p99, ms", Target::None),
        Figure::higher("Waiting, depth 16: thousand SETs/s", Target::Ratio(2.0)),
        Figure::lower("Waiting, depth 16: p50, ms", Target::None),
        Figure::lower("Waiting, depth 16: p99, ms", Target::None),
        Figure::higher("Not waiting, depth 1: thousand SETs/s", Target::None),
        Figure::lower("Not waiting, depth 1: p50, ms", Target::None),
        Figure::lower("Not waiting, depth 1: p99, ms", Target::None),
        Figure::higher("Not waiting, depth 16: thousand SETs/s", Target::None),
        Figure::lower("Not waiting, depth 16: p50, ms", Target::None),
        Figure::lower("Not waiting, depth 16: p99, ms", Target::None),
    ],
    run: replica_wait,
};

fn replica_wait(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let (keys, mut figures) = (100_000, Vec::new());
    for waits in [true, false] {
        let settings =
            if waits || contender.is_peer { "" } else { "--cluster-sync-replication no" };
        let cluster = contender.start_cluster(1, 1, settings)?;
        load(&cluster.nodes[0], SET, keys)?;
        for depth in [1, 16] {
            let mut batch = vec!["SET key:{other} {32B}"; depth];
            batch.extend((waits && contender.is_peer).then_some("WAIT 1 0"));
            let commands = batch.join(";");
            let traffic = Traffic::new(&commands).depth(batch.len() as u64);
            let mut generator = Generator::random(&cluster.nodes[0], &traffic, keys)?;
            wait_until_idle(&cluster.nodes)?;
            let mut tally = generator.run_for(Duration::from_millis(3000 / divisor))?;
            let batches = tally.round_trips.len();
            figures.push((batches * depth) as f64 / tally.elapsed.as_secs_f64() / 1e3);
            figures.extend([50.0, 99.0].map(|percent| milliseconds(tally.percentile(percent))));
        }
    }
    Ok(figures)
}

pub const FAILOVER: Scenario = Scenario {
    group: "cluster",
    name: "failover",
    summary: "One of three primaries is killed, under a node timeout of one second",
    figures: &[Figure::lower("Failover: until writes resume, s", Target::AtMost(2.0))],
    run: failover,
};

fn failover(contender: &Contender, _: u64) -> Result<Vec<f64>> {
    let mut cluster = contender.start_cluster(3, 1, "--cluster-node-timeout 1000")?;
    let mut router = Router::new(cluster.addresses(), Duration::from_secs(1));
    router.insist("SET b 1");
    let (primary, killed) = (cluster.primary_of(cluster.slot_of("b")), Instant::now());
    cluster.nodes[primary].kill();
    router.insist("SET b 2");
    Ok(vec![killed.elapsed().as_secs_f64()])
}
