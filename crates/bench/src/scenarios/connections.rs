//! What a server costs while nothing happens, and what it does with 10,000 connections.
//!
//! The generator cannot open that many to every server at once, so these rows take no turns.

use std::thread;
use std::time::{Duration, Instant};

use mooli_testkit::{Client, Server};

use super::{Scenario, pipeline};
use crate::contender::{Contender, call};
use crate::load::{Traffic, load};
use crate::report::{Figure, Target};
use crate::speed::Turns;
use crate::{Result, system};

pub const IDLE: Scenario = Scenario {
    group: "idle",
    name: "idle",
    summary: "default settings on all cores; then 10,000 connections, after a PING and after 64 KB each way",
    figures: &[
        Figure::lower("Idle server: CPU, % of a core", Target::AtMost(1.0)),
        Figure::lower("Idle server: resident MB", Target::AtMost(15.0)),
        Figure::lower("Idle connection, new: bytes", Target::AtMost(2048.0)),
        Figure::lower("Idle connection, after a pipeline: bytes", Target::AtMost(2048.0)),
    ],
    run: idle,
};

pub const CROWD: Scenario = Scenario {
    group: "interfaces",
    name: "clients-10000",
    summary: "GET on 1M keys from 10,000 connections, all of them busy",
    figures: &[
        Figure::higher("10,000 clients, depth 1: M GETs per CPU s", Target::None),
        Figure::higher("10,000 clients, depth 16: M GETs per CPU s", Target::None),
    ],
    run: crowd,
};

const CONNECTIONS: u64 = 10_000;
const ROOM: &str = "--maxclients 10100";
/// The peers take back a connection's buffers after it has been idle for two seconds.
const REST: Duration = Duration::from_secs(4);

fn idle(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let server = contender.start_as_shipped(ROOM)?;
    thread::sleep(Duration::from_secs(1));
    let (started, cpu) = (Instant::now(), system::cpu_time(server.pid())?);
    thread::sleep(REST);
    let share = (system::cpu_time(server.pid())? - cpu).div_duration_f64(started.elapsed());
    let empty = system::resident_bytes(server.pid())?;

    let (count, value) = (CONNECTIONS / divisor, "v".repeat(1024));
    let bytes_each = || {
        thread::sleep(REST);
        Result::Ok((system::resident_bytes(server.pid())? - empty) / count as f64)
    };
    let mut clients = (0..count).map(|_| pinged(&server)).collect::<Result<Vec<_>>>()?;
    let new = bytes_each()?;
    for client in &mut clients {
        pipeline(client, (0..64).map(|_| ["ECHO", &value]))?;
    }
    Ok(vec![share * 100.0, empty / 1e6, new, bytes_each()?])
}

fn pinged(server: &Server) -> Result<Client> {
    let mut client = Client::at(server.address())?;
    call(&mut client, &["PING"])?;
    Ok(client)
}

fn crowd(contender: &Contender, divisor: u64) -> Result<Vec<f64>> {
    let (server, keys) = (contender.start(ROOM)?, 1_000_000 / divisor);
    load(&server, "SET key:{key} {32B}", keys)?;
    let speed = |depth| {
        let connections = (CONNECTIONS / divisor) as usize;
        let traffic = Traffic::new("GET key:{key}").depth(depth).connections(connections);
        let turns = Turns { rounds: 5, length: Duration::from_millis(300 / divisor) };
        Ok(turns.compare(&traffic, &[(&server, keys)])?[0] / 1e6)
    };
    [1, 16].into_iter().map(speed).collect()
}
