//! The CLIENT subcommands that act on other connections.

use super::subcommand;
use crate::client::Class;
use crate::commands::shared::NotAboveZero;
use crate::{Args, Arity, Client, Command, Context, Error, Flags, Refusal, Result};

#[derive(Debug, thiserror::Error)]
enum ClientError {
    #[error("ERR Invalid client ID")]
    BadId,

    #[error("ERR maxage is not an integer or out of range")]
    BadAge,
    #[error("ERR No such client")]
    NoSuchClient,
    #[error("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR")]
    BadReason,
    #[error("ERR CLIENT PAUSE mode must be WRITE or ALL")]
    BadPauseMode,
}

impl Refusal for ClientError {}

fn class(args: &mut Args) -> Result<Class> {
    let names = [
        ("normal", Class::Normal),
        ("pubsub", Class::PubSub),
        ("replica", Class::Replica),
        ("slave", Class::Replica),
        ("master", Class::Primary),
        ("primary", Class::Primary),
    ];
    match args.choice(&names) {
        Some(class) => Ok(class),
        None => Err(Error::quoting("ERR Unknown client type '", args.bytes()?, "'")),
    }
}

pub const LIST: Command = subcommand("list", 0, list)
    .summary("Describes the connections, a line each.")
    .syntax("[TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [ID client-id [client-id ...]]")
    .arity(Arity::AtLeast(2))
    .flags(&[Flags::ADMIN]);

fn list(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut clients = Vec::new();
    if args.len() > 1 && args.eat("ID") {
        while !args.is_empty() {
            clients.extend(
                cx.engine.clients.get(args.integer().map_err(|_| ClientError::BadId)? as u64),
            );
        }
    } else {
        let wanted = (args.len() == 2 && args.eat("TYPE")).then(|| class(&mut args)).transpose()?;
        args.end()?;
        clients = cx.engine.clients.list();
        clients.retain(|client| wanted.is_none_or(|class| class == client.class()));
    }
    cx.session.report_activity(cx.engine.clock.ticks());
    cx.reply.verbatim(
        clients.iter().map(|client| client.describe(cx.engine) + "\n").collect::<String>(),
    );
    Ok(())
}

pub const KILL: Command = subcommand("kill", 0, kill)
    .summary("Closes the connections that pass all the filters.")
    .syntax(
        "[ip:port] [ID client-id] [TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [USER username] \
         [ADDR ip:port] [LADDR ip:port] [SKIPME <YES | NO>] [MAXAGE seconds]",
    )
    .arity(Arity::AtLeast(3))
    .flags(&[Flags::ADMIN]);

type Filter<'a> = Box<dyn Fn(&Client) -> bool + 'a>;

fn filter<'a>(cx: &Context, args: &mut Args<'a>) -> Result<Filter<'a>> {
    Ok(if args.eat("ID") {
        let id = args.count(1, NotAboveZero("client-id"))?;
        Box::new(move |client| client.id == id as u64)
    } else if args.eat("MAXAGE") {
        let seconds = u64::try_from(args.integer().map_err(|_| ClientError::BadAge)?).ok();
        let seconds = seconds.filter(|&seconds| seconds > 0).ok_or(NotAboveZero("maxage"))?;
        let now_ms = cx.keyspace.now_ms();
        Box::new(move |client| now_ms.saturating_sub(client.created_ms) / 1000 >= seconds)
    } else if args.eat("TYPE") {
        let class = class(args)?;
        Box::new(move |client| client.class() == class)
    } else if let Some(local) = args.choice(&[("ADDR", false), ("LADDR", true)]) {
        let address = args.bytes()?;
        Box::new(move |Client { endpoints, .. }| {
            if local { &endpoints.local } else { &endpoints.peer }.as_bytes() == address
        })
    } else if args.eat("USER") {
        let user = args.bytes()?;
        if !cx.engine.acl.has_user(user) {
            return Err(Error::quoting("ERR No such user '", user, "'"));
        }
        Box::new(move |client| *client.login.user() == *user)
    } else {
        return Err(Error::Syntax);
    })
}

fn kill(cx: &mut Context, mut args: Args) -> Result<()> {
    let (mut victims, by_address) = (cx.engine.clients.list(), args.len() == 1);
    let mut skip_me = !by_address;
    if by_address {
        let address = args.bytes()?;
        victims.retain(|client| client.endpoints.peer.as_bytes() == address);
    }
    while !args.is_empty() {
        if args.len() == 1 {
            return Err(Error::Syntax);
        } else if args.eat("SKIPME") {
            skip_me = args.choice(&[("YES", true), ("NO", false)]).ok_or(Error::Syntax)?;
        } else {
            let passes = filter(cx, &mut args)?;
            victims.retain(|client| passes(client));
        }
    }
    victims.retain(|client| !skip_me || client.id != cx.session.client.id);
    victims.iter().for_each(|client| cx.session.disconnect(cx.engine, client));
    match (by_address, victims.len()) {
        (true, 0) => return Err(ClientError::NoSuchClient.into()),
        (true, _) => cx.reply.ok(),
        (false, count) => cx.reply.count(count),
    }
    Ok(())
}

pub const UNBLOCK: Command = subcommand("unblock", 0, unblock)
    .summary("Ends another connection's blocking command.")
    .syntax("client-id [TIMEOUT | ERROR]")
    .arity(Arity::AtLeast(3))
    .flags(&[Flags::ADMIN]);

fn unblock(cx: &mut Context, mut args: Args) -> Result<()> {
    if args.len() > 2 {
        return Err(args.bad_subcommand());
    }
    let (id, as_error) = (args.integer(), args.choice(&[("TIMEOUT", false), ("ERROR", true)]));
    args.end().map_err(|_| ClientError::BadReason)?;
    let client = cx.engine.clients.get(id? as u64);
    let ticket = client.and_then(|client| client.ticket()).filter(|ticket| ticket.can_time_out());
    cx.reply.flag(ticket.is_some_and(|ticket| match as_error {
        Some(true) => {
            cx.keyspace.interrupt(&ticket, "UNBLOCKED client unblocked via CLIENT UNBLOCK")
        }
        _ => ticket.time_out(),
    }));
    Ok(())
}

pub const PAUSE: Command = subcommand("pause", 0, pause)
    .summary("Holds back all commands, or those that write, for some milliseconds.")
    .syntax("timeout [WRITE | ALL]")
    .arity(Arity::AtLeast(3))
    .flags(&[Flags::ADMIN, Flags::ROAMS]);

fn pause(cx: &mut Context, mut args: Args) -> Result<()> {
    if args.len() > 2 {
        return Err(args.bad_subcommand());
    }
    let now_ms = cx.keyspace.now_ms();
    let (timeout, all) = (args.timeout_ms(now_ms), args.choice(&[("WRITE", false), ("ALL", true)]));
    args.end().map_err(|_| ClientError::BadPauseMode)?;
    cx.keyspace
        .pause(all.unwrap_or(true), now_ms + timeout?.unwrap_or_default().as_millis() as u64);
    cx.reply.ok();
    Ok(())
}

pub const UNPAUSE: Command =
    subcommand("unpause", 0, unpause).summary("Ends a pause.").flags(&[Flags::ADMIN]);

fn unpause(cx: &mut Context, _: Args) -> Result<()> {
    cx.engine.end_pauses(u64::MAX);
    cx.reply.ok();
    Ok(())
}
