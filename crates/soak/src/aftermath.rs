//! What must hold once the actors have gone.

use std::time::{Duration, Instant};
use std::{fs, thread};

use mooli_testkit::{Server, dump};

use crate::actors::LONGEST_BRIEF_TTL_MS;
use crate::link::count;
use crate::monitor::Info;
use crate::{MB, Plan};

const PATIENCE: Duration = Duration::from_secs(30);
/// Tables that have grown once, statistics, Lua's machines, and leases that have yet to lapse.
const MEMORY_ALLOWANCE_BYTES: usize = 6 * MB;

/// The fields of INFO that count something which a client holds.
const GAUGES: [&str; 14] = [
    "connected_clients",
    "blocked_clients",
    "total_blocking_keys",
    "watching_clients",
    "total_watched_keys",
    "pubsub_clients",
    "pubsub_channels",
    "pubsub_patterns",
    "pubsubshard_channels",
    "tracking_clients",
    "tracking_total_prefixes",
    "tracking_total_keys",
    "tracking_total_items",
    "lazyfree_pending_objects",
];

/// What a server holds besides its data.
pub struct Resources {
    counts: Vec<(&'static str, usize)>,
    memory_bytes: usize,
}

impl Resources {
    pub fn of(server: &Server) -> Self {
        Self { counts: counts(server), memory_bytes: memory_besides_data(server) }
    }

    /// Waits until the server holds no more than this again.
    pub fn await_return(&self, name: &str, server: &Server) {
        let started = Instant::now();
        let grown_mb = loop {
            // Workers keep the buffers of the last measurement until they have had a lull.
            thread::sleep(Duration::from_millis(500));
            match self.compare(server) {
                Ok(grown_bytes) => break grown_bytes as f64 / MB as f64,
                Err(excess) => {
                    assert!(started.elapsed() < PATIENCE, "the {name} still has {excess}")
                }
            }
        };
        println!(
            "The {name}'s counts are back to base, and memory besides data +{grown_mb:.1} MB."
        );
    }

    /// By how much memory besides data has grown, or else what the server has too much of.
    fn compare(&self, server: &Server) -> Result<usize, String> {
        let mut pairs = counts(server).into_iter().zip(&self.counts);
        if let Some(((name, now), (_, base))) = pairs.find(|(now, base)| now.1 > base.1) {
            return Err(format!("{now} {name}, up from {base}"));
        }
        match memory_besides_data(server).saturating_sub(self.memory_bytes) {
            grown @ ..=MEMORY_ALLOWANCE_BYTES => Ok(grown),
            grown => Err(format!("{grown} more bytes besides its data")),
        }
    }
}

fn counts(server: &Server) -> Vec<(&'static str, usize)> {
    let entries = |folder| {
        let listing = fs::read_dir(format!("/proc/{}/{folder}", server.pid()));
        listing.expect("the server is alive").count()
    };
    let mut counts = vec![("file descriptors", entries("fd")), ("threads", entries("task"))];
    let info = Info::of(server);
    counts.extend(GAUGES.map(|gauge| (gauge, info.number(gauge) as usize)));
    counts
}

fn memory_besides_data(server: &Server) -> usize {
    let (info, mut client) = (Info::of(server), server.client());
    let mut bytes = (info.number("used_memory") - info.number("mem_replication_backlog")) as i64;
    for keys in client.run("KEYS *").items().chunks(1000) {
        let queries = keys.iter().map(|key| ["MEMORY", "USAGE", key.text(), "SAMPLES", "0"]);
        bytes -= client.pipeline(queries).iter().map(count).sum::<i64>();
    }
    bytes.max(0) as usize
}

/// Lets the data come to rest, with nothing more to evict or expire.
pub fn settle(primary: &Server, replica: &Server) {
    for server in [primary, replica] {
        assert_eq!(server.client().run("CONFIG SET maxmemory 0"), "OK");
    }
    thread::sleep(Duration::from_millis(LONGEST_BRIEF_TTL_MS));
    replica.catch_up(primary);
}

/// The replica has the primary's data and can take over, and the primary's files have it too.
pub fn check_copies(plan: &Plan, primary: &mut Server, replica: &Server) {
    let data = dump(&mut primary.client());
    replica.catch_up(primary);
    primary.kill();

    let mut standby = replica.client();
    assert_eq!(standby.run("REPLICAOF NO ONE"), "OK");
    data.assert_same(&dump(&mut standby));
    assert_eq!(standby.run("SET promoted yes"), "OK");

    primary.reconfigure(plan.program.clone(), &[]);
    primary.restart();
    data.assert_same(&dump(&mut primary.client()));
    println!("All {} keys are on the promoted replica, and survive a kill.", data.0.len());
}
