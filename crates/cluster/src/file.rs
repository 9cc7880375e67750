//! The node's file: its identity, and its share of Raft.
//!
//! It is JSON, and is replaced whole on every change. That is affordable because the topology is
//! small and the log is cut back often, and it leaves no torn tail to recover from.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use openraft::alias::{EntryOf, LogIdOf, SnapshotMetaOf, VoteOf};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use crate::raft::Types;
use crate::topology::{BusAddress, Id, Life, NodeId, Topology};

const VERSION: u32 = 1;

/// A node's place in a Raft group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seat {
    pub group: u64,
    pub raft_id: u64,
    /// This node is starting the group, and has not yet become its first member.
    pub is_founder: bool,
    /// Until the join is known to be committed, a member to ask.
    pub sponsor: Option<BusAddress>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Log {
    pub vote: Option<VoteOf<Types>>,
    pub committed: Option<LogIdOf<Types>>,
    pub purged: Option<LogIdOf<Types>>,
    pub entries: VecDeque<EntryOf<Types>>,
    pub snapshot: Option<(SnapshotMetaOf<Types>, Arc<Topology>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    version: u32,
    pub me: Life,
    /// The address that other nodes were found to reach this one at.
    pub ip: String,
    /// The topology until the node has joined a group.
    pub lone: Arc<Topology>,
    pub seat: Option<Seat>,
    pub log: Log,
}

/// Going by the clock keeps boots rising even if the file is put back from a backup.
fn next_boot(previous: u64) -> u64 {
    let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    now_ms.max(previous.saturating_add(1))
}

impl Saved {
    /// A lone node without slots.
    pub fn new(node: NodeId, previous_boot: u64) -> Self {
        let me = Life { node, boot: next_boot(previous_boot) };
        let lone = Arc::new(Topology::lone(me));
        Self { version: VERSION, me, ip: String::new(), lone, seat: None, log: Log::default() }
    }

    pub fn parse(text: &[u8]) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let invalid = |why: String| io::Error::new(io::ErrorKind::InvalidData, why);
        let Header { version } = serde_json::from_slice(text).map_err(|error| {
            invalid(format!("it is damaged, or is not mooli's but perhaps Redis' ({error})"))
        })?;
        if version != VERSION {
            return Err(invalid(format!(
                "it has version {version}, and this mooli reads {VERSION}"
            )));
        }
        let saved: Self = serde_json::from_slice(text)?;
        let is_sound = saved.lone.is_consistent()
            && saved.lone.members.contains_key(&saved.me.node)
            && saved.log.snapshot.iter().all(|(_, topology)| topology.is_consistent());
        is_sound.then_some(saved).ok_or_else(|| invalid("it contradicts itself".into()))
    }
}

pub struct Store {
    path: PathBuf,
    saved: Mutex<Saved>,
    /// What the file holds. It is locked while writing, which keeps writes in order.
    written: Mutex<Vec<u8>>,
    _lock: File,
}

impl Store {
    /// Reads or creates the file, and records a new boot in it.
    pub fn open(path: &Path) -> io::Result<Arc<Self>> {
        let path = std::path::absolute(path)?;
        let lock = File::create(path.with_added_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            std::fs::TryLockError::WouldBlock => io::Error::other("another node is using it"),
            std::fs::TryLockError::Error(error) => error,
        })?;
        let saved = match mooli_config::read_file(&path) {
            Ok(text) if !text.is_empty() => {
                let mut saved = Saved::parse(&text)?;
                saved.me.boot = next_boot(saved.me.boot);
                saved
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => Saved::new(Id::random(), 0),
        };
        let store = Self { path, saved: Mutex::new(saved), written: Mutex::default(), _lock: lock };
        store.write()?;
        Ok(Arc::new(store))
    }

    /// The contents. Changes to them reach the disk with the next [`flush`](Self::flush).
    pub fn saved(&self) -> MutexGuard<'_, Saved> {
        self.saved.lock()
    }

    fn write(&self) -> io::Result<()> {
        let mut written = self.written.lock();
        let text = serde_json::to_vec(&*self.saved())?;
        if text != *written {
            written.clear();
            mooli_config::replace_file(&self.path, &text)?;
            *written = text;
        }
        Ok(())
    }

    /// Returns once the contents are on disk. A slow disk does not hold up the bus meanwhile.
    pub async fn flush(self: &Arc<Self>) -> io::Result<()> {
        let store = self.clone();
        tokio::task::spawn_blocking(move || store.write()).await?
    }

    pub async fn update(self: &Arc<Self>, edit: impl FnOnce(&mut Saved)) -> io::Result<()> {
        edit(&mut self.saved());
        self.flush().await
    }
}
