//! Measures commands per second of server CPU, and latency.
//!
//! A shared machine drifts by more than the differences of interest, so the
//! servers take short turns and each figure is the median over its turns.

use std::time::Duration;

use mooli_testkit::Server;

use crate::contender::{Contender, blame, wait_for_saves};
use crate::load::Generator;
use crate::options::Options;
use crate::report::Report;
use crate::workloads::{Group, Row, SPEED};
use crate::{Result, system};

pub const PERCENTILES: [f64; 3] = [50.0, 99.0, 99.9];

#[derive(Clone, Copy)]
pub struct Speed {
    pub commands_per_cpu_second: f64,
    /// Round trips of a batch at [`PERCENTILES`], in microseconds.
    pub latency: [f64; 3],
    /// The share of its core that the server used.
    pub server_busy: f64,
    /// The share of its core that the generator needed.
    pub load_busy: f64,
}

pub fn run(options: &Options, contenders: &[Contender], report: &mut Report) {
    for group in SPEED {
        let rows: Vec<_> =
            group.rows.iter().filter(|row| options.selects(group.name, row.name)).collect();
        if rows.is_empty() {
            continue;
        }
        let servers: Result<Vec<_>> =
            contenders.iter().map(|each| blame(each, prepare(each, group))).collect();
        let Some(servers) = report.check(group.name, servers) else { continue };
        for row in rows {
            let speeds = measure(options, contenders, &servers, group, row);
            if let Some(speeds) = report.check(row.name, speeds) {
                report.speed(row, speeds);
            }
        }
    }
}

fn prepare(contender: &Contender, group: &Group) -> Result<Server> {
    let server = contender.start(if contender.is_peer {
        group.peer_settings
    } else {
        group.mooli_settings
    })?;
    for fill in group.data {
        fill.load(&server)?;
    }
    wait_for_saves(&server);
    Ok(server)
}

fn measure(
    options: &Options,
    contenders: &[Contender],
    servers: &[Server],
    group: &Group,
    row: &Row,
) -> Result<Vec<Speed>> {
    let (mut rounds, mut length) = match options.quick {
        true => (5, Duration::from_millis(150)),
        false => (11, Duration::from_millis(300)),
    };
    if row.unbroken {
        (rounds, length) = (1, 2 * length * rounds as u32);
    }
    let mut entrants = Vec::new();
    for (contender, server) in contenders.iter().zip(servers) {
        let traffic = row.on_peers.filter(|_| contender.is_peer).unwrap_or(row.traffic);
        let mut generator = blame(contender, Generator::random(server, &traffic, group.keys))?;
        blame(contender, round(server, &mut generator, row, Duration::from_millis(100)))?;
        entrants.push((generator, Vec::new()));
    }
    for first in 0..rounds {
        for index in (first..first + servers.len()).map(|turn| turn % servers.len()) {
            let (generator, speeds) = &mut entrants[index];
            speeds.push(blame(&contenders[index], round(&servers[index], generator, row, length))?);
        }
    }
    Ok(entrants.iter().map(|(_, speeds)| medians(speeds)).collect())
}

fn round(server: &Server, generator: &mut Generator, row: &Row, length: Duration) -> Result<Speed> {
    if let Some(reset) = &row.reset {
        reset.load(server)?;
    }
    let cpu_before = system::cpu_time(server.pid())?;
    let mut tally = generator.run_for(length)?;
    let cpu = system::cpu_time(server.pid())?.saturating_sub(cpu_before);
    wait_for_saves(server);
    if tally.nulls > 0 && !row.may_miss {
        return Err(format!("{} null replies to {} commands", tally.nulls, tally.commands).into());
    }

    tally.round_trips.sort_unstable();
    let rank = |percent: f64| (tally.round_trips.len() as f64 * percent / 100.0) as usize;
    Ok(Speed {
        commands_per_cpu_second: tally.commands as f64 / cpu.as_secs_f64(),
        latency: PERCENTILES.map(|percent| tally.round_trips[rank(percent)].as_secs_f64() * 1e6),
        server_busy: cpu.div_duration_f64(tally.elapsed),
        load_busy: 1.0 - tally.idle.div_duration_f64(tally.elapsed),
    })
}

fn medians(rounds: &[Speed]) -> Speed {
    let median = |figure: &dyn Fn(&Speed) -> f64| {
        let mut figures: Vec<_> = rounds.iter().map(figure).collect();
        figures.sort_by(f64::total_cmp);
        figures[figures.len() / 2]
    };
    Speed {
        commands_per_cpu_second: median(&|speed| speed.commands_per_cpu_second),
        latency: std::array::from_fn(|at| median(&|speed| speed.latency[at])),
        server_busy: median(&|speed| speed.server_busy),
        load_busy: median(&|speed| speed.load_busy),
    }
}
