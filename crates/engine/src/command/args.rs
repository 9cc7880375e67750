//! A cursor over a command's words, which reads each as the type that the handler wants.

use std::ops::RangeInclusive;
use std::time::Duration;

use mooli_collections::KeyHash;
use mooli_resp::float::parse_double;
use mooli_resp::parse_integer;

use crate::keyspace::Placement;
use crate::{Error, Key, Result};

/// The words that a handler has not read yet. Running out of them is a syntax error.
/// It is `Copy`, so a handler can look ahead or go over them twice.
#[derive(Clone, Copy)]
pub struct Args<'a> {
    words: &'a [&'a [u8]],
    /// Beside each word, its hash if dispatch already needed it, and otherwise zero.
    hashes: &'a [KeyHash],
    at: u32,
    placement: Placement,
}

impl<'a> Args<'a> {
    #[inline]
    pub(crate) fn new(
        words: &'a [&'a [u8]],
        hashes: &'a [KeyHash],
        at: u32,
        placement: Placement,
    ) -> Self {
        Self { words, hashes, at, placement }
    }

    /// The whole call, from the command's name.
    #[inline]
    pub fn words(&self) -> &'a [&'a [u8]] {
        self.words
    }

    /// The cursor as it was at the start of a command that has no subcommand.
    #[inline]
    pub fn rewound(self) -> Self {
        Self { at: 1, ..self }
    }

    /// The words not read yet.
    #[inline]
    pub fn rest(&self) -> &'a [&'a [u8]] {
        &self.words[self.at as usize..]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.words.len() - self.at as usize
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The error for a subcommand whose words make no sense.
    #[cold]
    pub fn bad_subcommand(&self) -> Error {
        let advice =
            format!("'. Try {} HELP.", String::from_utf8_lossy(self.words[0]).to_uppercase());
        Error::quoting(
            "ERR unknown subcommand or wrong number of arguments for '",
            self.words[1],
            &advice,
        )
    }

    /// Fails if any word is left.
    #[inline]
    pub fn end(&self) -> Result<()> {
        if self.is_empty() { Ok(()) } else { Err(Error::Syntax) }
    }

    /// The next word, if there is one.
    #[inline]
    pub fn optional(&mut self) -> Option<&'a [u8]> {
        let word = self.words.get(self.at as usize)?;
        self.at += 1;
        Some(word)
    }

    #[inline]
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        match self.optional() {
            Some(word) => Ok(word),
            None => Err(Error::Syntax),
        }
    }

    #[inline(always)]
    pub fn key(&mut self) -> Result<Key<'a>> {
        let known = self.hashes.get(self.at as usize).filter(|hash| hash.0 != 0);
        let bytes = self.bytes()?;
        Ok(Key { bytes, hash: known.copied().unwrap_or_else(|| self.hash_anew(bytes)) })
    }

    #[inline(never)]
    fn hash_anew(&self, key: &[u8]) -> KeyHash {
        self.placement.key(key).hash
    }

    /// Splits off the next `count` words, as a cursor of their own.
    pub fn split(&mut self, count: usize) -> Result<Self> {
        if count > self.len() {
            return Err(Error::Syntax);
        }
        let front = Self { words: &self.words[..self.at as usize + count], ..*self };
        self.at += count as u32;
        Ok(front)
    }

    /// All the remaining words, as keys.
    #[inline]
    pub fn keys(mut self) -> impl ExactSizeIterator<Item = Key<'a>> + Clone {
        (0..self.len()).map(move |_| self.key().expect("the words were counted"))
    }

    /// Reads the next word if it is `keyword`, in any letter case.
    #[inline]
    pub fn eat(&mut self, keyword: &str) -> bool {
        let found =
            self.rest().first().is_some_and(|word| word.eq_ignore_ascii_case(keyword.as_bytes()));
        self.at += u32::from(found);
        found
    }

    /// Reads the next word if it is one of the keywords, and returns what goes with that.
    #[inline]
    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        choices.iter().find(|(keyword, _)| self.eat(keyword)).map(|&(_, value)| value)
    }

    #[inline]
    pub fn integer(&mut self) -> Result<i64> {
        parse_integer(self.bytes()?).ok_or(Error::NotInteger)
    }

    /// An integer within `range`, with Redis' general message for one outside it.
    pub fn integer_in(&mut self, range: RangeInclusive<i64>) -> Result<i64> {
        let (number, (low, high)) = (self.integer()?, (range.start(), range.end()));
        if !range.contains(&number) {
            let message = format!("ERR value is out of range, value must between {low} and {high}");
            return Err(Error::other(message));
        }
        Ok(number)
    }

    /// An integer that fits in 32 bits.
    pub fn small_integer(&mut self) -> Result<i64> {
        self.integer_in(i32::MIN.into()..=i32::MAX.into())
    }

    /// A count of at least `min`. Any other word, number or not, gives `error`.
    #[inline]
    pub fn count(&mut self, min: usize, error: impl Into<Error>) -> Result<usize> {
        let count = parse_integer(self.bytes()?).and_then(|count| usize::try_from(count).ok());
        count.filter(|&count| count >= min).ok_or_else(|| error.into())
    }

    /// An integer of at least `min`. A lower one gives `error`.
    #[inline]
    pub fn at_least(&mut self, min: u64, error: impl Into<Error>) -> Result<u64> {
        u64::try_from(self.integer()?)
            .ok()
            .filter(|&number| number >= min)
            .ok_or_else(|| error.into())
    }

    #[inline]
    pub fn double(&mut self) -> Result<f64> {
        parse_double(self.bytes()?).ok_or(Error::NotFloat)
    }

    /// A blocking command's timeout in seconds, which may be a fraction. Zero is no limit.
    pub fn timeout_seconds(&mut self, now_ms: u64) -> Result<Option<Duration>> {
        let seconds = parse_double(self.bytes()?).ok_or(Error::TimeoutNotFloat)?;
        timeout((seconds * 1000.0).ceil() as i64, now_ms)
    }

    /// A blocking command's timeout in whole milliseconds. Zero is no limit.
    pub fn timeout_ms(&mut self, now_ms: u64) -> Result<Option<Duration>> {
        timeout(parse_integer(self.bytes()?).ok_or(Error::TimeoutNotInteger)?, now_ms)
    }
}

fn timeout(ms: i64, now_ms: u64) -> Result<Option<Duration>> {
    match ms {
        ..0 => Err(Error::TimeoutNegative),
        0 => Ok(None),
        _ if ms.checked_add_unsigned(now_ms).is_none() => Err(Error::TimeoutTooLong),
        _ => Ok(Some(Duration::from_millis(ms as u64))),
    }
}
