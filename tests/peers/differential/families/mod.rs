//! The commands to send, in the notation of `grammar`. A line given twice is twice as likely.

mod bitmaps;
mod geo;
mod hashes;
mod hyperloglog;
mod keys;
mod large;
mod lists;
mod scripts;
mod sets;
mod sort;
mod sorted_sets;
mod streams;
mod strings;
mod transactions;

use super::vocabulary::Term;
pub use scripts::RELAYS;

pub struct Family {
    pub name: &'static str,
    pub terms: &'static [Term],
    pub lines: &'static [&'static str],
}

pub const ALL: &[Family] = &[
    strings::FAMILY,
    keys::FAMILY,
    hashes::FAMILY,
    hashes::DEADLINES,
    lists::FAMILY,
    sets::FAMILY,
    sorted_sets::FAMILY,
    sorted_sets::LEXICAL,
    large::HASHES,
    large::LISTS,
    large::SETS,
    large::SORTED_SETS,
    large::STREAMS,
    bitmaps::FAMILY,
    hyperloglog::FAMILY,
    geo::FAMILY,
    sort::FAMILY,
    streams::FAMILY,
    streams::GROUPS,
    transactions::FAMILY,
    scripts::FAMILY,
];
