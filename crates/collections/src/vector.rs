//! Runs loops with the widest vectors that the processor has.
//!
//! The baseline x86-64 target has 16-byte vectors and cannot count bits. Building for a later
//! one would leave older machines out, so a loop is written once and compiled for each.

/// Runs `work`. It gains only where it is inlined, so it and all that it calls should be
/// marked `#[inline(always)]`.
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
