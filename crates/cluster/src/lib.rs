//! Cluster mode. Clients and tools see Redis Cluster; underneath, the nodes agree on the
//! [`topology`] through Raft, and each shard keeps its data through in-sync replicas.
//!
//! Two threads do the work. The *bus* thread runs Raft and talks to other nodes, and never takes
//! a stripe. The *steward* puts what was agreed into effect, and never waits for Raft.

mod bus;
mod commands;
mod control;
mod failover;
mod file;
mod migration;
mod raft;
mod relay;
mod steward;
mod sweep;
pub mod topology;
mod view;

/// What the `bus` fuzz target drives.
#[doc(hidden)]
pub mod fuzzing {
    pub use crate::bus::{End, Link, Petition, Request, Response};
    pub use crate::bus::{decode, encode, frame};
    pub use crate::failover::{Facts, Note, Order, Policy, Warden};
    pub use crate::file::Saved;
    pub use crate::migration::Shipment;
    pub use crate::raft::Call;
    pub use crate::view::View;
}

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use bus::Bus;
use file::Store;
use mooli_config::Config;
use mooli_engine::keyspace::Locks;
use mooli_engine::{Engine, Error, Keyspace};
use parking_lot::{Mutex, RwLock};
use raft::Group;
use steward::Event;
use tokio::sync::{oneshot, watch};
use view::View;

const BUS_PORT_OFFSET: u16 = 10_000;
/// How many events or published messages may wait for the thread that deals with them.
const QUEUE_LENGTH: usize = 1024;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("could not use the cluster-config-file {}", path.display())]
    File { path: PathBuf, source: io::Error },
    #[error("cluster mode needs a port from 1 to 55535, or else cluster-port")]
    NoBusPort,
    #[error("replicaof cannot be used in cluster mode: use CLUSTER REPLICATE")]
    ReplicaOf,
    #[error("could not start the cluster bus")]
    Bus(#[from] io::Error),
}

/// This node's part in a cluster.
pub(crate) struct Cluster {
    engine: Arc<Engine>,
    store: Arc<Store>,
    bus: Arc<Bus>,
    bus_port: u16,
    group: Mutex<Option<Arc<Group>>>,
    /// The latest view, and the latest that the steward has put into effect.
    decided: watch::Sender<Arc<View>>,
    enacted: watch::Sender<Arc<View>>,
    events: mpsc::SyncSender<Event>,
    audience: RwLock<relay::Audience>,
    /// Held while a lone node changes its topology, and while a node joins or leaves a group.
    forming: tokio::sync::Mutex<()>,
    /// When the latest round of catching up with the leader began.
    caught_up: tokio::sync::Mutex<Instant>,
    drafts: commands::Drafts,
    migrations: migration::Migrations,
}

/// The engine's way to the cluster, which in turn holds the engine.
#[derive(Default)]
struct Installed(OnceLock<Weak<Cluster>>);

/// Milliseconds that count on while the machine is suspended, as a lease must.
fn lease_clock() -> u64 {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000
}

/// Runs `work` as a transaction, however long a script puts that off.
fn patiently<'e, T>(
    keyspace: &mut Keyspace<'e>,
    locks: Locks,
    mut work: impl FnMut(&mut Keyspace<'e>) -> T,
) -> T {
    loop {
        match keyspace.transact(locks, &mut work) {
            Ok(outcome) => return outcome,
            Err(_) => thread::sleep(Duration::from_millis(1)),
        }
    }
}

/// Adds the commands, and if `cluster-enabled` is set turns routing on. [`start`] must follow.
pub fn install(engine: &mut Engine) {
    commands::install(engine);
    engine.attach(Installed::default());
    if engine.settings.get().cluster_enabled {
        engine.enable_routing(lease_clock, relay::pass_on);
    }
}

/// A node's threads, which end when this is dropped.
pub struct Running {
    cluster: Arc<Cluster>,
    stop: Option<oneshot::Sender<()>>,
    bus_thread: Option<thread::JoinHandle<()>>,
}

fn bus_port(config: &Config) -> Result<u16, StartError> {
    let use_tls = config.port == 0 || (config.tls_cluster && config.tls_port != 0);
    match (config.cluster_port, if use_tls { config.tls_port } else { config.port }) {
        (_, 0) => Err(StartError::NoBusPort),
        (0, port) => port.checked_add(BUS_PORT_OFFSET).ok_or(StartError::NoBusPort),
        (port, _) => Ok(port),
    }
}

/// In cluster mode, reads the node's file and opens the bus. Replication has been started.
pub fn start(engine: &Arc<Engine>) -> Result<Option<Running>, StartError> {
    let config = engine.settings.get();
    if !config.cluster_enabled {
        return Ok(None);
    }
    if config.replicaof.is_some() {
        return Err(StartError::ReplicaOf);
    }
    let bus_port = bus_port(&config)?;
    let path = config.dir.join(OsStr::from_bytes(&config.cluster_config_file));
    let store = Store::open(&path).map_err(|source| StartError::File { path, source })?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let sockets = mooli_server::listen_on_port(&config, bus_port)
        .map_err(|error| io::Error::other(error.to_string()))?;
    let bound =
        sockets.iter().map(|socket| Ok(socket.local_addr()?.ip())).collect::<io::Result<_>>()?;
    let (events, inbox) = mpsc::sync_channel(QUEUE_LENGTH);
    let view = Arc::new(View::lone(&store.saved()));
    let cluster = Arc::new(Cluster {
        engine: engine.clone(),
        bus: Arc::new(Bus::new(engine.clone(), runtime.handle().clone(), bound)?),
        bus_port,
        store,
        group: Mutex::default(),
        decided: watch::Sender::new(view.clone()),
        enacted: watch::Sender::new(view),
        events,
        audience: RwLock::default(),
        forming: Default::default(),
        caught_up: Instant::now().into(),
        drafts: Default::default(),
        migrations: Default::default(),
    });
    let (published, to_deliver) = tokio::sync::mpsc::channel(QUEUE_LENGTH / 16);
    runtime.block_on(async {
        cluster.resume().await?;
        for socket in sockets {
            let listener = tokio::net::TcpListener::from_std(socket.into())?;
            tokio::spawn(bus::listen(cluster.clone(), listener, published.clone()));
        }
        io::Result::Ok(())
    })?;
    cluster.enacted.send_replace(cluster.decided.borrow().clone());
    let installed: &Installed = engine.extension().expect("the cluster was installed");
    installed.0.get_or_init(|| Arc::downgrade(&cluster));
    mooli_replication::Replication::of(engine).manage();

    let (for_steward, for_bus, (stop, stopped)) =
        (cluster.clone(), cluster.clone(), oneshot::channel());
    let builder = |name: &str| thread::Builder::new().name(name.into());
    builder("steward").spawn(move || steward::run(&for_steward, inbox))?;
    let bus_thread = builder("bus").spawn(move || {
        runtime.block_on(async {
            tokio::select! {
                _ = stopped => drop(for_bus.store.flush().await),
                () = for_bus.keep_house() => {}
                () = bus::deliver(&for_bus, to_deliver) => {}
            }
        });
    })?;
    Ok(Some(Running { cluster, stop: Some(stop), bus_thread: Some(bus_thread) }))
}

impl Drop for Running {
    fn drop(&mut self) {
        self.stop = None;
        let _ = self.cluster.events.try_send(Event::Stop);
        self.bus_thread.take().map(thread::JoinHandle::join);
    }
}

impl Cluster {
    fn of(engine: &Engine) -> Result<Arc<Self>, Error> {
        let cluster =
            engine.extension::<Installed>().and_then(|installed| installed.0.get()?.upgrade());
        cluster.ok_or_else(|| Error::other("ERR This instance has cluster support disabled"))
    }

    fn config(&self) -> Arc<Config> {
        self.engine.settings.get()
    }

    fn group(&self) -> Option<Arc<Group>> {
        self.group.lock().clone()
    }

    /// The view that is in effect.
    fn view(&self) -> Arc<View> {
        self.enacted.borrow().clone()
    }
}
