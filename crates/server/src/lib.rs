//! The network side: listeners, and workers that each own an event loop and its connections.
//!
//! A connection stays on one worker, which reads its commands, runs them on the shared
//! engine and writes their replies. No command hops between threads.

mod certificates;
mod clock;
mod connection;
mod debug;
mod info;
mod links;
mod listeners;
mod metrics;
mod shutdown;
mod worker;

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

pub use certificates::client_config;
pub use certificates::server_config;
pub use clock::SystemClock;
pub use connection::{Received, Transport};
pub use links::{connect, dial, hand_over};
use listeners::Listeners;
pub use listeners::listen_on_port;
use mooli_engine::{Engine, Group, Housekeeper};
pub use shutdown::{ShutdownHook, Stopper};
use worker::{Inbox, Worker};

/// Scripts and their replies nest on a worker's stack.
const WORKER_STACK_BYTES: usize = 8 << 20;
/// How long a stopping server waits for its threads. One may be inside an endless script.
const JOIN_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("could not listen on {address}: {source}")]
    Listen { address: String, source: io::Error },
    #[error("there is nothing to listen on: set port, tls-port or unixsocket")]
    NoListener,
    #[error("could not set up TLS: {0}")]
    Tls(String),
    #[error("could not start a worker: {0}")]
    Worker(#[from] io::Error),
}

/// What the workers share. The engine carries it as an extension.
struct Shared {
    listeners: Listeners,
    inboxes: Vec<Arc<Inbox>>,
    metrics_waker: mio::Waker,
    stopper: Stopper,
    stopped: AtomicBool,
    started: Instant,
}

impl Shared {
    fn of(engine: &Engine) -> &Self {
        engine.extension().expect("the server is installed")
    }
}

/// A server whose sockets are bound, but which serves nobody yet.
pub struct Bound {
    polls: Vec<mio::Poll>,
    metrics_poll: mio::Poll,
    requests: mpsc::Receiver<shutdown::Request>,
}

impl Bound {
    /// Binds the configured addresses, and adds the server's commands to `engine`.
    pub fn new(engine: &mut Engine) -> Result<Self, StartError> {
        let config = engine.settings.get();
        let polls =
            (0..config.io_threads).map(|_| mio::Poll::new()).collect::<io::Result<Vec<_>>>()?;
        let inboxes = polls.iter().map(Inbox::new).collect::<io::Result<_>>()?;
        let metrics_poll = mio::Poll::new()?;
        let listeners = Listeners::bind(&config, polls[0].registry(), metrics_poll.registry())?;
        let (stopper, requests) = Stopper::new();
        engine.attach(Shared {
            listeners,
            inboxes,
            metrics_waker: mio::Waker::new(metrics_poll.registry(), mio::Token(0))?,
            stopper,
            stopped: false.into(),
            started: Instant::now(),
        });
        engine.register(Group::Server, &[debug::DEBUG, shutdown::SHUTDOWN]);
        engine.settings.listen(|engine, old, new| Shared::of(engine).listeners.rebind(old, new));
        info::install(engine);
        Ok(Self { polls, metrics_poll, requests })
    }

    /// Starts the workers, the metrics endpoint and the housekeeper.
    pub fn serve(self, engine: &Arc<Engine>) -> Result<Serving, StartError> {
        let mut threads = Vec::new();
        for (number, poll) in self.polls.into_iter().enumerate() {
            let (engine, builder) =
                (engine.clone(), thread::Builder::new().name(format!("worker-{number}")));
            let work = move || Worker::new(&engine, number, poll).run();
            threads.push(builder.stack_size(WORKER_STACK_BYTES).spawn(work)?);
        }
        let scraped = engine.clone();
        let answer_scrapers = move || metrics::serve(&scraped, self.metrics_poll);
        threads.push(thread::Builder::new().name("metrics".into()).spawn(answer_scrapers)?);
        let housekeeping = engine.clone();
        threads.push(thread::Builder::new().name("housekeeper".into()).spawn(move || {
            let mut housekeeper = Housekeeper::new(&housekeeping);
            while !Shared::of(&housekeeping).stopped.load(Ordering::Acquire) {
                thread::park_timeout(housekeeper.tick());
            }
        })?);
        Ok(Serving { engine: engine.clone(), threads, requests: self.requests })
    }
}

/// A running server. Dropping it closes every connection, without running any shutdown hook.
pub struct Serving {
    engine: Arc<Engine>,
    threads: Vec<JoinHandle<()>>,
    requests: mpsc::Receiver<shutdown::Request>,
}

impl Serving {
    pub fn stopper(&self) -> Stopper {
        Shared::of(&self.engine).stopper.clone()
    }

    /// Returns once a shutdown has been asked for and every hook has agreed to it.
    pub fn wait(self, hooks: &[ShutdownHook]) {
        shutdown::await_grant(&self.engine, &self.requests, hooks);
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        let shared = Shared::of(&self.engine);
        shared.listeners.close();
        self.engine.state.set(mooli_engine::state::Conditions::STOPPED, true);
        shared.stopped.store(true, Ordering::Release);
        shared.inboxes.iter().for_each(|inbox| inbox.rouse());
        let _ = shared.metrics_waker.wake();
        self.threads.iter().for_each(|handle| handle.thread().unpark());
        let started = Instant::now();
        while !self.threads.iter().all(JoinHandle::is_finished) && started.elapsed() < JOIN_PATIENCE
        {
            thread::sleep(Duration::from_millis(1));
        }
    }
}
