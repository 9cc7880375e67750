//! An effect's way to the stream: pending in its transaction, then in its thread's lane,
//! then merged with the other lanes by position.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mooli_resp::encode_command;
use spin::mutex::SpinMutex;

use super::{Effects, Position};
use crate::locking::Latch;

/// Buffers that have grown past this are given back once they are empty.
const KEPT_BYTES: usize = 256 << 10;
/// A lane with more than this is full.
const LANE_BYTES: usize = 8 << 20;

fn reset(bytes: &mut Vec<u8>) {
    bytes.clear();
    if bytes.capacity() > KEPT_BYTES {
        *bytes = Vec::new();
    }
}

fn select(out: &mut Vec<u8>, db: usize) {
    encode_command(out, &[b"SELECT", itoa::Buffer::new().format(db).as_bytes()]);
}

/// The effects of the transaction that is running.
#[derive(Default)]
pub(crate) struct Pending {
    bytes: Vec<u8>,
    commands: usize,
    first_db: usize,
    last_db: usize,
    /// The last commit left the lane full.
    pub filled_lane: bool,
}

impl Pending {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.commands == 0
    }

    pub fn push(&mut self, db: usize, words: &[&[u8]]) {
        if self.is_empty() {
            self.first_db = db;
        } else if db != self.last_db {
            select(&mut self.bytes, db);
        }
        encode_command(&mut self.bytes, words);
        self.last_db = db;
        self.commands += 1;
    }

    /// Takes the next position in the stream. Several commands are wrapped in MULTI and
    /// EXEC if they must be `atomic`.
    #[inline]
    pub fn commit(&mut self, effects: &Effects, lane: &Lane, atomic: bool) -> Position {
        let mut batch = Latch::lock(&lane.0);
        // Taken under the lane's lock, so whoever holds all the lanes sees no gap.
        let position = effects.head.0.fetch_add(1, Ordering::AcqRel) + 1;
        let start = batch.bytes.len();
        if atomic && self.commands > 1 {
            encode_command(&mut batch.bytes, &[b"MULTI"]);
            batch.bytes.extend_from_slice(&self.bytes);
            encode_command(&mut batch.bytes, &[b"EXEC"]);
        } else if start == 0 && self.bytes.len() > KEPT_BYTES {
            std::mem::swap(&mut batch.bytes, &mut self.bytes);
        } else {
            batch.bytes.extend_from_slice(&self.bytes);
        }
        let (end, first_db, last_db) = (batch.bytes.len(), self.first_db, self.last_db);
        match batch.runs.last_mut() {
            Some(run) if run.last + 1 == position && run.last_db == first_db => {
                (run.last, run.end, run.last_db) = (position, end, last_db);
            }
            _ => batch.runs.push(Run { last: position, start, end, first_db, last_db }),
        }
        self.filled_lane = end > LANE_BYTES;
        drop(batch);
        reset(&mut self.bytes);
        self.commands = 0;
        position
    }
}

/// Transactions that follow one another both in a lane and in the stream.
#[derive(Clone, Copy)]
struct Run {
    last: Position,
    start: usize,
    end: usize,
    first_db: usize,
    last_db: usize,
}

#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    runs: Vec<Run>,
}

#[repr(align(128))]
#[derive(Default)]
pub(crate) struct Lane(SpinMutex<Batch>);

#[derive(Default)]
pub(super) struct Merger {
    batches: Vec<Batch>,
    order: Vec<(usize, Run)>,
    bytes: Vec<u8>,
    /// The database that the stream has selected.
    db: Option<usize>,
}

impl Merger {
    pub fn forget_database(&mut self) {
        self.db = None;
    }

    /// Empties the lanes, and returns the last position that was in them.
    pub fn collect(&mut self, lanes: &[Arc<Lane>], head: &AtomicU64) -> Position {
        self.batches.resize_with(lanes.len(), Batch::default);
        for batch in &mut self.batches {
            reset(&mut batch.bytes);
            batch.runs.clear();
        }
        reset(&mut self.bytes);
        let locked: Vec<_> = lanes.iter().map(|lane| Latch::lock(&lane.0)).collect();
        let end = head.load(Ordering::Acquire);
        for (mut lane, batch) in locked.into_iter().zip(&mut self.batches) {
            std::mem::swap(&mut *lane, batch);
        }
        end
    }

    /// What was collected, in order, with a SELECT wherever the database changes.
    pub fn merged(&mut self) -> &[u8] {
        self.order.clear();
        for (lane, batch) in self.batches.iter().enumerate() {
            self.order.extend(batch.runs.iter().map(|run| (lane, *run)));
        }
        if let [(lane, run)] = self.order[..]
            && self.db == Some(run.first_db)
        {
            self.db = Some(run.last_db);
            return &self.batches[lane].bytes;
        }
        self.order.sort_by_key(|(_, run)| run.last);
        for (lane, run) in &self.order {
            if self.db != Some(run.first_db) {
                select(&mut self.bytes, run.first_db);
            }
            self.bytes.extend_from_slice(&self.batches[*lane].bytes[run.start..run.end]);
            self.db = Some(run.last_db);
        }
        &self.bytes
    }
}
