//! Data sets whose size is measured, shaped as applications write them.
//!
//! Identifiers and values are drawn anew for each element, so they are no more compressible
//! than real ones. Collections grow by one command for each element.

use std::fmt;
use std::ops::RangeInclusive;

use fastrand::{Rng, u64 as number};

const K: u64 = 1000;
const M: u64 = K * K;
/// A Unix time in microseconds, around which the data sets were written.
const NOW_US: u64 = 1_790_000_000 * M;

/// Data sets of one kind. Each kind weighs the same in the mean, however many rows it has.
pub struct Kind {
    pub name: &'static str,
    pub rows: &'static [Footprint],
}

/// A row of the memory table: resident bytes for each call of `write`.
pub struct Footprint {
    pub name: &'static str,
    /// The least ratio to the better peer that mooli aims for.
    pub target: f64,
    keys: u64,
    per_key: RangeInclusive<u64>,
    /// Commands separated by `;`, for a key's number and an element's.
    write: fn(u64, u64) -> String,
}

impl Footprint {
    const fn target(self, target: f64) -> Self {
        Self { target, ..self }
    }

    /// What each key or element is written with: the same at every call.
    pub fn operations(&self) -> impl Iterator<Item = String> {
        fastrand::seed(1);
        let mut lengths = Rng::with_seed(2);
        (0..self.keys).flat_map(move |key| {
            (0..lengths.u64(self.per_key.clone())).map(move |index| (self.write)(key, index))
        })
    }
}

impl fmt::Display for Footprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { keys, per_key, .. } = self;
        let first = self.operations().next().unwrap_or_default();
        match (*per_key.start(), *per_key.end()) {
            (1, 1) => write!(f, "{keys} keys like: {first:.200}"),
            (least, most) if least == most => write!(f, "{keys} keys, {most} times: {first:.200}"),
            (least, most) => write!(f, "{keys} keys, {least} to {most} times: {first:.200}"),
        }
    }
}

const fn keys(name: &'static str, keys: u64, write: fn(u64, u64) -> String) -> Footprint {
    elements(name, keys, 1..=1, write)
}

const fn elements(
    name: &'static str,
    keys: u64,
    per_key: RangeInclusive<u64>,
    write: fn(u64, u64) -> String,
) -> Footprint {
    Footprint { name, target: 1.0, keys, per_key, write }
}

#[rustfmt::skip]
pub const KINDS: &[Kind] = &[
    Kind { name: "Short strings", rows: &[
        keys("string-16B", M, |key, _| format!("SET key:{key:012} {}", text(16))).target(1.4),
        keys("string-32B", M, |key, _| format!("SET user:{key}:token {}", text(32))),
    ] },
    Kind { name: "Short strings with a TTL", rows: &[
        keys("string-16B-ttl", M, |key, _| {
            format!("SET key:{key:012} {} EX {}", text(16), number(3600..7200))
        }).target(1.8),
        keys("string-32B-ttl", M, |key, _| format!("SET user:{key}:token {} EX 3600", text(32))),
    ] },
    Kind { name: "Counters", rows: &[
        keys("counter", M, |key, _| format!("INCRBY key:{key:012} {}", number(100 * K..M))),
        keys("counter-ttl", M, |key, _| {
            format!("INCRBY rate:user:{key} {}; EXPIRE rate:user:{key} 3600", number(1..100))
        }),
    ] },
    Kind { name: "Sessions", rows: &[
        keys("session", M / 2, |_, _| format!("SETEX session:{} 3600 {}", text(32), text(200))),
    ] },
    Kind { name: "Small hashes", rows: &[
        keys("small-hash", M / 2, |key, _| format!(
            "HSET key:{key:012} name {} email {} age {} city {} visits {}",
            text(12), text(20), number(18..100), text(8), number(K..10 * K),
        )).target(1.5),
        keys("hash-20", 100 * K, |key, _| format!("HSET user:{key} {}", profile())),
        elements("hash-100", 10 * K, 100..=100, |key, _| {
            format!("HSET inventory:{key} item:{} {}", number(..M), number(1..K))
        }),
    ] },
    Kind { name: "Large hashes", rows: &[
        elements("hash-field", 1, M..=M, |_, index| format!("HSET hash who:{index:012} {}", text(16))),
        elements("hash-5000", 200, K..=9 * K, |key, _| {
            format!("HSET seen:{key} {} {}", user_id(), NOW_US / M - number(..M))
        }),
    ] },
    Kind { name: "Sets", rows: &[
        keys("small-set", M / 2, |key, _| format!("SADD key:{key:012} {}", words(5, 8))),
        elements("set-ids-100", 20 * K, 10..=200, |key, _| format!("SADD following:{key} {}", user_id())),
        elements("set-ids-10000", 100, K..=19 * K, |key, _| format!("SADD followers:{key} {}", user_id())),
        elements("set-member", 1, M..=M, |_, index| format!("SADD set who:{index:012}")),
    ] },
    Kind { name: "Leaderboards", rows: &[
        elements("board-100", 10 * K, 100..=100, |key, _| {
            format!("ZADD board:{key} {} player:{}", number(..100 * K), user_id())
        }),
        elements("board-100-ids", 10 * K, 100..=100, |key, _| {
            format!("ZADD board:{key} {} {}", number(..100 * K), user_id())
        }),
        elements("board-1000", K, K..=K, |key, _| {
            format!("ZADD board:{key} {} player:{}", number(..100 * K), user_id())
        }),
        elements("zset-member", 1, M..=M, |_, index| {
            format!("ZADD board {} who:{index:012}", number(M..10 * M))
        }).target(1.5),
    ] },
    Kind { name: "Sliding logs", rows: &[
        // As in examples/rate_limits.py: a random token, at a fraction of a millisecond.
        elements("log-tokens", 20 * K, 10..=100, |key, index| {
            log_request(key, request_us(index) as f64 / 1e3, hex(16))
        }),
        elements("log-uuids", 20 * K, 10..=100, |key, index| log_request(key, request_us(index), uuid())),
        elements("log-times", 20 * K, 10..=100, |key, index| {
            let ms = request_us(index) / K;
            log_request(key, ms, ms)
        }),
    ] },
    Kind { name: "Streams", rows: &[
        elements("stream-entry", 1, M..=M, |_, _| {
            format!("XADD events * sensor {} value {}.{}", number(K..10 * K), number(10..100), number(..10))
        }).target(1.5),
        elements("stream-entry-32B", 1, M..=M, |_, _| format!("XADD events * job {}", text(32))),
    ] },
];

/// Rows that are not part of the mean.
#[rustfmt::skip]
pub const OTHERS: &[Footprint] = &[
    keys("string-100B", M, |key, _| format!("SET key:{key:012} {}", text(100))),
    keys("string-1KB", M / 5, |key, _| format!("SET key:{key:012} {}", text(1024))),
    keys("small-zset", M / 2, |key, _| {
        let entry = || format!("{} {}", number(100..K), text(8));
        format!("ZADD key:{key:012} {} {} {}", entry(), entry(), entry())
    }),
    keys("small-list", M / 2, |key, _| format!("RPUSH key:{key:012} {}", words(5, 16))),
    elements("list-300", 5 * K, 100..=500, |key, _| format!("LPUSH feed:{key} {}", text(24))),
    elements("list-element", 1, M..=M, |_, _| format!("RPUSH list {}", text(16))),
];

pub fn rows() -> impl Iterator<Item = &'static Footprint> {
    KINDS.iter().flat_map(|kind| kind.rows).chain(OTHERS)
}

fn text(len: usize) -> String {
    std::iter::repeat_with(fastrand::alphanumeric).take(len).collect()
}

fn words(count: usize, len: usize) -> String {
    std::iter::repeat_with(|| text(len)).take(count).collect::<Vec<_>>().join(" ")
}

fn hex(len: usize) -> String {
    std::iter::repeat_with(|| fastrand::digit(16)).take(len).collect()
}

fn uuid() -> String {
    [8, 4, 4, 4, 12].map(hex).join("-")
}

fn user_id() -> u64 {
    number(1..50 * M)
}

/// When a client's request of this number came, at about two a second.
fn request_us(index: u64) -> u64 {
    NOW_US + index * 500 * K + number(..500 * K)
}

fn log_request(key: u64, time: impl fmt::Display, member: impl fmt::Display) -> String {
    format!("ZADD limit:user:{key} {time} {member}; EXPIRE limit:user:{key} 3600")
}

/// The twenty fields of an account.
fn profile() -> String {
    let word = || text(fastrand::usize(4..12));
    let time = || (NOW_US / M - number(..100 * M)).to_string();
    let fields = [
        ("id", uuid()),
        ("username", word()),
        ("first_name", word()),
        ("last_name", word()),
        ("email", format!("{}@{}.com", word(), word())),
        ("phone", format!("+1{}", number(2000 * M..9999 * M))),
        ("country", text(2)),
        ("city", word()),
        ("postcode", text(6)),
        ("locale", text(5)),
        ("avatar", format!("/images/{}.png", hex(16))),
        ("plan", text(4)),
        ("balance", format!("{}.{:02}", number(..10 * K), number(..100))),
        ("verified", number(..2).to_string()),
        ("logins", number(..K).to_string()),
        ("followers", number(..10 * K).to_string()),
        ("following", number(..K).to_string()),
        ("created_at", time()),
        ("updated_at", time()),
        ("last_seen", time()),
    ];
    fields.map(|(name, value)| format!("{name} {value}")).join(" ")
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_server_gets_the_same_data_and_its_values_differ() {
        for row in rows() {
            let [first, second] = [(); 2].map(|()| row.operations().take(50).collect::<Vec<_>>());
            assert_eq!(first, second, "{}", row.name);
            assert_eq!(first.iter().collect::<HashSet<_>>().len(), 50, "{}", row.name);
        }
    }
}
