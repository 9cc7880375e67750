//! Running a server as a process: its directory, log, limits and signals.

mod logging;

use std::ffi::OsString;
use std::{env, thread};

use anyhow::{Context, Result};
use mooli::{Config, Instance};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// Descriptors for files, listeners and event loops, beside those of clients.
const RESERVED_DESCRIPTORS: u64 = 32;

pub fn serve(args: Vec<OsString>) -> Result<()> {
    let mut config = Config::from_args(args)?;
    env::set_current_dir(&config.dir)
        .with_context(|| format!("could not enter {}", config.dir.display()))?;
    logging::start(&config)?;
    tracing::info!("mooli {} is starting, PID: {}", env!("CARGO_PKG_VERSION"), std::process::id());
    fit_clients_to_descriptors(&mut config);
    // The last two are caught only so that they do not end the process.
    let mut signals =
        Signals::new([SIGTERM, SIGINT, SIGHUP, SIGXFSZ]).context("could not handle signals")?;

    let (port, workers) = (config.port, config.io_threads);
    let (instance, loading) = Instance::start(config)?;
    let (engine, stopper) = (instance.engine.clone(), instance.stopper());
    thread::spawn(move || {
        for signal in signals.forever().filter(|&signal| matches!(signal, SIGTERM | SIGINT)) {
            let config = engine.settings.get();
            stopper.stop(if signal == SIGINT {
                config.shutdown_on_sigint
            } else {
                config.shutdown_on_sigterm
            });
        }
    });
    thread::spawn(move || match loading.wait() {
        Ok(()) => {
            tracing::info!("Ready to accept connections on port {port}, with {workers} workers")
        }
        Err(error) => {
            eprintln!("mooli: {error}");
            std::process::exit(1);
        }
    });
    instance.wait();
    tracing::info!("Stopped");
    Ok(())
}

/// Raises the limit on open files as far as it goes, and lowers `maxclients` to fit it.
fn fit_clients_to_descriptors(config: &mut Config) {
    let limit = getrlimit(Resource::Nofile);
    let raised = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let descriptors =
        if raised.is_ok() { limit.maximum } else { limit.current }.unwrap_or(u64::MAX);
    let room =
        descriptors.saturating_sub(RESERVED_DESCRIPTORS + 2 * config.io_threads as u64).max(1);
    if config.maxclients as u64 > room {
        tracing::warn!(
            "Lowering maxclients to {room}, as the process may open only {descriptors} files"
        );
        config.maxclients = room as usize;
    }
}
