//! Changes reach the database through a list, each once and in order, and it ends up as the cache.

use std::collections::BTreeMap;

use crate::stage::Stage;

const ROWS: u64 = 2000;

pub fn play(stage: &Stage) -> String {
    let (database, changes) = stage.beside(|| flush(stage), || write(stage));
    let rows = stage.link().call("HGETALL behind:rows");
    let cached = rows.pairs().into_iter().map(|(row, change)| (row.integer(), change.integer()));
    assert!(database == cached.collect(), "the database differs from the cache");
    format!("{changes} changes flushed")
}

fn row_of(change: u64) -> u64 {
    fastrand::Rng::with_seed(change).u64(..ROWS)
}

fn write(stage: &Stage) -> u64 {
    let (mut link, mut change) = (stage.link(), 0);
    stage.repeat(220, |_| {
        change += 1;
        link.transaction([
            &format!("HSET behind:rows {} {change}", row_of(change)),
            &format!("LPUSH behind:changes {change}"),
        ]);
    });
    link.call("LPUSH behind:changes end");
    change
}

fn flush(stage: &Stage) -> BTreeMap<i64, i64> {
    let (mut link, mut database) = (stage.waiting_link(), BTreeMap::new());
    for expected in 1.. {
        let change = link.call("BLMOVE behind:changes behind:flushing RIGHT LEFT 0");
        if change == "end" {
            break;
        }
        assert_eq!(change.integer(), expected, "a change is lost, repeated or out of order");
        database.insert(row_of(expected as u64) as i64, expected);
        assert_eq!(call!(link, "LREM behind:flushing 0 {expected}"), 1);
    }
    database
}
