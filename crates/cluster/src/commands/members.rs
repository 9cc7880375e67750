//! The subcommands about members and their roles.

use std::net::IpAddr;
use std::time::Duration;

use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Result};
use mooli_resp::parse_integer;

use super::{CHANGES, answer_later, node_id};
use crate::failover::Order;
use crate::steward::Event;
use crate::topology::{Change, Rejection};
use crate::{BUS_PORT_OFFSET, Cluster};

/// After this long MEET answers OK, as Redis does at once, and goes on trying.
const MEET_PATIENCE: Duration = Duration::from_secs(3);

pub const MEET: Command = Command::new("meet", meet)
    .summary("Brings this node and another into one cluster.")
    .syntax("ip port [cluster-bus-port]")
    .arity(Arity::AtLeast(4))
    .flags(CHANGES);

fn meet(cx: &mut Context, mut args: Args) -> Result<()> {
    Cluster::of(cx.engine)?;
    if args.len() > 3 {
        return Err(Error::WrongArity);
    }
    let (ip, port_word) = (args.bytes()?, args.bytes()?);
    let number = |kind, word| {
        parse_integer(word).ok_or_else(|| {
            Error::quoting(&format!("ERR Invalid {kind} port specified: "), word, "")
        })
    };
    let port = number("base", port_word)?;
    let bus_port = args
        .optional()
        .map_or(Ok(port.saturating_add(BUS_PORT_OFFSET.into())), |word| number("bus", word))?;
    let parsed = str::from_utf8(ip).ok().and_then(|ip| ip.parse::<IpAddr>().ok());
    let (Some(ip), Ok(1..), Ok(bus_port @ 1..)) =
        (parsed, u16::try_from(port), u16::try_from(bus_port))
    else {
        return Err(Error::quoting(
            "ERR Invalid node address specified: ",
            ip,
            &format!(":{port}"),
        ));
    };
    answer_later(cx, |cluster| async move {
        let meeting = tokio::spawn(async move {
            let met = cluster.meet((ip.to_string(), bus_port)).await;
            met.inspect_err(|failure| tracing::warn!("CLUSTER MEET failed: {failure}"))
        });
        tokio::time::timeout(MEET_PATIENCE, meeting)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or(Ok(()))
    })
}

pub const FORGET: Command = Command::new("forget", forget)
    .summary("Removes a node from the whole cluster.")
    .syntax("node-id")
    .arity(Arity::Exactly(3))
    .flags(CHANGES);

/// Tools send this to every node, so a node that has already gone is no error.
fn forget(cx: &mut Context, mut args: Args) -> Result<()> {
    let (view, node) = (Cluster::of(cx.engine)?.view(), node_id(&mut args)?);
    if node == view.me.node {
        return Err(Error::other("ERR I tried hard but I can't forget myself..."));
    }
    if node == view.shard().primary.node {
        return Err(Error::other("ERR Can't forget my master!"));
    }
    answer_later(cx, |cluster| async move { cluster.propose(vec![Change::Forget(node)]).await })
}

pub const REPLICATE: Command = Command::new("replicate", replicate)
    .summary("Makes this node a replica of a primary.")
    .syntax("node-id")
    .arity(Arity::Exactly(3))
    .flags(CHANGES)
    .flags(&[Flags::ROAMS]);

fn replicate(cx: &mut Context, mut args: Args) -> Result<()> {
    let (view, primary) = (Cluster::of(cx.engine)?.view(), node_id(&mut args)?);
    if primary != view.me.node && view.is_primary() && cx.keyspace.census(0).keys > 0 {
        return Err(Rejection::NotEmpty.into());
    }
    let change = Change::Replicate { node: view.me.node, primary };
    answer_later(cx, |cluster| async move { cluster.propose(vec![change]).await })
}

pub const FAILOVER: Command = Command::new("failover", failover)
    .summary("Starts making this replica the primary of its shard.")
    .syntax("[FORCE | TAKEOVER]")
    .arity(Arity::AtLeast(2))
    .flags(CHANGES);

fn failover(cx: &mut Context, mut args: Args) -> Result<()> {
    let cluster = Cluster::of(cx.engine)?;
    let order = args.choice(&[("FORCE", Order::Force), ("TAKEOVER", Order::Takeover)]);
    let (order, view) = (order.unwrap_or(Order::Handover), cluster.view());
    args.end()?;
    let shard = view.shard();
    // A primary that has restarted waits for its replicas, which TAKEOVER gives up on.
    if shard.primary == view.me || (view.is_primary() && order != Order::Takeover) {
        return Err(Error::other("ERR You should send CLUSTER FAILOVER to a replica"));
    }
    if order == Order::Handover && view.topology.members[&shard.primary.node].failed {
        return Err(Error::other(
            "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE",
        ));
    }
    if order == Order::Force && !shard.in_sync.contains(&view.me) {
        return Err(Error::other(
            "ERR This replica is not in sync. CLUSTER FAILOVER TAKEOVER would promote it and may lose writes",
        ));
    }
    cluster
        .events
        .try_send(Event::Order(order))
        .map_err(|_| Error::other("TRYAGAIN The node is busy"))?;
    cx.reply.ok();
    Ok(())
}

pub const RESET: Command = Command::new("reset", reset)
    .summary("Makes this node a lone primary without slots. HARD also gives it a new ID.")
    .syntax("[HARD | SOFT]")
    .arity(Arity::AtLeast(2))
    .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::STALE, Flags::ROAMS]);

fn reset(cx: &mut Context, mut args: Args) -> Result<()> {
    let view = Cluster::of(cx.engine)?.view();
    let hard = args.choice(&[("HARD", true), ("SOFT", false)]).unwrap_or(false);
    args.end()?;
    if view.is_primary() && cx.keyspace.census(0).keys > 0 {
        return Err(Error::other(
            "ERR CLUSTER RESET can't be called with master nodes containing keys",
        ));
    }
    answer_later(cx, |cluster| async move { cluster.reset(hard).await })
}

pub const SAVECONFIG: Command = Command::new("saveconfig", saveconfig)
    .summary("Makes sure that the node's file is up to date.")
    .arity(Arity::Exactly(2))
    .flags(CHANGES);

fn saveconfig(cx: &mut Context, _: Args) -> Result<()> {
    answer_later(cx, |cluster| async move { Ok(cluster.store.flush().await?) })
}

pub const SET_CONFIG_EPOCH: Command = Command::new("set-config-epoch", set_config_epoch)
    .summary("Sets the epoch of a new node, until it meets another.")
    .syntax("config-epoch")
    .arity(Arity::Exactly(3))
    .flags(CHANGES);

fn set_config_epoch(cx: &mut Context, mut args: Args) -> Result<()> {
    let (node, epoch) = (Cluster::of(cx.engine)?.view().me.node, args.integer()?);
    let epoch = u64::try_from(epoch)
        .map_err(|_| Error::other(format_args!("ERR Invalid config epoch specified: {epoch}")))?;
    answer_later(cx, |cluster| async move {
        cluster.propose(vec![Change::SetEpoch { node, epoch }]).await
    })
}

pub const BUMPEPOCH: Command = Command::new("bumpepoch", bumpepoch)
    .summary("Returns the shard's epoch, which never needs raising by hand.")
    .arity(Arity::Exactly(2))
    .flags(CHANGES);

fn bumpepoch(cx: &mut Context, _: Args) -> Result<()> {
    cx.reply.simple(format!("STILL {}", Cluster::of(cx.engine)?.view().shard().epoch));
    Ok(())
}
