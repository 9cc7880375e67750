//! Reads a fuzzer's bytes as decisions.

/// Bytes from this one up separate steps, so that a mutation in one step leaves the rest alone.
const SEPARATOR: u8 = 0xf8;

/// A mutator for inputs made of steps. Any bytes are valid steps, so half of the time it tries many
/// new ones, perhaps after a known start, where libFuzzer would run them all again to change one.
pub fn mutate_steps(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut random = fastrand::Rng::with_seed(seed.into());
    if random.bool() {
        return libfuzzer_sys::fuzzer_mutate(data, size, max_size);
    }
    let kept = if random.bool() { 0 } else { random.usize(..=size.min(max_size / 2)) };
    random.fill(&mut data[kept..max_size]);
    max_size
}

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
