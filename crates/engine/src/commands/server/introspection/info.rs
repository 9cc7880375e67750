//! A declaration in the shape of COMMAND INFO.

use mooli_resp::Reply;

use crate::acl::Category;
use crate::command::{Access, Registered, Registry, Search};
use crate::{Arity, Flags, Keys};

/// The flags that Redis has too.
const SHOWN: Flags = Flags::from_bits_retain((Flags::ALLOW_BUSY.bits() << 1) - 1);

pub fn write(reply: &mut Reply, registry: &Registry, command: &Registered) {
    let (range, misses_keys) = fixed_range(command.keys);
    let finds_more_keys = command.flags.contains(Flags::ROAMS) && !command.keys.is_empty();
    let has_movable_keys = misses_keys || finds_more_keys;
    reply.array(10);
    reply.bulk(&command.full_name);
    reply.integer(match command.arity {
        Arity::Exactly(words) => words as i64,
        Arity::AtLeast(words) => -(words as i64),
    });
    let flags = (command.flags & SHOWN).iter_names().map(|(name, _)| name.to_lowercase());
    write_set(reply, flags.chain(has_movable_keys.then(|| "movablekeys".into())));
    range.into_iter().for_each(|number| reply.integer(number));
    write_set(reply, Category::of(command).names().map(|name| format!("@{name}")));
    // Tips, which tell a cluster's clients how to route the command.
    reply.set(0);
    reply.set(command.keys.len());
    command.keys.iter().for_each(|keys| write_key_specification(reply, keys));
    let subcommands = registry.subcommands(command);
    if subcommands.is_empty() {
        reply.set(0)
    } else {
        reply.array(subcommands.len())
    }
    subcommands.iter().for_each(|subcommand| write(reply, registry, subcommand));
}

pub fn write_set(reply: &mut Reply, words: impl Iterator<Item = String>) {
    let words = Vec::from_iter(words);
    reply.set(words.len());
    words.iter().for_each(|word| reply.simple(word));
}

/// Redis spells the four modes in upper case, and the rest in lower.
pub fn access_names(access: Access) -> impl Iterator<Item = String> {
    access
        .iter_names()
        .map(|(name, _)| if name.len() == 2 { name.into() } else { name.to_lowercase() })
}

/// The first key, last key and step that older clients go by, and whether those miss any key.
fn fixed_range(all: &[Keys]) -> ([i64; 3], bool) {
    let (mut range, mut misses) = ([0; 3], false);
    for keys in all {
        let Search::Range { first, last, step } = keys.search else {
            misses = true;
            continue;
        };
        match (range, [first as i64, last as i64, step as i64]) {
            ([0, ..], next) => range = next,
            ([start, end, 1], [first, last, 1]) if first == end + 1 => range = [start, last, 1],
            _ => misses = true,
        }
    }
    (range, misses)
}

fn write_key_specification(reply: &mut Reply, keys: &Keys) {
    reply.map(3);
    reply.bulk("flags");
    write_set(reply, access_names(keys.access).chain(keys.refine.map(|_| "variable_flags".into())));
    match keys.search {
        Search::Range { first, last, step } => {
            let last = if last < 0 { last as i64 } else { last as i64 - first as i64 };
            write_step(reply, "begin_search", "index", &[("index", first as i64)]);
            write_step(
                reply,
                "find_keys",
                "range",
                &[("lastkey", last), ("keystep", step as i64), ("limit", 0)],
            );
        }
        Search::Counted { count_at, step } => {
            write_step(reply, "begin_search", "index", &[("index", count_at as i64)]);
            write_step(
                reply,
                "find_keys",
                "keynum",
                &[("keynumidx", 0), ("firstkey", 1), ("keystep", step as i64)],
            );
        }
        Search::Custom(_) | Search::Unnamed(_) => {
            write_step(reply, "begin_search", "unknown", &[]);
            write_step(reply, "find_keys", "unknown", &[]);
        }
    }
}

fn write_step(reply: &mut Reply, name: &str, kind: &str, numbers: &[(&str, i64)]) {
    reply.bulk(name);
    reply.map(2);
    reply.field("type").bulk(kind);
    reply.field("spec").map(numbers.len());
    for (name, number) in numbers {
        reply.bulk(name);
        reply.integer(*number);
    }
}
