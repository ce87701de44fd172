//! The rounds of AES, on several blocks at once.

use std::arch::x86_64::_mm_setr_epi8;

use crate::array::{Array, Span};
use crate::blocks::Blocks;

/// An `AESCrypt`'s keys. The methods need the features of their `V`.
#[derive(Clone, Copy)]
pub(crate) struct RoundKeys {
    words: Span<u32>,
    last: isize,
}

/// Replaces each of some vectors by its combination with a key. It is no closure, which would lack the features.
macro_rules! round {
    ($values:ident, $operation:ident, $key:expr) => {{
        let key = $key;
        for value in &mut $values {
            *value = value.$operation(key);
        }
    }};
}

impl RoundKeys {
    #[inline]
    pub fn new(keys: Array<u32>) -> Option<Self> {
        let words = keys.all().filter(|words| matches!(words.len(), 44 | 52 | 60))?;
        Some(Self { words, last: words.len() as isize / 4 - 1 })
    }

    /// The JDK keeps big-endian words.
    #[inline(always)]
    unsafe fn get<V: Blocks>(&self, round: isize) -> V {
        // SAFETY: the caller has the features.
        unsafe {
            let order = _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12);
            V::repeat(self.words.load(round * 4)).shuffle(V::repeat(order))
        }
    }

    #[inline(always)]
    pub unsafe fn encrypt<V: Blocks, const N: usize>(&self, mut values: [V; N]) -> [V; N] {
        // SAFETY: the caller has the features.
        unsafe {
            round!(values, xor, self.get(0));
            for round in 1..self.last {
                round!(values, encrypt, self.get(round));
            }
            round!(values, encrypt_last, self.get(self.last));
        }
        values
    }

    /// The JDK keeps the last decryption key first.
    #[inline(always)]
    pub unsafe fn decrypt<V: Blocks, const N: usize>(&self, mut values: [V; N]) -> [V; N] {
        // SAFETY: the caller has the features.
        unsafe {
            round!(values, xor, self.get(1));
            for round in 2..self.last + 1 {
                round!(values, decrypt, self.get(round));
            }
            round!(values, decrypt_last, self.get(0));
        }
        values
    }
}
