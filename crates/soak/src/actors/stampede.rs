//! Readers of a hot entry that keeps expiring, guarded by a lock or by a lease. One refills at a time.

use super::{Exclusive, LASTING_TTL_MS};
use crate::link::Link;
use crate::stage::Stage;

const READERS: usize = 6;
const TTL_MS: u64 = 50;

pub fn play(stage: &Stage) -> String {
    let databases = [Exclusive::default(), Exclusive::default()];
    let refills = stage.crew(READERS, |number| {
        let (mut link, mut refills) = (stage.waiting_link(), 0);
        let read = [read_under_lock, read_under_lease][number % 2];
        stage.repeat(90, |_| refills += u64::from(read(&mut link, &databases[number % 2])));
        refills
    });
    format!("{} refills", refills.iter().sum::<u64>())
}

/// Returns whether this reader refilled the entry.
fn read_under_lock(link: &mut Link, database: &Exclusive) -> bool {
    if link.call("GET hot:locked") == "report"
        || call!(link, "SET hot:guard 1 NX PX {LASTING_TTL_MS}").is_null()
    {
        return false;
    }
    database.occupy(|| call!(link, "SET hot:locked report PX {TTL_MS}"));
    assert_eq!(link.call("DEL hot:guard"), 1, "the guard has gone");
    true
}

fn read_under_lease(link: &mut Link, database: &Exclusive) -> bool {
    let reply = link.call("CACHE.GET hot:leased 60000 WAIT 30000");
    let [_, value, token] = reply.items() else { panic!("CACHE.GET gave {reply:?}") };
    if token.is_null() {
        assert_eq!(*value, "report", "a reader got neither the value nor the lease");
        return false;
    }
    let report = database.occupy(|| "report");
    let stored = call!(link, "CACHE.SET hot:leased {} {report} {TTL_MS} STALE 5", token.integer());
    assert_eq!(stored, 1, "the lease has gone");
    true
}
