//! Publishing and subscribing.

use crate::pubsub::Scope;
use crate::state::Conditions;
use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Nesting, Origin, Result};

pub const COMMANDS: &[Command] = &[
    SUBSCRIBE,
    PSUBSCRIBE,
    SSUBSCRIBE,
    UNSUBSCRIBE,
    PUNSUBSCRIBE,
    SUNSUBSCRIBE,
    PUBLISH,
    SPUBLISH,
    PUBSUB,
];

const ANYTIME: &[Flags] = &[Flags::PUBSUB, Flags::LOADING, Flags::STALE];

const SUBSCRIBE: Command =
    Command::new("subscribe", |cx, args| subscribe(cx, args, Scope::Channel))
        .summary("Listens for the messages of channels.")
        .syntax("channel [channel ...]")
        .arity(Arity::AtLeast(2))
        .flags(ANYTIME)
        .flags(&[Flags::NOSCRIPT, Flags::WHILE_SUBSCRIBED]);

const PSUBSCRIBE: Command = Command {
    name: "psubscribe",
    handler: |cx, args| subscribe(cx, args, Scope::Pattern),
    ..SUBSCRIBE
}
.summary("Listens for the messages of all channels that match patterns.")
.syntax("pattern [pattern ...]");

const SSUBSCRIBE: Command = Command {
    name: "ssubscribe",
    handler: |cx, args| subscribe(cx, args, Scope::Shard),
    ..SUBSCRIBE
}
.summary("Listens for the messages of sharded channels.")
.keys(&[Keys::from(1).not_key()]);

fn confirm(cx: &mut Context, verb: &str, name: Option<&[u8]>, count: usize) {
    cx.reply.push(3);
    cx.reply.bulk(verb);
    cx.reply.bulk_or_null(name);
    cx.reply.count(count);
}

fn subscribe(cx: &mut Context, args: Args, scope: Scope) -> Result<()> {
    if scope == Scope::Shard && cx.nesting != Nesting::Direct {
        return Err(Error::other("ERR SSUBSCRIBE isn't allowed for a DENY BLOCKING client"));
    }
    for name in args.rest() {
        let count = cx.engine.pubsub.subscribe(&cx.session.client, scope, name);
        confirm(cx, scope.verbs()[0], Some(name), count);
    }
    cx.recheck_subscriptions();
    Ok(())
}

const UNSUBSCRIBE: Command = Command {
    name: "unsubscribe",
    handler: |cx, args| unsubscribe(cx, args, Scope::Channel),
    ..SUBSCRIBE
}
.summary("Stops listening to these channels, or to all.")
.syntax("[channel [channel ...]]")
.arity(Arity::AtLeast(1));

const PUNSUBSCRIBE: Command = Command {
    name: "punsubscribe",
    handler: |cx, args| unsubscribe(cx, args, Scope::Pattern),
    ..UNSUBSCRIBE
}
.summary("Stops listening to these patterns, or to all.")
.syntax("[pattern [pattern ...]]");

const SUNSUBSCRIBE: Command = Command {
    name: "sunsubscribe",
    handler: |cx, args| unsubscribe(cx, args, Scope::Shard),
    ..UNSUBSCRIBE
}
.summary("Stops listening to these sharded channels, or to all.")
.keys(&[Keys::from(1).not_key()]);

fn unsubscribe(cx: &mut Context, args: Args, scope: Scope) -> Result<()> {
    let client = cx.session.client.clone();
    let all = if args.is_empty() { client.subscribed_to(scope) } else { Vec::new() };
    for name in args.rest().iter().copied().chain(all.iter().map(|name| &**name)) {
        let count = cx.engine.pubsub.unsubscribe(&client, scope, name);
        // What was published before must not arrive after the confirmation.
        if cx.nesting == Nesting::Direct {
            cx.session.collect_mail(cx.engine, cx.reply);
        }
        confirm(cx, scope.verbs()[1], Some(name), count);
    }
    if args.is_empty() && all.is_empty() {
        confirm(cx, scope.verbs()[1], None, client.subscriptions.lock().count(scope));
    }
    Ok(())
}

const PUBLISH: Command = Command::new("publish", |cx, args| publish(cx, args, false))
    .summary("Sends a message to a channel's subscribers, and counts those on this server.")
    .syntax("channel message")
    .arity(Arity::Exactly(3))
    .flags(ANYTIME)
    .flags(&[Flags::FAST, Flags::MAY_REPLICATE]);

const SPUBLISH: Command =
    Command { name: "spublish", handler: |cx, args| publish(cx, args, true), ..PUBLISH }
        .summary(
            "Sends a message to a sharded channel's subscribers, and counts those on this server.",
        )
        .keys(&[Keys::at(1).not_key()]);

fn publish(cx: &mut Context, mut args: Args, sharded: bool) -> Result<()> {
    let (channel, payload) = (args.bytes()?, args.bytes()?);
    // The log shares the replicas' stream, but its messages were delivered long ago.
    if cx.session.origin == Origin::Replay && cx.engine.state.is(Conditions::LOADING) {
        cx.reply.count(0);
        return Ok(());
    }
    if cx.engine.effects.carries_messages() {
        cx.keyspace.log(args.words());
    }
    if let Some(routing) = &cx.engine.routing {
        (routing.relay)(cx.engine, sharded, channel, payload);
    }
    cx.reply.count(cx.keyspace.publish(sharded, channel, payload, cx.nesting != Nesting::Direct));
    Ok(())
}

const PUBSUB: Command = Command::container(
    "pubsub",
    &[CHANNELS, NUMPAT, NUMSUB, SHARDCHANNELS, SHARDNUMSUB, Command::HELP],
)
.summary("Shows what is subscribed to.");

const CHANNELS: Command = Command::new("channels", |cx, args| channels(cx, args, Scope::Channel))
    .summary("Lists the channels that have subscribers.")
    .syntax("[pattern]")
    .arity(Arity::AtLeast(2))
    .flags(ANYTIME);

const SHARDCHANNELS: Command = Command {
    name: "shardchannels",
    handler: |cx, args| channels(cx, args, Scope::Shard),
    ..CHANNELS
}
.summary("Lists the sharded channels that have subscribers.");

fn channels(cx: &mut Context, args: Args, scope: Scope) -> Result<()> {
    let mut names = cx.engine.pubsub.names(scope);
    match args.rest() {
        [] => {}
        [pattern] => names.retain(|name| mooli_glob::matches(pattern, name)),
        _ => return Err(args.bad_subcommand()),
    }
    cx.reply.bulks(names);
    Ok(())
}

const NUMSUB: Command =
    Command { name: "numsub", handler: |cx, args| numsub(cx, args, Scope::Channel), ..CHANNELS }
        .summary("Counts the subscribers of each channel, leaving out patterns.")
        .syntax("[channel [channel ...]]");

const SHARDNUMSUB: Command =
    Command { name: "shardnumsub", handler: |cx, args| numsub(cx, args, Scope::Shard), ..NUMSUB }
        .summary("Counts the subscribers of each sharded channel.");

fn numsub(cx: &mut Context, args: Args, scope: Scope) -> Result<()> {
    cx.reply.array(args.len() * 2);
    for name in args.rest() {
        cx.reply.bulk(name);
        cx.reply.count(cx.engine.pubsub.subscriber_count(scope, name));
    }
    Ok(())
}

const NUMPAT: Command = Command::new("numpat", numpat)
    .summary("Counts the patterns that have subscribers.")
    .arity(Arity::Exactly(2))
    .flags(ANYTIME);

fn numpat(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.count(cx.engine.pubsub.name_count(Scope::Pattern));
    Ok(())
}
