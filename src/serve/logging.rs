//! The server's messages, on standard output or in `logfile`.
//!
//! The file is opened for each message, so it can be rotated without telling the server.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use mooli::Config;
use mooli_config::LogLevel;
use mooli_engine::Engine;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Registry, fmt, reload};

/// The handle on the level that is logged.
pub struct Logger(reload::Handle<Targets, Registry>);

impl Logger {
    pub fn start(config: &Config) -> Result<Self> {
        let path = config.logfile.as_ref().map(|path| config.dir.join(path));
        if let Some(path) = &path {
            append_to(path)
                .with_context(|| format!("could not open logfile {}", path.display()))?;
        }
        let writer = move || -> Box<dyn Write> {
            match path.as_deref().map(append_to) {
                None => Box::new(io::stdout()),
                Some(Ok(file)) => Box::new(file),
                Some(Err(_)) => Box::new(io::stderr()),
            }
        };
        let (level, handle) = reload::Layer::new(filter(config.loglevel));
        // Reporting a failed write would panic if standard error is closed too.
        let lines = fmt::layer().with_target(false).log_internal_errors(false).with_writer(writer);
        Registry::default().with(level).with(lines).init();
        Ok(Self(handle))
    }

    /// Makes the level follow CONFIG SET.
    pub fn follow(self, engine: &mut Engine) {
        engine.attach(self);
        engine.settings.listen(|engine, old, new| {
            if let Some(Self(handle)) = engine.extension().filter(|_| old.loglevel != new.loglevel)
            {
                handle.reload(filter(new.loglevel)).expect("the subscriber lives for ever");
            }
            Ok(())
        });
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

fn filter(level: LogLevel) -> Targets {
    // Raft reports every step and every failed call.
    let raft = if level == LogLevel::Debug { LevelFilter::INFO } else { LevelFilter::OFF };
    Targets::new().with_target("openraft", raft).with_default(match level {
        LogLevel::Debug => LevelFilter::TRACE,
        LogLevel::Verbose => LevelFilter::DEBUG,
        LogLevel::Notice => LevelFilter::INFO,
        LogLevel::Warning => LevelFilter::WARN,
        LogLevel::Nothing => LevelFilter::OFF,
    })
}
