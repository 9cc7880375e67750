//! Times a contended lock from one holder's sending its release to the next holder's reply.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use mooli_testkit::Client;

use super::{Scenario, milliseconds};
use crate::Result;
use crate::contender::{Contender, call};
use crate::report::{Figure, Target};

pub const HAND_OVER: Scenario = Scenario {
    group: "patterns",
    name: "lock-hand-over",
    summary: "8 clients take turns at one lock, 5,000 times each, with the log on",
    figures: &[
        Figure::lower("Lock hand-over: median, ms", Target::AtMost(1.0)),
        Figure::lower("Lock hand-over: 99th percentile, ms", Target::None),
    ],
    run: hand_over,
};

const CLIENTS: usize = 8;

fn hand_over(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let (server, released) = (contender.start("--appendonly yes")?, &Mutex::new(None));
    let mut gaps = Vec::new();
    thread::scope(|scope| {
        let spawn = |number: usize| {
            let client = server.client();
            scope.spawn(move || take_turns(client, &number.to_string(), 5000 / divisor, released))
        };
        (0..CLIENTS).map(spawn).collect::<Vec<_>>().into_iter().try_for_each(|turns| {
            turns.join().map_err(|_| "a client panicked")?.map(|theirs| gaps.extend(theirs))
        })
    })?;
    gaps.sort_unstable();
    Ok([50, 99].map(|percent| milliseconds(gaps[gaps.len() * percent / 100])).into())
}

fn take_turns(
    mut client: Client,
    owner: &str,
    turns: u64,
    released: &Mutex<Option<Instant>>,
) -> Result<Vec<Duration>> {
    let mut gaps = Vec::new();
    for _ in 0..turns {
        if call(&mut client, &["LOCK.ACQUIRE", "lock", owner, "5000", "WAIT", "5000"])?.is_null() {
            return Err("the wait for the lock timed out".into());
        }
        let now = Instant::now();
        let before = released.lock().map_err(|_| "a client panicked")?.replace(now);
        gaps.extend(before.map(|before| now - before));
        call(&mut client, &["LOCK.RELEASE", "lock", owner])?;
    }
    Ok(gaps)
}
