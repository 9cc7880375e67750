//! Commands about the connection itself.

mod client;

use mooli_resp::Protocol;

use crate::state::Conditions;
use crate::{Args, Arity, Command, Context, Error, Flags, Origin, Result, acl};

pub const COMMANDS: &[Command] =
    &[PING, ECHO, SELECT, HELLO, RESET, QUIT, acl::AUTH, client::CLIENT];

/// The Redis version whose commands mooli has. Libraries parse it, so it has no suffix.
pub const REDIS_VERSION: &str = "7.4.0";

/// The flags of a command that works on a connection in any state.
const ALWAYS: &[Flags] = &[
    Flags::NOSCRIPT,
    Flags::LOADING,
    Flags::STALE,
    Flags::FAST,
    Flags::NO_AUTH,
    Flags::ALLOW_BUSY,
];

const PING: Command = Command::new("ping", ping)
    .summary("Answers PONG, or the message.")
    .syntax("[message]")
    .flags(&[Flags::FAST, Flags::WHILE_SUBSCRIBED]);

fn ping(cx: &mut Context, args: Args) -> Result<()> {
    match args.rest() {
        words @ ([] | [_]) if cx.session.client.is_subscribed() && !cx.reply.is_resp3() => {
            cx.reply.bulks([b"pong", words.first().copied().unwrap_or_default()]);
        }
        [] => cx.reply.raw(b"+PONG\r\n"),
        [message] => {
            if cx.session.origin == Origin::Replay {
                cx.engine.fence.replay(message);
            }
            cx.reply.bulk(message);
        }
        _ => return Err(Error::WrongArity),
    }
    Ok(())
}

const ECHO: Command = Command::new("echo", echo)
    .summary("Answers with the message.")
    .syntax("message")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::LOADING, Flags::STALE, Flags::FAST]);

fn echo(cx: &mut Context, mut args: Args) -> Result<()> {
    cx.reply.bulk(args.bytes()?);
    Ok(())
}

const SELECT: Command = Command::new("select", select)
    .summary("Chooses the connection's database.")
    .syntax("index")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::LOADING, Flags::STALE, Flags::FAST]);

fn select(cx: &mut Context, mut args: Args) -> Result<()> {
    let number = args.small_integer()?;
    if number != 0 {
        cx.engine.unless_cluster("SELECT")?;
    }
    cx.select(cx.keyspace.database(number)?);
    cx.reply.ok();
    Ok(())
}

const HELLO: Command = Command::new("hello", hello)
    .summary("Chooses the protocol, and describes the server.")
    .syntax("[protover [AUTH username password] [SETNAME clientname]]")
    .flags(ALWAYS);

fn hello(cx: &mut Context, mut args: Args) -> Result<()> {
    let protocol = match (!args.is_empty()).then(|| args.integer()) {
        None => cx.reply.protocol,
        Some(Ok(2)) => Protocol::Resp2,
        Some(Ok(3)) => Protocol::Resp3,
        Some(Ok(_)) => return Err(Error::other("NOPROTO unsupported protocol version")),
        Some(Err(_)) => {
            return Err(Error::other("ERR Protocol version is not an integer or out of range"));
        }
    };
    let (mut credentials, mut name) = (None, None);
    while !args.is_empty() {
        if args.len() >= 3 && args.eat("auth") {
            credentials = Some((args.bytes()?, args.bytes()?));
        } else if args.len() >= 2 && args.eat("setname") {
            name = Some(client::label(args.bytes()?, "Client names")?);
        } else {
            return Err(Error::quoting("ERR Syntax error in HELLO option '", args.bytes()?, "'"));
        }
    }
    if let Some((name, password)) = credentials {
        cx.authenticate(args.words()[0], name, password)?;
    }
    if cx.session.needs_auth(cx.engine) {
        return Err(Error::other(
            "NOAUTH HELLO must be called with the client already authenticated, otherwise the \
             HELLO <proto> AUTH <user> <pass> option can be used to authenticate the client and \
             select the RESP protocol version at the same time",
        ));
    }
    if let Some(name) = name {
        cx.session.client.details.labels.lock().name = name;
    }
    cx.session.set_protocol(cx.reply, protocol);
    let role = if cx.engine.state.is(Conditions::REPLICA) { "replica" } else { "master" };
    let reply = &mut *cx.reply;
    reply.map(7);
    reply.field("server").bulk("redis");
    reply.field("version").bulk(REDIS_VERSION);
    reply.field("proto").count(if protocol == Protocol::Resp3 { 3 } else { 2 });
    reply.field("id").integer(cx.session.client.id as i64);
    reply.field("mode").bulk(cx.engine.mode());
    reply.field("role").bulk(role);
    reply.field("modules").array(0);
    Ok(())
}

const RESET: Command = Command::new("reset", reset)
    .summary("Returns the connection to the state of a new one.")
    .arity(Arity::Exactly(1))
    .flags(ALWAYS)
    .flags(&[Flags::UNQUEUED, Flags::WHILE_SUBSCRIBED]);

fn reset(cx: &mut Context, _: Args) -> Result<()> {
    cx.session.reset(cx.engine);
    cx.session.client.details.labels.lock().name = Box::default();
    cx.session.log_out(cx.engine);
    cx.session.collect_mail(cx.engine, cx.reply);
    cx.session.set_protocol(cx.reply, Protocol::Resp2);
    cx.reply.simple("RESET");
    Ok(())
}

const QUIT: Command = Command { name: "quit", handler: quit, ..RESET }
    .summary("Closes the connection.")
    .arity(Arity::AtLeast(1))
    .replaced_by("closing the connection");

fn quit(cx: &mut Context, _: Args) -> Result<()> {
    cx.session.closing = true;
    cx.reply.ok();
    Ok(())
}
