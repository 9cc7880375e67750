//! The changes to a [`Topology`]. Applying one depends on nothing but the two.

use std::collections::{BTreeMap, BTreeSet};

use mooli_engine::routing::{SLOTS, Slot};
use serde::{Deserialize, Serialize};

use super::transfer::MAX_TRANSFERS;
use super::{Address, Id, Life, Member, NodeId, Shard, ShardId, SlotSet, Stage, Topology};

/// Far above what has been tried, and low enough that a topology fits in one message.
const MAX_MEMBERS: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Change {
    /// A lone node comes in as a shard of its own, with its slots.
    Join {
        life: Life,
        member: Member,
        slots: SlotSet,
    },
    Announce {
        node: NodeId,
        address: Address,
    },
    Health {
        node: NodeId,
        failed: bool,
    },
    Forget(NodeId),
    Replicate {
        node: NodeId,
        primary: NodeId,
    },
    AddSlots {
        slots: SlotSet,
        to: NodeId,
    },
    DeleteSlots(SlotSet),
    /// Gives slots to a primary, whoever had them, and ends their migration.
    Assign {
        slots: SlotSet,
        to: NodeId,
    },
    Mark {
        slot: Slot,
        on: NodeId,
        mark: Mark,
    },
    /// Takes an atomic migration a stage further.
    Transfer(Id, Stage),
    /// A primary's shard has no more keys of these abandoned slots.
    Swept {
        by: NodeId,
        slots: SlotSet,
    },
    SetEpoch {
        node: NodeId,
        epoch: u64,
    },
    /// Sets a shard's primary and in-sync replicas, unless its epoch has moved on.
    Lead {
        epoch: u64,
        primary: Life,
        in_sync: BTreeSet<Life>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mark {
    MigratingTo(NodeId),
    ImportingFrom(NodeId),
    Stable,
}

/// Why a change was not made, as a client is told.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Rejection {
    #[error("ERR Unknown node {0}")]
    UnknownNode(NodeId),
    #[error("ERR Slot {0} is already busy")]
    Busy(Slot),
    #[error("ERR Slot {0} is already unassigned")]
    Unassigned(Slot),
    #[error("ERR Invalid or out of range slot")]
    NoSuchSlot,
    #[error("ERR I'm not the owner of hash slot {0}")]
    NotOwner(Slot),
    #[error("ERR I'm already the owner of hash slot {0}")]
    AlreadyOwner(Slot),
    #[error("ERR Target node is not a master")]
    NotPrimary,
    #[error("ERR Target node is myself")]
    OwnShard,
    #[error("ERR Can't replicate myself")]
    ReplicatingItself,
    #[error("ERR I can only replicate a master, not a replica.")]
    ReplicatingReplica,
    #[error("ERR To set a master the node must be empty and without assigned slots.")]
    NotEmpty,
    #[error(
        "ERR The user can assign a config epoch only when the node does not know any other node."
    )]
    NotAlone,
    #[error("ERR Node config epoch is already non-zero")]
    HasEpoch,
    #[error("ERR The shard has changed meanwhile")]
    Outdated,
    #[error("ERR A cluster has at most {MAX_MEMBERS} nodes")]
    Full,
    #[error("ERR Slots are not served by this node.")]
    NotServed,
    #[error("ERR Target node can not be this node.")]
    ToItself,
    #[error("ERR Slot ranges in migrations overlap")]
    Overlapping,
    #[error("ERR Slots are being manually migrated")]
    MovingByKeys,
    #[error("ERR Node {0} has failed")]
    Failed(NodeId),
    #[error("ERR At most {MAX_TRANSFERS} slot migrations can run at once")]
    TooManyTransfers,
}

impl mooli_engine::Refusal for Rejection {}

type Result<T = ()> = std::result::Result<T, Rejection>;

impl Topology {
    /// The topology after all of `changes`.
    pub fn after(&self, changes: &[Change]) -> Result<Self> {
        let mut next = self.clone();
        changes.iter().try_for_each(|change| next.apply(change))?;
        next.note_abandoned(self);
        Ok(next)
    }

    /// A slot that has merely become unassigned is not abandoned, as its keys are the only copy.
    fn note_abandoned(&mut self, before: &Self) {
        for (id, old) in &before.shards {
            let Some(new) = self.shards.get(id) else { continue };
            if old.slots == new.slots && before.transfers == self.transfers {
                continue;
            }
            let left = old.slots.with(&before.arriving(old)).within(&self.assigned());
            let abandoned = new.abandoned.with(&left).without(&new.slots.with(&self.arriving(new)));
            self.shard(*id).abandoned = abandoned;
        }
    }

    fn unlist(&mut self, id: ShardId, slots: &SlotSet) {
        let shard = self.shard(id);
        shard.abandoned = shard.abandoned.without(slots);
    }

    /// Makes a change, or leaves a topology that must be thrown away.
    fn apply(&mut self, change: &Change) -> Result {
        match *change {
            Change::Join { life, ref member, ref slots } => self.join(life, member, slots)?,
            Change::Announce { node, ref address } => self.member(node)?.address = address.clone(),
            Change::Health { node, failed } => self.member(node)?.failed = failed,
            Change::Forget(node) => self.forget(node),
            Change::Replicate { node, primary } => self.replicate(node, primary)?,
            Change::AddSlots { ref slots, to } => {
                self.check_free(slots)?;
                self.assign(slots, to)?;
            }
            Change::DeleteSlots(ref slots) => {
                if let Some(slot) = slots.without(&self.assigned()).first() {
                    return Err(Rejection::Unassigned(slot));
                }
                self.release(slots);
            }
            Change::Assign { ref slots, to } => self.assign(slots, to)?,
            Change::Mark { slot, on, mark } => self.mark(slot, on, mark)?,
            Change::Transfer(id, ref stage) => self.advance(id, stage)?,
            Change::Swept { by, ref slots } => {
                let shard = self.led_by(by)?;
                self.unlist(shard, slots);
            }
            Change::SetEpoch { node, epoch } => {
                let shard = self.member(node)?.shard;
                match (self.members.len(), self.shard(shard).epoch) {
                    (1, 0) => {
                        (self.shard(shard).epoch, self.epoch) = (epoch, epoch.max(self.epoch))
                    }
                    (1, _) => return Err(Rejection::HasEpoch),
                    _ => return Err(Rejection::NotAlone),
                }
            }
            Change::Lead { epoch, primary, ref in_sync } => self.lead(epoch, primary, in_sync)?,
        }
        self.review_transfers();
        Ok(())
    }

    fn member(&mut self, node: NodeId) -> Result<&mut Member> {
        self.members.get_mut(&node).ok_or(Rejection::UnknownNode(node))
    }

    fn shard(&mut self, id: ShardId) -> &mut Shard {
        self.shards.get_mut(&id).expect("a member's shard exists")
    }

    /// The shard, with a new epoch.
    fn renewed(&mut self, id: ShardId) -> &mut Shard {
        self.epoch = self.epoch.saturating_add(1);
        self.shard(id).epoch = self.epoch;
        self.shard(id)
    }

    fn led_by(&mut self, node: NodeId) -> Result<ShardId> {
        let id = self.member(node)?.shard;
        if self.shard(id).primary.node == node { Ok(id) } else { Err(Rejection::NotPrimary) }
    }

    fn check_free(&self, slots: &SlotSet) -> Result {
        slots.within(&self.assigned()).first().map_or(Ok(()), |slot| Err(Rejection::Busy(slot)))
    }

    pub(super) fn add(&mut self, primary: Life, member: Member, slots: SlotSet, epoch: u64) {
        let (in_sync, migrating, importing, abandoned) = Default::default();
        let shard = Shard { epoch, primary, in_sync, slots, migrating, importing, abandoned };
        self.shards.insert(member.shard, shard);
        self.members.insert(primary.node, member);
    }

    fn join(&mut self, life: Life, member: &Member, slots: &SlotSet) -> Result {
        if self.members.get(&life.node).is_some_and(|known| known.raft_id == member.raft_id) {
            return Ok(());
        }
        self.forget(life.node);
        self.check_free(slots)?;
        if self.members.len() >= MAX_MEMBERS {
            return Err(Rejection::Full);
        }
        let mut member = member.clone();
        // A node that comes back may find its old shard still in use.
        while self.shards.contains_key(&member.shard) {
            let number: &mut [u8; 8] = member.shard.0.last_chunk_mut().expect("there are 20");
            *number = u64::from_be_bytes(*number).wrapping_add(1).to_be_bytes();
        }
        self.epoch = self.epoch.saturating_add(1);
        self.add(life, member, slots.clone(), self.epoch);
        Ok(())
    }

    fn forget(&mut self, node: NodeId) {
        let Some(Member { shard: id, .. }) = self.members.remove(&node) else { return };
        let Some(other) = self.members_of(id).next() else { return self.dissolve(id) };
        let shard = self.renewed(id);
        shard.in_sync.retain(|life| life.node != node);
        if shard.primary.node != node {
            return;
        }
        if let Some(heir) = shard.in_sync.pop_first() {
            shard.primary = heir;
        } else {
            // Nobody has the slots' data. The new primary starts as if after a restart.
            shard.primary = Life { node: other, boot: 0 };
            let slots = shard.slots.clone();
            self.release(&slots);
        }
    }

    fn dissolve(&mut self, id: ShardId) {
        self.shards.remove(&id);
        self.retain_marks(|_, other| other != id);
    }

    fn replicate(&mut self, node: NodeId, primary: NodeId) -> Result {
        let (from, to) = (self.member(node)?.shard, self.member(primary)?.shard);
        if node == primary {
            return Err(Rejection::ReplicatingItself);
        }
        self.led_by(primary).map_err(|_| Rejection::ReplicatingReplica)?;
        if self.led_by(node).is_ok() {
            if !self.shard(from).slots.is_empty() {
                return Err(Rejection::NotEmpty);
            }
            self.members.values_mut().filter(|it| it.shard == from).for_each(|it| it.shard = to);
            self.dissolve(from);
        } else if from != to {
            self.renewed(from).in_sync.retain(|life| life.node != node);
            self.member(node)?.shard = to;
        }
        Ok(())
    }

    fn retain_marks(&mut self, keep: impl Fn(Slot, ShardId) -> bool) {
        let retain = |marks: &mut BTreeMap<_, _>| marks.retain(|slot, other| keep(*slot, *other));
        for shard in self.shards.values_mut() {
            retain(&mut shard.migrating);
            retain(&mut shard.importing);
        }
    }

    fn release(&mut self, slots: &SlotSet) {
        self.shards.values_mut().for_each(|shard| shard.slots = shard.slots.without(slots));
        self.retain_marks(|slot, _| !slots.contains(slot));
    }

    pub(super) fn assign(&mut self, slots: &SlotSet, to: NodeId) -> Result {
        let id = self.led_by(to)?;
        self.release(slots);
        let shard = self.shard(id);
        shard.slots = shard.slots.with(slots);
        Ok(())
    }

    fn mark(&mut self, slot: Slot, on: NodeId, mark: Mark) -> Result {
        let id = self.led_by(on)?;
        match (mark, self.shard(id).slots.contains(slot)) {
            _ if usize::from(slot) >= SLOTS => return Err(Rejection::NoSuchSlot),
            (Mark::MigratingTo(_) | Mark::ImportingFrom(_), _)
                if self.transfers.values().any(|transfer| transfer.slots.contains(slot)) =>
            {
                return Err(Rejection::Overlapping);
            }
            (Mark::MigratingTo(_), false) => return Err(Rejection::NotOwner(slot)),
            (Mark::ImportingFrom(_), true) => return Err(Rejection::AlreadyOwner(slot)),
            (Mark::MigratingTo(node) | Mark::ImportingFrom(node), _) if node == on => {
                return Err(Rejection::OwnShard);
            }
            (Mark::MigratingTo(node) | Mark::ImportingFrom(node), is_owner) => {
                let (other, shard) = (self.led_by(node)?, self.shard(id));
                if is_owner { &mut shard.migrating } else { &mut shard.importing }
                    .insert(slot, other);
                self.unlist(id, &SlotSet::from_iter([slot]));
            }
            (Mark::Stable, _) => {
                self.shard(id).migrating.remove(&slot);
                self.shard(id).importing.remove(&slot);
            }
        }
        Ok(())
    }

    fn lead(&mut self, epoch: u64, primary: Life, in_sync: &BTreeSet<Life>) -> Result {
        let id = self.member(primary.node)?.shard;
        if self.shard(id).epoch != epoch {
            return Err(Rejection::Outdated);
        }
        let replicas: BTreeSet<_> =
            self.members_of(id).filter(|node| *node != primary.node).collect();
        let shard = self.renewed(id);
        shard.primary = primary;
        shard.in_sync =
            in_sync.iter().filter(|life| replicas.contains(&life.node)).copied().collect();
        Ok(())
    }
}
