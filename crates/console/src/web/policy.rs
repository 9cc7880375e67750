//! Which commands the console sends, and which it asks about first.
//!
//! The server's own COMMAND INFO says what a command does, so one that this code has never heard
//! of is judged correctly, and one that the server cannot describe counts as a write.

use anyhow::{Result, bail};

use super::http::Refusal;
use super::servers::{Place, Servers};
use crate::client::{Value, Words, keyword, words};

pub struct Policy {
    pub read_only: bool,
}

impl Policy {
    pub fn check(&self, servers: &Servers, commands: &[Words]) -> Result<()> {
        for command in commands {
            if let Some(reason) = never_sent(command) {
                bail!(Refusal::new(403, reason));
            }
            if self.read_only && !only_reports(command) && !describe(servers, command)?.only_reads {
                bail!(Refusal::new(403, "The console is read-only."));
            }
        }
        Ok(())
    }
}

/// Whether the command removes data, or is one that the server calls dangerous.
pub fn is_destructive(servers: &Servers, command: &Words) -> Result<bool> {
    // These can remove data too, although their flags do not say so.
    let (name, subcommand) = (keyword(command, 0), keyword(command, 1));
    let removes = matches!((&*name, &*subcommand), ("script" | "function", "flush" | "delete"))
        || matches!(&*name, "eval" | "evalsha" | "fcall")
        || name.ends_with("expire")
        || name.ends_with("expireat");
    Ok(removes || (!only_reports(command) && describe(servers, command)?.destroys))
}

fn never_sent(command: &Words) -> Option<&'static str> {
    Some(match (keyword(command, 0).as_str(), keyword(command, 1).as_str()) {
        ("", _) => "The command is empty.",
        ("keys", _) => "KEYS can stall a server. Use SCAN, or search in the Keys view.",
        ("subscribe" | "psubscribe" | "ssubscribe", _) => "Subscribe in the Channels view.",
        ("select", _) => "Choose the database in the side bar.",
        ("multi" | "exec" | "discard" | "watch" | "unwatch" | "auth" | "hello" | "reset", _)
        | ("unsubscribe" | "punsubscribe" | "sunsubscribe" | "monitor" | "quit", _)
        | ("sync" | "psync" | "replconf" | "readonly" | "readwrite" | "asking", _)
        | ("client", "reply" | "tracking")
        | ("script", "debug") => "This command needs a connection of its own. Use `mooli cli`.",
        _ => return None,
    })
}

/// Commands that change nothing, but lack the `readonly` flag because they read no key.
/// CONFIG GET is not among them, because it tells the passwords.
fn only_reports(command: &Words) -> bool {
    matches!(
        (keyword(command, 0).as_str(), keyword(command, 1).as_str()),
        ("ping" | "echo" | "info" | "time" | "role" | "lastsave" | "command" | "pubsub", _)
            | ("slowlog", "get" | "len")
            | ("client", "list" | "info")
            | ("memory", "stats" | "doctor")
            | ("latency", "latest" | "history" | "histogram" | "doctor")
            | ("acl", "whoami" | "cat")
            | ("cluster", "info" | "nodes" | "slots" | "shards" | "keyslot" | "myid")
    )
}

struct Effects {
    only_reads: bool,
    destroys: bool,
}

fn describe(servers: &Servers, command: &Words) -> Result<Effects> {
    let (name, subcommand) = (keyword(command, 0), keyword(command, 1));
    let ask = words!["COMMAND", "INFO", format!("{name}|{subcommand:.32}"), name];
    let reply = servers.run(&Place::default(), &[ask])?.remove(0);
    let info = reply.items().iter().find(|info| **info != Value::Nil).map_or(&[][..], Value::items);
    let part = |index: usize| info.get(index).unwrap_or(&Value::Nil);
    let (flags, categories, keys) = (part(2), part(6), part(8));
    let undescribed = matches!(reply, Value::Error(_));
    let deletes = keys.items().iter().any(|spec| spec.field("flags").has("delete"));
    Ok(Effects {
        only_reads: flags.has("readonly"),
        destroys: undescribed
            || deletes
            || (categories.has("@dangerous") && !flags.has("readonly")),
    })
}
