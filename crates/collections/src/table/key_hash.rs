//! The hash of a key. SCAN shows hash order to any client, so the function is keyed and
//! strong enough that seeing the order does not help to make collisions.

use std::sync::OnceLock;

use siphasher::sip::SipHasher13;

static HASHER: OnceLock<SipHasher13> = OnceLock::new();

/// Tables order their elements by the high bits and never use the lowest twenty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KeyHash(pub u64);

impl KeyHash {
    /// Chooses the process's secret. It has no effect once any key has been hashed, which
    /// fixes a secret of zeros so that tests repeat.
    pub fn seed(secret: [u8; 16]) {
        HASHER.get_or_init(|| SipHasher13::new_with_key(&secret));
    }

    #[inline]
    pub fn of(key: &[u8]) -> Self {
        Self(HASHER.get_or_init(SipHasher13::new).hash(key))
    }
}
