//! Scripts that take long: answering other clients with BUSY, and killing.
//!
//! Most scripts end before their first poll, and never touch the shared state here. A script that
//! has written cannot be killed, since half of it would stay; its first write and a kill both go
//! through one mutex, so only one of them wins.

use std::time::{Duration, Instant};

use mooli_engine::state::Conditions;
use mooli_engine::{Context, Engine, Error, Result};

use super::Scripting;
use crate::machine::Kind;

/// How often a busy script's thread attends to its other connections.
const SERVING_INTERVAL: Duration = Duration::from_millis(1);

/// What other threads may know of a long script.
pub struct Running {
    pub kind: Kind,
    pub name: Vec<u8>,
    pub command: Vec<Vec<u8>>,
    pub since: Instant,
    wrote: bool,
    killed: bool,
}

fn kill_command(kind: Kind) -> &'static str {
    match kind {
        Kind::Script => "SCRIPT KILL",
        Kind::Function => "FUNCTION KILL",
    }
}

fn busy_error(kind: Kind) -> Error {
    Error::other(format_args!(
        "BUSY Redis is busy running a script. You can only call {} or SHUTDOWN NOSAVE.",
        kill_command(kind)
    ))
}

fn killed_error(kind: Kind) -> &'static str {
    match kind {
        Kind::Script => "ERR Script killed by user with SCRIPT KILL...",
        Kind::Function => "ERR Script killed by user with FUNCTION KILL...",
    }
}

/// SCRIPT KILL or FUNCTION KILL.
pub fn kill(cx: &mut Context, kind: Kind) -> Result<()> {
    match &mut *Scripting::of(cx.engine).running.lock() {
        None => Err(Error::other("NOTBUSY No scripts in execution right now.")),
        Some(running) if running.wrote => Err(Error::other(
            "UNKILLABLE Sorry the script already executed write commands against the dataset. You \
             can either wait the script termination or kill the server in a hard way using the \
             SHUTDOWN NOSAVE command.",
        )),
        Some(running) if running.kind != kind => Err(busy_error(running.kind)),
        Some(running) => {
            running.killed = true;
            cx.reply.ok();
            Ok(())
        }
    }
}

/// The running script's side.
pub struct Watch<'a> {
    kind: Kind,
    name: &'a [u8],
    command: &'a [&'a [u8]],
    wrote: bool,
    /// Whether there is a [`Running`] for this script.
    announced: bool,
    /// When the other connections were last served, once the script is busy.
    served: Option<Instant>,
}

impl<'a> Watch<'a> {
    pub fn new(kind: Kind, name: &'a [u8], command: &'a [&'a [u8]]) -> Self {
        Self { kind, name, command, wrote: false, announced: false, served: None }
    }

    pub fn has_written(&self) -> bool {
        self.wrote
    }

    /// Makes the script unkillable, unless it has been killed.
    #[inline]
    pub fn note_write(&mut self, engine: &Engine) -> Result<()> {
        if self.announced && !self.wrote {
            let mut running = Scripting::of(engine).running.lock();
            let alive = running.as_mut().filter(|running| !running.killed);
            alive.ok_or_else(|| Error::other(killed_error(self.kind)))?.wrote = true;
        }
        self.wrote = true;
        Ok(())
    }

    pub fn poll(&mut self, cx: &mut Context) -> Result<(), &'static str> {
        const SHOWN_WORDS: usize = 32;
        const SHOWN_BYTES: usize = 128;
        let (engine, now) = (cx.engine, Instant::now());
        let mut shared = Scripting::of(engine).running.lock();
        let shown = |word: &&[u8]| word[..word.len().min(SHOWN_BYTES)].to_vec();
        let &mut Running { since, killed, .. } = shared.get_or_insert_with(|| Running {
            kind: self.kind,
            name: self.name.to_vec(),
            command: self.command.iter().take(SHOWN_WORDS).map(shown).collect(),
            since: now,
            wrote: self.wrote,
            killed: false,
        });
        drop(shared);
        self.announced = true;
        if killed {
            return Err(killed_error(self.kind));
        }
        if !self.wrote && engine.state.is(Conditions::STOPPING) {
            return Err("ERR Script ended because the server is shutting down");
        }

        let threshold = cx.keyspace.config().busy_reply_threshold;
        match self.served {
            None if threshold.is_zero() || now - since < threshold => return Ok(()),
            Some(served) if now - served < SERVING_INTERVAL => return Ok(()),
            Some(_) => {}
            None => {
                let (name, remedy) = (self.name.escape_ascii(), kill_command(self.kind));
                tracing::warn!(
                    "Script {name} is still running after {threshold:?}; {remedy} may end it"
                );
                engine.state.refuse(Conditions::BUSY, Some(busy_error(self.kind)));
            }
        }
        cx.host.serve_others();
        self.served = Some(Instant::now());
        Ok(())
    }

    #[inline]
    pub fn finish(self, engine: &Engine) {
        if self.announced {
            *Scripting::of(engine).running.lock() = None;
        }
        if self.served.is_some() {
            engine.state.refuse(Conditions::BUSY, None);
        }
    }
}
