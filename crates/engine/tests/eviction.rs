//! Eviction and compaction on the real heap.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use mooli_config::Config;
use mooli_engine::client::Endpoints;
use mooli_engine::settings::Rejected;
use mooli_engine::{Engine, Executor, Housekeeper, Origin, Session, Stop};
use mooli_heap::{Heap, used_bytes};
use mooli_resp::{Reply, encode_command};
use mooli_transcript::{FakeClock, render, transcript};

#[global_allocator]
static HEAP: Heap = Heap;

const KB: usize = 1024;
const OOM: &str = "(error) OOM command not allowed when used memory > 'maxmemory'.";

/// One test, because any other thread of the harness would change what the heap reports.
#[test]
fn each_case_in_turn() {
    #[cfg(target_os = "linux")]
    the_process_stays_near_the_limit_when_values_grow();
    every_policy_keeps_to_the_limit_and_to_its_keys();
    keys_in_use_outlive_a_scan_in_another_database();
    volatile_ttl_takes_the_nearest_deadlines();
    a_rare_volatile_key_is_found_before_writes_are_refused();
    lowering_the_limit_leaves_the_work_to_the_housekeeper();
    memory_usage_is_what_the_heap_gave();
    a_huge_victim_pays_for_all_the_room_it_frees();
    compaction_returns_the_pages_of_deleted_keys_and_members();
    compaction_gives_up_on_waste_that_is_not_in_the_data();
    messages_about_evictions_cause_more_only_if_they_go_unread();
    clients_that_have_gone_leave_no_memory_behind();
    threads_that_write_together_keep_to_the_limit();
    evictions_are_logged_and_a_full_server_refuses_only_growth();
}

/// A client of an engine that keeps no log, so that only the data grows.
struct Client<'e> {
    engine: &'e Engine,
    clock: &'e FakeClock,
    executor: Executor<'e>,
    housekeeper: Housekeeper<'e>,
    session: Session,
}

fn with_client(test: impl FnOnce(&mut Client)) {
    let clock = Arc::new(FakeClock::default());
    let engine = Engine::new(Config::default(), clock.clone(), 1);
    test(&mut Client::new(&engine, &clock));
}

impl<'e> Client<'e> {
    fn new(engine: &'e Engine, clock: &'e FakeClock) -> Self {
        let (executor, housekeeper) = (Executor::new(engine), Housekeeper::new(engine));
        let session = Session::internal(engine, Origin::Client);
        Self { engine, clock, executor, housekeeper, session }
    }

    /// Runs a command, with the housekeeper's help if it has to wait.
    fn call(&mut self, command: &str) -> String {
        self.call_words(&command.split_whitespace().map(str::as_bytes).collect::<Vec<_>>())
    }

    fn call_words(&mut self, words: &[&[u8]]) -> String {
        let (mut input, mut reply) = (Vec::new(), Reply::default());
        encode_command(&mut input, words);
        while self.executor.run(&mut self.session, &input, &mut reply, &mut ()).stop
            == Stop::Stalled
        {
            self.housekeeper.tick();
        }
        render(&reply.bytes).remove(0)
    }

    /// Runs commands on a connection of their own, which then reads nothing more.
    fn visit(&mut self, commands: impl IntoIterator<Item = String>) -> Session {
        let visitor = Session::connect(self.engine, Endpoints::default(), Waker::noop().clone());
        let own = std::mem::replace(&mut self.session, visitor);
        for command in ["HELLO 3".into()].into_iter().chain(commands) {
            assert!(!self.call(&command).starts_with("(error)"), "{command}");
        }
        std::mem::replace(&mut self.session, own)
    }

    fn number(&mut self, command: &str) -> usize {
        self.call(command).trim_start_matches("(integer) ").parse().unwrap()
    }

    fn configure(&self, name: &str, value: impl ToString) {
        let edit = |config: &mut Config| {
            config.set(name, value.to_string()).unwrap();
            Ok::<_, Rejected>(())
        };
        self.engine.reconfigure(edit).unwrap();
    }

    fn limit(&self, policy: &str, bytes: usize) -> usize {
        self.configure("maxmemory-policy", policy);
        self.configure("maxmemory", bytes);
        bytes
    }

    fn fill(&mut self, prefix: &str, count: usize, options: &str) {
        let value = "v".repeat(200);
        for index in 0..count {
            assert_eq!(self.call(&format!("SET {prefix}{index} {value} {options}")), "OK");
        }
    }

    fn read(&mut self, prefix: &str, count: usize) {
        (0..count).for_each(|index| _ = self.call(&format!("STRLEN {prefix}{index}")));
    }

    fn survivors(&mut self, prefix: &str, count: usize) -> usize {
        (0..count).map(|index| self.number(&format!("EXISTS {prefix}{index}"))).sum()
    }

    fn wait(&mut self, seconds: u64) {
        self.clock.advance(seconds * 1000);
        self.housekeeper.tick();
    }

    /// Runs the housekeeper until it has nothing to catch up on.
    fn settle(&mut self) {
        assert!((0..1000).any(|_| self.housekeeper.tick() > Duration::from_millis(10)));
    }
}

fn every_policy_keeps_to_the_limit_and_to_its_keys() {
    let volatile = ["volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl"];
    for policy in volatile.into_iter().chain(["allkeys-lru", "allkeys-lfu", "allkeys-random"]) {
        with_client(|client| {
            client.fill("lasting", 500, "");
            let limit = client.limit(policy, used_bytes() + 200 * KB);
            client.fill("passing", 2500, "EX 100");
            assert!(used_bytes().abs_diff(limit) < 16 * KB, "{policy}");
            let untouched = client.survivors("lasting", 500) == 500;
            assert_eq!(untouched, volatile.contains(&policy), "{policy}");
        });
    }
}

fn keys_in_use_outlive_a_scan_in_another_database() {
    for policy in ["allkeys-lru", "allkeys-lfu"] {
        with_client(|client| {
            client.limit(policy, used_bytes() + 600 * KB);
            client.fill("hot", 500, "");
            for round in 0..8 {
                client.wait(1);
                client.read("hot", 500);
                client.call("SELECT 1");
                client.fill(&format!("scan{round}:"), 1000, "");
                client.call("SELECT 0");
            }
            assert_eq!(client.survivors("hot", 500), 500, "{policy}");
        });
    }
}

fn volatile_ttl_takes_the_nearest_deadlines() {
    with_client(|client| {
        client.fill("far", 500, "EX 1000");
        client.fill("near", 1500, "EX 10");
        client.limit("volatile-ttl", used_bytes() - 100 * KB);
        assert_eq!(client.survivors("far", 500), 500);
        assert!(client.survivors("near", 1500) < 1200);
    });
}

fn a_rare_volatile_key_is_found_before_writes_are_refused() {
    with_client(|client| {
        client.fill("lasting", 10_000, "");
        client.fill("passing", 2, "EX 100");
        client.limit("volatile-lru", used_bytes() - 100 * KB);
        assert_eq!(client.call("SET k v"), OOM);
        assert_eq!(client.number("DBSIZE"), 10_000);
        client.call("FLUSHALL ASYNC");
        assert_eq!(client.call("SET k v"), "OK");
    });
}

fn lowering_the_limit_leaves_the_work_to_the_housekeeper() {
    with_client(|client| {
        let empty = used_bytes();
        client.fill("k", 20_000, "");
        let before = used_bytes();
        let limit = client.limit("allkeys-lru", empty + 500 * KB);
        client.fill("more", 1000, "");
        assert!(client.number("DBSIZE") > 18_000 && used_bytes() < before);
        client.settle();
        assert!(used_bytes().abs_diff(limit) < 16 * KB);
    });
}

fn fill_set(client: &mut Client, batches: usize) {
    for batch in 0..batches {
        let members: String = (0..100).map(|index| format!(" {batch:020}:{index:020}")).collect();
        assert_eq!(client.number(&format!("SADD big{members}")), 100);
    }
}

fn memory_usage_is_what_the_heap_gave() {
    with_client(|client| {
        // The first use of a command allocates its statistics and the executor's buffers.
        fill_set(client, 1);
        client.call("DEL big");
        client.wait(1);
        let before = used_bytes();
        fill_set(client, 100);
        let taken = used_bytes() - before;
        for command in ["MEMORY USAGE big SAMPLES 0", "MEMORY USAGE big SAMPLES 5"] {
            let reported = client.number(command);
            assert!(reported.abs_diff(taken) < taken / 50, "{command}: {reported} of {taken}");
        }
    });
}

fn a_huge_victim_pays_for_all_the_room_it_frees() {
    with_client(|client| {
        fill_set(client, 300);
        client.wait(10);
        client.fill("small", 20, "");
        client.limit("allkeys-lru", used_bytes() - 200 * KB);
        assert_eq!(client.call("SET k v"), "OK");
        assert_eq!((client.number("EXISTS big"), client.number("DBSIZE")), (0, 21));
    });
}

fn compaction_returns_the_pages_of_deleted_keys_and_members() {
    with_client(|client| {
        client.configure("active-defrag-ignore-bytes", "256kb");
        client.fill("k", 15_000, "");
        fill_set(client, 500);
        for index in (0..15_000).filter(|index| index % 10 > 0) {
            client.call(&format!("DEL k{index}"));
        }
        client.call("SPOP big 45000");
        mooli_heap::flush_thread_cache();
        assert!(mooli_heap::compactable_bytes() > 3500 * KB);
        let before = mooli_heap::resident_bytes();

        client.settle();
        (0..2).for_each(|_| client.wait(1));
        assert!(mooli_heap::compactable_bytes() < 512 * KB);
        assert!(mooli_heap::resident_bytes() < before - 3500 * KB);
        assert_eq!((client.survivors("k", 15_000), client.number("SCARD big")), (1500, 5000));
    });
}

fn compaction_gives_up_on_waste_that_is_not_in_the_data() {
    with_client(|client| {
        client.configure("active-defrag-ignore-bytes", "256kb");
        let blocks: Vec<_> = (0..20_000).map(|_| Box::new([0_u8; 333])).collect();
        let _pinned: Vec<_> = blocks.into_iter().step_by(10).collect();
        assert!(client.housekeeper.tick() < Duration::from_millis(10));
        client.settle();
    });
}

#[cfg(target_os = "linux")]
fn the_process_stays_near_the_limit_when_values_grow() {
    const DATA_BYTES: usize = 96 << 20;
    let resident = || mooli_heap::process_resident_bytes().unwrap();
    for sizes in [[20 * KB, 100 * KB], [12 * KB, 300 * KB]] {
        with_client(|client| {
            client.configure("active-defrag-ignore-bytes", "256kb");
            client.limit("allkeys-random", used_bytes() + DATA_BYTES);
            let [full, peak] = sizes.map(|size| {
                let value = vec![b'v'; size];
                let store = |index| {
                    let key = format!("{size}:{index}");
                    assert_eq!(client.call_words(&[b"SET", key.as_bytes(), &value]), "OK");
                    resident()
                };
                mooli_heap::release_free_pages();
                (0..DATA_BYTES / size).map(store).max().unwrap()
            });
            assert!(peak < full + DATA_BYTES / 7, "{sizes:?}: from {full} to {peak}");
        });
    }
}

fn tracked_reads(prefix: &str, count: usize) -> impl Iterator<Item = String> {
    let reads = (0..count).map(move |index| format!("GET {prefix}{index}"));
    ["CLIENT TRACKING ON".into()].into_iter().chain(reads)
}

fn messages_about_evictions_cause_more_only_if_they_go_unread() {
    let prefix = "k".repeat(KB);
    let subscription = vec!["SUBSCRIBE __keyevent@0__:evicted".to_owned()];
    for interest in [tracked_reads(&prefix, 300).collect(), subscription] {
        with_client(|client| {
            client.configure("notify-keyspace-events", "Ee");
            client.fill(&prefix, 300, "");
            let _listeners = [(); 10].map(|()| client.visit(interest.clone()));
            client.limit("allkeys-lru", used_bytes() - 40 * KB);
            client.call("PING");
            client.settle();
            let evicted = 300 - client.number("DBSIZE");
            assert!((10..=50).contains(&evicted), "{evicted} under {:.20}", interest[0]);
            (0..3).for_each(|_| client.wait(1));
            assert!(client.number("DBSIZE") < 250);
        });
    }
}

fn clients_that_have_gone_leave_no_memory_behind() {
    const NAMES: usize = 10_000;
    let each = |command: &str| (0..NAMES).map(|index| format!("{command} k{index}")).collect();
    let tracked_then_not = tracked_reads("k", NAMES).chain(["CLIENT TRACKING OFF".into()]);
    let visits: [Vec<_>; 4] = [
        tracked_reads("k", NAMES).collect(),
        tracked_then_not.collect(),
        each("WATCH"),
        each("SUBSCRIBE"),
    ];
    for commands in visits {
        with_client(|client| {
            let (before, last) = (used_bytes(), &commands[NAMES - 1]);
            let mut visitor = client.visit(commands.iter().cloned());
            (0..10).for_each(|_| client.wait(1));
            assert!(used_bytes() > before + NAMES * 50, "{last}");
            visitor.close(client.engine);
            drop(visitor);
            (0..10).for_each(|_| client.wait(1));
            // Each stripe keeps room for a few.
            assert!(used_bytes() < before + 256 * KB, "{last}: {}", used_bytes() - before);
        });
    }
}

fn threads_that_write_together_keep_to_the_limit() {
    with_client(|client| {
        let limit = client.limit("allkeys-lru", used_bytes() + 1000 * KB);
        let (engine, clock) = (client.engine, client.clock);
        std::thread::scope(|scope| {
            for prefix in ["a", "b", "c"] {
                scope.spawn(move || Client::new(engine, clock).fill(prefix, 5000, ""));
            }
        });
        assert!(used_bytes().abs_diff(limit) < 400 * KB);
        assert!(client.number("DBSIZE") > 2000);
    });
}

fn evictions_are_logged_and_a_full_server_refuses_only_growth() {
    transcript(
        r#"
        > MSET a 1 b 2
        OK
        > SET passing 3 PXAT 1800000000000
        OK
        watcher> WATCH passing
        OK
        queued> MULTI
        OK
        queued> INCR a
        QUEUED
        @ effects
        MSET a 1 b 2
        SET passing 3 PXAT 1800000000000
        @ config maxmemory-policy volatile-random
        @ config maxmemory 1
        @ sweep
        @ effects
        DEL passing
        watcher> MULTI
        OK
        watcher> EXEC
        (nil array)
        queued> EXEC
        (error) EXECABORT Transaction discarded because of: OOM command not allowed ...
        > SET c 4
        (error) OOM command not allowed when used memory > 'maxmemory'.
        > MULTI
        OK
        > GET a
        QUEUED
        > DEL b
        QUEUED
        > EXEC
        ["1", ...1]
        @ config maxmemory 0
        > SET c 4
        OK
        "#,
    );
}
