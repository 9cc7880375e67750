//! When two replies count as the same: always when equal, and otherwise only
//! where Redis itself leaves order, choice or time open.

use std::mem::discriminant;

use mooli_testkit::{Record, Value};

use super::families::RELAYS;

/// How far apart the two servers' clocks may be when they run the same command.
const SLACK_SECONDS: u64 = 60;
/// Deadlines from here on were given as timestamps, and must match exactly.
const ABSOLUTE_SECONDS: i64 = 4_000_000_000;
/// Larger integers in stream reports and dumps are times in milliseconds.
const SMALLEST_TIMESTAMP: i64 = 1_000_000_000_000;

/// Follows one connection, to know which commands an EXEC answers for.
#[derive(Default)]
pub struct Transcript<'a> {
    queued: Vec<&'a [Vec<u8>]>,
}

impl<'a> Transcript<'a> {
    /// The name of the command at fault and the two replies to it, unless they agree.
    pub fn disagreement<'v>(
        &mut self,
        command: &'a [Vec<u8>],
        expected: &'v Value,
        actual: &'v Value,
    ) -> Option<(String, &'v Value, &'v Value)> {
        let name = String::from_utf8_lossy(&command[0]).to_uppercase();
        match (name.as_str(), expected, actual) {
            (_, Value::Simple(status), _) if status == "QUEUED" => self.queued.push(command),
            ("MULTI", Value::Simple(_), _) => self.queued.clear(),
            ("EXEC", Value::Array(expected), Value::Array(actual))
                if expected.len() == actual.len() =>
            {
                let mut replies =
                    std::mem::take(&mut self.queued).into_iter().zip(expected).zip(actual);
                return replies.find_map(|((command, a), b)| self.disagreement(command, a, b));
            }
            ("EVAL", ..)
                if command.len() > 3
                    && RELAYS.iter().any(|relay| relay.as_bytes() == command[1]) =>
            {
                // The arguments follow the keys, of which garbling may have declared some.
                let keys = str::from_utf8(&command[2]).ok().and_then(|count| count.parse().ok());
                if let Some(inner @ [_, ..]) = command[3..].get(keys.unwrap_or(0)..) {
                    return self.disagreement(inner, expected, actual);
                }
            }
            _ => {}
        }
        (expected != actual && !agree(&name, command, expected, actual))
            .then_some((name, expected, actual))
    }
}

fn agree(name: &str, command: &[Vec<u8>], a: &Value, b: &Value) -> bool {
    let has =
        |option: &str| command.iter().any(|word| word.eq_ignore_ascii_case(option.as_bytes()));
    if let (Value::Error(a), Value::Error(b)) = (a, b) {
        // mooli echoes only the start of a long word; a script's location may follow it.
        let (a, b) = (a.split(" script: "), b.split(" script: "));
        let same = |(a, b): (&str, &str)| a == b || b.len() > 128 && a.starts_with(b);
        return a.clone().count() == b.clone().count() && a.zip(b).all(same);
    }
    match name {
        "KEYS" | "SMEMBERS" | "SINTER" | "SUNION" | "SDIFF" | "HKEYS" | "HVALS" => {
            same_in_any_order(a, b, 1)
        }
        "HGETALL" => same_in_any_order(a, b, 2),
        "SCAN" | "SSCAN" => same_scan(a, b, 1),
        "ZSCAN" => same_scan(&with_plain_scores(a), &with_plain_scores(b), 2),
        "HSCAN" => same_scan(a, b, if has("NOVALUES") { 1 } else { 2 }),
        "RANDOMKEY" | "SPOP" | "SRANDMEMBER" | "HRANDFIELD" | "ZRANDMEMBER" => same_shape(a, b),
        "TTL" | "HTTL" => same_but(a, b, &|a, b| close(a, b, 1)),
        "PTTL" | "HPTTL" => same_but(a, b, &|a, b| close(a, b, 1000)),
        "EXPIRETIME" | "HEXPIRETIME" => same_but(a, b, &|a, b| same_deadline(a, b, 1)),
        "PEXPIRETIME" | "HPEXPIRETIME" => same_but(a, b, &|a, b| same_deadline(a, b, 1000)),
        "XPENDING" => without_idle_times(a) == without_idle_times(b),
        "XINFO" => same_but(&without_internals(a), &without_internals(b), &same_timestamp),
        // Whether a stored -0 keeps its sign depends on the encoding that Redis chose.
        _ if name.starts_with('Z') || name.starts_with("BZ") => {
            same_leaves(a, b, &|a, b| *a == "-0" && *b == "0")
        }
        _ if name.starts_with("GEO") && (name.contains("RADIUS") || name.contains("SEARCH")) => {
            !has("ASC") && !has("DESC") && same_in_any_order(a, b, 1)
        }
        _ => false,
    }
}

pub fn same_record(a: &Record, b: &Record) -> bool {
    a.kind == b.kind
        && same_timestamp(a.deadline.unwrap_or(0), b.deadline.unwrap_or(0))
        && same_but(&a.contents, &b.contents, &same_timestamp)
}

fn close(a: i64, b: i64, units_per_second: u64) -> bool {
    a > 0 && b > 0 && a.abs_diff(b) <= SLACK_SECONDS * units_per_second
}

fn same_deadline(a: i64, b: i64, units_per_second: u64) -> bool {
    a == b || a / (units_per_second as i64) < ABSOLUTE_SECONDS && close(a, b, units_per_second)
}

fn same_timestamp(a: i64, b: i64) -> bool {
    a == b || a > SMALLEST_TIMESTAMP && same_deadline(a, b, 1000)
}

/// The elements of any aggregate, a map's flattened.
fn elements(value: &Value) -> Option<Vec<&Value>> {
    match value {
        Value::Array(items) | Value::Set(items) => Some(items.iter().collect()),
        Value::Map(pairs) => Some(pairs.iter().flat_map(|(name, value)| [name, value]).collect()),
        _ => None,
    }
}

/// Compares two trees of one structure leaf by leaf.
fn same_leaves(a: &Value, b: &Value, same_leaf: &dyn Fn(&Value, &Value) -> bool) -> bool {
    discriminant(a) == discriminant(b)
        && match elements(a).zip(elements(b)) {
            Some((a, b)) => {
                a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_leaves(a, b, same_leaf))
            }
            None => a == b || same_leaf(a, b),
        }
}

fn same_but(a: &Value, b: &Value, same_integer: &dyn Fn(i64, i64) -> bool) -> bool {
    same_leaves(a, b, &|a, b| {
        matches!(a, Value::Integer(_)) && same_integer(a.integer(), b.integer())
    })
}

fn same_shape(a: &Value, b: &Value) -> bool {
    same_leaves(a, b, &|a, _| matches!(a, Value::Bulk(_) | Value::Double(_)))
}

fn same_in_any_order(a: &Value, b: &Value, group: usize) -> bool {
    let sorted = |elements: Vec<&Value>| {
        let mut groups: Vec<Vec<Value>> =
            elements.chunks(group).map(|chunk| chunk.iter().copied().cloned().collect()).collect();
        groups.sort();
        groups
    };
    discriminant(a) == discriminant(b)
        && elements(a).zip(elements(b)).is_some_and(|(a, b)| sorted(a) == sorted(b))
}

/// A scan that ends in one call returns everything; where a longer one pauses is the server's choice.
fn same_scan(a: &Value, b: &Value, group: usize) -> bool {
    match (elements(a).as_deref(), elements(b).as_deref()) {
        (Some([a_cursor, a]), Some([b_cursor, b])) => {
            **a_cursor != "0" || **b_cursor != "0" || same_in_any_order(a, b, group)
        }
        _ => false,
    }
}

/// How Redis spells a score in ZSCAN depends on the set's encoding.
fn with_plain_scores(reply: &Value) -> Value {
    let mut reply = reply.clone();
    if let Value::Array(parts) = &mut reply
        && let [_, Value::Array(items)] = &mut parts[..]
    {
        for score in items.iter_mut().skip(1).step_by(2) {
            let number: f64 = score.text().parse().expect("a score");
            *score = Value::bulk((number + 0.0).to_string());
        }
    }
    reply
}

/// Rounds the third column of XPENDING's rows down to a multiple of the slack.
fn without_idle_times(reply: &Value) -> Value {
    let mut reply = reply.clone();
    if let Value::Array(rows) = &mut reply {
        for row in rows {
            if let Value::Array(columns) = row
                && let [_, _, Value::Integer(idle), _] = &mut columns[..]
            {
                *idle /= SLACK_SECONDS as i64 * 1000;
            }
        }
    }
    reply
}

/// Blanks the fields of XINFO that describe Redis' data structure or count from the present,
/// and drops those about stream features that mooli lacks.
fn without_internals(reply: &Value) -> Value {
    let is_kept = |name: &Value| {
        let lacking = ["idmp-", "pids-", "iids-", "nacked-"];
        !matches!(name, Value::Bulk(name) if lacking.iter().any(|start| name.starts_with(start.as_bytes())))
    };
    let blank = |name: &Value, value: &Value| match value {
        Value::Integer(number)
            if ["radix-tree-keys", "radix-tree-nodes", "idle", "inactive"]
                .iter()
                .any(|open| name == open) =>
        {
            Value::Integer((*number).min(0))
        }
        _ => without_internals(value),
    };
    match reply {
        Value::Map(pairs) => {
            let kept = pairs.iter().filter(|(name, _)| is_kept(name));
            Value::Map(kept.map(|(name, value)| (name.clone(), blank(name, value))).collect())
        }
        Value::Array(items) => {
            let names = [&Value::Null].into_iter().chain(items);
            let kept = names.zip(items).filter(|(name, value)| is_kept(name) && is_kept(value));
            Value::Array(kept.map(|(name, value)| blank(name, value)).collect())
        }
        _ => reply.clone(),
    }
}
