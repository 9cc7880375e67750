//! Measures mooli against Redis and Valkey on loopback, and prints Markdown tables.
//!
//! Servers share one core and the load has another. Speed is counted per second
//! of server CPU, so it does not depend on the load keeping a server busy.
//! `workloads` declares what is sent; `scenarios` holds the measurements that
//! need steps of their own, such as saving under load.

mod chart;
mod contender;
mod deployment;
mod load;
mod memcached;
mod memory;
mod options;
mod report;
mod scenarios;
mod speed;
mod sweep;
mod system;
mod use_cases;
mod workloads;

use std::fs;
use std::process::ExitCode;

use options::Options;
use report::Report;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("bench: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<()> {
    let options = Options::parse(std::env::args().skip(1))?;
    if options.help {
        print!("{}", options::USAGE);
        return Ok(());
    }
    if let (Some(tables), Some(chart)) = (&options.from, &options.chart) {
        return Ok(fs::write(chart, chart::draw(&fs::read_to_string(tables)?)?)?);
    }
    if options.filters.first().is_some_and(|filter| filter == sweep::NAME) {
        return sweep::run(&options);
    }
    let rows = catalogue();
    for filter in &options.filters {
        if !rows.iter().any(|(group, row, _)| options::matches(filter, group, row)) {
            return Err(format!("no row matches {filter}; --list shows them all").into());
        }
    }
    if options.list {
        for (group, row, detail) in rows.iter().filter(|row| options.selects(row.0, row.1)) {
            println!("{:32} {detail}", format!("{group}/{row}"));
        }
        return Ok(());
    }

    let contenders = contender::line_up(&options)?;
    let mut report = Report::new(&contenders);
    use_cases::run(&options, &contenders, &mut report);
    speed::run(&options, &contenders, &mut report);
    memcached::run(&options, &contenders, &mut report);
    memory::run(&options, &contenders, &mut report);
    scenarios::run(&options, &contenders, &mut report);
    if let Some(chart) = &options.chart {
        fs::write(chart, chart::draw(report.printed())?)?;
    }
    report.finish()
}

/// The group, name and description of every row.
fn catalogue() -> Vec<(&'static str, &'static str, String)> {
    let latency = workloads::USE_CASES.iter().flat_map(|group| group.rows).map(|row| {
        (use_cases::LATENCY_GROUP, row.name, "p99 of that use case at equal load".to_owned())
    });
    let speed = workloads::USE_CASES.iter().chain(workloads::SPEED).flat_map(|group| {
        group.rows.iter().map(|row| (group.name, row.name, row.traffic.to_string()))
    });
    let memory = workloads::memory::rows().map(|row| (memory::GROUP, row.name, row.to_string()));
    let scenarios = scenarios::ALL.iter().map(|row| (row.group, row.name, row.summary.to_owned()));
    let memcached = memcached::rows().map(|(row, detail)| (memcached::GROUP, row, detail));
    speed.chain(latency).chain(memcached).chain(memory).chain(scenarios).collect()
}
