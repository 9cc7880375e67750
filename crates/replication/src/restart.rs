//! Keeps the place in the stream across a clean restart, in the final snapshot's auxiliary
//! fields. They are the ones that Redis and Valkey write.

use std::sync::atomic::Ordering;
use std::thread;
use std::time::{Duration, Instant};

use mooli_config::ShutdownOptions;
use mooli_engine::Engine;
use mooli_engine::state::Conditions;
use mooli_rdb::Metadata;
use mooli_resp::parse_integer;

use crate::history::{BlankStart, History, parse_id};
use crate::{Replication, at_cut};

const ID: &str = "repl-id";
const OFFSET: &str = "repl-offset";
const DATABASE: &str = "repl-stream-db";
/// How long a stopping replica waits for a batch to be applied. A script may be in its way.
const PATIENCE: Duration = Duration::from_secs(1);

/// A snapshot's place in the stream.
pub struct Place {
    pub id: String,
    pub offset: u64,
    pub database: usize,
}

impl Place {
    pub fn labels(&self) -> [(&'static str, String); 3] {
        let Self { id, offset, database } = self;
        [(DATABASE, database.to_string()), (ID, id.clone()), (OFFSET, offset.to_string())]
    }

    fn of(engine: &Engine, metadata: &Metadata) -> Option<Self> {
        let offset = parse_integer(metadata.aux(OFFSET)?)?.try_into().ok()?;
        let database = selected_database(metadata).filter(|&number| number < engine.databases)?;
        Some(Self { id: parse_id(metadata.aux(ID)?)?, offset, database })
    }
}

/// The database that the stream has selected where this snapshot was taken.
pub fn selected_database(metadata: &Metadata) -> Option<usize> {
    parse_integer(metadata.aux(DATABASE)?)?.try_into().ok()
}

/// Lets replication begin, once the data is loaded and before it can change. `metadata` is
/// that of the snapshot, if the data is exactly the snapshot's.
pub fn resume(engine: &Engine, metadata: &Metadata) {
    let replication = Replication::of(engine);
    if let Some(Place { id, offset, database }) = Place::of(engine, metadata) {
        *replication.applying.lock() = database;
        at_cut(engine, |cut| {
            let control = replication.control.lock();
            replication.hub.lock().restart(History::kept(id.clone()), offset);
            if control.primary.is_none() {
                replication.record(engine, cut, control.managed);
            }
        });
    } else if !at_cut(engine, |cut| cut.has_keys()) {
        replication.hub.lock().blank_start = Some(BlankStart::random());
    }
    replication.control.lock().is_loaded = true;
    replication.control_changed.notify_all();
}

/// Lets the replicas catch up, and then has the data saved. Writes must be waiting already.
/// After `Ok` the process must exit; after an error it can go on.
pub fn shut_down(engine: &Engine, options: ShutdownOptions) -> Result<(), mooli_persist::Error> {
    let replication = Replication::of(engine);
    let applying = replication.applying.try_lock_for(PATIENCE);
    let is_still = !engine.state.is(Conditions::BUSY) && engine.cut(|_| ()).is_ok();
    if is_still && !options.now {
        wait_for_replicas(engine, replication);
    }
    let hub = replication.hub.lock();
    let place = applying.as_ref().filter(|_| is_still && hub.history.is_kept).map(|database| {
        Place { id: hub.history.id.clone(), offset: hub.backlog.end(), database: **database }
    });
    drop(hub);
    let labels = place.map(|place| place.labels());
    mooli_persist::shut_down(engine, options, labels.as_ref().map_or(&[], |labels| labels))?;
    replication.is_closed.store(true, Ordering::Release);
    drop(applying);
    Ok(())
}

fn wait_for_replicas(engine: &Engine, replication: &Replication) {
    let (started, patience) = (Instant::now(), engine.settings.get().shutdown_timeout);
    let end = replication.hub.lock().backlog.end();
    while replication.hub.lock().online_feeds().any(|feed| feed.lacks(end)) {
        if started.elapsed() >= patience {
            return tracing::warn!("Stopping although a replica lacks the latest writes");
        }
        thread::sleep(Duration::from_millis(5));
    }
}
