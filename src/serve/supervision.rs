//! What service managers go by: the PID file, and word that the server is ready.

use std::path::PathBuf;
use std::{env, fs, process};

use mooli::Config;
use mooli_config::Supervised;
use sd_notify::NotifyState;

#[derive(Clone, Copy)]
pub enum Supervisor {
    Systemd,
    Upstart,
}

impl Supervisor {
    /// The manager that the settings allow and that really started this process.
    pub fn find(config: &Config) -> Option<Self> {
        let candidates = [
            (Supervised::Systemd, "NOTIFY_SOCKET", Self::Systemd),
            (Supervised::Upstart, "UPSTART_JOB", Self::Upstart),
        ];
        let found = candidates.into_iter().find(|(mode, variable, _)| {
            [*mode, Supervised::Auto].contains(&config.supervised)
                && env::var_os(variable).is_some()
        });
        found.map(|(.., supervisor)| supervisor)
    }

    pub fn announce_ready(self) {
        let outcome = match self {
            Self::Systemd => sd_notify::notify(&[NotifyState::Ready]),
            Self::Upstart => signal_hook::low_level::raise(signal_hook::consts::SIGSTOP),
        };
        if let Err(error) = outcome {
            tracing::warn!("Could not tell the service manager that the server is ready: {error}");
        }
    }
}

/// The PID file, which is removed when this is dropped.
pub struct PidFile(PathBuf);

impl PidFile {
    /// As in Redis, a file that cannot be written does not stop the server.
    pub fn write(config: &Config) -> Option<Self> {
        let path = config.dir.join(config.pidfile.as_ref()?);
        fs::write(&path, format!("{}\n", process::id()))
            .inspect_err(|error| tracing::warn!("Could not write {}: {error}", path.display()))
            .ok()?;
        Some(Self(path))
    }
}

impl Drop for PidFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
