//! Registers unpacked to a byte each, for merging and counting.
//!
//! They are kept in four planes, one for each place in a dense sketch's groups of four. That
//! lets the loops over them be vectorised with no shuffling on this side.

use super::{REGISTERS, Register, Result, Sketch, dense, estimate, sparse};
use crate::vector::widest;

const GROUPS: usize = REGISTERS / 4;

type Planes = [[u8; GROUPS]; 4];

/// The highest of each register over several sketches.
#[derive(Debug)]
#[repr(align(64))]
pub struct Union {
    planes: Planes,
    /// How many registers have each rank, unless there is a dense source.
    histogram: [u32; 64],
    pub(super) has_dense_source: bool,
}

impl Default for Union {
    #[inline]
    fn default() -> Self {
        let mut histogram = [0; 64];
        histogram[0] = REGISTERS as u32;
        Self { planes: [[0; GROUPS]; 4], histogram, has_dense_source: false }
    }
}

impl Union {
    pub fn include<B: AsRef<[u8]>>(&mut self, sketch: &Sketch<B>) -> Result<()> {
        if sketch.is_dense() {
            self.include_dense(sketch.body());
            return Ok(());
        }
        sparse::for_each_run(sketch.body(), |run, rank| {
            for index in run.take(if rank == 0 { 0 } else { usize::MAX }) {
                let highest = &mut self.planes[index % 4][index / 4];
                if rank > *highest && !self.has_dense_source {
                    self.histogram[usize::from(*highest)] -= 1;
                    self.histogram[usize::from(rank)] += 1;
                }
                *highest = rank.max(*highest);
            }
        })
    }

    fn include_dense(&mut self, body: &[u8]) {
        self.has_dense_source = true;
        let body = body.try_into().expect("the length was checked");
        widest(
            #[inline(always)]
            || raise_all(&mut self.planes, body),
        );
    }

    pub(super) fn write_dense(&self, body: &mut [u8]) {
        let body = body.try_into().expect("the length was checked");
        widest(
            #[inline(always)]
            || pack_all(&self.planes, body),
        );
    }

    /// The registers above zero, in order.
    pub(super) fn raised(&self) -> impl Iterator<Item = Register> {
        const STRIDE: usize = 8;
        let is_raised = |&at: &usize| self.planes.iter().any(|p| p[at..][..STRIDE] != [0; STRIDE]);
        let stretches = (0..GROUPS).step_by(STRIDE).filter(is_raised);
        stretches
            .flat_map(|at| 4 * at..4 * (at + STRIDE))
            .map(|index| Register { index, rank: self.planes[index % 4][index / 4] })
            .filter(|register| register.rank != 0)
    }

    /// A pass for each rank that occurs beats one pass that counts a register at a time.
    pub fn count(&self) -> u64 {
        if !self.has_dense_source {
            return estimate::cardinality(&self.histogram);
        }
        let mut histogram = [0; 64];
        widest(
            #[inline(always)]
            || {
                for plane in &self.planes {
                    count_ranks(plane, &mut histogram);
                }
            },
        );
        estimate::cardinality(&histogram)
    }
}

#[inline(always)]
fn raise_all(planes: &mut Planes, body: &[u8; dense::BYTES]) {
    for at in 0..GROUPS {
        let [a, b, c, d] = dense::unpack_group([body[3 * at], body[3 * at + 1], body[3 * at + 2]]);
        planes[0][at] = planes[0][at].max(a);
        planes[1][at] = planes[1][at].max(b);
        planes[2][at] = planes[2][at].max(c);
        planes[3][at] = planes[3][at].max(d);
    }
}

#[inline(always)]
fn pack_all([a, b, c, d]: &Planes, body: &mut [u8; dense::BYTES]) {
    for at in 0..GROUPS {
        [body[3 * at], body[3 * at + 1], body[3 * at + 2]] =
            dense::pack_group([a[at], b[at], c[at], d[at]]);
    }
}

#[inline(always)]
fn count_ranks(plane: &[u8; GROUPS], histogram: &mut [u32; 64]) {
    let (mut rank, mut left) = (0, GROUPS as u32);
    while left > 0 {
        let above = count_above(plane, rank);
        histogram[usize::from(rank)] += left - above;
        (rank, left) = (rank + 1, above);
    }
}

/// Ranks have six bits, so each byte of a word can carry into its own top bit, and no further.
#[inline(always)]
fn count_above(plane: &[u8; GROUPS], rank: u8) -> u32 {
    const ONES: u64 = u64::MAX / 0xff;
    let (lift, mut total) = (ONES * u64::from(127 - rank), 0);
    // A byte can count the 128 words of a stretch.
    for stretch in plane.as_chunks::<1024>().0 {
        let mut counts = 0;
        for &word in stretch.as_chunks().0 {
            counts += (u64::from_ne_bytes(word) + lift) >> 7 & ONES;
        }
        total += counts.to_ne_bytes().iter().map(|&count| u32::from(count)).sum::<u32>();
    }
    total
}
