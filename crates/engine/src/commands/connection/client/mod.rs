//! CLIENT: a connection's own settings here; other connections and tracking beside.

mod others;
mod tracking;

use crate::client::Modes;
use crate::{Args, Arity, Command, Context, Error, Flags, Result};

pub const CLIENT: Command = Command::container(
    "client",
    &[
        ID,
        GETNAME,
        SETNAME,
        SETINFO,
        INFO,
        REPLY,
        NO_EVICT,
        NO_TOUCH,
        others::LIST,
        others::KILL,
        others::UNBLOCK,
        others::PAUSE,
        others::UNPAUSE,
        tracking::TRACKING,
        tracking::CACHING,
        tracking::GETREDIR,
        tracking::TRACKINGINFO,
        Command::HELP,
    ],
)
.summary("Shows and changes connections.");

/// A subcommand that takes `arguments` words.
const fn subcommand(
    name: &'static str,
    arguments: usize,
    handler: crate::command::Handler,
) -> Command {
    Command::new(name, handler).arity(Arity::Exactly(2 + arguments)).flags(&[
        Flags::NOSCRIPT,
        Flags::LOADING,
        Flags::STALE,
    ])
}

fn on_or_off(args: &mut Args) -> Result<bool> {
    args.choice(&[("ON", true), ("OFF", false)]).ok_or(Error::Syntax)
}

/// Checks text that will stand in CLIENT LIST, which is split at spaces and line ends.
pub fn label(word: &[u8], what: &str) -> Result<Box<str>> {
    let text = str::from_utf8(word).ok().filter(|_| word.iter().all(u8::is_ascii_graphic));
    let refusal = || {
        Error::other(format!("ERR {what} cannot contain spaces, newlines or special characters."))
    };
    text.map(Into::into).ok_or_else(refusal)
}

const ID: Command = subcommand("id", 0, id).summary("Returns the connection's ID.");

fn id(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.integer(cx.session.client.id as i64);
    Ok(())
}

const GETNAME: Command =
    subcommand("getname", 0, getname).summary("Returns the connection's name.");

fn getname(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply
        .bulk_or_null(Some(cx.session.client.name().as_bytes()).filter(|name| !name.is_empty()));
    Ok(())
}

const SETNAME: Command =
    subcommand("setname", 1, setname).summary("Names the connection.").syntax("name");

fn setname(cx: &mut Context, mut args: Args) -> Result<()> {
    cx.session.client.details.labels.lock().name = label(args.bytes()?, "Client names")?;
    cx.reply.ok();
    Ok(())
}

const SETINFO: Command = subcommand("setinfo", 2, setinfo)
    .summary("Records which library the connection comes from.")
    .syntax("<LIB-NAME name | LIB-VER version>");

fn setinfo(cx: &mut Context, mut args: Args) -> Result<()> {
    let (attribute, mut labels) = (args.rest()[0], cx.session.client.details.labels.lock());
    let field = match args.choice(&[("LIB-NAME", true), ("LIB-VER", false)]) {
        Some(true) => &mut labels.library,
        Some(false) => &mut labels.library_version,
        None => return Err(Error::quoting("ERR Unrecognized option '", attribute, "'")),
    };
    *field = label(args.bytes()?, &String::from_utf8_lossy(attribute))?;
    cx.reply.ok();
    Ok(())
}

const INFO: Command = subcommand("info", 0, info).summary("Describes the connection.");

fn info(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.verbatim(cx.describe_client() + "\n");
    Ok(())
}

const REPLY: Command = subcommand("reply", 1, reply)
    .summary("Turns replies off, on, or off for the next command.")
    .syntax("<ON | OFF | SKIP>");

fn reply(cx: &mut Context, mut args: Args) -> Result<()> {
    let choices =
        [("ON", Modes::empty()), ("OFF", Modes::REPLIES_OFF), ("SKIP", Modes::SKIP_NEXT_REPLY)];
    match args.choice(&choices).ok_or(Error::Syntax)? {
        mode if mode.is_empty() => cx.session.modes -= Modes::MUTED,
        mode => cx.session.modes |= mode,
    }
    cx.reply.ok();
    Ok(())
}

const NO_EVICT: Command = subcommand("no-evict", 1, no_evict)
    .summary("Exempts the connection from maxmemory-clients.")
    .syntax("<ON | OFF>")
    .flags(&[Flags::ADMIN]);

fn no_evict(cx: &mut Context, mut args: Args) -> Result<()> {
    cx.session.modes.set(Modes::NO_EVICT, on_or_off(&mut args)?);
    cx.reply.ok();
    Ok(())
}

const NO_TOUCH: Command = subcommand("no-touch", 1, no_touch)
    .summary("Keeps the connection's commands from counting as uses of their keys.")
    .syntax("<ON | OFF>");

fn no_touch(cx: &mut Context, mut args: Args) -> Result<()> {
    cx.session.no_touch = on_or_off(&mut args)?;
    cx.reply.ok();
    Ok(())
}
