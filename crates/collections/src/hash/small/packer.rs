//! Packs the fields of a new hash without searching or moving those that came before.

use std::cmp::Reverse;
use std::ops::Range;

use super::{Fields, Header, Name, Small};
use crate::hash::{Field, encode_deadline};
use crate::packed::{Encoded, Packing, Seen, USUAL_BYTES};
use crate::{Element, Kind, Record};

pub(in crate::hash) struct Packer {
    packing: Packing,
    len: usize,
    seen: Seen,
    /// The fields without deadlines.
    lasting: Vec<u8>,
    /// The others, with the deadline and place of each.
    expiring: Vec<u8>,
    deadlines: Vec<(u64, Range<usize>)>,
}

impl Packer {
    #[inline]
    pub(in crate::hash) fn new(packing: Packing) -> Self {
        let (lasting, expiring) = (Vec::with_capacity(USUAL_BYTES), Vec::new());
        Self { packing, len: 0, seen: Seen::default(), lasting, expiring, deadlines: Vec::new() }
    }

    pub(in crate::hash) fn fields(&self) -> impl Iterator<Item = Field<'_>> {
        let expiring = Fields { rest: &self.expiring, timed: self.deadlines.len() };
        expiring.chain(Fields { rest: &self.lasting, timed: 0 })
    }

    /// Adds a field unless its name is a repeat. Returns false if it does not fit.
    #[inline]
    pub(in crate::hash) fn push(
        &mut self,
        text: &[u8],
        value: Element,
        deadline: Option<u64>,
    ) -> bool {
        let element = Element::from(text);
        if self.seen.note(element) && self.fields().any(|field| field.name == element) {
            return true;
        }
        let bytes = self.lasting.len() + self.expiring.len();
        let longest = text.len().max(value.borrowed_bytes());
        if self.len >= self.packing.entries || !self.packing.has_room(bytes, longest) {
            return false;
        }
        let mut name = Name::new(text);
        name.observe(text, self.len);
        let out = if deadline.is_some() { &mut self.expiring } else { &mut self.lasting };
        let start = out.len();
        name.shortest().append_to(out);
        Encoded::new(value).append_to(out);
        if let Some(deadline) = deadline {
            encode_deadline(deadline).append_to(out);
            self.deadlines.push((deadline, start..out.len()));
        }
        self.len += 1;
        true
    }

    #[inline]
    pub(in crate::hash) fn finish(mut self, record: &mut Record) {
        // A field goes ahead of earlier ones with the same deadline.
        self.deadlines.sort_unstable_by_key(|(deadline, place)| (*deadline, Reverse(place.start)));
        record.set_packed(Kind::Hash, &[]);
        Header { size: 0, len: self.len, timed: self.deadlines.len() }.write(record);
        let end = Small::of(record).payload.len();
        let mut out = record.reshape(end..end, self.expiring.len() + self.lasting.len());
        for (_, place) in self.deadlines {
            let own;
            (own, out) = out.split_at_mut(place.len());
            own.copy_from_slice(&self.expiring[place]);
        }
        out.copy_from_slice(&self.lasting);
    }
}
