//! `SET NX` and `LOCK.ACQUIRE` contend for one lock. It has one holder, and its tokens rise.

use std::sync::atomic::{AtomicI64, Ordering};

use super::{Exclusive, LASTING_TTL_MS};
use crate::link::count;
use crate::stage::Stage;

const CONTENDERS: usize = 4;
const RELEASE: &str =
    "if redis.call('GET', KEYS[1]) == ARGV[1] then return redis.call('DEL', KEYS[1]) end return 0";

pub fn play(stage: &Stage) -> String {
    let (resource, last_token) = (Exclusive::default(), AtomicI64::new(0));
    let turns = stage.crew(CONTENDERS, |owner| {
        let (mut link, mut turns) = (stage.waiting_link(), 0);
        let release = link.load(RELEASE);
        stage.repeat(60, |rng| {
            if rng.u32(..50) == 0 {
                // An owner that dies with the lock, which then has to expire.
                link.call("SET lock:held dead NX PX 20");
                return;
            }
            let native = rng.bool();
            let grant = match native {
                true => call!(link, "LOCK.ACQUIRE lock:held {owner} {LASTING_TTL_MS} WAIT 30000"),
                false => call!(link, "SET lock:held {owner} NX PX {LASTING_TTL_MS}"),
            };
            if grant.is_null() {
                assert!(!native, "a waiter was never given the lock");
                let released = call!(link, "EVALSHA {release} 1 lock:held {owner}");
                return assert_eq!(released, 0, "another's lock was released");
            }
            resource.occupy(|| {
                if native {
                    let previous = last_token.swap(grant.integer(), Ordering::SeqCst);
                    assert!(previous < grant.integer(), "a token did not rise");
                }
                let total = count(&link.call("GET lock:turns"));
                call!(link, "SET lock:turns {}", total + 1);
            });
            turns += 1;
            let released = match rng.bool() {
                true => call!(link, "LOCK.RELEASE lock:held {owner}"),
                false => call!(link, "EVALSHA {release} 1 lock:held {owner}"),
            };
            assert_eq!(released, 1, "the lock was lost while held");
        });
        turns
    });
    let turns: i64 = turns.iter().sum();
    assert_eq!(count(&stage.link().call("GET lock:turns")), turns, "an update was lost");
    format!("{turns} turns")
}
