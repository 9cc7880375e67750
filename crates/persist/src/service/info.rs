//! The persistence section of INFO.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mooli_engine::info::Fields;
use mooli_engine::state::Conditions;
use mooli_engine::{Context, Engine};

use super::Persistence;
use super::load::Progress;
use super::schedule::Purpose;

fn status(healthy: bool) -> &'static str {
    if healthy { "ok" } else { "err" }
}

fn seconds(duration: Option<Duration>) -> i64 {
    duration.map_or(-1, |duration| duration.as_secs() as i64)
}

pub(super) fn report(cx: &mut Context, fields: &mut Fields) {
    let (engine, persistence) = (cx.engine, Persistence::of(cx.engine));
    let log = &persistence.journal.log;
    let (log_is_healthy, log_bytes) = (log.trouble().is_none(), log.size_bytes());
    let loading = engine.state.is(Conditions::LOADING);
    fields.add("loading", u8::from(loading));
    if loading {
        report_loading(engine, &persistence.progress, fields);
    }

    let schedule = persistence.schedule.lock();
    let pending = schedule.pending.as_ref().map(|job| job.purpose).unwrap_or_default();
    let running_for = |kind: fn(Purpose) -> bool| {
        let running = schedule.running.filter(|(purpose, _)| kind(*purpose));
        running.map(|(_, began)| engine.clock.now().saturating_sub(began))
    };
    let (saving, compacting) = (running_for(|p| p.snapshot), running_for(|p| p.compaction));
    let while_running = |count| schedule.running.map_or(0, |_| count);
    fields.add("current_save_keys_processed", while_running(schedule.keys_saved));
    fields.add("current_save_keys_total", while_running(schedule.keys_to_save));

    let tally = schedule.snapshots;
    fields.add("rdb_changes_since_last_save", engine.stats.changes() - schedule.saved_changes);
    fields.add("rdb_bgsave_in_progress", u8::from(saving.is_some() || pending.snapshot));
    fields.add("rdb_last_save_time", schedule.saved_at.as_secs());
    fields.add("rdb_last_bgsave_status", status(tally.consecutive_failures == 0));
    fields.add("rdb_last_bgsave_time_sec", seconds(tally.last_duration));
    fields.add("rdb_current_bgsave_time_sec", seconds(saving));
    fields.add("rdb_saves", tally.successes);
    fields.add("rdb_saves_consecutive_failures", tally.consecutive_failures);
    fields.add("rdb_last_load_keys_loaded", persistence.progress.keys.load(Relaxed));

    let tally = schedule.compactions;
    let unready = schedule.wants_logging && !loading && !persistence.journal.in_force.load(Relaxed);
    let waiting = pending.compaction || (unready && compacting.is_none());
    fields.add("aof_enabled", u8::from(schedule.wants_logging));
    fields.add("aof_rewrite_in_progress", u8::from(compacting.is_some() || waiting));
    fields.add("aof_rewrite_scheduled", u8::from(waiting && schedule.running.is_some()));
    fields.add("aof_last_rewrite_time_sec", seconds(tally.last_duration));
    fields.add("aof_current_rewrite_time_sec", seconds(compacting));
    fields.add("aof_last_bgrewrite_status", status(tally.consecutive_failures == 0));
    fields.add("aof_rewrites", tally.successes);
    fields.add("aof_rewrites_consecutive_failures", tally.consecutive_failures);
    fields.add("aof_last_write_status", status(log_is_healthy));
    if schedule.wants_logging {
        let sizes = schedule.sizes;
        fields.add("aof_current_size", sizes.snapshot_bytes + log_bytes);
        fields.add("aof_base_size", sizes.snapshot_bytes);
    }
}

fn report_loading(engine: &Engine, progress: &Progress, fields: &mut Fields) {
    let (started_ms, total) =
        (progress.started_ms.load(Relaxed), progress.total_bytes.load(Relaxed));
    let loaded = progress.loaded_bytes.load(Relaxed);
    let share = loaded.max(1) as f64 / total.max(1) as f64;
    let elapsed_seconds = engine.clock.now_ms().saturating_sub(started_ms) as f64 / 1000.0;
    fields.add("loading_start_time", started_ms / 1000);
    fields.add("loading_total_bytes", total);
    fields.add("loading_loaded_bytes", loaded);
    fields.add("loading_loaded_perc", format_args!("{:.2}", share * 100.0));
    fields.add("loading_eta_seconds", (elapsed_seconds / share - elapsed_seconds) as u64);
}
