//! Measures how much a fresh server's resident memory grows when given a data set.

use std::thread;
use std::time::Duration;

use mooli_testkit::{Client, Server, Value};

use crate::contender::{Contender, blame, call};
use crate::options::Options;
use crate::report::{Figure, Report, Target, geometric_mean};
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
        report.figure("Resident bytes per key or element", &figure, &sizes)
    };
    let kinds: Vec<Vec<_>> =
        KINDS.iter().map(|kind| kind.rows.iter().map(&mut measure).collect()).collect();
    for row in OTHERS {
        measure(row);
    }

    let mean = |ratios: Vec<_>| geometric_mean(ratios.into_iter().collect::<Option<Vec<_>>>()?);
    if let Some(means) = kinds.into_iter().map(mean).collect::<Option<Vec<_>>>() {
        for (kind, mean) in KINDS.iter().zip(means) {
            report.ratio("Resident memory, by kind of data", kind.name, mean);
        }
        report.geometric_mean(KINDS.len(), MEAN_TARGET);
    }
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
