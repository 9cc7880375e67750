//! One non-blocking socket with at most one batch in flight.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Interest, Poll, Token};
use mooli_testkit::{Server, Value, encode};

use super::scanner::Scanner;
use super::template::Template;
use super::traffic::{SOCKET, Traffic};
use crate::Result;

/// Batches up to this size fit a socket's buffer, and are spared the events about writability.
const SMALL_BATCH_BYTES: usize = 8 * 1024;

pub struct Connection {
    /// TCP or Unix: past connecting, both are just descriptors.
    socket: File,
    batch: Vec<u8>,
    written: usize,
    sent_at: Instant,
    scanner: Scanner,
}

impl Connection {
    /// Opens the connection numbered `index` of those that `traffic` asks for.
    pub fn open(server: &Server, traffic: &Traffic, index: usize, batch: &[u8]) -> Result<Self> {
        let descriptor: OwnedFd = if traffic.unix_socket {
            let mut socket = UnixStream::connect(server.dir().join(SOCKET))?;
            greet(&mut socket, traffic, index)?;
            socket.set_nonblocking(true)?;
            socket.into()
        } else {
            let mut socket = TcpStream::connect((Ipv4Addr::LOCALHOST, server.port()))?;
            socket.set_nodelay(true)?;
            greet(&mut socket, traffic, index)?;
            socket.set_nonblocking(true)?;
            socket.into()
        };
        Ok(Self {
            socket: descriptor.into(),
            batch: batch.to_vec(),
            written: batch.len(),
            sent_at: Instant::now(),
            scanner: Scanner::default(),
        })
    }

    pub fn register(&self, poll: &Poll, index: usize) -> Result<()> {
        let mut interest = Interest::READABLE;
        if self.batch.len() > SMALL_BATCH_BYTES {
            interest |= Interest::WRITABLE;
        }
        let mut source = SourceFd(&self.socket.as_raw_fd());
        Ok(poll.registry().register(&mut source, Token(index), interest)?)
    }

    pub fn send(&mut self, template: &mut Template, index: usize) -> Result<()> {
        template.renew(&mut self.batch, index as u64);
        self.scanner.expect(template.commands());
        self.written = 0;
        self.sent_at = Instant::now();
        self.flush()
    }

    /// Writes and reads what it can. Returns the round trip if that completed the batch.
    pub fn advance(&mut self, buffer: &mut [u8]) -> Result<Option<Duration>> {
        self.flush()?;
        let was_waiting = !self.scanner.is_done();
        drain(&mut self.socket, buffer, |bytes| self.scanner.scan(bytes))?;
        Ok((was_waiting && self.scanner.is_done()).then(|| self.sent_at.elapsed()))
    }

    /// Reads what has arrived, and returns only how many bytes it was.
    pub fn discard(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let mut total = 0;
        drain(&mut self.socket, buffer, |bytes| {
            total += bytes.len();
            Ok(())
        })?;
        Ok(total)
    }

    pub fn take_nulls(&mut self) -> u64 {
        std::mem::take(&mut self.scanner.nulls)
    }

    fn flush(&mut self) -> Result<()> {
        while self.written < self.batch.len() {
            match self.socket.write(&self.batch[self.written..]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                written => self.written += written?,
            }
        }
        Ok(())
    }
}

fn greet(socket: &mut (impl Read + Write), traffic: &Traffic, index: usize) -> Result<()> {
    let hello = traffic.resp3.then_some(["HELLO", "3"]);
    let subscribe = (index >= traffic.connections).then_some(["SUBSCRIBE", Traffic::CHANNEL]);
    for command in hello.into_iter().chain(subscribe) {
        let mut request = Vec::new();
        encode(&mut request, &command);
        socket.write_all(&request)?;
        if let Value::Error(message) = Value::read(&mut BufReader::new(&mut *socket))? {
            return Err(format!("{}: {message}", command[0]).into());
        }
    }
    Ok(())
}

/// A short read shows that a stream socket is empty, which saves the read that would say so.
fn drain(
    socket: &mut File,
    buffer: &mut [u8],
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    loop {
        let length = match socket.read(buffer) {
            Ok(0) => return Err("the server closed a connection".into()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(()),
            length => length?,
        };
        take(&buffer[..length])?;
        if length < buffer.len() {
            return Ok(());
        }
    }
}
