//! State checksums.

use std::fmt;
use std::ops::Deref;

use crate::random::{GOLDEN, mix};

/// A game's checksum of its state: up to 32 bytes, from any algorithm.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Digest {
    len: u8,
    bytes: [u8; Self::MAX_BYTES],
}

impl Digest {
    /// The longest digest.
    pub const MAX_BYTES: usize = 32;

    /// `None` if `bytes` is too long.
    #[inline]
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let mut digest = Self { len: bytes.len() as u8, ..Self::default() };
        digest.bytes.get_mut(..bytes.len())?.copy_from_slice(bytes);
        Some(digest)
    }
}

impl<const N: usize> From<[u8; N]> for Digest {
    fn from(bytes: [u8; N]) -> Self {
        const { assert!(N <= Self::MAX_BYTES) };
        Self::new(&bytes).expect("the length was checked when this compiled")
    }
}

impl Deref for Digest {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.bytes[..self.len.into()]
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}

/// An 8-byte digest of a sequence of integers. The algorithm will never change.
///
/// With wrapping 64-bit arithmetic and `K = 0x9e3779b97f4a7c15`: start from `h = K`; for each
/// value, `h = (h ^ value) * K` and then `h ^= h >> 32`; finish with SplitMix64's output function,
/// and store the result little-endian. Each step is a bijection, so a change to any one value
/// always changes the digest. It is not cryptographic.
#[derive(Clone, Debug)]
pub struct Hasher(u64);

impl Default for Hasher {
    fn default() -> Self {
        Self(GOLDEN)
    }
}

impl Hasher {
    /// Adds values, in order.
    #[inline]
    pub fn add(&mut self, values: &[i64]) -> &mut Self {
        for &value in values {
            self.0 = (self.0 ^ value as u64).wrapping_mul(GOLDEN);
            self.0 ^= self.0 >> 32;
        }
        self
    }

    /// The digest as a number.
    pub const fn value(&self) -> u64 {
        mix(self.0)
    }

    /// The digest of what has been added.
    pub fn finish(&self) -> Digest {
        self.value().to_le_bytes().into()
    }
}
