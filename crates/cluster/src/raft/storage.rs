//! Raft's log and state machine. The machine lives in memory, and is rebuilt at start-up from the
//! snapshot and the log in the node's file.

use std::fmt::Debug;
use std::io;
use std::ops::RangeBounds;
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use openraft::alias::{EntryOf, LogIdOf, SnapshotMetaOf, SnapshotOf, StoredMembershipOf, VoteOf};
use openraft::storage::{EntryResponder, IOFlushed, RaftLogStorage, RaftStateMachine};
use openraft::{
    EntryPayload, LogState, RaftLogReader, RaftSnapshotBuilder, Snapshot, StoredMembership,
};

use super::Types;
use crate::file::{Saved, Store};
use crate::topology::Topology;

#[derive(Clone)]
pub struct LogStore(pub Arc<Store>);

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<EntryOf<Types>>> {
        let entries = &self.0.saved().log.entries;
        Ok(entries.iter().filter(|entry| range.contains(&entry.log_id.index)).cloned().collect())
    }

    async fn read_vote(&mut self) -> io::Result<Option<VoteOf<Types>>> {
        Ok(self.0.saved().log.vote)
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let log = &self.0.saved().log;
        let last_log_id = log.entries.back().map(|entry| entry.log_id).or(log.purged);
        Ok(LogState { last_purged_log_id: log.purged, last_log_id })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &VoteOf<Types>) -> io::Result<()> {
        self.0.update(|saved| saved.log.vote = Some(*vote)).await
    }

    /// This can wait for the next flush: a node that has restarted serves no slot before it has
    /// committed a change of its own, and with that learnt of all earlier ones.
    async fn save_committed(&mut self, committed: Option<LogIdOf<Types>>) -> io::Result<()> {
        self.0.saved().log.committed = committed;
        Ok(())
    }

    async fn read_committed(&mut self) -> io::Result<Option<LogIdOf<Types>>> {
        Ok(self.0.saved().log.committed)
    }

    /// Raft goes on while the disk works. The file is written whole, so a later flush covers an
    /// earlier one, and no crash can keep a write without those before it.
    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = EntryOf<Types>> + Send,
    {
        let store = self.0.clone();
        store.saved().log.entries.extend(entries);
        tokio::spawn(async move { callback.io_completed(store.flush().await) });
        Ok(())
    }

    async fn truncate_after(&mut self, last: Option<LogIdOf<Types>>) -> io::Result<()> {
        let stays =
            |entry: &EntryOf<Types>| last.is_some_and(|last| entry.log_id.index <= last.index);
        self.0.update(|saved| saved.log.entries.retain(stays)).await
    }

    async fn purge(&mut self, last: LogIdOf<Types>) -> io::Result<()> {
        // One edit, as another task may write the file between two.
        let purge = |saved: &mut Saved| {
            saved.log.purged = Some(last);
            saved.log.entries.retain(|entry| entry.log_id.index > last.index);
        };
        self.0.update(purge).await
    }
}

/// Hears of the topology as of a log index.
pub type Observer = Arc<dyn Fn(u64, &Arc<Topology>) + Send + Sync>;

#[derive(Clone)]
pub struct Machine {
    store: Arc<Store>,
    applied: SnapshotMetaOf<Types>,
    topology: Arc<Topology>,
    observer: Observer,
}

impl Machine {
    pub fn new(store: Arc<Store>, observer: Observer) -> Self {
        let (applied, topology) = store.saved().log.snapshot.clone().unwrap_or_default();
        let machine = Self { store, applied, topology, observer };
        machine.report();
        machine
    }

    fn report(&self) {
        self.applied.last_log_id.inspect(|last| (self.observer)(last.index, &self.topology));
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Arc<Topology>;

    async fn build_snapshot(&mut self) -> io::Result<SnapshotOf<Types, Arc<Topology>>> {
        let (meta, snapshot) = (self.applied.clone(), self.topology.clone());
        self.store
            .update(|saved| {
                // A newer one may have come from the leader since this builder was made.
                let kept = &mut saved.log.snapshot;
                if kept.as_ref().is_none_or(|(kept, _)| kept.last_log_id <= meta.last_log_id) {
                    *kept = Some((meta.clone(), snapshot.clone()));
                }
            })
            .await?;
        Ok(Snapshot { meta, snapshot })
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Arc<Topology>;
    type SnapshotBuilder = Self;

    async fn applied_state(
        &mut self,
    ) -> io::Result<(Option<LogIdOf<Types>>, StoredMembershipOf<Types>)> {
        Ok((self.applied.last_log_id, self.applied.last_membership.clone()))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            self.applied.last_log_id = Some(entry.log_id);
            let mut outcome = Ok(());
            match entry.payload {
                EntryPayload::Blank => {}
                EntryPayload::Normal(proposal) => {
                    outcome =
                        self.topology.after(&proposal.0).map(|next| self.topology = next.into());
                }
                EntryPayload::Membership(members) => {
                    self.applied.last_membership =
                        StoredMembership::new(Some(entry.log_id), members);
                }
            }
            self.report();
            if let Some(responder) = responder {
                responder.send(outcome);
            }
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(
        &mut self,
        meta: &SnapshotMetaOf<Types>,
        topology: Arc<Topology>,
    ) -> io::Result<()> {
        self.store
            .update(|saved| saved.log.snapshot = Some((meta.clone(), topology.clone())))
            .await?;
        (self.applied, self.topology) = (meta.clone(), topology);
        self.report();
        Ok(())
    }

    async fn get_current_snapshot(
        &mut self,
    ) -> io::Result<Option<SnapshotOf<Types, Arc<Topology>>>> {
        Ok(self
            .store
            .saved()
            .log
            .snapshot
            .clone()
            .map(|(meta, snapshot)| Snapshot { meta, snapshot }))
    }
}

#[cfg(test)]
mod tests {
    use openraft::StorageError;
    use openraft::testing::log::{StoreBuilder, Suite};
    use tempfile::TempDir;

    use super::*;

    struct InTempDir;

    impl StoreBuilder<Types, LogStore, Machine, TempDir> for InTempDir {
        async fn build(&self) -> Result<(TempDir, LogStore, Machine), StorageError<Types>> {
            let dir = TempDir::new().unwrap();
            let store = Store::open(&dir.path().join("nodes.conf")).unwrap();
            Ok((dir, LogStore(store.clone()), Machine::new(store, Arc::new(|_, _| {}))))
        }
    }

    #[tokio::test]
    async fn the_storage_passes_openrafts_own_suite() {
        Suite::test_all(InTempDir).await.unwrap();
    }
}
