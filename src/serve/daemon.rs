//! `daemonize`. The parent waits until the child listens, so that a failure to start still reaches
//! the terminal and the exit status.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::process;

use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

/// The child's line to the parent that waits for it.
pub struct Daemon(PipeWriter);

impl Daemon {
    /// Returns in the child only. The process must have no other thread yet.
    pub fn fork() -> io::Result<Self> {
        let (mut from_child, to_parent) = io::pipe()?;
        #[allow(unsafe_code)]
        // SAFETY: with a single thread, the child inherits no lock that somebody else holds.
        let child = unsafe { libc::fork() };
        match child {
            ..0 => Err(io::Error::last_os_error()),
            0 => Ok(rustix::process::setsid().map(|_| Self(to_parent))?),
            1.. => {
                drop(to_parent);
                process::exit(from_child.read_exact(&mut [0]).is_err().into())
            }
        }
    }

    /// Leaves the terminal, and lets the parent exit with success.
    pub fn detach(mut self) -> io::Result<()> {
        let null = File::options().read(true).write(true).open("/dev/null")?;
        dup2_stdin(&null).and(dup2_stdout(&null)).and(dup2_stderr(&null))?;
        // A parent that has been killed meanwhile needs no answer.
        let _ = self.0.write_all(b"+");
        Ok(())
    }
}
