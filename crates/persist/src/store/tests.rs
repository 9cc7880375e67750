//! The store on a simulated disk, under a model whose data is a list of numbers.
//!
//! Each write appends the next two numbers in one transaction, so a lost,
//! repeated, reordered or halved write all show in the recovered list.

mod crashes;
mod damage;
mod moving_in;

use std::sync::Arc;

use mooli_collections::stream::NodeLimits;
use mooli_collections::{Record, string};
use mooli_rdb::Fault;
use parking_lot::Mutex;

use super::{Location, Logging, Store, recover};
use crate::disk::simulated::SimulatedDisk;
use crate::disk::{Directory, Disk};
use crate::error::{Error, Result};
use crate::log::Log;
use crate::replay::Run;
use crate::snapshot::Target;

#[derive(Default)]
struct Numbers(Mutex<Vec<u64>>);

fn number(text: &[u8]) -> u64 {
    str::from_utf8(text).unwrap().parse().unwrap()
}

impl Target for Numbers {
    fn limits(&self) -> NodeLimits {
        NodeLimits::default()
    }

    fn insert(&self, _database: u64, records: &mut Vec<Record>) -> Result<(), (Record, Fault)> {
        self.0.lock().extend(records.drain(..).map(|record| number(record.key())));
        Ok(())
    }

    fn complete(&self, _functions: &[Vec<u8>]) -> Result<(), String> {
        Ok(())
    }

    fn advance(&self, _bytes: u64) {}
}

fn transaction(first: u64) -> Vec<u8> {
    let push = |number: u64| {
        let (digits, padding) = (number.to_string(), "x".repeat(number as usize * 97 % 400));
        format!(
            "*3\r\n$4\r\nPUSH\r\n${}\r\n{digits}\r\n${}\r\n{padding}\r\n",
            digits.len(),
            padding.len()
        )
    };
    format!("*1\r\n$5\r\nMULTI\r\n{}{}*1\r\n$4\r\nEXEC\r\n", push(first), push(first + 1)).into()
}

fn location(disk: &SimulatedDisk) -> Location {
    Location::new(Directory(Arc::new(disk.clone())), "dump.rdb")
}

/// The part of a server that surrounds the log.
#[derive(Default)]
struct Memory {
    log: Arc<Log>,
    /// The data is `0..count`.
    count: u64,
    /// How much of the data has been promised to survive a kill, and a power cut.
    written: u64,
    synced: u64,
}

impl Memory {
    /// Runs a transaction, and returns whether the log has it.
    fn write(&mut self) -> bool {
        self.log.append(&transaction(self.count), self.count + 2);
        self.count += 2;
        self.log.written() == self.count
    }
}

struct Node {
    store: Store,
    memory: Memory,
}

impl Node {
    fn start(disk: &SimulatedDisk, logging: bool) -> Result<Self> {
        Self::start_at(location(disk), logging)
    }

    fn start_at(location: Location, logging: bool) -> Result<Self> {
        let numbers = Numbers::default();
        let mut apply = |run: &Run| {
            numbers.0.lock().extend(run.commands().map(|words| number(words[1])));
            Ok(())
        };
        let recovered = recover(&location, &numbers, &mut apply, |_| {})?;
        let numbers = numbers.0.into_inner();
        let count = numbers.len() as u64;
        assert!(numbers.iter().copied().eq(0..count) && count.is_multiple_of(2), "{numbers:?}");
        let memory = Memory { count, ..Memory::default() };
        Ok(Self {
            store: Store::new(location, None, memory.log.clone(), recovered, logging)?,
            memory,
        })
    }

    fn write(&mut self, transactions: usize) {
        for _ in 0..transactions {
            if self.memory.write() && self.store.logging() == Logging::On {
                self.memory.written = self.memory.count;
            }
        }
    }

    fn sync(&mut self) -> Result<()> {
        self.memory.log.retry();
        self.memory.log.sync()?;
        if self.memory.log.synced() == self.memory.count && self.store.logging() == Logging::On {
            (self.memory.written, self.memory.synced) = (self.memory.count, self.memory.count);
        }
        Ok(())
    }

    /// Saves while `busy` transactions run before the cut, and as many after it.
    fn save(&mut self, busy: usize) -> Result<()> {
        let (logging, memory) = (self.store.logging(), Mutex::new(&mut self.memory));
        let run = || {
            let memory = &mut *memory.lock();
            for _ in 0..busy {
                if memory.write() && logging == Logging::On {
                    memory.written = memory.count;
                }
            }
            Ok((memory.log.point(), memory.count))
        };
        let mut saved = 0;
        self.store.save(run, |count, writer| {
            saved = count;
            (0..count).for_each(|n| {
                writer.record(0, &string::record(n.to_string().as_bytes(), b"", None))
            });
            run().map(drop)
        })?;
        self.memory.written = self.memory.written.max(saved);
        self.memory.synced = self.memory.synced.max(saved);
        Ok(())
    }
}

/// How much data a start on `disk` finds.
fn found(disk: &SimulatedDisk) -> Result<u64> {
    Node::start(&disk.after_kill(), true).map(|node| node.memory.count)
}

fn refusal(disk: &SimulatedDisk) -> String {
    found(disk).unwrap_err().to_string()
}

#[test]
fn saving_compacts_the_log_and_a_clean_stop_leaves_only_the_snapshot() {
    let disk = SimulatedDisk::default();
    let mut node = Node::start(&disk, true).unwrap();
    node.write(3);
    node.save(1).unwrap();
    assert_eq!(disk.list().unwrap(), ["dump.rdb", "dump.rdb.000002.log", "dump.rdb.lock"]);
    node.save(0).unwrap();
    node.store.stop_logging().unwrap();
    assert_eq!(disk.list().unwrap(), ["dump.rdb", "dump.rdb.lock"]);
    assert_eq!(found(&disk).unwrap(), 10);
}

#[test]
fn with_the_log_off_an_existing_one_is_replayed_and_left_alone() {
    let disk = SimulatedDisk::default();
    Node::start(&disk, true).unwrap().write(2);
    let disk = disk.after_kill();
    assert_eq!(Node::start(&disk, false).unwrap().memory.count, 4);
    assert_eq!(disk.steps(), 0);
}

#[test]
fn a_full_disk_holds_writes_back_until_space_returns() {
    let disk = SimulatedDisk::default();
    let mut node = Node::start(&disk, true).unwrap();
    disk.set_full(true);
    node.write(10);
    assert!(node.memory.log.trouble().is_some() && node.memory.written < 20);
    assert!(matches!(node.save(0), Err(Error::Io { .. })));
    disk.set_full(false);
    assert_eq!(found(&disk).unwrap(), node.memory.written);

    node.sync().unwrap();
    assert_eq!((node.memory.log.trouble(), found(&disk).unwrap()), (None, 20));
}
