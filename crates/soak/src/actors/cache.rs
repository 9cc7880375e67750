//! Cache-aside and write-through, over far more rows than fit. A hit is the row's current version.

use std::thread;
use std::time::Duration;

use fastrand::Rng;
use mooli_testkit::{Server, Value};

use super::{LASTING_TTL_MS, LONGEST_BRIEF_TTL_MS};
use crate::Plan;
use crate::link::Link;
use crate::monitor::Info;
use crate::stage::Stage;

/// Each has rows of its own, so it knows their versions exactly.
const WEB_SERVERS: usize = 2;
const ROWS: usize = 1_000_000;
const PAGE: usize = 32;

pub fn key(row: usize) -> String {
    format!("cache:{row}")
}

/// A few rows are hot, and most are cold.
pub fn popular_row(plan: &Plan, rng: &mut Rng) -> usize {
    (rng.f64().powi(10) * plan.scaled(ROWS) as f64) as usize
}

/// From 20 bytes to 40 KB, and 470 on average.
fn value(row: usize, version: u32) -> String {
    let mut rng = Rng::with_seed((row as u64) << 32 | u64::from(version));
    let sizes = match rng.u32(..500) {
        0 => 20_000..40_000,
        1..50 => 400..4000,
        _ => 20..400,
    };
    format!("{version}:{}", format!("{:08x}", rng.u32(..)).repeat(rng.usize(sizes) / 8))
}

fn store(row: usize, version: u32, ttl_ms: u64) -> String {
    format!("SET {} {} PX {ttl_ms}", key(row), value(row, version))
}

/// The version in a reply, which must be whole and of this row.
pub fn version_in(reply: &Value, row: usize) -> Option<u32> {
    let text = (!reply.is_null()).then(|| reply.text())?;
    let version = text.split(':').next().and_then(|version| version.parse().ok());
    let sound = version.filter(|version| text == value(row, *version));
    Some(sound.unwrap_or_else(|| panic!("row {row} is damaged: {text:.100}")))
}

/// Stores cold rows until the server is full.
pub fn fill(plan: &Plan, primary: &Server) {
    let (mut link, mut rows) = (Link::new(primary, None), (0..plan.scaled(ROWS)).rev());
    while Info::of(primary).number("evicted_keys") == 0.0 {
        let batch: Vec<_> =
            rows.by_ref().take(500).map(|row| store(row, 0, LASTING_TTL_MS)).collect();
        assert!(!batch.is_empty(), "nothing is evicted");
        link.pipeline(&batch);
    }
    // Whatever the actors store is then warmer than any of these.
    thread::sleep(Duration::from_millis(500));
}

pub fn play(stage: &Stage) -> String {
    let tallies = stage.crew(WEB_SERVERS, |number| serve(stage, number));
    let (hits, reads) = tallies.iter().fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    format!("{reads} reads, {hits} hits")
}

fn serve(stage: &Stage, number: usize) -> (u64, u64) {
    let mut link = if number == 0 { stage.link() } else { stage.link().resp3() };
    let (mut versions, mut hits) = (vec![0; stage.plan.scaled(ROWS) + WEB_SERVERS], 0);
    let own = |rng: &mut Rng| popular_row(stage.plan, rng) / WEB_SERVERS * WEB_SERVERS + number;
    let ttl_ms = |rng: &mut Rng| match rng.u32(..8) {
        0 => rng.u64(1..=LONGEST_BRIEF_TTL_MS),
        _ => LASTING_TTL_MS,
    };
    let pages = stage.repeat(450, |rng| {
        let rows = [(); PAGE].map(|()| own(rng));
        let replies = match rng.bool() {
            true => link.pipeline(&rows.map(|row| format!("GET {}", key(row)))),
            false => call!(link, "MGET {}", rows.map(key).join(" ")).items().to_vec(),
        };
        let mut writes = Vec::new();
        for (row, reply) in rows.into_iter().zip(&replies) {
            match version_in(reply, row) {
                Some(version) => assert_eq!(version, versions[row], "row {row} is stale"),
                None => writes.push(store(row, versions[row], ttl_ms(rng))),
            }
        }
        hits += (PAGE - writes.len()) as u64;

        let row = own(rng);
        versions[row] += 1;
        writes.push(match rng.bool() {
            true => store(row, versions[row], ttl_ms(rng)),
            false => format!("UNLINK {}", key(row)),
        });
        link.pipeline(&writes);
    });
    (hits, pages * PAGE as u64)
}
