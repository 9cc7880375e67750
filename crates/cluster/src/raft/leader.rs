//! What the Raft leader does besides Raft: it takes proposals, chooses the voters, and says which
//! nodes have failed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use openraft::errors::{ClientWriteError, RaftError};
use openraft::{ChangeMembers, ReadPolicy};

use super::{FirstAddress, Group, Proposal};
use crate::bus::Response;
use crate::topology::{Change, Member};

const MAX_VOTERS: usize = 5;
const PATIENCE: Duration = Duration::from_secs(3);

/// Picks an odd number of voters, on as many hosts as possible. It keeps those that there are
/// where it can, and takes on only nodes that answer.
fn choose_voters(
    members: Vec<&Member>,
    leader: u64,
    voters: &BTreeSet<u64>,
    answers: impl Fn(u64) -> bool,
) -> BTreeSet<u64> {
    let mut left = members;
    left.retain(|member| {
        voters.contains(&member.raft_id) || (!member.failed && answers(member.raft_id))
    });
    let mut chosen: Vec<&Member> = Vec::new();
    for _ in 0..(left.len().min(MAX_VOTERS).saturating_sub(1) | 1).min(left.len()) {
        let best = (0..left.len()).min_by_key(|&at| {
            let Member { failed, raft_id, address, .. } = left[at];
            let neighbours = chosen.iter().filter(|other| other.address.ip == address.ip).count();
            (*failed, neighbours, *raft_id != leader, !voters.contains(raft_id), *raft_id)
        });
        chosen.extend(best.map(|at| left.swap_remove(at)));
    }
    chosen.iter().map(|member| member.raft_id).collect()
}

impl Group {
    /// Commits `changes`, and answers as the leader does on the bus.
    pub async fn commit(&self, changes: Vec<Change>) -> Response {
        let moves_members =
            changes.iter().any(|it| matches!(it, Change::Join { .. } | Change::Forget(_)));
        let writing = async {
            if let Some(index) = self.already_made(&changes).await {
                return Response::Index(index, Ok(()));
            }
            match self.raft.client_write(Proposal(changes)).await {
                Ok(written) => Response::Index(written.log_id.index, written.data),
                // Nothing was logged. A leader says so too while new voters have yet to answer it.
                Err(RaftError::APIError(ClientWriteError::ForwardToLeader(_))) => {
                    Response::NoLeader
                }
                Err(_) => Response::Undecided,
            }
        };
        let response = tokio::time::timeout(PATIENCE, writing).await.unwrap_or(Response::Undecided);
        // A forgotten node may be reset at once, so it must have handed on its vote by then.
        if moves_members && matches!(response, Response::Index(..)) {
            self.arrange(false).await;
        }
        response
    }

    /// The current log index, if `changes` would change nothing there. Tools repeat each change on
    /// every node, and the repeats need not wait for a disk.
    async fn already_made(&self, changes: &[Change]) -> Option<u64> {
        let is_idle = || {
            let (index, topology) = self.knowledge.agreed.lock().clone();
            topology.after(changes).is_ok_and(|after| after == *topology).then_some(index)
        };
        is_idle()?;
        self.raft.ensure_linearizable(ReadPolicy::ReadIndex).await.ok()?;
        is_idle()
    }

    /// A log index that covers every change so far.
    pub fn latest(&self) -> u64 {
        let logged = self.metrics(|metrics| metrics.last_log_index);
        logged.unwrap_or(0).max(self.knowledge.agreed.lock().0)
    }

    /// The leader's regular work. It has led since the given time.
    pub async fn oversee(&self, since: Instant, node_timeout: Duration) {
        let patience = node_timeout.max(self.election_timeout());
        let (topology, mut changes) = (self.knowledge.topology(), Vec::new());
        for (&node, member) in &topology.members {
            let is_silent = !self.has_answered(member.raft_id, patience);
            if member.failed != is_silent && (!is_silent || since.elapsed() > patience) {
                tracing::info!("Node {node} {}", if is_silent { "has failed" } else { "is back" });
                changes.push(Change::Health { node, failed: is_silent });
            }
        }
        if !changes.is_empty() {
            self.commit(changes).await;
        }
        self.arrange(true).await;
    }

    fn election_timeout(&self) -> Duration {
        Duration::from_millis(self.raft.config().election_timeout_max)
    }

    fn has_answered(&self, raft_id: u64, within: Duration) -> bool {
        let answered = self.knowledge.answered.lock();
        raft_id == self.raft_id || answered.get(&raft_id).is_some_and(|at| at.elapsed() < within)
    }

    /// Makes Raft's membership follow the topology.
    async fn arrange(&self, drop_strangers: bool) {
        let _arranging = self.arranging.lock().await;
        while let Some(change) = self.next_arrangement(drop_strangers) {
            if let ChangeMembers::AddNodes(nodes) = &change {
                let mut answered = self.knowledge.answered.lock();
                // A newcomer gets a while to answer before it counts as failed, but no vote yet.
                let earlier = Instant::now() - self.election_timeout() / 2;
                answered.extend(nodes.keys().map(|id| (*id, earlier)));
            }
            let changed = tokio::time::timeout(PATIENCE, self.raft.change_membership(change, true));
            if !matches!(changed.await, Ok(Ok(_))) {
                return;
            }
        }
    }

    fn next_arrangement(&self, drop_strangers: bool) -> Option<ChangeMembers<u64, FirstAddress>> {
        let topology = self.knowledge.topology();
        let stored = self.metrics(|metrics| metrics.membership_config.clone());
        let is_current = self.metrics(|metrics| metrics.last_applied >= *stored.log_id());
        if topology.members.is_empty() || !is_current {
            return None;
        }
        let mut strangers: BTreeSet<_> = stored.nodes().map(|(id, _)| *id).collect();
        let newcomers =
            topology.members.values().filter(|member| !strangers.remove(&member.raft_id));
        let newcomers: BTreeMap<_, _> =
            newcomers.map(|member| (member.raft_id, FirstAddress(member.address.bus()))).collect();
        if !newcomers.is_empty() {
            return Some(ChangeMembers::AddNodes(newcomers));
        }
        let voters: BTreeSet<_> = stored.voter_ids().collect();
        // The only voter has been forgotten and may be reset at once, so even a slow heir will do.
        let needs_heir = voters.is_subset(&strangers);
        let answers = |id| needs_heir || self.has_answered(id, self.election_timeout() / 2);
        let chosen =
            choose_voters(topology.members.values().collect(), self.raft_id, &voters, answers);
        if !chosen.is_empty()
            && (chosen != voters || stored.membership().get_joint_config().len() > 1)
        {
            return Some(ChangeMembers::ReplaceAllVoters(chosen));
        }
        strangers.retain(|id| drop_strangers && !voters.contains(id));
        self.knowledge.answered.lock().retain(|id, _| !strangers.contains(id));
        (!strangers.is_empty()).then_some(ChangeMembers::RemoveNodes(strangers))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::topology::{Address, Id};

    /// Node `n` is on the `n`th of `hosts`, and node 0 leads.
    fn choice(hosts: &str, voters: &[u64], failed: &[u64]) -> Vec<u64> {
        let member = |(raft_id, host): (u64, char)| {
            let address = Address { ip: host.into(), ..Address::default() };
            Member { shard: Id::default(), raft_id, address, failed: failed.contains(&raft_id) }
        };
        let members: Vec<_> = (0..).zip(hosts.chars()).map(member).collect();
        let voters = voters.iter().copied().collect();
        choose_voters(members.iter().collect(), 0, &voters, |id| !failed.contains(&id))
            .into_iter()
            .collect()
    }

    #[test]
    fn voters_are_odd_in_number_and_spread_over_hosts() {
        assert_eq!(choice("aa", &[0], &[]), [0]);
        assert_eq!(choice("aaa", &[0], &[]), [0, 1, 2]);
        assert_eq!(choice("aabc", &[0, 1, 2], &[]), [0, 2, 3]);
        assert_eq!(choice("aaabbbccc", &[0], &[]), [0, 1, 3, 4, 6]);
    }

    #[test]
    fn a_failed_voter_is_replaced_only_by_a_working_node() {
        assert_eq!(choice("aaa", &[0, 1, 2], &[2]), [0, 1, 2]);
        assert_eq!(choice("aaaa", &[0, 1, 2], &[2]), [0, 1, 3]);
        assert_eq!(choice("aaa", &[0], &[2]), [0]);
    }
}
