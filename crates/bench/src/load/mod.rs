//! The load generator: one thread that keeps a batch in flight on every connection.
//!
//! On loopback a client pays the kernel as much as the server does, so it must
//! spend next to nothing besides. Requests are encoded once and only their digits
//! are rewritten; replies are counted, not decoded. The thread polls without
//! sleeping, so that no server pays for waking it.

mod connection;
mod pace;
mod scanner;
mod template;
pub mod tls;
mod traffic;

use std::collections::VecDeque;
use std::slice;
use std::time::{Duration, Instant};

use mio::{Events, Poll};
use mooli_testkit::Server;

use crate::Result;
use crate::contender::call;
use connection::Connection;
use pace::{Arrivals, Next};
pub use scanner::Scanner;
pub use template::{Keys, Template};
pub use traffic::{Audience, Fill, Traffic};

const SILENCE_LIMIT: Duration = Duration::from_secs(60);
const READ_BYTES: usize = 256 * 1024;

/// What one run did.
#[derive(Default)]
pub struct Tally {
    pub commands: u64,
    pub nulls: u64,
    /// For each batch, from when it was due to its last byte in.
    pub round_trips: Vec<Duration>,
    pub elapsed: Duration,
    /// The part of `elapsed` in which the generator had nothing to do.
    pub idle: Duration,
}

impl Tally {
    /// Fails if there were null replies: the run would have timed lookups of missing data.
    pub fn without_nulls(self) -> Result<Self> {
        match self.nulls {
            0 => Ok(self),
            nulls => Err(format!("{nulls} null replies to {} commands", self.commands).into()),
        }
    }

    pub fn percentile(&mut self, percent: f64) -> Duration {
        let rank = (self.round_trips.len() as f64 * percent / 100.0) as usize;
        *self.round_trips.select_nth_unstable(rank).1
    }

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
    /// What the subscribers get, all told, for one batch.
    delivery_bytes: usize,
}

impl Generator {
    /// Connects for `traffic` on keys drawn at random from the first `keys`.
    pub fn random(server: &Server, traffic: &Traffic, keys: u64) -> Result<Self> {
        Self::across(slice::from_ref(server), traffic, keys)
    }

    /// Like [`random`](Self::random) on the first node, with the audience spread over all.
    pub fn across(nodes: &[Server], traffic: &Traffic, keys: u64) -> Result<Self> {
        let mut generator = Self::connect(&nodes[0], traffic, Keys::Random(keys))?;
        generator.subscribe(nodes, traffic, keys)?;
        Ok(generator)
    }

    /// Connects for `traffic` on one new key after another.
    pub fn sequential(server: &Server, traffic: &Traffic) -> Result<Self> {
        Self::connect(server, traffic, Keys::Sequential)
    }

    pub fn memcached(port: u16, traffic: &Traffic, keys: Keys) -> Result<Self> {
        let template = Template::memcached(traffic.commands, traffic.depth, keys);
        Self::new(template, traffic, |batch| Ok(Connection::tcp(port, batch)?.for_memcached()))
    }

    pub fn connect(server: &Server, traffic: &Traffic, keys: Keys) -> Result<Self> {
        let mut commands = traffic.commands.to_owned();
        if let Some(script) = traffic.script {
            let digest = call(&mut server.client(), &["SCRIPT", "LOAD", script])?;
            commands = commands.replace("{script}", digest.text());
        }
        let template = Template::new(&commands, traffic.depth, keys);
        Self::new(template, traffic, |batch| Connection::open(server, traffic, batch))
    }

    fn new(
        template: Template,
        traffic: &Traffic,
        open: impl Fn(&[u8]) -> Result<Connection>,
    ) -> Result<Self> {
        let mut generator = Self {
            poll: Poll::new()?,
            delivery_bytes: traffic.audience.delivery_bytes(&template),
            template,
            connections: Vec::new(),
            senders: traffic.connections,
        };
        for _ in 0..traffic.connections {
            generator.add(open(generator.template.batch())?)?;
        }
        Ok(generator)
    }

    fn add(&mut self, connection: Connection) -> Result<()> {
        connection.register(&self.poll, self.connections.len())?;
        self.connections.push(connection);
        Ok(())
    }

    fn subscribe(&mut self, nodes: &[Server], traffic: &Traffic, keys: u64) -> Result<()> {
        let Audience { connections, subscription, copies } = traffic.audience;
        for (listener, node) in nodes.iter().cycle().take(connections).enumerate() {
            let mut template = Template::new(subscription, 1, Keys::Sequential);
            let (mut command, mut request, mut replies) = (template.batch().to_vec(), vec![], 0);
            for key in 0..keys as usize {
                template.renew(&mut command, 0);
                if (key + listener) % connections < copies && !request.ends_with(&command) {
                    request.extend_from_slice(&command);
                    replies += subscription.split_whitespace().count() - 1;
                }
            }
            let mut connection = Connection::open(node, traffic, &[])?;
            connection.greet(&request, replies)?;
            self.add(connection)?;
        }
        Ok(())
    }

    pub fn run_for(&mut self, duration: Duration) -> Result<Tally> {
        self.run(|elapsed, _| elapsed < duration)
    }

    /// Sends batches while `go_on(time so far, commands so far)` holds, then awaits their replies.
    pub fn run(&mut self, mut go_on: impl FnMut(Duration, u64) -> bool) -> Result<Tally> {
        let started = Instant::now();
        self.drive(
            |now, sent| if go_on(now - started, sent) { Next::Send(now) } else { Next::Stop },
        )
    }

    /// Sends `rate` commands a second, however quickly they are answered.
    pub fn offer(&mut self, rate: f64, duration: Duration) -> Result<Tally> {
        let (batches, mut arrivals) = (rate / self.template.commands() as f64, None);
        self.drive(|now, _| {
            arrivals.get_or_insert_with(|| Arrivals::new(now, duration, batches)).next(now)
        })
    }

    /// Asks `pace(now, commands so far)` whenever a connection is free.
    fn drive(&mut self, mut pace: impl FnMut(Instant, u64) -> Next) -> Result<Tally> {
        let mut events = Events::with_capacity(self.connections.len());
        let mut buffer = vec![0; READ_BYTES];
        let mut tally = Tally::default();
        let mut free: VecDeque<usize> = (0..self.senders).collect();
        let mut signalled = Vec::new();
        let mut undelivered_bytes = 0;

        let started = Instant::now();
        loop {
            let mut next_due = None;
            // Publishers hold back while two waves are undelivered.
            while undelivered_bytes <= 2 * self.senders * self.delivery_bytes
                && let Some(&index) = free.front()
            {
                match pace(Instant::now(), tally.commands) {
                    Next::Send(due) => {
                        self.connections[index].send(&mut self.template, index, due)?
                    }
                    Next::WaitUntil(due) => {
                        next_due = Some(due);
                        break;
                    }
                    Next::Stop => break,
                }
                free.pop_front();
                tally.commands += self.template.commands();
                undelivered_bytes += self.delivery_bytes;
            }
            if free.len() == self.senders && undelivered_bytes == 0 && next_due.is_none() {
                break;
            }
            let Some(index) = signalled.pop() else {
                tally.idle += self.wait(&mut events, next_due)?;
                signalled.extend(events.iter().map(|event| event.token().0));
                signalled.reverse();
                continue;
            };
            let connection = &mut self.connections[index];
            if index >= self.senders {
                let rest = undelivered_bytes.checked_sub(connection.discard(&mut buffer)?);
                undelivered_bytes = rest.ok_or("more was delivered than published")?;
            } else if let Some(round_trip) = connection.advance(&mut buffer)? {
                tally.round_trips.push(round_trip);
                free.push_back(index);
            }
        }
        tally.elapsed = started.elapsed();
        tally.nulls = self.connections.iter_mut().map(Connection::take_nulls).sum();
        Ok(tally)
    }

    /// Spins until there are events or a batch is due, and returns the time spent finding none.
    fn wait(&mut self, events: &mut Events, due: Option<Instant>) -> Result<Duration> {
        let started = Instant::now();
        let mut idle = Duration::ZERO;
        while idle < SILENCE_LIMIT {
            self.poll.poll(events, Some(Duration::ZERO))?;
            if !events.is_empty() || due.is_some_and(|due| due <= started + idle) {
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
    let operation = Template::new(commands, 1, Keys::Random(1));
    let each = operation.commands();
    let most_per_batch = (128 * 1024 / operation.batch().len()).max(1);
    let per_batch =
        (1..=most_per_batch as u64).rfind(|size| count.is_multiple_of(*size)).unwrap_or(1);
    let traffic = Traffic::new(commands).depth(per_batch * each).connections(1);
    Generator::sequential(server, &traffic)?.run(|_, sent| sent < count * each)
}
