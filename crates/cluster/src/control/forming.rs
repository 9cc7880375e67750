//! How nodes come together and part. A lone node has no Raft group. Of two lone nodes that meet,
//! the lower ID founds one; two groups never merge, as each has promised things of its own.

use std::io;
use std::net::{IpAddr, UdpSocket};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::{Failure, PATIENCE, RETRY};
use crate::Cluster;
use crate::bus::{Request, Response};
use crate::file::{Log, Saved, Seat};
use crate::raft::Group;
use crate::topology::{Address, BusAddress, Change, Id, Member, SlotSet, Topology, random_number};
use crate::view::View;

impl Cluster {
    /// Takes up where the node's file left off.
    pub(crate) async fn resume(self: &Arc<Self>) -> io::Result<()> {
        let (seat, view) = {
            let (address, mut saved) = (self.address(), self.store.saved());
            let announce = Change::Announce { node: saved.me.node, address };
            saved.lone = saved.lone.after(&[announce]).map_err(io::Error::other)?.into();
            (saved.seat.clone(), View::lone(&saved))
        };
        self.decide(|_| Some(view));
        if let Some(seat) = seat {
            let group = Group::start(self, &seat).await?;
            *self.group.lock() = Some(group);
        }
        Ok(())
    }

    /// Where this node says that it is.
    pub(crate) fn address(&self) -> Address {
        let config = self.config();
        let or = |announced, actual| if announced == 0 { actual } else { announced };
        let announced_ip = Some(config.cluster_announce_ip.clone()).filter(|ip| !ip.is_empty());
        Address {
            ip: announced_ip.unwrap_or_else(|| self.store.saved().ip.clone()),
            hostname: config.cluster_announce_hostname.clone(),
            port: or(config.cluster_announce_port, config.port),
            tls_port: or(config.cluster_announce_tls_port, config.tls_port),
            bus_port: or(config.cluster_announce_bus_port, self.bus_port),
        }
    }

    /// Whether the address that was learnt is still one of this machine's that the bus listens on.
    pub(super) fn knows_ip(&self) -> bool {
        let ip = self.store.saved().ip.parse::<IpAddr>();
        ip.is_ok_and(|ip| self.bus.listens_on(ip) && UdpSocket::bind((ip, 0)).is_ok())
    }

    /// Notes an address of this node that another has been in touch with.
    pub(super) fn learn_ip(&self, ip: IpAddr) {
        if self.group().is_none() || !self.knows_ip() {
            self.store.saved().ip = ip.to_canonical().to_string();
        }
    }

    /// CLUSTER MEET. A node that cannot be reached is tried until the node timeout.
    pub(crate) async fn meet(self: &Arc<Self>, other: BusAddress) -> Result<(), Failure> {
        let (started, patience) = (Instant::now(), self.config().cluster_node_timeout);
        loop {
            match self.try_to_meet(&other).await {
                Ok(true) => return Ok(()),
                Ok(false) if started.elapsed() < patience + PATIENCE => {}
                Ok(false) => return Err(Failure::Undecided),
                Err(Failure::Unmet(..) | Failure::Undecided | Failure::NoLeader)
                    if started.elapsed() < patience =>
                {
                    sleep(RETRY * 8).await
                }
                Err(failure) => return Err(failure),
            }
        }
    }

    /// Takes a meeting one step further, and says whether that was the last.
    async fn try_to_meet(self: &Arc<Self>, other: &BusAddress) -> Result<bool, Failure> {
        let unmet = |why: &dyn ToString| {
            Failure::Unmet(format!("{}:{}", other.0, other.1), why.to_string())
        };
        let tell = async |request| match self.bus.call(other, &request, PATIENCE * 3).await {
            Ok(Response::Done(outcome)) => outcome.map_err(Failure::Remote),
            Ok(_) => Err(unmet(&"it gave an answer that makes no sense")),
            Err(error) => Err(unmet(&error)),
        };
        let greeting = self.bus.call_from(other, &Request::Greet, PATIENCE).await;
        let (Response::Greeting { node, group: theirs }, local_ip) =
            greeting.map_err(|error| unmet(&error))?
        else {
            return Err(unmet(&"it gave an answer that makes no sense"));
        };
        if self.config().cluster_announce_ip.is_empty() && !self.bus.listens_on(local_ip) {
            return Err(Failure::NotListening(local_ip));
        }
        self.learn_ip(local_ip);
        let me = self.view().me.node;
        match (self.group(), theirs) {
            _ if node == me => {}
            (None, None) if me < node => return self.found().await.map(|()| false),
            (None, None) => return tell(Request::Found).await.map(|()| false),
            (None, Some(group)) => self.follow_invitation(group, other.clone()).await?,
            (Some(ours), Some(theirs)) if ours.id != theirs => return Err(Failure::OtherCluster),
            // Either may have been forgotten since it joined.
            (Some(group), _) => {
                self.join(&group, theirs.map(|_| other.clone())).await?;
                tell(Request::Invite { group: group.id, sponsor: self.address().bus() }).await?;
                self.catch_up().await;
            }
        }
        Ok(true)
    }

    /// Starts a group, unless this node has one.
    pub(super) async fn found(self: &Arc<Self>) -> Result<(), Failure> {
        let group = self.take_seat(random_number(), None).await?;
        self.join(&group, None).await
    }

    pub(super) async fn follow_invitation(
        self: &Arc<Self>,
        id: u64,
        sponsor: BusAddress,
    ) -> Result<(), Failure> {
        let group = self.take_seat(id, Some(sponsor.clone())).await?;
        if group.id == id {
            self.join(&group, Some(sponsor)).await
        } else {
            Err(Failure::OtherCluster)
        }
    }

    /// This node's group, which is the given one if it had none.
    async fn take_seat(
        self: &Arc<Self>,
        group: u64,
        sponsor: Option<BusAddress>,
    ) -> io::Result<Arc<Group>> {
        let _forming = self.forming.lock().await;
        if let Some(group) = self.group() {
            return Ok(group);
        }
        let seat = Seat { group, raft_id: random_number(), is_founder: sponsor.is_none(), sponsor };
        let starting = async {
            self.store.update(|saved| saved.seat = Some(seat.clone())).await?;
            Group::start(self, &seat).await
        };
        let group = starting.await.inspect_err(|_| self.store.saved().seat = None)?;
        Ok(self.group.lock().insert(group).clone())
    }

    /// Becomes a member of this node's group, or makes sure of still being one.
    pub(super) async fn join(
        &self,
        group: &Group,
        sponsor: Option<BusAddress>,
    ) -> Result<(), Failure> {
        let (view, address) = (self.decided.borrow().clone(), self.address());
        let is_founder = self.store.saved().seat.as_mut().is_some_and(|seat| {
            seat.sponsor = sponsor.or(seat.sponsor.take());
            seat.is_founder
        });
        if is_founder {
            group.found(address.bus()).await?;
        }
        let member = Member { shard: Id::random(), raft_id: group.raft_id, address, failed: false };
        let (member, slots) = match view.index {
            None => (Member { shard: view.shard_id(), ..member }, view.shard().slots.clone()),
            Some(_) => (member, SlotSet::default()),
        };
        let joined = self.propose(vec![Change::Join { life: view.me, member, slots }]).await;
        if matches!(joined, Err(Failure::Rejected(_))) && self.decided.borrow().index.is_none() {
            let _forming = self.forming.lock().await;
            self.leave(|saved| (saved.seat, saved.log) = (None, Log::default())).await?;
        }
        self.settle().await?;
        joined
    }

    /// Once the join is committed, forgets what led to it.
    pub(super) async fn settle(&self) -> io::Result<()> {
        let has_joined = self.decided.borrow().index.is_some();
        self.store
            .update(|saved| {
                if let Some(seat) = saved.seat.as_mut().filter(|_| has_joined) {
                    (seat.sponsor, seat.is_founder) = (None, false);
                    if !saved.lone.assigned().is_empty() {
                        saved.lone = Topology::lone(saved.me).into();
                    }
                }
            })
            .await
    }

    async fn leave(&self, forget: impl FnOnce(&mut Saved)) -> io::Result<()> {
        let group = self.group.lock().take();
        if let Some(group) = group {
            group.stop().await;
        }
        self.store.update(forget).await
    }

    /// CLUSTER RESET: the node is alone again, and if `hard` has a new ID.
    pub(crate) async fn reset(self: &Arc<Self>, hard: bool) -> Result<(), Failure> {
        let _forming = self.forming.lock().await;
        let written = self
            .leave(|saved| {
                *saved = Saved::new(if hard { Id::random() } else { saved.me.node }, saved.me.boot)
            })
            .await;
        self.resume().await?;
        let serial = self.decided.borrow().serial;
        self.until_enacted(Duration::MAX, |view| view.serial >= serial).await;
        Ok(written?)
    }
}
