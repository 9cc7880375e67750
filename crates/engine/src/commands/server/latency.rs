//! LATENCY: spikes by their cause, and how long each command takes.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::admin;
use crate::command::Handler;
use crate::{Args, Arity, Command, Context, Error, Flags, Result};

const fn latency(name: &'static str, arity: Arity, handler: Handler) -> Command {
    admin(name, arity, handler).flags(&[Flags::NOSCRIPT])
}

pub const LATENCY: Command = Command::container(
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
        latency("reset", Arity::AtLeast(2), reset)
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

fn reset(cx: &mut Context, args: Args) -> Result<()> {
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
        let by_power: BTreeMap<_, _> = by_power.collect();
        cx.reply.bulk(&command.full_name);
        cx.reply.map(2);
        cx.reply.bulk("calls");
        integers(cx, &[times[times.len() - 1].1]);
        cx.reply.field("histogram_usec").map(by_power.len());
        by_power.into_iter().for_each(|(power, so_far)| integers(cx, &[power, so_far]));
    }
    Ok(())
}
