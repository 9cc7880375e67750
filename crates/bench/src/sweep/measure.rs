//! Loads a data set into each server, and times rows on it.
//!
//! One connection sends deep batches, so that the command's own cost shows rather than
//! the network's. A server is charged all the CPU it uses from a row's start until it is
//! quiet again, which includes what it frees in the background.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use mooli_testkit::{Server, Value, encode};

use super::plan::{DataSet, Row};
use crate::contender::{Contender, blame, call};
use crate::load::{Keys, Scanner, Template, load};
use crate::{Result, system};

const TURN: Duration = Duration::from_millis(6);
/// An operation that takes this long is its own measurement.
const SLOW: Duration = Duration::from_millis(40);
/// A batch holds as many operations as the slowest server gets through in this time.
const BATCH_TIME: Duration = Duration::from_millis(1);
const TRIAL_DEPTH: u32 = 16;
const MAX_DEPTH: u32 = 400;
/// Longer than a scheduler tick, by which a running thread's CPU clock may lag.
const SETTLING_TIME: Duration = Duration::from_millis(5);
const SILENCE_LIMIT: Duration = Duration::from_secs(60);
const READ_BYTES: usize = 256 * 1024;

/// Commands per second of server CPU for each contender, unless it lacks one of them.
pub type Rates = Vec<Option<f64>>;

#[derive(Clone, Copy)]
pub enum Effort {
    Glance,
    Thorough,
}

struct Loaded<'a> {
    contender: &'a Contender,
    server: Server,
    invariant: Value,
}

pub struct Arena<'a> {
    set: &'a DataSet,
    servers: Vec<Loaded<'a>>,
    generation: usize,
}

impl<'a> Arena<'a> {
    pub fn load(set: &'a DataSet, contenders: &'a [Contender]) -> Result<Self> {
        let prepare = |contender: &'a Contender| {
            let server = contender.start("")?;
            load(&server, &set.expand(set.family.fill, 0), set.elements())?;
            if !set.family.finish.is_empty() {
                load(&server, &set.expand(set.family.finish, 0), 1)?;
            }
            Ok(Loaded { contender, invariant: invariant(set, &server)?, server })
        };
        let servers: Result<_> = contenders.iter().map(|each| blame(each, prepare(each))).collect();
        Ok(Self { set, servers: servers?, generation: 0 })
    }

    pub fn measure(&mut self, row: Row, effort: Effort) -> Result<Rates> {
        let (rates, mut slowest) = self.contest(row, 1, 1, Duration::ZERO)?;
        let rounds = match (effort, slowest > SLOW) {
            (Effort::Glance, true) => return Ok(rates),
            (Effort::Glance, false) | (Effort::Thorough, true) => 3,
            (Effort::Thorough, false) => 12,
        };
        if slowest < 2 * BATCH_TIME {
            // So far the time is mostly that of the round trip.
            slowest = self.contest(row, TRIAL_DEPTH, 1, Duration::ZERO)?.1 / TRIAL_DEPTH;
        }
        let depth = (BATCH_TIME.div_duration_f64(slowest) as u32).clamp(1, MAX_DEPTH);
        Ok(self.contest(row, depth, rounds, TURN)?.0)
    }

    /// Gives each server `rounds` turns. Also returns the time of the longest turn.
    fn contest(
        &mut self,
        row: Row,
        depth: u32,
        rounds: usize,
        length: Duration,
    ) -> Result<(Rates, Duration)> {
        self.generation += 1;
        let text = self.set.expand(row.text, self.generation);
        let mut senders = Vec::new();
        for Loaded { contender, server, .. } in &self.servers {
            let takes_part = !contender.is_peer || knows(server, row)?;
            let sender = takes_part.then(|| Sender::new(server, &text, depth, self.set.elements()));
            senders.push(blame(contender, sender.transpose())?);
        }
        if senders.iter().all(Option::is_none) {
            return Ok((vec![None; senders.len()], BATCH_TIME));
        }

        let before = self.cpu_when_quiet()?;
        let mut slowest = Duration::ZERO;
        for first in 0..rounds {
            for index in (first..first + senders.len()).map(|turn| turn % self.servers.len()) {
                if let Some(sender) = &mut senders[index] {
                    let turn = sender.turn(length, row.may_miss);
                    slowest = slowest.max(blame(self.servers[index].contender, turn)?);
                }
            }
        }
        let after = self.cpu_when_quiet()?;

        for loaded in &self.servers {
            if invariant(self.set, &loaded.server)? != loaded.invariant {
                return blame(loaded.contender, Err("the row did not restore the data".into()));
            }
        }
        let rates = senders.iter().enumerate().map(|(index, sender)| {
            Some(sender.as_ref()?.sent as f64 / (after[index] - before[index]).as_secs_f64())
        });
        Ok((rates.collect(), slowest))
    }

    fn cpu_when_quiet(&self) -> Result<Vec<Duration>> {
        let read = || -> Result<Vec<_>> {
            let cpu = |each: &Loaded| system::own_cpu_time(each.server.pid());
            Ok(self.servers.iter().map(cpu).collect::<Option<_>>().ok_or("a server is gone")?)
        };
        let started = Instant::now();
        let mut earlier = read()?;
        while started.elapsed() < SILENCE_LIMIT {
            thread::sleep(SETTLING_TIME);
            let now = read()?;
            let used = now.iter().sum::<Duration>() - earlier.iter().sum::<Duration>();
            if used < SETTLING_TIME / 10 {
                return Ok(now);
            }
            earlier = now;
        }
        Err("a server stays busy".into())
    }
}

fn invariant(set: &DataSet, server: &Server) -> Result<Value> {
    call(&mut server.client(), &set.family.invariant.split(' ').collect::<Vec<_>>())
}

fn knows(server: &Server, row: Row) -> Result<bool> {
    let question: Vec<_> = ["COMMAND", "INFO"].into_iter().chain(row.command_names()).collect();
    Ok(!call(&mut server.client(), &question)?.items().iter().any(Value::is_null))
}

struct Sender {
    socket: TcpStream,
    batch: Vec<u8>,
    commands: u64,
    /// Absent when the batch never changes.
    template: Option<Template>,
    buffer: Vec<u8>,
    sent: u64,
}

impl Sender {
    fn new(server: &Server, text: &str, depth: u32, elements: u64) -> Result<Self> {
        let mut socket = TcpStream::connect(server.address())?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(SILENCE_LIMIT))?;
        socket.set_write_timeout(Some(SILENCE_LIMIT))?;
        socket.write_all(b"PING\r\n")?;
        socket.read_exact(&mut [0; b"+PONG\r\n".len()])?;
        // Waking a client costs a server as much as a hundred quick commands, so we spin.
        socket.set_nonblocking(depth > 1)?;

        let commands = u64::from(depth) * text.split(';').count() as u64;
        let (batch, template) = if text.contains("$DUMP") {
            (with_payload(server, text)?.repeat(depth as usize), None)
        } else {
            let template = Template::new(text, commands, Keys::Random(elements));
            (template.batch().to_vec(), Some(template))
        };
        Ok(Self { socket, batch, commands, template, buffer: vec![0; READ_BYTES], sent: 0 })
    }

    /// Sends batches for `length`, and at least one. Returns how long that took.
    fn turn(&mut self, length: Duration, may_miss: bool) -> Result<Duration> {
        let started = Instant::now();
        loop {
            if self.exchange()? > 0 && !may_miss {
                return Err("a reply was null".into());
            }
            if started.elapsed() >= length {
                return Ok(started.elapsed());
            }
        }
    }

    /// Sends one batch and awaits its replies. Returns how many were null.
    fn exchange(&mut self) -> Result<u64> {
        if let Some(template) = &mut self.template {
            template.renew(&mut self.batch, 0);
        }
        let (started, mut unsent) = (Instant::now(), &self.batch[..]);
        let mut scanner = Scanner::default();
        scanner.expect(self.commands);
        while !scanner.is_done() {
            if !unsent.is_empty() {
                unsent = &unsent[if_ready(self.socket.write(unsent))?..];
            }
            let length = if_ready(self.socket.read(&mut self.buffer))?;
            scanner.scan(&self.buffer[..length])?;
            if started.elapsed() > SILENCE_LIMIT {
                return Err("the server stopped answering".into());
            }
        }
        self.sent += self.commands;
        Ok(scanner.nulls)
    }
}

fn if_ready(transferred: std::io::Result<usize>) -> Result<usize> {
    match transferred {
        Ok(0) => Err("the server closed the connection".into()),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
        length => Ok(length?),
    }
}

/// Encodes one command, in which `$DUMP(key)` stands for bytes that no template can hold.
fn with_payload(server: &Server, text: &str) -> Result<Vec<u8>> {
    let expand = |word: &str| match word.strip_prefix("$DUMP(") {
        Some(rest) => {
            let payload = call(&mut server.client(), &["DUMP", rest.trim_end_matches(')')])?;
            Ok(payload.bytes().to_vec())
        }
        None => Ok(word.into()),
    };
    let words = text.split(' ').map(expand).collect::<Result<Vec<Vec<u8>>>>()?;
    let mut command = Vec::new();
    encode(&mut command, &words);
    Ok(command)
}
