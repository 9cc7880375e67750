//! Work on many bytes at a time.

use wide::u8x16;

const WINDOW_BYTES: usize = 64;

/// The start of `bytes`, with zeros past their end.
#[inline(always)]
fn window(bytes: &[u8]) -> [u8; WINDOW_BYTES] {
    bytes.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; WINDOW_BYTES];
        padded[..bytes.len()].copy_from_slice(bytes);
        padded
    })
}

/// Each place among the first `len` of `bytes` that holds `sought`.
///
/// A whole window is compared at once, reading on past `len`. Unlike `memchr`, that has no branch
/// on where in it the byte is, so the processor can start one lookup before the last has ended.
#[inline(always)]
pub(crate) fn places_of(sought: u8, bytes: &[u8], len: usize) -> impl Iterator<Item = usize> {
    let (mut end, mut found) = (0, 0_u64);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while found == 0 {
                if end >= len {
                    return None;
                }
                for (number, &part) in window(&bytes[end..]).as_chunks().0.iter().enumerate() {
                    let equal = u8x16::from_array(part).simd_eq(u8x16::splat(sought));
                    found |= u64::from(equal.to_bitmask()) << (16 * number);
                }
                end += WINDOW_BYTES;
                found &= u64::MAX >> end.saturating_sub(len);
            }
            let place = end - WINDOW_BYTES + found.trailing_zeros() as usize;
            found &= found - 1;
            Some(place)
        },
    )
}

/// Runs `work` with the widest vectors that the processor has. It gains only where it is inlined,
/// so it and all that it calls should be marked `#[inline(always)]`.
///
/// The baseline x86-64 target has 16-byte vectors and cannot count bits. Building for a later
/// one would leave older machines out, so a loop is written once and compiled for each.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512bw,avx512vl,avx512vpopcntdq,popcnt")]
        fn avx512<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        #[target_feature(enable = "avx2,popcnt")]
        fn avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
            if is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512vpopcntdq")
            {
                // SAFETY: the processor has the features that the function is compiled for.
                return unsafe { avx512(work) };
            }
            // SAFETY: as above.
            return unsafe { avx2(work) };
        }
    }
    work()
}

#[cfg(test)]
mod tests {
    #[test]
    fn places_are_those_that_a_loop_finds() {
        let mut rng = fastrand::Rng::with_seed(1);
        for size in 0..200 {
            let bytes: Vec<_> = (0..size).map(|_| rng.u8(..40)).collect();
            for len in 0..=size {
                let expected = (0..len).filter(|&place| bytes[place] == 0);
                assert!(super::places_of(0, &bytes, len).eq(expected), "{len} of {size}");
            }
        }
    }
}
