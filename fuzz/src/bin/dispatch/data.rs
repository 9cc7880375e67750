//! The values that keys start with, and what is compared of them at the end.

use mooli_fuzz::Value;
use mooli_fuzz::engine::{check_payload, inspect};
use mooli_transcript::Rig;

use crate::words::KEYS;

/// Inline commands that give one of the [`KEYS`] about `size` elements.
pub fn filling(key: &str, size: usize) -> String {
    let each = |item: &dyn Fn(usize) -> String| (1..=size).map(item).collect::<String>();
    let members = || each(&|n| format!(" m{n}"));
    match key.trim_end_matches('2') {
        "string" => format!("SET {key} {}\n", "abc".repeat(size)),
        "number" => format!("SET {key} {size} PX 5000\n"),
        "hash" => {
            let fields = each(&|n| format!(" m{n} {n}"));
            let deadline = if size.is_multiple_of(2) { "m2" } else { "none" };
            format!("HSET {key}{fields}\nHPEXPIRE {key} 100 FIELDS 1 {deadline}\n")
        }
        "list" => format!("RPUSH {key}{0} {1}{0}\n", members(), "x".repeat(size * 30)),
        "set" => format!("SADD {key}{}\n", members()),
        "numbers" => format!("SADD {key}{}\n", each(&|n| format!(" {n}"))),
        "zset" => format!("ZADD {key}{}\n", each(&|n| format!(" {} m{n}", n / 2))),
        "geo" => format!("GEOADD {key}{}\n", each(&|n| format!(" 13.{n} 38.{} m{n}", n % 7))),
        "sketch" => format!("PFADD {key}{}\n", members()),
        "stream" => {
            each(&|n| format!("XADD {key} {n}-1 m{} {n}\n", n / 3))
                + &format!(
                    "XGROUP CREATE {key} g 0\nXREADGROUP GROUP g c COUNT 3 STREAMS {key} >\n"
                )
        }
        _ => String::new(),
    }
}

pub fn is_known(word: &[u8]) -> bool {
    KEYS.iter().any(|key| key.as_bytes() == word.strip_suffix(b"2").unwrap_or(word))
}

/// Leaves out of `XINFO` what a replica need not share with its primary.
fn replicated(value: &Value) -> Value {
    const LOCAL: [&[u8]; 4] =
        [b"seen-time", b"active-time", b"radix-tree-keys", b"radix-tree-nodes"];
    match value {
        Value::Map(_) => {
            let shared = value.pairs().iter().filter(|[name, _]| !LOCAL.contains(&name.bytes()));
            Value::Map(shared.flatten().map(replicated).collect())
        }
        Value::Array(items) => Value::Array(items.iter().map(replicated).collect()),
        other => other.clone(),
    }
}

/// Panics unless every value could be loaded from a snapshot, and `copy` agrees on what
/// [`Rig::check_replay`] leaves out: libraries, and the lag and delivery times of streams.
pub fn check_details(original: &Rig, copy: &Rig) {
    assert_eq!(*original.engine.libraries.lock(), *copy.engine.libraries.lock());
    for db in 0..original.engine.databases {
        for key in inspect(original, db, &[b"KEYS", b"*"]).items().iter().map(Value::bytes) {
            let payload = inspect(original, db, &[b"DUMP", key]);
            if check_payload(payload.bytes()).kind().name() == "stream" {
                let words = [b"XINFO", &b"STREAM"[..], key, b"FULL", b"COUNT", b"9"];
                let [one, other] =
                    [original, copy].map(|rig| replicated(&inspect(rig, db, &words)));
                assert_eq!(one, other);
            }
        }
    }
}
