//! Jobs through producers, BLMOVE chains, scripts and blocked consumers on four workers,
//! while other consumers come and go. `MOOLI_JOBS` sets how many each producer sends.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use mooli_testkit::{Client, Server, setting, wait_until};

use crate::start;

const PRODUCERS: usize = 3;
/// Moves a job between lists that it does not declare.
const FORWARD: &str = "local job = redis.call('LPOP', 'stage:' .. ARGV[1]) \
    if job then redis.call('RPUSH', 'stage:' .. ARGV[1] + 1, job) end";

fn produce(mut client: Client, producer: usize, jobs: usize) {
    for number in 0..jobs {
        let job = format!("{producer}:{number}");
        match number % 3 {
            0 => client.call(&["RPUSH", "stage:0", &job]),
            1 => {
                client.call(&["EVAL", "return redis.call('RPUSH', 'stage:0', ARGV[1])", "0", &job])
            }
            _ => client
                .pipeline([
                    vec!["MULTI"],
                    vec!["RPUSH", "stage:1", &job],
                    vec!["INCR", "sent"],
                    vec!["EXEC"],
                ])
                .remove(3),
        };
    }
}

/// Blocks without a timeout, so that a missed wake-up strands a job for good.
fn repeat(mut client: Client, command: &str) -> Vec<String> {
    let replies =
        std::iter::repeat_with(|| client.run(command)).take_while(|reply| !reply.is_null());
    replies
        .filter(|_| command.starts_with("BLPOP"))
        .map(|reply| reply.items()[1].text().to_owned())
        .collect()
}

/// BLMOVE leaves its job in a list, so not even a dropped connection may lose one.
fn come_and_go(server: &Server, seed: u64, done: &AtomicBool) {
    let (mut rng, mut scripts) = (fastrand::Rng::with_seed(seed), server.client());
    while !done.load(Ordering::Relaxed) {
        let stage = rng.u8(..3);
        let (from, to) = (format!("stage:{stage}"), format!("stage:{}", stage + 1));
        let mut fickle = server.client();
        fickle.send(&["BLMOVE", &from, &to, "LEFT", "RIGHT", ["0", "0.001"][rng.usize(..2)]]);
        assert!(scripts.call(&["EVAL", FORWARD, "0", &rng.u8(..3).to_string()]).is_null());
    }
}

#[test]
fn no_job_is_lost_duplicated_or_stranded() {
    let jobs = setting("MOOLI_JOBS", 1500) as usize;
    let (server, done) = (&start(&["--io-threads", "4"]), &AtomicBool::new(false));
    let commands = [
        "BLMOVE stage:0 stage:1 LEFT RIGHT 0",
        "BLMOVE stage:1 stage:2 LEFT RIGHT 0",
        "BRPOPLPUSH stage:2 stage:3 0",
        "BLPOP unused stage:3 0",
    ];
    let received: Vec<_> = thread::scope(|scope| {
        let steady = commands
            .repeat(2)
            .into_iter()
            .map(|command| scope.spawn(move || repeat(server.client(), command)));
        let steady: Vec<_> = steady.collect();
        let fickle = [1, 2].map(|seed| scope.spawn(move || come_and_go(server, seed, done)));
        let producers: [_; PRODUCERS] = std::array::from_fn(|number| {
            scope.spawn(move || produce(server.client(), number, jobs))
        });
        producers.into_iter().for_each(|thread| thread.join().unwrap());
        done.store(true, Ordering::Relaxed);
        fickle.into_iter().for_each(|thread| thread.join().unwrap());

        let mut admin = server.client();
        wait_until("the lists are empty", || {
            admin.run("EXISTS stage:0 stage:1 stage:2 stage:3").integer() == 0
        });
        while !steady.iter().all(|thread| thread.is_finished()) {
            for line in admin.run("CLIENT LIST").text().to_owned().lines() {
                admin.call(&["CLIENT", "UNBLOCK", &line[3..line.find(' ').unwrap()]]);
            }
        }
        steady.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert_eq!(received.len(), PRODUCERS * jobs);
    assert_eq!(received.iter().collect::<BTreeSet<_>>().len(), received.len());
}
