//! Runs every use case at once against one primary and its replica, for as long as asked.
//!
//! | Module | Job |
//! |---|---|
//! | `actors` | The applications, each checking its own invariant, and the operator who disturbs them |
//! | `stage`, `link` | What actors share: pacing, threads and timed connections |
//! | `monitor`, `drift` | Measuring as the load runs, and judging whether the figures stay level |
//! | `aftermath` | What must hold once the load has gone |
//!
//! A failed check is a panic. No invariant depends on the machine being quick.

/// Calls a command, written as for `format!` with spaces between its words.
macro_rules! call {
    ($link:expr, $($format:tt)+) => { $link.call(&format!($($format)+)) };
}

mod actors;
mod aftermath;
mod drift;
mod link;
mod monitor;
mod stage;

use std::time::Duration;

use mooli_testkit::{Program, Server};

use crate::aftermath::Resources;
use crate::stage::Stage;

const MB: usize = 1 << 20;
/// A shorter run has too few windows to tell drift from noise.
const SHORTEST_JUDGED: Duration = Duration::from_secs(120);

pub struct Plan {
    pub program: Program,
    pub duration: Duration,
    /// Multiplies every rate and size.
    pub scale: f64,
}

impl Plan {
    fn scaled(&self, amount: usize) -> usize {
        (amount as f64 * self.scale) as usize
    }

    fn maxmemory(&self) -> usize {
        self.scaled(80 * MB)
    }

    /// Locks, limiters and sessions have deadlines, so `volatile-lru` may take them. Each is used
    /// or gone within two seconds, while the cache takes over twenty to turn over.
    fn start_server(&self) -> Server {
        let args = format!(
            "--io-threads 4 --appendonly yes --maxmemory {} --maxmemory-policy volatile-lru \
             --repl-backlog-size {} --auto-aof-rewrite-min-size {} --auto-aof-rewrite-percentage 50",
            self.maxmemory(),
            self.scaled(8 * MB),
            self.scaled(16 * MB),
        );
        Server::start(self.program.clone(), &args.split(' ').collect::<Vec<_>>())
    }
}

/// Panics at the first check that fails.
pub fn run(plan: &Plan) {
    let (mut primary, replica) = (plan.start_server(), plan.start_server());
    replica.follow(&primary);
    let base = [&primary, &replica].map(Resources::of);

    actors::fill_cache(plan, &primary);
    replica.catch_up(&primary);
    let stage = Stage::new(plan, &primary, &replica);
    let windows = stage.perform(actors::ALL, |stage| {
        let windows = monitor::watch(stage);
        monitor::await_every_event(stage);
        windows
    });

    aftermath::settle(&primary, &replica);
    base[0].await_return("primary", &primary);
    base[1].await_return("replica", &replica);
    aftermath::check_copies(plan, &mut primary, &replica);
    if plan.duration >= SHORTEST_JUDGED {
        let drifted = drift::judge(&windows);
        assert!(drifted.is_empty(), "not level: {}", drifted.join(", "));
    }
    println!("The soak is clean.");
}
