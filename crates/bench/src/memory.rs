//! Measures how much a fresh server's resident memory grows when given a data set.

use std::thread;
use std::time::Duration;

use mooli_testkit::{Client, Server, Value};

use crate::contender::{Contender, blame, call};
use crate::options::Options;
use crate::report::{Figure, Report, Target};
use crate::workloads::memory::{Footprint, KINDS, OTHERS};
use crate::{Result, system};

pub const GROUP: &str = "memory";

const MEAN_TARGET: f64 = 1.6;
const OPERATIONS_PER_BATCH: usize = 1000;
/// Memory has settled once it falls by less than this share in this time.
const SETTLED_SHARE: f64 = 0.002;
const SETTLING: Duration = Duration::from_secs(1);

pub fn run(options: &Options, contenders: &[Contender], report: &mut Report) {
    let mut measure = |row: &Footprint| {
        if !options.selects(GROUP, row.name) {
            return None;
        }
        let sizes: Result<Vec<_>> =
            contenders.iter().map(|each| blame(each, bytes_each(each, row))).collect();
        let sizes = report.check(row.name, sizes)?;
        let figure = Figure::lower(row.name, Target::Ratio(row.target));
        report.figure("Resident bytes per key or element", &figure, &sizes);
        Some(sizes)
    };
    let kinds: Vec<Vec<_>> =
        KINDS.iter().map(|kind| kind.rows.iter().map(&mut measure).collect()).collect();
    OTHERS.iter().for_each(|row| drop(measure(row)));

    let has_both = !contenders[0].is_peer && contenders.len() > 1;
    let kinds: Option<Vec<Vec<_>>> =
        kinds.into_iter().map(|rows| rows.into_iter().collect()).collect();
    if let Some(kinds) = kinds.filter(|_| has_both) {
        print_means(&kinds);
    }
}

/// Takes the sizes of each row of each kind, mooli's first.
fn print_means(kinds: &[Vec<Vec<f64>>]) {
    let ratio = |sizes: &Vec<f64>| sizes[1..].iter().copied().fold(f64::MAX, f64::min) / sizes[0];
    let means: Vec<_> = kinds.iter().map(|rows| geometric_mean(rows.iter().map(ratio))).collect();
    println!("\n### Resident memory against the better peer\n\n| Kind | Ratio |\n| --- | --- |");
    for (kind, mean) in KINDS.iter().zip(&means) {
        println!("| {} | {mean:.2}x |", kind.name);
    }
    let mean = geometric_mean(means.into_iter());
    let verdict = if mean >= MEAN_TARGET { "met" } else { "**missed**" };
    println!("| Geometric mean | {mean:.2}x, target {MEAN_TARGET}x {verdict} |");
}

fn geometric_mean(ratios: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = ratios.len() as f64;
    (ratios.map(f64::ln).sum::<f64>() / count).exp()
}

fn bytes_each(contender: &Contender, row: &Footprint) -> Result<f64> {
    let server = contender.start("")?;
    let empty = resident_bytes(&server)?;
    let count = load(&mut server.client(), row)?;
    let mut resident = f64::MAX;
    loop {
        thread::sleep(SETTLING);
        let before = std::mem::replace(&mut resident, resident_bytes(&server)?);
        if resident > before * (1.0 - SETTLED_SHARE) {
            return Ok((resident - empty) / count as f64);
        }
    }
}

/// Leaves out empty pages, which each allocator would give back in its own time.
fn resident_bytes(server: &Server) -> Result<f64> {
    call(&mut server.client(), &["MEMORY", "PURGE"])?;
    system::resident_bytes(server.pid())
}

/// Returns how many operations there were.
fn load(client: &mut Client, row: &Footprint) -> Result<usize> {
    let (mut operations, mut count) = (row.operations(), 0);
    loop {
        let batch: Vec<_> = operations.by_ref().take(OPERATIONS_PER_BATCH).collect();
        if batch.is_empty() {
            return Ok(count);
        }
        count += batch.len();
        let commands = batch.iter().flat_map(|operation| operation.split(';'));
        let commands = commands.map(|command| command.split_whitespace().collect::<Vec<_>>());
        for reply in client.try_pipeline(commands)? {
            if let Value::Error(message) = reply {
                return Err(message.into());
            }
        }
    }
}
