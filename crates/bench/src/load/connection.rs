//! One non-blocking socket with at most one batch in flight.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use mio::unix::SourceFd;
use mio::{Interest, Poll, Token};
use mooli_testkit::{Server, Value};

use super::scanner::Scanner;
use super::template::Template;
use super::tls::Session;
use super::traffic::{SOCKET, Traffic, Transport};
use crate::Result;
use crate::contender::call;

/// Batches up to this size fit a socket's buffer, and are spared the events about writability.
const SMALL_BATCH_BYTES: usize = 8 * 1024;

pub struct Connection {
    /// TCP or Unix: past connecting, both are just descriptors.
    socket: File,
    batch: Vec<u8>,
    written: usize,
    due: Instant,
    scanner: Scanner,
    tls: Option<Box<Session>>,
}

impl Connection {
    /// Opens a connection that will send `batch`, and waits until the server has accepted it.
    pub fn open(server: &Server, traffic: &Traffic, batch: &[u8]) -> Result<Self> {
        let mut connection = match traffic.transport {
            Transport::Tcp => Self::tcp(server.port(), batch)?,
            Transport::Unix => Self::over(UnixStream::connect(server.dir().join(SOCKET))?, batch),
            Transport::Tls => {
                let setting = call(&mut server.client(), &["CONFIG", "GET", "tls-port"])?;
                let tls = Some(Box::new(Session::new(&server.dir())?));
                Self { tls, ..Self::tcp(setting.items()[1].text().parse()?, batch)? }
            }
        };
        connection.greet(if traffic.resp3 { b"HELLO 3\r\n" } else { b"PING\r\n" }, 1)?;
        Ok(connection)
    }

    pub fn tcp(port: u16, batch: &[u8]) -> Result<Self> {
        let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
        socket.set_nodelay(true)?;
        Ok(Self::over(socket, batch))
    }

    fn over(socket: impl Into<OwnedFd>, batch: &[u8]) -> Self {
        Self {
            socket: socket.into().into(),
            batch: batch.to_vec(),
            written: batch.len(),
            due: Instant::now(),
            scanner: Scanner::default(),
            tls: None,
        }
    }

    pub fn for_memcached(self) -> Self {
        Self { scanner: Scanner::memcached(), ..self }
    }

    /// Sends a request and waits for its replies. Only until the connection is registered.
    pub fn greet(&mut self, request: &[u8], replies: usize) -> Result<()> {
        match &mut self.tls {
            Some(tls) => {
                exchange(rustls::Stream::new(&mut tls.state, &mut self.socket), request, replies)
            }
            None => exchange(&self.socket, request, replies),
        }
    }

    pub fn register(&self, poll: &Poll, index: usize) -> Result<()> {
        rustix::io::ioctl_fionbio(&self.socket, true)?;
        let mut interest = Interest::READABLE;
        if self.batch.len() > SMALL_BATCH_BYTES {
            interest |= Interest::WRITABLE;
        }
        let mut source = SourceFd(&self.socket.as_raw_fd());
        Ok(poll.registry().register(&mut source, Token(index), interest)?)
    }

    pub fn send(&mut self, template: &mut Template, index: usize, due: Instant) -> Result<()> {
        template.renew(&mut self.batch, index as u64);
        self.scanner.expect(template.commands());
        if let Some(tls) = &mut self.tls {
            tls.seal(&self.batch)?;
        }
        self.written = 0;
        self.due = due;
        self.flush()
    }

    /// Writes and reads what it can. Returns the round trip if that completed the batch.
    pub fn advance(&mut self, buffer: &mut [u8]) -> Result<Option<Duration>> {
        self.flush()?;
        let was_waiting = !self.scanner.is_done();
        drain(&mut self.socket, buffer, |bytes| match &mut self.tls {
            Some(tls) => tls.open(bytes, |text| self.scanner.scan(text)),
            None => self.scanner.scan(bytes),
        })?;
        Ok((was_waiting && self.scanner.is_done()).then(|| self.due.elapsed()))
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
        let bytes = self.tls.as_ref().map_or(&self.batch, |tls| &tls.sealed);
        while self.written < bytes.len() {
            match self.socket.write(&bytes[self.written..]) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                written => self.written += written?,
            }
        }
        Ok(())
    }
}

fn exchange(mut stream: impl Read + Write, request: &[u8], replies: usize) -> Result<()> {
    stream.write_all(request)?;
    let mut reader = BufReader::new(stream);
    (0..replies).try_for_each(|_| match Value::read(&mut reader)? {
        Value::Error(message) => Err(message.into()),
        _ => Ok(()),
    })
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
