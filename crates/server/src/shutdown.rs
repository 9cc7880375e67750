//! Stopping, for SHUTDOWN and for signals. Writes are held back first, so that the hooks,
//! which save the data, see all that was ever acknowledged.
//!
//! No snapshot can be taken halfway through a script. A request that fails while one runs therefore
//! waits for its end, as in Redis, and SHUTDOWN NOSAVE can overtake it.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::Duration;

use mooli_config::ShutdownOptions;
use mooli_engine::keyspace::Locks;
use mooli_engine::state::Conditions;
use mooli_engine::{Args, Command, Context, Engine, Error, Flags, Keyspace, Result, Ticket};

use crate::Shared;

const SCRIPT_CHECK_INTERVAL: Duration = Duration::from_millis(10);

/// Prepares for the end. An error, which says why, keeps the server running unless forced.
pub type ShutdownHook = fn(&Engine, ShutdownOptions) -> Result<(), String>;

pub(crate) struct Request {
    options: ShutdownOptions,
    ticket: Option<Ticket>,
}

/// Asks a server to stop, from any thread.
#[derive(Clone)]
pub struct Stopper(mpsc::Sender<Request>);

impl Stopper {
    pub(crate) fn new() -> (Self, mpsc::Receiver<Request>) {
        let (sender, receiver) = mpsc::channel();
        (Self(sender), receiver)
    }

    pub fn stop(&self, options: ShutdownOptions) {
        // A server that has already stopped has nothing left to do.
        let _ = self.0.send(Request { options, ticket: None });
    }
}

/// Returns once every hook has agreed to a request.
pub(crate) fn await_grant(
    engine: &Engine,
    requests: &mpsc::Receiver<Request>,
    hooks: &[ShutdownHook],
) {
    let mut postponed = VecDeque::new();
    let mut keyspace = None;
    let mut script_runs = || {
        let keyspace = keyspace.get_or_insert_with(|| Keyspace::new(engine));
        keyspace.transact(Locks::Roaming, |_| ()).is_err()
    };
    loop {
        let next = match postponed.is_empty() {
            true => Some(requests.recv().expect("the engine holds a sender")),
            false => (requests.recv_timeout(SCRIPT_CHECK_INTERVAL).ok())
                .or_else(|| postponed.pop_front_if(|_| !script_runs())),
        };
        let Some(request) = next else { continue };
        engine.state.set(Conditions::STOPPING, true);
        let script_ran = script_runs();
        if prepare(engine, hooks, request.options) {
            return;
        }
        if script_ran || script_runs() {
            tracing::warn!("Stopping when the script ends; SHUTDOWN NOSAVE stops without saving");
            postponed.push_back(request);
            continue;
        }
        engine.state.set(Conditions::STOPPING, !postponed.is_empty());
        if let Some(ticket) = request.ticket {
            ticket.finish(|reply| reply.error("ERR Errors trying to SHUTDOWN. Check logs."));
        }
    }
}

/// Runs the hooks, and says whether the server may now stop.
fn prepare(engine: &Engine, hooks: &[ShutdownHook], options: ShutdownOptions) -> bool {
    tracing::info!("Shutting down");
    hooks.iter().all(|hook| {
        let outcome = hook(engine, options);
        outcome.inspect_err(|cause| tracing::warn!("Error trying to shut down: {cause}")).is_ok()
            || options.force
    })
}

pub(crate) const SHUTDOWN: Command = Command::new("shutdown", shutdown)
    .summary("Saves the data as configured, and stops the server.")
    .syntax("[NOSAVE | SAVE] [NOW] [FORCE] [ABORT]")
    .flags(&[
        Flags::ADMIN,
        Flags::NOSCRIPT,
        Flags::LOADING,
        Flags::STALE,
        Flags::NO_MULTI,
        Flags::ALLOW_BUSY,
    ]);

fn shutdown(cx: &mut Context, mut args: Args) -> Result<()> {
    let mut given = [false; 5];
    while let Some(option) =
        args.choice(&[("SAVE", 0), ("NOSAVE", 1), ("NOW", 2), ("FORCE", 3), ("ABORT", 4)])
    {
        given[option] = true;
    }
    args.end()?;
    let options = match given {
        [false, false, false, false, true] => {
            return Err(Error::other("ERR No shutdown in progress."));
        }
        [true, true, ..] | [.., true] => return Err(Error::Syntax),
        [save, nosave, now, force, false] => ShutdownOptions { save, nosave, now, force },
    };
    if !options.nosave {
        cx.engine.state.check(Conditions::BUSY)?;
    }
    let _ = Shared::of(cx.engine).stopper.0.send(Request { options, ticket: Some(cx.park()) });
    Ok(())
}
