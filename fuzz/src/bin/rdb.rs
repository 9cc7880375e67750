//! Snapshots and RESTORE payloads. Whatever is accepted must survive being written out again, and
//! being used.

#![no_main]

use mooli_collections::Record;
use mooli_collections::stream::NodeLimits;
use mooli_fuzz::engine::{call, check_payload, sealed, with_shared_rig};
use mooli_fuzz::{Value, promptly};
use mooli_rdb::payload::{Payload, dump};
use mooli_rdb::{Batch, Error, Fault, Reader};

/// In these commands, `_` is the first name in the latest list that was replied.
fn uses(kind: &str) -> &'static str {
    match kind {
        "string" => "INCR k,APPEND k 1,BITCOUNT k",
        "list" => "LRANGE k 0 -1,LINSERT k AFTER _ x,LSET k -1 y,LREM k -2 _,LTRIM k 1 -2,RPOP k 2",
        "set" => "SMEMBERS k,SREM k _,SADD k 70000,SRANDMEMBER k -2,SADD k x,SPOP k 2",
        "hash" => {
            "HKEYS k,HINCRBY k _ 1,HPTTL k FIELDS 1 _,HPERSIST k FIELDS 1 _,HSET k f v,\
             HEXPIRE k 9 FIELDS 1 f,HDEL k _,HGETALL k"
        }
        "zset" => "ZRANGE k 0 -1,ZINCRBY k 1 _,ZRANK k _,ZCOUNT k -inf (1,ZADD k 0 x,ZPOPMAX k 2",
        _ => {
            "XINFO STREAM k FULL,XREVRANGE k + -,XINFO GROUPS k,XINFO CONSUMERS k _,\
             XPENDING k _ - + 9,XREADGROUP GROUP _ c COUNT 1 STREAMS k >,XAUTOCLAIM k _ c 0 0,\
             XADD k * f v,XREADGROUP GROUP _ c STREAMS k >,XREADGROUP GROUP _ c STREAMS k 0,\
             XTRIM k MAXLEN 2 DELREF,XINFO GROUPS k,XGROUP DELCONSUMER k _ c"
        }
    }
}

fn exercise(kind: &str, payload: &[u8]) {
    with_shared_rig(|rig| {
        call(rig, &[b"RESTORE", b"k", b"0", payload]).ok().expect("what decodes is restored");
        let mut name = Vec::new();
        for command in uses(kind).split(',') {
            let words = command.split_whitespace().map(str::as_bytes);
            let reply =
                call(rig, &Vec::from_iter(words.map(|it| if it == b"_" { &name } else { it })));
            let first = reply.items().first().unwrap_or(&Value::Nil);
            if let (Value::Bulk(found), _) | (_, Value::Bulk(found)) = (first, first.field("name"))
            {
                name = found.clone();
            }
        }
        if let Value::Bulk(payload) = call(rig, &[b"DUMP", b"k"]) {
            check_payload(&payload);
        }
        call(rig, &[b"DEL", b"k"]);
    });
}

fn rewrite(record: &Record) {
    let written = dump(record);
    // Members may come out in another order.
    assert_eq!(dump(&check_payload(&written)).len(), written.len());
}

fn snapshot(bytes: &[u8]) -> Result<(), Error> {
    let (mut reader, mut batch) = (Reader::new(bytes)?, Batch::default());
    while reader.fill(&mut batch)? {
        let outcome = batch.decode(NodeLimits::default(), |entry| {
            rewrite(&entry.record);
            Ok(())
        });
        let ran_out = matches!(outcome, Err(Error::Rejected { fault: Fault::Truncated, .. }));
        assert!(!ran_out, "skipping and decoding agree on where an item ends");
        outcome?;
    }
    Ok(())
}

fn run(bytes: &[u8]) {
    let _ = snapshot(bytes);
    let mut used = false;
    for (version, magic) in [(14, b"REDIS0014"), (80, b"VALKEY080")] {
        if let [kind, value @ ..] = bytes {
            let _ = snapshot(&[magic, &[*kind, 1, b'k'][..], value, &[0xff], &[0; 8]].concat());
        }
        let sealed = sealed(bytes, version);
        let payload = Payload::verify(&sealed).expect("the checksum was just made");
        let _ = payload.functions();
        if !used && let Ok(record) = payload.record(b"key", None, NodeLimits::default()) {
            used = true;
            exercise(record.kind().name(), &sealed);
        }
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| promptly(|| run(bytes)));
