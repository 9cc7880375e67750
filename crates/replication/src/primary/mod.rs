//! The side that has replicas. One thread hears from all of them, catches up those that have
//! fallen behind, and keeps the timers.

mod feed;
pub mod reports;
mod spool;
mod sync;

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use feed::Positions;
pub use feed::{Feed, Stage};
use mio::{Events, Poll, Token};
use mooli_config::Address;
use mooli_engine::state::Conditions;
use mooli_engine::{Engine, Session};
pub use sync::{Request, serve};

use crate::{Replication, TICK};

/// The other tokens are the IDs of clients.
pub const ROUSED: Token = Token(usize::MAX);

const PING: &[u8] = b"*1\r\n$4\r\nPING\r\n";

/// What a replica has said of itself before it asks for the data.
#[derive(Clone, Default)]
pub struct Introduction {
    pub host: Option<String>,
    pub port: u16,
    pub identity: Option<String>,
    /// It takes a snapshot whose length is not known in advance.
    pub finds_end_mark: bool,
    /// It takes a new ID in the answer to PSYNC.
    pub follows_branches: bool,
    pub reads_valkey_9: bool,
    pub wants_only_snapshot: bool,
    pub acknowledges: bool,
}

impl Introduction {
    fn address(&self, session: &Session) -> Address {
        let peer = &*session.client.endpoints.peer;
        let ip = || peer.parse().map(|peer: SocketAddr| peer.ip().to_canonical().to_string());
        let host = self.host.clone().unwrap_or_else(|| ip().unwrap_or_else(|_| peer.into()));
        Address { host, port: self.port }
    }
}

struct Timers {
    reviewed: Instant,
    pinged: Instant,
    /// When there last was a reason to keep the backlog.
    needed: Instant,
}

pub fn tend(engine: &Engine, mut poll: Poll) {
    let (replication, now) = (Replication::of(engine), Instant::now());
    let mut timers = Timers { reviewed: now, pinged: now, needed: now };
    let (mut events, mut pause) = (Events::with_capacity(64), TICK);
    while !engine.state.is(Conditions::STOPPED) {
        if let Err(error) = poll.poll(&mut events, Some(pause)) {
            assert_eq!(error.kind(), ErrorKind::Interrupted, "polling fails only when interrupted");
        }
        let Turn { has_more, has_newcomer } = replication.take_turn(engine, &events);
        if has_newcomer || timers.reviewed.elapsed() >= TICK {
            timers.reviewed = Instant::now();
            replication.review(engine, &mut timers);
        }
        pause = if has_more { Duration::ZERO } else { TICK };
    }
}

#[derive(Default)]
struct Turn {
    has_more: bool,
    has_newcomer: bool,
}

impl Replication {
    fn take_turn(&self, engine: &Engine, events: &Events) -> Turn {
        let (mut guard, mut turn) = (self.hub.lock(), Turn::default());
        let hub = &mut *guard;
        for index in 0..hub.feeds.len() {
            let feed = &mut hub.feeds[index];
            let event = events.iter().find(|event| event.token().0 as u64 == feed.id());
            if !std::mem::take(&mut feed.wants_turn) && event.is_none() {
                continue;
            }
            let was_online = feed.is_online();
            feed.receive();
            // The end of the connection may lie behind what was read.
            feed.wants_turn |= event.is_some_and(|event| event.is_read_closed());
            if feed.is_behind || feed.sent < hub.backlog.end() {
                feed.send(&hub.backlog);
            }
            turn.has_more |= feed.wants_turn;
            turn.has_newcomer |= feed.is_online() != was_online;
            let (acknowledged, synced) = (feed.acknowledged, feed.synced);
            if feed.is_live() && feed.is_online() {
                let synced = synced.map(|offset| hub.position_at(offset));
                let (received, old) = (hub.position_at(acknowledged), hub.feeds[index].positions);
                hub.feeds[index].positions = Positions {
                    received: received.max(old.received),
                    synced: synced.max(old.synced),
                };
            }
        }
        let answer_waiters = hub.take_satisfied(engine);
        let safe = hub.safe();
        let has_moved = self.safe.swap(safe, Ordering::AcqRel) != safe;
        parking_lot::MutexGuard::unlock_fair(guard);
        answer_waiters();
        if has_moved {
            engine.effects.refresh();
        }
        turn
    }

    fn review(&self, engine: &Engine, timers: &mut Timers) {
        let mut control = self.control.lock();
        let (config, mut guard) = (control.config.clone(), self.hub.lock());
        let hub = &mut *guard;
        for feed in &mut hub.feeds {
            feed.review(&hub.backlog, hub.output_limit, config.repl_timeout);
        }
        for mut feed in hub.feeds.extract_if(.., |feed| feed.dismissal.is_some()) {
            let why = feed.dismissal.take().unwrap_or_default();
            tracing::info!("The link with replica {} has ended: {why}", feed.address);
            feed.session.close(engine);
        }
        hub.trim();
        hub.forget_marks();
        engine.memory.exempt(hub.excess_bytes());

        let is_primary = control.primary.is_none();
        let is_settling = engine.state.is(Conditions::STOPPING | Conditions::CHANGING_ROLE);
        if hub.feeds.is_empty() || !is_primary || is_settling {
            timers.pinged = Instant::now();
        } else if timers.pinged.elapsed() >= config.repl_ping_replica_period {
            timers.pinged = Instant::now();
            hub.append(PING);
        }
        if !hub.feeds.is_empty() || !is_primary || !hub.history.is_kept {
            timers.needed = Instant::now();
        }
        drop(guard);
        self.update_conditions(engine, &mut control);
        drop(control);

        if !config.repl_backlog_ttl.is_zero() && timers.needed.elapsed() > config.repl_backlog_ttl {
            timers.needed = Instant::now();
            self.drop_history(engine);
        }
        self.advance_failover(engine);
    }
}
