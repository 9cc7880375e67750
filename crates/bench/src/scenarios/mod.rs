//! Measurements that take steps of their own. Each runs once on a fresh server.

mod cluster;
mod connections;
mod eviction;
mod growth;
mod locks;
mod replication;
mod saving;
mod stalls;

use std::thread;
use std::time::Duration;

use mooli_testkit::{Client, Value};

use crate::Result;
use crate::contender::{Contender, blame};
use crate::load::{Generator, Tally};
use crate::options::Options;
use crate::report::{Figure, Report};

pub struct Scenario {
    pub group: &'static str,
    pub name: &'static str,
    pub summary: &'static str,
    figures: &'static [Figure],
    /// Returns a value for each figure. Sizes are divided by the second argument.
    run: fn(&Contender, u64) -> Result<Vec<f64>>,
}

pub const ALL: &[Scenario] = &[
    connections::IDLE,
    connections::CROWD,
    growth::TENFOLD,
    saving::SAVE_AND_RESTART,
    replication::STREAM,
    replication::FULL_SYNC,
    stalls::GROWTH,
    stalls::MASS_EXPIRY,
    eviction::OVERFLOW,
    eviction::HIT_RATIO,
    eviction::MASS_DELETION,
    cluster::OVERHEAD,
    cluster::PUBLISH_3,
    cluster::PUBLISH_6,
    cluster::PUBLISH_12,
    cluster::REPLICA_WAIT,
    cluster::FAILOVER,
    locks::HAND_OVER,
];

pub fn run(options: &Options, contenders: &[Contender], report: &mut Report) {
    let (title, divisor) = match options.quick {
        true => ("Scenarios at a tenth of their size", 10),
        false => ("Scenarios", 1),
    };
    for scenario in ALL.iter().filter(|each| options.selects(each.group, each.name)) {
        let measure = |contender: &Contender| match (scenario.run)(contender, divisor) {
            // That a peer cannot do it is a result too.
            Err(error) if contender.is_peer => {
                eprintln!("{} on {}: {error}", scenario.name, contender.name);
                Ok(vec![f64::NAN; scenario.figures.len()])
            }
            values => blame(contender, values),
        };
        let results: Result<Vec<_>> = contenders.iter().map(measure).collect();
        let Some(results) = report.check(scenario.name, results) else { continue };
        for (index, figure) in scenario.figures.iter().enumerate() {
            let values: Vec<_> = results.iter().map(|values| values[index]).collect();
            report.figure(title, figure, &values);
        }
    }
}

/// Keeps up the load for as long as `task` runs.
fn under_load<T: Send>(
    generator: &mut Generator,
    task: impl FnOnce() -> Result<T> + Send,
) -> Result<(T, Tally)> {
    thread::scope(|scope| {
        let task = scope.spawn(task);
        let tally = generator.run(|_, _| !task.is_finished())?;
        Ok((task.join().map_err(|_| "the scenario panicked")??, tally))
    })
}

fn pipeline<const N: usize>(
    client: &mut Client,
    commands: impl Iterator<Item = [impl AsRef<[u8]>; N]>,
) -> Result<Vec<Value>> {
    let replies = client.try_pipeline(commands)?;
    match replies.iter().find(|reply| reply.is_error()) {
        Some(reply) => Err(reply.error().into()),
        None => Ok(replies),
    }
}

fn milliseconds(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
