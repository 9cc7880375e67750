//! Blocking connections to other servers, kept for a while after use.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use mooli_config::{Address, Config};
use mooli_engine::Engine;
use mooli_resp::encode_command;
use parking_lot::Mutex;
use rustix::net::sockopt::set_socket_linger;
use rustls::{ClientConnection, StreamOwned};

const MAX_IDLE_LINKS: usize = 64;
const MAX_IDLE_TIME: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = 64 << 10;
/// Commands are sent once this much is waiting.
const FLUSH_BYTES: usize = 64 << 10;

pub trait Stream: Read + Write + Send {
    fn socket(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Stream for StreamOwned<ClientConnection, TcpStream> {
    fn socket(&self) -> &TcpStream {
        &self.sock
    }
}

/// Connects within a time.
pub type Dial = fn(&Config, &Address, Duration) -> io::Result<Box<dyn Stream>>;

/// Uses TLS under `tls-cluster`, as Redis does.
pub fn dial(config: &Config, target: &Address, timeout: Duration) -> io::Result<Box<dyn Stream>> {
    Ok(match mooli_server::connect(config, target, config.tls_cluster, timeout)? {
        (socket, Some(session)) => Box::new(StreamOwned::new(session, socket)),
        (socket, None) => Box::new(socket),
    })
}

pub struct Link {
    stream: BufReader<Box<dyn Stream>>,
    unsent: Vec<u8>,
    /// The database that the target has selected, if that is known.
    pub db: Option<i64>,
}

impl Link {
    fn with_timeout(self, timeout: Duration) -> io::Result<Self> {
        let socket = self.stream.get_ref().socket();
        socket.set_read_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        Ok(self)
    }

    pub fn push(&mut self, words: &[&[u8]]) -> io::Result<()> {
        encode_command(&mut self.unsent, words);
        if self.unsent.len() < FLUSH_BYTES { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.get_mut().write_all(&std::mem::take(&mut self.unsent))?;
        self.stream.get_mut().flush()
    }

    /// Reads a status or an error, and returns the error's text.
    pub fn read_refusal(&mut self) -> io::Result<Option<String>> {
        let mut line = Vec::new();
        (&mut self.stream).take(MAX_REPLY_BYTES).read_until(b'\n', &mut line)?;
        match line.strip_suffix(b"\r\n") {
            Some(b"+OK") => Ok(None),
            Some([b'-', text @ ..]) => Ok(Some(String::from_utf8_lossy(text).into())),
            _ => Err(ErrorKind::InvalidData.into()),
        }
    }
}

pub struct Links {
    dial: Dial,
    idle: Mutex<HashMap<Address, (Link, Instant)>>,
}

impl Links {
    pub fn new(dial: Dial) -> Self {
        Self { dial, idle: Mutex::default() }
    }

    pub fn open(&self, engine: &Engine, address: &Address, timeout: Duration) -> io::Result<Link> {
        let stream = (self.dial)(&engine.settings.get(), address, timeout)?;
        // Closing then drops what is unsent, which could otherwise overwrite a key much later.
        set_socket_linger(stream.socket(), Some(Duration::ZERO))?;
        Link { stream: BufReader::new(stream), unsent: Vec::new(), db: None }.with_timeout(timeout)
    }

    pub fn reuse(&self, address: &Address, timeout: Duration) -> Option<Link> {
        self.idle.lock().remove(address)?.0.with_timeout(timeout).ok()
    }

    pub fn keep(&self, address: &Address, link: Link) {
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_LINKS {
            idle.insert(address.clone(), (link, Instant::now()));
        }
    }

    pub fn close_idle(&self) {
        self.idle.lock().retain(|_, (_, since)| since.elapsed() < MAX_IDLE_TIME);
    }

    pub fn idle_count(&self) -> usize {
        self.idle.lock().len()
    }
}
