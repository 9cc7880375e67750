//! An engine with named clients, a fake clock and a recorded effect stream.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Waker;
use std::time::Duration;

use mooli_config::Config;
use mooli_engine::client::Endpoints;
use mooli_engine::effects::{Position, Sink};
use mooli_engine::settings::Rejected;
use mooli_engine::{Clock, Engine, Executor, Housekeeper, Origin, Session, Stop};
use mooli_resp::{Limits, Parsed, Parser, Protocol, Reply, encode_command, quote, split_words};
use parking_lot::Mutex;

use crate::data::dump;
use crate::render;

/// The Unix time at which every fake clock starts.
pub const START_MS: u64 = 1_700_000_000_000;

/// A clock that moves only when told to. A tick is a microsecond.
#[derive(Default)]
pub struct FakeClock(AtomicU64);

impl FakeClock {
    pub fn advance(&self, ms: u64) {
        self.0.fetch_add(ms, Ordering::Relaxed);
    }
}

impl Clock for FakeClock {
    fn now(&self) -> Duration {
        Duration::from_millis(START_MS + self.0.load(Ordering::Relaxed))
    }

    fn ticks(&self) -> u64 {
        self.0.load(Ordering::Relaxed) * 1000
    }

    fn span(&self, ticks: u64) -> Duration {
        Duration::from_micros(ticks)
    }
}

#[derive(Default)]
struct Recorder(Mutex<Vec<u8>>);

impl Sink for Recorder {
    fn append(&self, bytes: &[u8], _: Position) {
        self.0.lock().extend_from_slice(bytes);
    }

    fn safe(&self) -> Position {
        Position::MAX
    }
}

struct Connection {
    session: Session,
    input: Vec<u8>,
    reply: Reply,
    times_out_at: Option<Duration>,
}

pub struct Rig {
    pub engine: Arc<Engine>,
    initial_config: Config,
    clock: Arc<FakeClock>,
    recorder: Arc<Recorder>,
    effects_shown: usize,
    connections: BTreeMap<String, Connection>,
}

impl Rig {
    pub fn new(install: impl Fn(&mut Engine)) -> Self {
        Self::with_config(Config::default(), install)
    }

    pub fn with_config(config: Config, install: impl Fn(&mut Engine)) -> Self {
        Self::with_clock(config, install, Arc::default())
    }

    fn with_clock(config: Config, install: impl Fn(&mut Engine), clock: Arc<FakeClock>) -> Self {
        let mut engine = Engine::new(config.clone(), clock.clone(), 1);
        install(&mut engine);
        let recorder = Arc::new(Recorder::default());
        engine.cut(|cut| cut.attach(recorder.clone())).expect("nothing else is running");
        Self {
            engine: Arc::new(engine),
            initial_config: config,
            clock,
            recorder,
            effects_shown: 0,
            connections: BTreeMap::new(),
        }
    }

    fn connection(&mut self, client: &str) -> &mut Connection {
        self.connections.entry(client.into()).or_insert_with(|| {
            let endpoints = Endpoints { is_local: true, ..Endpoints::default() };
            let session = Session::connect(&self.engine, endpoints, Waker::noop().clone());
            Connection { session, input: Vec::new(), reply: Reply::default(), times_out_at: None }
        })
    }

    /// Sends a command written as an inline one, and returns what the client receives.
    pub fn send(&mut self, client: &str, command: &str) -> Vec<String> {
        let words = split_words(command.as_bytes()).expect("the quotes are balanced");
        self.call(client, &words.iter().map(Vec::as_slice).collect::<Vec<_>>())
    }

    pub fn call(&mut self, client: &str, words: &[&[u8]]) -> Vec<String> {
        encode_command(&mut self.connection(client).input, words);
        self.receive(client)
    }

    /// Lets the client go on, and returns what it receives. The last line is `(closed)` if
    /// the server would close the connection.
    pub fn receive(&mut self, client: &str) -> Vec<String> {
        let (replies, stop) = self.exchange(client, &[]);
        let mut lines = render(&replies);
        if matches!(stop, Stop::Close | Stop::Kill) {
            lines.push("(closed)".into());
        }
        lines
    }

    /// Sends any bytes. Returns those that the client receives, and why no more has run.
    pub fn exchange(&mut self, client: &str, bytes: &[u8]) -> (Vec<u8>, Stop) {
        let engine = self.engine.clone();
        let Connection { session, input, reply, times_out_at } = self.connection(client);
        input.extend(bytes);
        let stop = loop {
            let progress = Executor::new(&engine).run(session, input, reply, &mut ());
            input.drain(..progress.consumed);
            match progress.stop {
                Stop::Yield => continue,
                Stop::Parked(Some(timeout)) => *times_out_at = Some(engine.clock.now() + timeout),
                Stop::Parked(None) if progress.consumed == 0 => {}
                _ => *times_out_at = None,
            }
            break progress.stop;
        };
        let replies = std::mem::take(&mut reply.bytes);
        if matches!(stop, Stop::Close | Stop::Kill) {
            self.close(client);
        }
        (replies, stop)
    }

    /// The RESP3 reply to a command that runs as the log's do, whatever clients have set up.
    pub fn inspect(&self, db: usize, words: &[&[u8]]) -> Vec<u8> {
        let mut session = Session::internal(&self.engine, Origin::Replay);
        session.db = db;
        let (mut input, mut reply) = (Vec::new(), Reply::new(Protocol::Resp3));
        encode_command(&mut input, words);
        Executor::new(&self.engine).run(&mut session, &input, &mut reply, &mut ());
        reply.bytes
    }

    pub fn close(&mut self, client: &str) {
        self.connections
            .remove(client)
            .expect("the client is connected")
            .session
            .close(&self.engine);
    }

    pub fn advance(&mut self, ms: u64) {
        self.clock.advance(ms);
        for connection in self.connections.values_mut() {
            if connection.times_out_at.take_if(|at| *at <= self.clock.now()).is_some() {
                connection.session.ticket().map(|ticket| ticket.time_out());
            }
        }
    }

    pub fn sweep(&mut self) {
        Housekeeper::new(&self.engine).tick();
    }

    pub fn configure(&mut self, name: &str, value: &str) {
        let edit = |config: &mut Config| {
            config.set(name, value).expect("the setting is valid");
            Ok::<_, Rejected>(())
        };
        self.engine.reconfigure(edit).expect("the setting takes effect");
    }

    /// The commands logged since the last call, without the stream's opening `SELECT 0`.
    pub fn effects(&mut self) -> Vec<String> {
        self.engine.effects.pump();
        let (bytes, mut lines) = (self.recorder.0.lock(), Vec::new());
        let mut words = Vec::new();
        while let Ok(Parsed::Command(len)) =
            Parser::default().parse(&bytes[self.effects_shown..], Limits::TRUSTED, &mut words)
        {
            let show = |word: &[u8]| match str::from_utf8(word) {
                Ok(text) if !text.is_empty() && word.iter().all(u8::is_ascii_graphic) => {
                    text.into()
                }
                _ => quote(word),
            };
            let line = words.drain(..).map(show).collect::<Vec<String>>().join(" ");
            lines.extend((self.effects_shown > 0 || line != "SELECT 0").then_some(line));
            self.effects_shown += len;
        }
        lines
    }

    /// Panics unless the effects so far give a new engine the same data, and returns that engine.
    #[track_caller]
    pub fn check_replay(&mut self, install: impl Fn(&mut Engine)) -> Self {
        self.engine.effects.pump();
        let copy = Self::with_clock(self.initial_config.clone(), install, self.clock.clone());
        let mut replies = Reply::default();
        let (log, mut at) = (self.recorder.0.lock().clone(), 0);
        let mut session = Session::internal(&copy.engine, Origin::Replay);
        while at < log.len() {
            at += Executor::new(&copy.engine)
                .run(&mut session, &log[at..], &mut replies, &mut ())
                .consumed;
        }
        let failure = render(&replies.bytes).into_iter().find(|line| line.contains("(error)"));
        assert_eq!(failure, None, "replaying the effects");
        dump(&self.engine).assert_same(&dump(&copy.engine));
        copy
    }
}
