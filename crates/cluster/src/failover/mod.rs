//! Who leads a shard: in-sync sets, leases and failover, with no socket or clock of its own.
//!
//! Each node has a [`Warden`], which is shown the [`Facts`] and its shard's [`Note`]s, and answers
//! with a [`Plan`]. Safety rests on three rules, and on no timeout being right:
//!
//! 1. A primary waits for, and needs a lease from, every replica that is or may yet be listed as
//!    in sync. So each of them has every acknowledged write.
//! 2. Every change of primary or list is a compare-and-set on the shard's epoch.
//! 3. A new primary first cuts its link to the old one, and sits out the leases that it granted.
//!
//! Passing data through Raft would need no rules of ours, but would take three copies to survive
//! one failure, and would stop every shard whenever Raft has no leader.

mod primary;
#[cfg(test)]
mod simulation;

use std::collections::{BTreeMap, BTreeSet};

use mooli_engine::routing::Service;
use primary::Tenure;
use serde::{Deserialize, Serialize};

use crate::topology::{Change, Life, NodeId, Shard};

/// How long a replica leaves to each better placed one before it stands itself.
const DEFERENCE_MS: u64 = 300;

/// The settings that bear on failover.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    pub timeout_ms: u64,
    pub synchronous: bool,
    pub min_in_sync: usize,
    /// May take over without being asked to.
    pub eligible: bool,
    /// Has data on disk to come back with after a restart.
    pub keeps_data: bool,
}

/// What a node knows, read after the previous plan was carried out and the notes had arrived.
pub struct Facts<'a> {
    pub now: u64,
    pub policy: Policy,
    pub shard: &'a Shard,
    /// The shard's other members.
    pub peers: &'a [NodeId],
    /// The end of this node's replication stream.
    pub offset: u64,
    /// How far each connected replica has acknowledged it.
    pub acknowledged: &'a BTreeMap<Life, u64>,
}

/// A primary's request that no replica take its place for a while.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Ask {
    by: Life,
    sent_at: u64,
    duration_ms: u64,
}

/// What the members of a shard keep telling each other.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    from: Life,
    epoch: u64,
    offset: u64,
    eligible: bool,
    keeps_data: bool,
    wants_handover: bool,
    /// The sender is the primary, and serves or is about to.
    works: bool,
    asks: Option<Ask>,
    grants: Option<Ask>,
}

/// What to do about replication.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    Lead,
    Follow(NodeId),
    /// Take writes from nobody.
    Fence,
}

/// What a node must do. The notes and the proposal go out once the rest has been done.
pub struct Plan {
    pub stance: Stance,
    /// The replicas that the commit gate waits for.
    pub awaited: BTreeSet<Life>,
    pub lease_until: u64,
    pub service: Service,
    pub pause_writes: bool,
    pub notes: Vec<(NodeId, Note)>,
    /// It is repeated in later plans for as long as it is wanted.
    pub proposal: Option<Change>,
}

/// The kinds of CLUSTER FAILOVER.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Ask the primary to step aside.
    Handover,
    /// Do not wait for the primary to agree.
    Force,
    /// The same, even if this node is not in sync.
    Takeover,
}

struct Heard {
    note: Note,
    at: u64,
}

/// A lease that this node has granted.
struct Promise {
    epoch: u64,
    until: u64,
}

pub struct Warden {
    me: Life,
    heard: BTreeMap<NodeId, Heard>,
    promises: BTreeMap<Life, Promise>,
    /// The primary, and when it was last known to work.
    trusted: Option<(Life, u64)>,
    tenure: Option<Tenure>,
    order: Option<(Order, u64)>,
    /// When notes last went to all peers, and the epoch and stance that they told of.
    told: Option<(u64, u64, Stance)>,
    last_step: u64,
    /// After this node was itself stalled, the silence of others means nothing for a while.
    dazed_until: u64,
}

impl Warden {
    pub fn new(me: Life) -> Self {
        let (heard, promises) = Default::default();
        let (trusted, tenure, order, told) = (None, None, None, None);
        Self {
            me,
            heard,
            promises,
            trusted,
            tenure,
            order,
            told,
            last_step: u64::MAX,
            dazed_until: 0,
        }
    }

    /// Makes this node try to become the primary until the given time.
    pub fn order(&mut self, order: Order, until: u64) {
        (self.order, self.told) = (Some((order, until)), None);
    }

    pub fn step(&mut self, facts: &Facts, notes: Vec<Note>) -> Plan {
        let Facts { now, shard, policy, .. } = *facts;
        if now.saturating_sub(std::mem::replace(&mut self.last_step, now)) > policy.timeout_ms / 3 {
            self.dazed_until = now + policy.timeout_ms / 8;
        }
        self.heard.retain(|node, _| facts.peers.contains(node));
        self.promises.retain(|_, promise| promise.until > now);
        self.order = self.order.filter(|(_, until)| now < *until && shard.primary != self.me);
        if self.trusted.is_none_or(|(life, _)| life != shard.primary) {
            self.trusted = Some((shard.primary, now));
        }
        let granted = notes.into_iter().filter_map(|note| self.hear(facts, note)).last();

        let mut plan = Plan {
            stance: Stance::Fence,
            awaited: BTreeSet::new(),
            lease_until: 0,
            service: Service::Full,
            pause_writes: false,
            notes: Vec::new(),
            proposal: None,
        };
        if shard.primary != self.me {
            self.tenure = None;
            let primary = self.heard.get(&shard.primary.node).map(|heard| &heard.note);
            if primary.is_some_and(|note| note.from == shard.primary && note.asks.is_some()) {
                plan.stance = Stance::Follow(shard.primary.node);
            }
            plan.proposal = self.candidacy(facts);
        } else if self.promises.is_empty() {
            self.tenure.get_or_insert_with(|| Tenure::new(now)).step(facts, &self.heard, &mut plan);
        } else {
            plan.service = Service::Held;
        }
        plan.proposal = plan.proposal.filter(|_| now >= self.dazed_until);
        self.write_notes(facts, granted, &mut plan);
        plan
    }

    /// Takes in a note, and returns its request for a lease if that is granted.
    fn hear(&mut self, facts: &Facts, note: Note) -> Option<Ask> {
        let from = note.from;
        if !facts.peers.contains(&from.node) || self.is_over(from) {
            return None;
        }
        // A primary that has restarted or stepped down has no more use for its lease.
        self.promises.retain(|life, promise| {
            let stepped_down = *life == from && note.asks.is_none() && note.epoch > promise.epoch;
            !(stepped_down || (life.node == from.node && life.boot < from.boot))
        });
        if let (Some(tenure), Some(ask)) = (&mut self.tenure, note.grants)
            && ask.by == self.me
        {
            tenure.note_grant(from, ask, facts);
        }
        let is_primary = from == facts.shard.primary;
        if is_primary && note.works {
            self.trusted = Some((from, facts.now));
        }
        let granted = note.asks.filter(|_| is_primary);
        if let Some(ask) = granted {
            let promise = self.promises.entry(from).or_insert(Promise { epoch: 0, until: 0 });
            promise.epoch = promise.epoch.max(note.epoch);
            promise.until = promise.until.max(facts.now.saturating_add(ask.duration_ms));
        }
        self.heard.insert(from.node, Heard { note, at: facts.now });
        granted
    }

    /// Whether the node is known to have started again since this life.
    fn is_over(&self, life: Life) -> bool {
        if life.node == self.me.node {
            return life != self.me;
        }
        self.heard.get(&life.node).is_some_and(|heard| heard.note.from.boot > life.boot)
    }

    /// The proposal that makes this node the primary, if it is time for one.
    fn candidacy(&self, facts: &Facts) -> Option<Change> {
        let Facts { now, shard, policy, .. } = *facts;
        let lead = |in_sync| Some(Change::Lead { epoch: shard.epoch, primary: self.me, in_sync });
        let order = self.order.map(|(order, _)| order);
        if !shard.in_sync.contains(&self.me) {
            let takes_over =
                order == Some(Order::Takeover) || self.heir(facts) == Some(self.me.node);
            return lead(BTreeSet::new()).filter(|_| takes_over);
        }
        let recent = self.heard.values().filter(|heard| now - heard.at < policy.timeout_ms / 2);
        let others =
            recent.map(|heard| &heard.note).filter(|note| shard.in_sync.contains(&note.from));
        // Any of them would do, but the others can follow the longest without a full copy.
        let is_ahead =
            |note: &&Note| note.eligible && (note.offset, note.from) > (facts.offset, self.me);
        let deference = others.clone().filter(is_ahead).count() as u64 * DEFERENCE_MS;
        let patience = if self.is_over(shard.primary) { 0 } else { policy.timeout_ms };
        let is_due = policy.eligible && now - self.trusted?.1 >= patience + deference;
        let is_ordered = matches!(order, Some(Order::Force | Order::Takeover));
        lead(others.map(|note| note.from).collect()).filter(|_| is_due || is_ordered)
    }

    /// Who carries on once the primary and all in-sync replicas are known to have restarted. That
    /// is the primary if it has a disk, as only its log was written before each reply.
    fn heir(&self, facts: &Facts) -> Option<NodeId> {
        let mut lives = [&facts.shard.primary].into_iter().chain(&facts.shard.in_sync);
        let keeps_data = |life: &&Life| {
            self.heard
                .get(&life.node)
                .map_or(facts.policy.keeps_data, |heard| heard.note.keeps_data)
        };
        let all_restarted = lives.clone().all(|life| self.is_over(*life));
        all_restarted.then(|| lives.find(keeps_data).unwrap_or(&facts.shard.primary).node)
    }

    fn write_notes(&mut self, facts: &Facts, grants: Option<Ask>, plan: &mut Plan) {
        let Facts { now, shard, policy, .. } = *facts;
        let ask = Ask { by: self.me, sent_at: now, duration_ms: policy.timeout_ms };
        let note = Note {
            from: self.me,
            epoch: shard.epoch,
            offset: facts.offset,
            eligible: policy.eligible,
            keeps_data: policy.keeps_data,
            wants_handover: matches!(self.order, Some((Order::Handover, _))),
            works: plan.service == Service::Held || plan.lease_until > now,
            asks: self.tenure.as_ref().map(|_| ask),
            grants,
        };
        let interval = (policy.timeout_ms / 10).min(250);
        let told = self.told.filter(|&(at, epoch, stance)| {
            now - at < interval && (epoch, stance) == (shard.epoch, plan.stance)
        });
        let wants_note =
            |peer: &&NodeId| told.is_none() || (grants.is_some() && **peer == shard.primary.node);
        plan.notes =
            facts.peers.iter().filter(wants_note).map(|peer| (*peer, note.clone())).collect();
        self.told = told.or(Some((now, shard.epoch, plan.stance)));
    }
}
