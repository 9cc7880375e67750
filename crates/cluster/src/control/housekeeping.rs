//! What the bus thread does unasked.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::SHORT_PATIENCE;
use crate::Cluster;
use crate::bus::Request;
use crate::raft::Group;
use crate::topology::Change;

const LEADER_TICK: Duration = Duration::from_millis(100);
const TICK: Duration = Duration::from_millis(500);

impl Cluster {
    pub(crate) async fn keep_house(self: &Arc<Self>) {
        tokio::join!(self.oversee(), self.look_after_itself());
    }

    async fn oversee(&self) {
        let mut leading_since = None;
        loop {
            sleep(LEADER_TICK).await;
            match self.group().filter(|group| group.is_leader()) {
                Some(group) => {
                    let since = *leading_since.get_or_insert_with(Instant::now);
                    group.oversee(since, self.config().cluster_node_timeout).await;
                }
                None => leading_since = None,
            }
        }
    }

    async fn look_after_itself(self: &Arc<Self>) {
        let mut could_write = true;
        loop {
            sleep(TICK).await;
            self.bus.tidy();
            match self.settle().await {
                Err(error) if could_write => {
                    tracing::warn!("Could not write the cluster-config-file: {error}");
                    could_write = false;
                }
                Err(_) => {}
                Ok(()) => {
                    could_write = true;
                    self.restart_raft_if_stopped().await;
                }
            }
            let has_joined = self.decided.borrow().index.is_some();
            match self.group() {
                Some(group) if !has_joined => _ = self.join(&group, None).await,
                _ => self.announce().await,
            }
        }
    }

    async fn restart_raft_if_stopped(self: &Arc<Self>) {
        let _forming = self.forming.lock().await;
        let seat = self.store.saved().seat.clone();
        if let Some(seat) = seat.filter(|_| self.group().is_none_or(|group| group.has_stopped())) {
            match Group::start(self, &seat).await {
                Ok(group) => *self.group.lock() = Some(group),
                Err(error) => tracing::warn!("Could not start Raft again: {error}"),
            }
        }
    }

    /// Tells the others if this node's address is not what they think.
    async fn announce(&self) {
        if let Some(member) = self.some_member().filter(|_| !self.knows_ip())
            && let Ok((_, local_ip)) =
                self.bus.call_from(&member, &Request::Greet, SHORT_PATIENCE).await
        {
            self.learn_ip(local_ip);
        }
        let (view, address) = (self.view(), self.address());
        if *view.address(view.me.node) != address {
            let _ =
                self.try_to_commit(vec![Change::Announce { node: view.me.node, address }]).await;
        }
    }
}
