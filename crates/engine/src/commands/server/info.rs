//! INFO, and the fields that the engine itself measures.

use std::sync::atomic::Ordering;

use crate::client::Class;
use crate::commands::connection::REDIS_VERSION;
use crate::info::{Fields, Section};
use crate::pubsub::Scope;
use crate::stats::{CommandCounters, Counter, Counters};
use crate::{Args, Command, Context, Engine, Flags, Result, acl};

const SECTIONS: [(Section, &str); 13] = [
    (Section::Server, "Server"),
    (Section::Clients, "Clients"),
    (Section::Memory, "Memory"),
    (Section::Persistence, "Persistence"),
    (Section::Stats, "Stats"),
    (Section::Replication, "Replication"),
    (Section::Cpu, "CPU"),
    (Section::Modules, "Modules"),
    (Section::Commandstats, "Commandstats"),
    (Section::Errorstats, "Errorstats"),
    (Section::Latencystats, "Latencystats"),
    (Section::Cluster, "Cluster"),
    (Section::Keyspace, "Keyspace"),
];

pub fn add_info_fields(engine: &mut Engine) {
    engine.info.add(Section::Server, server);
    engine.info.add(Section::Clients, clients);
    engine.info.add(Section::Stats, stats);
    engine.info.add(Section::Stats, acl::report);
    engine.info.add(Section::Commandstats, commands);
    engine.info.add(Section::Errorstats, errors);
    engine.info.add(Section::Latencystats, latencies);
    engine.info.add(Section::Cluster, |cx, fields| {
        fields.add("cluster_enabled", u8::from(cx.engine.routing.is_some()))
    });
    engine.info.add(Section::Keyspace, keyspace);
}

pub const INFO: Command = Command::new("info", info)
    .summary("Reports the server's state and statistics.")
    .syntax("[section [section ...]]")
    .flags(&[Flags::LOADING, Flags::STALE, Flags::DANGEROUS, Flags::ROAMS]);

fn info(cx: &mut Context, args: Args) -> Result<()> {
    let asked =
        |name: &str| args.rest().iter().any(|word| word.eq_ignore_ascii_case(name.as_bytes()));
    let (all, default) = (asked("all") || asked("everything"), args.is_empty() || asked("default"));
    let wanted = SECTIONS.into_iter().filter(|&(section, name)| {
        all || asked(name)
            || (default && !matches!(section, Section::Commandstats | Section::Latencystats))
    });
    let texts = wanted
        .map(|(section, name)| format!("# {name}\r\n{}", cx.engine.info.report(section, cx).0));
    let text = texts.collect::<Vec<_>>().join("\r\n");
    cx.reply.verbatim(text);
    Ok(())
}

fn server(cx: &mut Context, fields: &mut Fields) {
    fields.add("redis_version", REDIS_VERSION);
    fields.add("mooli_version", env!("CARGO_PKG_VERSION"));
    fields.add("redis_mode", cx.engine.mode());
    fields.add("arch_bits", usize::BITS);
    fields.add("run_id", &cx.engine.run_id);
    fields.add("server_time_usec", cx.engine.clock.now().as_micros());
}

fn clients(cx: &mut Context, fields: &mut Fields) {
    let (engine, all) = (cx.engine, cx.engine.clients.list());
    let count =
        |test: &dyn Fn(&crate::Client) -> bool| all.iter().filter(|client| test(client)).count();
    let largest = |pick: fn(&crate::Client) -> usize| {
        all.iter().map(|client| pick(client)).max().unwrap_or(0)
    };
    fields.add("connected_clients", count(&|client| client.class() != Class::Replica));
    fields.add("maxclients", cx.keyspace.config().maxclients);
    fields.add(
        "client_recent_max_input_buffer",
        largest(|client| client.details.input_bytes.load(Ordering::Relaxed)),
    );
    fields.add(
        "client_recent_max_output_buffer",
        largest(|client| client.details.output_bytes.load(Ordering::Relaxed)),
    );
    fields.add("blocked_clients", count(&|client| client.is_blocked(engine)));
    fields.add("tracking_clients", engine.tracking.counts().0);
    fields.add("pubsub_clients", count(&|client| client.is_subscribed()));
    fields.add("watching_clients", count(&|client| client.details.activity.lock().watched > 0));
    let [watched, awaited, awaited_even_if_deleted] = cx.keyspace.count_interests();
    fields.add("total_watched_keys", watched);
    fields.add("total_blocking_keys", awaited);
    fields.add("total_blocking_keys_on_nokey", awaited_even_if_deleted);
}

fn stats(cx: &mut Context, fields: &mut Fields) {
    let Engine { stats, pubsub, tracking, .. } = cx.engine;
    let [commands, bytes_in, bytes_out] = stats.rates();
    fields.add("total_commands_processed", stats.commands_processed());
    fields.add("instantaneous_ops_per_sec", commands as u64);
    fields.add("instantaneous_input_kbps", format_args!("{:.2}", bytes_in / 1024.0));
    fields.add("instantaneous_output_kbps", format_args!("{:.2}", bytes_out / 1024.0));
    for (name, counter) in Counters::NAMED {
        fields.add(name, stats.sum(|counters| counter(counters).get()));
    }
    fields.add("pubsub_channels", pubsub.name_count(Scope::Channel));
    fields.add("pubsub_patterns", pubsub.name_count(Scope::Pattern));
    fields.add("pubsubshard_channels", pubsub.name_count(Scope::Shard));
    fields.add("tracking_total_keys", tracking.keys.load(Ordering::Relaxed));
    fields.add("tracking_total_items", tracking.items.load(Ordering::Relaxed));
    fields.add("tracking_total_prefixes", tracking.counts().1);
}

fn commands(cx: &mut Context, fields: &mut Fields) {
    for command in cx.engine.commands.all() {
        let sum = |pick: fn(&CommandCounters) -> &Counter| {
            cx.engine
                .stats
                .sum(|counters| counters.commands.get(command.id).map_or(0, |own| pick(own).get()))
        };
        let calls = sum(|own| &own.calls).saturating_sub(sum(|own| &own.withdrawn));
        let (rejected, failed) = (sum(|own| &own.rejected), sum(|own| &own.failed));
        if calls + rejected + failed > 0 {
            let usec = cx.engine.clock.span(sum(|own| &own.ticks)).as_secs_f64() * 1e6;
            let each = usec / calls.max(1) as f64;
            fields.add(
                format_args!("cmdstat_{}", command.full_name),
                format_args!("calls={calls},usec={usec:.0},usec_per_call={each:.2},rejected_calls={rejected},failed_calls={failed}"),
            );
        }
    }
}

fn errors(cx: &mut Context, fields: &mut Fields) {
    for (code, count) in cx.engine.stats.errors() {
        let code = String::from_utf8_lossy(&code).replace(['#', ':'], "_");
        fields.add(format_args!("errorstat_{code}"), format_args!("count={count}"));
    }
}

fn latencies(cx: &mut Context, fields: &mut Fields) {
    let config = cx.keyspace.config();
    let wanted = config.latency_tracking && !config.latency_tracking_info_percentiles.is_empty();
    for command in cx.engine.commands.all().iter().filter(|_| wanted) {
        let times = cx.engine.latencies(command.id);
        let Some(&(longest, calls)) = times.last() else { continue };
        let percentiles = config.latency_tracking_info_percentiles.iter().map(|percent| {
            let reached =
                times.iter().find(|(_, so_far)| *so_far as f64 * 100.0 >= percent * calls as f64);
            format!(
                "p{percent}={:.3}",
                reached.map_or(longest, |(took, _)| *took).as_secs_f64() * 1e6
            )
        });
        fields.add(
            format_args!("latency_percentiles_usec_{}", command.full_name),
            percentiles.collect::<Vec<_>>().join(","),
        );
    }
}

fn keyspace(cx: &mut Context, fields: &mut Fields) {
    for db in 0..cx.engine.databases {
        let census = cx.keyspace.census(db);
        if census.keys > 0 {
            let ttl = census.mean_ttl_ms(cx.keyspace.now_ms());
            fields.add(
                format_args!("db{db}"),
                format_args!("keys={},expires={},avg_ttl={ttl}", census.keys, census.expiring),
            );
        }
    }
}
