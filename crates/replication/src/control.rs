//! The role that the server has, the one that it has been told to take, and what follows from
//! them for its clients.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Waker;
use std::time::Instant;

use mooli_config::{Address, Config};
use mooli_engine::state::Conditions;
use mooli_engine::{Engine, Error, Ticket};
use parking_lot::MutexGuard;

use crate::failover::Failover;
use crate::{Replication, TICK};

const REFUSALS: [(Conditions, &str); 3] = [
    (Conditions::READ_ONLY, "READONLY You can't write against a read only replica."),
    (Conditions::TOO_FEW_REPLICAS, "NOREPLICAS Not enough good replicas to write."),
    (
        Conditions::STALE,
        "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.",
    ),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Follow(Address),
    Promote,
    /// Be a replica without a link.
    Fence,
}

/// How far the link to the primary has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Link {
    Down,
    Connecting,
    Syncing,
    Up,
    /// It is not tried again until the next order.
    Stopped(Stop),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error(
        "the primary has started empty and has an unrelated history, so this replica keeps its data. \
         Promote it with REPLICAOF NO ONE, or give its data up by repeating REPLICAOF"
    )]
    EmptyPrimary,
    #[error("cannot apply what the primary sent: {0}. Repeat REPLICAOF to try a full sync")]
    Inapplicable(String),
}

pub struct Control {
    /// The engine's copy lags while a change is being put into effect.
    pub config: Arc<Config>,
    pub is_loaded: bool,
    pub managed: bool,
    pub identity: Option<String>,
    /// How the identities of the replicas that may sync with a managed server begin.
    pub admitted: Vec<String>,
    /// Whom the server follows, and whom it will once the orders have been carried out.
    pub primary: Option<Address>,
    pub wanted: Option<Address>,
    pub fenced: bool,
    /// The number of the last order that was carried out.
    pub done: u64,
    /// The clients that wait for that.
    pub tickets: Vec<Ticket>,
    /// Somebody has chosen this primary since the last sync, so its data is wanted, even none.
    pub chosen: bool,
    pub link: Link,
    pub link_error: Option<String>,
    pub link_waker: Option<Waker>,
    pub last_heard: Instant,
    pub down_since: Option<Instant>,
    pub failover: Option<Failover>,
}

impl Control {
    pub fn new(config: Arc<Config>) -> Self {
        Self {
            is_loaded: false,
            managed: false,
            identity: None,
            admitted: Vec::new(),
            primary: config.replicaof.clone(),
            wanted: config.replicaof.clone(),
            fenced: false,
            done: 0,
            tickets: Vec::new(),
            chosen: false,
            link: Link::Down,
            link_error: None,
            link_waker: None,
            last_heard: Instant::now(),
            down_since: None,
            failover: None,
            config,
        }
    }

    pub fn is_linked(&self) -> bool {
        self.link == Link::Up
    }
}

impl Replication {
    /// Has the role changed soon, and returns the order's number. Writes wait until then.
    pub(crate) fn give(
        &self,
        engine: &Engine,
        mut control: MutexGuard<Control>,
        order: Order,
        ticket: Option<Ticket>,
    ) -> u64 {
        control.fenced = order == Order::Fence;
        match order {
            Order::Follow(primary) => (control.wanted, control.chosen) = (Some(primary), true),
            Order::Promote => control.wanted = None,
            Order::Fence => _ = control.wanted.get_or_insert(Address { host: "?".into(), port: 0 }),
        }
        control.tickets.extend(ticket);
        let number = self.order.fetch_add(1, Ordering::AcqRel) + 1;
        self.update_conditions(engine, &mut control);
        control.link_waker.take().into_iter().for_each(Waker::wake);
        self.control_changed.notify_all();
        let (wanted, managed) = (control.wanted.clone(), control.managed);
        drop(control);

        let remember = |config: &mut Config| {
            config.replicaof = wanted;
            Ok::<_, mooli_engine::settings::Rejected>(())
        };
        if !managed && let Err(rejected) = engine.reconfigure(remember) {
            tracing::warn!("Could not record the role in the settings: {}", rejected.cause);
        }
        number
    }

    pub(crate) fn carry_out(&self, order: Order) {
        let engine = self.engine();
        let number = self.give(&engine, self.control.lock(), order, None);
        let mut control = self.control.lock();
        while control.done < number && !self.has_ended(&engine) {
            self.control_changed.wait_for(&mut control, TICK);
        }
    }

    pub(crate) fn follow_settings(&self, engine: &Engine, config: &Config) {
        let mut control = self.control.lock();
        control.config = Arc::new(config.clone());
        if control.link == Link::Stopped(Stop::EmptyPrimary) && config.replica_allow_empty_primary {
            control.link = Link::Down;
            self.control_changed.notify_all();
        }
        self.hub.lock().follow_settings(config);
        self.update_conditions(engine, &mut control);
    }

    pub(crate) fn set_link(&self, engine: &Engine, control: &mut Control, link: Link) {
        if control.is_linked() {
            control.down_since = Some(Instant::now());
        }
        control.link = link;
        self.update_conditions(engine, control);
    }

    /// How many replicas have been heard from lately, if `min-replicas-to-write` is in force.
    pub(crate) fn good_replicas(&self, config: &Config) -> Option<usize> {
        let max_lag = config.min_replicas_max_lag.as_secs();
        (config.min_replicas_to_write > 0 && max_lag > 0)
            .then(|| self.hub.lock().online_feeds().filter(|feed| feed.lag() <= max_lag).count())
    }

    /// Tells the engine what to refuse and what to hold back.
    pub(crate) fn update_conditions(&self, engine: &Engine, control: &mut Control) {
        let (config, is_replica) = (&control.config, control.primary.is_some());
        let too_few = |good| good < config.min_replicas_to_write;
        let refused = [
            is_replica && config.replica_read_only,
            !is_replica && self.good_replicas(config).is_some_and(too_few),
            is_replica && !control.is_linked() && !config.replica_serve_stale_data,
        ];
        for ((condition, message), on) in REFUSALS.into_iter().zip(refused) {
            if engine.state.is(condition) != on {
                engine.state.refuse(condition, on.then(|| Error::other(message)));
            }
        }
        let changing =
            control.failover.is_some() || control.done < self.order.load(Ordering::Acquire);
        for (condition, on) in
            [(Conditions::REPLICA, is_replica), (Conditions::CHANGING_ROLE, changing)]
        {
            if engine.state.is(condition) != on {
                engine.state.set(condition, on);
            }
        }
    }
}
