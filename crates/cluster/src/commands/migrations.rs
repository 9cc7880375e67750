//! The subcommands of atomic slot migration, which are Valkey's.

use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Result};
use mooli_resp::{Reply, parse_integer};

use super::slots::slot;
use super::{CHANGES, answer_later};
use crate::Cluster;
use crate::migration::{Job, State};
use crate::topology::{Change, Id, Rejection, SlotSet, Stage, Transfer};
use crate::view::View;

pub const MIGRATESLOTS: Command = Command::new("migrateslots", migrateslots)
    .summary("Starts moving slots to other nodes, with all their keys at once.")
    .syntax("SLOTSRANGE start-slot end-slot [start-slot end-slot ...] NODE node-id")
    .arity(Arity::AtLeast(4))
    .flags(CHANGES);

fn ranges(args: &mut Args) -> Result<SlotSet> {
    let mut slots = SlotSet::default();
    while args.rest().first().is_some_and(|word| parse_integer(word).is_some()) {
        let (first, last) = (slot(args)?, slot(args)?);
        if first > last {
            let complaint =
                format!("ERR Start slot number {first} is greater than end slot number {last}.");
            return Err(Error::other(complaint));
        }
        if !(first..=last).all(|slot| slots.insert(slot)) {
            return Err(Error::other(format_args!(
                "ERR Slot range {first}-{last} overlaps with a previous range."
            )));
        }
    }
    if slots.is_empty() { Err(Error::other("ERR No slot ranges specified")) } else { Ok(slots) }
}

fn transfer(args: &mut Args, view: &View) -> Result<Transfer> {
    // valkey-cli 9.1 sends this word with the zero that ends it in C.
    let has_ranges = args.eat("SLOTSRANGE") || args.eat("SLOTSRANGE\0");
    let slots = if has_ranges { ranges(args)? } else { return Err(Error::Syntax) };
    let name = if args.eat("NODE") { args.bytes()? } else { return Err(Error::Syntax) };
    let node =
        Id::parse(name).ok_or_else(|| Error::quoting("ERR Invalid node name: ", name, ""))?;
    if !view.topology.members.contains_key(&node) {
        return Err(Error::quoting("ERR Unknown node name: ", name, ""));
    }
    let to = view.topology.shard_of(node).primary;
    if to.node != node {
        return Err(Rejection::NotPrimary.into());
    }
    Ok(Transfer { slots, from: view.me, to, frozen: false })
}

fn migrateslots(cx: &mut Context, mut args: Args) -> Result<()> {
    let view = Cluster::of(cx.engine)?.view();
    if !view.is_primary() {
        return Err(Error::other("ERR Slot migration can only be used on primary nodes."));
    }
    let (mut changes, mut named) = (Vec::new(), SlotSet::default());
    while !args.is_empty() {
        let transfer = transfer(&mut args, &view)?;
        if !named.within(&transfer.slots).is_empty() {
            return Err(Rejection::Overlapping.into());
        }
        named = named.with(&transfer.slots);
        changes.push(Change::Transfer(Id::random(), Stage::Begin(transfer)));
    }
    answer_later(cx, |cluster| async move { cluster.propose(changes).await })
}

pub const CANCELSLOTMIGRATIONS: Command = Command::new("cancelslotmigrations", cancel)
    .summary("Stops the atomic migrations from this node.")
    .arity(Arity::Exactly(2))
    .flags(CHANGES);

fn cancel(cx: &mut Context, _: Args) -> Result<()> {
    let mut jobs = Cluster::of(cx.engine)?.migrations.jobs();
    jobs.retain(|job| job.is_export && !job.has_ended());
    if jobs.is_empty() {
        return Err(Error::other("ERR No migrations ongoing"));
    }
    answer_later(cx, |cluster| async move {
        jobs.iter().for_each(|job| job.excuse(State::Cancelled, String::new()));
        cluster
            .propose(jobs.iter().map(|job| Change::Transfer(job.id, Stage::Abort)).collect())
            .await
    })
}

pub const GETSLOTMIGRATIONS: Command = Command::new("getslotmigrations", list)
    .summary("Lists this node's running and recent atomic migrations, newest first.")
    .arity(Arity::Exactly(2))
    .flags(&[Flags::ADMIN, Flags::STALE, Flags::NO_ASYNC_LOADING]);

fn list(cx: &mut Context, _: Args) -> Result<()> {
    let jobs = Cluster::of(cx.engine)?.migrations.jobs();
    cx.reply.array(jobs.len());
    jobs.iter().for_each(|job| describe(job, cx.reply));
    Ok(())
}

fn describe(job: &Job, reply: &mut Reply) {
    let (status, Transfer { slots, from, to, .. }) = (job.status.borrow().clone(), &job.transfer);
    let ranges: Vec<_> =
        slots.ranges().iter().map(|(first, last)| format!("{first}-{last}")).collect();
    let texts = [
        ("name", job.id.to_string()),
        ("operation", if job.is_export { "EXPORT" } else { "IMPORT" }.into()),
        ("slot_ranges", ranges.join(" ")),
        ("target_node", to.node.to_string()),
        ("source_node", from.node.to_string()),
        ("state", status.state.name().into()),
        ("message", if status.state.has_ended() { status.excuse.1 } else { String::new() }),
    ];
    let numbers = [
        ("create_time", job.created_ms / 1000),
        ("last_update_time", status.updated_ms / 1000),
        ("last_ack_time", status.acknowledged_ms / 1000),
        ("remaining_repl_size", status.backlog_bytes as u64),
    ];
    reply.map(texts.len() + numbers.len());
    for (name, text) in texts {
        reply.bulk(name);
        reply.bulk(text);
    }
    for (name, number) in numbers {
        reply.bulk(name);
        reply.integer(number as i64);
    }
}
