//! The keys of one MIGRATE, and the conversation that delivers them.

use std::io::{self, ErrorKind};
use std::time::Duration;

use mooli_collections::Record;
use mooli_config::Address;
use mooli_engine::{Engine, Error, Keyspace, Refusal, Result};
use mooli_rdb::payload;

use crate::links::{Link, Links};

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("IOERR error or timeout connecting to the client")]
    Connecting,
    #[error("IOERR error or timeout writing to target instance")]
    Writing(io::Error),
    #[error("IOERR error or timeout reading to target instance")]
    Reading(io::Error),
    #[error("ERR Target instance replied with error: {0}")]
    Refused(String),
}

impl Refusal for Failure {}

impl Failure {
    /// Whether this is how a connection fails that the target had closed while it was idle.
    fn is_hang_up(&self) -> bool {
        let (Self::Writing(error) | Self::Reading(error)) = self else { return false };
        !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut)
    }
}

pub struct Options {
    pub address: Address,
    pub db: i64,
    /// For each step, not for the whole.
    pub timeout: Duration,
    pub copy: bool,
    pub replace: bool,
    /// The arguments of AUTH, if any.
    pub credentials: Vec<Box<[u8]>>,
}

pub struct Parcel {
    pub options: Options,
    /// The database that the records are from.
    pub db: usize,
    pub records: Vec<Record>,
}

pub struct Receipt {
    /// For each record that the target has answered, whether it took it.
    taken: Vec<bool>,
    pub outcome: Result<()>,
}

impl Parcel {
    pub fn send(&self, engine: &Engine, links: &Links) -> Receipt {
        let Options { address, timeout, .. } = &self.options;
        let mut taken = Vec::new();
        let attempt = |mut link: Link, taken: &mut Vec<bool>| {
            let outcome = self.converse(engine, &mut link, taken);
            if let Ok(()) | Err(Failure::Refused(_)) = outcome {
                links.keep(address, link);
            }
            outcome
        };
        let outcome = match links.reuse(address, *timeout).map(|link| attempt(link, &mut taken)) {
            Some(Ok(())) => Ok(()),
            Some(Err(failure)) if !(failure.is_hang_up() && taken.is_empty()) => Err(failure),
            _ => (links.open(engine, address, *timeout).map_err(|_| Failure::Connecting))
                .and_then(|link| attempt(link, &mut taken)),
        };
        Receipt { taken, outcome: outcome.map_err(Error::from) }
    }

    /// The preamble is answered before any key is sent, so that a refused SELECT cannot leave
    /// keys in the wrong database.
    fn converse(
        &self,
        engine: &Engine,
        link: &mut Link,
        taken: &mut Vec<bool>,
    ) -> Result<(), Failure> {
        let Options { db, credentials, replace, .. } = &self.options;
        if !credentials.is_empty() {
            let words = credentials.iter().map(|word| &**word);
            prepare(link, &[&b"AUTH"[..]].into_iter().chain(words).collect::<Vec<_>>())?;
        }
        if link.db != Some(*db) {
            prepare(link, &[b"SELECT", db.to_string().as_bytes()])?;
            link.db = Some(*db);
        }
        let name: &[u8] = if engine.routing.is_some() { b"RESTORE-ASKING" } else { b"RESTORE" };
        for record in &self.records {
            let left_ms = |deadline: u64| deadline.saturating_sub(engine.clock.now_ms()).max(1);
            let (ttl, value) = (record.deadline().map_or(0, left_ms), payload::dump(record));
            let ttl = ttl.to_string();
            let words = [name, record.key(), ttl.as_bytes(), &value, b"REPLACE"];
            link.push(&words[..4 + usize::from(*replace)]).map_err(Failure::Writing)?;
        }
        link.flush().map_err(Failure::Writing)?;
        let mut first_refusal = None;
        for _ in &self.records {
            let refusal = link.read_refusal().map_err(Failure::Reading)?;
            taken.push(refusal.is_none());
            first_refusal = first_refusal.or(refusal);
        }
        first_refusal.map(Failure::Refused).map_or(Ok(()), Err)
    }

    /// Deletes the keys that the target took.
    pub fn settle(&self, keyspace: &mut Keyspace, receipt: &Receipt) {
        let records = self.records.iter().zip(&receipt.taken).filter(|(_, taken)| **taken);
        keyspace.in_db(self.db, |keyspace| {
            let mut words: Vec<&[u8]> = vec![b"DEL"];
            let names = records.map(|(record, _)| record.key());
            words.extend(names.filter(|name| keyspace.entry_any(keyspace.key(name)).delete()));
            if words.len() > 1 {
                keyspace.log(&words);
            }
        });
    }
}

fn prepare(link: &mut Link, words: &[&[u8]]) -> Result<(), Failure> {
    link.push(words).and_then(|()| link.flush()).map_err(Failure::Writing)?;
    link.read_refusal().map_err(Failure::Reading)?.map(Failure::Refused).map_or(Ok(()), Err)
}
