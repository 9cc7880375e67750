//! ROLE and INFO.

use mooli_engine::info::Fields;
use mooli_engine::{Args, Arity, Command, Context, Flags, Result};

use crate::Replication;
use crate::control::Link;
use crate::history::ID_BYTES;

pub const ROLE: Command = Command::new("role", role)
    .summary("Says whether the server is a primary or a replica, and where its stream stands.")
    .arity(Arity::Exactly(1))
    .flags(&[Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::FAST, Flags::DANGEROUS]);

fn role(cx: &mut Context, _: Args) -> Result<()> {
    cx.engine.effects.pump();
    let (replication, reply) = (Replication::of(cx.engine), &mut *cx.reply);
    let control = replication.control.lock();
    let hub = replication.hub.lock();
    let offset = hub.backlog.end() as i64;
    if let Some(primary) = &control.primary {
        reply.array(5);
        reply.bulk("slave");
        reply.bulk(&primary.host);
        reply.integer(primary.port.into());
        reply.bulk(match control.link {
            Link::Down | Link::Stopped(_) => "connect",
            Link::Connecting => "connecting",
            Link::Syncing => "sync",
            Link::Up => "connected",
        });
        reply.integer(if control.is_linked() { offset } else { -1 });
        return Ok(());
    }
    let feeds: Vec<_> = hub.online_feeds().collect();
    reply.array(3);
    reply.bulk("master");
    reply.integer(offset);
    reply.array(feeds.len());
    for feed in feeds {
        reply.array(3);
        reply.bulk(&feed.address.host);
        reply.bulk_integer(feed.address.port);
        reply.bulk_integer(feed.acknowledged);
    }
    Ok(())
}

pub fn info(cx: &mut Context, fields: &mut Fields) {
    cx.engine.effects.pump();
    let replication = Replication::of(cx.engine);
    let progress = replication.progress();
    let control = replication.control.lock();
    let config = &control.config;
    fields.add("role", if control.primary.is_some() { "slave" } else { "master" });
    if let Some(primary) = &control.primary {
        let is_up = control.is_linked();
        fields.add("master_host", &primary.host);
        fields.add("master_port", primary.port);
        fields.add("master_link_status", if is_up { "up" } else { "down" });
        let silence = control.last_heard.elapsed().as_secs() as i64;
        fields.add("master_last_io_seconds_ago", if is_up { silence } else { -1 });
        fields.add("master_sync_in_progress", u8::from(control.link == Link::Syncing));
        fields.add("slave_read_repl_offset", progress.received);
        fields.add("slave_repl_offset", progress.applied);
        if !is_up {
            let down = control.down_since.map_or(-1, |since| since.elapsed().as_secs() as i64);
            fields.add("master_link_down_since_seconds", down);
            fields.add("master_link_stopped", u8::from(matches!(control.link, Link::Stopped(_))));
            control.link_error.iter().for_each(|error| fields.add("master_link_error", error));
        }
        fields.add("slave_priority", config.replica_priority);
        fields.add("slave_read_only", u8::from(config.replica_read_only));
        fields.add("replica_announced", u8::from(config.replica_announced));
    }

    let good = replication.good_replicas(config);
    let hub = replication.hub.lock();
    fields.add("connected_slaves", hub.live_feeds().count());
    good.iter().for_each(|good| fields.add("min_slaves_good_slaves", good));
    for (number, feed) in hub.live_feeds().enumerate() {
        let (address, offset, lag) = (&feed.address, feed.acknowledged, feed.lag());
        let state = if feed.is_online() { "online" } else { "send_bulk" };
        fields.add(
            format_args!("slave{number}"),
            format_args!(
                "ip={},port={},state={state},offset={offset},lag={lag}",
                address.host, address.port
            ),
        );
    }
    let failover = control.failover.as_ref().map(|failover| failover.has_stepped_down);
    fields.add(
        "master_failover_state",
        match failover {
            None => "no-failover",
            Some(false) => "waiting-for-sync",
            Some(true) => "failover-in-progress",
        },
    );
    let (history, backlog, former) = (&hub.history, &hub.backlog, hub.history.former.as_ref());
    fields.add("master_replid", &history.id);
    fields.add("master_replid2", former.map_or("0".repeat(ID_BYTES), |(id, _)| id.clone()));
    fields.add("master_repl_offset", backlog.end());
    fields.add("second_repl_offset", former.map_or(-1, |&(_, offset)| i128::from(offset) + 1));
    fields.add("repl_backlog_active", u8::from(history.is_kept));
    fields.add("repl_backlog_size", config.repl_backlog_size);
    fields.add(
        "repl_backlog_first_byte_offset",
        if history.is_kept { backlog.start() + 1 } else { 0 },
    );
    fields.add("repl_backlog_histlen", backlog.end() - backlog.start());
}

pub fn memory(cx: &mut Context, fields: &mut Fields) {
    let hub = Replication::of(cx.engine).hub.lock();
    let total = hub.backlog.memory_bytes();
    fields.add("mem_replication_backlog", total - hub.excess_bytes());
    fields.add("mem_total_replication_buffers", total);
}
