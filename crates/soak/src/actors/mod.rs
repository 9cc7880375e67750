//! The applications, and what disturbs them. Each has keys of its own, under its own prefix.

mod browsing;
mod cache;
mod churn;
mod codes;
mod leaderboard;
mod limits;
mod locks;
mod newest;
mod notifications;
mod operator;
mod queue;
mod sessions;
mod stampede;
mod standby;
mod tracking;
mod write_behind;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

pub use cache::fill as fill_cache;

use crate::stage::Actor;

/// A deadline that outlasts the run is this far off...
const LASTING_TTL_MS: u64 = 365 * 24 * 3600 * 1000;
/// ...and any other no further than this, so that the data soon comes to rest.
pub const LONGEST_BRIEF_TTL_MS: u64 = 1500;

pub const ALL: &[(&str, Actor)] = &[
    ("cache", cache::play),
    ("stampede", stampede::play),
    ("write-behind", write_behind::play),
    ("locks", locks::play),
    ("limits", limits::play),
    ("sessions", sessions::play),
    ("codes", codes::play),
    ("notifications", notifications::play),
    ("queue", queue::play),
    ("leaderboard", leaderboard::play),
    ("newest", newest::play),
    ("tracking", tracking::play),
    ("browsing", browsing::play),
    ("standby", standby::play),
    ("churn", churn::play),
    ("operator", operator::play),
];

/// Something that the server must let only one thread use at a time.
#[derive(Default)]
struct Exclusive(AtomicBool);

impl Exclusive {
    #[track_caller]
    fn occupy<T>(&self, work: impl FnOnce() -> T) -> T {
        assert!(!self.0.swap(true, Ordering::SeqCst), "two holders at once");
        thread::sleep(Duration::from_millis(2));
        let result = work();
        self.0.store(false, Ordering::SeqCst);
        result
    }
}
