//! REPLCONF, PSYNC and SYNC, with which a client becomes a replica.

use std::sync::atomic::Ordering;
use std::thread;

use mooli_config::Address;
use mooli_engine::client::Class;
use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Origin, Refusal, Result};
use mooli_resp::parse_integer;

use crate::Replication;
use crate::primary::{self, Introduction, Request};

/// Replicas do not count towards `maxclients`, and each has a thread while it syncs.
const MAX_REPLICAS: usize = 256;

const SYNCING: &[Flags] =
    &[Flags::ADMIN, Flags::NOSCRIPT, Flags::NO_ASYNC_LOADING, Flags::NO_MULTI];

pub const COMMANDS: &[Command] = &[
    Command::new("replconf", replconf)
        .summary("Carries a replica's settings and acknowledgements. Replicas send it themselves.")
        .syntax("[option value ...]")
        .arity(Arity::AtLeast(1))
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::LOADING, Flags::STALE, Flags::ALLOW_BUSY]),
    Command::new("psync", psync)
        .summary("Makes the connection a replica's link, which resumes at an offset if it can.")
        .syntax("replicationid offset [FAILOVER]")
        .arity(Arity::AtLeast(3))
        .flags(SYNCING),
    Command::new("sync", |cx, _| attach(cx, None, false, false))
        .summary("Sends a snapshot, and then every write.")
        .arity(Arity::Exactly(1))
        .flags(SYNCING),
];

#[derive(Debug, thiserror::Error)]
enum LinkError {
    #[error("ERR REPLCONF {0} must be from 1 to 255 printable characters, without ',' or '='")]
    BadName(&'static str),
    #[error("ERR PSYNC FAILOVER can't be sent to a master.")]
    NotReplica,
    #[error("ERR PSYNC FAILOVER replid must match my replid.")]
    OtherHistory,
    #[error("ERR PSYNC FAILOVER not allowed in cluster mode.")]
    Managed,
    #[error("NOMASTERLINK Can't SYNC while failing over")]
    FailingOver,
    #[error("NOMASTERLINK Can't SYNC while not connected with my master")]
    Unlinked,
    #[error("NOMASTERLINK Can't SYNC with a node that is not my replica")]
    Stranger,
    #[error("ERR max number of replicas reached")]
    TooMany,
}

impl Refusal for LinkError {}

fn introduction(cx: &Context) -> Introduction {
    let known = cx.session.introduction.as_ref().and_then(|known| known.downcast_ref());
    known.cloned().unwrap_or_default()
}

fn replconf(cx: &mut Context, mut args: Args) -> Result<()> {
    if !args.len().is_multiple_of(2) {
        return Err(Error::Syntax);
    }
    let mut replica = introduction(cx);
    while let Some(option) = args.optional() {
        let name = |text, option| Address::host(text).ok_or(LinkError::BadName(option));
        match &option.to_ascii_lowercase()[..] {
            b"listening-port" => replica.port = args.integer_in(0..=65535)? as u16,
            b"ip-address" => replica.host = Some(name(args.bytes()?, "ip-address")?),
            b"identity" => replica.identity = Some(name(args.bytes()?, "identity")?),
            b"rdb-only" => replica.wants_only_snapshot = args.integer_in(0..=1)? == 1,
            b"capa" => {
                let capability = args.bytes()?;
                replica.finds_end_mark |= capability.eq_ignore_ascii_case(b"eof");
                replica.follows_branches |= capability.eq_ignore_ascii_case(b"psync2");
            }
            b"version" => {
                let major = args.bytes()?.split(|&byte| byte == b'.').next();
                replica.reads_valkey_9 = major.and_then(parse_integer) >= Some(9);
            }
            // Neither of these has a reply, though a transaction must have one for each command.
            b"ack" | b"getack" if cx.can_block() => return Ok(()),
            b"getack" if cx.session.origin == Origin::Replay => {
                Replication::of(cx.engine).acknowledgement_wanted.store(true, Ordering::Relaxed);
                break;
            }
            _ => return Err(Error::quoting("ERR Unrecognized REPLCONF option: ", option, "")),
        }
    }
    cx.session.introduction = Some(Box::new(replica));
    cx.reply.ok();
    Ok(())
}

fn psync(cx: &mut Context, mut args: Args) -> Result<()> {
    let (id, next) = (String::from_utf8_lossy(args.bytes()?), args.integer()?);
    let (replication, is_failover) = (Replication::of(cx.engine), args.eat("failover"));
    if is_failover {
        let control = replication.control.lock();
        if control.managed {
            return Err(LinkError::Managed.into());
        } else if control.primary.is_none() {
            return Err(LinkError::NotReplica.into());
        } else if replication.hub.lock().history.id != id {
            return Err(LinkError::OtherHistory.into());
        }
    }
    // No stream reaches the offset that stands in for an impossible one.
    let offset = next.checked_sub(1).and_then(|offset| offset.try_into().ok()).unwrap_or(u64::MAX);
    attach(cx, (id != "?").then(|| (id.into(), offset)), true, is_failover)
}

fn attach(
    cx: &mut Context,
    known: Option<(String, u64)>,
    acknowledges: bool,
    is_failover: bool,
) -> Result<()> {
    if !cx.can_block() {
        return Err(Error::NotInTransaction);
    }
    let replication = Replication::of(cx.engine);
    let control = replication.control.lock();
    let introduction = Introduction { acknowledges, ..introduction(cx) };
    let is_stranger = |name: &String| !control.admitted.iter().any(|start| name.starts_with(start));
    if control.managed && introduction.identity.as_ref().is_some_and(is_stranger) {
        return Err(LinkError::Stranger.into());
    } else if control.failover.is_some() {
        return Err(LinkError::FailingOver.into());
    } else if control.primary.is_some() && !control.is_linked() && !is_failover {
        return Err(LinkError::Unlinked.into());
    }
    drop(control);
    let clients = cx.engine.clients.list();
    if clients.iter().filter(|client| client.class() == Class::Replica).count() >= MAX_REPLICAS {
        return Err(LinkError::TooMany.into());
    }
    let (request, engine) = (Request { introduction, known, is_failover }, replication.engine());
    cx.session.become_replica(cx.engine);
    mooli_server::hand_over(cx.session, move |transport, session| {
        let (client, shared) = (session.client.clone(), engine.clone());
        let sync = move || primary::serve(&shared, transport, session, &request);
        if let Err(error) = thread::Builder::new().name("sync".into()).spawn(sync) {
            tracing::warn!("Could not start a thread for a replica: {error}");
            engine.clients.kill(&client);
        }
    });
    Ok(())
}
