//! Packs the fields of a new hash without searching or moving those that came before.

use std::ops::Range;

use super::{Fields, Header, Name, Small};
use crate::hash::{Field, encode_deadline};
use crate::packed::{self, Packing, Seen, USUAL_BYTES};
use crate::{Element, Kind, Record, short};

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

    #[cold]
    fn has(&self, name: &[u8]) -> bool {
        self.fields().any(|field| field.name == name.into())
    }

    /// Adds a field unless its name is a repeat. Returns false if it does not fit.
    #[inline(always)]
    pub(in crate::hash) fn push(
        &mut self,
        text: &[u8],
        value: Element,
        deadline: Option<u64>,
    ) -> bool {
        let mut name = Name::new(text);
        let digest = name.digest.unwrap_or_else(|| short::digest(text));
        if self.seen.note_digest(digest) && self.has(text) {
            return true;
        }
        let bytes = self.lasting.len() + self.expiring.len();
        let longest = text.len().max(value.borrowed_bytes());
        if self.len >= self.packing.entries || !self.packing.has_room(bytes, longest) {
            return false;
        }
        name.observe(text, self.len);
        if deadline.is_some() && self.deadlines.is_empty() {
            self.expiring.reserve(USUAL_BYTES);
            self.deadlines.reserve(USUAL_BYTES / size_of::<(u64, Range<usize>)>());
        }
        let out = if deadline.is_some() { &mut self.expiring } else { &mut self.lasting };
        let start = out.len();
        match name.code {
            Some(code) => code.append_to(out),
            None => name.plain.append_to(out),
        }
        packed::append(value, out);
        if let Some(deadline) = deadline {
            encode_deadline(deadline).append_to(out);
            self.deadlines.push((deadline, start..out.len()));
        }
        self.len += 1;
        true
    }

    #[inline]
    pub(in crate::hash) fn finish(mut self, record: &mut Record) {
        self.deadlines.sort_by_key(|(deadline, _)| *deadline);
        record.set_packed(Kind::Hash, &[]);
        Header { size: 0, len: self.len, timed: self.deadlines.len() }.write(record);
        let end = Small::of(record).payload.len();
        let mut out = record.reshape(end..end, self.expiring.len() + self.lasting.len());
        // A field goes ahead of earlier ones with the same deadline.
        for ties in self.deadlines.chunk_by(|a, b| a.0 == b.0) {
            for (_, place) in ties.iter().rev() {
                let own;
                (own, out) = out.split_at_mut(place.len());
                short::copy(own, &self.expiring[place.clone()]);
            }
        }
        out.copy_from_slice(&self.lasting);
    }
}
