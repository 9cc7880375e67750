//! MIGRATE: restores keys on another server, and then deletes them here.
//!
//! The command copies its keys and parks its client, and a thread of its own waits for the
//! network. Meanwhile the keys are *in transit*: they can be read, and their writers wait.
//! Redis stops the whole server instead, as this does only inside MULTI or a script.
//!
//! Guarantees:
//! - No write falls between the copy of a key and its deletion.
//! - A key is deleted only once the target has acknowledged it.

mod command;
mod links;
mod parcel;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, thread};

use links::Links;
pub use links::{Dial, Stream, dial};
use mooli_engine::info::Section;
use mooli_engine::{Engine, Group, Keyspace, Ticket};
use parcel::Parcel;

/// How often idle connections are looked for.
const TIDY_INTERVAL: Duration = Duration::from_secs(1);

struct Service {
    links: Links,
    courier: OnceLock<Sender<(Parcel, Ticket)>>,
}

fn service(engine: &Engine) -> &Service {
    engine.extension().expect("MIGRATE was installed")
}

/// Adds the command, which reaches other servers through `dial`.
pub fn install(engine: &mut Engine, dial: Dial) {
    engine.attach(Service { links: Links::new(dial), courier: OnceLock::new() });
    engine.register(Group::Generic, &[command::MIGRATE]);
    engine.info.add(Section::Stats, |cx, fields| {
        fields.add("migrate_cached_sockets", service(cx.engine).links.idle_count());
    });
}

/// Starts the thread that waits for the network. It ends with the engine.
pub fn start(engine: &Arc<Engine>) -> io::Result<()> {
    let (sender, parcels) = mpsc::channel();
    service(engine).courier.get_or_init(|| sender);
    let engine = Arc::downgrade(engine);
    thread::Builder::new().name("migrate".into()).spawn(move || {
        loop {
            let next = parcels.recv_timeout(TIDY_INTERVAL);
            let Some(engine) = engine.upgrade() else { return };
            match next {
                Ok((parcel, ticket)) => deliver(&engine, &parcel, &ticket),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return,
            }
            service(&engine).links.close_idle();
        }
    })?;
    Ok(())
}

fn deliver(engine: &Engine, parcel: &Parcel, ticket: &Ticket) {
    let receipt = parcel.send(engine, &service(engine).links);
    let mut keyspace = Keyspace::new(engine);
    let mut outcome = receipt.outcome.clone();
    if !parcel.options.copy {
        outcome = outcome.and(keyspace.end_transit(|keyspace| parcel.settle(keyspace, &receipt)));
    }
    let needs = engine.effects.head();
    let message = outcome.err().map(|error| error.message("migrate"));
    if let Some(message) = &message {
        engine.stats.count_error(&keyspace.counters, message);
    }
    ticket.attempt(|reply| {
        match message {
            Some(message) => reply.error(message),
            None => reply.ok(),
        }
        Some(needs)
    });
    engine.effects.pump();
}
