//! A blocking connection to any Redis-compatible server.

mod target;
mod tls;
mod value;

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};
pub use target::{Address, TARGET_USAGE, Target};
pub use value::Value;

const CONNECT_PATIENCE: Duration = Duration::from_secs(5);

/// A command's name and arguments.
pub type Words = Vec<Vec<u8>>;

/// Builds [`Words`] from strings and bytes.
macro_rules! words {
    ($($word:expr),+) => { vec![$(AsRef::<[u8]>::as_ref(&$word).to_vec()),+] };
}
pub(crate) use words;

/// The word at `index` in lower case, or nothing.
pub fn keyword(command: &[Vec<u8>], index: usize) -> String {
    command.get(index).map(|word| String::from_utf8_lossy(word).to_lowercase()).unwrap_or_default()
}

pub fn runs_script(command: &[Vec<u8>]) -> bool {
    matches!(keyword(command, 0).trim_end_matches("_ro"), "eval" | "evalsha" | "fcall")
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

pub struct Connection(BufReader<Box<dyn Stream>>);

impl Connection {
    /// Connects, signs in, and selects the protocol and the database.
    pub fn open(target: &Target) -> Result<Self> {
        let open = || -> Result<Self> {
            let mut connection = Self(BufReader::with_capacity(1 << 16, connect(target)?));
            let sign_in = target.password.as_ref().map(|password| match &target.user {
                Some(user) => words!["AUTH", user, password],
                None => words!["AUTH", password],
            });
            let hello = target.resp3.then(|| words!["HELLO", "3"]);
            let select =
                (target.database != 0).then(|| words!["SELECT", target.database.to_string()]);
            for command in [sign_in, hello, select].into_iter().flatten() {
                connection.call(command)?.ok()?;
            }
            Ok(connection)
        };
        open().with_context(|| format!("could not connect to {target}"))
    }

    pub fn call(&mut self, command: Words) -> io::Result<Value> {
        self.send(&[command])?;
        self.read()
    }

    pub fn pipeline(&mut self, commands: &[Words]) -> io::Result<Vec<Value>> {
        self.send(commands)?;
        commands.iter().map(|_| self.read()).collect()
    }

    pub fn send(&mut self, commands: &[Words]) -> io::Result<()> {
        let mut wire = Vec::new();
        for command in commands {
            mooli_resp::encode_command(
                &mut wire,
                &Vec::from_iter(command.iter().map(Vec::as_slice)),
            );
        }
        self.0.get_mut().write_all(&wire)?;
        self.0.get_mut().flush()
    }

    /// Waits for the server to send something, and says whether it did before patience ran out.
    pub fn await_news(&mut self) -> io::Result<bool> {
        match self.0.fill_buf() {
            // Continuing a stopped process interrupts a read that has a timeout.
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                Ok(false)
            }
            outcome => outcome.map(|_| true),
        }
    }

    pub fn read(&mut self) -> io::Result<Value> {
        Value::read(&mut self.0).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock => io::Error::new(ErrorKind::TimedOut, "no reply came in time"),
            _ => error,
        })
    }
}

fn connect(target: &Target) -> Result<Box<dyn Stream>> {
    if let Some(path) = &target.socket {
        let socket = UnixStream::connect(path)?;
        socket.set_read_timeout(target.patience)?;
        socket.set_write_timeout(target.patience)?;
        return Ok(Box::new(socket));
    }
    let Address { host, port } = &target.address;
    let mut outcome = Err(ErrorKind::AddrNotAvailable.into());
    for address in (host.as_str(), *port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_PATIENCE));
    }
    let socket = outcome?;
    socket.set_write_timeout(target.patience)?;
    socket.set_nodelay(true)?;
    if !target.tls.enabled {
        socket.set_read_timeout(target.patience)?;
        return Ok(Box::new(socket));
    }
    socket.set_read_timeout(Some(CONNECT_PATIENCE))?;
    let stream = tls::secure(socket, host, &target.tls)?;
    stream.sock.set_read_timeout(target.patience)?;
    Ok(Box::new(stream))
}

/// A cluster node's word that another node has the key.
pub struct Redirect {
    pub slot: u16,
    pub address: Address,
    /// The slot is on its way there, so the command must follow ASKING.
    pub asking: bool,
}

/// More than a cluster in working order ever needs.
pub const MAX_REDIRECTS: usize = 16;

impl Redirect {
    /// Reads a MOVED or ASK error that the node at `from` sent.
    pub fn of(reply: &Value, from: &Address) -> Option<Self> {
        let Value::Error(message) = reply else { return None };
        let [kind @ ("MOVED" | "ASK"), slot, address] = message.split(' ').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let mut address = Address::parse(address)?;
        if address.host.is_empty() {
            address.host = from.host.clone();
        }
        Some(Self { slot: slot.parse().ok()?, address, asking: kind == "ASK" })
    }
}
