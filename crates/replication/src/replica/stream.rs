//! Applies the primary's stream, passes it on, and acknowledges it.
//!
//! The offset moves by whole transactions only, so a link that breaks inside one resumes at
//! its start.

use std::convert::Infallible;
use std::io;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::thread;
use std::time::{Duration, Instant};

use mooli_config::AppendFsync;
use mooli_engine::effects::Position;
use mooli_engine::{Engine, Executor, Session};
use mooli_resp::Reply;

use super::Broken;
use crate::control::Stop;
use crate::history::History;
use crate::wire::{Inflow, Wire};
use crate::{Replication, TICK};

const HEARTBEAT: Duration = Duration::from_secs(1);

/// With `eager`, the wire's waker, each batch is acknowledged before it is applied, or under
/// `appendfsync always` once it is synced. Whatever has been received whole is applied before
/// this returns.
pub fn apply(
    engine: &Engine,
    wire: &mut Wire,
    session: &mut Session,
    eager: Option<Waker>,
) -> Result<Infallible, Broken> {
    let replication = &**Replication::of(engine);
    session.db = *replication.applying.lock();
    let offset = replication.hub.lock().backlog.end();
    let (executor, reply) = (Executor::new(engine), Reply::default());
    let mut applier = Applier { engine, replication, executor, session, reply, offset, queued: 0 };
    let mut reporter =
        Reporter { engine, last: None, at: Instant::now(), unsynced: None, synced: None };
    let (mut reviewed, mut arrived) = (Instant::now(), true);
    loop {
        let received = applier.offset + wire.input().len() as u64;
        replication.received.store(received, Ordering::Release);
        let is_eager = eager.is_some() && arrived;
        let must_sync =
            is_eager && applier.executor.keyspace.config().appendfsync == AppendFsync::Always;
        let reported = if is_eager && !must_sync { reporter.send(wire, received) } else { Ok(()) };
        if arrived {
            applier.run(wire.input())?;
        }
        reported?;
        if let Some(waker) = eager.as_ref().filter(|_| must_sync) {
            while !engine.effects.pass(engine.effects.head(), waker) {
                wire.pause()?;
            }
            reporter.send(wire, applier.offset)?;
        }

        let is_asked = replication.acknowledgement_wanted.swap(false, Ordering::Relaxed);
        let is_due = reviewed.elapsed() >= TICK;
        if is_asked || is_due || reporter.last.is_none() {
            reporter.report(wire, applier.offset, is_asked)?;
        }
        if is_due {
            reviewed = Instant::now();
            let mut control = replication.control.lock();
            (control.last_heard, wire.timeout) = (wire.last_heard, control.config.repl_timeout);
        }
        arrived = wire.receive()?;
    }
}

struct Applier<'a> {
    engine: &'a Engine,
    replication: &'a Replication,
    executor: Executor<'a>,
    session: &'a mut Session,
    reply: Reply,
    /// Where the input begins in the stream.
    offset: u64,
    /// How much of the input is queued in a transaction that has yet to end.
    queued: usize,
}

impl Applier<'_> {
    /// Runs the whole commands in `input`, and removes those that have taken effect.
    fn run(&mut self, input: &mut Vec<u8>) -> Result<(), Broken> {
        let mut database = self.replication.lock_for_applying()?;
        let (mut consumed, mut settled) = (self.queued, 0);
        let stop = loop {
            self.reply.bytes.clear();
            let progress =
                self.executor.run(self.session, &input[consumed..], &mut self.reply, &mut ());
            if progress.settled > 0 {
                settled = consumed + progress.settled;
            }
            consumed += progress.consumed;
            match progress.stop {
                mooli_engine::Stop::Yield => {}
                mooli_engine::Stop::Stalled => thread::sleep(Duration::from_millis(1)),
                stop => break stop,
            }
        };
        if self.engine.effects.is_enabled() {
            self.engine.effects.pump();
        }
        let mut hub = self.replication.hub.lock();
        if stop != mooli_engine::Stop::NeedInput {
            hub.restart(History::unkept(), 0);
            let problem = self.session.failure.take();
            return Err(
                Stop::Inapplicable(problem.unwrap_or("a command for clients".into())).into()
            );
        }
        hub.append(&input[..settled]);
        drop(hub);
        *database = self.session.db;
        parking_lot::MutexGuard::unlock_fair(database);
        input.drain(..settled);
        self.session.report_traffic(settled, 0);
        (self.offset, self.queued) = (self.offset + settled as u64, consumed - settled);
        Ok(())
    }
}

/// Tells the primary how much of the stream is here, and how much of that is on the disk.
struct Reporter<'a> {
    engine: &'a Engine,
    /// What was last reported, and when.
    last: Option<(u64, Option<u64>)>,
    at: Instant,
    /// An offset that is on the disk once the log has synced this position.
    unsynced: Option<(Position, u64)>,
    synced: Option<u64>,
}

impl Reporter<'_> {
    fn report(&mut self, wire: &mut Wire, applied: u64, is_asked: bool) -> io::Result<()> {
        let is_synced = |position| mooli_persist::has_synced(self.engine, position);
        let head = self.engine.effects.head();
        if is_synced(head) {
            (self.synced, self.unsynced) = (Some(applied), None);
        } else {
            let reached = self.unsynced.take_if(|(position, _)| is_synced(*position));
            self.synced = reached.map(|(_, offset)| offset).or(self.synced);
            self.unsynced.get_or_insert((head, applied));
        }
        let offset = self.last.map_or(applied, |(reported, _)| reported.max(applied));
        if is_asked || self.last != Some((offset, self.synced)) || self.at.elapsed() >= HEARTBEAT {
            self.send(wire, offset)?;
        }
        Ok(())
    }

    fn send(&mut self, wire: &mut Wire, offset: u64) -> io::Result<()> {
        (self.last, self.at) = (Some((offset, self.synced)), Instant::now());
        let (offset, synced) = (offset.to_string(), self.synced.unwrap_or(0).to_string());
        let words: [&[u8]; 5] =
            [b"REPLCONF", b"ACK", offset.as_bytes(), b"FACK", synced.as_bytes()];
        wire.send_command(&words[..if self.synced.is_some() { 5 } else { 3 }])
    }
}
