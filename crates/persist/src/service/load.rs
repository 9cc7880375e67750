//! Fills the engine from the files at start-up.
//!
//! Keys that have expired are loaded too. The log may go on to change them, and
//! deleting them afterwards puts that deletion in the log, where it is needed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use mooli_collections::Record;
use mooli_collections::stream::NodeLimits;
use mooli_engine::settings::node_limits;
use mooli_engine::snapshot::Dataset;
use mooli_engine::state::Conditions;
use mooli_engine::{Engine, Executor, Origin, Session, Stop};
use mooli_rdb::{Fault, Metadata};
use mooli_resp::{Protocol, Reply, encode_command};
use parking_lot::{Mutex, RwLock};

use super::{Persistence, saver};
use crate::disk::File;
use crate::error::Result;
use crate::replay::{Failure, Run};
use crate::snapshot::Target;
use crate::store::{Location, Logging, Store, recover};

/// Progress is logged each time this much more has been read.
const REPORT_EVERY_BYTES: u64 = 512 << 20;

#[derive(Default)]
pub(super) struct Progress {
    pub started_ms: AtomicU64,
    pub total_bytes: AtomicU64,
    pub loaded_bytes: AtomicU64,
    pub keys: AtomicU64,
}

pub(super) fn load(
    engine: &Engine,
    location: Location,
    lock: Option<File>,
    logging: bool,
    on_loaded: fn(&Engine, &Metadata),
) -> Result<()> {
    let (persistence, started) = (Persistence::of(engine), Instant::now());
    let progress = &persistence.progress;
    progress.started_ms.store(engine.clock.now_ms(), Relaxed);
    let target = Loader { engine, progress, dataset: RwLock::new(Dataset::new(engine)) };
    let mut replayer = Replayer::new(engine);
    let mut apply = |run: &Run| replayer.run(run.bytes);
    let announce = |bytes| progress.total_bytes.store(bytes, Relaxed);
    let mut recovered = recover(&location, &target, &mut apply, announce)?;
    engine.stats.reset();

    if recovered.torn_bytes > 0 {
        let bytes = recovered.torn_bytes;
        tracing::warn!("Left out an unfinished write of {bytes} bytes at the end of the log");
    }
    if progress.total_bytes.load(Relaxed) > 0 {
        let (keys, seconds) = (progress.keys.load(Relaxed), started.elapsed().as_secs_f64());
        let bytes = recovered.replayed_bytes;
        tracing::info!(
            "DB loaded from disk: {seconds:.3} seconds, {keys} keys from the snapshot, {bytes} bytes from the log"
        );
    }
    persistence.schedule.lock().saved_flushes = engine.state.flushes();

    let metadata = std::mem::take(&mut recovered.metadata);
    let metadata = if recovered.replayed_bytes == 0 { metadata } else { Metadata::default() };
    let mut store =
        Store::new(location, lock, persistence.journal.log.clone(), recovered, logging)?;
    if logging {
        saver::attach(engine, &store)?;
    }
    if let Logging::Starting(_) = store.logging() {
        saver::save(engine, &mut store, &[], || {})?;
    }
    saver::publish(engine, &store);
    persistence.store.get_or_init(|| Mutex::new(store));
    on_loaded(engine, &metadata);
    engine.state.set(Conditions::LOADING, false);
    Ok(())
}

pub(super) struct Loader<'e> {
    pub engine: &'e Engine,
    pub progress: &'e Progress,
    pub dataset: RwLock<Dataset>,
}

impl Target for Loader<'_> {
    fn limits(&self) -> NodeLimits {
        node_limits(&self.engine.settings.get())
    }

    fn insert(&self, database: u64, records: &mut Vec<Record>) -> Result<(), (Record, Fault)> {
        if database >= self.engine.databases as u64 {
            let what =
                format!("database {database} while `databases` is {}", self.engine.databases);
            return records.pop().map_or(Ok(()), |record| Err((record, Fault::Unsupported(what))));
        }
        self.progress.keys.fetch_add(records.len() as u64, Relaxed);
        self.dataset.read().extend(database as usize, records.drain(..));
        Ok(())
    }

    fn index(&self) -> Result<(), Record> {
        self.dataset.read().index()
    }

    fn raise_token_floor(&self, floor: u64) {
        self.engine.fence.raise_floor(floor);
    }

    fn complete(&self, functions: &[Vec<u8>]) -> Result<(), String> {
        let take = || std::mem::replace(&mut *self.dataset.write(), Dataset::new(self.engine));
        let adopted = saver::at_cut(self.engine, |cut| {
            cut.adopt(take());
            Some(())
        });
        adopted.map_err(|error| error.to_string())?;

        let (mut commands, changes) = (Vec::new(), || self.engine.stats.changes());
        if !self.engine.libraries.lock().is_empty() {
            encode_command(&mut commands, &[b"FUNCTION", b"FLUSH"]);
        }
        functions
            .iter()
            .for_each(|source| encode_command(&mut commands, &[b"FUNCTION", b"LOAD", source]));
        let loaded = Replayer::new(self.engine).run(&commands);
        Persistence::of(self.engine).schedule.lock().saved_changes = changes();
        loaded.map_err(|failure| format!("a function library: {}", failure.problem))
    }

    fn advance(&self, bytes: u64) {
        let before = self.progress.loaded_bytes.fetch_add(bytes, Relaxed);
        let total = self.progress.total_bytes.load(Relaxed);
        if total > 0 && (before + bytes) / REPORT_EVERY_BYTES > before / REPORT_EVERY_BYTES {
            tracing::info!("Loading: {} of {} MiB", (before + bytes) >> 20, total >> 20);
        }
    }
}

struct Replayer<'e> {
    executor: Executor<'e>,
    session: Session,
    reply: Reply,
}

impl<'e> Replayer<'e> {
    fn new(engine: &'e Engine) -> Self {
        let session = Session::internal(engine, Origin::Replay);
        Self { executor: Executor::new(engine), session, reply: Reply::new(Protocol::Resp2) }
    }

    /// Runs whole commands. An error means that the data would differ from what was logged.
    fn run(&mut self, commands: &[u8]) -> Result<(), Failure> {
        let mut consumed = 0;
        let stop = loop {
            self.reply.bytes.clear();
            let rest = &commands[consumed..];
            let progress = self.executor.run(&mut self.session, rest, &mut self.reply, &mut ());
            consumed += progress.consumed;
            if !matches!(progress.stop, Stop::Yield | Stop::Stalled) {
                break progress.stop;
            }
        };
        if stop == Stop::NeedInput && consumed == commands.len() {
            return Ok(());
        }
        let problem = self.session.failure.take();
        Err(Failure { consumed, problem: problem.unwrap_or("it does not belong in a log".into()) })
    }
}
