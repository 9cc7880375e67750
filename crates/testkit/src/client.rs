//! A blocking connection over TCP or a Unix socket.

use std::io::{self, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use crate::{Value, wait_until};

/// Long enough for a debug build on a busy machine; it turns a hang into a failure.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// Appends one command to `output` as a RESP array.
pub fn encode(output: &mut Vec<u8>, args: &[impl AsRef<[u8]>]) {
    output.extend_from_slice(format!("*{}\r\n", args.len()).as_bytes());
    for arg in args {
        let arg = arg.as_ref();
        output.extend_from_slice(format!("${}\r\n", arg.len()).as_bytes());
        output.extend_from_slice(arg);
        output.extend_from_slice(b"\r\n");
    }
}

/// What a client talks over.
pub trait Socket: Read + Write + Send {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()>;
}

impl Socket for TcpStream {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(timeout))?;
        self.set_write_timeout(Some(timeout))
    }
}

impl Socket for UnixStream {
    fn set_timeout(&self, timeout: Duration) -> io::Result<()> {
        self.set_read_timeout(Some(timeout))?;
        self.set_write_timeout(Some(timeout))
    }
}

pub struct Client {
    socket: BufReader<Box<dyn Socket>>,
}

impl Client {
    /// Connects to a port on loopback.
    pub fn tcp(port: u16) -> io::Result<Self> {
        Self::at((Ipv4Addr::LOCALHOST, port).into())
    }

    pub fn at(address: SocketAddr) -> io::Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        Self::over(socket)
    }

    pub fn unix(path: impl AsRef<Path>) -> io::Result<Self> {
        Self::over(UnixStream::connect(path)?)
    }

    pub fn over(socket: impl Socket + 'static) -> io::Result<Self> {
        socket.set_timeout(DEFAULT_TIMEOUT)?;
        Ok(Self { socket: BufReader::new(Box::new(socket)) })
    }

    /// Sets how long a read or write may wait before it fails with `WouldBlock`.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.socket.get_ref().set_timeout(timeout).expect("the timeout is not zero");
    }

    /// Calls a command whose words are separated by spaces, without quoting.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> Value {
        self.call(&line.split_whitespace().collect::<Vec<_>>())
    }

    /// Like [`Self::run`] for several commands, as one pipeline.
    #[track_caller]
    pub fn run_each(&mut self, lines: &[&str]) -> Vec<Value> {
        self.pipeline(lines.iter().map(|line| line.split_whitespace().collect::<Vec<_>>()))
    }

    /// Like [`Self::run_each`], and panics if any command fails.
    #[track_caller]
    pub fn run_all(&mut self, lines: &[&str]) {
        for (line, reply) in lines.iter().zip(self.run_each(lines)) {
            assert!(!reply.is_error(), "{line:.80}: {reply:?}");
        }
    }

    /// Sends a command and returns its reply, which may be [`Value::Error`].
    #[track_caller]
    pub fn call(&mut self, args: &[impl AsRef<[u8]>]) -> Value {
        self.send(args);
        self.read()
    }

    pub fn try_call(&mut self, args: &[impl AsRef<[u8]>]) -> io::Result<Value> {
        self.try_send(args)?;
        self.try_read()
    }

    /// Sends all the commands, then reads one reply for each.
    #[track_caller]
    pub fn pipeline<C: AsRef<[A]>, A: AsRef<[u8]>>(
        &mut self,
        commands: impl IntoIterator<Item = C>,
    ) -> Vec<Value> {
        self.try_pipeline(commands).expect("the server answers the whole pipeline")
    }

    pub fn try_pipeline<C: AsRef<[A]>, A: AsRef<[u8]>>(
        &mut self,
        commands: impl IntoIterator<Item = C>,
    ) -> io::Result<Vec<Value>> {
        let mut request = Vec::new();
        let mut count = 0;
        for command in commands {
            encode(&mut request, command.as_ref());
            count += 1;
        }
        self.try_send_raw(&request)?;
        (0..count).map(|_| self.try_read()).collect()
    }

    /// Sends a command without waiting for its reply.
    #[track_caller]
    pub fn send(&mut self, args: &[impl AsRef<[u8]>]) {
        self.try_send(args).expect("the server takes the command");
    }

    pub fn try_send(&mut self, args: &[impl AsRef<[u8]>]) -> io::Result<()> {
        let mut request = Vec::new();
        encode(&mut request, args);
        self.try_send_raw(&request)
    }

    /// Sends bytes as they are: inline commands, or partial and malformed frames.
    pub fn try_send_raw(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.socket.get_mut().write_all(bytes)
    }

    /// Waits for the next reply or push.
    #[track_caller]
    pub fn read(&mut self) -> Value {
        self.try_read().expect("the server answers")
    }

    pub fn try_read(&mut self) -> io::Result<Value> {
        Value::read(&mut self.socket)
    }

    /// The value of one field of `INFO everything`.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        self.run("INFO everything").line(field).to_owned()
    }

    #[track_caller]
    pub fn info_number(&mut self, field: &str) -> u64 {
        self.info(field).parse().expect("the field is a number")
    }

    /// The value of one setting.
    #[track_caller]
    pub fn config(&mut self, name: &str) -> String {
        self.call(&["CONFIG", "GET", name]).field(name).text().to_owned()
    }

    /// Waits until exactly `count` clients of this one's server are blocked.
    #[track_caller]
    pub fn await_blocked(&mut self, count: u64) {
        wait_until("the clients block", || self.info_number("blocked_clients") == count);
    }
}
