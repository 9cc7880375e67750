//! Reads all of a server's data through ordinary commands, in a form that is
//! equal across mooli, Redis and Valkey whenever their data is.
//!
//! Encodings, iteration order and the times of stream deliveries are left out.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Client, Value};

/// Every key, by database number and name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dump(pub BTreeMap<(u32, Vec<u8>), Record>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// What TYPE answers.
    pub kind: String,
    /// In milliseconds since the epoch.
    pub deadline: Option<i64>,
    /// A hash is a sorted array of `[field, value, deadline]`, a sorted set one of `[member, score]`.
    pub contents: Value,
}

impl Dump {
    /// One line for each key that is not the same on both sides.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let keys: BTreeSet<_> = self.0.keys().chain(other.0.keys()).collect();
        let describe = |key @ (database, name): &(u32, Vec<u8>)| {
            let (left, right) = (self.0.get(key), other.0.get(key));
            let name = name.escape_ascii();
            (left != right).then(|| {
                let (left, right) = (format!("{left:?}"), format!("{right:?}"));
                let common = left.chars().zip(right.chars()).take_while(|(a, b)| a == b).count();
                let near = |text: String| -> String {
                    text.chars().skip(common.saturating_sub(200)).take(400).collect()
                };
                format!("\"{name}\" in db {database}: {} != {}", near(left), near(right))
            })
        };
        keys.into_iter().filter_map(describe).collect()
    }

    #[track_caller]
    pub fn assert_same(&self, other: &Self) {
        let differences = self.differences(other);
        let first: Vec<_> =
            differences.iter().take(5).map(|line| format!("{line:.2000}")).collect();
        assert!(first.is_empty(), "{} keys differ:\n{}", differences.len(), first.join("\n"));
    }
}

/// Dumps every database of an idle server, and leaves the client on database 0.
pub fn dump(client: &mut Client) -> Dump {
    let mut dump = Dump::default();
    let mut database = 0;
    while !client.run(&format!("SELECT {database}")).is_error() {
        for keys in client.run("KEYS *").items().chunks(1000) {
            for (key, record) in keys.iter().zip(read_records(client, keys)) {
                dump.0.insert((database, key.bytes().to_vec()), record);
            }
        }
        database += 1;
    }
    assert_eq!(client.run("SELECT 0"), "OK");
    dump
}

fn read_records(client: &mut Client, keys: &[Value]) -> Vec<Record> {
    let kinds = client.pipeline(keys.iter().map(|key| [b"TYPE", key.bytes()]));
    let deadlines = client.pipeline(keys.iter().map(|key| [b"PEXPIRETIME", key.bytes()]));
    let replies = client.pipeline(keys.iter().zip(&kinds).map(|(key, kind)| query(key, kind)));
    let record = |(index, reply): (usize, Value)| Record {
        kind: kinds[index].text().to_owned(),
        deadline: Some(deadlines[index].integer()).filter(|deadline| *deadline >= 0),
        contents: match kinds[index].text() {
            "hash" => hash(client, &keys[index], &reply),
            "set" => sorted(reply.items().to_vec()),
            "zset" => sorted_set(&reply),
            "stream" => stream(&reply),
            _ => reply,
        },
    };
    replies.into_iter().enumerate().map(record).collect()
}

fn query<'a>(key: &'a Value, kind: &Value) -> Vec<&'a [u8]> {
    let key = key.bytes();
    match kind.text() {
        "string" | "none" => vec![b"GET", key],
        "list" => vec![b"LRANGE", key, b"0", b"-1"],
        "set" => vec![b"SMEMBERS", key],
        "hash" => vec![b"HGETALL", key],
        "zset" => vec![b"ZRANGE", key, b"0", b"-1", b"WITHSCORES"],
        "stream" => vec![b"XINFO", b"STREAM", key, b"FULL", b"COUNT", b"0"],
        other => panic!("cannot dump a {other}"),
    }
}

fn sorted(mut items: Vec<Value>) -> Value {
    items.sort();
    Value::Array(items)
}

fn hash(client: &mut Client, key: &Value, reply: &Value) -> Value {
    let pairs = reply.pairs();
    let count = pairs.len().to_string();
    let mut query = vec![b"HPEXPIRETIME", key.bytes(), b"FIELDS", count.as_bytes()];
    query.extend(pairs.iter().map(|(field, _)| field.bytes()));
    let deadlines = client.call(&query);
    let row = |((field, value), deadline): ((&Value, &Value), &Value)| {
        Value::Array(vec![field.clone(), value.clone(), deadline.clone()])
    };
    sorted(pairs.into_iter().zip(deadlines.items()).map(row).collect())
}

/// Scores are printed anew, because the peers spell some doubles differently.
fn sorted_set(reply: &Value) -> Value {
    let pairs = match reply.items().first() {
        Some(Value::Array(_)) => reply.items().iter().flat_map(Value::pairs).collect(),
        _ => reply.pairs(),
    };
    let row = |(member, score): (&Value, &Value)| {
        let score: f64 = score.text().parse().expect("a score is a number");
        // Adding zero turns -0 into 0: whether the sign survives depends on the encoding.
        Value::Array(vec![member.clone(), Value::Double(format!("{:?}", score + 0.0))])
    };
    Value::Array(pairs.into_iter().map(row).collect())
}

fn stream(info: &Value) -> Value {
    // The third column is the time of delivery.
    let pending =
        |entry: &Value| Value::Array([0, 1, 3].map(|at| entry.items()[at].clone()).into());
    let group = |group: &Value| {
        let mut fields = pick(group, &["name", "last-delivered-id", "entries-read"]);
        fields.push(map_field(group, "pending", pending));
        fields.push(map_field(group, "consumers", |consumer| consumer.field("name").clone()));
        Value::Map(fields)
    };
    let mut fields =
        pick(info, &["last-generated-id", "max-deleted-entry-id", "entries-added", "entries"]);
    fields.push(map_field(info, "groups", group));
    Value::Map(fields)
}

fn pick(map: &Value, names: &[&str]) -> Vec<(Value, Value)> {
    let portable = |value: &Value| if value.is_null() { Value::Null } else { value.clone() };
    names.iter().map(|name| (Value::bulk(name), portable(map.field(name)))).collect()
}

fn map_field(map: &Value, name: &str, each: impl Fn(&Value) -> Value) -> (Value, Value) {
    (Value::bulk(name), Value::Array(map.field(name).items().iter().map(each).collect()))
}
