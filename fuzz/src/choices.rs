//! Reads a fuzzer's bytes as decisions.

/// Bytes from this one up separate steps, so that a mutation in one step leaves the rest alone.
const SEPARATOR: u8 = 0xf0;

/// Once its bytes run out every choice is the first, so the plainest option should come first.
pub struct Choices<'a>(pub &'a [u8]);

impl<'a> Choices<'a> {
    pub fn steps(input: &'a [u8]) -> impl Iterator<Item = Self> {
        input.split(|&byte| byte >= SEPARATOR).filter(|step| !step.is_empty()).map(Self)
    }

    pub fn byte(&mut self) -> u8 {
        self.0.split_off_first().copied().unwrap_or(0)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        let base = usize::from(SEPARATOR);
        let high = if bound > base { usize::from(self.byte()) } else { 0 };
        (high * base + usize::from(self.byte())) % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<'o, T>(&mut self, options: &'o [T]) -> &'o T {
        &options[self.below(options.len())]
    }

    /// One of the space-separated `words`.
    pub fn word<'w>(&mut self, words: &'w str) -> &'w str {
        self.pick::<&str>(&Vec::from_iter(words.split(' ')))
    }

    /// A few bytes, as they stand in the input.
    pub fn bytes(&mut self) -> &'a [u8] {
        let len = self.below(24).min(self.0.len());
        self.0.split_off(..len).unwrap_or_default()
    }
}
