//! A stream whose workers sometimes die. Each job is handed out once and acknowledged once, by
//! its worker or by the janitor who claims it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

use mooli_testkit::Value;

use crate::link::Link;
use crate::stage::Stage;

const WORKERS: usize = 3;
const CLAIM_AFTER_MS: u64 = 200;
/// A job that is not done after this long has been forgotten.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Ledger {
    added: i64,
    is_complete: bool,
    undelivered: BTreeSet<i64>,
    unacknowledged: BTreeMap<i64, Instant>,
    dead_workers: Vec<String>,
}

struct Queue<'a> {
    stage: &'a Stage<'a>,
    ledger: Mutex<Ledger>,
}

pub fn play(stage: &Stage) -> String {
    let mut link = stage.link();
    link.call("XGROUP CREATE queue:jobs workers 0 MKSTREAM");
    let queue = Queue { stage, ledger: Mutex::default() };
    let (deaths, (claimed, added)) = stage.beside(
        || stage.crew(WORKERS, |number| queue.work(number)).iter().sum::<u64>(),
        || stage.beside(|| queue.claim(), || queue.produce()),
    );
    assert!(queue.ledger().undelivered.is_empty(), "a job was never handed out");
    assert_eq!(link.call("XLEN queue:jobs"), 0);
    assert_eq!(link.call("XPENDING queue:jobs workers").items()[0], 0);
    format!("{added} jobs, {deaths} dead workers, {claimed} jobs claimed")
}

fn job_of(entry: &Value) -> i64 {
    entry.items()[1].field("job").integer()
}

impl Queue<'_> {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    fn is_drained(&self) -> bool {
        let ledger = self.ledger();
        if let Some((job, added)) = ledger.unacknowledged.first_key_value() {
            assert!(added.elapsed() < PATIENCE, "job {job} is never done");
        }
        ledger.is_complete && ledger.unacknowledged.is_empty()
    }

    fn produce(&self) -> i64 {
        let mut link = self.stage.link();
        self.stage.repeat(120, |rng| {
            let mut ledger = self.ledger();
            let jobs = ledger.added..ledger.added + rng.i64(1..10);
            ledger.added = jobs.end;
            ledger.undelivered.extend(jobs.clone());
            ledger.unacknowledged.extend(jobs.clone().map(|job| (job, Instant::now())));
            drop(ledger);
            let add = |job| format!("XADD queue:jobs * job {job} details {job:0100}");
            link.pipeline(&jobs.map(add).collect::<Vec<_>>());
        });
        let mut ledger = self.ledger();
        ledger.is_complete = true;
        ledger.added
    }

    /// Returns how often the worker died.
    fn work(&self, number: usize) -> u64 {
        let (mut link, mut deaths) = (self.stage.waiting_link(), 0);
        while !self.is_drained() {
            let name = format!("{number}-{deaths}");
            let reply = call!(
                link,
                "XREADGROUP GROUP workers {name} COUNT 4 BLOCK 100 STREAMS queue:jobs >"
            );
            if reply.is_null() {
                continue;
            }
            let entries = reply.items()[0].items()[1].items();
            for job in entries.iter().map(job_of) {
                assert!(self.ledger().undelivered.remove(&job), "job {job} was handed out twice");
            }
            if fastrand::u32(..50) == 0 {
                self.ledger().dead_workers.push(name);
                (link, deaths) = (self.stage.waiting_link(), deaths + 1);
            } else {
                self.acknowledge(&mut link, entries);
            }
        }
        deaths
    }

    /// A slow worker and the janitor may both get here with a job. Only one may succeed.
    fn acknowledge(&self, link: &mut Link, entries: &[Value]) {
        let commands = |entry: &Value| {
            let id = entry.items()[0].text();
            [format!("XACK queue:jobs workers {id}"), format!("XDEL queue:jobs {id}")]
        };
        let replies = link.pipeline(&entries.iter().flat_map(commands).collect::<Vec<_>>());
        for (job, replies) in entries.iter().map(job_of).zip(replies.chunks(2)) {
            if replies[0] == 1 {
                let was_open = self.ledger().unacknowledged.remove(&job).is_some();
                assert!(was_open, "job {job} was acknowledged twice");
            }
        }
    }

    /// The janitor, who also removes dead workers once they hold nothing. Returns how many it claimed.
    fn claim(&self) -> usize {
        let (mut link, mut claimed) = (self.stage.link(), 0);
        while !self.is_drained() {
            thread::sleep(Duration::from_millis(CLAIM_AFTER_MS / 2));
            let reply = call!(link, "XAUTOCLAIM queue:jobs workers janitor {CLAIM_AFTER_MS} 0");
            claimed += reply.items()[1].items().len();
            self.acknowledge(&mut link, reply.items()[1].items());

            let dead_workers = std::mem::take(&mut self.ledger().dead_workers);
            for name in dead_workers {
                if call!(link, "XPENDING queue:jobs workers - + 1 {name}").items().is_empty() {
                    assert_eq!(call!(link, "XGROUP DELCONSUMER queue:jobs workers {name}"), 0);
                } else {
                    self.ledger().dead_workers.push(name);
                }
            }
        }
        claimed
    }
}
