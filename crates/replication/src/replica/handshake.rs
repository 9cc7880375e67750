//! What a replica says to its primary before any data flows.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use mooli_config::{Address, Config};
use mooli_resp::parse_integer;
use mooli_server::Transport;

use crate::TICK;
use crate::history::parse_id;
use crate::wire::{Check, Inflow, Wire};

/// Valkey sends the deadlines of hash fields only to a replica that reads this version's files.
const VALKEY_FORMAT: &str = "9.0.0";

#[derive(Debug, PartialEq, Eq)]
pub enum Answer {
    Full { id: String, offset: u64 },
    Partial { id: Option<String> },
}

/// Looking a name up cannot be interrupted, so another thread does the waiting.
pub fn connect(config: &Arc<Config>, primary: &Address, check: Check) -> io::Result<Transport> {
    check()?;
    let ((report, outcome), config, primary) = (mpsc::channel(), config.clone(), primary.clone());
    thread::Builder::new().name("connect".into()).spawn(move || {
        // Nobody listens once the link has been called off.
        let _ = report.send(mooli_server::dial(&config, &primary));
    })?;
    loop {
        match outcome.recv_timeout(TICK / 10) {
            Err(RecvTimeoutError::Timeout) => check()?,
            outcome => return outcome.map_err(io::Error::other)?,
        }
    }
}

fn refused(command: &str, line: &[u8]) -> io::Error {
    io::Error::other(format!("the primary answered {command} with \"{}\"", line.escape_ascii()))
}

pub fn introduce(wire: &mut Wire, config: &Config, identity: Option<&str>) -> io::Result<()> {
    if let Some(password) = &config.masterauth {
        match &config.masteruser {
            Some(user) => wire.send_command(&[b"AUTH", &user.0, &password.0])?,
            None => wire.send_command(&[b"AUTH", &password.0])?,
        }
        let line = wire.line()?;
        if !line.starts_with(b"+") {
            return Err(refused("AUTH", &line));
        }
    }
    let port = match config.replica_announce_port {
        0 if config.tls_replication && config.tls_port != 0 => config.tls_port,
        0 => config.port,
        announced => announced,
    };
    let port = port.to_string();
    let options = [
        ("listening-port", Some(&*port)),
        ("ip-address", config.replica_announce_ip.as_deref()),
        ("capa", Some("eof")),
        ("capa", Some("psync2")),
        ("version", Some(VALKEY_FORMAT)),
        ("identity", identity),
    ];
    for (option, value) in options {
        let Some(value) = value else { continue };
        wire.send_command(&[b"REPLCONF", option.as_bytes(), value.as_bytes()])?;
        // A primary may not know an option. If it objects to us, it says so again to PSYNC.
        wire.line()?;
    }
    Ok(())
}

/// Sends PSYNC, with the stream that this server knows and how much of it.
pub fn ask(wire: &mut Wire, known: Option<(String, u64)>, is_failover: bool) -> io::Result<Answer> {
    let may_resume = known.is_some();
    let (id, next) = known.map_or(("?".into(), "-1".into()), |(id, at)| (id, (at + 1).to_string()));
    let words: [&[u8]; 4] = [b"PSYNC", id.as_bytes(), next.as_bytes(), b"FAILOVER"];
    wire.send_command(&words[..3 + usize::from(is_failover)])?;
    read_answer(wire, may_resume)
}

pub fn read_answer(wire: &mut impl Inflow, may_resume: bool) -> io::Result<Answer> {
    let line = wire.line()?;
    let answer = match line.split(|&byte| byte == b' ').collect::<Vec<_>>()[..] {
        [b"+FULLRESYNC", id, offset] => {
            let offset = parse_integer(offset).and_then(|offset| offset.try_into().ok());
            parse_id(id).zip(offset).map(|(id, offset)| Answer::Full { id, offset })
        }
        [b"+CONTINUE"] if may_resume => Some(Answer::Partial { id: None }),
        [b"+CONTINUE", id] if may_resume => parse_id(id).map(|id| Answer::Partial { id: Some(id) }),
        _ => None,
    };
    answer.ok_or_else(|| refused("PSYNC", &line))
}
