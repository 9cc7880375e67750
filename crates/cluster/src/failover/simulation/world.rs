//! The simulated nodes, network and clients, and the check of what the clients are told.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use mooli_engine::routing::Service;

use crate::failover::{Facts, Note, Order, Policy, Stance, Warden};
use crate::topology::tests::{id, topology};
use crate::topology::{Change, Life, NodeId, Shard, Topology};

pub const TIMEOUT_MS: u64 = 1000;
const TICK_MS: u64 = 10;
/// Raft, as one end of a link that can be cut.
const RAFT: usize = usize::MAX;

/// A shard's writes. Each is a random number, so equal ends mean equal histories.
type History = Vec<u64>;

/// A reply that waits at the commit gate.
struct Held {
    /// How much of the node's history it shows, and how much had been shown before it was asked.
    shows: usize,
    must_show: usize,
}

struct Node {
    life: Life,
    warden: Warden,
    /// The clock's reading at time 0, and its rate in thousandths.
    clock: (u64, u64),
    down_until: u64,
    paused_until: u64,
    /// Until when its replication link is stuck, and until when its clients only read.
    stuck_until: u64,
    quiet_until: u64,
    /// How much of Raft's log it has applied.
    view: usize,
    inbox: Vec<Note>,
    stance: Stance,
    awaited: BTreeSet<Life>,
    lease_until: u64,
    /// Whether it takes reads, and writes.
    takes: (bool, bool),
    proposes_at: u64,
    history: History,
    acknowledged: BTreeMap<Life, u64>,
    safe: usize,
    held: Vec<Held>,
}

impl Node {
    fn new(life: Life, history: History, rng: &mut Rng) -> Self {
        Self {
            life,
            warden: Warden::new(life),
            clock: (rng.u64(..1 << 30), rng.u64(992..1008)),
            down_until: 0,
            paused_until: 0,
            stuck_until: 0,
            quiet_until: 0,
            view: 0,
            inbox: Vec::new(),
            stance: Stance::Fence,
            awaited: BTreeSet::new(),
            lease_until: 0,
            takes: (false, false),
            proposes_at: 0,
            history,
            acknowledged: BTreeMap::new(),
            safe: 0,
            held: Vec::new(),
        }
    }
}

enum Message {
    Note(usize, Note),
    Proposal(usize, Change),
}

pub struct World {
    now: u64,
    rng: Rng,
    policy: Policy,
    /// Nodes `size * n..` are shard `n`.
    size: usize,
    nodes: Vec<Node>,
    log: Vec<Arc<Topology>>,
    in_flight: BTreeMap<u64, Vec<Message>>,
    /// Until when nothing passes from one end to another.
    cuts: BTreeMap<(usize, usize), u64>,
    pub raft_down_until: u64,
    is_stormy: bool,
    /// For each shard, the longest history that any client has been shown.
    shown: Vec<History>,
    pub failovers: u64,
    pub replies: u64,
}

fn is_prefix(short: &[u64], long: &[u64]) -> bool {
    short.last().is_none_or(|last| long.get(short.len() - 1) == Some(last))
}

impl World {
    pub fn new(seed: u64, shards: usize, size: usize, policy: Policy) -> Self {
        let mut rng = Rng::with_seed(seed);
        let node = |number| Node::new(Life { node: id(number), boot: 1 }, Vec::new(), &mut rng);
        Self {
            now: 0,
            nodes: (0..shards * size).map(node).collect(),
            rng,
            policy,
            size,
            log: vec![Arc::new(topology(shards, size))],
            in_flight: BTreeMap::new(),
            cuts: BTreeMap::new(),
            raft_down_until: 0,
            is_stormy: false,
            shown: vec![Vec::new(); shards],
            failovers: 0,
            replies: 0,
        }
    }

    pub fn id(&self, node: usize) -> NodeId {
        id(node)
    }

    fn agreed(&self) -> &Topology {
        self.log.last().unwrap()
    }

    pub fn shard(&self, shard: usize) -> &Shard {
        self.agreed().shard_of(id(shard * self.size))
    }

    fn neighbours(&self, node: usize) -> impl Iterator<Item = usize> + use<> {
        let first = node / self.size * self.size;
        (first..first + self.size).filter(move |other| *other != node)
    }

    fn clock(&self, node: usize) -> u64 {
        let (start, rate) = self.nodes[node].clock;
        start + self.now * rate / 1000
    }

    fn runs(&self, node: usize) -> bool {
        self.now >= self.nodes[node].down_until.max(self.nodes[node].paused_until)
    }

    fn passes(&self, from: usize, to: usize) -> bool {
        let is_cut = self.cuts.get(&(from, to)).is_some_and(|until| self.now < *until);
        !is_cut && (self.now >= self.raft_down_until || (from != RAFT && to != RAFT))
    }

    /// Kills a node, which comes back after a while with the end of its history missing.
    pub fn crash(&mut self, number: usize, for_ms: u64) {
        let Node { life, history, view, .. } = &mut self.nodes[number];
        let (life, view) = (Life { boot: life.boot + 1, ..*life }, self.rng.usize(..=*view));
        history.truncate(history.len().saturating_sub(self.rng.usize(..20)));
        let node = Node::new(life, std::mem::take(history), &mut self.rng);
        self.nodes[number] = Node { down_until: self.now.saturating_add(for_ms), view, ..node };
    }

    pub fn isolate(&mut self, node: usize, for_ms: u64) {
        for end in self.neighbours(node).chain([RAFT]) {
            self.cuts.extend([(node, end), (end, node)].map(|link| (link, self.now + for_ms)));
        }
    }

    /// Without writes, reads pass the gate, so that only the lease protects them.
    pub fn quieten(&mut self, node: usize, for_ms: u64) {
        self.nodes[node].quiet_until = self.now + for_ms;
    }

    pub fn order(&mut self, node: usize, order: Order) {
        let until = self.clock(node) + 5 * TIMEOUT_MS;
        self.nodes[node].warden.order(order, until);
    }

    /// Brings about one fault, or a failover that should lose nothing.
    pub fn injure(&mut self) {
        self.is_stormy = true;
        let (node, for_ms) = (self.rng.usize(..self.nodes.len()), self.rng.u64(..3 * TIMEOUT_MS));
        let ends: Vec<_> = self.neighbours(node).chain([RAFT]).collect();
        let (other, until) = (ends[self.rng.usize(..ends.len())], self.now + for_ms);
        match self.rng.u8(..16) {
            0 => self.crash(node, for_ms / 2),
            1 => self.nodes[node].paused_until = until,
            2 => self.isolate(node, for_ms),
            3 => self.cuts.extend([((node, other), until), ((other, node), until)]),
            4 => self.cuts.extend([((node, other), until)]),
            5 => self.cuts.extend([((other, node), until)]),
            6 => self.cuts.extend([((RAFT, node), until)]),
            7 if node < self.size => self.raft_down_until = until,
            8 => self.order(node, Order::Handover),
            9 | 10 => self.order(node, Order::Force),
            11 => self.nodes[node].stuck_until = until,
            12..15 => self.quieten(node, 2 * for_ms),
            _ => {}
        }
    }

    pub fn heal(&mut self) {
        (self.is_stormy, self.raft_down_until) = (false, 0);
        self.cuts.clear();
    }

    /// How long it takes until a client is told of a new write, up to ten timeouts.
    pub fn time_to_write(&mut self, shard: usize) -> u64 {
        let longest =
            self.nodes[shard * self.size..][..self.size].iter().map(|node| node.history.len());
        let (start, before) = (self.now, longest.max().unwrap());
        while self.shown[shard].len() <= before && self.now - start < 10 * TIMEOUT_MS {
            self.run(TICK_MS).unwrap();
        }
        self.now - start
    }

    pub fn run(&mut self, for_ms: u64) -> Result<(), String> {
        for _ in 0..for_ms / TICK_MS {
            self.now += TICK_MS;
            for message in self.in_flight.remove(&self.now).unwrap_or_default() {
                match message {
                    Message::Note(to, note) if self.now >= self.nodes[to].down_until => {
                        self.nodes[to].inbox.push(note)
                    }
                    Message::Note(..) => {}
                    Message::Proposal(from, change) => self.commit(from, change)?,
                }
            }
            for node in 0..self.nodes.len() {
                if self.runs(node) {
                    self.step(node);
                    self.replicate(node);
                    self.serve(node)?;
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, from: usize, to: usize, message: Message) {
        let is_late = self.is_stormy && self.rng.u8(..12) == 0;
        let delay = self.rng.u64(1..if is_late { 2 * TIMEOUT_MS / TICK_MS } else { 3 });
        if self.passes(from, to) {
            self.in_flight.entry(self.now + delay * TICK_MS).or_default().push(message);
        }
    }

    fn commit(&mut self, from: usize, change: Change) -> Result<(), String> {
        let shard = from / self.size;
        let (old, Ok(next)) = (self.shard(shard).clone(), self.agreed().after(&[change])) else {
            return Ok(());
        };
        self.log.push(Arc::new(next));
        let primary = self.shard(shard).primary;
        self.failovers += u64::from(primary != old.primary);
        if primary == old.primary || old.in_sync.contains(&primary) {
            return Ok(());
        }
        // The promise does not cover a shard in which no in-sync member has survived.
        let is_listed = |node: &&Node| node.life == old.primary || old.in_sync.contains(&node.life);
        if self.nodes.iter().filter(is_listed).any(|node| self.now >= node.down_until) {
            return Err(format!("at {} ms an in-sync member was passed over", self.now));
        }
        self.shown[shard].clear();
        Ok(())
    }

    fn step(&mut self, number: usize) {
        if self.passes(RAFT, number) && self.rng.u8(..if self.is_stormy { 6 } else { 1 }) == 0 {
            let (view, latest) = (&mut self.nodes[number].view, self.log.len() - 1);
            *view = if self.rng.u8(..4) == 0 { self.rng.usize(*view..=latest) } else { latest };
        }
        let (now, peers) =
            (self.clock(number), self.neighbours(number).map(id).collect::<Vec<_>>());
        let node = &mut self.nodes[number];
        let facts = Facts {
            now,
            policy: self.policy,
            shard: self.log[node.view].shard_of(node.life.node),
            peers: &peers,
            offset: node.history.len() as u64,
            acknowledged: &node.acknowledged,
        };
        let plan = node.warden.step(&facts, std::mem::take(&mut node.inbox));
        if plan.stance != node.stance {
            (node.stance, node.safe) = (plan.stance, node.history.len());
            node.acknowledged.clear();
            node.held.clear();
        }
        (node.awaited, node.lease_until) = (plan.awaited, plan.lease_until);
        node.takes =
            (plan.service != Service::Held, plan.service == Service::Full && !plan.pause_writes);
        if let Some(change) = plan.proposal.filter(|_| self.now >= node.proposes_at) {
            node.proposes_at = self.now + 5 * TICK_MS;
            self.send(number, RAFT, Message::Proposal(number, change));
        }
        for (peer, note) in plan.notes {
            let to = self.neighbours(number).find(|other| id(*other) == peer).unwrap();
            self.send(number, to, Message::Note(to, note));
        }
    }

    /// Moves a replica's link on: a part of the stream, a full copy, or an acknowledgement.
    fn replicate(&mut self, replica: usize) {
        let Node { life, stance, .. } = self.nodes[replica];
        for other in self.neighbours(replica) {
            let is_linked =
                stance == Stance::Follow(id(other)) && self.nodes[other].stance == Stance::Lead;
            if !is_linked && self.rng.bool() {
                self.nodes[other].acknowledged.remove(&life);
            }
            let is_stuck = self.now < self.nodes[replica].stuck_until;
            if !is_linked || is_stuck || !self.runs(other) || !self.passes(other, replica) {
                continue;
            }
            let passes_back = self.passes(replica, other);
            let [own, primary] = self.nodes.get_disjoint_mut([replica, other]).unwrap();
            let (have, there_is) = (own.history.len(), primary.history.len());
            if !is_prefix(&own.history, &primary.history) {
                if self.rng.u8(..20) == 0 {
                    own.history = primary.history.clone();
                }
            } else if self.rng.u8(..3) > 0 {
                own.history.extend(
                    &primary.history[have..self.rng.usize(have..=there_is + 2).min(there_is)],
                );
            } else if passes_back {
                primary.acknowledged.insert(life, have as u64);
            }
        }
    }

    /// Lets a client read or write, and checks the replies that pass the gate.
    fn serve(&mut self, number: usize) -> Result<(), String> {
        let (clock, shown) = (self.clock(number), &mut self.shown[number / self.size]);
        let node = &mut self.nodes[number];
        if node.stance == Stance::Lead && clock < node.lease_until && node.takes.0 {
            if node.takes.1 && self.rng.bool() && self.now >= node.quiet_until {
                node.history.push(self.rng.u64(..));
            }
            node.held.push(Held { shows: node.history.len(), must_show: shown.len() });
        }
        let acknowledged = node
            .awaited
            .iter()
            .map(|life| node.acknowledged.get(life).map_or(0, |it| *it as usize));
        node.safe = node.safe.max(acknowledged.min().unwrap_or(node.history.len()));
        for held in node.held.extract_if(.., |held| held.shows <= node.safe) {
            let shows = &node.history[..held.shows];
            if held.shows < held.must_show || !(is_prefix(shows, shown) || is_prefix(shown, shows))
            {
                return Err(format!(
                    "at {} ms node {number} answered without an acknowledged write",
                    self.now
                ));
            }
            shown.extend(shows.iter().skip(shown.len()));
            self.replies += 1;
        }
        Ok(())
    }
}
