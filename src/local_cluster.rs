//! `mooli cluster up`: a whole cluster on this machine, as child processes.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, bail, ensure};
use mooli::Config;
use mooli_console::client::{Connection, Target};
use mooli_engine::routing::SLOTS;
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

const MAX_NODES: u16 = 200;
const PATIENCE: Duration = Duration::from_secs(60);

struct Options {
    shards: u16,
    replicas: u16,
    port: u16,
    dir: PathBuf,
    /// Passed on to every node.
    directives: Vec<OsString>,
}

impl Options {
    fn parse(args: &[OsString]) -> Result<Self> {
        let mut args = args.iter();
        ensure!(args.next().is_some_and(|verb| verb == "up"), "expected `cluster up`: see --help");
        let mut options = Self {
            shards: 3,
            replicas: 1,
            port: 7000,
            dir: "mooli-cluster".into(),
            directives: Vec::new(),
        };
        while let Some(arg) = args.next() {
            let mut value =
                || args.next().with_context(|| format!("{} needs a value", arg.display()));
            let number = |value: &OsString| {
                let number = value.to_str().and_then(|text| text.parse().ok());
                number.with_context(|| format!("{} needs a number up to 65535", arg.display()))
            };
            match arg.to_str() {
                Some("--shards") => options.shards = number(value()?)?,
                Some("--replicas") => options.replicas = number(value()?)?,
                Some("--port") => options.port = number(value()?)?,
                Some("--dir") => options.dir = value()?.into(),
                _ => options.directives.push(arg.clone()),
            }
        }
        let nodes = options.nodes();
        ensure!(
            (1..=MAX_NODES).contains(&nodes),
            "a local cluster has from 1 to {MAX_NODES} nodes"
        );
        ensure!(
            (1..=55_536 - nodes).contains(&options.port),
            "the ports must lie between 1 and 55535"
        );
        Ok(options)
    }

    fn nodes(&self) -> u16 {
        self.shards.saturating_mul(self.replicas.saturating_add(1))
    }
}

/// A child, which is stopped cleanly when this is dropped.
struct Node {
    child: Child,
    port: u16,
    log: PathBuf,
    password: Option<Vec<u8>>,
}

impl Node {
    fn start(options: &Options, port: u16, password: Option<Vec<u8>>) -> Result<Self> {
        let dir = options.dir.join(port.to_string());
        let log = dir.join("mooli.log");
        let output = fs::create_dir_all(&dir)
            .and_then(|()| fs::File::options().create(true).append(true).open(&log));
        let output = output.with_context(|| format!("could not create {}", log.display()))?;
        let child = Command::new(env::current_exe()?)
            .args(&options.directives)
            .args([
                "--cluster-enabled",
                "yes",
                "--daemonize",
                "no",
                "--port",
                &port.to_string(),
                "--dir",
            ])
            .arg(dir)
            .stdin(Stdio::null())
            .stderr(output.try_clone()?)
            .stdout(output)
            .spawn()?;
        Ok(Self { child, port, log, password })
    }

    /// Runs a command whose reply is text.
    fn ask(&self, command: &str) -> Result<String> {
        let password = self.password.clone();
        let mut target = Target { password, patience: Some(PATIENCE), ..Target::local() };
        target.address.port = self.port;
        let reply = Connection::open(&target)?.call(command.split(' ').map(Vec::from).collect())?;
        let reply =
            reply.ok().with_context(|| format!("port {} refused `{command}`", self.port))?;
        Ok(reply.text().into())
    }

    /// Waits until the reply to `command` has all of `lines`.
    fn wait_for(&mut self, command: &str, lines: &[String], signals: &mut Signals) -> Result<()> {
        let started = Instant::now();
        while !self
            .ask(command)
            .is_ok_and(|reply| lines.iter().all(|line| reply.lines().any(|it| it == line)))
        {
            ensure!(signals.pending().next().is_none(), "interrupted");
            if self.child.try_wait()?.is_some() {
                let log = fs::read_to_string(&self.log).unwrap_or_default();
                bail!(
                    "the node on port {} stopped: {}",
                    self.port,
                    log.lines().last().unwrap_or_default()
                );
            }
            ensure!(
                started.elapsed() < PATIENCE,
                "port {} is not ready: see {}",
                self.port,
                self.log.display()
            );
            thread::sleep(Duration::from_millis(20));
        }
        Ok(())
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|exit| exit.is_none()) {
            let _ = kill_process(Pid::from_child(&self.child), Signal::TERM);
            let _ = self.child.wait();
        }
    }
}

/// Every step may be repeated, in case an earlier run was interrupted.
fn form(nodes: &[Node], shards: usize) -> Result<()> {
    for (number, node) in nodes.iter().enumerate() {
        if number < shards && node.ask("CLUSTER INFO")?.contains("cluster_slots_assigned:0\r") {
            let (first, end) = (SLOTS * number / shards, SLOTS * (number + 1) / shards);
            node.ask(&format!("CLUSTER ADDSLOTSRANGE {first} {}", end - 1))?;
        }
        node.ask(&format!("CLUSTER MEET 127.0.0.1 {}", nodes[0].port))?;
        if number >= shards {
            node.ask(&format!(
                "CLUSTER REPLICATE {}",
                nodes[number % shards].ask("CLUSTER MYID")?
            ))?;
        }
    }
    Ok(())
}

pub fn run(args: &[OsString]) -> Result<()> {
    let options = Options::parse(args)?;
    let Options { shards, replicas, port, .. } = options;
    let config = Config::from_args(options.directives.clone())?;
    let can_replicate =
        replicas == 0 || config.requirepass.is_none() || config.masterauth.is_some();
    ensure!(can_replicate, "with --requirepass, the replicas need --masterauth too");
    let password = config.requirepass.map(|secret| secret.0);
    let (layout_file, layout) = (
        options.dir.join("layout"),
        format!("--shards {shards} --replicas {replicas} --port {port}"),
    );
    let earlier = fs::read_to_string(&layout_file).ok();
    if let Some(earlier) = earlier.as_ref().filter(|earlier| **earlier != layout) {
        bail!(
            "{} holds a cluster made with {earlier}: repeat that, or choose another --dir",
            options.dir.display()
        );
    }

    let mut signals =
        Signals::new([SIGTERM, SIGINT, SIGHUP]).context("could not handle signals")?;
    let ports = port..port + options.nodes();
    let mut nodes = ports
        .map(|port| Node::start(&options, port, password.clone()))
        .collect::<Result<Vec<_>>>()?;
    for node in &mut nodes {
        // Checking the process keeps commands from some other server that has the port.
        node.wait_for(
            "INFO",
            &[format!("process_id:{}", node.child.id()), "loading:0".into()],
            &mut signals,
        )?;
    }
    let mut healthy = vec!["cluster_state:ok".to_owned()];
    if earlier.is_none() {
        form(&nodes, shards.into())?;
        fs::write(&layout_file, layout)?;
        healthy.push(format!("cluster_in_sync_replicas:{replicas}"));
    }
    for node in &mut nodes {
        node.wait_for("CLUSTER INFO", &healthy, &mut signals)?;
    }

    let mut report = String::from("PORT   PID      ROLE\n");
    for node in &nodes {
        let role = if node.ask("INFO replication")?.contains("role:master") {
            "primary"
        } else {
            "replica"
        };
        report += &format!("{:<6} {:<8} {role}\n", node.port, node.child.id());
    }
    let dir = options.dir.display();
    crate::print(&format!(
        "{report}The cluster is up, with its data in {dir}. Try `redis-cli -c -p {port}`. Ctrl-C stops it."
    ))?;
    signals.forever().next();
    Ok(())
}
