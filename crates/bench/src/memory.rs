//! Measures how much a fresh server's resident memory grows when given a data set.

use std::thread;
use std::time::Duration;

use crate::contender::{Contender, blame};
use crate::load::Fill;
use crate::options::Options;
use crate::report::{Figure, Report, Target};
use crate::workloads::MEMORY;
use crate::{Result, system};

pub const GROUP: &str = "memory";

/// Lets a server finish rehashing and release the loading connection's buffers.
const SETTLING: Duration = Duration::from_secs(1);

pub fn run(options: &Options, contenders: &[Contender], report: &mut Report) {
    for row in MEMORY.iter().filter(|row| options.selects(GROUP, row.name)) {
        let sizes: Result<Vec<_>> =
            contenders.iter().map(|each| blame(each, bytes_each(each, &row.fill))).collect();
        if let Some(sizes) = report.check(row.name, sizes) {
            let figure = Figure::lower(row.name, row.target.map_or(Target::None, Target::Ratio));
            report.figure("Resident bytes per key or element", &figure, &sizes);
        }
    }
}

fn bytes_each(contender: &Contender, fill: &Fill) -> Result<f64> {
    let server = contender.start("")?;
    let empty = system::resident_bytes(server.pid())?;
    fill.load(&server)?;
    thread::sleep(SETTLING);
    Ok((system::resident_bytes(server.pid())? - empty) / fill.count as f64)
}
