//! Prints replies as redis-cli does.

use crate::client::{Value, keyword};

/// Whether `command` answers with a report for people to read, which is never quoted.
pub fn is_report(command: &[Vec<u8>]) -> bool {
    matches!(
        (keyword(command, 0).as_str(), keyword(command, 1).as_str()),
        ("info" | "lolwut", _)
            | ("client", "list" | "info")
            | ("cluster", "nodes" | "info")
            | ("memory", "malloc-stats" | "doctor")
            | ("latency", "graph" | "doctor")
    )
}

/// The bytes of a reply, one element to a line.
pub fn raw(value: &Value) -> Vec<u8> {
    match value {
        Value::Error(message) => format!("{message}\n").into(),
        Value::Integer(number) => number.to_string().into(),
        Value::Boolean(truth) => format!("({truth})").into(),
        Value::Array(items) | Value::Push(items) | Value::Set(items) => {
            Vec::from_iter(items.iter().map(raw)).join(&b'\n')
        }
        Value::Map(_) => {
            let lines = value.pairs().iter().map(|pair| pair.each_ref().map(raw).join(&b' '));
            Vec::from_iter(lines).join(&b'\n')
        }
        _ => value.bytes().to_vec(),
    }
}

/// A reply with its types named, its strings quoted and its elements numbered.
pub fn annotated(value: &Value, quote: fn(&[u8]) -> String) -> String {
    indented(value, quote, 0)
}

fn indented(value: &Value, quote: fn(&[u8]) -> String, indent: usize) -> String {
    let (mark, kind, stride) = match value {
        Value::Nil => return "(nil)".into(),
        Value::Status(_) | Value::Verbatim(_) => return value.text().into(),
        Value::Error(message) => return format!("(error) {message}"),
        Value::Integer(number) => return format!("(integer) {number}"),
        Value::Double(_) => return format!("(double) {}", value.text()),
        Value::BigNumber(_) => return format!("(big number) {}", value.text()),
        Value::Boolean(truth) => return format!("({truth})"),
        Value::Bulk(bytes) => return quote(bytes),
        Value::Array(_) | Value::Push(_) => (')', "array", 1),
        Value::Set(_) => ('~', "set", 1),
        Value::Map(_) => ('#', "hash", 2),
    };
    if value.items().is_empty() {
        return format!("(empty {kind})");
    }
    let width = (value.items().len() / stride).to_string().len();
    let inner = indent + width + 2;
    let lines = value.items().chunks(stride).zip(1..).map(|(entry, number)| {
        let mut line = format!("{number:width$}{mark} {}", indented(&entry[0], quote, inner));
        if let Some(mapped) = entry.get(1) {
            let gap = if spans_lines(mapped) { new_line(inner) } else { String::new() };
            line += &format!(" => {gap}{}", indented(mapped, quote, inner));
        }
        line
    });
    Vec::from_iter(lines).join(&new_line(indent))
}

fn new_line(indent: usize) -> String {
    format!("\n{:indent$}", "")
}

fn spans_lines(value: &Value) -> bool {
    match (value, value.items()) {
        (Value::Map(_), [_, only]) | (_, [only]) => spans_lines(only),
        (_, items) => !items.is_empty(),
    }
}
