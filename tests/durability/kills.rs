//! SIGKILL under concurrent writers, often in the middle of a save.
//!
//! `MOOLI_KILL_ROUNDS` sets the number of kills. Each writer makes numbered steps
//! that are not idempotent, so a lost write and a repeated one both show.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;
use std::{io, thread};

use mooli_testkit::{Client, Server, Value, setting, wait_until};

use crate::{files, mooli, pad};

struct Writer {
    /// The commands of step `n`, counting from 1.
    step: fn(i64) -> Vec<Vec<String>>,
    /// How many steps the data shows. Panics if it shows part of one.
    steps_made: fn(&mut Client) -> i64,
    /// How many steps are sent at once.
    depth: i64,
}

fn commands(lines: &str) -> Vec<Vec<String>> {
    lines.split("; ").map(|line| line.split(' ').map(String::from).collect()).collect()
}

fn number(value: &Value) -> i64 {
    if value.is_null() { 0 } else { value.integer() }
}

const SCRIPT: &str = "local n = redis.call('INCR', 'scripted') \
    redis.call('XADD', 'events', 'MAXLEN', 50, '*', 'n', n) \
    local read = redis.call('XREADGROUP', 'GROUP', 'g', 'c', 'STREAMS', 'events', '>') \
    redis.call('XACK', 'events', 'g', read[1][2][1][1]) \
    redis.call('SADD', 'pool', n, -n) \
    redis.call('SET', 'drawn', redis.call('SPOP', 'pool')) \
    if n > 20 then redis.call('SPOP', 'pool') end";

const WRITERS: [Writer; 4] = [
    Writer {
        step: |_| commands("INCR counter"),
        steps_made: |client| number(&client.run("GET counter")),
        depth: 16,
    },
    Writer {
        step: |n| {
            commands(&format!("MULTI; LPUSH list {n}; LTRIM list 0 199; HINCRBY hash n 1; EXEC"))
        },
        steps_made: |client| {
            let steps = number(&client.run("HGET hash n"));
            let list: Vec<_> = client.run("LRANGE list 0 -1").items().iter().map(number).collect();
            assert_eq!(list, Vec::from_iter((1..=steps).rev().take(200)));
            steps
        },
        depth: 2,
    },
    Writer {
        step: |_| vec![vec!["EVAL".into(), SCRIPT.into(), "0".into()]],
        steps_made: |client| {
            let (steps, stream) =
                (number(&client.run("GET scripted")), client.run("XINFO STREAM events"));
            let groups = client.run("XINFO GROUPS events");
            assert_eq!(*stream.field("entries-added"), steps);
            assert_eq!(
                groups.items()[0].field("last-delivered-id"),
                stream.field("last-generated-id")
            );
            assert_eq!(*groups.items()[0].field("pending"), 0);
            assert_eq!(client.run("SCARD pool"), steps.min(20));
            let drawn = number(&client.run("GET drawn"));
            assert_eq!(client.run(&format!("SISMEMBER pool {drawn}")), 0);
            steps
        },
        depth: 1,
    },
    Writer {
        step: |_| commands("SELECT 3; ZINCRBY scores 1 member"),
        steps_made: |client| {
            number(&client.pipeline(commands("SELECT 3; ZSCORE scores member; SELECT 0"))[1])
        },
        depth: 1,
    },
];

/// Writes until the connection breaks, and notes the last step that was acknowledged.
fn write_until_killed(writer: &Writer, mut client: Client, acknowledged: &AtomicI64) {
    loop {
        let last = acknowledged.load(Ordering::Relaxed);
        let steps = (last + 1..=last + writer.depth).flat_map(writer.step);
        let Ok(replies) = client.try_pipeline(steps) else { return };
        assert!(!replies.iter().any(Value::is_error), "{replies:?}");
        acknowledged.store(last + writer.depth, Ordering::Relaxed);
    }
}

fn keep_saving(mut client: Client, command: &str, pause: Duration) -> io::Result<()> {
    loop {
        client.try_call(&[command])?;
        thread::sleep(pause);
    }
}

#[test]
fn no_acknowledged_write_is_lost_or_applied_twice() {
    let rounds = setting("MOOLI_KILL_ROUNDS", 12);
    let mut rng = fastrand::Rng::with_seed(rounds);
    let mut server = Server::start(mooli(), &["--auto-aof-rewrite-min-size", "64kb"]);
    pad(&mut server.client(), 3000);
    assert_eq!(server.client().run("XGROUP CREATE events g $ MKSTREAM"), "OK");
    let (mut made, mut during_save) = ([0; WRITERS.len()], 0);

    for round in 0..rounds {
        let policy = ["everysec", "always", "no"][rng.usize(..3)];
        assert_eq!(server.client().run(&format!("CONFIG SET appendfsync {policy}")), "OK");
        let acknowledged = made.map(|steps| Arc::new(AtomicI64::new(steps)));
        let writing = std::array::from_fn::<_, { WRITERS.len() }, _>(|index| {
            let (client, acknowledged) = (server.client(), acknowledged[index].clone());
            thread::spawn(move || write_until_killed(&WRITERS[index], client, &acknowledged))
        });
        let command = ["BGSAVE", "BGREWRITEAOF", "SAVE", "PING"][rng.usize(..4)];
        let (client, pause) = (server.client(), Duration::from_millis(rng.u64(1..20)));
        thread::spawn(move || keep_saving(client, command, pause));
        let latest = || acknowledged.each_ref().map(|steps| steps.load(Ordering::Relaxed));
        wait_until("each writer has made a step", || {
            latest().into_iter().zip(made).all(|(now, before)| now > before)
        });
        thread::sleep(Duration::from_micros(rng.u64(..120_000)));
        server.kill();
        writing.into_iter().for_each(|writer| writer.join().unwrap());
        let acknowledged = latest();
        during_save += u64::from(files(&server).contains(&"dump.rdb.tmp".into()));

        server.restart();
        let mut client = server.client();
        for (index, writer) in WRITERS.iter().enumerate() {
            made[index] = (writer.steps_made)(&mut client);
            let possible = acknowledged[index]..=acknowledged[index] + writer.depth;
            assert!(possible.contains(&made[index]), "round {round}: {made:?} of {acknowledged:?}");
        }
        assert_eq!(client.run("EXISTS padding:0 padding:2999"), 2);
    }
    println!("{rounds} kills, {during_save} during a save; steps made: {made:?}");
    assert!(during_save > 0 || rounds < 50);
}
