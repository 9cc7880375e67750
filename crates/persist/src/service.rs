//! Joins the store to a running engine.
//!
//! Workers append to the log themselves. One thread syncs it; another loads the
//! data and then makes every other change to the files, so those never overlap.

mod commands;
mod info;
mod journal;
mod load;
mod saver;
mod schedule;
mod transfer;

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use journal::Journal;
use mooli_config::{Config, ShutdownOptions};
use mooli_engine::effects::Position;
use mooli_engine::info::Section;
use mooli_engine::settings::Rejected;
use mooli_engine::state::Conditions;
use mooli_engine::{Engine, Group};
use mooli_rdb::Metadata;
use parking_lot::{Condvar, Mutex};
use schedule::Schedule;
pub use transfer::{Incoming, receive, write_snapshot};

use crate::disk::{Directory, RealDisk};
use crate::error::{Error, Result};
use crate::store::{Location, Store};

/// Clients of a small data set wait this long to connect, rather than get LOADING.
const QUIET_START: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Persistence {
    /// Empty until the data has been loaded.
    store: OnceLock<Mutex<Store>>,
    journal: Arc<Journal>,
    schedule: Mutex<Schedule>,
    work_waits: Condvar,
    progress: load::Progress,
}

impl Persistence {
    fn of(engine: &Engine) -> &Self {
        engine.extension().expect("persistence was installed")
    }
}

/// Adds the commands and INFO fields. [`start`] must follow before clients are served.
pub fn install(engine: &mut Engine) {
    engine.attach(Persistence::default());
    engine.register(Group::Server, commands::SAVING);
    engine.info.add(Section::Persistence, info::report);
    engine.settings.listen(follow_settings);
}

fn location(config: &Config) -> Location {
    Location {
        append_folder: config.appenddirname.clone(),
        append_name: config.appendfilename.clone(),
        append_only: config.appendonly_is_explicit.then_some(config.appendonly),
        load_truncated: config.aof_load_truncated,
        ..Location::new(Directory(Arc::new(RealDisk::new(config.dir.clone()))), &config.dbfilename)
    }
}

fn follow_settings(engine: &Engine, old: &Config, new: &Config) -> Result<(), Rejected> {
    let persistence = Persistence::of(engine);
    persistence.journal.follow(engine, new);
    let mut schedule = persistence.schedule.lock();
    if (&old.dir, &old.dbfilename) != (&new.dir, &new.dbfilename) {
        schedule.move_to(location(new));
    }
    schedule.set_logging(new.appendonly);
    persistence.work_waits.notify_one();
    Ok(())
}

/// The data on its way from the disk. Until it has arrived, commands get LOADING.
pub struct Loading(Option<Receiver<Result<()>>>);

impl Loading {
    pub fn wait(self) -> Result<()> {
        self.0.map_or(Ok(()), |outcome| outcome.recv().expect("the loader reports"))
    }
}

/// Locks the files and starts loading them. A small data set is loaded before this returns.
///
/// `on_loaded` is called before the data can change. If the data is exactly a snapshot's, it is
/// given that snapshot's auxiliary fields.
pub fn start(engine: &Arc<Engine>, on_loaded: fn(&Engine, &Metadata)) -> Result<Loading> {
    let (persistence, config) = (Persistence::of(engine), engine.settings.get());
    let location = location(&config);
    let lock = location.lock(config.appendonly || !config.save.is_empty())?;
    engine.state.set(Conditions::LOADING, true);
    *persistence.schedule.lock() = Schedule::new(config.appendonly, engine.clock.now());

    let spawn = |name: &str, work: Box<dyn FnOnce(&Engine) + Send>| {
        let engine = engine.clone();
        let spawned = thread::Builder::new().name(name.into()).spawn(move || work(&engine));
        spawned.map_err(|source| Error::Io { path: config.dir.clone(), source })
    };
    let syncer = spawn("log-sync", Box::new(|engine| Persistence::of(engine).journal.run(engine)))?;
    persistence.journal.connect(engine, syncer.thread().clone());
    persistence.journal.follow(engine, &config);

    let (report, outcome) = mpsc::channel();
    let logging = config.appendonly;
    let load_and_save = move |engine: &Engine| {
        let outcome = load::load(engine, location, lock, logging, on_loaded);
        let loaded = outcome.is_ok();
        // Nobody listens if the server is already stopping.
        let _ = report.send(outcome);
        if loaded {
            saver::run(engine);
        }
    };
    spawn("save", Box::new(load_and_save))?;
    match outcome.recv_timeout(QUIET_START) {
        Err(RecvTimeoutError::Timeout) => Ok(Loading(Some(outcome))),
        loaded => loaded.expect("the loader reports").map(|()| Loading(None)),
    }
}

/// Saves as `options` and the settings ask, and closes the log. Writes must be
/// waiting already. After `Ok` the process must exit; after an error it can go on.
/// The snapshot gets `labels` among its auxiliary fields.
pub fn shut_down(
    engine: &Engine,
    options: ShutdownOptions,
    labels: &[(&str, String)],
) -> Result<()> {
    saver::shut_down(engine, options, labels).map_err(survive)
}

/// Whether the effects up to `position` are in the log, and would survive a power cut.
pub fn has_synced(engine: &Engine, position: Position) -> bool {
    Persistence::of(engine).journal.has_synced(position)
}

/// Has the log synced at once, and again until `is_done`, which is asked after each time.
pub fn sync_until(engine: &Engine, is_done: impl Fn(&Engine) -> bool + Send + 'static) {
    Persistence::of(engine).journal.sync_until(Box::new(is_done));
}

/// Passes an error through, unless the server cannot go on after it.
fn survive(error: Error) -> Error {
    if let Error::Fatal(_) = error {
        tracing::error!("{error}");
        std::process::exit(1);
    }
    error
}
