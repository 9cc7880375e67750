//! Raft's messages, as calls over the bus.

use std::io;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use openraft::alias::{LogIdOf, SnapshotMetaOf, SnapshotOf, VoteOf};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{Backoff, RPCOption};
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, SnapshotResponse, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2, Snapshot};
use serde::{Deserialize, Serialize};

use super::{FirstAddress, Group, Knowledge, Types};
use crate::Cluster;
use crate::bus::{Request, Response};
use crate::topology::Topology;

/// Giving up on a call costs its connection, so that is not done as soon as Raft would.
const MIN_PATIENCE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_millis(100);

#[derive(Serialize, Deserialize)]
pub enum Call {
    Append(AppendEntriesRequest<Types>),
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    Snapshot(VoteOf<Types>, SnapshotMetaOf<Types>, Arc<Topology>),
    Transfer(TransferLeaderRequest<Types>),
}

#[derive(Serialize, Deserialize)]
pub enum Return {
    Appended(Option<LogIdOf<Types>>),
    Conflict(LogIdOf<Types>),
    HigherVote(VoteOf<Types>),
    Vote(VoteResponse<Types>),
    Snapshot(SnapshotResponse<Types>),
    Transfer(TransferLeaderResponse<Types>),
}

/// Whether the entries follow on from each other, which openraft takes on trust.
fn is_consecutive(request: &AppendEntriesRequest<Types>) -> bool {
    let ids = request.prev_log_id.iter().chain(request.entries.iter().map(|entry| &entry.log_id));
    let starts_right = request.prev_log_id.is_some()
        || request.entries.first().is_none_or(|it| it.log_id.index == 0);
    starts_right
        && ids.is_sorted_by(|one, next| one < next && one.index.checked_add(1) == Some(next.index))
}

impl Group {
    /// Answers another node's call, unless it is malformed or Raft has stopped.
    pub async fn serve(&self, call: Call) -> Option<Return> {
        let raft = &self.raft;
        Some(match call {
            Call::Append(request) if is_consecutive(&request) => {
                match raft.append_entries(request).await.ok()? {
                    Ok(last) => Return::Appended(last),
                    Err(AppendError::Conflict { log_id, .. }) => Return::Conflict(log_id),
                    Err(AppendError::HigherVote(vote)) => Return::HigherVote(vote),
                }
            }
            Call::PreVote(request) => Return::Vote(raft.pre_vote(request).await.ok()?),
            Call::Vote(request) => Return::Vote(raft.vote(request).await.ok()?),
            Call::Snapshot(vote, meta, snapshot) if snapshot.is_consistent() => Return::Snapshot(
                raft.install_full_snapshot(vote, Snapshot { meta, snapshot }).await.ok()?,
            ),
            Call::Transfer(request) => {
                Return::Transfer(raft.handle_transfer_leader(request).await.ok()?)
            }
            Call::Append(_) | Call::Snapshot(..) => return None,
        })
    }
}

#[derive(Clone)]
pub(super) struct Network {
    cluster: Weak<Cluster>,
    knowledge: Arc<Knowledge>,
    group: u64,
}

impl Network {
    pub fn new(cluster: Weak<Cluster>, knowledge: Arc<Knowledge>, group: u64) -> Self {
        Self { cluster, knowledge, group }
    }
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Peer;

    async fn new_client(&mut self, raft_id: u64, first: &FirstAddress) -> Peer {
        Peer { network: self.clone(), raft_id, first: first.clone() }
    }
}

pub(super) struct Peer {
    network: Network,
    raft_id: u64,
    first: FirstAddress,
}

fn unexpected() -> Unreachable<Types> {
    Unreachable::new(&io::Error::other("the node did not answer as a member of this group"))
}

impl Peer {
    async fn call(&self, call: Call, option: RPCOption) -> Result<Return, Unreachable<Types>> {
        let Network { cluster, knowledge, group } = &self.network;
        let cluster = cluster.upgrade().ok_or_else(unexpected)?;
        let request = Request::Raft { group: *group, to: self.raft_id, call: Box::new(call) };
        let (address, patience) = (knowledge.address(self.raft_id, &self.first), option.soft_ttl());
        match cluster.bus.call(&address, &request, patience.max(MIN_PATIENCE)).await {
            Ok(Response::Raft(answer)) => {
                knowledge.answered.lock().insert(self.raft_id, Instant::now());
                Ok(answer)
            }
            Ok(_) => Err(unexpected()),
            Err(error) => Err(Unreachable::new(&error)),
        }
    }

    async fn poll(
        &self,
        call: Call,
        option: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        match self.call(call, option).await? {
            Return::Vote(response) => Ok(response),
            _ => Err(unexpected().into()),
        }
    }
}

impl RaftNetworkV2<Types> for Peer {
    type SnapshotData = Arc<Topology>;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        option: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        match self.call(Call::Append(request), option).await? {
            Return::Appended(last) => Ok(Ok(last)),
            Return::Conflict(log_id) => Ok(Err(AppendError::Conflict { log_id, hint: None })),
            Return::HigherVote(vote) => Ok(Err(AppendError::HigherVote(vote))),
            _ => Err(unexpected().into()),
        }
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.poll(Call::Vote(request), option).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        option: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.poll(Call::PreVote(request), option).await
    }

    async fn full_snapshot(
        &mut self,
        vote: VoteOf<Types>,
        Snapshot { meta, snapshot }: SnapshotOf<Types, Arc<Topology>>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        option: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            closed = cancel => Err(closed.into()),
            answer = self.call(Call::Snapshot(vote, meta, snapshot), option) => match answer? {
                Return::Snapshot(response) => Ok(response),
                _ => Err(unexpected().into()),
            },
        }
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        option: RPCOption,
    ) -> Result<TransferLeaderResponse<Types>, RPCError<Types>> {
        match self.call(Call::Transfer(request), option).await? {
            Return::Transfer(response) => Ok(response),
            _ => Err(unexpected().into()),
        }
    }

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new(std::iter::repeat(RETRY)))
    }
}
