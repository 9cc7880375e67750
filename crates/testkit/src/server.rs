//! Runs mooli, Redis or Valkey on a free loopback port in a temporary directory.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};
use tempfile::TempDir;

use crate::{Client, Value, free_port};

const PATIENCE: Duration = Duration::from_secs(120);

/// An executable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program(PathBuf);

impl Program {
    /// In the root package's tests, pass `env!("CARGO_BIN_EXE_mooli")`.
    pub fn mooli(path: impl AsRef<Path>) -> Self {
        Self(std::path::absolute(path).expect("the path is not empty"))
    }

    pub fn redis() -> Self {
        Self::peer("redis", "server")
    }

    pub fn valkey() -> Self {
        Self::peer("valkey", "server")
    }

    /// A peer's tool, such as `peer("redis", "cli")`, under `$MOOLI_PEERS` or `target/peers`.
    pub fn peer(peer: &str, tool: &str) -> Self {
        Self::installed(&format!("{peer}/bin/{peer}-{tool}"))
    }

    /// Redis 6.2, 7.0, 7.2 or 7.4, for the files that they leave.
    pub fn older_redis(version: &str) -> Self {
        Self::installed(&format!("redis-{version}/bin/redis-server"))
    }

    fn installed(path: &str) -> Self {
        let root = env::var_os("MOOLI_PEERS").map_or_else(
            || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/peers"),
            PathBuf::from,
        );
        let path = root.join(path);
        let found = path.canonicalize();
        Self(found.unwrap_or_else(|_| panic!("{path:?} is missing: run scripts/install-peers")))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}

/// A server process and its directory. Dropping it kills the one and removes the other.
pub struct Server {
    program: Program,
    args: Vec<String>,
    address: SocketAddr,
    /// The words before the program on its command line.
    launcher: Vec<String>,
    child: Option<Child>,
    /// Holds the data directory and, beside it, the server's output.
    root: TempDir,
}

impl Server {
    /// Starts a server and waits until it has loaded its data.
    ///
    /// `args` are followed by `--port`, so they may begin with a configuration file.
    #[track_caller]
    pub fn start(program: Program, args: &[&str]) -> Self {
        let mut server = Self::stopped(program, args);
        server.restart();
        server
    }

    /// Makes the directory only, so that files can be put there before [`Self::restart`].
    pub fn stopped(program: Program, args: &[&str]) -> Self {
        let root = TempDir::with_prefix("mooli-").expect("the temporary directory is writable");
        let (address, launcher) = ((Ipv4Addr::LOCALHOST, free_port()).into(), Vec::new());
        let mut server = Self { program, args: Vec::new(), address, launcher, child: None, root };
        fs::create_dir(server.dir()).expect("the temporary directory is writable");
        server.reconfigure(server.program.clone(), args);
        server
    }

    /// Has a stopped server listen on `ip`, started through a command that becomes the program
    /// after it, as `nsenter` does.
    pub fn on_host(mut self, ip: Ipv4Addr, launcher: &str) -> Self {
        self.address.set_ip(ip.into());
        self.launcher = launcher.split(' ').map(Into::into).collect();
        self
    }

    /// Chooses what the next start runs in this directory.
    pub fn reconfigure(&mut self, program: Program, args: &[&str]) {
        self.program = program;
        self.args = args.iter().map(ToString::to_string).collect();
    }

    /// Starts a stopped server in the same directory and on the same port.
    #[track_caller]
    pub fn restart(&mut self) {
        if let Err(status) = self.try_restart() {
            panic!("{:?} did not start ({status}):\n{}", self.program.path(), self.output());
        }
    }

    /// Like [`Self::restart`], but returns the exit status of a server that refuses to start.
    pub fn try_restart(&mut self) -> Result<(), ExitStatus> {
        self.spawn();
        let mut exit = None;
        wait_until("the server is ready", || {
            exit = self.exit_status();
            exit.is_some() || self.is_ready()
        });
        exit.map_or(Ok(()), Err)
    }

    /// Starts a stopped server without waiting for it.
    pub fn spawn(&mut self) {
        assert!(self.child.is_none(), "the server is still running");
        let output = File::create(self.output_path()).expect("the directory is writable");
        let mut words = self.launcher.iter().map(Path::new).chain([self.program.path()]);
        let child = Command::new(words.next().expect("there is a program"))
            .args(words)
            .args(&self.args)
            .args(["--port", &self.port().to_string()])
            .args(self.default_bind())
            .current_dir(self.dir())
            .stdin(Stdio::null())
            .stderr(output.try_clone().expect("a descriptor is free"))
            .stdout(output)
            .spawn();
        self.child = Some(child.unwrap_or_else(|e| panic!("{:?}: {e}", self.program.path())));
    }

    /// The peers listen on every interface unless told otherwise.
    fn default_bind(&self) -> Vec<String> {
        let is_given = self.args.iter().any(|arg| arg == "--bind");
        if is_given { vec![] } else { vec!["--bind".into(), self.address.ip().to_string()] }
    }

    /// Asks for a key, because PING may be answered during loading.
    fn is_ready(&self) -> bool {
        match Client::at(self.address).and_then(|mut client| client.try_call(&["EXISTS", ""])) {
            Ok(Value::Error(message)) => !message.starts_with("LOADING"),
            reply => reply.is_ok(),
        }
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::at(self.address)
            .unwrap_or_else(|e| panic!("cannot connect: {e}\n{}", self.output()))
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn pid(&self) -> u32 {
        self.child.as_ref().expect("the server is running").id()
    }

    /// The working directory, where the server keeps its files.
    pub fn dir(&self) -> PathBuf {
        self.root.path().join("data")
    }

    /// What the server has printed since it was last started.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output_path()).unwrap_or_default()).into_owned()
    }

    fn output_path(&self) -> PathBuf {
        self.root.path().join("output")
    }

    /// Sends SIGKILL and waits. Does nothing to a stopped server.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().and_then(|()| child.wait()).expect("the process is our child");
        }
    }

    /// Sends SIGTERM and waits.
    pub fn stop(&mut self) -> ExitStatus {
        self.signal(libc::SIGTERM);
        self.wait()
    }

    /// SIGSTOP is waited for, as other threads run on until the one that got it is scheduled.
    #[allow(unsafe_code)]
    pub fn signal(&self, signal: i32) {
        // SAFETY: `kill` touches no memory. The child is not reaped yet, so the ID is still its own.
        let result = unsafe { libc::kill(self.pid() as libc::pid_t, signal) };
        assert_eq!(result, 0, "signal {signal} is valid");
        if signal == libc::SIGSTOP {
            let child = Pid::from_child(self.child.as_ref().expect("the server is running"));
            let options = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            waitid(WaitId::Pid(child), options).expect("the process is our child");
        }
    }

    /// Waits for the server to exit by itself, as after SHUTDOWN.
    pub fn wait(&mut self) -> ExitStatus {
        let mut exit = None;
        wait_until("the server has exited", || {
            exit = self.exit_status();
            exit.is_some()
        });
        exit.expect("the wait ended")
    }

    fn exit_status(&mut self) -> Option<ExitStatus> {
        let child = self.child.as_mut().expect("the server was started");
        let status = child.try_wait().expect("the process is our child")?;
        self.child = None;
        Some(status)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            let output = self.output();
            let lines: Vec<_> = output.lines().collect();
            let tail = lines[lines.len().saturating_sub(15)..].join("\n");
            eprintln!("--- last output of {:?}\n{tail}", self.program.path());
        }
    }
}

/// Polls `condition`, and panics if it stays false for two minutes.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(2));
    }
}
