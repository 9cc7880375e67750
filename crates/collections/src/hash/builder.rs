//! Builds a hash in time proportional to its size, in the form that inserting would give it.

use either::Either;

use super::large::LargeHashBuilder;
use super::small::Packer;
use super::{DEFAULT_PACKING, Packing};
use crate::{Element, Large, Record};

pub struct HashBuilder(Either<Packer, LargeHashBuilder>);

impl Default for HashBuilder {
    fn default() -> Self {
        Self::new(DEFAULT_PACKING, 0)
    }
}

impl HashBuilder {
    /// For a hash that is expected to have at least `fields` fields.
    #[inline]
    pub(super) fn new(packing: Packing, fields: usize) -> Self {
        Self(match fields <= packing.entries {
            true => Either::Left(Packer::new(packing)),
            false => Either::Right(LargeHashBuilder::default()),
        })
    }

    /// Adds a field. Of those with one name, any one is kept.
    #[inline(always)]
    pub fn push(&mut self, name: &[u8], value: Element, deadline: Option<u64>) {
        match &mut self.0 {
            Either::Right(large) => large.push(name, value, deadline),
            Either::Left(packer) => {
                if !packer.push(name, value, deadline) {
                    let mut large = enlarge(packer);
                    large.push(name, value, deadline);
                    self.0 = Either::Right(large);
                }
            }
        }
    }

    /// Makes the hash the value of `record`.
    #[inline]
    pub fn finish(self, record: &mut Record) {
        match self.0 {
            Either::Left(packer) => packer.finish(record),
            Either::Right(large) => record.set_large(Large::Hash(large.finish())),
        }
    }
}

#[cold]
fn enlarge(packer: &Packer) -> LargeHashBuilder {
    let mut large = LargeHashBuilder::default();
    packer.fields().for_each(|field| large.push(&field.name.text(), field.value, field.deadline));
    large
}
