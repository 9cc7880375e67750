//! Commands about the server as a whole: the short ones here, and the others beside.

mod config;
mod databases;
mod info;
mod introspection;
mod latency;
mod memory;
mod slowlog;

pub use info::add_info_fields;

use crate::client::Modes;
use crate::command::Handler;
use crate::state::Conditions;
use crate::{Args, Arity, Command, Context, Error, Flags, Nesting, Result, acl};

pub const COMMANDS: &[Command] = &[
    memory::MEMORY,
    TIME,
    MONITOR,
    slowlog::SLOWLOG,
    latency::LATENCY,
    databases::DBSIZE,
    databases::FLUSHDB,
    databases::FLUSHALL,
    databases::SWAPDB,
    config::CONFIG,
    introspection::COMMAND,
    MODULE,
    LOLWUT,
    acl::ACL,
    info::INFO,
];

const fn admin(name: &'static str, arity: Arity, handler: Handler) -> Command {
    Command::new(name, handler).arity(arity).flags(&[Flags::ADMIN, Flags::LOADING, Flags::STALE])
}

const TIME: Command = Command::new("time", time)
    .summary("Returns the Unix time as seconds and microseconds.")
    .arity(Arity::Exactly(1))
    .flags(&[Flags::LOADING, Flags::STALE, Flags::FAST]);

fn time(cx: &mut Context, _: Args) -> Result<()> {
    let now = cx.engine.clock.now();
    cx.reply.array(2);
    cx.reply.bulk_integer(now.as_secs());
    cx.reply.bulk_integer(now.subsec_micros());
    Ok(())
}

const MONITOR: Command = admin("monitor", Arity::Exactly(1), monitor)
    .summary("Streams every command that the server runs, with passwords left out.")
    .flags(&[Flags::NOSCRIPT]);

fn monitor(cx: &mut Context, _: Args) -> Result<()> {
    if cx.nesting != Nesting::Direct {
        return Err(Error::other("ERR MONITOR isn't allowed for DENY BLOCKING client"));
    }
    if !cx.session.modes.contains(Modes::MONITOR) {
        cx.session.modes |= Modes::MONITOR;
        let mut monitors = cx.engine.clients.monitors.lock();
        monitors.push(cx.session.client.clone());
        cx.engine.state.set(Conditions::MONITORED, true);
        cx.reply.ok();
    }
    Ok(())
}

const MODULE: Command =
    Command::container("module", &[MODULE_LIST, Command::HELP]).summary("Reports on modules.");

const MODULE_LIST: Command = Command::new("list", module_list)
    .summary("Lists the loaded modules, of which mooli has none.")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::ADMIN, Flags::NOSCRIPT]);

fn module_list(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.array(0);
    Ok(())
}

const LOLWUT: Command = Command::new("lolwut", lolwut)
    .summary("Draws a mooli, and gives the version.")
    .syntax("[VERSION version]")
    .flags(&[Flags::READONLY, Flags::FAST]);

fn lolwut(cx: &mut Context, mut args: Args) -> Result<()> {
    if args.len() >= 2 && args.eat("VERSION") {
        args.integer()?;
    }
    let art = "\\\\   ______________\n==>-(______________>--\n//\n";
    cx.reply.verbatim(format!("{art}mooli ver. {}\n", env!("CARGO_PKG_VERSION")));
    Ok(())
}
