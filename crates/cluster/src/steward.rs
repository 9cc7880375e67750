//! The thread that turns views and the [`Warden`]'s plans into routes, roles and leases.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use mooli_config::Config;
use mooli_engine::Keyspace;
use mooli_engine::keyspace::Locks;
use mooli_engine::routing::{Routing, Service};
use mooli_engine::state::Conditions;
use mooli_replication::Replication;
use tokio::task::JoinHandle;

use crate::bus::{Outbox, Request, encode};
use crate::failover::{Facts, Note, Order, Plan, Policy, Stance, Warden};
use crate::sweep::Sweeper;
use crate::topology::{BusAddress, Change, Life, NodeId};
use crate::view::View;
use crate::{Cluster, lease_clock, patiently};

const TICK: Duration = Duration::from_millis(20);
/// Lower node timeouts would be shorter than the steward's own pauses.
const MIN_TIMEOUT: Duration = Duration::from_millis(200);
const NOTE_LIMIT_BYTES: usize = 16 << 10;

pub enum Event {
    /// There is a new view.
    Wake,
    Note(Note),
    Order(Order),
    Stop,
}

/// What replication was last told to do.
#[derive(Clone, PartialEq, Eq)]
enum Role {
    /// Replicating to these nodes.
    Primary(Vec<NodeId>),
    Replica(String, u16),
    Fenced,
}

struct Steward<'c> {
    cluster: &'c Arc<Cluster>,
    replication: &'c Replication,
    routing: &'c Routing,
    keyspace: Keyspace<'c>,
    warden: Warden,
    view: Arc<View>,
    /// The configuration and service that the routes were made for.
    routed: Option<(Arc<Config>, Service)>,
    role: Option<Role>,
    awaited: BTreeSet<Life>,
    paused_until_ms: Option<u64>,
    sweeper: Sweeper,
    outboxes: HashMap<BusAddress, Outbox>,
    proposing: Option<JoinHandle<()>>,
}

pub fn run(cluster: &Arc<Cluster>, inbox: Receiver<Event>) {
    let (engine, view) = (&*cluster.engine, cluster.view());
    let mut steward = Steward {
        cluster,
        replication: Replication::of(engine),
        routing: engine.routing.as_ref().expect("this is a cluster"),
        keyspace: Keyspace::new(engine),
        warden: Warden::new(view.me),
        view,
        routed: None,
        role: None,
        awaited: BTreeSet::new(),
        paused_until_ms: None,
        sweeper: Sweeper::default(),
        outboxes: HashMap::new(),
        proposing: None,
    };
    steward.replication.set_identity(steward.view.me.to_string());
    steward.sweeper.follow(&steward.view);
    while !engine.state.is(Conditions::STOPPED) {
        let is_loading = steward.role.is_none() && engine.state.is(Conditions::LOADING);
        let is_busy = is_loading || steward.sweeper.is_busy();
        let first = inbox.recv_timeout(if is_busy { TICK / 10 } else { TICK });
        let mut notes = Vec::new();
        for event in first.into_iter().chain(inbox.try_iter()) {
            match event {
                Event::Wake => {}
                Event::Note(note) => notes.push(note),
                Event::Order(order) => {
                    let patience = cluster.config().cluster_manual_failover_timeout;
                    steward.warden.order(order, lease_clock().saturating_add(millis(patience)));
                }
                Event::Stop => return steward.routing.set_lease(0),
            }
        }
        if !is_loading {
            steward.step(notes);
        }
    }
}

fn millis(duration: Duration) -> u64 {
    duration.min(Duration::from_secs(u32::MAX.into())).as_millis() as u64
}

impl Steward<'_> {
    fn step(&mut self, notes: Vec<Note>) {
        let (config, latest) = (self.cluster.config(), self.cluster.decided.borrow().clone());
        let before = std::mem::replace(&mut self.view, latest.clone());
        if before.me != latest.me {
            self.start_over(&before);
        }
        let has_changed = !Arc::ptr_eq(&before.topology, &latest.topology);
        if has_changed {
            self.note_changes(&before);
        }
        let mut plan = self.plan(&config, notes);
        let role = match plan.stance {
            Stance::Lead => Role::Primary(latest.peers().collect()),
            Stance::Follow(primary) => {
                let address = latest.address(primary);
                Role::Replica(address.ip.clone(), address.client_port(config.tls_replication))
            }
            Stance::Fence => Role::Fenced,
        };
        // A primary's gate is shut before its routes open, and opened only after they have shut.
        if plan.stance == Stance::Lead {
            self.await_replicas(&plan.awaited);
            self.assume(role.clone());
            self.sweeper.make_way(&mut self.keyspace);
        }
        self.routing.set_lease(plan.lease_until);
        let is_routed = |(used, service): &(Arc<Config>, Service)| {
            Arc::ptr_eq(used, &config) && *service == plan.service
        };
        if has_changed || !self.routed.as_ref().is_some_and(is_routed) {
            self.reroute(config.clone(), plan.service);
        }
        self.assume(role);
        self.await_replicas(&plan.awaited);
        self.pause(plan.pause_writes, &config);
        if plan.stance == Stance::Lead {
            self.sweeper.advance(&mut self.keyspace, TICK / 4);
            plan.proposal = plan.proposal.or(self.sweeper.report(&self.cluster.engine, &latest));
        }
        self.cluster
            .enacted
            .send_if_modified(|old| std::mem::replace(old, latest.clone()).serial != latest.serial);
        self.send(plan);
    }

    /// CLUSTER RESET has given the node a new life. A replica's data goes with the old one.
    fn start_over(&mut self, before: &View) {
        self.warden = Warden::new(self.view.me);
        self.assume(Role::Fenced);
        self.await_replicas(&BTreeSet::new());
        self.replication.set_identity(self.view.me.to_string());
        self.assume(Role::Primary(Vec::new()));
        if !before.is_primary() {
            patiently(&mut self.keyspace, Locks::Roaming, |keyspace| {
                keyspace.flush(0, true);
                keyspace.log_aside(&[b"FLUSHALL"]);
            });
        }
    }

    fn note_changes(&mut self, before: &View) {
        let view = self.view.clone();
        let (old, new) = (before.shard(), view.shard());
        if (old.primary, &old.in_sync) != (new.primary, &new.in_sync) {
            let (primary, replicas, epoch) = (new.primary.node, new.in_sync.len(), new.epoch);
            tracing::info!(
                "At epoch {epoch} the shard's primary is {primary}, with {replicas} in sync"
            );
        }
        self.cluster.follow_transfers(&view);
        self.sweeper.follow(&view);
        self.outboxes
            .retain(|address, _| view.peers().any(|peer| view.address(peer).bus() == *address));
    }

    fn plan(&mut self, config: &Config, notes: Vec<Note>) -> Plan {
        self.cluster.engine.effects.pump();
        let online = self.replication.replicas().into_iter().filter(|replica| replica.online);
        let acknowledged: BTreeMap<_, _> = online
            .filter_map(|replica| Some((Life::parse(&replica.identity?)?, replica.acknowledged)))
            .collect();
        let policy = Policy {
            timeout_ms: millis(config.cluster_node_timeout.max(MIN_TIMEOUT)),
            synchronous: config.cluster_sync_replication,
            min_in_sync: config.cluster_min_in_sync_replicas,
            eligible: !config.cluster_replica_no_failover,
            keeps_data: config.appendonly || !config.save.is_empty(),
        };
        let facts = Facts {
            policy,
            shard: self.view.shard(),
            peers: &self.view.peers().collect::<Vec<_>>(),
            offset: self.replication.progress().received,
            acknowledged: &acknowledged,
            now: lease_clock(),
        };
        self.warden.step(&facts, notes)
    }

    fn reroute(&mut self, config: Arc<Config>, service: Service) {
        let routes = self.view.routes(&config, service);
        let old = self.routing.routes();
        if *old != routes {
            patiently(&mut self.keyspace, Locks::Roaming, |keyspace| {
                keyspace.reroute(routes.clone())
            });
        }
        self.cluster.update_audience(&self.view, &config);
        self.routed = Some((config, service));
    }

    fn await_replicas(&mut self, awaited: &BTreeSet<Life>) {
        if self.awaited != *awaited {
            self.replication.require(awaited.iter().map(Life::to_string).collect());
            self.awaited = awaited.clone();
        }
    }

    fn assume(&mut self, role: Role) {
        if self.role.as_ref() == Some(&role) {
            return;
        }
        if !matches!(role, Role::Primary(_)) {
            self.replication.admit(Vec::new());
        }
        match &role {
            Role::Primary(peers) => {
                if !matches!(self.role, Some(Role::Primary(_))) {
                    self.replication.promote();
                }
                self.replication.admit(peers.iter().map(NodeId::to_string).collect());
            }
            Role::Replica(host, port) => self.replication.follow(host, *port),
            Role::Fenced => _ = self.replication.fence(),
        }
        self.role = Some(role);
    }

    fn pause(&mut self, wanted: bool, config: &Config) {
        let engine = &self.cluster.engine;
        match self.paused_until_ms {
            None if wanted => {
                let until_ms =
                    engine.clock.now_ms() + millis(config.cluster_manual_failover_timeout);
                patiently(&mut self.keyspace, Locks::Roaming, |keyspace| {
                    keyspace.pause(false, until_ms)
                });
                self.paused_until_ms = Some(until_ms);
            }
            Some(until_ms) if !wanted => {
                engine.end_pauses(until_ms);
                self.paused_until_ms = None;
            }
            _ => {}
        }
    }

    fn send(&mut self, plan: Plan) {
        for (peer, note) in plan.notes {
            let outbox = self.outboxes.entry(self.view.address(peer).bus());
            let outbox = outbox
                .or_insert_with_key(|address| Outbox::open(&self.cluster.bus, address.clone()));
            outbox.push(&encode(&Request::Note(note)), NOTE_LIMIT_BYTES);
        }
        let is_free = self.proposing.as_ref().is_none_or(JoinHandle::is_finished);
        if let Some(change) = plan.proposal.filter(|_| is_free) {
            self.proposing =
                Some(self.cluster.bus.runtime.spawn(propose(self.cluster.clone(), change)));
        }
    }
}

/// Tries once. The warden asks again for as long as the change is wanted.
async fn propose(cluster: Arc<Cluster>, change: Change) {
    if cluster.try_to_commit(vec![change]).await.is_err() {
        tokio::time::sleep(TICK * 2).await;
    }
}
