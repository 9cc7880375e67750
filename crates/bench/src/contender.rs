//! The servers under measurement, and the cores they run on.

use mooli_testkit::{Client, Cluster, Program, Server, Value, free_port, wait_until};

use crate::load::tls;
use crate::options::Options;
use crate::{Result, system};

pub struct Contender {
    pub name: &'static str,
    pub is_peer: bool,
    program: Program,
    /// The load has the first and the server the last.
    cores: Vec<usize>,
}

/// Finds the servers, mooli first, and moves the calling thread to the load's core.
pub fn line_up(options: &Options) -> Result<Vec<Contender>> {
    let cores = system::allowed_cores()?;
    if cores.len() < 2 {
        return Err("two cores are needed: one for the server and one for the load".into());
    }
    system::pin(&cores[..1])?;
    system::allow_most_open_files()?;

    let mut programs = Vec::new();
    if !options.only_peers {
        let path = options.mooli.as_ref().ok_or("--mooli PATH is missing")?;
        if !path.is_file() {
            return Err(format!("{} is not a file", path.display()).into());
        }
        programs.push(("mooli", false, Program::mooli(path)));
    }
    if !options.only_mooli {
        programs.extend([("Redis", true, Program::redis()), ("Valkey", true, Program::valkey())]);
    }
    let contender =
        |(name, is_peer, program)| Contender { name, is_peer, program, cores: cores.clone() };
    Ok(programs.into_iter().map(contender).collect())
}

impl Contender {
    /// Starts the server on its core with its default settings, but for persistence and `settings`.
    pub fn start(&self, settings: &str) -> Result<Server> {
        self.start_on(self.server_core(), settings)
    }

    /// Like [`start`](Self::start), for a second server.
    pub fn start_beside_load(&self, settings: &str) -> Result<Server> {
        self.start_on(&self.cores[..1], settings)
    }

    /// Starts the server on all cores, with its own defaults for persistence.
    pub fn start_as_shipped(&self, settings: &str) -> Result<Server> {
        let args: Vec<_> = settings.split_whitespace().collect();
        let mut server = Server::stopped(self.program.clone(), &args);
        self.restart_on_all_cores(&mut server)?;
        Ok(server)
    }

    /// Like [`start`](Self::start), with a port for TLS too.
    pub fn start_with_tls(&self, settings: &str) -> Result<Server> {
        let mut server = self.stopped(&format!("{settings} {}", tls::settings(free_port())));
        tls::issue_certificate(&server.dir())?;
        self.restart_on_one_core(&mut server)?;
        Ok(server)
    }

    fn start_on(&self, cores: &[usize], settings: &str) -> Result<Server> {
        let mut server = self.stopped(settings);
        self.restart_on(cores, &mut server)?;
        Ok(server)
    }

    fn stopped(&self, settings: &str) -> Server {
        Server::stopped(self.program.clone(), &volatile(settings))
    }

    /// Like [`start`](Self::start), for a cluster whose nodes all share that core.
    pub fn start_cluster(&self, shards: usize, replicas: usize, settings: &str) -> Result<Cluster> {
        self.on_server_core(|| Cluster::start(&self.program, shards, replicas, &volatile(settings)))
    }

    /// Confines the processes that `start` starts.
    pub fn on_server_core<T>(&self, start: impl FnOnce() -> T) -> Result<T> {
        self.on(self.server_core(), start)
    }

    fn server_core(&self) -> &[usize] {
        &self.cores[self.cores.len() - 1..]
    }

    fn on<T>(&self, cores: &[usize], start: impl FnOnce() -> T) -> Result<T> {
        system::pin(cores)?;
        let started = start();
        system::pin(&self.cores[..1])?;
        Ok(started)
    }

    pub fn restart_on_one_core(&self, server: &mut Server) -> Result<()> {
        self.restart_on(self.server_core(), server)
    }

    pub fn restart_on_all_cores(&self, server: &mut Server) -> Result<()> {
        self.restart_on(&self.cores, server)
    }

    fn restart_on(&self, cores: &[usize], server: &mut Server) -> Result<()> {
        let started = self.on(cores, || server.try_restart())?;
        started.map_err(|status| format!("did not start ({status}):\n{}", server.output()).into())
    }
}

/// Turns persistence off, unless `settings` turn it on again.
fn volatile(settings: &str) -> Vec<&str> {
    ["--save", "", "--appendonly", "no"].into_iter().chain(settings.split_whitespace()).collect()
}

/// Calls a command, and turns an error reply into a failure.
pub fn call(client: &mut Client, args: &[&str]) -> Result<Value> {
    match client.try_call(args)? {
        Value::Error(message) => Err(format!("{}: {message}", args[0]).into()),
        reply => Ok(reply),
    }
}

pub fn is_saving(client: &mut Client) -> Result<bool> {
    let info = call(client, &["INFO", "persistence"])?;
    let flags = ["rdb_bgsave_in_progress:1", "aof_rewrite_in_progress:1"];
    Ok(info.text().lines().any(|line| flags.contains(&line)))
}

/// Waits for background saves, which would otherwise take the core from the next server.
pub fn wait_for_saves(server: &Server) {
    let mut client = server.client();
    wait_until("saving has ended", || !is_saving(&mut client).unwrap_or(false));
}

/// Adds the server's name to a failure.
pub fn blame<T>(contender: &Contender, result: Result<T>) -> Result<T> {
    result.map_err(|error| format!("{}: {error}", contender.name).into())
}
