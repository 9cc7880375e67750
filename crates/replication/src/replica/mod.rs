//! The side that follows a primary: connect, introduce itself, sync, and apply the stream.

pub mod handshake;
pub mod payload;
mod stream;

use std::convert::Infallible;
use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use handshake::Answer;
use mooli_config::Address;
use mooli_engine::state::Conditions;
use mooli_engine::{Client, Engine, Session};
use mooli_rdb::Fault;
use parking_lot::MutexGuard;
use payload::Payload;

use crate::Replication;
use crate::control::{Link, Stop};
use crate::history::{BlankStart, History};
use crate::restart::selected_database;
use crate::wire::{Wire, closed};

/// Why a link has ended.
#[derive(Debug, thiserror::Error)]
pub enum Broken {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Stopped(#[from] Stop),
}

/// Follows `primary` until the link breaks or an order later than `order` is given.
pub fn follow(engine: &Engine, primary: &Address, order: u64) -> Result<Infallible, Broken> {
    let (replication, client) = (Replication::of(engine), OnceLock::<Arc<Client>>::new());
    let check = || {
        let is_killed = client.get().is_some_and(|client| client.mailbox.is_killed());
        let is_overruled = replication.order.load(Ordering::Acquire) != order;
        if is_killed || is_overruled || replication.has_ended(engine) {
            return Err(closed());
        }
        engine.state.check(Conditions::WRITES_REFUSED).map_err(io::Error::other)
    };
    let config = engine.settings.get();
    let mut wire =
        Wire::new(handshake::connect(&config, primary, &check)?, config.repl_timeout, &check)?;
    let waker = wire.waker()?;
    let mut control = replication.control.lock();
    control.link_waker = Some(waker.clone());
    let (identity, is_failover) = (control.identity.clone(), control.failover.is_some());
    drop(control);

    handshake::introduce(&mut wire, &config, identity.as_deref())?;
    let hub = replication.hub.lock();
    let known = hub.history.is_kept.then(|| (hub.history.id.clone(), hub.backlog.end()));
    drop(hub);
    let answer = handshake::ask(&mut wire, known, is_failover)?;
    let mut control = replication.control.lock();
    control.failover.take_if(|_| is_failover);
    replication.set_link(engine, &mut control, Link::Syncing);
    drop(control);
    match answer {
        Answer::Full { id, offset } => sync(engine, &mut wire, id, offset)?,
        Answer::Partial { id } => {
            let mut hub = replication.hub.lock();
            if let Some(id) = id.filter(|id| *id != hub.history.id) {
                hub.branch(id);
            }
            tracing::info!("Resuming from offset {} of the primary's stream", hub.backlog.end());
        }
    }

    replication.hub.lock().blank_start = None;
    if identity.is_some() {
        wait_for_disk(engine, &mut wire)?;
    }

    let mut session = Session::of_primary(engine, wire.transport().endpoints()?, waker.clone());
    client.get_or_init(|| session.client.clone());
    let mut control = replication.control.lock();
    control.chosen &= replication.order.load(Ordering::Acquire) != order;
    (control.link_error, control.last_heard) = (None, wire.last_heard);
    replication.set_link(engine, &mut control, Link::Up);
    drop(control);
    let outcome = stream::apply(engine, &mut wire, &mut session, identity.map(|_| waker));
    session.close(engine);
    outcome
}

impl Replication {
    fn lock_for_applying(&self) -> io::Result<MutexGuard<'_, usize>> {
        let database = self.applying.lock();
        if self.is_closed.load(Ordering::Acquire) { Err(closed()) } else { Ok(database) }
    }
}

/// Waits until the log is in force, which after a full sync takes a save.
fn wait_for_disk(engine: &Engine, wire: &mut Wire) -> io::Result<()> {
    while engine.settings.get().appendonly && !mooli_persist::has_synced(engine, 0) {
        wire.send(b"\n")?;
        wire.pause()?;
    }
    wire.last_heard = std::time::Instant::now();
    Ok(())
}

/// Loads a snapshot beside the data, and swaps the two if it is whole and valid.
fn sync(engine: &Engine, wire: &mut Wire, id: String, offset: u64) -> Result<(), Broken> {
    let replication = Replication::of(engine);
    let mut payload = Payload::open(wire)?;
    let incoming = mooli_persist::receive(engine, &mut payload).map_err(|error| match error {
        mooli_rdb::Error::Io(error) => Broken::Io(error),
        mooli_rdb::Error::Rejected { fault: Fault::Unsupported(_) | Fault::Version(_), .. } => {
            Stop::Inapplicable(error.to_string()).into()
        }
        error => io::Error::other(format!("the snapshot is damaged: {error}")).into(),
    })?;
    io::copy(&mut payload, &mut io::sink())?;

    let control = replication.control.lock();
    let is_trusted =
        control.chosen || control.managed || control.config.replica_allow_empty_primary;
    let is_related = replication.hub.lock().history.includes(&id, 0);
    drop(control);
    let has_keys = |cut: &mut mooli_engine::snapshot::Cut| cut.has_keys();
    let is_blank = incoming.keys == 0 || incoming.metadata.aux(BlankStart::LABEL).is_some();
    if is_blank && !is_trusted && !is_related && crate::at_cut(engine, has_keys) {
        return Err(Stop::EmptyPrimary.into());
    }

    let (keys, selected) = (incoming.keys, selected_database(&incoming.metadata).unwrap_or(0));
    if selected >= engine.databases {
        return Err(Stop::Inapplicable(format!("there is no database {selected}")).into());
    }
    let mut database = replication.lock_for_applying()?;
    replication.hub.lock().restart(History::unkept(), 0);
    incoming.adopt(engine).map_err(Stop::Inapplicable)?;
    replication.hub.lock().restart(History::kept(id), offset);
    *database = selected;
    tracing::info!("Took {keys} keys from the primary, at offset {offset}");
    Ok(())
}
