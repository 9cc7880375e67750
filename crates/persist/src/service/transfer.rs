//! Snapshots that go to another server, or come from one.

use std::io::{self, Read, Write};
use std::num::NonZero;
use std::sync::atomic::Ordering;
use std::thread;

use mooli_engine::Engine;
use mooli_engine::snapshot::{Dataset, Snapshot};
use mooli_rdb::{Fault, Metadata, Writer};
use parking_lot::RwLock;

use super::load::{Loader, Progress};
use super::{Persistence, saver, survive};
use crate::snapshot::{self, aux};
use crate::store::Logging;

/// Writes the functions and keys of `snapshot`, for as long as `proceed`, which is told how
/// many keys that has been, agrees.
pub fn write_snapshot(
    engine: &Engine,
    mut snapshot: Snapshot,
    writer: &mut Writer<impl Write>,
    mut proceed: impl FnMut(u64) -> io::Result<()>,
) -> io::Result<()> {
    writer.aux(aux::CREATED, engine.clock.now().as_secs());
    writer.aux(aux::FENCE, engine.fence.high_water());
    snapshot.libraries.iter().for_each(|source| writer.function(source));
    for (database, census) in (0..).zip(&snapshot.databases).filter(|(_, census)| census.keys > 0) {
        writer.size_hint(database, census.keys as u64, census.expiring as u64);
    }
    let mut keys = 0;
    while snapshot.next_slice(|database, record| {
        writer.record(database as u64, record);
        keys += 1;
    }) {
        writer.drain()?;
        proceed(keys)?;
    }
    Ok(())
}

/// A whole and valid data set, beside the one that is being served.
pub struct Incoming {
    pub keys: u64,
    pub metadata: Metadata,
    dataset: RwLock<Dataset>,
}

/// Loads the snapshot that `source` holds, on every core.
pub fn receive(engine: &Engine, source: impl Read + Send) -> Result<Incoming, mooli_rdb::Error> {
    let (progress, dataset) = (&Progress::default(), RwLock::new(Dataset::new(engine)));
    let loader = Loader { engine, progress, dataset };
    let threads = thread::available_parallelism().map_or(1, NonZero::get);
    let metadata = snapshot::read(source, threads, &loader)?.metadata;
    snapshot::index(threads, &loader).map_err(|_| mooli_rdb::Error::Rejected {
        offset: 0,
        key: None,
        fault: Fault::Invalid("a key is repeated"),
    })?;
    Ok(Incoming { keys: progress.keys.load(Ordering::Relaxed), metadata, dataset: loader.dataset })
}

impl Incoming {
    /// Replaces the data and the functions. The files keep the old data, whole, until the save
    /// that this asks for has ended; the log then follows the new snapshot.
    pub fn adopt(self, engine: &Engine) -> Result<(), String> {
        let (persistence, config) = (Persistence::of(engine), engine.settings.get());
        let ask_for_save = || {
            if config.appendonly || !config.save.is_empty() {
                persistence.schedule.lock().request().purpose.snapshot = true;
                persistence.work_waits.notify_one();
            }
        };
        // A save of the old data that nobody asked for gives way to the request.
        if persistence.schedule.lock().running.is_some() {
            ask_for_save();
        }
        let mut store = persistence.store.get().expect("the data was loaded").lock();
        if store.logging() != Logging::Off
            && let Err(error) = saver::stop_logging(engine, &mut store).map_err(survive)
        {
            tracing::error!("Could not tidy up the log: {error}");
        }
        let loader = Loader { engine, progress: &Progress::default(), dataset: self.dataset };
        let outcome = snapshot::complete(&self.metadata, &loader);
        ask_for_save();
        outcome
    }
}
