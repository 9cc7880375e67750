//! Limiters, locks and caching, with many connections on several workers and across restarts.

#[path = "../../examples/patterns.rs"]
#[expect(dead_code, reason = "the example has a main of its own")]
mod example;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use mooli_testkit::{Client, Server};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

fn start() -> Server {
    crate::start(&["--io-threads", "4"])
}

/// Sends one command from each of `count` connections before reading any reply.
fn crowd(server: &Server, count: usize, command: &str) -> Vec<Client> {
    let mut clients: Vec<_> = (0..count).map(|_| server.client()).collect();
    let words: Vec<_> = command.split(' ').collect();
    clients.iter_mut().for_each(|client| client.send(&words));
    clients
}

#[test]
fn two_hundred_clients_get_exactly_the_limit() {
    let server = start();
    for (command, admitted) in [
        ("LIMIT.FIXED f 77 3600000", 1),
        ("LIMIT.SLIDING s 77 3600000", 1),
        ("LIMIT.BUCKET b 77 0.0001", 1),
        ("CL.THROTTLE t 76 1 3600", 0),
    ] {
        let replies = crowd(&server, 200, command).into_iter().map(|mut client| client.read());
        let count = replies.filter(|reply| reply.items()[0].integer() == admitted).count();
        assert_eq!(count, 77, "{command}");
    }
}

#[test]
fn a_thousand_readers_cause_one_query() {
    let files = Resource::Nofile;
    let limit = getrlimit(files);
    setrlimit(files, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let server = start();
    let mut readers = crowd(&server, 1000, "CACHE.GET k 60000 WAIT 60000");
    server.client().await_blocked(999);
    let queries = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for reader in &mut readers {
            scope.spawn(|| match reader.read().items() {
                [status, value, token] if token.is_null() => {
                    assert_eq!((status.text(), value.text()), ("hit", "row"));
                }
                reply => {
                    queries.fetch_add(1, Ordering::Relaxed);
                    let refill = format!("CACHE.SET k {} row 60000", reply[2].integer());
                    assert_eq!(reader.run(&refill).integer(), 1);
                }
            });
        }
    });
    assert_eq!(queries.into_inner(), 1);
}

#[test]
fn a_dead_refiller_and_a_dead_lock_holder_are_replaced() {
    let server = start();
    let first = server.client().run("CACHE.GET k 100").items()[2].integer();
    assert!(server.client().run("CACHE.GET k 100 WAIT 20000").items()[2].integer() > first);
    let first = server.client().run("LOCK.ACQUIRE l dead 100").integer();
    assert!(server.client().run("LOCK.ACQUIRE l next 100 WAIT 20000").integer() > first);
}

#[test]
fn tokens_and_stale_marks_outlive_restarts() {
    let mut server = start();
    let mut client = server.client();
    let token = client.run("CACHE.GET k 60000").items()[2].integer();
    assert_eq!(client.run(&format!("CACHE.SET k {token} old 1 STALE 600000")).integer(), 1);
    std::thread::sleep(Duration::from_millis(2));
    let mut last = token;
    for step in ["PING", "SAVE", "PING"] {
        server.client().run(step);
        server.kill();
        server.restart();
        let mut client = server.client();
        let reply = client.run("CACHE.GET k 60000");
        assert_eq!(reply.items()[0].text(), "stale", "after {step}");
        // Above the ceiling that was logged, and so above whatever the old clock could have given.
        let token = reply.items()[2].integer();
        assert!(token > last + 1_000_000, "after {step}");
        last = token;
    }
}

#[test]
fn the_rust_example_checks_out() {
    let server = start();
    example::run(&format!("redis://127.0.0.1:{}", server.port())).unwrap();
}
