//! What running Lua code needs from the server.

use std::time::{Duration, Instant};

use mooli_resp::Reply;

pub trait Host {
    /// Runs a command and appends its reply, or the error that refuses it.
    fn call(&mut self, args: &[&[u8]], reply: &mut Reply);

    /// Whether the user may run the command; an error if it is unknown or malformed.
    fn permits(&mut self, args: &[&[u8]]) -> Result<bool, &'static str>;

    /// Called every few microseconds of a long run. An error ends the script with that text.
    fn poll(&mut self) -> Result<(), &'static str>;
}

/// The host of a compiler or of a library's top-level code, which can run no commands.
pub struct Loading {
    deadline: Option<Instant>,
    timeout_error: &'static str,
}

impl Loading {
    const NO_COMMANDS: &str = "ERR Commands cannot be called while loading";

    pub fn new(time: Option<Duration>, timeout_error: &'static str) -> Self {
        Self { deadline: time.map(|time| Instant::now() + time), timeout_error }
    }
}

impl Host for Loading {
    fn call(&mut self, _: &[&[u8]], reply: &mut Reply) {
        reply.error(Self::NO_COMMANDS);
    }

    fn permits(&mut self, _: &[&[u8]]) -> Result<bool, &'static str> {
        Err(Self::NO_COMMANDS)
    }

    fn poll(&mut self) -> Result<(), &'static str> {
        match self.deadline {
            Some(deadline) if Instant::now() > deadline => Err(self.timeout_error),
            _ => Ok(()),
        }
    }
}
