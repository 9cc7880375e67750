//! The options of SORT.

use std::ops::Range;

use super::pattern::Pattern;
use crate::routing::{Slot, hash_tag, slot_of};
use crate::{Args, Error, Key, Result};

pub struct Options<'a> {
    /// False once any BY pattern has no `*`, which leaves elements in their own order.
    pub ordered: bool,
    pub descending: bool,
    pub alphabetical: bool,
    pub by: Option<Pattern<'a>>,
    /// What to give for each element. There is at least one.
    pub gets: Vec<Pattern<'a>>,
    pub destination: Option<Key<'a>>,
    offset: i64,
    count: i64,
}

impl<'a> Options<'a> {
    pub fn parse(mut args: Args<'a>, may_store: bool, may_read_any_key: bool) -> Result<Self> {
        let permit = |option| {
            let denial = || {
                format!("ERR {option} option of SORT denied due to insufficient ACL permissions.")
            };
            if may_read_any_key { Ok(()) } else { Err(Error::other(denial())) }
        };
        let mut options = Self {
            ordered: true,
            descending: false,
            alphabetical: false,
            by: None,
            gets: Vec::new(),
            destination: None,
            offset: 0,
            count: -1,
        };
        while !args.is_empty() {
            if let Some(descending) = args.choice(&[("ASC", false), ("DESC", true)]) {
                options.descending = descending;
            } else if args.eat("ALPHA") {
                options.alphabetical = true;
            } else if args.len() > 2 && args.eat("LIMIT") {
                (options.offset, options.count) = (args.integer()?, args.integer()?);
            } else if may_store && args.eat("STORE") {
                options.destination = Some(args.key()?);
            } else if args.eat("BY") {
                let by = Pattern::parse(args.bytes()?);
                match by {
                    Pattern::Key { .. } => permit("BY")?,
                    Pattern::Element | Pattern::Constant => options.ordered = false,
                }
                options.by = Some(by);
            } else if args.eat("GET") {
                options.gets.push(Pattern::parse(args.bytes()?));
                permit("GET")?;
            } else {
                return Err(Error::Syntax);
            }
        }
        if options.gets.is_empty() {
            options.gets.push(Pattern::Element);
        }
        Ok(options)
    }

    /// Refuses patterns that could lead to a key of another slot.
    pub fn stay_in_slot(&self, slot: Slot) -> Result<()> {
        let by = self.by.iter().map(|pattern| ("BY", pattern));
        for (option, pattern) in by.chain(self.gets.iter().map(|pattern| ("GET", pattern))) {
            if let Pattern::Key { prefix, .. } = pattern
                && (hash_tag(prefix).is_none() || slot_of(prefix) != slot)
            {
                return Err(Error::other(format_args!(
                    "ERR {option} option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots."
                )));
            }
        }
        Ok(())
    }

    /// The part of `len` elements that LIMIT asks for.
    pub fn window(&self, len: usize) -> Range<usize> {
        let start = (self.offset.max(0) as usize).min(len);
        start..usize::try_from(self.count).map_or(len, |count| len.min(start + count))
    }
}

/// Finds the key after the last STORE, passing over the values of other options.
pub fn find_destination(words: &[&[u8]], found: &mut dyn FnMut(usize)) {
    let (mut at, mut destination) = (2, None);
    while let [word, _, ..] = words.get(at..).unwrap_or_default() {
        let is = |keyword: &[u8]| word.eq_ignore_ascii_case(keyword);
        if is(b"STORE") {
            destination = Some(at + 1);
        }
        at +=
            if is(b"LIMIT") { 3 } else { 1 + usize::from(is(b"STORE") || is(b"BY") || is(b"GET")) };
    }
    destination.into_iter().for_each(found);
}
