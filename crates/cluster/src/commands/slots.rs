//! The subcommands about slots and their keys.

use std::collections::HashMap;

use mooli_engine::routing::{self, Slot, slot_of};
use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Nesting, Result};
use parking_lot::Mutex;

use super::{CHANGES, answer_later, node_id};
use crate::Cluster;
use crate::topology::{Change, Mark, Rejection, SlotSet, Topology};

/// By client, the changes that its running EXEC has asked for, and the topology after them.
pub type Drafts = Mutex<HashMap<u64, (Vec<Change>, Topology)>>;

/// Makes a change and answers OK. Those of one transaction are checked against this node's view
/// one by one, and then made together before EXEC answers.
fn change(cx: &mut Context, change: Change) -> Result<()> {
    if cx.nesting != Nesting::Exec {
        return answer_later(
            cx,
            |cluster| async move { cluster.propose_for_slots(vec![change]).await },
        );
    }
    let cluster = Cluster::of(cx.engine)?;
    let mut drafts = cluster.drafts.lock();
    let blank = || (Vec::new(), Topology::clone(&cluster.view().topology));
    let (changes, topology) = drafts.entry(cx.session.client.id).or_insert_with(blank);
    cx.session.after_exec = Some(finish_transaction);
    *topology = topology.after(std::slice::from_ref(&change))?;
    changes.push(change);
    cx.reply.ok();
    Ok(())
}

fn finish_transaction(cx: &mut Context, answer: Vec<u8>) {
    let Ok(cluster) = Cluster::of(cx.engine) else { return cx.reply.raw(&answer) };
    let (changes, _) = cluster.drafts.lock().remove(&cx.session.client.id).unwrap_or_default();
    let ticket = cx.park();
    cluster.bus.runtime.clone().spawn(async move {
        let outcome = cluster.propose_for_slots(changes).await;
        ticket.finish(|reply| match outcome {
            Ok(()) => reply.raw(&answer),
            Err(failure) => {
                reply.error(format!("{failure}. The transaction's other commands have run"))
            }
        });
    });
}

pub fn slot(args: &mut Args) -> Result<Slot> {
    let slot = args.integer().ok().and_then(|slot| Slot::try_from(slot).ok());
    Ok(slot.filter(|slot| usize::from(*slot) < routing::SLOTS).ok_or(Rejection::NoSuchSlot)?)
}

/// Reads the rest of the words as slots, or as pairs of a first and last one.
fn slot_list(mut args: Args, as_ranges: bool) -> Result<SlotSet> {
    if as_ranges && !args.len().is_multiple_of(2) {
        return Err(Error::WrongArity);
    }
    let mut slots = SlotSet::default();
    while !args.is_empty() {
        let first = slot(&mut args)?;
        let last = if as_ranges { slot(&mut args)? } else { first };
        if first > last {
            let complaint =
                format!("ERR start slot number {first} is greater than end slot number {last}");
            return Err(Error::other(complaint));
        }
        if let Some(repeated) = (first..=last).find(|slot| !slots.insert(*slot)) {
            return Err(Error::other(format_args!("ERR Slot {repeated} specified multiple times")));
        }
    }
    Ok(slots)
}

pub const ADDSLOTS: Command = Command::new("addslots", |cx, args| add(cx, args, false))
    .summary("Gives unassigned slots to this node.")
    .syntax("slot [slot ...]")
    .arity(Arity::AtLeast(3))
    .flags(CHANGES);

pub const ADDSLOTSRANGE: Command =
    Command { name: "addslotsrange", handler: |cx, args| add(cx, args, true), ..ADDSLOTS }
        .summary("Gives ranges of unassigned slots to this node.")
        .syntax("start-slot end-slot [start-slot end-slot ...]")
        .arity(Arity::AtLeast(4));

fn add(cx: &mut Context, args: Args, as_ranges: bool) -> Result<()> {
    let to = Cluster::of(cx.engine)?.view().me.node;
    change(cx, Change::AddSlots { slots: slot_list(args, as_ranges)?, to })
}

pub const DELSLOTS: Command =
    Command { name: "delslots", handler: |cx, args| delete(cx, args, false), ..ADDSLOTS }
        .summary("Makes slots unassigned, in the whole cluster.");

pub const DELSLOTSRANGE: Command =
    Command { name: "delslotsrange", handler: |cx, args| delete(cx, args, true), ..ADDSLOTSRANGE }
        .summary("Makes ranges of slots unassigned, in the whole cluster.");

fn delete(cx: &mut Context, args: Args, as_ranges: bool) -> Result<()> {
    Cluster::of(cx.engine)?;
    change(cx, Change::DeleteSlots(slot_list(args, as_ranges)?))
}

pub const FLUSHSLOTS: Command = Command::new("flushslots", flushslots)
    .summary("Makes the slots of this node, which must be empty, unassigned.")
    .arity(Arity::Exactly(2))
    .flags(CHANGES)
    .flags(&[Flags::ROAMS]);

fn flushslots(cx: &mut Context, _: Args) -> Result<()> {
    let view = Cluster::of(cx.engine)?.view();
    if cx.keyspace.census(0).keys > 0 {
        return Err(Error::other("ERR DB must be empty to perform CLUSTER FLUSHSLOTS."));
    }
    let own = if view.is_primary() { view.shard().slots.clone() } else { SlotSet::default() };
    change(cx, Change::DeleteSlots(own))
}

pub const SETSLOT: Command = Command::new("setslot", setslot)
    .summary("Marks a slot as moving or not, or gives it to a node.")
    .syntax("slot (IMPORTING node-id | MIGRATING node-id | NODE node-id | STABLE) [TIMEOUT milliseconds]")
    .arity(Arity::AtLeast(4))
    .flags(CHANGES)
    .flags(&[Flags::ROAMS]);

fn setslot(cx: &mut Context, mut args: Args) -> Result<()> {
    let view = Cluster::of(cx.engine)?.view();
    if !view.is_primary() {
        return Err(Error::other("ERR Please use SETSLOT only with masters."));
    }
    let (slot, on) = (slot(&mut args)?, view.me.node);
    let invalid = || {
        Error::other("ERR Invalid CLUSTER SETSLOT action or number of arguments. Try CLUSTER HELP")
    };
    let wanted = if args.eat("STABLE") {
        Change::Mark { slot, on, mark: Mark::Stable }
    } else if args.len() < 2 {
        return Err(invalid());
    } else if args.eat("MIGRATING") {
        Change::Mark { slot, on, mark: Mark::MigratingTo(node_id(&mut args)?) }
    } else if args.eat("IMPORTING") {
        Change::Mark { slot, on, mark: Mark::ImportingFrom(node_id(&mut args)?) }
    } else if args.eat("NODE") {
        Change::Assign { slots: SlotSet::from_iter([slot]), to: node_id(&mut args)? }
    } else {
        return Err(invalid());
    };
    // Valkey's limit on waiting for replicas, which here learn of the change through Raft.
    if args.len() == 2 && args.eat("TIMEOUT") {
        args.timeout_ms(0)?;
    }
    args.end().map_err(|_| invalid())?;
    let gives_away = matches!(wanted, Change::Assign { to, .. } if to != on);
    if gives_away
        && view.shard().slots.contains(slot)
        && !cx.keyspace.keys_in_slot(slot, 1).is_empty()
    {
        return Err(Error::other(format_args!(
            "ERR Can't assign hashslot {slot} to a different node while I still hold keys for this hash slot."
        )));
    }
    change(cx, wanted)
}

pub const KEYSLOT: Command = Command::new("keyslot", keyslot)
    .summary("Returns the slot of a key or channel with this name.")
    .syntax("name")
    .arity(Arity::Exactly(3))
    .flags(&[Flags::LOADING, Flags::STALE]);

fn keyslot(cx: &mut Context, mut args: Args) -> Result<()> {
    Cluster::of(cx.engine)?;
    cx.reply.integer(slot_of(args.bytes()?).into());
    Ok(())
}

pub const COUNTKEYSINSLOT: Command = Command::new("countkeysinslot", count_keys)
    .summary("Counts this node's keys in a slot.")
    .syntax("slot")
    .arity(Arity::Exactly(3))
    .flags(&[Flags::STALE, Flags::ROAMS]);

fn count_keys(cx: &mut Context, mut args: Args) -> Result<()> {
    Cluster::of(cx.engine)?;
    args.clone().integer()?;
    let slot = slot(&mut args).map_err(|_| Error::other("ERR Invalid slot"))?;
    cx.reply.count(cx.keyspace.count_in_slot(slot));
    Ok(())
}

pub const GETKEYSINSLOT: Command =
    Command { name: "getkeysinslot", handler: get_keys, ..COUNTKEYSINSLOT }
        .summary("Lists some of this node's keys in a slot.")
        .syntax("slot count")
        .arity(Arity::Exactly(4));

fn get_keys(cx: &mut Context, mut args: Args) -> Result<()> {
    Cluster::of(cx.engine)?;
    let (Ok(slot @ ..routing::SLOTS), Ok(count)) =
        (args.integer()?.try_into(), args.integer()?.try_into())
    else {
        return Err(Error::other("ERR Invalid slot or number of keys"));
    };
    cx.reply.bulks(cx.keyspace.keys_in_slot(slot as Slot, count));
    Ok(())
}
