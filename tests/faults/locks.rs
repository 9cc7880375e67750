//! Contended locks: none has two holders inside its TTL, and no token goes back.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use mooli_testkit::Router;

use crate::Run;
use crate::registers::{TAGS, attempt, tag};

/// Longer than a failover, so that a forgotten lock would be granted again inside it.
const TTL_MS: u64 = 2500;
const LONGEST_HOLD_MS: u64 = 30;
/// The share of locks that are left to expire.
const ABANDONED: f64 = 0.02;

#[derive(Clone, Copy, Debug)]
pub struct Grant {
    lock: u64,
    token: i64,
    asked_ns: u64,
    granted_ns: u64,
    /// The earliest that it can have been released or have expired.
    until_ns: u64,
}

pub fn work(run: &Run, mut router: Router, mut rng: Rng) -> Vec<Grant> {
    let mut grants = Vec::new();
    while run.goes_on(&mut rng) {
        let (lock, asked_ns) = (rng.u64(..TAGS), run.now_ns());
        let key_and_owner = format!("{}lock {}", tag(lock), rng.u64(..));
        let reply = attempt(&mut router, &format!("LOCK.ACQUIRE {key_and_owner} {TTL_MS}"));
        let Some(token) = reply.flatten().filter(|reply| !reply.is_null()) else { continue };
        // The server rounds the time down to a millisecond.
        let (granted_ns, mut until_ns) = (run.now_ns(), asked_ns + (TTL_MS - 1) * 1_000_000);
        if rng.f64() > ABANDONED {
            thread::sleep(Duration::from_millis(rng.u64(..LONGEST_HOLD_MS)));
            until_ns = until_ns.min(run.now_ns());
            attempt(&mut router, &format!("LOCK.RELEASE {key_and_owner}"));
        }
        run.grants.fetch_add(1, Ordering::Relaxed);
        grants.push(Grant { lock, token: token.integer(), asked_ns, granted_ns, until_ns });
    }
    grants
}

/// In the order of their tokens, each grant of a lock must come after the end of all before it.
pub fn violations(mut grants: Vec<Grant>) -> Vec<String> {
    grants.sort_by_key(|grant| (grant.lock, grant.token));
    let mut found = Vec::new();
    for grants in grants.chunk_by(|a, b| a.lock == b.lock) {
        let mut longest = grants[0];
        for &[previous, grant] in grants.array_windows() {
            if grant.token == previous.token || grant.granted_ns < previous.asked_ns {
                found.push(format!("a token went back: {previous:?}, {grant:?}"));
            } else if grant.granted_ns < longest.until_ns {
                found.push(format!("two holders: {longest:?}, {grant:?}"));
            }
            longest = std::cmp::max_by_key(longest, grant, |grant| grant.until_ns);
        }
    }
    found
}

#[test]
fn overlaps_and_falling_tokens_are_violations() {
    let grant =
        |token, at| Grant { lock: 0, token, asked_ns: at, granted_ns: at, until_ns: at + 5 };
    assert!(violations(vec![grant(1, 0), grant(2, 6)]).is_empty());
    assert!(violations(vec![grant(1, 0), grant(2, 4)])[0].starts_with("two holders"));
    assert!(violations(vec![grant(2, 0), grant(1, 6)])[0].starts_with("a token went back"));
}
