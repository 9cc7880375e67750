//! Stopping, for SHUTDOWN and for signals. Writes are held back first, so that the hooks,
//! which save the data, see all that was ever acknowledged.

use std::sync::mpsc;

use mooli_config::ShutdownOptions;
use mooli_engine::state::Conditions;
use mooli_engine::{Args, Command, Context, Engine, Error, Flags, Result, Ticket};

use crate::Shared;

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

impl Request {
    /// Runs the hooks, and says whether the server may now stop.
    pub(crate) fn grant(self, engine: &Engine, hooks: &[ShutdownHook]) -> bool {
        tracing::info!("Shutting down");
        engine.state.set(Conditions::STOPPING, true);
        for hook in hooks {
            let Err(cause) = hook(engine, self.options) else { continue };
            tracing::warn!("Error trying to shut down: {cause}");
            if !self.options.force {
                engine.state.set(Conditions::STOPPING, false);
                let message = "ERR Errors trying to SHUTDOWN. Check logs.";
                self.ticket.map(|ticket| ticket.finish(|reply| reply.error(message)));
                return false;
            }
        }
        true
    }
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
