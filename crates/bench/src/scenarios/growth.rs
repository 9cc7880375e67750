//! Whether cost and size per key stay level when there are ten times as many keys.
//!
//! A contender's two sizes take turns, so their comparison is spared the machine's drift.

use std::thread;
use std::time::Duration;

use mooli_testkit::Server;

use super::Scenario;
use crate::contender::Contender;
use crate::load::{Traffic, load};
use crate::report::{Figure, Target};
use crate::speed::Turns;
use crate::{Result, system};

pub const TENFOLD: Scenario = Scenario {
    group: "growth",
    name: "tenfold",
    summary: "GET and SET at depth 16 on 5M and on 50M keys of 16 bytes. Needs 6 GB",
    figures: &[
        Figure::lower("5M keys: bytes per key", Target::None),
        Figure::lower("50M keys: bytes per key", Target::None),
        Figure::lower("5M keys: CPU per GET, ns", Target::None),
        Figure::lower("50M keys: CPU per GET, ns", Target::None),
        Figure::lower("5M keys: CPU per SET, ns", Target::None),
        Figure::lower("50M keys: CPU per SET, ns", Target::None),
    ],
    run,
};

const SET: &str = "SET key:{key} {16B}";

fn run(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let counts = [5_000_000 / divisor, 50_000_000 / divisor];
    let servers = [contender.start("")?, contender.start("")?];
    let sized = [0, 1].map(|size| (&servers[size], counts[size]));
    let mut figures = sized
        .iter()
        .map(|(server, keys)| bytes_per_key(server, *keys))
        .collect::<Result<Vec<_>>>()?;
    for commands in ["GET key:{key}", SET] {
        let speeds = Turns::new(divisor > 1).compare(&Traffic::new(commands), &sized)?;
        figures.extend(speeds.iter().map(|speed| 1e9 / speed));
    }
    Ok(figures)
}

fn bytes_per_key(server: &Server, keys: u64) -> Result<f64> {
    let empty = system::resident_bytes(server.pid())?;
    load(server, SET, keys)?;
    thread::sleep(Duration::from_secs(1));
    Ok((system::resident_bytes(server.pid())? - empty) / keys as f64)
}
