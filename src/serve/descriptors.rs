//! Keeps `maxclients` within the number of files that the process may open.

use mooli::Config;
use mooli_engine::Engine;
use mooli_engine::settings::Rejected;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Descriptors for files, listeners and event loops, beside those of clients.
const RESERVED: u64 = 32;

/// Raises the limit on open files as far as it goes, and lowers `maxclients` to fit it.
pub fn fit_clients(config: &mut Config) {
    let limit = getrlimit(Resource::Nofile);
    // If this fails, the old limit is the one to fit.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    let room = room_for_clients(config);
    if config.maxclients > room {
        tracing::warn!("Lowering maxclients to {room}, to fit the limit on open files");
        config.maxclients = room;
    }
}

/// Follows CONFIG SET.
pub fn check_clients(_: &Engine, old: &Config, new: &Config) -> Result<(), Rejected> {
    let room = room_for_clients(new);
    if new.maxclients <= room.max(old.maxclients) {
        return Ok(());
    }
    let cause = format!(
        "The operating system is not able to handle the specified number of clients, try with {room}"
    );
    Err(Rejected { setting: "maxclients", cause })
}

fn room_for_clients(config: &Config) -> usize {
    let descriptors = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    descriptors.saturating_sub(RESERVED + 2 * config.io_threads as u64).max(1) as usize
}
