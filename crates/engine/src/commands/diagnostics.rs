//! Seeing what the server does and how long it takes: MONITOR, SLOWLOG, LATENCY and TIME.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::client::Modes;
use crate::command::Handler;
use crate::state::Conditions;
use crate::{Args, Arity, Command, Context, Error, Flags, Nesting, Result};

pub const COMMANDS: &[Command] = &[TIME, MONITOR, SLOWLOG, LATENCY];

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

const SLOWLOG: Command = Command::container(
    "slowlog",
    &[
        admin("get", Arity::AtLeast(2), slowlog_get)
            .summary("Returns the latest slow commands: ten, this many, or for -1 all.")
            .syntax("[count]"),
        admin("len", Arity::Exactly(2), slowlog_len).summary("Counts the entries."),
        admin("reset", Arity::Exactly(2), slowlog_reset).summary("Empties the slow log."),
        Command::HELP,
    ],
)
.summary("Shows the commands that took longer than slowlog-log-slower-than.");

fn slowlog_get(cx: &mut Context, mut args: Args) -> Result<()> {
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

fn slowlog_len(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.count(cx.engine.stats.incidents.slow_log.lock().calls.len());
    Ok(())
}

fn slowlog_reset(cx: &mut Context, _: Args) -> Result<()> {
    cx.engine.stats.incidents.slow_log.lock().calls.clear();
    cx.reply.ok();
    Ok(())
}

const fn latency(name: &'static str, arity: Arity, handler: Handler) -> Command {
    admin(name, arity, handler).flags(&[Flags::NOSCRIPT])
}

const LATENCY: Command = Command::container(
    "latency",
    &[
        latency("latest", Arity::Exactly(2), latest)
            .summary("Returns each event's latest and worst spike."),
        latency("history", Arity::Exactly(3), history)
            .summary("Returns an event's recent spikes.")
            .syntax("event"),
        latency("graph", Arity::Exactly(3), graph)
            .summary("Draws an event's recent spikes.")
            .syntax("event"),
        latency("doctor", Arity::Exactly(2), doctor).summary("Sums up the spikes in words."),
        latency("reset", Arity::AtLeast(2), latency_reset)
            .summary("Forgets the spikes of these events, or of all.")
            .syntax("[event [event ...]]"),
        latency("histogram", Arity::AtLeast(2), histogram)
            .summary("Returns how long these commands, or all, have taken.")
            .syntax("[command [command ...]]"),
        Command::HELP,
    ],
)
.summary("Shows spikes above latency-monitor-threshold, and how long commands take.");

fn integers(cx: &mut Context, numbers: &[u64]) {
    numbers.iter().for_each(|&number| cx.reply.integer(number as i64));
}

fn latest(cx: &mut Context, _: Args) -> Result<()> {
    let events = cx.engine.stats.incidents.spikes.lock();
    cx.reply.array(events.len());
    for (event, spikes) in events.iter() {
        let (at, ms) = *spikes.recent.back().expect("an event has had a spike");
        cx.reply.array(4);
        cx.reply.bulk(event);
        integers(cx, &[at, ms, spikes.worst_ms]);
    }
    Ok(())
}

/// An event's recent spikes, as Unix seconds and milliseconds, and its worst ever.
fn spikes_of(cx: &Context, event: &[u8]) -> Option<(Vec<(u64, u64)>, u64)> {
    let events = cx.engine.stats.incidents.spikes.lock();
    events
        .get(str::from_utf8(event).ok()?)
        .map(|spikes| (spikes.recent.clone().into(), spikes.worst_ms))
}

fn history(cx: &mut Context, mut args: Args) -> Result<()> {
    let (recent, _) = spikes_of(cx, args.bytes()?).unwrap_or_default();
    cx.reply.array(recent.len());
    for (at, ms) in recent {
        cx.reply.array(2);
        integers(cx, &[at, ms]);
    }
    Ok(())
}

fn graph(cx: &mut Context, mut args: Args) -> Result<()> {
    let event = args.bytes()?;
    let (recent, worst) = spikes_of(cx, event)
        .ok_or_else(|| Error::quoting("ERR No samples available for event '", event, "'"))?;
    let (low, high) =
        recent.iter().fold((u64::MAX, 1), |(low, high), (_, ms)| (low.min(*ms), high.max(*ms)));
    let mut text = format!(
        "{} - high {high} ms, low {low} ms (all time high {worst} ms)\n",
        event.escape_ascii()
    );
    for (at, ms) in recent {
        let (ago, bar) = (
            (cx.keyspace.now_ms() / 1000).saturating_sub(at),
            "#".repeat((ms * 50).div_ceil(high) as usize),
        );
        writeln!(text, "{ago:>7} s ago {ms:>7} ms {bar}").expect("a string takes any write");
    }
    cx.reply.verbatim(text);
    Ok(())
}

fn doctor(cx: &mut Context, _: Args) -> Result<()> {
    let events = cx.engine.stats.incidents.spikes.lock();
    let lines = events.iter().map(|(event, spikes)| {
        let (count, total) =
            (spikes.recent.len() as u64, spikes.recent.iter().map(|(_, ms)| ms).sum::<u64>());
        format!(
            "{event}: {count} recent spikes, of {} ms on average; the worst ever took {} ms.\n",
            total / count,
            spikes.worst_ms
        )
    });
    cx.reply.verbatim(match lines.collect::<String>() {
        text if !text.is_empty() => text + "SLOWLOG GET names the slow commands.\n",
        _ if cx.keyspace.config().latency_monitor_threshold.is_zero() => {
            "The latency monitor is off. Set latency-monitor-threshold, in milliseconds, to turn it on.\n".into()
        }
        _ => "Nothing has taken as long as latency-monitor-threshold.\n".into(),
    });
    Ok(())
}

fn latency_reset(cx: &mut Context, args: Args) -> Result<()> {
    let mut events = cx.engine.stats.incidents.spikes.lock();
    let named =
        |event: &&str, _: &mut _| args.is_empty() || args.rest().contains(&event.as_bytes());
    cx.reply.count(events.extract_if(.., named).count());
    Ok(())
}

fn histogram(cx: &mut Context, args: Args) -> Result<()> {
    let all = cx.engine.commands.all();
    let named = |id: usize| {
        args.rest().iter().any(|name| name.eq_ignore_ascii_case(all[id].full_name.as_bytes()))
    };
    let wanted = all.iter().filter(|command| {
        args.is_empty() || named(command.id) || command.parent.is_some_and(named)
    });
    let timed = wanted
        .map(|command| (command, cx.engine.latencies(command.id)))
        .filter(|(_, times)| !times.is_empty());
    let timed: Vec<_> = timed.collect();
    cx.reply.map(timed.len());
    for (command, times) in timed {
        // Counts up to each power of two of microseconds.
        let by_power = times.iter().map(|(took, so_far)| {
            ((took.as_nanos().div_ceil(1000) as u64).next_power_of_two(), *so_far)
        });
        let by_power = by_power.fold(BTreeMap::new(), |mut counts, (power, so_far)| {
            counts.insert(power, so_far);
            counts
        });
        cx.reply.bulk(&command.full_name);
        cx.reply.map(2);
        cx.reply.bulk("calls");
        integers(cx, &[times[times.len() - 1].1]);
        cx.reply.bulk("histogram_usec");
        cx.reply.map(by_power.len());
        by_power.into_iter().for_each(|(power, so_far)| integers(cx, &[power, so_far]));
    }
    Ok(())
}
