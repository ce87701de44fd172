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

/// Takes many blocks to each reduction, with powers of the key, once there are enough to repay computing those.
#[inline]
#[target_feature(enable = "pclmulqdq,sse4.1")]
fn ghash(mut hash: __m128i, key: __m128i, mut data: Span<u8>) -> __m128i {
    #[target_feature(enable = "avx512bw,vpclmulqdq")]
    fn wide(hash: __m128i, key: __m128i, data: &mut Span<u8>) -> __m128i {
        // SAFETY: this function has the features.
        unsafe { absorb::<__m512i, 16>(hash, key, data) }
    }
    // SAFETY: the features are checked, or are this function's.
    unsafe {
        if data.len() >= 48 * BLOCK && has_wide() {
            hash = wide(hash, key, &mut data);
        }
        if data.len() >= 8 * BLOCK {
            hash = absorb::<__m128i, 4>(hash, key, &mut data);
        }
        absorb::<__m128i, 1>(hash, key, &mut data)
    }
}

/// Takes groups of `GROUP` blocks off the data.
///
/// # Safety
/// The processor has the features of `V`, and `GROUP` blocks are whole `V`s.
#[inline(always)]
unsafe fn absorb<V: Blocks, const GROUP: usize>(mut hash: __m128i, key: __m128i, data: &mut Span<u8>) -> __m128i {
    // SAFETY: the caller has the features, and each read lies within its array.
    unsafe {
        // The highest power comes first.
        let mut powers = [key; GROUP];
        for exponent in 2..GROUP + 1 {
            let mut product = Product::new();
            product.add(powers[GROUP - exponent / 2], powers[GROUP - exponent.div_ceil(2)]);
            powers[GROUP - exponent] = product.reduce();
        }
        while data.len() >= GROUP * BLOCK {
            let (mut product, mut carried) = (Product::<V>::new(), [_mm_setzero_si128(); GROUP]);
            carried[0] = hash;
            for vector in (0..GROUP / V::COUNT).rev() {
                let first = vector * V::COUNT;
                let mut terms = data.load::<V>((first * BLOCK) as isize).reverse_bytes();
                if first == 0 {
                    terms = terms.xor(carried.as_ptr().cast::<V>().read_unaligned());
                }
                product.add(terms, powers.as_ptr().add(first).cast::<V>().read_unaligned());
            }
            (hash, *data) = (product.reduce(), data.skip(GROUP * BLOCK));
        }
    }
    hash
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
    unsafe fn reduce(self) -> __m128i {
        // SAFETY: the caller has the features, and any bits are both a vector and a number.
        unsafe {
            let sums = [self.low.sum(), self.middle.sum(), self.high.sum()];
            let [low, middle, high] = std::mem::transmute::<[__m128i; 3], [u128; 3]>(sums);
            let (low, high) = (low ^ middle << 64, high ^ middle >> 64);
            // The product of reflected operands is one bit short. Then x^128 = x^7 + x^2 + x + 1 folds the low half in.
            let (low, high) = (low << 1, high << 1 | low >> 127);
            let fold = low ^ low << 127 ^ low << 126 ^ low << 121;
            std::mem::transmute::<u128, __m128i>(high ^ fold ^ fold >> 1 ^ fold >> 2 ^ fold >> 7)
        }
    }
}
