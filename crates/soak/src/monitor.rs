//! Measures the servers in windows of a few seconds, and prints a line each minute.

use std::fs;
use std::time::{Duration, Instant};

use mooli_testkit::{Server, Value, wait_until};

use crate::MB;
use crate::drift::{Window, median};
use crate::stage::Stage;

const WINDOW: Duration = Duration::from_secs(3);
const WINDOWS_PER_LINE: usize = 20;
/// Two snapshots, and a log that grows while compaction rests after a slow save.
const MAX_DISK_PER_MAXMEMORY: usize = 8;

/// One reading of INFO.
pub struct Info(Value);

impl Info {
    pub fn of(server: &Server) -> Self {
        Self(server.client().run("INFO"))
    }

    #[track_caller]
    pub fn number(&self, field: &str) -> f64 {
        let value =
            self.0.text().lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value.and_then(|value| value.parse().ok()).unwrap_or_else(|| panic!("INFO lacks {field}"))
    }
}

pub fn watch(stage: &Stage) -> Vec<Window> {
    let (started, mut windows) = (Instant::now(), Vec::new());
    let mut last = (Info::of(stage.primary), started);
    while stage.is_open() && started.elapsed() < stage.plan.duration {
        stage.sleep_until((last.1 + WINDOW).min(started + stage.plan.duration));
        let now = (Info::of(stage.primary), Instant::now());
        windows.push(measure(stage, &last.0, &now.0, now.1 - last.1));
        let disk_bytes = disk_bytes(stage.primary).max(disk_bytes(stage.replica));
        let bound = MAX_DISK_PER_MAXMEMORY * stage.plan.maxmemory();
        assert!(disk_bytes <= bound, "a server's files take {disk_bytes} bytes");
        if windows.len() % WINDOWS_PER_LINE == 0 {
            let latest = &windows[windows.len() - WINDOWS_PER_LINE..];
            print_line(started.elapsed(), latest, &now.0, disk_bytes);
        }
        last = now;
    }
    windows
}

/// A run in which one of these never happened has not tested it, so a slow one goes on for longer.
pub fn await_every_event(stage: &Stage) {
    let events = ["evicted_keys", "expired_keys", "expired_subkeys", "rdb_saves", "aof_rewrites"];
    for event in events.into_iter().chain(["sync_partial_ok"]) {
        wait_until(&format!("{event} is above zero"), || {
            stage.sleep_until(Instant::now() + Duration::from_millis(50));
            Info::of(stage.primary).number(event) > 0.0
        });
    }
}

fn measure(stage: &Stage, before: &Info, after: &Info, length: Duration) -> Window {
    let growth = |field| after.number(field) - before.number(field);
    let commands = growth("total_commands_processed");
    let mut latencies = std::mem::take(&mut *stage.latencies.lock().unwrap());
    latencies.sort_unstable();
    Window {
        commands_per_second: commands / length.as_secs_f64(),
        p99_ms: latencies.get(latencies.len() * 99 / 100).unwrap_or(&length).as_secs_f64() * 1e3,
        cpu_us_per_command: (growth("used_cpu_sys") + growth("used_cpu_user")) * 1e6 / commands,
        primary_mb: resident_mb(stage.primary),
        replica_mb: resident_mb(stage.replica),
        keys: stage.primary.client().run("DBSIZE").integer() as f64,
    }
}

fn print_line(elapsed: Duration, windows: &[Window], info: &Info, disk_bytes: usize) {
    println!(
        "{:3.0} min: {:.0} commands/s, p99 {:.2} ms, {:.1} µs of CPU each, resident {:.1} MB \
         (replica {:.1}), {:.0} keys, disk {} MB; so far {} evicted, {} expired, {} saves, \
         {} compactions, {} full and {} partial syncs, {} connections",
        elapsed.as_secs_f64() / 60.0,
        median(windows, |window| window.commands_per_second),
        median(windows, |window| window.p99_ms),
        median(windows, |window| window.cpu_us_per_command),
        median(windows, |window| window.primary_mb),
        median(windows, |window| window.replica_mb),
        median(windows, |window| window.keys),
        disk_bytes / MB,
        info.number("evicted_keys"),
        info.number("expired_keys"),
        info.number("rdb_saves"),
        info.number("aof_rewrites"),
        info.number("sync_full"),
        info.number("sync_partial_ok"),
        info.number("total_connections_received"),
    );
}

/// Asks the kernel, since the replica is sometimes frozen.
fn resident_mb(server: &Server) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.pid())).unwrap_or_default();
    let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
    size.and_then(|size| size.trim().parse::<f64>().ok()).expect("the server is alive") / 1024.0
}

fn disk_bytes(server: &Server) -> usize {
    let files = fs::read_dir(server.dir()).expect("the server has a directory").flatten();
    files.filter_map(|file| file.metadata().ok()).map(|file| file.len() as usize).sum()
}
