//! MULTI, EXEC and WATCH.

use crate::client::Queue;
use crate::{Args, Arity, Command, Context, Flags, Keys, Refusal, Result};

pub const COMMANDS: &[Command] = &[MULTI, EXEC, DISCARD, WATCH, UNWATCH];

const ANYTIME: Flags = Flags::NOSCRIPT.union(Flags::LOADING).union(Flags::STALE);

#[derive(Debug, thiserror::Error)]
enum TransactionError {
    #[error("ERR MULTI calls can not be nested")]
    Nested,
    #[error("ERR {0} without MULTI")]
    NotStarted(&'static str),
    #[error("ERR WATCH inside MULTI is not allowed")]
    LateWatch,
    #[error("EXECABORT Transaction discarded because of previous errors.")]
    Aborted,
}

impl Refusal for TransactionError {}

const MULTI: Command = Command::new("multi", multi)
    .summary("Starts queueing commands for EXEC.")
    .arity(Arity::Exactly(1))
    .flags(&[ANYTIME, Flags::FAST, Flags::ALLOW_BUSY, Flags::UNQUEUED]);

fn multi(cx: &mut Context, _: Args) -> Result<()> {
    if cx.session.in_transaction() {
        return Err(TransactionError::Nested.into());
    }
    cx.session.queue = Some(Queue::start(cx.keyspace));
    cx.reply.ok();
    Ok(())
}

const EXEC: Command = Command::new("exec", exec)
    .summary("Runs the queued commands as one, unless a watched key has changed.")
    .arity(Arity::Exactly(1))
    .flags(&[ANYTIME, Flags::SKIP_SLOWLOG, Flags::UNQUEUED, Flags::RUNS_QUEUE]);

fn exec(cx: &mut Context, _: Args) -> Result<()> {
    let queue = cx.session.queue.take().ok_or(TransactionError::NotStarted("EXEC"))?;
    let untouched = cx.session.watches.as_ref().is_none_or(|watches| watches.hold(cx.keyspace));
    end_watches(cx);
    if queue.refused {
        return Err(TransactionError::Aborted.into());
    }
    if untouched {
        let start = cx.reply.bytes.len();
        queue.run(cx);
        queue.recycle(cx.keyspace);
        if let Some(finish) = cx.session.after_exec.take() {
            let reply = cx.reply.split_off(start);
            finish(cx, reply);
        }
    } else {
        cx.reply.null_array()
    }
    Ok(())
}

const DISCARD: Command =
    Command { name: "discard", handler: discard, ..MULTI }.summary("Drops the queued commands.");

fn discard(cx: &mut Context, args: Args) -> Result<()> {
    cx.session.queue.take().ok_or(TransactionError::NotStarted("DISCARD"))?;
    unwatch(cx, args)
}

const WATCH: Command = Command { name: "watch", handler: watch, ..MULTI }
    .summary("Makes the next EXEC fail if any of these keys changes first.")
    .syntax("key [key ...]")
    .arity(Arity::AtLeast(2))
    .keys(&[Keys::from(1)]);

fn watch(cx: &mut Context, args: Args) -> Result<()> {
    if cx.session.in_transaction() {
        return Err(TransactionError::LateWatch.into());
    }
    let watches = cx.session.watches.get_or_insert_default();
    args.keys().for_each(|key| watches.add(cx.keyspace, key));
    cx.reply.ok();
    Ok(())
}

const UNWATCH: Command = Command::new("unwatch", unwatch)
    .summary("Stops watching all keys.")
    .arity(Arity::Exactly(1))
    .flags(&[ANYTIME, Flags::FAST, Flags::ALLOW_BUSY]);

fn unwatch(cx: &mut Context, _: Args) -> Result<()> {
    end_watches(cx);
    cx.reply.ok();
    Ok(())
}

fn end_watches(cx: &mut Context) {
    if let Some(watches) = cx.session.watches.take() {
        watches.end(cx.engine, Some(cx.keyspace));
    }
}
