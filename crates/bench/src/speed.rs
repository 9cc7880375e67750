//! Measures commands per second of server CPU, and latency.
//!
//! A shared machine drifts by more than the differences of interest, so the
//! servers take short turns and each figure is the median over its turns.

use std::time::Duration;

use mooli_testkit::Server;

use crate::contender::{Contender, blame, wait_for_saves};
use crate::deployment::Deployment;
use crate::load::{Generator, Tally, Traffic};
use crate::options::Options;
use crate::report::Report;
use crate::workloads::{Group, Row, SPEED};
use crate::{Result, system};

pub const PERCENTILES: [f64; 3] = [50.0, 99.0, 99.9];

#[derive(Clone, Copy)]
pub struct Speed {
    pub commands_per_cpu_second: f64,
    /// By the wall clock.
    pub commands_per_second: f64,
    /// Round trips of a batch at [`PERCENTILES`], in microseconds.
    pub latency: [f64; 3],
    /// The share of its core that the server used.
    pub server_busy: f64,
    /// The share of its core that the generator needed.
    pub load_busy: f64,
}

impl Speed {
    /// Reads the server's `cpu_time` before and after `send`.
    pub fn measure(
        cpu_time: impl Fn() -> Result<Duration>,
        send: impl FnOnce() -> Result<Tally>,
    ) -> Result<Self> {
        let before = cpu_time()?;
        let mut tally = send()?;
        let cpu = cpu_time()?.saturating_sub(before);
        Ok(Self {
            commands_per_cpu_second: tally.commands as f64 / cpu.as_secs_f64(),
            commands_per_second: tally.commands as f64 / tally.elapsed.as_secs_f64(),
            latency: PERCENTILES.map(|percent| tally.percentile(percent).as_secs_f64() * 1e6),
            server_busy: cpu.div_duration_f64(tally.elapsed),
            load_busy: 1.0 - tally.idle.div_duration_f64(tally.elapsed),
        })
    }

    fn median(rounds: &[Self]) -> Self {
        let of = |figure: &dyn Fn(&Self) -> f64| median(rounds.iter().map(figure).collect());
        Self {
            commands_per_cpu_second: of(&|speed| speed.commands_per_cpu_second),
            commands_per_second: of(&|speed| speed.commands_per_second),
            latency: std::array::from_fn(|at| of(&|speed| speed.latency[at])),
            server_busy: of(&|speed| speed.server_busy),
            load_busy: of(&|speed| speed.load_busy),
        }
    }
}

pub fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[figures.len() / 2]
}

/// How many turns each server has, and how long one lasts.
#[derive(Clone, Copy)]
pub struct Turns {
    pub rounds: usize,
    pub length: Duration,
}

impl Turns {
    const WARM_UP: Duration = Duration::from_millis(50);

    pub fn new(quick: bool) -> Self {
        let (rounds, milliseconds) = if quick { (5, 50) } else { (11, 110) };
        Self { rounds, length: Duration::from_millis(milliseconds) }
    }

    fn unbroken(quick: bool) -> Self {
        Self { rounds: 1, length: Duration::from_secs(if quick { 1 } else { 6 }) }
    }

    /// The commands per second of CPU of servers that hold so many keys.
    pub fn compare(self, traffic: &Traffic, servers: &[(&Server, u64)]) -> Result<Vec<f64>> {
        let connect = |(server, keys): &(&Server, u64)| Generator::random(server, traffic, *keys);
        let mut generators = servers.iter().map(connect).collect::<Result<Vec<_>>>()?;
        let speeds = self.take(servers.len(), |index, length| {
            let cpu = || system::cpu_time(servers[index].0.pid());
            Speed::measure(cpu, || generators[index].run_for(length)?.without_nulls())
        })?;
        Ok(speeds.iter().map(|speed| speed.commands_per_cpu_second).collect())
    }

    /// Calls `turn(server, length)` in rounds, and returns each server's medians.
    pub fn take(
        self,
        servers: usize,
        mut turn: impl FnMut(usize, Duration) -> Result<Speed>,
    ) -> Result<Vec<Speed>> {
        (0..servers).try_for_each(|server| turn(server, Self::WARM_UP).map(drop))?;
        let mut speeds = vec![Vec::new(); servers];
        for first in 0..self.rounds {
            for server in (first..first + servers).map(|place| place % servers) {
                speeds[server].push(turn(server, self.length)?);
            }
        }
        Ok(speeds.iter().map(|rounds| Speed::median(rounds)).collect())
    }
}

pub fn run(options: &Options, contenders: &[Contender], report: &mut Report) {
    let mut measured = Vec::new();
    let selects = |group: &str, row: &str| options.selects(group, row);
    each_row(SPEED, selects, contenders, report, |mut race, report| {
        let speeds = race.speeds(options)?;
        report.speed(
            "Million commands per second of server CPU",
            race.row.name,
            race.row.target,
            &speeds,
        );
        measured.push((race.row.name, speeds));
        Ok(())
    });
    measured.iter().for_each(|(name, speeds)| report.round_trips(name, speeds));
}

/// Deploys each group that has selected rows, and hands `measure` a race for each of those.
pub fn each_row<'a>(
    groups: impl IntoIterator<Item = &'a Group>,
    selects: impl Fn(&str, &str) -> bool,
    contenders: &[Contender],
    report: &mut Report,
    mut measure: impl FnMut(Race, &mut Report) -> Result<()>,
) {
    for group in groups {
        let rows: Vec<_> = group.rows.iter().filter(|row| selects(group.name, row.name)).collect();
        let Some(first) = rows.first() else { continue };
        let deployments: Result<Vec<_>> =
            contenders.iter().map(|each| blame(each, Deployment::start(each, group))).collect();
        let Some(deployments) = report.check(first.name, deployments) else { continue };
        for row in rows {
            let race = Race::new(contenders, &deployments, row, group.keys);
            let outcome = race.and_then(|race| measure(race, report));
            report.check(row.name, outcome);
        }
    }
}

/// One row's connections to all the contenders.
pub struct Race<'a> {
    pub row: &'a Row,
    lanes: Vec<(&'a Contender, &'a Deployment, Generator)>,
}

impl<'a> Race<'a> {
    fn new(
        contenders: &'a [Contender],
        deployments: &'a [Deployment],
        row: &'a Row,
        keys: u64,
    ) -> Result<Self> {
        let mut lanes = Vec::new();
        for (contender, deployment) in contenders.iter().zip(deployments) {
            let traffic = row.on_peers.filter(|_| contender.is_peer).unwrap_or(row.traffic);
            let generator = blame(contender, Generator::across(&deployment.nodes, &traffic, keys))?;
            lanes.push((contender, deployment, generator));
        }
        Ok(Self { row, lanes })
    }

    /// With every connection sending again as soon as it is answered.
    pub fn speeds(&mut self, options: &Options) -> Result<Vec<Speed>> {
        let turns = if self.row.unbroken {
            Turns::unbroken(options.quick)
        } else {
            Turns::new(options.quick)
        };
        self.run(turns, Generator::run_for)
    }

    /// In microseconds, when commands come at `rate` a second whatever the server does.
    pub fn p99s_at(&mut self, rate: f64, options: &Options) -> Result<Vec<f64>> {
        let offer = |generator: &mut Generator, length| generator.offer(rate, length);
        // One pause of the machine spoils a turn's p99, so a steady median takes more of them.
        let usual = Turns::new(options.quick);
        let turns = Turns { rounds: 3 * usual.rounds, ..usual };
        Ok(self.run(turns, offer)?.iter().map(|speed| speed.latency[1]).collect())
    }

    fn run(
        &mut self,
        turns: Turns,
        send: impl Fn(&mut Generator, Duration) -> Result<Tally>,
    ) -> Result<Vec<Speed>> {
        turns.take(self.lanes.len(), |lane, length| {
            let (contender, deployment, generator) = &mut self.lanes[lane];
            blame(contender, turn(deployment, self.row, || send(generator, length)))
        })
    }
}

fn turn(deployment: &Deployment, row: &Row, send: impl FnOnce() -> Result<Tally>) -> Result<Speed> {
    if let Some(reset) = &row.reset {
        reset.load(&deployment.nodes[0])?;
    }
    let send_all = || {
        let mut tally = send()?;
        tally.elapsed += deployment.catch_up();
        if row.may_miss { Ok(tally) } else { tally.without_nulls() }
    };
    let speed = Speed::measure(|| deployment.cpu_time(), send_all);
    wait_for_saves(&deployment.nodes[0]);
    speed
}
