//! COMMAND, which shows clients the declarations.

mod docs;
mod info;

use mooli_resp::Reply;

use crate::acl::Category;
use crate::command::{Access, Registered, Registry};
use crate::{Args, Arity, Command, Context, Error, Flags, Result};

const ALWAYS: &[Flags] = &[Flags::LOADING, Flags::STALE];

pub const COMMAND: Command = Command::new("command", info)
    .summary("Describes every command.")
    .flags(ALWAYS)
    .subcommands(&[COUNT, DOCS, GETKEYS, GETKEYSANDFLAGS, INFO, LIST, Command::HELP]);

/// The commands and subcommands that clients can call by their declared names.
fn callable(registry: &Registry) -> impl Iterator<Item = &Registered> {
    registry.all().iter().filter(|command| !command.is_renamed)
}

fn top_level(registry: &Registry) -> impl Iterator<Item = &Registered> {
    callable(registry).filter(|command| command.parent.is_none())
}

/// The commands that `names` ask for, such as `get` and `config|get`. No names ask for all.
fn asked_for<'r>(registry: &'r Registry, names: &[&[u8]]) -> Vec<Option<&'r Registered>> {
    if names.is_empty() {
        return top_level(registry).map(Some).collect();
    }
    let find = |name: &&[u8]| {
        let words: Vec<_> = name.splitn(2, |&byte| byte == b'|').collect();
        registry.find(&words).filter(|command| command.parent.is_some() == (words.len() == 2))
    };
    names.iter().map(find).collect()
}

const COUNT: Command = Command::new("count", count)
    .summary("Counts the commands.")
    .arity(Arity::Exactly(2))
    .flags(ALWAYS);

fn count(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.count(top_level(&cx.engine.commands).count());
    Ok(())
}

const INFO: Command = Command::new("info", info)
    .summary("Gives the arity, flags, categories and keys of commands.")
    .syntax("[command-name [command-name ...]]")
    .arity(Arity::AtLeast(2))
    .flags(ALWAYS);

fn info(cx: &mut Context, args: Args) -> Result<()> {
    let commands = asked_for(&cx.engine.commands, args.rest());
    cx.reply.array(commands.len());
    for command in commands {
        match command {
            _ if cx.reply.is_overflowed() => break,
            Some(command) => info::write(cx.reply, &cx.engine.commands, command),
            None => cx.reply.null(),
        }
    }
    Ok(())
}

const DOCS: Command = Command { name: "docs", handler: docs, ..INFO }
    .summary("Gives the summaries and arguments of commands.");

fn docs(cx: &mut Context, args: Args) -> Result<()> {
    let commands: Vec<_> =
        asked_for(&cx.engine.commands, args.rest()).into_iter().flatten().collect();
    docs::write_all(cx.reply, &cx.engine.commands, commands.into_iter());
    Ok(())
}

const LIST: Command = Command::new("list", list)
    .summary("Names the commands and subcommands.")
    .syntax("[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]")
    .arity(Arity::AtLeast(2))
    .flags(ALWAYS);

fn list(cx: &mut Context, mut args: Args) -> Result<()> {
    type Filter = fn(&Registered, &[u8]) -> bool;
    let filters: [(&str, Filter); 3] = [
        ("MODULE", |_, _| false),
        ("ACLCAT", |command, name| {
            Category::named(name).is_some_and(|c| Category::of(command).contains(c))
        }),
        ("PATTERN", |command, pattern| {
            mooli_glob::matches_ignoring_case(pattern, command.full_name.as_bytes())
        }),
    ];
    let mut commands: Vec<_> = callable(&cx.engine.commands).collect();
    if args.eat("FILTERBY") {
        let (filter, argument) = (args.choice(&filters).ok_or(Error::Syntax)?, args.bytes()?);
        commands.retain(|command| filter(command, argument));
    }
    args.end()?;
    cx.reply.array(commands.len());
    commands.iter().for_each(|command| cx.reply.bulk(&command.full_name));
    Ok(())
}

const GETKEYS: Command =
    Command::new("getkeys", |cx, args| keys(cx, args, |reply, key, _| reply.bulk(key)))
        .summary("Picks the keys out of a call.")
        .syntax("command [arg [arg ...]]")
        .arity(Arity::AtLeast(3))
        .flags(ALWAYS);

const GETKEYSANDFLAGS: Command =
    Command { name: "getkeysandflags", handler: keys_and_flags, ..GETKEYS }
        .summary("Picks the keys out of a call, with what it does to each.");

fn keys_and_flags(cx: &mut Context, args: Args) -> Result<()> {
    keys(cx, args, |reply, key, access| {
        reply.array(2);
        reply.bulk(key);
        info::write_set(reply, info::access_names(access));
    })
}

fn keys(cx: &mut Context, args: Args, write: fn(&mut Reply, &[u8], Access)) -> Result<()> {
    let words = args.rest();
    let command = cx
        .engine
        .commands
        .find(words)
        .ok_or_else(|| Error::other("ERR Invalid command specified"))?;
    if command.keys.iter().all(|keys| keys.access.contains(Access::NOT_KEY)) {
        return Err(Error::other("ERR The command has no key arguments"));
    }
    if !command.arity.allows(words.len()) {
        return Err(Error::other("ERR Invalid number of arguments specified for command"));
    }
    let mut found = Vec::new();
    let is_all =
        command.find_keys(words, |at, keys| found.push((words[at], keys.access_in(words))));
    if !is_all && !command.reaches_unnamed_keys(words) {
        found.clear();
    }
    if found.is_empty() && !command.flags.contains(Flags::NO_MANDATORY_KEYS) {
        return Err(Error::other("ERR Invalid arguments specified for command"));
    }
    cx.reply.array(found.len());
    found.into_iter().for_each(|(key, access)| write(cx.reply, key, access));
    Ok(())
}
