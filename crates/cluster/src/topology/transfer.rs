//! Atomic slot migrations, as far as the nodes must agree on them.
//!
//! A transfer exists only while both of the primaries that began it still lead, in the same lives.
//! So one that can be finished has lost nothing, and one that has gone can never be finished.

use serde::{Deserialize, Serialize};

use super::{Id, Life, Rejection, Shard, SlotSet, Topology};

/// Each takes a thread on its source, and a place in every copy of the topology.
pub(super) const MAX_TRANSFERS: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfer {
    pub slots: SlotSet,
    pub from: Life,
    pub to: Life,
    /// The source holds back all commands on the slots.
    pub frozen: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Begin(Transfer),
    Freeze,
    /// Gives the slots to the target.
    Finish,
    Abort,
}

impl Topology {
    /// The slots that are on their way to `shard`.
    pub fn arriving(&self, shard: &Shard) -> SlotSet {
        let inbound = self.transfers.values().filter(|transfer| transfer.to == shard.primary);
        inbound.fold(SlotSet::default(), |all, transfer| all.with(&transfer.slots))
    }

    pub(super) fn advance(&mut self, id: Id, stage: &Stage) -> Result<(), Rejection> {
        match stage {
            Stage::Begin(transfer) => {
                self.check_transfer(transfer)?;
                if self
                    .transfers
                    .values()
                    .any(|other| !other.slots.within(&transfer.slots).is_empty())
                {
                    return Err(Rejection::Overlapping);
                }
                if self.transfers.len() >= MAX_TRANSFERS {
                    return Err(Rejection::TooManyTransfers);
                }
                self.transfers.insert(id, transfer.clone());
            }
            Stage::Freeze => self.transfers.get_mut(&id).ok_or(Rejection::Outdated)?.frozen = true,
            Stage::Finish => {
                let Transfer { slots, to, .. } =
                    self.transfers.remove(&id).ok_or(Rejection::Outdated)?;
                self.assign(&slots, to.node)?;
            }
            Stage::Abort => _ = self.transfers.remove(&id),
        }
        Ok(())
    }

    /// Ends the transfers that another change has overtaken.
    pub(super) fn review_transfers(&mut self) {
        let mut transfers = std::mem::take(&mut self.transfers);
        transfers.retain(|_, transfer| self.check_transfer(transfer).is_ok());
        self.transfers = transfers;
    }

    pub(super) fn check_transfer(&self, transfer: &Transfer) -> Result<(), Rejection> {
        let led_by = |life: Life| {
            let member = self.members.get(&life.node).ok_or(Rejection::UnknownNode(life.node))?;
            let shard = self.shards.get(&member.shard).filter(|shard| shard.primary == life);
            if member.failed {
                Err(Rejection::Failed(life.node))
            } else {
                shard.ok_or(Rejection::NotPrimary)
            }
        };
        let (source, target) = (led_by(transfer.from)?, led_by(transfer.to)?);
        let mut marked = source.migrating.keys().chain(target.importing.keys());
        if !transfer.slots.without(&source.slots).is_empty() {
            Err(Rejection::NotServed)
        } else if transfer.from == transfer.to {
            Err(Rejection::ToItself)
        } else if marked.any(|slot| transfer.slots.contains(*slot)) {
            Err(Rejection::MovingByKeys)
        } else {
            Ok(())
        }
    }
}
