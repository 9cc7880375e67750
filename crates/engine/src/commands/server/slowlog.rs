//! SLOWLOG: the calls that took long.

use super::admin;
use crate::{Args, Arity, Command, Context, Error, Result};

pub const SLOWLOG: Command = Command::container(
    "slowlog",
    &[
        admin("get", Arity::AtLeast(2), get)
            .summary("Returns the latest slow commands: ten, this many, or for -1 all.")
            .syntax("[count]"),
        admin("len", Arity::Exactly(2), len).summary("Counts the entries."),
        admin("reset", Arity::Exactly(2), reset).summary("Empties the slow log."),
        Command::HELP,
    ],
)
.summary("Shows the commands that took longer than slowlog-log-slower-than.");

fn get(cx: &mut Context, mut args: Args) -> Result<()> {
    let count = match args.len() {
        0 => Ok(10),
        1 => args
            .integer_in(-1..=i64::MAX)
            .map_err(|_| Error::other("ERR count should be greater than or equal to -1")),
        _ => Err(args.bad_subcommand()),
    }?;
    let log = cx.engine.stats.incidents.slow_log.lock();
    let calls = log.calls.iter().take(count.try_into().unwrap_or(usize::MAX));
    cx.reply.array(calls.len());
    for call in calls {
        cx.reply.array(6);
        [call.id, call.unix_seconds, call.took.as_micros() as u64]
            .iter()
            .for_each(|&number| cx.reply.integer(number as i64));
        cx.reply.bulks(&call.words);
        cx.reply.bulk(&*call.peer);
        cx.reply.bulk(&*call.client_name);
    }
    Ok(())
}

fn len(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.count(cx.engine.stats.incidents.slow_log.lock().calls.len());
    Ok(())
}

fn reset(cx: &mut Context, _: Args) -> Result<()> {
    cx.engine.stats.incidents.slow_log.lock().calls.clear();
    cx.reply.ok();
    Ok(())
}
