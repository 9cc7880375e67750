//! Seeded rounds of cut links, kills, restarts and promotions among three servers under writes.
//!
//! Each round must end with equal data. Before the servers reconnect, the test works out from
//! their IDs and offsets who could resume, and then holds the primary's counts to that.
//!
//! `MOOLI_ROUNDS` (default 12) and `MOOLI_SEED` (1) choose the run.

use fastrand::Rng;
use mooli_testkit::{Server, setting, wait_until};

use crate::{start, syncs};

const WRITES: &[&str] = &[
    "SET s# #",
    "APPEND a# #",
    "INCR n#",
    "SET t# # PX 1",
    "DEL a#",
    "RPUSH l# #",
    "LPOP l#",
    "SADD e# #",
    "SPOP e#",
    "ZINCRBY z# # m#",
    "HSET h# f# #",
    "HEXPIRE h# 100000 FIELDS 1 f#",
    "XADD x# MAXLEN 9 * f #",
    "PFADD p# #",
    "SELECT #",
    "MULTI;INCR n#;SELECT #;INCR n#;EXEC",
    "EVAL redis.call('incr','n#');redis.call('rpush','l#',#) 0",
];

fn write(server: &Server, rng: &mut Rng) {
    let mut commands = Vec::new();
    for _ in 0..rng.usize(1..150) {
        let line = WRITES[rng.usize(..WRITES.len())];
        let line: String = line.chars().map(|c| if c == '#' { rng.digit(4) } else { c }).collect();
        let parts: Vec<_> =
            if line.starts_with("MULTI") { line.split(';').collect() } else { vec![&line] };
        commands
            .extend(parts.iter().map(|part| part.split(' ').map(String::from).collect::<Vec<_>>()));
    }
    let replies = server.client().pipeline(commands);
    assert!(!replies.iter().any(|reply| reply.is_error()), "{replies:?}");
}

/// Whether the history of `primary` includes that of `server`, which has no link and no writes.
fn can_resume(server: &Server, primary: &Server) -> bool {
    let (mut server, mut primary) = (server.client(), primary.client());
    let (id, offset) = (server.info("master_replid"), server.info("master_repl_offset"));
    let within = |field: String| offset.parse::<i64>().unwrap() < field.parse().unwrap();
    id == primary.info("master_replid")
        || (id == primary.info("master_replid2") && within(primary.info("second_repl_offset")))
}

/// Makes `server` a replica of nobody.
fn cut_off(server: &Server) {
    assert!(!server.client().run("REPLICAOF 127.0.0.1 0").is_error());
}

#[test]
fn every_round_ends_with_equal_data_and_resumes_where_it_can() {
    let (rounds, seed) = (setting("MOOLI_ROUNDS", 12), setting("MOOLI_SEED", 1));
    let rng = &mut Rng::with_seed(seed);
    // A server starts as a replica of nobody, so that only the test moves its offset.
    let args = ["--save", "3600 1", "--replicaof", "127.0.0.1", "0"];
    let mut servers = [(); 3].map(|()| start(&args));
    servers[0].client().run("REPLICAOF NO ONE");
    servers[1..].iter().for_each(|replica| replica.follow(&servers[0]));
    let mut totals = [0, 0];

    for round in 0..rounds {
        let (fault, victim) = (rng.usize(..8), rng.usize(1..3));
        println!("seed {seed}, round {round}: fault {fault}, victim {victim}");
        write(&servers[0], rng);
        let before = syncs(&servers[0]);
        let mut expected = [0, 0];
        match fault {
            0 | 1 => {
                let (server, kind) = [(0, "replica"), (victim, "master")][fault];
                let killed = servers[server].client().call(&["CLIENT", "KILL", "TYPE", kind]);
                expected[1] = killed.integer() as u64;
            }
            2 => servers[victim].kill(),
            3 => assert!(servers[victim].stop().success()),
            // The primary goes on alone before it is replaced.
            4 => cut_off(&servers[victim]),
            5 => servers[0].kill(),
            6 => assert!(servers[0].stop().success()),
            _ => cut_off(&servers[0]),
        }
        if fault <= 4 {
            write(&servers[0], rng);
        }
        match fault {
            2 | 3 => servers[victim].restart(),
            5 | 6 => {
                servers[1..].iter().for_each(cut_off);
                servers[0].restart();
            }
            _ => {}
        }

        let (mut before, mut rejoining) = (before, if fault < 2 { vec![] } else { vec![victim] });
        if fault >= 4 {
            servers.iter().for_each(cut_off);
            servers.swap(0, victim);
            servers[0].client().run("REPLICAOF NO ONE");
            (before, rejoining) = (syncs(&servers[0]), vec![1, 2]);
        }
        for server in rejoining.into_iter().map(|index| &servers[index]) {
            let resumes = can_resume(server, &servers[0]);
            assert!(resumes || ![3, 6].contains(&fault), "a clean restart loses no history");
            expected[usize::from(resumes)] += 1;
            write(&servers[0], rng);
            server.follow(&servers[0]);
        }
        write(&servers[0], rng);

        // Whatever is to expire soon has done so, and nothing is deleted while the data is compared.
        std::thread::sleep(std::time::Duration::from_millis(3));
        servers[0].client().run("CLIENT PAUSE 600000 WRITE");
        servers[1..].iter().for_each(|replica| replica.assert_mirrors(&servers[0]));
        servers[0].client().run("CLIENT UNPAUSE");
        let served = || [0, 1].map(|kind| syncs(&servers[0])[kind] - before[kind]);
        wait_until("all have reconnected", || {
            served().iter().sum::<u64>() >= expected.iter().sum()
        });
        assert_eq!(served(), expected, "full and partial syncs");
        servers[1..].iter().for_each(|replica| replica.follow(&servers[0]));
        totals = [0, 1].map(|kind| totals[kind] + expected[kind]);
    }
    println!("{} full syncs, {} partial", totals[0], totals[1]);
}
