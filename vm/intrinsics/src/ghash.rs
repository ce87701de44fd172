//! GCM's hash (NIST SP 800-38D) on carry-less multiplication. Elements have the coefficient of x^0 in their top bit.

use std::arch::x86_64::*;

use crate::Leaf;
use crate::array::{Array, Span};
use crate::blocks::{BLOCK, Blocks, has_wide};
use crate::leaf::leaf;
use crate::string::Bytes;

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!("com/sun/crypto/provider/GHASH", "processBlocks", "([BII[J[J)V", WritesArrays, ["pclmulqdq", "sse4.1"],
        |data: Bytes, at: i32, blocks: i32, state: Array<u64>, key: Array<u64>| {
            let (data, state) = (data.range(at, blocks.checked_mul(BLOCK as i32)?)?, state.range(0, 2)?);
            // The JDK keeps the high half first.
            let swap = |halves| _mm_shuffle_epi32::<0b01_00_11_10>(halves);
            state.store(0, swap(ghash(swap(state.load(0)), swap(key.range(0, 2)?.load(0)), data)));
            Some(())
        }),
];

/// What folding adds for the field's polynomial, x^128 + x^7 + x^2 + x + 1, in this order of bits.
const POLYNOMIAL: u64 = 0xc2 << 56;

/// Takes many blocks to each reduction, with powers of the key, once there are enough to repay computing those.
#[inline]
#[target_feature(enable = "pclmulqdq,sse4.1")]
fn ghash(hash: __m128i, key: __m128i, data: Span<u8>) -> __m128i {
    #[target_feature(enable = "avx512bw,vpclmulqdq,bmi2")]
    fn wide(hash: __m128i, key: __m128i, data: Span<u8>) -> __m128i {
        // SAFETY: this function has the features.
        unsafe {
            match data.len() / BLOCK {
                ..24 => absorb::<__m512i, 4>(hash, key, data),
                _ => absorb::<__m512i, 16>(hash, key, data),
            }
        }
    }
    // A product of reflected operands is one bit short, for which the key makes up.
    let bits: u128 = bytemuck::cast(key);
    let key = bytemuck::cast(bits << 1 ^ (bits as i128 >> 127) as u128 & (u128::from(POLYNOMIAL) << 64 | 1));
    // SAFETY: the features are checked, or are this function's.
    unsafe {
        match data.len() / BLOCK {
            ..4 => absorb::<__m128i, 1>(hash, key, data),
            _ if has_wide() => wide(hash, key, data),
            _ => absorb::<__m128i, 4>(hash, key, data),
        }
    }
}

/// Takes the data in groups of up to `GROUP` blocks.
///
/// # Safety
/// The processor has the features of `V`, and `GROUP` is a power of two that makes whole `V`s.
#[inline(always)]
unsafe fn absorb<V: Blocks, const GROUP: usize>(mut hash: __m128i, key: __m128i, mut data: Span<u8>) -> __m128i {
    // SAFETY: the caller has the features, and each vector of powers lies within the table's two halves.
    unsafe {
        // The highest power comes first. The second half lets a vector start at any power.
        let mut table = [[key; GROUP]; 2];
        let powers = table.as_mut_ptr().cast::<__m128i>();
        let vector = |first: usize| powers.add(first).cast::<V>();
        for known in (0..GROUP.ilog2()).map(|doublings| 1 << doublings) {
            let highest = *powers.add(GROUP - known);
            if known < V::COUNT {
                for at in GROUP - known..GROUP {
                    *powers.add(at - known) = Product::of(*powers.add(at), highest).reduce();
                }
            } else {
                for at in (GROUP - known..GROUP).step_by(V::COUNT) {
                    vector(at - known)
                        .write_unaligned(Product::of(vector(at).read_unaligned(), V::repeat(highest)).reduce());
                }
            }
        }
        while data.len() >= GROUP * BLOCK {
            let mut product = Product::new();
            // The hash of the last group is needed last.
            for first in (V::COUNT..GROUP).step_by(V::COUNT) {
                product.add(data.load::<V>((first * BLOCK) as isize).reverse_bytes(), vector(first).read_unaligned());
            }
            product.add(data.load::<V>(0).reverse_bytes().xor(V::first(hash)), vector(0).read_unaligned());
            (hash, data) = (product.reduce().sum(), data.skip(GROUP * BLOCK));
        }
        let (mut product, rest) = (Product::new(), data.len() / BLOCK);
        for first in (0..rest).step_by(V::COUNT) {
            let carried = V::first(std::mem::replace(&mut hash, _mm_setzero_si128()));
            let terms = V::load_rest(data, first * BLOCK).reverse_bytes().xor(carried);
            product.add(terms, vector(GROUP - rest + first).read_unaligned());
        }
        if rest > 0 { product.reduce().sum() } else { hash }
    }
}

/// An unreduced sum of products. The methods need the features of `V`.
struct Product<V> {
    low: V,
    middle: V,
    high: V,
}

impl<V: Blocks> Product<V> {
    #[inline(always)]
    unsafe fn new() -> Self {
        // SAFETY: the caller has the features.
        let zero = unsafe { V::repeat(_mm_setzero_si128()) };
        Self { low: zero, middle: zero, high: zero }
    }

    #[inline(always)]
    unsafe fn add(&mut self, a: V, b: V) {
        // SAFETY: the caller has the features.
        unsafe {
            self.low = self.low.xor(a.multiply::<0x00>(b));
            self.middle = self.middle.xor(a.multiply::<0x01>(b)).xor(a.multiply::<0x10>(b));
            self.high = self.high.xor(a.multiply::<0x11>(b));
        }
    }

    #[inline(always)]
    unsafe fn of(a: V, b: V) -> Self {
        // SAFETY: the caller has the features.
        unsafe {
            let mut product = Self::new();
            product.add(a, b);
            product
        }
    }

    /// Folds the low 64 bits into those above them, twice.
    #[inline(always)]
    unsafe fn reduce(self) -> V {
        // SAFETY: the caller has the features.
        unsafe {
            let polynomial = V::repeat(_mm_cvtsi64_si128(POLYNOMIAL as i64));
            let swap = V::repeat(_mm_setr_epi8(8, 9, 10, 11, 12, 13, 14, 15, 0, 1, 2, 3, 4, 5, 6, 7));
            let middle = self.middle.xor(self.low.shuffle(swap)).xor(self.low.multiply::<0x00>(polynomial));
            self.high.xor(middle.shuffle(swap)).xor(middle.multiply::<0x00>(polynomial))
        }
    }
}
