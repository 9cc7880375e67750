//! Replication over PSYNC, so that Redis, Valkey and their Sentinel can be at the other end.
//!
//! A primary's stream is its effect stream, and a replica's is its primary's bytes unchanged.
//! Either way it goes into the `hub`, which keeps the backlog and feeds the replicas. One thread
//! changes the role and runs the link to the primary; another hears from the replicas.
//!
//! Locks are taken in this order: `applying`, the stripes, `control`, `hub`.

mod backlog;
mod commands;
mod control;
mod failover;
mod history;
mod hub;
mod primary;
mod replica;
mod restart;
mod role;
mod wire;

/// What the `replication` fuzz target drives.
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::primary::reports::{Report, take_reports};
    pub use crate::replica::handshake::{Answer, read_answer};
    pub use crate::replica::payload::Payload;
    pub use crate::wire::Inflow;
}

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::Duration;

use control::{Control, Order};
use hub::Hub;
use mooli_config::Address;
use mooli_engine::Engine;
use mooli_engine::effects::{Position, Sink};
use mooli_engine::snapshot::Cut;
use mooli_engine::state::Conditions;
use parking_lot::{Condvar, Mutex};
pub use restart::{resume, shut_down};

/// The longest that a thread sleeps before it looks at its timers.
const TICK: Duration = Duration::from_millis(100);
/// Commands from a primary nest as deep as those from a client.
const LINK_STACK_BYTES: usize = 8 << 20;

/// One server's part in replication.
///
/// The methods that change the role wait for all stripes, so no command may call them.
pub struct Replication {
    engine: OnceLock<Weak<Engine>>,
    /// The database that the primary's stream has selected. While this is held, a replica's
    /// data stands exactly at the end of its backlog.
    applying: Mutex<usize>,
    control: Mutex<Control>,
    control_changed: Condvar,
    hub: Mutex<Hub>,
    /// Where the replicas' sockets are registered.
    registry: OnceLock<mio::Registry>,
    /// The number of the latest change of role. A link ends when this passes its own.
    order: AtomicU64,
    /// How far the required replicas let replies leave.
    safe: AtomicU64,
    /// How far the link to the primary has read, or 0.
    received: AtomicU64,
    /// The primary has sent `REPLCONF GETACK`.
    acknowledgement_wanted: AtomicBool,
    /// The files have been closed, so nothing more may be applied. It is set under `applying`.
    is_closed: AtomicBool,
}

/// Where a server stands in its stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    pub received: u64,
    pub applied: u64,
}

/// A replica, as its primary sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicaState {
    /// What it gave to [`Replication::set_identity`].
    pub identity: Option<String>,
    pub address: (String, u16),
    /// Whether it has the data, and is being sent the stream.
    pub online: bool,
    pub acknowledged: u64,
}

/// Adds the commands and INFO fields. [`start`] must follow before the data is loaded.
pub fn install(engine: &mut Engine) {
    let config = engine.settings.get();
    let replication = Arc::new(Replication {
        engine: OnceLock::new(),
        applying: Mutex::new(0),
        hub: Mutex::new(Hub::new(&config)),
        control: Mutex::new(Control::new(config)),
        control_changed: Condvar::new(),
        registry: OnceLock::new(),
        order: AtomicU64::new(0),
        safe: AtomicU64::new(Position::MAX),
        received: AtomicU64::new(0),
        acknowledgement_wanted: AtomicBool::new(false),
        is_closed: AtomicBool::new(false),
    });
    replication.update_conditions(engine, &mut replication.control.lock());
    engine.attach(replication);
    engine.settings.listen(|engine, _, new| {
        Replication::of(engine).follow_settings(engine, new);
        Ok(())
    });
    commands::install(engine);
}

/// Starts the threads. They do nothing until [`resume`] has been called.
pub fn start(engine: &Arc<Engine>) -> io::Result<()> {
    let (replication, poll) = (Replication::of(engine), mio::Poll::new()?);
    let registry = poll.registry().try_clone()?;
    replication.registry.get_or_init(|| registry);
    replication.hub.lock().rouser = Some(mio::Waker::new(poll.registry(), primary::ROUSED)?);
    replication.engine.get_or_init(|| Arc::downgrade(engine));
    let (for_replicas, for_link) = (engine.clone(), engine.clone());
    let builder = |name: &str| thread::Builder::new().name(name.into());
    builder("replicas").spawn(move || primary::tend(&for_replicas, poll))?;
    builder("primary-link").stack_size(LINK_STACK_BYTES).spawn(move || role::run(&for_link))?;
    Ok(())
}

impl Replication {
    pub fn of(engine: &Engine) -> &Arc<Self> {
        engine.extension().expect("replication was installed")
    }

    fn engine(&self) -> Arc<Engine> {
        self.engine.get().and_then(Weak::upgrade).expect("replication was started")
    }

    /// Whether the server is at its end, which the threads must then let go of.
    fn has_ended(&self, engine: &Engine) -> bool {
        self.is_closed.load(Ordering::Acquire) || engine.state.is(Conditions::STOPPED)
    }

    /// Leaves the role to the caller: REPLICAOF and FAILOVER are refused, any primary is
    /// trusted, and published messages stay out of the stream.
    pub fn manage(&self) {
        self.control.lock().managed = true;
    }

    /// Names this server to its primaries, from the next link on. A replica that has a name
    /// acknowledges each batch of the stream as soon as it has received it, or under
    /// `appendfsync always` synced it, and a full sync once that is on the disk.
    pub fn set_identity(&self, identity: String) {
        self.control.lock().identity = Some(identity);
    }

    /// Of the replicas that have an identity, lets only those sync with a managed server whose
    /// identity starts with one of these.
    pub fn admit(&self, prefixes: Vec<String>) {
        self.control.lock().admitted = prefixes;
    }

    /// Becomes a replica. Clients whose replies still wait for a required replica are closed.
    pub fn follow(&self, host: &str, port: u16) {
        self.carry_out(Order::Follow(Address { host: host.into(), port }));
    }

    /// Becomes a primary, having applied all that was received.
    pub fn promote(&self) {
        self.carry_out(Order::Promote);
    }

    /// Ends the link to the primary, applies all that was received, and returns the offset.
    /// The server is then a replica without a link until it is told to follow or is promoted.
    pub fn fence(&self) -> u64 {
        self.carry_out(Order::Fence);
        self.hub.lock().backlog.end()
    }

    pub fn progress(&self) -> Progress {
        let applied = self.hub.lock().backlog.end();
        Progress { received: applied.max(self.received.load(Ordering::Acquire)), applied }
    }

    pub fn replicas(&self) -> Vec<ReplicaState> {
        self.hub.lock().live_feeds().map(primary::Feed::state).collect()
    }

    /// Holds each reply of a primary until the replicas with these identities, attached or
    /// not, have acknowledged the writes that it depends on.
    pub fn require(&self, identities: Vec<String>) {
        let (engine, any) = (self.engine(), !identities.is_empty());
        let mut hub = self.hub.lock();
        hub.require(identities);
        self.safe.store(hub.safe(), Ordering::Release);
        let unrecorded = !hub.history.is_kept;
        drop(hub);
        if any && unrecorded {
            at_cut(&engine, |cut| self.keep_history(&engine, cut));
        }
        engine.effects.refresh();
    }
}

impl Sink for Replication {
    fn append(&self, bytes: &[u8], end: Position) {
        self.hub.lock().append_effects(bytes, end);
    }

    fn safe(&self) -> Position {
        self.safe.load(Ordering::Acquire)
    }
}

/// Runs `work` between transactions, however long a script puts that off.
fn at_cut<'e, T>(engine: &'e Engine, mut work: impl FnMut(&mut Cut<'_, 'e>) -> T) -> T {
    loop {
        match engine.cut(&mut work) {
            Ok(outcome) => return outcome,
            Err(_) => thread::sleep(Duration::from_millis(1)),
        }
    }
}
