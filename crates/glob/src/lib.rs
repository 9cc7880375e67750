//! Redis' glob patterns: `*`, `?`, `[a-z]`, `[^abc]` and `\` to escape.
//!
//! Stars cut a pattern into runs of fixed width. The first run is anchored to the start of the
//! text, the last to its end, and each one between takes its leftmost fit, which is never worse
//! than a later one. So nothing backtracks, recurses or allocates, however many stars there are.
//!
//! Work is linear in pattern plus text, except to place a run between two stars that is not plain
//! case-sensitive text: that costs at most the run's length times the text's.
//!
//! Quirks kept from Redis:
//! - An unclosed `[` runs to the end of the pattern, and `[]` matches nothing.
//! - A range may be written backwards, and may end in `]`.
//! - Only the empty pattern and a lone `*` match the empty text; `**` does not.

#[cfg(test)]
mod tests;

/// Whether `pattern` matches the whole of `text`.
pub fn matches(pattern: &[u8], text: &[u8]) -> bool {
    Matcher { ignore_case: false }.whole(pattern, text)
}

/// Like [`matches`], but an ASCII letter also matches its other case.
pub fn matches_ignoring_case(pattern: &[u8], text: &[u8]) -> bool {
    Matcher { ignore_case: true }.whole(pattern, text)
}

/// A pattern made ready for many texts. The plain text that it starts with is compared in one step.
#[derive(Clone, Copy)]
pub struct Pattern<'a> {
    prefix: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Pattern<'a> {
    pub fn new(pattern: &'a [u8]) -> Self {
        let plain = pattern.iter().take_while(|byte| !br"*?[\".contains(byte)).count();
        let (prefix, rest) = pattern.split_at(plain);
        Self { prefix, rest }
    }

    /// As [`matches`].
    #[inline]
    pub fn matches(self, text: &[u8]) -> bool {
        let Some((start, after)) = text.split_at_checked(self.prefix.len()) else { return false };
        is_same(start, self.prefix)
            && match (self.rest, text) {
                (b"*", _) => true,
                (rest, []) => rest.is_empty(),
                (rest, _) => Matcher { ignore_case: false }.rest(rest, after),
            }
    }
}

/// Compares texts of one length, without a call if they are short.
#[inline]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    fn same_ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    match a.len() {
        0 => true,
        4..8 => same_ends::<4>(a, b),
        8..=16 => same_ends::<8>(a, b),
        _ => a == b,
    }
}

/// A stretch of pattern without a star.
struct Run<'a> {
    source: &'a [u8],
    /// How many bytes of text it stands for.
    width: usize,
}

#[derive(Clone, Copy)]
struct Matcher {
    ignore_case: bool,
}

impl Matcher {
    fn whole(self, pattern: &[u8], text: &[u8]) -> bool {
        if text.is_empty() { matches!(pattern, b"" | b"*") } else { self.rest(pattern, text) }
    }

    /// Matches what is left of a text that was not empty.
    fn rest(self, pattern: &[u8], text: &[u8]) -> bool {
        let Some((mut pattern, mut text)) = self.strip_run(pattern, text) else {
            return false;
        };
        while let [b'*', after_star @ ..] = pattern {
            let run = self.leading_run(after_star);
            pattern = &after_star[run.source.len()..];
            let Some(last_start) = text.len().checked_sub(run.width) else {
                return false;
            };
            if pattern.is_empty() {
                return self.strip_run(run.source, &text[last_start..]).is_some();
            }
            let Some(start) = self.find(&run, text) else {
                return false;
            };
            text = &text[start + run.width..];
        }
        text.is_empty()
    }

    /// Matches the pattern up to its first star against the start of the text, and returns what is
    /// left of both.
    fn strip_run<'a>(
        self,
        mut pattern: &'a [u8],
        mut text: &'a [u8],
    ) -> Option<(&'a [u8], &'a [u8])> {
        while !matches!(pattern, [] | [b'*', ..]) {
            let (&byte, rest_of_text) = text.split_first()?;
            let (accepted, rest_of_pattern) = self.step(pattern, byte);
            if !accepted {
                return None;
            }
            (pattern, text) = (rest_of_pattern, rest_of_text);
        }
        Some((pattern, text))
    }

    fn leading_run(self, pattern: &[u8]) -> Run<'_> {
        let mut rest = pattern;
        let mut width = 0;
        while !matches!(rest, [] | [b'*', ..]) {
            rest = self.step(rest, 0).1;
            width += 1;
        }
        Run { source: &pattern[..pattern.len() - rest.len()], width }
    }

    /// The leftmost place for `run` in a text that is at least as wide.
    fn find(self, run: &Run, text: &[u8]) -> Option<usize> {
        if !self.ignore_case && memchr::memchr3(b'?', b'[', b'\\', run.source).is_none() {
            return memchr::memmem::find(text, run.source);
        }
        (0..=text.len() - run.width)
            .find(|&start| self.strip_run(run.source, &text[start..]).is_some())
    }

    /// Whether the pattern's first element accepts `byte`, and the pattern after that element.
    fn step(self, pattern: &[u8], byte: u8) -> (bool, &[u8]) {
        match pattern {
            [] => (false, pattern),
            [b'?', rest @ ..] => (true, rest),
            [b'[', b'^', class @ ..] => {
                let (listed, rest) = self.class(class, byte);
                (!listed, rest)
            }
            [b'[', class @ ..] => self.class(class, byte),
            [b'\\', literal, rest @ ..] | [literal, rest @ ..] => {
                (self.fold(*literal) == self.fold(byte), rest)
            }
        }
    }

    fn class(self, mut class: &[u8], byte: u8) -> (bool, &[u8]) {
        let mut listed = false;
        loop {
            class = match class {
                [] => return (listed, class),
                [b']', rest @ ..] => return (listed, rest),
                [b'\\', literal, rest @ ..] => {
                    // Redis never folds the case of an escaped member.
                    listed |= *literal == byte;
                    rest
                }
                [from, b'-', to, rest @ ..] => {
                    listed |= self.in_range(*from, *to, byte);
                    rest
                }
                [literal, rest @ ..] => {
                    listed |= self.fold(*literal) == self.fold(byte);
                    rest
                }
            };
        }
    }

    /// Redis orders a range's ends as C `char`s, which are signed on x86.
    fn in_range(self, from: u8, to: u8, byte: u8) -> bool {
        let (low, high) =
            if from.cast_signed() <= to.cast_signed() { (from, to) } else { (to, from) };
        let rank = |byte| self.fold(byte).cast_signed();
        (rank(low)..=rank(high)).contains(&rank(byte))
    }

    fn fold(self, byte: u8) -> u8 {
        if self.ignore_case { byte.to_ascii_lowercase() } else { byte }
    }
}
