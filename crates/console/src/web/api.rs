//! The requests that run commands for the page.

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::json;

use super::http::Refusal;
use super::json::{self, Bytes, Json};
use super::servers::Place;
use super::{Console, policy};
use crate::client::{Redirect, Value, Words, words};
use crate::{catalog, format};

/// The command box shows no more of one reply than this.
const MAX_SHOWN_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub struct Run {
    place: Place,
    commands: Vec<Vec<Bytes>>,
}

pub fn run(console: &Console, request: Run) -> Result<Json> {
    let commands: Vec<Words> = request.commands.into_iter().map(json::words).collect();
    console.policy.check(&console.servers, &commands)?;
    Ok(console.servers.run(&request.place, &commands)?.iter().map(json::reply).collect())
}

#[derive(Deserialize)]
pub struct Edit {
    place: Place,
    key: Bytes,
    /// Commands, and the replies that they gave when the page showed the key.
    expected: Vec<(Vec<Bytes>, Json)>,
    commands: Vec<Vec<Bytes>>,
}

/// Changes a key in one transaction, unless it is no longer as the page saw it.
pub fn edit(console: &Console, request: Edit) -> Result<Json> {
    let Edit { place, key, expected, commands } = request;
    let (checks, seen): (Vec<Words>, Vec<Json>) =
        expected.into_iter().map(|(check, reply)| (json::words(check), reply)).unzip();
    let commands: Vec<Words> = commands.into_iter().map(json::words).collect();
    console.policy.check(&console.servers, &checks)?;
    console.policy.check(&console.servers, &commands)?;

    let conflict = || Refusal::new(409, "The key changed on the server, so nothing was saved.");
    let opening = [&[words!["WATCH", key.0]], &checks[..]].concat();
    let replies = console.servers.follow(&place, &checks, |link| {
        let found = link.pipeline(&opening)?;
        if found.iter().any(|reply| Redirect::of(reply, &console.servers.seed.address).is_some()) {
            link.connection.call(words!["UNWATCH"])?;
            return Ok(found);
        }
        found[0].clone().ok()?;
        if found[1..].iter().map(json::reply).ne(seen.iter().cloned()) {
            bail!(conflict());
        }
        link.transaction(&commands)
    })?;
    match replies.into_iter().map(Value::ok).collect::<Result<Vec<_>>>()?.last() {
        Some(results @ Value::Array(_)) => Ok(json::reply(results)),
        _ => bail!(conflict()),
    }
}

#[derive(Deserialize)]
pub struct Line {
    place: Place,
    line: String,
    confirmed: bool,
}

/// Runs what was typed in the command box. The reply is null if it must be confirmed first.
pub fn line(console: &Console, request: Line) -> Result<Json> {
    let Some(command) = mooli_resp::split_words(request.line.as_bytes()) else {
        bail!(Refusal::new(400, "A quote is not closed."));
    };
    let commands = [command];
    console.policy.check(&console.servers, &commands)?;
    if !request.confirmed && policy::is_destructive(&console.servers, &commands[0])? {
        return Ok(Json::Null);
    }
    let reply = console.servers.run(&request.place, &commands)?.remove(0);
    let mut text = match reply {
        Value::Bulk(_) if format::is_report(&commands[0]) => reply.text().into(),
        _ => format::annotated(&reply, quote_legibly),
    };
    if text.len() > MAX_SHOWN_BYTES {
        text.truncate(text.floor_char_boundary(MAX_SHOWN_BYTES));
        text += "\n… (the rest is not shown)";
    }
    Ok(json!({ "text": text, "failed": matches!(reply, Value::Error(_)) }))
}

/// Leaves the letters of every script readable, but escapes what would hide or reorder text.
fn quote_legibly(bytes: &[u8]) -> String {
    let is_unseen = |character: char| {
        character.is_control()
            || matches!(character, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    match str::from_utf8(bytes) {
        Ok(text) if !text.contains(is_unseen) => {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
        }
        _ => mooli_resp::quote(bytes),
    }
}

pub fn catalog(console: &Console) -> Result<Json> {
    let docs = console.servers.run(&Place::default(), &[words!["COMMAND", "DOCS"]])?;
    let entries = catalog::entries(&docs[0]).into_iter().map(|entry| {
        json!({ "name": entry.name, "summary": entry.summary, "syntax": entry.arguments.join(" ") })
    });
    Ok(entries.collect())
}
