//! Builds a set in time proportional to its size, in the form that inserting would give it.

use super::large::LargeSetBuilder;
use super::{MAX_INTEGERS, MAX_WIDTH, MIXED, Mixed, integers};
use crate::packed::{self, Seen, USUAL_BYTES};
use crate::{Element, Kind, Large, Record};

#[derive(Default)]
pub struct SetBuilder {
    form: Form,
    seen: Seen,
}

enum Form {
    /// Ascending.
    Integers(Vec<i64>),
    Mixed(Vec<u8>),
    Large(LargeSetBuilder),
}

impl Default for Form {
    fn default() -> Self {
        Self::Integers(Vec::with_capacity(MIXED.entries))
    }
}

impl SetBuilder {
    /// Adds a member, unless it is a repeat.
    #[inline(always)]
    pub fn push(&mut self, member: Element) {
        match (&mut self.form, member.integer()) {
            (Form::Large(set), _) => return set.push(member),
            (Form::Integers(set), Some(number)) => {
                let place = match set.last() {
                    Some(&last) if last >= number => set.binary_search(&number),
                    _ => Err(set.len()),
                };
                let Err(index) = place else { return };
                if set.len() < MAX_INTEGERS {
                    return set.insert(index, number);
                }
            }
            (Form::Integers(set), None) => {
                if set.len() < MIXED.entries && MIXED.has_room(0, member.borrowed_bytes()) {
                    let mut payload = Vec::with_capacity(USUAL_BYTES);
                    payload.push(MAX_WIDTH + set.len() as u8 + 1);
                    for member in set.iter().copied().map(Element::from).chain([member]) {
                        self.seen.note(member);
                        packed::append(member, &mut payload);
                    }
                    self.form = Form::Mixed(payload);
                    return;
                }
            }
            (Form::Mixed(payload), _) => {
                let set = Mixed::new(payload);
                if self.seen.note(member) && set.find(member).is_some() {
                    return;
                }
                if set.has_room(member) {
                    packed::append(member, payload);
                    payload[0] += 1;
                    return;
                }
            }
        }
        self.enlarge(member);
    }

    #[cold]
    fn enlarge(&mut self, newest: Element) {
        let mut large = LargeSetBuilder::default();
        match &self.form {
            Form::Integers(set) => set.iter().for_each(|&number| large.push(number.into())),
            Form::Mixed(payload) => {
                Mixed::new(payload).iter().for_each(|member| large.push(member))
            }
            Form::Large(_) => unreachable!("the set is packed"),
        }
        large.push(newest);
        self.form = Form::Large(large);
    }

    /// Makes the set the value of `record`.
    pub fn finish(self, record: &mut Record) {
        match self.form {
            Form::Integers(set) => record.set_packed(Kind::Set, &integers::payload(&set)),
            Form::Mixed(payload) => record.set_packed(Kind::Set, &payload),
            Form::Large(set) => record.set_large(Large::Set(set.finish())),
        }
    }
}
