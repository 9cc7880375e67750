//! REPLICAOF and FAILOVER.

use std::time::{Duration, Instant};

use mooli_config::Address;
use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Refusal, Result};
use parking_lot::MutexGuard;

use crate::Replication;
use crate::control::{Control, Link, Order};
use crate::failover::Failover;

const REPLICAOF: Command = Command::new("replicaof", replicaof)
    .summary("Makes the server follow a primary, or with NO ONE become one.")
    .syntax("<host port | NO ONE>")
    .arity(Arity::Exactly(3))
    .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::STALE, Flags::NO_ASYNC_LOADING, Flags::ROAMS]);

pub const COMMANDS: &[Command] = &[
    REPLICAOF,
    Command { name: "slaveof", ..REPLICAOF }.replaced_by("REPLICAOF"),
    Command::new("failover", failover)
        .summary("Swaps roles with a replica, losing no write.")
        .syntax("[TO host port [FORCE]] [ABORT] [TIMEOUT milliseconds]")
        .arity(Arity::AtLeast(1))
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::STALE, Flags::ROAMS]),
];

#[derive(Debug, thiserror::Error)]
enum RoleError {
    #[error("ERR {0} not allowed in cluster mode.")]
    Managed(&'static str),
    #[error("ERR REPLICAOF not allowed while failing over.")]
    FailingOver,
    #[error("ERR Invalid master port")]
    BadPort,
    #[error("ERR Invalid master host")]
    BadHost,
    #[error("ERR No failover in progress.")]
    NoFailover,
    #[error("ERR FAILOVER timeout must be greater than 0")]
    BadTimeout,
    #[error("ERR FAILOVER already in progress.")]
    Repeated,
    #[error("ERR FAILOVER is not valid when server is a replica.")]
    IsReplica,
    #[error("ERR FAILOVER requires connected replicas.")]
    NoReplicas,
    #[error("ERR FAILOVER with force option requires both a timeout and target HOST and IP.")]
    VagueForce,
    #[error("ERR FAILOVER target HOST and PORT is not a replica.")]
    UnknownTarget,
    #[error("ERR FAILOVER target replica is not online.")]
    OfflineTarget,
}

impl Refusal for RoleError {}

fn replicaof(cx: &mut Context, mut args: Args) -> Result<()> {
    let replication = Replication::of(cx.engine);
    cx.keyspace.lock_all();
    let control = replication.control.lock();
    if control.managed {
        return Err(RoleError::Managed("REPLICAOF").into());
    } else if control.failover.is_some() {
        return Err(RoleError::FailingOver.into());
    }
    let host = args.bytes()?;
    let wanted = if host.eq_ignore_ascii_case(b"no") && args.eat("one") {
        None
    } else {
        let port = args.integer_in(0..=65535).map_err(|_| RoleError::BadPort)? as u16;
        Some(Address { host: Address::host(host).ok_or(RoleError::BadHost)?, port })
    };
    if wanted == control.wanted && !matches!(control.link, Link::Stopped(_)) {
        cx.reply.simple(if wanted.is_some() {
            "OK Already connected to specified master"
        } else {
            "OK"
        });
        return Ok(());
    }
    change(cx, control, wanted.map_or(Order::Promote, Order::Follow));
    Ok(())
}

/// Replies once the role has changed. A transaction cannot wait, but later writes do.
/// All stripes are held.
fn change(cx: &mut Context, control: MutexGuard<Control>, order: Order) {
    let ticket = cx.can_block().then(|| cx.park());
    if ticket.is_none() {
        cx.reply.ok();
    }
    Replication::of(cx.engine).give(cx.engine, control, order, ticket);
}

fn failover(cx: &mut Context, mut args: Args) -> Result<()> {
    let replication = Replication::of(cx.engine);
    cx.keyspace.lock_all();
    let mut control = replication.control.lock();
    if control.managed {
        return Err(RoleError::Managed("FAILOVER").into());
    }
    if args.len() == 1 && args.eat("abort") {
        if control.failover.take().ok_or(RoleError::NoFailover)?.has_stepped_down {
            change(cx, control, Order::Promote);
        } else {
            replication.update_conditions(cx.engine, &mut control);
            cx.reply.ok();
        }
        return Ok(());
    }

    let (mut target, mut timeout, mut force) = (None, None, false);
    while !args.is_empty() {
        if timeout.is_none() && args.len() >= 2 && args.eat("timeout") {
            let milliseconds = u64::try_from(args.integer()?).ok().filter(|&count| count > 0);
            timeout = Some(Duration::from_millis(milliseconds.ok_or(RoleError::BadTimeout)?));
        } else if target.is_none() && args.len() >= 3 && args.eat("to") {
            target = Some((args.bytes()?, args.integer()?));
        } else if !force && args.eat("force") {
            force = true;
        } else {
            return Err(Error::Syntax);
        }
    }
    let replicas = replication.replicas();
    if control.failover.is_some() {
        return Err(RoleError::Repeated.into());
    } else if control.wanted.is_some() || control.primary.is_some() {
        return Err(RoleError::IsReplica.into());
    } else if replicas.is_empty() {
        return Err(RoleError::NoReplicas.into());
    } else if force && (timeout.is_none() || target.is_none()) {
        return Err(RoleError::VagueForce.into());
    }
    let find = |(host, port): (&[u8], i64)| {
        let is_named = |(other, at): &(String, u16)| {
            host.eq_ignore_ascii_case(other.as_bytes()) && port == i64::from(*at)
        };
        let found = replicas.iter().find(|replica| is_named(&replica.address));
        let replica = found.ok_or(RoleError::UnknownTarget)?;
        let (host, port) = replica.address.clone();
        replica.online.then_some(Address { host, port }).ok_or(RoleError::OfflineTarget)
    };
    let target = target.map(find).transpose()?;
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    control.failover = Some(Failover { target, deadline, force, has_stepped_down: false });
    replication.update_conditions(cx.engine, &mut control);
    cx.reply.ok();
    Ok(())
}
