//! CLUSTER, and the commands with which a client steers its own routing.

mod members;
mod migrations;
mod slots;
mod views;

use std::sync::Arc;

use mooli_engine::{Args, Arity, Command, Context, Engine, Error, Flags, Group, Result, Ticket};
pub use slots::Drafts;

use crate::Cluster;
use crate::control::Failure;
use crate::topology::{Id, NodeId};

pub fn install(engine: &mut Engine) {
    engine.register(Group::Cluster, &[CLUSTER]);
    engine.register(Group::Connection, &[ASKING, READONLY, READWRITE]);
}

/// The flags of a subcommand that changes the cluster.
const CHANGES: &[Flags] = &[Flags::ADMIN, Flags::NOSCRIPT, Flags::STALE, Flags::NO_ASYNC_LOADING];

const CLUSTER: Command = Command::container(
    "cluster",
    &[
        slots::ADDSLOTS,
        slots::ADDSLOTSRANGE,
        members::BUMPEPOCH,
        migrations::CANCELSLOTMIGRATIONS,
        slots::COUNTKEYSINSLOT,
        slots::DELSLOTS,
        slots::DELSLOTSRANGE,
        members::FAILOVER,
        slots::FLUSHSLOTS,
        members::FORGET,
        slots::GETKEYSINSLOT,
        migrations::GETSLOTMIGRATIONS,
        views::INFO,
        slots::KEYSLOT,
        members::MEET,
        migrations::MIGRATESLOTS,
        views::MYID,
        views::MYSHARDID,
        views::NODES,
        views::REPLICAS,
        members::REPLICATE,
        members::RESET,
        members::SAVECONFIG,
        members::SET_CONFIG_EPOCH,
        slots::SETSLOT,
        views::SHARDS,
        views::SLAVES,
        views::SLOTS,
        Command::HELP,
    ],
)
.summary("Shows and changes the cluster.");

const ASKING: Command = Command::new("asking", asking)
    .summary("Lets the next command use a slot that this node is importing.")
    .arity(Arity::Exactly(1))
    .flags(&[Flags::FAST]);

fn asking(cx: &mut Context, _: Args) -> Result<()> {
    Cluster::of(cx.engine)?;
    cx.session.ask();
    cx.reply.ok();
    Ok(())
}

const READONLY: Command = Command::new("readonly", |cx, _| read_from_replica(cx, true))
    .summary("Lets a replica answer this connection's reads, which may then lag.")
    .arity(Arity::Exactly(1))
    .flags(&[Flags::FAST, Flags::LOADING, Flags::STALE]);

const READWRITE: Command =
    Command { name: "readwrite", handler: |cx, _| read_from_replica(cx, false), ..READONLY }
        .summary("Makes a replica redirect this connection's reads again.");

fn read_from_replica(cx: &mut Context, allowed: bool) -> Result<()> {
    Cluster::of(cx.engine)?;
    cx.session.reads_replica = allowed;
    cx.reply.ok();
    Ok(())
}

/// Reads a node's ID, whether or not there is such a node.
fn node_id(args: &mut Args) -> Result<NodeId> {
    let word = args.bytes()?;
    Id::parse(word).ok_or_else(|| Error::quoting("ERR Unknown node ", word, ""))
}

/// Parks the client, and does `work` on the bus thread, as no stripe may be held meanwhile.
fn in_background<F>(cx: &mut Context, work: impl FnOnce(Arc<Cluster>, Ticket) -> F) -> Result<()>
where
    F: Future<Output = ()> + Send + 'static,
{
    let cluster = Cluster::of(cx.engine)?;
    if !cx.can_block() {
        return Err(Error::NotInTransaction);
    }
    cluster.bus.runtime.spawn(work(cluster.clone(), cx.park()));
    Ok(())
}

/// Answers OK or the failure, once `work` is done.
fn answer_later<F>(cx: &mut Context, work: impl FnOnce(Arc<Cluster>) -> F) -> Result<()>
where
    F: Future<Output = Result<(), Failure>> + Send + 'static,
{
    in_background(cx, |cluster, ticket| {
        let work = work(cluster);
        async move {
            let outcome = work.await;
            ticket.finish(|reply| match outcome {
                Ok(()) => reply.ok(),
                Err(failure) => reply.error(failure.to_string()),
            });
        }
    })
}
