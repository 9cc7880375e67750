//! Running a server as a process: its directory, log, limits and signals.

mod daemon;
mod descriptors;
mod logging;
mod supervision;

use std::ffi::OsString;
use std::{env, process, thread};

use anyhow::{Context, Result};
use daemon::Daemon;
use logging::Logger;
use mooli::{Config, Instance};
use mooli_engine::Engine;
use mooli_engine::settings::Rejected;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use supervision::{PidFile, Supervisor};

pub fn serve(args: Vec<OsString>) -> Result<()> {
    let mut config = Config::from_args(args)?;
    env::set_current_dir(&config.dir)
        .with_context(|| format!("could not enter {}", config.dir.display()))?;
    let logger = Logger::start(&config)?;
    let supervisor = Supervisor::find(&config);
    let daemon = (config.daemonize && supervisor.is_none()).then(Daemon::fork).transpose();
    let daemon = daemon.context("could not daemonize")?;
    tracing::info!("mooli {} is starting, PID: {}", env!("CARGO_PKG_VERSION"), process::id());
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    descriptors::fit_clients(&mut config);
    // The last two are caught only so that they do not end the process.
    let signals =
        Signals::new([SIGTERM, SIGINT, SIGHUP, SIGXFSZ]).context("could not handle signals")?;

    let started = Instance::start_with(config.clone(), |engine| {
        logger.follow(engine);
        engine.settings.listen(descriptors::check_clients);
        engine.settings.listen(follow_dir);
    });
    let (instance, loading) = started.inspect_err(|error| log_failure(&config, error))?;
    let pid_file = PidFile::write(&config);
    daemon.map(Daemon::detach).transpose().context("could not daemonize")?;
    stop_on(signals, &instance);

    thread::spawn(move || {
        if let Err(error) = loading.wait() {
            log_failure(&config, &error);
            eprintln!("mooli: {error}");
            process::exit(1);
        }
        let (places, workers) = (places(&config), config.io_threads);
        tracing::info!("Ready to accept connections on {places}, with {workers} workers");
        supervisor.inspect(|supervisor| supervisor.announce_ready());
    });
    instance.wait();
    drop(pid_file);
    tracing::info!("Stopped");
    Ok(())
}

/// A failure to start goes to standard error, which whoever reads `logfile` may never see.
fn log_failure(config: &Config, error: &dyn std::error::Error) {
    if config.logfile.is_some() {
        tracing::error!("{error}");
    }
}

/// Where clients can connect, in words.
fn places(config: &Config) -> String {
    let ports = [("port", config.port), ("TLS port", config.tls_port)].into_iter();
    let ports = ports.filter(|(_, port)| *port != 0).map(|(kind, port)| format!("{kind} {port}"));
    let socket = config.unixsocket.iter().map(|path| path.display().to_string());
    ports.chain(socket).collect::<Vec<_>>().join(" and ")
}

/// Relative paths start from `dir`, also after CONFIG SET has changed it.
fn follow_dir(_: &Engine, old: &Config, new: &Config) -> Result<(), Rejected> {
    if old.dir == new.dir {
        return Ok(());
    }
    env::set_current_dir(&new.dir)
        .map_err(|error| Rejected { setting: "dir", cause: error.to_string() })
}

fn stop_on(mut signals: Signals, instance: &Instance) {
    let (engine, stopper) = (instance.engine.clone(), instance.stopper());
    thread::spawn(move || {
        for signal in signals.forever() {
            match signal {
                SIGINT => stopper.stop(engine.settings.get().shutdown_on_sigint),
                SIGTERM => stopper.stop(engine.settings.get().shutdown_on_sigterm),
                _ => {}
            }
        }
    });
}
