//! The log as a reader of the effect stream: the commit gate, the sync thread,
//! and refusing writes that could not be kept.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use mooli_config::{AppendFsync, Config};
use mooli_engine::Engine;
use mooli_engine::effects::{Position, Sink};
use mooli_engine::state::Conditions;
use parking_lot::Mutex;

use super::survive;
use crate::log::Log;

const TICK: Duration = Duration::from_millis(100);
const SYNC_INTERVAL: Duration = Duration::from_secs(1);
const SAVE_FAILED: &str = "MISCONF Redis is configured to save RDB snapshots, but it's currently \
    unable to persist to disk. Commands that may modify the data set are disabled, because this \
    instance is configured to report errors during writes if RDB snapshotting fails \
    (stop-writes-on-bgsave-error option). Please check the Redis logs for details about the RDB error.";

/// Says, after a sync, whether it has what it wanted.
type Waiter = Box<dyn Fn(&Engine) -> bool + Send>;

#[derive(Default)]
pub(super) struct Journal {
    pub log: Arc<Log>,
    /// Whether recovery would use the log. It would not while it is off or being switched on.
    pub in_force: AtomicBool,
    pub save_failed: AtomicBool,
    stop_after_failed_save: AtomicBool,
    sync_always: AtomicBool,
    sync_each_second: AtomicBool,
    waiters: Mutex<Vec<Waiter>>,
    refusal: Mutex<Option<String>>,
    links: OnceLock<(Weak<Engine>, Thread)>,
}

impl Journal {
    pub fn connect(&self, engine: &Arc<Engine>, syncer: Thread) {
        self.links.get_or_init(|| (Arc::downgrade(engine), syncer));
    }

    pub fn follow(&self, engine: &Engine, config: &Config) {
        let stop = config.stop_writes_on_bgsave_error && !config.save.is_empty();
        self.stop_after_failed_save.store(stop, Ordering::Relaxed);
        self.sync_always.store(config.appendfsync == AppendFsync::Always, Ordering::Relaxed);
        self.sync_each_second.store(config.appendfsync == AppendFsync::EverySec, Ordering::Relaxed);
        self.update_refusal(engine);
        self.wake_syncer();
    }

    pub fn wake_syncer(&self) {
        self.links.get().inspect(|(_, syncer)| syncer.unpark());
    }

    /// Starts or stops refusing writes. A failed save only counts while the log
    /// is not keeping them safe.
    pub fn update_refusal(&self, engine: &Engine) {
        let mut refusal = self.refusal.lock();
        let is = |flag: &AtomicBool| flag.load(Ordering::Relaxed);
        let unsaved =
            is(&self.save_failed) && is(&self.stop_after_failed_save) && !is(&self.in_force);
        let trouble = self.log.trouble();
        let reason = trouble.map(|why| format!("MISCONF Errors writing to the AOF file: {why}"));
        let reason = reason.or_else(|| unsaved.then(|| SAVE_FAILED.into()));
        if reason != *refusal {
            match &reason {
                Some(reason) => tracing::error!("Refusing writes: {reason}"),
                None => tracing::warn!("Accepting writes again"),
            }
            let error = reason.as_ref().map(mooli_engine::Error::other);
            engine.state.refuse(Conditions::WRITES_REFUSED, error);
            *refusal = reason;
        }
    }

    #[cold]
    fn report_trouble(&self) {
        if let Some(engine) = self.links.get().and_then(|(engine, _)| engine.upgrade()) {
            self.update_refusal(&engine);
        }
    }

    pub fn has_synced(&self, position: Position) -> bool {
        self.in_force.load(Ordering::Acquire) && self.log.synced() >= position
    }

    pub fn sync_until(&self, is_done: Waiter) {
        self.waiters.lock().push(is_done);
        self.wake_syncer();
    }

    /// The sync thread.
    pub fn run(&self, engine: &Engine) {
        let (mut retried, mut synced) = (Instant::now(), Instant::now());
        while !engine.state.is(Conditions::STOPPED) {
            thread::park_timeout(TICK);
            if retried.elapsed() >= TICK {
                retried = Instant::now();
                self.log.retry();
                self.update_refusal(engine);
            }
            let awaited = !self.waiters.lock().is_empty();
            if awaited {
                engine.effects.pump();
            }
            let due = synced.elapsed() + TICK > SYNC_INTERVAL;
            if awaited
                || self.sync_always.load(Ordering::Relaxed)
                || (due && self.sync_each_second.load(Ordering::Relaxed))
            {
                synced = Instant::now();
                self.log.sync().map_err(survive).expect("a failed sync is fatal");
            }
            engine.effects.refresh();
            self.waiters.lock().retain(|is_done| !is_done(engine));
        }
    }
}

impl Sink for Journal {
    fn append(&self, bytes: &[u8], end: Position) {
        if !self.log.append(bytes, end) {
            self.report_trouble();
        }
        if self.sync_always.load(Ordering::Relaxed) {
            self.wake_syncer();
        }
    }

    fn expect(&self, bytes: usize) {
        if !self.log.expect(bytes) {
            self.report_trouble();
        }
    }

    fn safe(&self) -> Position {
        if self.sync_always.load(Ordering::Relaxed) {
            self.log.synced()
        } else {
            self.log.written()
        }
    }
}
