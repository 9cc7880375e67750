//! Integers of any width up to 64 bits, at any bit offset, highest bit first.

/// What becomes of a number that does not fit its field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overflow {
    #[default]
    Wrap,
    Saturate,
    Fail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FieldType {
    signed: bool,
    bits: u32,
}

impl FieldType {
    /// A type whose every value fits an `i64`.
    pub fn new(signed: bool, bits: u32) -> Option<Self> {
        (1..=63 + u32::from(signed)).contains(&bits).then_some(Self { signed, bits })
    }

    pub fn bits(self) -> u64 {
        self.bits.into()
    }

    pub fn is_signed(self) -> bool {
        self.signed
    }

    /// The sixteen bytes from the field's first on, and how far above their low end it lies.
    fn window(self, bytes: &[u8], offset: u64) -> (u128, u32) {
        let present = bytes.get((offset / 8) as usize..).unwrap_or_default();
        let window = present.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..present.len()].copy_from_slice(present);
            padded
        });
        (u128::from_be_bytes(window), 128 - self.bits - (offset % 8) as u32)
    }

    fn wrap(self, low_bits: u64) -> i64 {
        let spare = 64 - self.bits;
        if self.signed {
            (low_bits << spare) as i64 >> spare
        } else {
            (low_bits << spare >> spare) as i64
        }
    }

    pub fn get(self, bytes: &[u8], offset: u64) -> i64 {
        let (window, shift) = self.window(bytes, offset);
        self.wrap((window >> shift) as u64)
    }

    /// Stores the low bits of `value` in a field that lies within `bytes`.
    pub fn set(self, bytes: &mut [u8], offset: u64, value: i64) {
        let (window, shift) = self.window(bytes, offset);
        let mask = ((1 << self.bits) - 1) << shift;
        let window = window & !mask | (value as u128) << shift & mask;
        let target = &mut bytes[(offset / 8) as usize..(offset + self.bits()).div_ceil(8) as usize];
        target.copy_from_slice(&window.to_be_bytes()[..target.len()]);
    }

    /// What the field would hold if asked to hold `value`.
    pub fn fit(self, value: i128, overflow: Overflow) -> Option<i64> {
        let span = 1i128 << (self.bits - u32::from(self.signed));
        let nearest = value.clamp(if self.signed { -span } else { 0 }, span - 1);
        match overflow {
            Overflow::Wrap => Some(self.wrap(value as u64)),
            Overflow::Saturate => Some(nearest as i64),
            Overflow::Fail => (nearest == value).then_some(value as i64),
        }
    }
}
