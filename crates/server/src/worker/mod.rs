//! A worker's event loop. One turn: poll, read the connections that have input, run their
//! commands, pass the commit gate once for all of them, and send. Doing each step for many
//! connections together keeps the kernel's code and ours from evicting one another.
//!
//! A turn may run inside another: a long script calls back through [`Host`], so that its
//! worker's other clients can be told BUSY and can kill it. That is why a connection and
//! the executor are taken out of the worker while they are in use.

mod inbox;
mod membership;
mod serve;

use std::collections::{BTreeSet, VecDeque};
use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::{Duration, Instant};

pub use inbox::Inbox;
use mio::{Events, Poll};
use mooli_engine::settings::Cached;
use mooli_engine::stats::Counters;
use mooli_engine::{Engine, Executor, Host};
use slab::Slab;

use crate::Shared;
use crate::connection::{Connection, Spares};
use crate::listeners::LISTENING;

/// A command that could not run is tried again after this fraction of its wait so far, within
/// these bounds. Each try parses it afresh.
const RETRY_SHARE: u32 = 16;
const MIN_RETRY: Duration = Duration::from_millis(1);
const MAX_RETRY: Duration = Duration::from_millis(25);
/// How often the connections are checked against the limits that depend on time.
const REVIEW: Duration = Duration::from_secs(1);

/// After this long with nothing to do, a worker gives up its spare memory.
const LULL: Duration = Duration::from_millis(50);

/// A connection, and what the event loop knows of it even while it is taken out.
#[derive(Default)]
struct Seat {
    connection: Option<Box<Connection>>,
    readable: bool,
    /// The peer has hung up, so a short read does not mean that the end has been seen.
    hung_up: bool,
    /// Whether it is in `active`, `deferred` and `gated`.
    is_active: bool,
    is_deferred: bool,
    is_gated: bool,
}

pub struct Worker<'e> {
    engine: &'e Engine,
    shared: &'e Shared,
    inbox: &'e Arc<Inbox>,
    poll: Poll,
    events: Events,
    executor: Option<Box<Executor<'e>>>,
    settings: Cached,
    counters: Arc<Counters>,
    seats: Slab<Seat>,
    /// Connections to serve in this turn or the next.
    active: VecDeque<usize>,
    /// Connections to serve again at `retry_at`.
    deferred: Vec<usize>,
    retry_at: Instant,
    /// Connections with replies to send at the commit gate.
    gated: Vec<usize>,
    gate_waker: Waker,
    /// When blocked connections time out.
    deadlines: BTreeSet<(Instant, usize)>,
    review_at: Instant,
    /// Accepting failed, and no event will say when to try again.
    accept_failed: bool,
    spare_inputs: Spares,
    spare_outputs: Spares,
    now: Instant,
}

impl Host for Worker<'_> {
    fn serve_others(&mut self) {
        self.turn(false);
    }
}

impl<'e> Worker<'e> {
    pub fn new(engine: &'e Engine, number: usize, poll: Poll) -> Self {
        let (shared, executor, now) = (Shared::of(engine), Executor::new(engine), Instant::now());
        Self {
            engine,
            shared,
            inbox: &shared.inboxes[number],
            poll,
            events: Events::with_capacity(512),
            counters: executor.keyspace.counters.clone(),
            executor: Some(Box::new(executor)),
            settings: engine.settings.cached(),
            seats: Slab::new(),
            active: VecDeque::new(),
            deferred: Vec::new(),
            retry_at: now,
            gated: Vec::new(),
            gate_waker: shared.inboxes[number].waker(None),
            deadlines: BTreeSet::new(),
            review_at: now + REVIEW,
            accept_failed: false,
            spare_inputs: Spares::default(),
            spare_outputs: Spares::default(),
            now,
        }
    }

    pub fn run(mut self) {
        while !self.shared.stopped.load(Ordering::Acquire) {
            self.turn(true);
        }
        self.pass_gate();
        for (_, seat) in &mut self.seats {
            seat.connection.iter_mut().for_each(|connection| connection.session.close(self.engine));
        }
    }

    fn turn(&mut self, may_sleep: bool) {
        self.poll_events(may_sleep);
        self.engine.settings.refresh(&mut self.settings);
        self.fire_timers();
        // The second round delivers what the first has published or unblocked.
        for _ in 0..2 {
            self.read_inbox();
            let mut heard = 0;
            for _ in 0..self.active.len() {
                heard = if heard == 0 { self.listen() } else { heard }.saturating_sub(1);
                let Some(number) = self.active.pop_front() else { break };
                self.serve(number);
            }
        }
        self.pass_gate();
    }

    fn poll_events(&mut self, may_sleep: bool) {
        let timeout = if may_sleep && self.active.is_empty() && self.inbox.may_sleep() {
            let retry = (!self.deferred.is_empty()).then_some(self.retry_at);
            let timers = retry.into_iter().chain(self.deadlines.first().map(|(at, _)| *at));
            let has_spares = !self.spare_inputs.is_empty() || !self.spare_outputs.is_empty();
            let lull = has_spares.then_some(self.now + LULL);
            timers
                .chain(lull)
                .fold(self.review_at, Instant::min)
                .saturating_duration_since(self.now)
        } else {
            Duration::ZERO
        };
        if let Err(error) = self.poll.poll(&mut self.events, Some(timeout)) {
            assert_eq!(error.kind(), ErrorKind::Interrupted, "polling fails only when interrupted");
        }
        self.now = Instant::now();
        if self.events.is_empty() && timeout >= LULL {
            (self.spare_inputs, self.spare_outputs) = Default::default();
            mooli_heap::flush_thread_cache();
        }
        let mut arrivals = false;
        for event in &self.events {
            arrivals |= event.token() == LISTENING;
            let Some(seat) = self.seats.get_mut(event.token().0) else { continue };
            seat.hung_up |= event.is_read_closed() || event.is_error();
            seat.readable |= event.is_readable() || seat.hung_up;
            if !std::mem::replace(&mut seat.is_active, true) {
                self.active.push_back(event.token().0);
            }
        }
        if arrivals {
            self.accept();
        }
    }

    fn read_inbox(&mut self) {
        let Some(letters) = self.inbox.collect() else { return };
        letters.arrivals.into_iter().for_each(|transport| self.seat(transport));
        letters.woken.into_iter().for_each(|number| self.activate(number));
    }

    fn activate(&mut self, number: usize) {
        if self
            .seats
            .get_mut(number)
            .is_some_and(|seat| !std::mem::replace(&mut seat.is_active, true))
        {
            self.active.push_back(number);
        }
    }

    fn defer(&mut self, number: usize, waited: Duration) {
        let at = self.now + (waited / RETRY_SHARE).clamp(MIN_RETRY, MAX_RETRY);
        self.retry_at = if self.deferred.is_empty() { at } else { self.retry_at.min(at) };
        if !std::mem::replace(&mut self.seats[number].is_deferred, true) {
            self.deferred.push(number);
        }
    }

    fn fire_timers(&mut self) {
        if !self.deferred.is_empty() && self.now >= self.retry_at {
            for number in std::mem::take(&mut self.deferred) {
                self.seats.get_mut(number).into_iter().for_each(|seat| seat.is_deferred = false);
                self.activate(number);
            }
        }
        while self.deadlines.first().is_some_and(|(at, _)| *at <= self.now) {
            let connection = self
                .deadlines
                .pop_first()
                .and_then(|(_, number)| self.seats[number].connection.as_ref());
            connection
                .and_then(|connection| connection.session.ticket())
                .map(|ticket| ticket.time_out());
        }
        if self.now >= self.review_at {
            self.review_at = self.now + REVIEW;
            self.review();
        }
    }

    /// Sends the replies whose writes have become safe.
    fn pass_gate(&mut self) {
        let awaited =
            |&number: &usize| self.seats.get(number)?.connection.as_ref()?.output.awaited();
        if let Some(position) = self.gated.iter().filter_map(awaited).max() {
            self.engine.effects.pass(position, &self.gate_waker);
        }
        for number in std::mem::take(&mut self.gated) {
            let Some(seat) = self.seats.get_mut(number) else { continue };
            seat.is_gated = false;
            if let Some(connection) = seat.connection.take() {
                self.send(number, connection);
            }
        }
    }
}
