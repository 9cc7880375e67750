//! Each minute: saves, a dropped replication link, a frozen replica, and a full sync.

use std::thread;
use std::time::{Duration, Instant};

use mooli_testkit::wait_until;

use crate::link::Link;
use crate::monitor::Info;
use crate::stage::Stage;

const ROUND: Duration = Duration::from_secs(60);
const DISTURBANCES: [fn(&Stage); 5] = [drop_link, save, freeze_replica, sync_in_full, save];

/// Even the shortest run has one whole round.
pub fn play(stage: &Stage) -> String {
    let interval = ROUND.min(stage.plan.duration) / DISTURBANCES.len() as u32;
    let (mut due, mut done) = (Instant::now() + interval / 2, 0);
    for disturb in DISTURBANCES.iter().cycle() {
        stage.sleep_until(due);
        if !stage.is_open() && done >= DISTURBANCES.len() {
            break;
        }
        disturb(stage);
        (due, done) = (due + interval, done + 1);
    }
    format!("{done} disturbances")
}

fn save(stage: &Stage) {
    let saves = || Info::of(stage.primary).number("rdb_saves");
    let before = saves();
    stage.waiting_link().call("BGSAVE SCHEDULE");
    poll("the save has ended", || saves() > before);
}

fn drop_link(stage: &Stage) {
    resync(stage, &["sync_partial_ok", "sync_full"], || {
        stage.waiting_link().call("CLIENT KILL TYPE replica");
    });
}

/// The primary has to keep what the replica has not read.
fn freeze_replica(stage: &Stage) {
    stage.replica.signal(libc::SIGSTOP);
    thread::sleep(ROUND.min(stage.plan.duration) / 10);
    stage.replica.signal(libc::SIGCONT);
}

/// A write of its own gives the replica a history that the primary cannot continue.
fn sync_in_full(stage: &Stage) {
    let mut replica = Link::new(stage.replica, None);
    resync(stage, &["sync_full"], || {
        replica.pipeline(&["REPLICAOF NO ONE", "SET operator:stray 1"]);
        call!(replica, "REPLICAOF 127.0.0.1 {}", stage.primary.port());
    });
    assert_eq!(replica.call("EXISTS operator:stray"), 0, "the replica kept its own write");
}

/// Breaks the link, and waits until one of these kinds of sync has mended it.
fn resync(stage: &Stage, kinds: &[&str], break_link: impl FnOnce()) {
    let syncs = || {
        let info = Info::of(stage.primary);
        kinds.iter().map(|kind| info.number(kind)).sum::<f64>()
    };
    let before = syncs();
    break_link();
    poll("the replica has synced", || {
        syncs() > before && stage.replica.client().info("master_link_status") == "up"
    });
}

/// Asks seldom, so as not to add to the load.
fn poll(what: &str, mut condition: impl FnMut() -> bool) {
    wait_until(what, || {
        thread::sleep(Duration::from_millis(50));
        condition()
    });
}
