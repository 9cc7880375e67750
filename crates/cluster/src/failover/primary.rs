//! A primary's part: keeping the list of in-sync replicas true, and its lease.

use std::collections::{BTreeMap, BTreeSet};

use mooli_engine::routing::Service;

use super::{Ask, Facts, Heard, Plan, Stance};
use crate::topology::{Change, Life, NodeId};

/// A lease is cut short by one part in this many, in case clocks run at different rates.
const DRIFT: u64 = 50;
/// The longest that replies wait for a replica whose link is down.
const RECONNECTION_MS: u64 = 1000;

/// What is known of one replica.
struct Record {
    lease_until: u64,
    granted_at: u64,
    linked_at: u64,
    /// The offset that it should acknowledge next, and since when.
    target: (u64, u64),
    /// It met its previous target quickly.
    is_prompt: bool,
}

impl Record {
    fn new(&Facts { now, offset, .. }: &Facts) -> Self {
        Self {
            lease_until: 0,
            granted_at: now,
            linked_at: now,
            target: (offset, now),
            is_prompt: false,
        }
    }

    fn update(&mut self, facts: &Facts, acknowledged: Option<u64>) {
        let Some(acknowledged) = acknowledged else { return self.is_prompt = false };
        self.linked_at = facts.now;
        if acknowledged >= self.target.0 {
            self.is_prompt = facts.now - self.target.1 <= facts.policy.timeout_ms / 4;
            self.target = (facts.offset, facts.now);
        }
    }

    fn is_healthy(&self, facts: &Facts) -> bool {
        let (now, patience) = (facts.now, facts.policy.timeout_ms / 2);
        let keeps_up = now - self.target.1 <= patience
            && now - self.linked_at <= patience.min(RECONNECTION_MS);
        now - self.granted_at <= patience && (keeps_up || !facts.policy.synchronous)
    }
}

/// A replica that is waited for, though not listed.
#[derive(Default)]
struct Joiner {
    /// The end of the stream once the wait had begun. It must have that much to be proposed.
    floor: Option<u64>,
    /// The epoch at which it was proposed. Until that has passed, it may be listed at any time.
    proposed_at: Option<u64>,
}

/// One unbroken time as the primary.
pub(super) struct Tenure {
    since: u64,
    /// The end of the stream at the start. This node may have writes that its replicas never got,
    /// and must not show them before they have.
    floor: Option<u64>,
    has_begun: bool,
    has_served: bool,
    records: BTreeMap<Life, Record>,
    joiners: BTreeMap<Life, Joiner>,
    is_paused: bool,
}

impl Tenure {
    pub fn new(since: u64) -> Self {
        let (records, joiners) = Default::default();
        Self {
            since,
            floor: None,
            has_begun: false,
            has_served: false,
            records,
            joiners,
            is_paused: false,
        }
    }

    /// A lease runs from when it was asked for, as the replica's promise starts later than that.
    pub fn note_grant(&mut self, from: Life, ask: Ask, facts: &Facts) {
        let now = facts.now;
        if (self.since..=now).contains(&ask.sent_at) {
            let record = self.records.entry(from).or_insert_with(|| Record::new(facts));
            let until = ask.sent_at.saturating_add(ask.duration_ms - ask.duration_ms / DRIFT);
            (record.lease_until, record.granted_at) = (record.lease_until.max(until), now);
        }
    }

    pub fn step(&mut self, facts: &Facts, heard: &BTreeMap<NodeId, Heard>, plan: &mut Plan) {
        let Facts { now, shard, policy, .. } = *facts;
        self.floor = self.floor.or(self.has_begun.then_some(facts.offset));
        self.has_begun = true;
        let healthy = self.review(facts, heard);
        self.admit_joiners(facts, &healthy);
        plan.stance = Stance::Lead;
        plan.proposal = self.new_list(facts, &healthy);

        let handover = heard.values().find(|heard| {
            let from = &heard.note.from;
            heard.note.wants_handover && shard.in_sync.contains(from) && healthy.contains(from)
        });
        plan.pause_writes = handover.is_some();
        if std::mem::replace(&mut self.is_paused, plan.pause_writes)
            && let Some(primary) = handover.map(|heard| heard.note.from)
            && has_reached(facts, &primary, Some(facts.offset))
        {
            let in_sync = shard.in_sync.iter().chain([&shard.primary]).copied().collect();
            plan.proposal = Some(Change::Lead { epoch: shard.epoch, primary, in_sync });
        }

        let needed: BTreeSet<_> =
            shard.in_sync.iter().chain(self.joiners.keys()).copied().collect();
        let leases =
            needed.iter().map(|life| self.records.get(life).map_or(0, |it| it.lease_until));
        let lease_until = leases.min().unwrap_or(u64::MAX);
        let is_level = |life| !policy.synchronous || has_reached(facts, life, self.floor);
        self.has_served |= lease_until > now && shard.in_sync.iter().all(is_level);
        plan.lease_until = if self.has_served { lease_until } else { 0 };
        if !self.has_served && now - self.since < policy.timeout_ms {
            plan.service = Service::Held;
        } else if shard.in_sync.intersection(&healthy).count() < policy.min_in_sync {
            plan.service = Service::ReadsOnly;
        }
        if policy.synchronous {
            plan.awaited = needed;
        }
    }

    /// Brings the records up to date, and returns the replicas that are worth waiting for.
    fn review(&mut self, facts: &Facts, heard: &BTreeMap<NodeId, Heard>) -> BTreeSet<Life> {
        for life in &facts.shard.in_sync {
            self.records.entry(*life).or_insert_with(|| Record::new(facts));
        }
        let is_current = |life: &Life| {
            facts.peers.contains(&life.node)
                && heard.get(&life.node).is_none_or(|heard| heard.note.from.boot <= life.boot)
        };
        self.records.retain(|life, record| is_current(life) || record.lease_until > facts.now);
        for (life, record) in &mut self.records {
            record.update(facts, facts.acknowledged.get(life).copied());
        }
        let healthy =
            self.records.iter().filter(|(life, it)| is_current(life) && it.is_healthy(facts));
        healthy.map(|(life, _)| *life).collect()
    }

    fn admit_joiners(&mut self, facts: &Facts, healthy: &BTreeSet<Life>) {
        self.joiners.retain(|life, joiner| {
            joiner.floor.get_or_insert(facts.offset);
            joiner.proposed_at.map_or(healthy.contains(life), |epoch| epoch == facts.shard.epoch)
        });
        for life in healthy.difference(&facts.shard.in_sync) {
            if self.records[life].is_prompt && self.records[life].lease_until > facts.now {
                self.joiners.entry(*life).or_default();
            }
        }
    }

    /// The proposal of a new in-sync list, if one is called for.
    fn new_list(&mut self, facts: &Facts, healthy: &BTreeSet<Life>) -> Option<Change> {
        let shard = facts.shard;
        let mut in_sync: BTreeSet<_> = shard.in_sync.intersection(healthy).copied().collect();
        for (life, joiner) in &mut self.joiners {
            if healthy.contains(life) && has_reached(facts, life, joiner.floor) {
                joiner.proposed_at = Some(shard.epoch);
                in_sync.insert(*life);
            }
        }
        // Going below the minimum would release held replies that too few replicas have.
        let missing = facts.policy.min_in_sync.saturating_sub(in_sync.len());
        in_sync.extend(shard.in_sync.difference(healthy).take(missing));
        // Only a new epoch settles that a joiner who has since failed will never be listed.
        let is_unsettled = self.joiners.values().any(|joiner| joiner.proposed_at.is_some());
        let change = in_sync != shard.in_sync || is_unsettled;
        change.then_some(Change::Lead { epoch: shard.epoch, primary: shard.primary, in_sync })
    }
}

fn has_reached(facts: &Facts, life: &Life, offset: Option<u64>) -> bool {
    facts.acknowledged.get(life).zip(offset).is_some_and(|(reached, offset)| *reached >= offset)
}
