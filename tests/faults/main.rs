//! A cluster of real processes under kills, restarts, pauses, partitions and resharding.
//!
//! Each test runs itself again in a network namespace with no way out, and makes one more
//! for each node. That needs util-linux, `ip` and `nft`, but not root.
//!
//! `MOOLI_FAULTS` sets the number of faults, and `MOOLI_SEED` which they are.

mod locks;
mod nemesis;
mod network;
mod registers;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use mooli_testkit::{Cluster, Program, Router, setting, wait_until};
use nemesis::{Fault, Nemesis};
use network::Network;

const SHARDS: usize = 3;
const NODES: usize = 6;
const NODE_TIMEOUT: Duration = Duration::from_millis(600);
const REGISTER_CLIENTS: u64 = 6;
const LOCK_CLIENTS: u64 = 3;

/// A client rests for up to this long between commands, which bounds their number.
const MAX_REST_MS: u64 = 12;

/// The time that all clients share, when they stop, and how much they have got done.
struct Run {
    started: Instant,
    over: AtomicBool,
    answers: AtomicUsize,
    grants: AtomicUsize,
}

impl Run {
    fn now_ns(&self) -> u64 {
        self.started.elapsed().as_nanos() as u64
    }

    fn goes_on(&self, rng: &mut Rng) -> bool {
        thread::sleep(Duration::from_millis(rng.u64(1..=MAX_REST_MS)));
        !self.over.load(Ordering::Relaxed)
    }
}

/// Stops the clients, also when the nemesis panics.
struct Ending<'a>(&'a Run);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.over.store(true, Ordering::Relaxed);
    }
}

/// Returns the violations among the registers, and those among the locks.
fn endure(
    network: &Network,
    faults: &[Fault],
    settings: &[&str],
    mut rng: Rng,
) -> (Vec<String>, Vec<String>) {
    let program = Program::mooli(env!("CARGO_BIN_EXE_mooli"));
    let timeout = NODE_TIMEOUT.as_millis().to_string();
    let common = ["--cluster-node-timeout", &timeout, "--cluster-require-full-coverage", "no"];
    let args = [&common, &["--protected-mode", "no", "--io-threads", "2"][..], settings].concat();
    let nodes = (0..NODES).map(|host| network.place(host, Cluster::node(&program, &args)));
    let mut cluster = Cluster::lone(nodes).form(SHARDS);

    let addresses = cluster.addresses();
    let router = || Router::new(addresses.clone(), NODE_TIMEOUT);
    let (over, answers, grants) = Default::default();
    let run = &Run { started: Instant::now(), over, answers, grants };
    let (mut history, grants) = thread::scope(|scope| {
        let ending = Ending(run);
        let mut client = || (router(), rng.fork());
        let writers: Vec<_> = (0..REGISTER_CLIENTS)
            .map(|_| client())
            .map(|(router, rng)| scope.spawn(|| registers::work(run, router, rng)))
            .collect();
        let lockers: Vec<_> = (0..LOCK_CLIENTS)
            .map(|_| client())
            .map(|(router, rng)| scope.spawn(|| locks::work(run, router, rng)))
            .collect();
        Nemesis::new(&mut cluster, network, rng.fork()).inflict(faults);
        wait_until("the clients have got enough done", || {
            run.answers.load(Ordering::Relaxed) > 20 * faults.len()
                && run.grants.load(Ordering::Relaxed) > faults.len()
        });
        drop(ending);
        let history: Vec<_> = writers.into_iter().flat_map(|each| each.join().unwrap()).collect();
        let grants: Vec<_> = lockers.into_iter().flat_map(|each| each.join().unwrap()).collect();
        (history, grants)
    });
    registers::read_all(run, router(), &mut history);
    let unknown = history.iter().filter(|operation| operation.returned.is_none()).count();
    let (commands, granted) = (history.len(), grants.len());
    println!("{commands} commands ({unknown} unanswered) and {granted} locks granted");
    (registers::violations(history), locks::violations(grants))
}

#[test]
#[ignore = "needs nftables: run scripts/test-peers"]
fn histories_stay_linearizable_and_locks_exclusive() {
    network::isolated(|| {
        let seed = setting("MOOLI_SEED", 1);
        println!("MOOLI_SEED={seed}");
        let mut rng = Rng::with_seed(seed);
        let count = setting("MOOLI_FAULTS", Fault::ALL.len() as u64) as usize;
        let mut faults: Vec<_> = Fault::ALL.into_iter().cycle().take(count).collect();
        rng.shuffle(&mut faults);
        let (registers, locks) = endure(&Network::new(NODES), &faults, &[], rng);
        let violations = [registers, locks].concat();
        assert!(
            violations.is_empty(),
            "{} violations, such as:\n{}",
            violations.len(),
            violations[0]
        );
    });
}

#[test]
#[ignore = "needs nftables: run scripts/test-peers"]
fn the_same_check_fails_with_asynchronous_replication() {
    network::isolated(|| {
        let settings = ["--cluster-sync-replication", "no"];
        let network = Network::new(NODES);
        // A write is lost only if one reaches the primary between the cut and the end of its lease.
        let loses_a_write = |seed| {
            let faults = [Fault::DeposePrimary; 2];
            let (registers, _) = endure(&network, &faults, &settings, Rng::with_seed(seed));
            println!("{} keys have a history that is not linearizable", registers.len());
            !registers.is_empty()
        };
        assert!((1..=5).any(loses_a_write));
    });
}
