//! The load generator: one thread that keeps a batch in flight on every connection.
//!
//! On loopback a client pays the kernel as much as the server does, so it must
//! spend next to nothing besides. Requests are encoded once and only their digits
//! are rewritten; replies are counted, not decoded. The thread polls without
//! sleeping, so that no server pays for waking it.

mod connection;
mod scanner;
mod template;
mod traffic;

use std::time::{Duration, Instant};

use mio::{Events, Poll};
use mooli_testkit::Server;

use crate::Result;
use crate::contender::call;
use connection::Connection;
pub use scanner::Scanner;
pub use template::{Keys, Template};
pub use traffic::{Fill, Traffic};

const SILENCE_LIMIT: Duration = Duration::from_secs(60);
const READ_BYTES: usize = 256 * 1024;

/// What one run did.
#[derive(Default)]
pub struct Tally {
    pub commands: u64,
    pub nulls: u64,
    /// For each batch, from its first byte out to its last byte in.
    pub round_trips: Vec<Duration>,
    pub elapsed: Duration,
    /// The part of `elapsed` in which the generator had nothing to do.
    pub idle: Duration,
}

impl Tally {
    pub fn longest_round_trip(&self) -> Duration {
        self.round_trips.iter().copied().max().unwrap_or_default()
    }
}

pub struct Generator {
    poll: Poll,
    template: Template,
    /// Those that send, then those that only subscribe.
    connections: Vec<Connection>,
    senders: usize,
}

impl Generator {
    /// Connects for `traffic` on keys drawn at random from the first `keys`.
    pub fn random(server: &Server, traffic: &Traffic, keys: u64) -> Result<Self> {
        Self::connect(server, traffic, Keys::Random(keys))
    }

    /// Connects for `traffic` on one new key after another.
    pub fn sequential(server: &Server, traffic: &Traffic) -> Result<Self> {
        Self::connect(server, traffic, Keys::Sequential)
    }

    fn connect(server: &Server, traffic: &Traffic, keys: Keys) -> Result<Self> {
        let mut commands = traffic.commands.to_owned();
        if let Some(script) = traffic.script {
            let digest = call(&mut server.client(), &["SCRIPT", "LOAD", script])?;
            commands = commands.replace("{script}", digest.text());
        }
        let template = Template::new(&commands, traffic.depth, keys);

        let poll = Poll::new()?;
        let mut connections = Vec::new();
        for index in 0..traffic.connections + traffic.subscribers {
            let connection = Connection::open(server, traffic, index, template.batch())?;
            connection.register(&poll, index)?;
            connections.push(connection);
        }
        Ok(Self { poll, template, connections, senders: traffic.connections })
    }

    pub fn run_for(&mut self, duration: Duration) -> Result<Tally> {
        self.run(|elapsed, _| elapsed < duration)
    }

    /// Sends batches while `go_on(time so far, commands so far)` holds, then awaits their replies.
    pub fn run(&mut self, mut go_on: impl FnMut(Duration, u64) -> bool) -> Result<Tally> {
        let mut events = Events::with_capacity(self.connections.len());
        let mut buffer = vec![0; READ_BYTES];
        let mut tally = Tally::default();
        let mut ready: Vec<usize> = (0..self.senders).collect();
        let mut signalled = Vec::new();
        let mut in_flight = 0;

        // A message is as long as the PUBLISH that caused it, so deliveries are
        // counted in bytes. Publishers hold back while two waves are undelivered.
        let delivery_bytes = self.template.batch().len() * (self.connections.len() - self.senders);
        let mut undelivered_bytes = 0;

        let started = Instant::now();
        let mut now = started;
        loop {
            while undelivered_bytes <= 2 * self.senders * delivery_bytes
                && let Some(index) = ready.pop()
                && go_on(now - started, tally.commands)
            {
                self.connections[index].send(&mut self.template, index)?;
                tally.commands += self.template.commands();
                undelivered_bytes += delivery_bytes;
                in_flight += 1;
            }
            if in_flight == 0 && undelivered_bytes == 0 {
                break;
            }
            let Some(index) = signalled.pop() else {
                tally.idle += self.wait(&mut events)?;
                signalled.extend(events.iter().map(|event| event.token().0));
                signalled.reverse();
                now = Instant::now();
                continue;
            };
            let connection = &mut self.connections[index];
            if index >= self.senders {
                let rest = undelivered_bytes.checked_sub(connection.discard(&mut buffer)?);
                undelivered_bytes = rest.ok_or("more was delivered than published")?;
            } else if let Some(round_trip) = connection.advance(&mut buffer)? {
                tally.round_trips.push(round_trip);
                ready.push(index);
                in_flight -= 1;
            }
        }
        tally.elapsed = started.elapsed();
        tally.nulls = self.connections.iter_mut().map(Connection::take_nulls).sum();
        Ok(tally)
    }

    /// Spins until there are events, and returns the time spent finding none.
    fn wait(&mut self, events: &mut Events) -> Result<Duration> {
        let started = Instant::now();
        let mut idle = Duration::ZERO;
        while idle < SILENCE_LIMIT {
            self.poll.poll(events, Some(Duration::ZERO))?;
            if !events.is_empty() {
                return Ok(idle);
            }
            idle = started.elapsed();
        }
        Err("the server stopped answering".into())
    }
}

impl Fill {
    pub fn load(&self, server: &Server) -> Result<Tally> {
        load(server, self.commands, self.count)
    }
}

/// Sends `commands` once for each of the first `count` keys, in order.
pub fn load(server: &Server, commands: &str, count: u64) -> Result<Tally> {
    let each = commands.split(';').count() as u64;
    let most_per_batch =
        (128 * 1024 / Template::new(commands, 1, Keys::Sequential).batch().len()).max(1);
    let per_batch =
        (1..=most_per_batch as u64).rfind(|size| count.is_multiple_of(*size)).unwrap_or(1);
    let traffic = Traffic::new(commands).depth(per_batch * each).connections(1);
    Generator::sequential(server, &traffic)?.run(|_, sent| sent < count * each)
}
