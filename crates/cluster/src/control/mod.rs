//! Getting changes agreed, and keeping this node's view up to date. It runs on the bus thread.

mod forming;
mod housekeeping;

use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};

use crate::Cluster;
use crate::bus::{CallError, Petition, Request, Response};
use crate::raft::Group;
use crate::steward::Event;
use crate::topology::{BusAddress, Change, Rejection, Topology, random_number};
use crate::view::View;

/// How long a command waits for there to be a leader, and then for its answer.
const PATIENCE: Duration = Duration::from_secs(5);
/// The same for a change that is safe to repeat, and that a failover may be waiting for.
const SHORT_PATIENCE: Duration = Duration::from_millis(600);
const RETRY: Duration = Duration::from_millis(25);

/// Why a change was not made, as a client is told.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Rejected(#[from] Rejection),
    #[error("CLUSTERDOWN A majority of the cluster's voters cannot be reached")]
    NoLeader,
    #[error("CLUSTERDOWN The change was not confirmed in time, and may still take effect")]
    Undecided,
    #[error("ERR Could not write the cluster-config-file: {0}")]
    File(#[from] io::Error),
    #[error("ERR Could not meet {0}: {1}")]
    Unmet(String, String),
    #[error("ERR The nodes belong to different clusters. Reset one of them first")]
    OtherCluster,
    #[error("ERR The other node could not call back, as `bind` does not include {0}")]
    NotListening(IpAddr),
    /// Another node's failure.
    #[error("{0}")]
    Remote(String),
}

impl Cluster {
    /// Replaces the view, and returns the new one's serial.
    fn decide(&self, view: impl FnOnce(&View) -> Option<View>) -> u64 {
        self.decided.send_if_modified(|old| {
            let new = view(old).map(|new| Arc::new(View { serial: old.serial + 1, ..new }));
            new.map(|new| *old = new).is_some()
        });
        let _ = self.events.try_send(Event::Wake);
        self.decided.borrow().serial
    }

    /// Takes in what Raft has agreed. Topologies from before this node joined, or after it was
    /// forgotten, say nothing about what it should do.
    pub(crate) fn learn(&self, raft_id: u64, index: u64, topology: &Arc<Topology>) {
        self.decide(|old| {
            let is_member =
                topology.members.get(&old.me.node).is_some_and(|it| it.raft_id == raft_id);
            let topology = if is_member { topology } else { &old.topology }.clone();
            let is_news = old.index < Some(index) && (is_member || old.index.is_some());
            is_news.then_some(View { index: Some(index), topology, ..*old })
        });
    }

    async fn until_enacted(&self, patience: Duration, is_enough: impl Fn(&View) -> bool) -> bool {
        let mut views = self.enacted.subscribe();
        timeout(patience, views.wait_for(|view| is_enough(view))).await.is_ok()
    }

    /// Makes all of `changes` or none, and returns once they are in effect on this node.
    pub(crate) async fn propose(&self, changes: Vec<Change>) -> Result<(), Failure> {
        let started = Instant::now();
        loop {
            match self.commit(changes.clone(), PATIENCE).await {
                Err(Failure::NoLeader) if started.elapsed() < PATIENCE => sleep(RETRY).await,
                outcome => return outcome,
            }
        }
    }

    /// Like [`propose`](Self::propose), but soon gives up.
    pub(crate) async fn try_to_commit(&self, changes: Vec<Change>) -> Result<(), Failure> {
        self.commit(changes, SHORT_PATIENCE).await
    }

    async fn commit(&self, changes: Vec<Change>, patience: Duration) -> Result<(), Failure> {
        let forming = self.forming.lock().await;
        let Some(group) = self.group() else {
            let before = self.store.saved().lone.clone();
            let after = Arc::new(before.after(&changes)?);
            if let Err(error) = self.store.update(|saved| saved.lone = after).await {
                self.store.saved().lone = before;
                return Err(error.into());
            }
            let serial = self.decide(|_| Some(View::lone(&self.store.saved())));
            self.until_enacted(patience, |view| view.serial >= serial).await;
            return Ok(());
        };
        drop(forming);
        match self.petition(&group, Petition::Commit(changes), patience).await {
            Response::Index(index, outcome) => {
                if outcome.is_ok() || self.view().index.is_some() {
                    self.until_enacted(patience, |view| view.index >= Some(index)).await;
                }
                Ok(outcome?)
            }
            Response::NoLeader => Err(Failure::NoLeader),
            _ => Err(Failure::Undecided),
        }
    }

    /// Brings the view up to every change that was made before this call, if that can be done
    /// quickly. Callers that come together share one round trip.
    pub(crate) async fn catch_up(&self) {
        let arrived = Instant::now();
        let catching_up = async {
            let mut began = self.caught_up.lock().await;
            let Some(group) = self.group().filter(|_| *began <= arrived) else { return };
            *began = Instant::now();
            if let Response::Index(index, _) =
                self.petition(&group, Petition::Latest, SHORT_PATIENCE).await
            {
                self.until_enacted(SHORT_PATIENCE, |view| view.index >= Some(index)).await;
            }
        };
        let _ = timeout(SHORT_PATIENCE, catching_up).await;
    }

    /// Puts a petition to the leader, or else to a member that may know of one.
    async fn petition(&self, group: &Group, petition: Petition, patience: Duration) -> Response {
        let direct = self.petition_leader(group, petition.clone(), patience).await;
        match (direct, self.some_member()) {
            (Response::NoLeader, Some(address)) if matches!(petition, Petition::Commit(_)) => {
                self.pass_on(
                    &address,
                    Request::Leader { group: group.id, petition, pass_on: true },
                    patience,
                )
                .await
            }
            (response, _) => response,
        }
    }

    fn some_member(&self) -> Option<BusAddress> {
        let (view, sponsor) = (self.view(), self.store.saved().seat.as_ref()?.sponsor.clone());
        let others =
            view.topology.members.iter().filter(|(node, it)| **node != view.me.node && !it.failed);
        let others: Vec<_> = others.map(|(_, member)| member.address.bus()).collect();
        sponsor
            .or_else(|| Some(others[(random_number() as usize).checked_rem(others.len())?].clone()))
    }

    async fn petition_leader(
        &self,
        group: &Group,
        petition: Petition,
        patience: Duration,
    ) -> Response {
        let Some(address) = group.leader_address() else { return grant(group, petition).await };
        self.pass_on(
            &address,
            Request::Leader { group: group.id, petition, pass_on: false },
            patience,
        )
        .await
    }

    async fn pass_on(
        &self,
        address: &BusAddress,
        request: Request,
        patience: Duration,
    ) -> Response {
        match timeout(patience, self.bus.call(address, &request, patience)).await {
            Ok(Ok(response)) => response,
            Ok(Err(CallError::Unreached(_))) => Response::NoLeader,
            Ok(Err(CallError::Unanswered(_))) | Err(_) => Response::Undecided,
        }
    }

    /// Deals with another node's request, which came to this address. An error closes the link.
    pub(crate) async fn answer(
        self: &Arc<Self>,
        request: Request,
        local_ip: IpAddr,
    ) -> io::Result<Option<Response>> {
        let own = |id| self.group().filter(|group| group.id == id);
        let done = |outcome: Result<(), Failure>| {
            Response::Done(outcome.map_err(|error| error.to_string()))
        };
        Ok(Some(match request {
            Request::Raft { group, to, call } => {
                match own(group).filter(|group| group.raft_id == to) {
                    Some(group) => {
                        Response::Raft(group.serve(*call).await.ok_or(io::ErrorKind::InvalidData)?)
                    }
                    None => Response::NoLeader,
                }
            }
            Request::Leader { group, petition, pass_on } => match own(group) {
                Some(group) if pass_on => self.petition_leader(&group, petition, PATIENCE).await,
                Some(group) => grant(&group, petition).await,
                None => Response::NoLeader,
            },
            Request::Greet => {
                self.learn_ip(local_ip);
                Response::Greeting {
                    node: self.view().me.node,
                    group: self.group().map(|group| group.id),
                }
            }
            Request::Found => done(self.found().await),
            Request::Invite { group, sponsor } => {
                done(self.follow_invitation(group, sponsor).await)
            }
            Request::Note(note) => {
                let _ = self.events.try_send(Event::Note(note));
                return Ok(None);
            }
        }))
    }
}

async fn grant(group: &Group, petition: Petition) -> Response {
    match petition {
        _ if !group.is_leader() => Response::NoLeader,
        Petition::Latest => Response::Index(group.latest(), Ok(())),
        Petition::Commit(changes) => group.commit(changes).await,
    }
}
