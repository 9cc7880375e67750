//! Writes a record's value as a count and its elements.
//!
//! The peers repack such values as they load them, so writing their compact
//! encodings would buy only a slightly smaller file.

use std::ops::ControlFlow;

use mooli_collections::hash::Hash;
use mooli_collections::list::List;
use mooli_collections::set::Set;
use mooli_collections::zset::ZSet;
use mooli_collections::{Kind, NEVER, Record, string};

use super::stream;
use crate::dialect::{Version, type_byte};
use crate::put::Put;

#[inline]
pub(crate) fn type_byte(record: &Record) -> u8 {
    match record.kind() {
        Kind::String => type_byte::STRING,
        Kind::List => type_byte::LIST,
        Kind::Set => type_byte::SET,
        Kind::ZSet => type_byte::SORTED_SET,
        Kind::Hash if Hash::new(record).due() == NEVER => type_byte::HASH,
        Kind::Hash => type_byte::HASH_WITH_DEADLINES,
        Kind::Stream => type_byte::STREAM,
    }
}

/// The oldest version that has a type that mooli writes.
#[inline]
pub(crate) fn version_for(byte: u8) -> Version {
    if byte == type_byte::HASH_WITH_DEADLINES {
        Version::FIELD_DEADLINES
    } else {
        Version::PORTABLE
    }
}

#[inline]
pub(crate) fn encode(record: &Record, out: &mut impl Put) {
    match record.kind() {
        Kind::String => out.put_element(string::read(record).into()),
        Kind::List => {
            let list = List::new(record);
            out.put_length(list.len() as u64);
            list.iter().for_each(|element| out.put_element(element));
        }
        Kind::Set => {
            let set = Set::new(record);
            out.put_length(set.len() as u64);
            set.iter().for_each(|member| out.put_element(member));
        }
        Kind::ZSet => {
            let set = ZSet::of(record);
            out.put_length(set.len() as u64);
            // The peers' skip lists are built fastest from the highest score down.
            set.iter().visit(true, |member, score| {
                out.put_string(member);
                out.put(&score.to_le_bytes());
                ControlFlow::Continue(())
            });
        }
        Kind::Hash => hash(Hash::new(record), out),
        Kind::Stream => stream::encode(mooli_collections::stream::read(record), out),
    }
}

fn hash(hash: Hash, out: &mut impl Put) {
    let earliest = (hash.due() != NEVER)
        .then(|| hash.iter().filter_map(|field| field.deadline).min().unwrap_or(0));
    if let Some(earliest) = earliest {
        out.put_time_ms(earliest as i64);
    }
    out.put_length(hash.len() as u64);
    for field in hash.iter() {
        if let Some(earliest) = earliest {
            out.put_length(field.deadline.map_or(0, |deadline| deadline - earliest + 1));
        }
        out.put_element(field.name);
        out.put_element(field.value);
    }
}

/// A hash with deadlines as Valkey has it: each field's follows its value, and is -1 for none.
pub(crate) fn encode_valkey_hash(record: &Record, out: &mut impl Put) {
    let hash = Hash::new(record);
    out.put_length(hash.len() as u64);
    for field in hash.iter() {
        out.put_element(field.name);
        out.put_element(field.value);
        out.put_time_ms(field.deadline.map_or(-1, |deadline| deadline as i64));
    }
}
