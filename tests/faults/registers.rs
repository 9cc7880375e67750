//! SET, GET, INCR and SET NX on shared keys, and the check that their history is linearizable.
//!
//! A key is written for about two seconds, which keeps its history small enough to check and
//! gives SET NX new keys. It is read now and then afterwards and once at the very end, so a
//! write that is lost at any time shows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering;

use fastrand::Rng;
use mooli_testkit::linearizable::{Operation, is_linearizable};
use mooli_testkit::{Outcome, Router, Value, wait_until};

use crate::Run;

/// All keys share this many hash tags, so that a slot that moves has keys in use.
pub const TAGS: u64 = 9;
const KEYS_IN_USE: u64 = 18;
const NEW_KEY_EVERY_NS: u64 = 100_000_000;

/// The errors that mean that a command did not run.
const REFUSALS: [&str; 4] = ["CLUSTERDOWN", "TRYAGAIN", "LOADING", "NOREPLICAS"];

pub fn tag(number: u64) -> String {
    format!("{{{}}}", number % TAGS)
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Get,
    Set(i64),
    SetNx(i64),
    Incr,
}

#[derive(Clone, Debug)]
pub struct Step {
    key: u64,
    call: Call,
    /// OK is 0, and nil is `Some(None)`.
    reply: Option<Option<i64>>,
}

/// The value after a step, if its reply is possible with this one before it.
fn apply(&value: &Option<i64>, step: &Step) -> Option<Option<i64>> {
    let (reply, next) = match step.call {
        Call::Get => (value, value),
        Call::SetNx(_) if value.is_some() => (None, value),
        Call::Set(new) | Call::SetNx(new) => (Some(0), Some(new)),
        Call::Incr => (Some(value.unwrap_or(0) + 1), Some(value.unwrap_or(0) + 1)),
    };
    step.reply.is_none_or(|seen| seen == reply).then_some(next)
}

/// The reply, `Some(None)` if there was none, or `None` if the command did not run.
pub fn attempt(router: &mut Router, line: &str) -> Option<Option<Value>> {
    match router.run(line) {
        Outcome::Answered(Value::Error(error)) => {
            assert!(REFUSALS.iter().any(|code| error.starts_with(code)), "{line}: {error}");
            None
        }
        Outcome::Answered(reply) => Some(Some(reply)),
        Outcome::Unknown => Some(None),
        Outcome::Unsent => None,
    }
}

/// The operation, unless it cannot have mattered.
fn perform(run: &Run, router: &mut Router, key: u64, call: Call) -> Option<Operation<Step>> {
    let name = format!("{}{key}", tag(key));
    let line = match call {
        Call::Get => format!("GET {name}"),
        Call::Set(value) => format!("SET {name} {value}"),
        Call::SetNx(value) => format!("SET {name} {value} NX"),
        Call::Incr => format!("INCR {name}"),
    };
    let called = run.now_ns();
    let reply = attempt(router, &line)?.map(|reply| match call {
        _ if reply.is_null() => None,
        Call::Get => Some(reply.text().parse().unwrap()),
        Call::Set(_) | Call::SetNx(_) => Some(0),
        Call::Incr => Some(reply.integer()),
    });
    run.answers.fetch_add(reply.is_some().into(), Ordering::Relaxed);
    let (returned, what) = (reply.map(|_| run.now_ns()), Step { key, call, reply });
    (reply.is_some() || !matches!(call, Call::Get)).then_some(Operation { called, returned, what })
}

pub fn work(run: &Run, mut router: Router, mut rng: Rng) -> Vec<Operation<Step>> {
    let mut history = Vec::new();
    while run.goes_on(&mut rng) {
        let oldest = run.now_ns() / NEW_KEY_EVERY_NS;
        let (key, value) = (oldest + rng.u64(..KEYS_IN_USE), rng.i64(1..1 << 40) << 20);
        let (key, call) = match rng.u8(..10) {
            0 => (rng.u64(..=oldest), Call::Get),
            1..=3 => (key, Call::Get),
            4 => (key, Call::Set(value)),
            5 | 6 => (key, Call::SetNx(value)),
            _ => (key, Call::Incr),
        };
        history.extend(perform(run, &mut router, key, call));
    }
    history
}

pub fn read_all(run: &Run, mut router: Router, history: &mut Vec<Operation<Step>>) {
    for key in history.iter().map(|operation| operation.what.key).collect::<BTreeSet<_>>() {
        wait_until("a key can be read", || {
            perform(run, &mut router, key, Call::Get).map(|read| history.push(read)).is_some()
        });
    }
}

/// The history of each key that no single server could have given.
pub fn violations(history: Vec<Operation<Step>>) -> Vec<String> {
    let mut by_key = BTreeMap::<_, Vec<_>>::new();
    history
        .into_iter()
        .for_each(|operation| by_key.entry(operation.what.key).or_default().push(operation));
    let describe = |mut history: Vec<Operation<Step>>| {
        history.sort_by_key(|operation| operation.called);
        history.iter().map(|operation| format!("{operation:?}")).collect::<Vec<_>>().join("\n")
    };
    by_key.into_values().filter(|each| !is_linearizable(each, None, apply)).map(describe).collect()
}
