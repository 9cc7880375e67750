//! Snapshots taken under load, each loaded by itself into another server.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use mooli_testkit::{Client, Server, Value};

use crate::mooli;

const KEYS: usize = 2000;

fn keys() -> impl Iterator<Item = String> {
    (0..KEYS).map(|index| format!("key:{index}"))
}

fn set_all(value: impl ToString) -> Vec<String> {
    ["MSET".into()].into_iter().chain(keys().flat_map(|key| [key, value.to_string()])).collect()
}

fn values(client: &mut Client, database: u32) -> Vec<i64> {
    client.run(&format!("SELECT {database}"));
    let reply = client.call(&["MGET".into()].into_iter().chain(keys()).collect::<Vec<_>>());
    reply.items().iter().map(Value::integer).collect()
}

fn run_all(client: &mut Client, lines: &str) {
    client.run_all(&lines.split("; ").collect::<Vec<_>>());
}

/// Each of `loads` is called with 0, 1, 2... on a connection of its own.
fn check_snapshots(server: &Server, loads: &[fn(&mut Client, usize)], check: fn(&mut Client)) {
    let done = AtomicBool::new(false);
    let snapshots: Vec<_> = thread::scope(|scope| {
        for load in loads {
            let (mut client, done) = (server.client(), &done);
            let turns = (0..).take_while(|_| !done.load(Ordering::Relaxed));
            scope.spawn(move || turns.for_each(|turn| load(&mut client, turn)));
        }
        let mut client = server.client();
        let save = |_| (client.try_call(&["SAVE"]), fs::read(server.dir().join("dump.rdb")));
        let snapshots = (0..8).map(save).collect();
        done.store(true, Ordering::Relaxed);
        snapshots
    });
    for (reply, bytes) in snapshots {
        assert_eq!(reply.unwrap(), "OK");
        let mut copy = Server::stopped(mooli(), &["--save", ""]);
        fs::write(copy.dir().join("dump.rdb"), bytes.unwrap()).unwrap();
        copy.restart();
        check(&mut copy.client());
    }
}

fn transfer(client: &mut Client, turn: usize) {
    let (from, to) = (turn * 7919 % KEYS, turn * 104_729 % KEYS);
    run_all(client, &format!("MULTI; DECRBY key:{from} 3; INCRBY key:{to} 3; EXEC"));
}

#[test]
fn transfers_renames_and_moves_are_seen_whole() {
    let server = Server::start(mooli(), &[]);
    server.client().call(&set_all(100));
    let elements = keys().chain(keys()).chain(keys()).collect::<Vec<_>>().join(" ");
    run_all(&mut server.client(), &format!("SET token:0 x; SET mover x; RPUSH left {elements}"));
    let loads: [fn(&mut Client, usize); 5] = [
        transfer,
        transfer,
        |client, turn| run_all(client, &format!("RENAME token:{turn} token:{}", turn + 1)),
        |client, turn| {
            run_all(client, &format!("SELECT {}; MOVE mover {}", turn % 2, 1 - turn % 2))
        },
        |client, _| run_all(client, "LMOVE left right LEFT LEFT; LMOVE right left LEFT RIGHT"),
    ];
    check_snapshots(&server, &loads, |client| {
        assert_eq!(values(client, 0).iter().sum::<i64>(), 100 * KEYS as i64);
        assert_eq!(client.run("KEYS token:*").items().len(), 1);
        let elements = client.run("LLEN left").integer() + client.run("LLEN right").integer();
        assert_eq!(elements, 3 * KEYS as i64);
        let here = client.run("EXISTS mover").integer();
        client.run("SELECT 1");
        assert_eq!(client.run("EXISTS mover"), 1 - here);
    });
}

#[test]
fn swapped_databases_are_never_mixed() {
    let server = Server::start(mooli(), &[]);
    server.client().pipeline([set_all(1), vec!["SELECT".into(), "1".into()], set_all(2)]);
    check_snapshots(&server, &[transfer, |client, _| run_all(client, "SWAPDB 0 1")], |client| {
        let mut sums = [0, 1].map(|database| values(client, database).iter().sum::<i64>());
        sums.sort_unstable();
        assert_eq!(sums, [KEYS as i64, 2 * KEYS as i64]);
    });
}

#[test]
fn a_flush_and_refill_is_seen_whole() {
    let server = Server::start(mooli(), &[]);
    server.client().call(&set_all(0));
    let refill = |client: &mut Client, turn| {
        let word = |word: &str| vec![word.to_string()];
        client.pipeline([word("MULTI"), word("FLUSHALL"), set_all(turn), word("EXEC")]);
    };
    check_snapshots(&server, &[refill], |client| {
        let values = values(client, 0);
        assert!(values.iter().all(|&value| value == values[0]));
    });
}
