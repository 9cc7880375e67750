//! A connection for a thread that may wait on it, but never beyond a timeout or a cancellation.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use mio::{Events, Interest, Poll, Token};
use mooli_resp::encode_command;
use mooli_server::{Received, Transport};

use crate::TICK;

const READ_BYTES: usize = 256 << 10;
const MAX_LINE_BYTES: usize = 4096;

/// Says why the connection is no longer wanted, once that is so.
pub type Check<'a> = &'a (dyn Fn() -> io::Result<()> + Sync);

/// Bytes that arrive piece by piece.
pub trait Inflow {
    /// What has been received and not yet taken.
    fn input(&mut self) -> &mut Vec<u8>;

    /// Waits up to a tick for more input, and says whether any came.
    fn receive(&mut self) -> io::Result<bool>;

    /// The next line that is not empty. Empty ones only keep the connection alive.
    fn line(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let input = self.input();
            input.drain(..input.len() - input.trim_ascii_start().len());
            match input.iter().take(MAX_LINE_BYTES).position(|&byte| byte == b'\n') {
                Some(end) => return Ok(input.drain(..=end).as_slice().trim_ascii_end().to_vec()),
                None if input.len() < MAX_LINE_BYTES => _ = self.receive()?,
                None => return Err(io::Error::other("the other side does not speak RESP")),
            }
        }
    }
}

pub struct Wire<'a> {
    transport: Transport,
    poll: Poll,
    events: Events,
    check: Check<'a>,
    pub timeout: Duration,
    input: Vec<u8>,
    last_read: Received,
    pub last_heard: Instant,
}

struct Rouser(mio::Waker);

impl Wake for Rouser {
    fn wake(self: Arc<Self>) {
        // The thread looks up at each tick anyway.
        let _ = self.0.wake();
    }
}

pub fn closed() -> io::Error {
    io::Error::other("the link was closed")
}

pub fn timed_out() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "nothing moved for as long as `repl-timeout`")
}

impl<'a> Wire<'a> {
    pub fn new(mut transport: Transport, timeout: Duration, check: Check<'a>) -> io::Result<Self> {
        let (poll, events) = (Poll::new()?, Events::with_capacity(2));
        let interest = Interest::READABLE | Interest::WRITABLE;
        poll.registry().register(transport.source(), Token(0), interest)?;
        let (input, last_read, last_heard) = (Vec::new(), Received::Some, Instant::now());
        Ok(Self { transport, poll, events, check, timeout, input, last_read, last_heard })
    }

    pub fn transport(&self) -> &Transport {
        &self.transport
    }

    pub fn into_transport(mut self) -> io::Result<Transport> {
        self.poll.registry().deregister(self.transport.source())?;
        Ok(self.transport)
    }

    /// Cuts a wait short. A wire has only one.
    pub fn waker(&self) -> io::Result<Waker> {
        Ok(Arc::new(Rouser(mio::Waker::new(self.poll.registry(), Token(1))?)).into())
    }

    pub fn wait(&mut self, longest: Duration) -> io::Result<()> {
        match self.poll.poll(&mut self.events, Some(longest)) {
            Err(error) if error.kind() != ErrorKind::Interrupted => Err(error),
            _ => (self.check)(),
        }
    }

    /// Waits, without reading, for the waker or at most a tick.
    pub fn pause(&mut self) -> io::Result<()> {
        self.last_read = Received::Some;
        self.wait(TICK)
    }

    fn read_once(&mut self) -> io::Result<bool> {
        let before = self.input.len();
        if before == 0 {
            self.input.shrink_to(4 * READ_BYTES);
        }
        self.input.reserve(READ_BYTES);
        self.last_read = self.transport.receive(&mut self.input)?;
        if self.input.len() > before {
            self.last_heard = Instant::now();
        } else if self.last_read == Received::End {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed"));
        }
        Ok(self.input.len() > before)
    }

    /// Sends `bytes` for as long as `keep_waiting`, which is told how long the socket has been
    /// full, agrees. Returns how many were taken.
    pub fn send_while(
        &mut self,
        bytes: &[u8],
        keep_waiting: impl Fn(Duration) -> bool,
    ) -> io::Result<usize> {
        let (mut sent, mut moved) = (0, Instant::now());
        loop {
            let count = self.transport.send(&bytes[sent..])?;
            if count > 0 {
                (sent, moved) = (sent + count, Instant::now());
            }
            if sent == bytes.len() && !self.transport.has_unsent() {
                return Ok(sent);
            } else if moved.elapsed() > self.timeout {
                return Err(timed_out());
            } else if !keep_waiting(moved.elapsed()) {
                return Ok(sent);
            }
            self.wait(TICK / 10)?;
            // A TLS handshake advances by reading.
            if self.transport.is_handshaking() {
                self.read_once()?;
            }
            self.last_read = Received::Some;
        }
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.send_while(bytes, |_| true).map(drop)
    }

    pub fn send_command(&mut self, words: &[&[u8]]) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(96);
        encode_command(&mut bytes, words);
        self.send(&bytes)
    }
}

impl Inflow for Wire<'_> {
    fn input(&mut self) -> &mut Vec<u8> {
        &mut self.input
    }

    fn receive(&mut self) -> io::Result<bool> {
        match self.last_read {
            Received::All => self.wait(TICK)?,
            Received::Some | Received::End => (self.check)()?,
        }
        let arrived = self.read_once()?;
        if !arrived && self.last_heard.elapsed() > self.timeout {
            return Err(timed_out());
        }
        Ok(arrived)
    }
}
