//! A primary with one replica: what each spends on a write, and how long a full sync takes.
//!
//! The replica has the load's core and the primary the other, as if on two machines.

use std::time::{Duration, Instant};

use mooli_testkit::Server;

use super::Scenario;
use crate::contender::{Contender, call};
use crate::load::{Generator, Traffic, load};
use crate::report::{Figure, Target};
use crate::speed::median;
use crate::{Result, system};

pub const STREAM: Scenario = Scenario {
    group: "replication",
    name: "stream",
    summary: "SET at depth 16 on 1M keys, with one replica",
    figures: &[
        Figure::higher("Primary with a replica: million SETs per CPU second", Target::Ratio(2.0)),
        Figure::higher("Replica: million SETs applied per CPU second", Target::Ratio(2.0)),
    ],
    run: stream,
};

pub const FULL_SYNC: Scenario = Scenario {
    group: "replication",
    name: "full-sync",
    summary: "A new replica of 5M keys of 32 bytes, with no sync delay",
    figures: &[Figure::lower("Full sync, s", Target::Ratio(2.0))],
    run: full_sync,
};

const SET: &str = "SET key:{key} {32B}";
/// The peers' quickest way: at once, and through no disk.
const SETTINGS: &str = "--repl-diskless-sync-delay 0 --repl-diskless-load on-empty-db";
const ROUNDS: usize = 7;
const ROUND: Duration = Duration::from_millis(300);

/// A primary with `keys` keys, its replica, and how long the sync took.
fn pair(contender: &Contender, keys: u64) -> Result<(Server, Server, Duration)> {
    let (primary, replica) = (contender.start(SETTINGS)?, contender.start_beside_load(SETTINGS)?);
    load(&primary, SET, keys)?;
    let (mut client, started) = (replica.client(), Instant::now());
    call(&mut client, &["REPLICAOF", "127.0.0.1", &primary.port().to_string()])?;
    replica.catch_up(&primary);
    let elapsed = started.elapsed();
    match call(&mut client, &["DBSIZE"])?.integer() {
        found if found == keys as i64 => Ok((primary, replica, elapsed)),
        found => Err(format!("{found} of {keys} keys arrived").into()),
    }
}

fn full_sync(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    Ok(vec![pair(contender, 5_000_000 / divisor)?.2.as_secs_f64()])
}

fn stream(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let keys = 1_000_000 / divisor;
    let (primary, replica, _) = pair(contender, keys)?;
    replica.follow(&primary);
    let mut generator = Generator::random(&primary, &Traffic::new(SET), keys)?;
    let cpu_times =
        || Result::Ok([system::cpu_time(primary.pid())?, system::cpu_time(replica.pid())?]);
    let mut speeds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let before = cpu_times()?;
        let millions = generator.run_for(ROUND)?.commands as f64 / 1e6;
        replica.catch_up(&primary);
        for ((speeds, after), before) in speeds.iter_mut().zip(cpu_times()?).zip(before) {
            speeds.push(millions / after.saturating_sub(before).as_secs_f64());
        }
    }
    if primary.client().info("sync_full") != "1" {
        return Err("the replica fell behind and had to sync again".into());
    }
    Ok(speeds.map(median).into())
}
