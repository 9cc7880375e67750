//! MEMORY: what keys and the server take, and giving memory back.

use mooli_collections::Record;
use mooli_config::MaxmemoryPolicy;
use mooli_resp::Reply;

use crate::commands::shared::zero_is_all;
use crate::memory::{Usage, human, percent, ratio};
use crate::{Args, Arity, Command, Context, Error, Flags, Keys, Result};

const DEFAULT_SAMPLES: usize = 256;
/// Waste below this is not worth the doctor's mention.
const NOTABLE_BYTES: usize = 16 << 20;

pub const MEMORY: Command =
    Command::container("memory", &[DOCTOR, MALLOC_STATS, PURGE, STATS, USAGE, Command::HELP])
        .summary("Reports on the server's memory.");

const USAGE: Command = Command::new("usage", usage)
    .summary("Gives the bytes that a key and its value take.")
    .syntax("key [SAMPLES count]")
    .arity(Arity::AtLeast(3))
    .keys(&[Keys::at(2)])
    .flags(&[Flags::READONLY]);

fn usage(cx: &mut Context, mut args: Args) -> Result<()> {
    let (key, mut samples) = (args.key()?, DEFAULT_SAMPLES);
    while !args.is_empty() {
        if !args.eat("SAMPLES") {
            return Err(Error::Syntax);
        }
        samples = zero_is_all(args.at_least(0, Error::Syntax)? as usize);
    }
    match cx.keyspace.contains(key).then(|| cx.keyspace.peek(key)).flatten() {
        // The record's slot in its table counts too.
        Some(record) => cx.reply.count(record.sampled_bytes(samples) + size_of::<Record>()),
        None => cx.reply.null(),
    }
    Ok(())
}

const STATS: Command = Command::new("stats", stats)
    .summary("Breaks down the memory in use.")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::ROAMS]);

/// A map whose length is known only once it has been written.
struct Figures<'a> {
    reply: &'a mut Reply,
    len: usize,
}

impl Figures<'_> {
    fn named(&mut self, name: impl AsRef<[u8]>) -> &mut Reply {
        self.len += 1;
        self.reply.field(name)
    }
}

fn stats(cx: &mut Context, _: Args) -> Result<()> {
    let usage = Usage::measure(cx.engine);
    let map = cx.reply.defer();
    let mut figures = Figures { reply: cx.reply, len: 0 };
    figures.named("peak.allocated").count(usage.peak);
    figures.named("total.allocated").count(usage.used);
    figures.named("startup.allocated").count(usage.startup);

    let (mut keys, mut overhead) = (0, usage.startup);
    for db in 0..cx.engine.databases {
        let (mut db_keys, mut table_bytes) = (0, 0);
        for stripe in 0..=u8::MAX {
            let table = &cx.keyspace.held.get_mut(stripe).dbs[db].table;
            (db_keys, table_bytes) = (db_keys + table.len(), table_bytes + table.memory_bytes());
        }
        (keys, overhead) = (keys + db_keys, overhead + table_bytes);
        if db_keys > 0 {
            let reply = figures.named(format!("db.{db}"));
            reply.map(2);
            reply.field("overhead.hashtable.main").count(table_bytes);
            // Deadlines are kept in the records, so they have no table.
            reply.field("overhead.hashtable.expires").count(0);
        }
    }
    let (net, dataset) =
        (usage.used.saturating_sub(usage.startup), usage.used.saturating_sub(overhead));
    figures.named("overhead.total").count(overhead);
    figures.named("keys.count").count(keys);
    figures.named("keys.bytes-per-key").count(net.checked_div(keys).unwrap_or(0));
    figures.named("dataset.bytes").count(dataset);
    figures.named("dataset.percentage").double(percent(dataset, net));
    figures.named("peak.percentage").double(percent(usage.used, usage.peak));
    figures.named("allocator.allocated").count(usage.used);
    figures.named("allocator.active").count(usage.active);
    figures.named("allocator.resident").count(usage.held);
    for (_, name, outer, inner) in usage.layers() {
        let suffix = if name == "fragmentation" { "" } else { ".ratio" };
        figures.named(format!("{name}{suffix}")).double(ratio(outer, inner));
        figures.named(format!("{name}.bytes")).integer(outer as i64 - inner as i64);
    }
    let len = figures.len;
    cx.reply.finish(map, Reply::map, len);
    Ok(())
}

const DOCTOR: Command = Command::new("doctor", doctor)
    .summary("Describes any problem with memory, and what to do about it.")
    .arity(Arity::Exactly(2));

fn doctor(cx: &mut Context, _: Args) -> Result<()> {
    let (usage, config) = (Usage::measure(cx.engine), cx.keyspace.config());
    let notable = |bytes: usize| bytes > NOTABLE_BYTES.max(usage.used / 4);
    let mut findings = Vec::new();
    if config.maxmemory_policy == MaxmemoryPolicy::NoEviction
        && config.maxmemory > 0
        && usage.used > config.maxmemory / 10 * 9
    {
        findings.push(format!(
            "Memory is at {:.0}% of maxmemory, where writes are refused. Raise the limit or choose \
             a maxmemory-policy.",
            percent(usage.used, config.maxmemory)
        ));
    }
    let sparse = mooli_heap::compactable_bytes();
    if notable(sparse) {
        let advice = match config.activedefrag {
            true => "Background compaction reclaims what the data holds of it.",
            false => "CONFIG SET activedefrag yes reclaims it.",
        };
        findings.push(format!("{} is wasted in sparse pages. {advice}", human(sparse)));
    }
    let outside = usage.process.unwrap_or(0).saturating_sub(usage.active);
    if notable(outside) {
        findings.push(format!(
            "{} is resident but holds no data. MEMORY PURGE gives back what is free.",
            human(outside)
        ));
    }
    if notable(usage.peak.saturating_sub(usage.used * 3 / 2)) {
        findings.push(format!(
            "The peak, {}, was far above the {} now in use. Size the machine for the peak.",
            human(usage.peak),
            human(usage.used)
        ));
    }
    if findings.is_empty() {
        findings.push(format!("No problems found. {} is in use.", human(usage.used)));
    }
    cx.reply.verbatim(findings.join("\n") + "\n");
    Ok(())
}

const MALLOC_STATS: Command = Command::new("malloc-stats", malloc_stats)
    .summary("Shows the allocator's own figures.")
    .arity(Arity::Exactly(2));

fn malloc_stats(cx: &mut Context, _: Args) -> Result<()> {
    let usage = Usage::measure(cx.engine);
    let figures = [
        ("In use", usage.used),
        ("Peak in use", usage.peak),
        ("In pages that hold data", usage.active),
        ("Reclaimable by compaction", mooli_heap::compactable_bytes()),
        ("Reclaimable by MEMORY PURGE", mooli_heap::releasable_bytes()),
    ];
    cx.reply.verbatim(figures.map(|(name, bytes)| format!("{name}: {bytes} bytes\n")).concat());
    Ok(())
}

const PURGE: Command = Command::new("purge", purge)
    .summary("Gives empty pages back to the system now.")
    .arity(Arity::Exactly(2));

fn purge(cx: &mut Context, _: Args) -> Result<()> {
    mooli_heap::release_free_pages();
    cx.reply.ok();
    Ok(())
}
