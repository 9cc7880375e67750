//! Each kind of rate limiter, offered more than it may admit. None admits more, and none stays shut.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use crate::link::Link;
use crate::stage::Stage;

const CALLERS: usize = 2;
const LIMIT: i64 = 5;
const WINDOW_MS: i64 = 250;
const PER_SECOND: i64 = LIMIT * 1000 / WINDOW_MS;
/// For rounding to milliseconds, and for the server's clock being slewed.
const SLACK_MS: i64 = 5;
/// How many admissions each new one is compared with.
const REMEMBERED: usize = 100;

const BUCKET: &str = "
    local capacity, rate = tonumber(ARGV[1]), tonumber(ARGV[2])
    local time = redis.call('TIME')
    local now = time[1] * 1000 + math.floor(time[2] / 1000)
    local state = redis.call('HMGET', KEYS[1], 'tokens', 'at')
    local refill = (now - (tonumber(state[2]) or now)) * rate / 1000
    local tokens = math.min(capacity, (tonumber(state[1]) or capacity) + refill)
    local admitted = tokens >= 1 and 1 or 0
    redis.call('HSET', KEYS[1], 'tokens', tokens - admitted, 'at', now)
    redis.call('PEXPIRE', KEYS[1], capacity * 1000 / rate)
    return admitted";

#[derive(Clone, Copy, Debug)]
enum Limiter {
    Fixed,
    Sliding,
    Bucket,
    NativeFixed,
    NativeSliding,
    NativeBucket,
}

use Limiter::*;

const LIMITERS: [Limiter; 6] = [Fixed, Sliding, Bucket, NativeFixed, NativeSliding, NativeBucket];

impl Limiter {
    fn admits(self, link: &mut Link, script: &str) -> bool {
        let key = format!("limit:{self:?}");
        let mut native =
            |name, amount| call!(link, "{name} {key} {LIMIT} {amount}").items()[0] == 1;
        match self {
            NativeFixed => native("LIMIT.FIXED", WINDOW_MS),
            NativeSliding => native("LIMIT.SLIDING", WINDOW_MS),
            NativeBucket => native("LIMIT.BUCKET", PER_SECOND),
            Bucket => call!(link, "EVALSHA {script} 1 {key} {LIMIT} {PER_SECOND}") == 1,
            Sliding => admit_to_log(link, &key),
            Fixed => {
                let expire = format!("PEXPIRE {key} {WINDOW_MS} NX");
                link.transaction([&format!("INCR {key}"), &expire])[0].integer() <= LIMIT
            }
        }
    }

    /// The most that it may admit in this long.
    fn allowance(self, span_ms: i64) -> i64 {
        match self {
            Fixed | NativeFixed => LIMIT * (span_ms / WINDOW_MS + 2),
            NativeSliding => LIMIT * (span_ms / WINDOW_MS + 1),
            // A caller that is held up logs its request at a time that may have left the window.
            Sliding => LIMIT + (LIMIT + CALLERS as i64) * (span_ms / WINDOW_MS),
            Bucket | NativeBucket => LIMIT + span_ms * PER_SECOND / 1000,
        }
    }
}

fn admit_to_log(link: &mut Link, key: &str) -> bool {
    let now = SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970").as_millis() as i64;
    let request = fastrand::u64(..);
    let [_, _, logged, _] = link.transaction([
        &format!("ZREMRANGEBYSCORE {key} -inf {}", now - WINDOW_MS),
        &format!("ZADD {key} {now} {request}"),
        &format!("ZCARD {key}"),
        &format!("PEXPIRE {key} {WINDOW_MS}"),
    ]);
    if logged.integer() > LIMIT {
        call!(link, "ZREM {key} {request}");
    }
    logged.integer() <= LIMIT
}

/// When the latest admitted requests were sent, newest first, and how many there have been.
#[derive(Default)]
struct Admissions(VecDeque<Instant>, u64);

impl Admissions {
    /// Each was decided between its sending and now, however long the network took.
    fn add(&mut self, limiter: Limiter, sent: Instant) {
        self.0.truncate(REMEMBERED);
        self.0.push_front(sent);
        self.1 += 1;
        let (now, mut earliest) = (Instant::now(), sent);
        for (sent, admitted) in self.0.iter().zip(1..) {
            earliest = earliest.min(*sent);
            let span_ms = (now - earliest).as_millis() as i64;
            let allowance = limiter.allowance(span_ms + SLACK_MS);
            assert!(admitted <= allowance, "{limiter:?} admitted {admitted} in {span_ms} ms");
        }
    }
}

pub fn play(stage: &Stage) -> String {
    let admissions = LIMITERS.map(|_| Mutex::new(Admissions::default()));
    let script = stage.link().load(BUCKET);
    let offered = stage.crew(CALLERS, |_| {
        let mut link = stage.link();
        stage.repeat(60, |_| {
            for (limiter, admissions) in LIMITERS.into_iter().zip(&admissions) {
                let sent = Instant::now();
                if limiter.admits(&mut link, &script) {
                    admissions.lock().unwrap().add(limiter, sent);
                }
            }
        })
    });
    thread::sleep(Duration::from_millis((WINDOW_MS + SLACK_MS) as u64));
    for limiter in LIMITERS {
        assert!(limiter.admits(&mut stage.link(), &script), "{limiter:?} stays shut");
    }
    let admitted = admissions.map(|admissions| admissions.into_inner().unwrap().1);
    format!("{} requests to each, admitted {admitted:?}", offered.iter().sum::<u64>())
}
