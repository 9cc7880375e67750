//! Drives the engine without sockets, to show what a command costs and how threads scale.
//!
//! `cargo run --release --example scaling`

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use mooli_config::Config;
use mooli_engine::{Engine, Executor, Origin, Session};
use mooli_resp::{Reply, encode_command};
use mooli_server::SystemClock;

#[global_allocator]
static HEAP: mooli_heap::Heap = mooli_heap::Heap;

const KEYS: u32 = 1_000_000;
const DEPTH: usize = 16;
const ROUND: Duration = Duration::from_millis(200);
const ROUNDS: usize = 5;

/// Pipelines of GETs and SETs, one command for each of `keys`.
fn pipelines(keys: impl Iterator<Item = u32>, write_percent: u32) -> Vec<Vec<u8>> {
    let keys: Vec<_> = keys.collect();
    let encode = |chunk: &[u32]| {
        let mut bytes = Vec::new();
        for key in chunk {
            let name = format!("key:{key:012}");
            if fastrand::u32(..100) < write_percent {
                encode_command(&mut bytes, &[b"SET", name.as_bytes(), &[b'v'; 32]]);
            } else {
                encode_command(&mut bytes, &[b"GET", name.as_bytes()]);
            }
        }
        bytes
    };
    keys.chunks(DEPTH).map(encode).collect()
}

/// Runs the pipelines, and returns how many commands that was.
fn drive<'a>(engine: &Engine, pipelines: impl Iterator<Item = &'a Vec<u8>>) -> usize {
    let (mut executor, mut reply) = (Executor::new(engine), Reply::default());
    let mut session = Session::internal(engine, Origin::Client);
    let run = |pipeline: &Vec<u8>| {
        let mut done = 0;
        while done < pipeline.len() {
            done += executor.run(&mut session, &pipeline[done..], &mut reply, &mut ()).consumed;
        }
        reply.bytes.clear();
        DEPTH
    };
    pipelines.map(run).sum()
}

/// Commands per second with a thread for each load.
fn rate(engine: &Engine, loads: &[Vec<Vec<u8>>]) -> f64 {
    let started = Instant::now();
    let work = |load: &Vec<Vec<u8>>| {
        let chunks = load.chunks(64).cycle().take_while(|_| started.elapsed() < ROUND);
        drive(engine, chunks.flatten())
    };
    let commands: usize = thread::scope(|scope| {
        let threads: Vec<_> = loads.iter().map(|load| scope.spawn(|| work(load))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    commands as f64 / started.elapsed().as_secs_f64()
}

fn main() {
    let engine = Engine::new(Config::default(), Arc::new(SystemClock::default()), 1);
    drive(&engine, pipelines(0..KEYS, 100).iter());
    println!(
        "| Writes | One thread, M/s | Two threads, M/s | Ratio (target 1.7) |\n|---|---|---|---|"
    );
    for write_percent in [0, 50, 100] {
        let loads =
            [(); 2].map(|()| pipelines((0..KEYS).map(|_| fastrand::u32(..KEYS)), write_percent));
        let mut rounds =
            [(); ROUNDS].map(|()| [1, 2].map(|threads| rate(&engine, &loads[..threads]) / 1e6));
        rounds.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
        let [one, two] = rounds[ROUNDS / 2];
        println!("| {write_percent}% | {one:.1} | {two:.1} | {:.2}x |", two / one);
    }
}
