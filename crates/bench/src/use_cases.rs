//! Measures each use case twice: its speed, and its latency when all servers have the same load.

use crate::contender::Contender;
use crate::options::Options;
use crate::report::{Figure, Report, Target};
use crate::speed::{Race, each_row};
use crate::workloads::{USE_CASE_GROUP, USE_CASES};

pub const LATENCY_GROUP: &str = "latency";

/// The load, as a share of what the slower peer sustained.
const LOAD: f64 = 0.6;

pub fn run(options: &Options, contenders: &[Contender], report: &mut Report) {
    let selects =
        |group: &str, row: &str| options.selects(group, row) || options.selects(LATENCY_GROUP, row);
    let mut latencies = Vec::new();
    each_row(USE_CASES, selects, contenders, report, |mut race: Race, report| {
        let (name, speeds) = (race.row.name, race.speeds(options)?);
        report.speed("Use cases: million commands per second of server CPU", name, None, &speeds);
        if options.selects(LATENCY_GROUP, name) {
            let peers = contenders.iter().zip(&speeds).filter(|(contender, _)| contender.is_peer);
            let slowest = peers.map(|(_, speed)| speed.commands_per_second).reduce(f64::min);
            let rate = LOAD * slowest.unwrap_or(speeds[0].commands_per_second);
            latencies.push((name, rate, race.p99s_at(rate, options)?));
        }
        Ok(())
    });
    let rows = || USE_CASES.iter().flat_map(|group| group.rows);
    if rows().all(|row| selects(USE_CASE_GROUP, row.name)) {
        report.geometric_mean(rows().count(), 2.2);
    }
    for (name, rate, p99s) in latencies {
        report.annotated(
            "Use cases: p99 latency at equal load, microseconds",
            &Figure::lower(name, Target::Ratio(1.0)),
            &p99s,
            ("Thousand commands/s", format!("{:.0}", rate / 1e3)),
        );
    }
}
