//! Runs of equal registers.
//!
//! | Bits | Run |
//! |---|---|
//! | `00nnnnnn` | n + 1 zeros |
//! | `01nnnnnn nnnnnnnn` | n + 1 zeros |
//! | `1vvvvvnn` | n + 1 registers that hold v + 1 |
//!
//! The same registers can be coded in many ways. Runs are split and joined where Redis does it,
//! so that the same commands give the same bytes.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::{HEADER_BYTES, REGISTERS, Register, Result, SketchError};

pub const EMPTY: [u8; 2] = [0x7f, 0xff];
const MAX_RANK: u8 = 32;
const MAX_RANK_RUN: usize = 4;
const MAX_SHORT_ZERO_RUN: usize = 64;
/// In a sketch this long, most runs take one byte.
const MOSTLY_SHORT_RUNS_BYTES: usize = 800;
/// How many runs are looked at for joining after a change.
const JOIN_STEPS: usize = 5;

#[derive(Clone, Copy)]
struct Run {
    rank: u8,
    length: usize,
    coded_bytes: usize,
}

#[inline]
fn read(bytes: &[u8]) -> Option<Run> {
    let (rank, length, coded_bytes) = match *bytes {
        [code @ 0x80..=0xff, ..] => ((code >> 2 & 31) + 1, usize::from(code & 3), 1),
        [code @ ..0x40, ..] => (0, usize::from(code), 1),
        [high, low, ..] => (0, usize::from(high & 63) << 8 | usize::from(low), 2),
        _ => return None,
    };
    Some(Run { rank, length: length + 1, coded_bytes })
}

fn rank_code(rank: u8, length: usize) -> u8 {
    0x80 | (rank - 1) << 2 | (length - 1) as u8
}

fn write(out: &mut ArrayVec<u8, 5>, rank: u8, length: usize) {
    match (rank, length) {
        (_, 0) => {}
        (0, ..=MAX_SHORT_ZERO_RUN) => out.push((length - 1) as u8),
        (0, _) => out.extend((0x4000 | (length - 1) as u16).to_be_bytes()),
        _ => out.push(rank_code(rank, length)),
    }
}

pub fn for_each_run(mut body: &[u8], mut visit: impl FnMut(Range<usize>, u8)) -> Result<()> {
    let mut first = 0;
    while !body.is_empty() {
        let run =
            read(body).filter(|run| first + run.length <= REGISTERS).ok_or(SketchError::Corrupt)?;
        visit(first..first + run.length, run.rank);
        first += run.length;
        body = &body[run.coded_bytes..];
    }
    if first == REGISTERS { Ok(()) } else { Err(SketchError::Corrupt) }
}

/// The start of a run, from which to look for later registers.
#[derive(Clone, Copy, Default)]
pub struct Bookmark {
    offset: usize,
    first_register: usize,
}

/// How many registers eight bytes cover, if each is a run of its own.
#[inline]
fn covered_by(word: [u8; 8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    const ALTERNATE: u64 = u64::MAX / 0x101;
    let word = u64::from_le_bytes(word);
    let (top, second) = (word >> 7 & ONES, word >> 6 & ONES);
    let lengths = word & (ONES * 63 - top * 60);
    let pairs = (lengths & ALTERNATE) + (lengths >> 8 & ALTERNATE);
    (second & !top == 0).then(|| 8 + (pairs.wrapping_mul(u64::MAX / 0xffff) >> 48) as usize)
}

/// The run that covers register `index`, and where it starts. Moves the `bookmark` to the run
/// before that, which no change to this one displaces.
fn locate(body: &[u8], bookmark: &mut Bookmark, index: usize) -> Result<(Run, Bookmark)> {
    let mut at = *bookmark;
    loop {
        while body.len() > MOSTLY_SHORT_RUNS_BYTES
            && let Some(covered) = body[at.offset..].first_chunk().copied().and_then(covered_by)
            && at.first_register + covered + MAX_SHORT_ZERO_RUN <= index
            && body.get(at.offset + 8).is_some_and(|code| code >> 6 != 1)
        {
            // The run after these eight is short, so it too comes before `index`.
            at = Bookmark { offset: at.offset + 8, first_register: at.first_register + covered };
        }
        let run = read(&body[at.offset..]).ok_or(SketchError::Corrupt)?;
        if index >= at.first_register + run.length {
            *bookmark = at;
            at.offset += run.coded_bytes;
            at.first_register += run.length;
        } else if at.offset > bookmark.offset || at.offset == 0 {
            return Ok((run, at));
        } else {
            // The bookmark's run has been joined with later ones.
            (at, *bookmark) = Default::default();
        }
    }
}

pub enum Raised {
    No,
    Yes,
    DoesNotFit,
}

/// Raises a register of `sketch`, which begins with its header. Calls that share a `bookmark` must
/// come in the order of their registers.
pub fn raise(
    sketch: &mut Vec<u8>,
    bookmark: &mut Bookmark,
    register: Register,
    max_bytes: usize,
) -> Result<Raised> {
    if register.rank > MAX_RANK {
        return Ok(Raised::DoesNotFit);
    }
    let (run, Bookmark { offset, first_register }) =
        locate(&sketch[HEADER_BYTES..], bookmark, register.index)?;
    let registers_before = register.index - first_register;
    if run.rank >= register.rank {
        return Ok(Raised::No);
    }
    let mut pieces = ArrayVec::new();
    write(&mut pieces, run.rank, registers_before);
    write(&mut pieces, register.rank, 1);
    write(&mut pieces, run.rank, run.length - registers_before - 1);
    let growth = pieces.len().saturating_sub(run.coded_bytes);
    if growth > 0 && sketch.len() + growth > max_bytes {
        return Ok(Raised::DoesNotFit);
    }
    let start = HEADER_BYTES + offset;
    sketch.splice(start..start + run.coded_bytes, pieces);
    join_runs(sketch, HEADER_BYTES + bookmark.offset);
    Ok(Raised::Yes)
}

fn join_runs(sketch: &mut Vec<u8>, mut offset: usize) {
    for _ in 0..JOIN_STEPS {
        let Some(run) = read(&sketch[offset..]) else { return };
        match read(&sketch[offset + run.coded_bytes..]) {
            Some(next)
                if run.rank != 0
                    && next.rank == run.rank
                    && run.length + next.length <= MAX_RANK_RUN =>
            {
                sketch[offset] = rank_code(run.rank, run.length + next.length);
                sketch.remove(offset + 1);
            }
            _ => offset += run.coded_bytes,
        }
    }
}
