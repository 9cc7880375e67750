//! The state that all threads share, and the places where upper crates plug in.

use std::any::Any;
use std::sync::Arc;

use mooli_collections::{prefetch, prefetch_for_writing};
use mooli_config::Config;
use parking_lot::Mutex;
use spin::mutex::SpinMutex;

use crate::acl::Acl;
use crate::alarms::Alarms;
use crate::client::Clients;
use crate::command::{Command, Group, Registry};
use crate::effects::Effects;
use crate::housekeeping::Chores;
use crate::info::Sections;
use crate::keyspace::{Db, Placement, Stripe, Survey};
use crate::locking::{STRIPES, Stripes};
use crate::memory::{self, Memory};
use crate::pubsub::Broker;
use crate::pubsub::tracking::Tracking;
use crate::routing::Routing;
use crate::settings::Settings;
use crate::snapshot::Capture;
use crate::state::State;
use crate::stats::Stats;
use crate::{Clock, Fence, commands};

/// One server's data and everything about it that threads share. Set it up through the
/// methods that take `&mut self`, then put it in an `Arc`.
pub struct Engine {
    pub commands: Registry,
    pub acl: Acl,
    pub settings: Settings,
    pub clock: Arc<dyn Clock>,
    pub state: State,
    pub effects: Effects,
    pub fence: Fence,
    pub clients: Clients,
    pub pubsub: Broker,
    pub(crate) tracking: Tracking,
    /// Forty hexadecimal digits that tell this run of the server from any other.
    pub run_id: String,
    pub stats: Stats,
    pub memory: Memory,
    pub info: Sections,
    pub placement: Placement,
    /// Present in cluster mode.
    pub routing: Option<Routing>,
    pub databases: usize,
    /// The source of each function library, which snapshots hold beside the keys. It is
    /// changed only while roaming.
    pub libraries: Mutex<Vec<Arc<[u8]>>>,
    /// Whether a call of this scripting command runs code that has promised not to write.
    pub is_read_only_script: fn(&Engine, &Command, &[&[u8]]) -> bool,
    pub(crate) stripes: Stripes<SpinMutex<Stripe>>,
    /// Where each stripe's databases are, which never changes once the engine is shared.
    db_addresses: Box<[usize; STRIPES]>,
    pub(crate) survey: Survey,
    pub(crate) capture: Capture,
    pub(crate) chores: Chores,
    pub(crate) alarms: Alarms,
    pub(crate) rng: Mutex<fastrand::Rng>,
    extensions: Vec<Box<dyn Any + Send + Sync>>,
}

/// Empty stripes, with where the databases of each are.
fn lay_out(databases: usize) -> (Stripes<SpinMutex<Stripe>>, Box<[usize; STRIPES]>) {
    let mut addresses = Vec::new();
    let stripes = Stripes::new(|| {
        let stripe = Stripe::new(databases);
        addresses.push(stripe.dbs.as_ptr().addr());
        stripe
    });
    (stripes, addresses.try_into().expect("there is one for each stripe"))
}

impl Engine {
    /// An empty keyspace with the engine's own commands. `seed` drives every random choice.
    pub fn new(config: Config, clock: Arc<dyn Clock>, seed: u64) -> Self {
        let databases = config.databases;
        let mut rng = fastrand::Rng::with_seed(seed);
        let (stripes, db_addresses) = lay_out(databases);
        let mut engine = Self {
            commands: Registry::default(),
            acl: Acl::new(&config),
            settings: Settings::new(config),
            clock,
            state: State::default(),
            effects: Effects::default(),
            fence: Fence::default(),
            clients: Clients::default(),
            pubsub: Broker::default(),
            tracking: Tracking::default(),
            run_id: (0..40).map(|_| rng.digit(16)).collect(),
            stats: Stats::default(),
            memory: Memory::default(),
            info: Sections::default(),
            placement: Placement::default(),
            routing: None,
            databases,
            libraries: Mutex::default(),
            is_read_only_script: |_, _, _| false,
            stripes,
            db_addresses,
            survey: Survey::default(),
            capture: Capture::default(),
            chores: Chores::default(),
            alarms: Alarms::default(),
            rng: Mutex::new(rng),
            extensions: Vec::new(),
        };
        commands::install(&mut engine);
        memory::install(&mut engine);
        engine
    }

    /// Starts afresh with this many databases.
    pub(crate) fn reset_databases(&mut self, databases: usize) {
        (self.stripes, self.db_addresses) = lay_out(databases);
        self.databases = databases;
        self.survey = Survey::default();
    }

    /// Asks for a stripe's lock and for the head of its share of `db`, without locking.
    #[inline(always)]
    pub(crate) fn prefetch_stripe(&self, stripe: u8, db: usize) {
        prefetch_for_writing(self.stripes.address(stripe));
        let share = self.db_addresses[usize::from(stripe)] + db * size_of::<Db>();
        prefetch(std::ptr::without_provenance::<u8>(share));
    }

    /// Adds a family of commands.
    pub fn register(&mut self, group: Group, commands: &'static [Command]) {
        commands.iter().for_each(|command| self.commands.add(group, command));
    }

    /// Keeps an upper crate's state, for its handlers to find by type.
    pub fn attach<T: Any + Send + Sync>(&mut self, extension: T) {
        self.extensions.push(Box::new(extension));
    }

    /// The state of this type, if one was attached.
    pub fn extension<T: Any>(&self) -> Option<&T> {
        self.extensions.iter().find_map(|extension| extension.downcast_ref())
    }
}
