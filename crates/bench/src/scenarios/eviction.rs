//! How well a server keeps to `maxmemory`, chooses what to evict, and gives memory back.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use mooli_testkit::Client;

use super::{Scenario, pipeline};
use crate::contender::Contender;
use crate::load::load;
use crate::report::{Figure, Target};
use crate::{Result, system};

pub const OVERFLOW: Scenario = Scenario {
    group: "eviction",
    name: "overflow",
    summary: "ten times a maxmemory of 512 MB, in values of 20 bytes to 20 KB",
    figures: &[Figure::lower("Overflow: peak resident / maxmemory", Target::AtMost(1.15))],
    run: overflow,
};

pub const HIT_RATIO: Scenario = Scenario {
    group: "eviction",
    name: "hit-ratio",
    summary: "cache-aside in 32 MB on 2M keys of 100 bytes, Zipf 0.99, with and without scans",
    figures: &[
        Figure::higher("Hits, %: LRU, Zipf", Target::Ratio(1.0)),
        Figure::higher("Hits, %: LRU, Zipf with scans", Target::Ratio(1.0)),
        Figure::higher("Hits, %: LFU, Zipf", Target::Ratio(1.0)),
        Figure::higher("Hits, %: LFU, Zipf with scans", Target::Ratio(1.0)),
    ],
    run: hit_ratios,
};

pub const MASS_DELETION: Scenario = Scenario {
    group: "eviction",
    name: "mass-deletion",
    summary: "resident memory within a minute of deleting 90% of 3M keys at random",
    figures: &[Figure::lower("Mass deletion: resident / live data", Target::AtMost(SHRUNK))],
    run: mass_deletion,
};

const MB: u64 = 1 << 20;
const SHRUNK: f64 = 1.3;
const BATCH: u64 = 200;

/// The mix changes as it goes, so memory freed in one size is wanted in another.
fn overflow(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    const MIXES: [[u64; 3]; 5] =
        [[20, 100, 700], [50, 1500, 5000], [300, 1000, 20_000], [30, 200, 400], [100, 3000, 9000]];
    let limit = 512 * MB / divisor;
    let server = contender.start(&format!("--maxmemory {limit} --maxmemory-policy allkeys-lru"))?;
    for (phase, sizes) in MIXES.iter().enumerate() {
        let commands =
            sizes.map(|size| format!("SET {phase}:{size}:{{key}} {{{size}B}}")).join(";");
        let count = 10 * limit / MIXES.len() as u64 / sizes.iter().sum::<u64>();
        load(&server, &commands, count.next_multiple_of(1000))?;
    }
    Ok(vec![system::peak_resident_bytes(server.pid())? / limit as f64])
}

fn hit_ratios(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let popularity = Zipf::new(2_000_000 / divisor);
    let mut ratios = Vec::new();
    for policy in ["allkeys-lru", "allkeys-lfu"] {
        for with_scans in [false, true] {
            let limit = 32 * MB / divisor;
            let server =
                contender.start(&format!("--maxmemory {limit} --maxmemory-policy {policy}"))?;
            ratios.push(hit_ratio(
                &mut server.client(),
                &popularity,
                4_000_000 / divisor,
                with_scans,
            )?);
        }
    }
    Ok(ratios)
}

/// The percentage of hits in the second half. Scans are a quarter of all requests, in four bursts.
fn hit_ratio(
    client: &mut Client,
    popularity: &Zipf,
    requests: u64,
    with_scans: bool,
) -> Result<f64> {
    let mut rng = Rng::with_seed(1);
    let value = "v".repeat(100);
    let mut hits = 0;
    for first in (0..requests).step_by(BATCH as usize) {
        let scanning = with_scans && first * 16 / requests % 4 == 1;
        let key = |request| match scanning {
            true => format!("old:{request:012}"),
            false => format!("key:{:012}", popularity.draw(&mut rng)),
        };
        let keys: Vec<_> = (first..first + BATCH).map(key).collect();
        let found = pipeline(client, keys.iter().map(|key| ["GET", key]))?;
        let missed = keys.iter().zip(&found).filter(|(_, reply)| reply.is_null());
        let stored = pipeline(client, missed.map(|(key, _)| ["SET", key, &value]))?;
        if first >= requests / 2 {
            hits += keys.len() - stored.len();
        }
    }
    Ok(hits as f64 * 100.0 / (requests / 2) as f64)
}

/// Live data is a tenth of what the full data set added to the empty server.
fn mass_deletion(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let count = 1_000_000 / divisor;
    let server = contender.start("")?;
    let empty = system::resident_bytes(server.pid())?;
    load(&server, "SET a:{key} {30B}; SET b:{key} {150B}; SET c:{key} {700B}", count)?;
    let live = (system::resident_bytes(server.pid())? - empty) / 10.0;

    let mut rng = Rng::with_seed(1);
    let mut client = server.client();
    for first in (0..count).step_by(BATCH as usize) {
        let keys = (first..first + BATCH)
            .flat_map(|n| ["a", "b", "c"].map(|kind| format!("{kind}:{n:012}")));
        pipeline(
            &mut client,
            keys.filter(|_| rng.u8(..10) > 0).map(|key| ["DEL".to_owned(), key]),
        )?;
    }
    let mut ratio = f64::INFINITY;
    for _ in 0..60 / divisor {
        thread::sleep(Duration::from_secs(1));
        let previous = ratio;
        ratio = (system::resident_bytes(server.pid())? - empty) / live;
        if ratio <= SHRUNK && ratio >= previous {
            break;
        }
    }
    Ok(vec![ratio])
}

/// Ranks drawn with a probability proportional to `1 / rank^0.99`.
struct Zipf {
    cumulative: Vec<f64>,
}

impl Zipf {
    fn new(ranks: u64) -> Self {
        let add = |sum: &mut f64, rank| {
            *sum += (rank as f64).powf(-0.99);
            Some(*sum)
        };
        Self { cumulative: (1..=ranks).scan(0.0, add).collect() }
    }

    fn draw(&self, rng: &mut Rng) -> usize {
        let point = rng.f64() * self.cumulative[self.cumulative.len() - 1];
        self.cumulative.partition_point(|sum| *sum < point)
    }
}
