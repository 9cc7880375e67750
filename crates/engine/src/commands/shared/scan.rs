//! The options and reply that SCAN, HSCAN, SSCAN and ZSCAN share.

use mooli_glob::Pattern;
use mooli_resp::Reply;

use crate::{Args, Error, Result};

const USUAL_ITEM_BYTES: usize = 48;
/// Room for more would be a large block, which is slow to get and may go unused.
const MOST_RESERVED_ITEMS: usize = 256;

/// Which of the commands is reading its options.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scanned {
    Keys,
    Fields,
    Members,
}

pub struct Scan<'a> {
    pub count: usize,
    pub type_name: Option<&'a [u8]>,
    no_values: bool,
    pattern: Option<Pattern<'a>>,
    found: Reply,
    found_count: usize,
}

/// Reads a cursor, which Redis does before it looks at the key or the options.
pub fn cursor(args: &mut Args) -> Result<u64> {
    let word = args.bytes()?;
    let text = str::from_utf8(word).map_err(|_| Error::BadCursor)?;
    text.trim_ascii_start().parse().map_err(|_| Error::BadCursor)
}

/// HSCAN, SSCAN and ZSCAN. `walk` offers what it finds, and returns the next cursor. As in Redis,
/// the options are checked only if there is a `collection`.
pub fn collection<C>(
    reply: &mut Reply,
    collection: Option<C>,
    options: Args,
    scanned: Scanned,
    walk: impl FnOnce(C, &mut Scan) -> u64,
) -> Result<()> {
    let mut scan =
        if collection.is_some() { Scan::parse(options, scanned)? } else { Scan::empty() };
    let next = collection.map_or(0, |collection| walk(collection, &mut scan));
    scan.reply(reply, next);
    Ok(())
}

impl<'a> Scan<'a> {
    fn empty() -> Self {
        let (found, found_count) = (Reply::default(), 0);
        Self { count: 10, type_name: None, no_values: false, pattern: None, found, found_count }
    }

    pub fn parse(mut args: Args<'a>, scanned: Scanned) -> Result<Self> {
        let mut scan = Self::empty();
        while !args.is_empty() {
            if args.eat("COUNT") {
                scan.count = args.at_least(1, Error::Syntax)? as usize;
            } else if args.eat("MATCH") {
                scan.pattern =
                    Some(args.bytes()?).filter(|&pattern| pattern != b"*").map(Pattern::new);
            } else if scanned == Scanned::Keys && args.eat("TYPE") {
                scan.type_name = Some(args.bytes()?);
            } else if !args.eat("NOVALUES") {
                return Err(Error::Syntax);
            } else if scanned == Scanned::Fields {
                scan.no_values = true;
            } else {
                return Err(Error::other("ERR NOVALUES option can only be used in HSCAN"));
            }
        }
        scan.found.bytes.reserve(scan.count.min(MOST_RESERVED_ITEMS) * USUAL_ITEM_BYTES);
        Ok(scan)
    }

    #[inline]
    pub fn matches(&self, name: &[u8]) -> bool {
        self.pattern.is_none_or(|pattern| pattern.matches(name))
    }

    /// Adds a string to the reply.
    #[inline(always)]
    pub fn add(&mut self, item: &[u8]) {
        self.found.bulk(item);
        self.found_count += 1;
    }

    /// Adds `name` to the reply if it matches, and then `value` unless that is not wanted.
    #[inline]
    pub fn offer(&mut self, name: &[u8], value: Option<&[u8]>) {
        if self.matches(name) {
            self.add(name);
            value.filter(|_| !self.no_values).into_iter().for_each(|value| self.add(value));
        }
    }

    pub fn reply(self, reply: &mut Reply, next_cursor: u64) {
        reply.array(2);
        reply.bulk_integer(next_cursor);
        reply.array(self.found_count);
        reply.raw(&self.found.bytes);
    }
}
