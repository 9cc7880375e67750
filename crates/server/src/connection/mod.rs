//! One client's socket, buffers and limits.

mod input;
mod output;
mod spares;
mod tls;
mod transport;

use std::io;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

pub use input::Input;
use mooli_config::Config;
use mooli_engine::{Engine, Session};
pub use output::Output;
pub use spares::Spares;
pub use tls::TlsStream;
pub use transport::{Received, Transport};

/// With more than this unsent, a client's commands run a slice at a time between pauses.
const SLOWED_BYTES: usize = 1 << 20;
/// With more than this they do not run at all. They are still read, up to
/// `client-query-buffer-limit`, since a library may write a whole pipeline before it reads.
const STOPPED_BYTES: usize = 64 << 20;
const SLOWED_PAUSE: Duration = Duration::from_millis(10);
/// A stopped client is dropped after this long without sending or reading anything.
const STOPPED_PATIENCE: Duration = Duration::from_secs(60);
/// A long argument is waited for in steps of this size, instead of with a wake-up for each packet.
const AWAITED_STEP_BYTES: RangeInclusive<usize> = 64 << 10..=512 << 10;
/// More than TLS can have taken from the socket and not yet decrypted.
const UNDECRYPTED_BYTES: usize = 32 << 10;

pub struct Connection {
    pub transport: Transport,
    pub session: Session,
    pub input: Input,
    pub output: Output,
    /// The peer has closed its side.
    pub ended: bool,
    /// No more commands will run: the connection ends when its replies have been sent.
    pub draining: bool,
    /// There may be whole commands in the input, which no event will announce.
    pub backlog: bool,
    /// Since when the next command has been waiting for a lock, for memory or for a pause to end.
    pub stalled_since: Option<Instant>,
    /// The socket is full, and the worker has asked to be told when it is not.
    pub awaits_room: bool,
    /// When the blocking command times out.
    pub deadline: Option<Instant>,
    /// When bytes last moved either way, and when commands last ran.
    pub last_traffic: Instant,
    pub last_run: Instant,
    over_soft_limit_since: Option<Instant>,
    /// How much input the socket collects before it raises an event.
    low_water_bytes: usize,
}

/// Whether a connection's commands may run.
#[derive(PartialEq, Eq)]
pub enum Pace {
    Now,
    Later,
    /// Not until the socket has taken more.
    Stopped,
}

/// Why the server drops a client.
pub enum Breach {
    Idle,
    OutputLimit,
}

impl Connection {
    pub fn new(transport: Transport, session: Session, now: Instant) -> Self {
        Self {
            transport,
            session,
            input: Input::default(),
            output: Output::default(),
            ended: false,
            draining: false,
            backlog: false,
            stalled_since: None,
            awaits_room: false,
            deadline: None,
            last_traffic: now,
            last_run: now,
            over_soft_limit_since: None,
            low_water_bytes: 1,
        }
    }

    #[inline]
    pub fn pace(&self, now: Instant) -> Pace {
        match self.output.unsent() {
            ..=SLOWED_BYTES => Pace::Now,
            STOPPED_BYTES.. => Pace::Stopped,
            _ if now >= self.last_run + SLOWED_PAUSE => Pace::Now,
            _ => Pace::Later,
        }
    }

    /// Whether the client is merely ahead of us, so that its further input can wait in its socket.
    #[inline]
    pub fn is_ahead(&self) -> bool {
        (self.backlog || self.stalled_since.is_some()) && self.output.unsent() == 0
    }

    /// Tells the socket how much input is needed before there is anything to do.
    #[inline]
    pub fn await_input(&mut self, config: &Config) -> io::Result<()> {
        let missing =
            self.session.awaited(self.input.unread()).map_or(0, |awaited| awaited.missing);
        let step = missing.saturating_sub(UNDECRYPTED_BYTES).min(*AWAITED_STEP_BYTES.end());
        // Under `timeout`, a slow sender would look idle.
        let may_wait = cfg!(target_os = "linux") && config.timeout.is_zero();
        let bytes = if may_wait && AWAITED_STEP_BYTES.contains(&step) { step } else { 1 };
        if std::mem::replace(&mut self.low_water_bytes, bytes) == bytes {
            return Ok(());
        }
        self.transport.set_low_water(bytes as _)
    }

    /// Gives up a blocked command whose client has gone, so that nothing is popped for it.
    pub fn abandon_wait(&mut self, engine: &Engine) {
        self.session.close(engine);
        self.draining = true;
    }

    /// Checks the limits that depend on time.
    pub fn breach(&mut self, config: &Config, now: Instant) -> Option<Breach> {
        let (limit, unsent, quiet) = (
            self.session.client.output_limit(config),
            self.output.unsent(),
            now - self.last_traffic,
        );
        let over_soft_limit = (1..=unsent).contains(&limit.soft_bytes);
        self.over_soft_limit_since =
            over_soft_limit.then(|| self.over_soft_limit_since.unwrap_or(now));
        if self
            .over_soft_limit_since
            .is_some_and(|since| (now - since).as_secs() > limit.soft_seconds)
            || (1..=unsent).contains(&limit.hard_bytes)
            || (unsent >= STOPPED_BYTES && quiet > STOPPED_PATIENCE)
        {
            return Some(Breach::OutputLimit);
        }
        let waiting = self.session.is_listening() || self.backlog;
        (!config.timeout.is_zero() && quiet > config.timeout && !waiting).then_some(Breach::Idle)
    }
}
