//! Fetching memory into the cache ahead of its use.
//!
//! With thousands of battles, reaching one is a chain of cache misses. Asking for many battles'
//! memory at once, a link at a time, lets the misses overlap.

pub const LINE_BYTES: usize = 64;

/// Begins to fetch so many cache lines. A mistaken address costs only a wasted fetch.
#[inline(always)]
pub fn fetch(address: usize, lines: usize) {
    for address in (0..lines).map(|line| address + line * LINE_BYTES) {
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        // SAFETY: a prefetch reads nothing and cannot fault, whatever the address.
        unsafe {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
        }
        #[cfg(not(target_arch = "x86_64"))]
        let _ = address;
    }
}

/// Begins to fetch a value, without reading it.
#[inline(always)]
pub fn fetch_all<T: ?Sized>(value: &T) {
    fetch(std::ptr::from_ref(value).addr(), size_of_val(value).div_ceil(LINE_BYTES));
}
