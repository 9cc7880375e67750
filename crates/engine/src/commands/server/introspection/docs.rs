//! A declaration in the shape of COMMAND DOCS, from which `redis-cli` builds its help and hints.

use mooli_resp::Reply;

use super::info::write_set;
use crate::Group;
use crate::command::{Argument, Registered, Registry, Term};

/// A map from each command's name to its description.
pub fn write_all<'r>(
    reply: &mut Reply,
    registry: &Registry,
    commands: impl ExactSizeIterator<Item = &'r Registered>,
) {
    reply.map(commands.len());
    for command in commands {
        if reply.is_overflowed() {
            break;
        }
        reply.bulk(&command.full_name);
        write(reply, registry, command);
    }
}

fn write(reply: &mut Reply, registry: &Registry, command: &Registered) {
    let arguments = Argument::parse(command.syntax).unwrap_or_default();
    let subcommands = registry.subcommands(command);
    let is_deprecated = command.replaced_by.is_some();
    let further = [is_deprecated, is_deprecated, !arguments.is_empty(), !subcommands.is_empty()];
    reply.map(2 + further.into_iter().filter(|&present| present).count());
    reply.field("summary").bulk(command.summary);
    reply.field("group").bulk(group_name(command.group));
    if let Some(instead) = command.replaced_by {
        reply.bulk("doc_flags");
        write_set(reply, ["deprecated".into()].into_iter());
        reply.field("replaced_by").bulk(instead);
    }
    write_arguments(reply, &arguments);
    if !subcommands.is_empty() {
        reply.bulk("subcommands");
        write_all(reply, registry, subcommands.iter());
    }
}

fn group_name(group: Group) -> &'static str {
    match group {
        Group::String => "string",
        Group::Generic => "generic",
        Group::Hash => "hash",
        Group::List => "list",
        Group::Set => "set",
        Group::SortedSet => "sorted-set",
        Group::Stream => "stream",
        Group::Bitmap => "bitmap",
        Group::HyperLogLog => "hyperloglog",
        Group::Geo => "geo",
        Group::Patterns => "patterns",
        Group::PubSub => "pubsub",
        Group::Transactions => "transactions",
        Group::Scripting => "scripting",
        Group::Connection => "connection",
        Group::Server => "server",
        Group::Cluster => "cluster",
    }
}

/// The `arguments` entry of a map, unless there are none.
fn write_arguments(reply: &mut Reply, arguments: &[Argument]) {
    if !arguments.is_empty() {
        reply.field("arguments").array(arguments.len());
        arguments.iter().for_each(|argument| write_argument(reply, argument));
    }
}

fn write_argument(reply: &mut Reply, argument: &Argument) {
    let (kind, word, parts): (_, _, &[_]) = match &argument.term {
        Term::Keyword(word) => ("pure-token", Some(("token", word)), &[]),
        Term::Value(name) => (
            if Term::names_a_key(name) { "key" } else { "string" },
            Some(("display_text", name)),
            &[],
        ),
        Term::Sequence(parts) => ("block", None, parts),
        Term::OneOf(parts) => ("oneof", None, parts),
    };
    let flags = [(argument.optional, "optional"), (argument.repeats, "multiple")];
    let has_flags = argument.optional || argument.repeats;
    reply.map(3 + usize::from(has_flags));
    reply.field("name").bulk(name(argument));
    reply.field("type").bulk(kind);
    if let Some((field, word)) = word {
        reply.bulk(field);
        reply.bulk(word);
    }
    if has_flags {
        reply.bulk("flags");
        write_set(reply, flags.into_iter().filter(|(on, _)| *on).map(|(_, flag)| flag.into()));
    }
    write_arguments(reply, parts);
}

fn name(argument: &Argument) -> String {
    match &argument.term {
        Term::Keyword(word) | Term::Value(word) => word.to_lowercase(),
        Term::Sequence(parts) => format!("{}-block", name(&parts[0])),
        Term::OneOf(parts) => format!("{}-choice", name(&parts[0])),
    }
}
