//! Measures plain get and set against memcached, with one worker thread and its text protocol.

use std::net::{Ipv4Addr, TcpStream};
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use mooli_testkit::{free_port, wait_until};

use crate::contender::Contender;
use crate::load::{Generator, Keys, Traffic};
use crate::options::Options;
use crate::report::{Figure, Report, Target};
use crate::speed::{Speed, Turns};
use crate::{Result, system};

pub const GROUP: &str = "memcached";

const KEYS: u64 = 1_000_000;
const GET: Traffic = Traffic::new("GET key:{key}");
const SET: Traffic = Traffic::new("SET key:{key} {32B}");
/// Lets both finish growing their tables.
const SETTLING: Duration = Duration::from_secs(1);

/// What mooli and memcached are sent. The latter is no quicker at pipelined `get`s than at
/// single ones, so it is asked for 16 keys in one command, as its clients do.
const SPEEDS: [(&str, [Traffic; 2]); 4] = [
    ("memcached-get-1", [GET.depth(1); 2]),
    ("memcached-get-16", [GET, Traffic::new("GET [key:{other} ]*16").depth(1)]),
    ("memcached-set-1", [SET.depth(1); 2]),
    ("memcached-set-16", [SET; 2]),
];
const SIZE: &str = "memcached-bytes-per-key";

/// The name and description of each row.
pub fn rows() -> impl Iterator<Item = (&'static str, String)> {
    let size = (SIZE, format!("{KEYS} times: {}", SET.commands));
    SPEEDS.iter().map(|(name, traffic)| (*name, traffic[0].to_string())).chain([size])
}

pub fn run(options: &Options, contenders: &[Contender], report: &mut Report) {
    let is_selected = rows().any(|(name, _)| options.selects(GROUP, name));
    if is_selected && !options.only_mooli && !options.only_peers {
        let outcome = report.against(GROUP, |report| compare(options, &contenders[0], report));
        report.check(GROUP, outcome);
    }
}

fn compare(options: &Options, contender: &Contender, report: &mut Report) -> Result<()> {
    let mooli = contender.start("")?;
    let memcached = contender.on_server_core(Memcached::start)??;
    let pids = [mooli.pid(), memcached.process.id()];
    let connect = |[ours, theirs]: &[Traffic; 2], keys| -> Result<_> {
        Ok([
            Generator::connect(&mooli, ours, keys)?,
            Generator::memcached(memcached.port, theirs, keys)?,
        ])
    };

    let mut sizes = Vec::new();
    let loaders = connect(&[SET.depth(100).connections(1); 2], Keys::Sequential)?;
    for (mut loader, pid) in loaders.into_iter().zip(pids) {
        let empty = system::resident_bytes(pid)?;
        loader.run(|_, sent| sent < KEYS)?;
        thread::sleep(SETTLING);
        sizes.push((system::resident_bytes(pid)? - empty) / KEYS as f64);
    }

    for (name, traffic) in SPEEDS.iter().filter(|(name, _)| options.selects(GROUP, name)) {
        let mut generators = connect(traffic, Keys::Random(KEYS))?;
        let speeds = Turns::new(options.quick).take(pids.len(), |server, length| {
            let cpu = || system::cpu_time(pids[server]);
            Speed::measure(cpu, || {
                let mut tally = generators[server].run_for(length)?;
                tally.commands = tally.round_trips.len() as u64 * traffic[0].depth;
                tally.without_nulls()
            })
        })?;
        let title = "Against memcached: million keys per second of server CPU";
        report.speed(title, name, None, &speeds);
    }
    if options.selects(GROUP, SIZE) {
        let title = "Against memcached: resident bytes per key";
        report.figure(title, &Figure::lower(SIZE, Target::None), &sizes);
    }
    Ok(())
}

struct Memcached {
    process: Child,
    port: u16,
}

impl Memcached {
    fn start() -> Result<Self> {
        let port = free_port();
        // It takes on that user only when started by root, as whom it refuses to run.
        let settings = format!("-l 127.0.0.1 -p {port} --threads=1 --memory-limit=1024 -u nobody");
        let spawned = Command::new("memcached").args(settings.split(' ')).spawn();
        let process = spawned.map_err(|e| format!("{e}: run scripts/install-peers --memcached"))?;
        let server = Self { process, port };
        wait_until("memcached listens", || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok());
        Ok(server)
    }
}

impl Drop for Memcached {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).expect("the process is our child");
    }
}
