//! A server inside another program, such as a test.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use mooli_config::{Config, ShutdownOptions};
use mooli_server::Stopper;
use tempfile::TempDir;

use crate::{Instance, StartError};

/// Another process may take a free port before the server does.
const PORT_ATTEMPTS: usize = 8;
const RELEASE_PATIENCE: Duration = Duration::from_secs(5);

/// A server on a free port of 127.0.0.1, which stops when it is dropped.
///
/// It starts empty and keeps nothing, unless its settings say otherwise. Any number of servers can
/// run in one process.
///
/// ```
/// use std::io::{Read, Write};
///
/// let server = mooli::Server::start()?;
/// // Give `server.url()` to any Redis client.
/// let mut client = std::net::TcpStream::connect(server.address())?;
/// client.write_all(b"INCR visits\r\n")?;
/// let mut reply = [0; 4];
/// client.read_exact(&mut reply)?;
/// assert_eq!(&reply, b":1\r\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// `maxmemory` and the memory figures of INFO need [`Heap`](crate::Heap) to be the program's global
/// allocator, and then cover the whole process.
pub struct Server {
    port: u16,
    stopper: Stopper,
    serving: Option<JoinHandle<()>>,
    /// The default `dir`, so that the server never loads or replaces the files of another.
    _scratch: TempDir,
}

impl Server {
    /// Returns once the server answers.
    pub fn start() -> Result<Self, StartError> {
        Self::start_with(&[])
    }

    /// Like [`start`](Self::start), with settings named as in a configuration file.
    ///
    /// To keep the data, give `dir`, and `appendonly` or `save`.
    pub fn start_with(settings: &[(&str, &str)]) -> Result<Self, StartError> {
        let outcomes = (1..PORT_ATTEMPTS).map(|_| Self::try_a_port(settings));
        let mut settled = outcomes.filter(|outcome| !outcome.as_ref().is_err_and(is_port_taken));
        settled.next().unwrap_or_else(|| Self::try_a_port(settings))
    }

    fn try_a_port(settings: &[(&str, &str)]) -> Result<Self, StartError> {
        let scratch = TempDir::with_prefix("mooli-").map_err(StartError::Setup)?;
        let port = free_port().map_err(StartError::Setup)?.to_string();
        let defaults = [("bind", "127.0.0.1"), ("port", &port), ("save", ""), ("io-threads", "2")];
        let flags = defaults.iter().chain(settings);
        let flags = flags.flat_map(|(name, value)| [format!("--{name}").into(), value.into()]);
        let dir = [OsString::from("--dir"), scratch.path().into()];
        let config = Config::from_args(dir.into_iter().chain(flags))?;
        let port = config.port;
        let (instance, loading) = Instance::start(config)?;
        loading.wait()?;
        let stopper = instance.stopper();
        let serving =
            thread::Builder::new().spawn(|| serve(instance)).map_err(StartError::Setup)?;
        Ok(Self { port, stopper, serving: Some(serving), _scratch: scratch })
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.port).into()
    }

    /// The address as client libraries take it, such as `redis://127.0.0.1:40123`.
    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stopper.stop(ShutdownOptions { save: false, nosave: false, now: true, force: true });
        // The thread has printed its panic, if there was one.
        let _ = self.serving.take().map(JoinHandle::join);
    }
}

/// Serves, and then frees the data and unlocks the files, once the other threads have let go.
fn serve(instance: Instance) {
    let mut engine = instance.engine.clone();
    instance.wait();
    let stopped = Instant::now();
    while let Err(shared) = Arc::try_unwrap(engine)
        && stopped.elapsed() < RELEASE_PATIENCE
    {
        engine = shared;
        thread::sleep(Duration::from_millis(2));
    }
}

fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

fn is_port_taken(error: &StartError) -> bool {
    let StartError::Server(mooli_server::StartError::Listen { source, .. }) = error else {
        return false;
    };
    source.kind() == ErrorKind::AddrInUse
}
