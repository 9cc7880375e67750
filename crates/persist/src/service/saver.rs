//! The thread that saves snapshots and switches the log on and off.

use std::io;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mooli_config::ShutdownOptions;
use mooli_engine::snapshot::{Cut, Snapshot};
use mooli_engine::state::Conditions;
use mooli_engine::{Engine, Ticket};
use mooli_rdb::Writer;

use super::schedule::{Job, Situation, Sizes};
use super::{Persistence, survive, write_snapshot};
use crate::error::{Error, Result};
use crate::store::{Logging, Store};

const TICK: Duration = Duration::from_millis(100);
const SCRIPT_RUNS: &str = "a script is still running";

pub(super) fn run(engine: &Engine) {
    let persistence = Persistence::of(engine);
    let store = persistence.store.get().expect("the data was loaded");
    while !engine.state.is(Conditions::STOPPED) {
        {
            let mut schedule = persistence.schedule.lock();
            if schedule.pending.is_none() || schedule.stopping {
                persistence.work_waits.wait_for(&mut schedule, TICK);
            }
        }
        let store = &mut *store.lock();
        if let Err(error) = stop_or_move(engine, store).map_err(survive) {
            tracing::error!("Could not tidy up the log: {error}");
        }
        if let Some(job) = next_job(engine) {
            perform(engine, store, job);
        }
    }
}

fn next_job(engine: &Engine) -> Option<Job> {
    let (persistence, config) = (Persistence::of(engine), engine.settings.get());
    let situation = Situation {
        config: &config,
        now: engine.clock.now(),
        changes: engine.stats.changes(),
        flushes: engine.state.flushes(),
        log_in_force: persistence.journal.in_force.load(Ordering::Acquire),
        log_bytes: persistence.journal.log.size_bytes(),
    };
    let mut schedule = persistence.schedule.lock();
    if schedule.stopping || schedule.new_location.is_some() {
        return None;
    }
    let unasked = schedule.due(&situation).map(|purpose| Job { purpose, ..Job::default() });
    let job = schedule.pending.take().or(unasked)?;
    schedule.running = Some((job.purpose, situation.now));
    Some(job)
}

/// Follows the settings in what needs no snapshot.
fn stop_or_move(engine: &Engine, store: &mut Store) -> Result<()> {
    let mut schedule = Persistence::of(engine).schedule.lock();
    let (wants_logging, location) = (schedule.wants_logging, schedule.new_location.take());
    drop(schedule);
    let mut outcome = Ok(());
    if store.logging() != Logging::Off && (!wants_logging || location.is_some()) {
        outcome = stop_logging(engine, store);
    }
    if let Some(location) = location {
        store.relocate(location);
    }
    outcome
}

pub(super) fn stop_logging(engine: &Engine, store: &mut Store) -> Result<()> {
    let journal = &Persistence::of(engine).journal;
    journal.in_force.store(false, Ordering::Release);
    engine.effects.detach(&**journal);
    let outcome = store.stop_logging();
    publish(engine, store);
    outcome
}

/// Tells the other threads how the files stand.
pub(super) fn publish(engine: &Engine, store: &Store) {
    let persistence = Persistence::of(engine);
    let (closed_log_bytes, closed_segments) = store.closed_segments();
    persistence.journal.log.set_closed_bytes(closed_log_bytes);
    let snapshot_bytes = store.snapshot_bytes();
    persistence.schedule.lock().sizes = Sizes { snapshot_bytes, closed_segments };
    persistence.journal.in_force.store(store.logging() == Logging::On, Ordering::Release);
    persistence.journal.update_refusal(engine);
    persistence.journal.wake_syncer();
}

fn perform(engine: &Engine, store: &mut Store, mut job: Job) {
    let persistence = Persistence::of(engine);
    let wants_logging = persistence.schedule.lock().wants_logging;
    let answer_bgsave = |tickets: &mut Vec<Ticket>| {
        for ticket in tickets.drain(..) {
            ticket.finish(|reply| reply.simple("Background saving started"));
        }
    };
    let outcome = if wants_logging { start_logging(engine, store) } else { Ok(()) }
        .and_then(|()| save(engine, store, &[], || answer_bgsave(&mut job.await_cut)))
        .map_err(survive);

    let abandoned = outcome.is_err() && persistence.schedule.lock().is_overtaken();
    if !abandoned {
        persistence.journal.save_failed.store(outcome.is_err(), Ordering::Relaxed);
        outcome.iter().for_each(|()| tracing::info!("DB saved on disk"));
        outcome.as_ref().err().inspect(|error| tracing::error!("Could not save: {error}"));
    }
    publish(engine, store);
    let succeeded = (!abandoned).then_some(outcome.is_ok());
    persistence.schedule.lock().finish(succeeded, engine.clock.now());
    answer_bgsave(&mut job.await_cut);
    for ticket in job.await_end {
        ticket.finish(|reply| match &outcome {
            Ok(()) => reply.ok(),
            Err(error) => reply.error(format!("ERR {error}")),
        });
    }
}

/// Waits for an instant at which `work` succeeds. A long script puts that off.
pub(super) fn at_cut<'e, T>(
    engine: &'e Engine,
    mut work: impl FnMut(&mut Cut<'_, 'e>) -> Option<T>,
) -> io::Result<T> {
    loop {
        if let Ok(Some(outcome)) = engine.cut(&mut work) {
            return Ok(outcome);
        }
        if Persistence::of(engine).schedule.lock().stopping {
            return Err(io::Error::other(SCRIPT_RUNS));
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub(super) fn attach(engine: &Engine, store: &Store) -> Result<()> {
    let attach = |cut: &mut Cut| {
        let journal = &Persistence::of(engine).journal;
        journal.log.start_after(cut.position);
        cut.attach(journal.clone());
        Some(())
    };
    let path = store.location().directory.path("");
    at_cut(engine, attach).map_err(|source| Error::Io { path, source })
}

fn start_logging(engine: &Engine, store: &mut Store) -> Result<()> {
    if store.logging() == Logging::Off {
        store.start_logging()?;
        attach(engine, store).or_else(|error| store.stop_logging().and(Err(error)))?;
    }
    Ok(())
}

pub(super) fn save(
    engine: &Engine,
    store: &mut Store,
    labels: &[(&str, String)],
    after_cut: impl FnOnce(),
) -> Result<()> {
    let persistence = Persistence::of(engine);
    let mut counts = (0, 0);
    let cut = || {
        let (point, snapshot, flushes) = at_cut(engine, |cut| {
            Some((persistence.journal.log.point(), cut.snapshot()?, engine.state.flushes()))
        })?;
        counts = (snapshot.changes, flushes);
        after_cut();
        Ok((point, snapshot))
    };
    store.save(cut, |snapshot, writer| {
        labels.iter().for_each(|(name, value)| writer.aux(name, value));
        write(engine, snapshot, writer)
    })?;
    let mut schedule = persistence.schedule.lock();
    (schedule.saved_changes, schedule.saved_flushes) = counts;
    schedule.saved_at = engine.clock.now();
    Ok(())
}

fn write(
    engine: &Engine,
    snapshot: Snapshot,
    writer: &mut Writer<impl io::Write>,
) -> io::Result<()> {
    let schedule = &Persistence::of(engine).schedule;
    schedule.lock().keys_to_save = snapshot.databases.iter().map(|census| census.keys as u64).sum();
    write_snapshot(engine, snapshot, writer, |keys| {
        let mut schedule = schedule.lock();
        schedule.keys_saved = keys;
        if schedule.is_overtaken() {
            Err(io::Error::other("the save was abandoned"))
        } else {
            Ok(())
        }
    })
}

pub(super) fn shut_down(
    engine: &Engine,
    options: ShutdownOptions,
    labels: &[(&str, String)],
) -> Result<()> {
    let persistence = Persistence::of(engine);
    // Data that is still loading must not replace the files that it comes from.
    let Some(store) = persistence.store.get() else { return Ok(()) };
    persistence.schedule.lock().stopping = true;
    let outcome = loop {
        match store.try_lock_for(TICK) {
            Some(mut store) => break close(engine, &mut store, options, labels),
            // A save cannot get past a script that never ends, but the log needs no stripe.
            None if engine.state.is(Conditions::BUSY) && (options.nosave || options.force) => {
                engine.effects.pump();
                break persistence.journal.log.sync();
            }
            None if engine.state.is(Conditions::BUSY) => {
                break Err(Error::Conflict(SCRIPT_RUNS.into()));
            }
            None => {}
        }
    };
    persistence.schedule.lock().stopping = outcome.is_ok();
    outcome
}

fn close(
    engine: &Engine,
    store: &mut Store,
    options: ShutdownOptions,
    labels: &[(&str, String)],
) -> Result<()> {
    let persistence = Persistence::of(engine);
    stop_or_move(engine, store)?;
    let switching_on = persistence.schedule.lock().wants_logging && store.logging() != Logging::On;
    let by_settings = switching_on || !engine.settings.get().save.is_empty();
    if options.save || (by_settings && !options.nosave) {
        tracing::info!("Saving the final snapshot");
        if let Err(error) = save(engine, store, labels, || {}).map_err(survive) {
            let logged = store.logging() == Logging::On && !options.save;
            if !logged && !options.force {
                return Err(error);
            }
            tracing::error!("Could not save: {error}");
        }
    }
    // The log stays attached: a write that still came would wait at the gate, unacknowledged.
    engine.effects.pump();
    if let Err(error) = store.stop_logging().map_err(survive) {
        tracing::error!("Could not tidy up the log: {error}");
    }
    Ok(())
}
