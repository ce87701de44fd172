//! AES blocks on AES-NI, and GCM's hash (NIST SP 800-38D) on carry-less multiplication.

use std::arch::x86_64::*;
use std::sync::OnceLock;

use crate::Arg::{Field, Param};
use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::string::Bytes;
use crate::{Arg, Leaf, Output};

const AES: &str = "com/sun/crypto/provider/AESCrypt";
const COUNTER_MODE: &str = "com/sun/crypto/provider/CounterMode";
const BLOCK: i32 = 16;
const ARGS: &[Arg] = &[Field(0, "K", "[I"), Param(1), Param(2), Param(3), Param(4)];

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(AES, "implEncryptBlock", "([BI[BI)V", WritesArrays, ["aes", "ssse3"], ARGS => Output::Value,
        |keys: Array<u32>, from: Bytes, at: i32, to: Bytes, to_at: i32| {
            let (keys, from, to) = (RoundKeys::new(keys)?, from.range(at, BLOCK)?, to.range(to_at, BLOCK)?);
            let first = _mm_xor_si128(from.load(0), keys.get(0));
            let block = (1..keys.last).fold(first, |block, round| _mm_aesenc_si128(block, keys.get(round)));
            to.store(0, _mm_aesenclast_si128(block, keys.get(keys.last)));
            Some(())
        }),
    // The JDK keeps the last decryption key first.
    leaf!(AES, "implDecryptBlock", "([BI[BI)V", WritesArrays, ["aes", "ssse3"], ARGS => Output::Value,
        |keys: Array<u32>, from: Bytes, at: i32, to: Bytes, to_at: i32| {
            let (keys, from, to) = (RoundKeys::new(keys)?, from.range(at, BLOCK)?, to.range(to_at, BLOCK)?);
            let first = _mm_xor_si128(from.load(0), keys.get(1));
            let block = (2..=keys.last).fold(first, |block, round| _mm_aesdec_si128(block, keys.get(round)));
            to.store(0, _mm_aesdeclast_si128(block, keys.get(0)));
            Some(())
        }),
    leaf!(COUNTER_MODE, "implCrypt", "([BII[BI)I", WritesArrays, ["aes", "sse4.1"],
        |mode: Object, from: Bytes, at: i32, len: i32, to: Bytes, to_at: i32| {
            let (keys, counter) = mode.counter_state().filter(|_| len % BLOCK == 0)?;
            let (from, to) = (from.range(at, len)?, to.range(to_at, len)?);
            (from.address() >= to.address() || !from.overlaps(to)).then(|| counter_mode(&keys, counter, from, to))?;
            Some(len)
        }),
    leaf!("com/sun/crypto/provider/GHASH", "processBlocks", "([BII[J[J)V", WritesArrays, ["pclmulqdq", "sse4.1"],
        |data: Bytes, at: i32, blocks: i32, state: Array<u64>, key: Array<u64>| {
            let (data, state) = (data.range(at, blocks.checked_mul(BLOCK)?)?, state.range(0, 2)?);
            let join = |halves: Span<u64>| u128::from(halves.get(0)) << 64 | u128::from(halves.get(1));
            let hash = ghash(join(state), join(key.range(0, 2)?), data.as_slice().as_chunks().0);
            state.set(0, (hash >> 64) as u64);
            state.set(1, hash as u64);
            Some(())
        }),
];

/// Where an `AESCrypt` keeps its keys.
struct AesLayout {
    hub: u32,
    keys: usize,
}

struct CounterLayout {
    cipher: usize,
    counter: usize,
    used: usize,
    narrow_shift: Option<u8>,
}

static AES_LAYOUT: OnceLock<AesLayout> = OnceLock::new();
static COUNTER_LAYOUT: OnceLock<CounterLayout> = OnceLock::new();

/// Describes a class of the boot loader, for the leaves that need more of an object than arguments can carry. They
/// decline until then. `narrow_shift` is the shift of 32-bit references, and `offset` finds an instance field by name.
pub fn describe_class(name: &[u8], hub: u32, narrow_shift: Option<u8>, offset: impl Fn(&str) -> Option<usize>) {
    if name == AES.as_bytes()
        && let Some(keys) = offset("K")
    {
        AES_LAYOUT.get_or_init(|| AesLayout { hub, keys });
    } else if name == COUNTER_MODE.as_bytes()
        && let [Some(cipher), Some(counter), Some(used)] = ["embeddedCipher", "counter", "used"].map(offset)
    {
        COUNTER_LAYOUT.get_or_init(|| CounterLayout { cipher, counter, used, narrow_shift });
    }
}

/// The address of a live object.
#[repr(transparent)]
struct Object(usize);

impl Object {
    /// The keys and the counter of a `CounterMode` over AES that has no key stream left over.
    #[inline]
    fn counter_state(&self) -> Option<(RoundKeys, Span<u8>)> {
        let (aes, layout) = (AES_LAYOUT.get()?, COUNTER_LAYOUT.get()?);
        // SAFETY: the offsets are those of these fields, and the cipher's class is checked before its field is read.
        unsafe {
            let reference = |field: usize| match layout.narrow_shift {
                Some(shift) => (*(field as *const u32) as usize) << shift,
                None => *(field as *const usize),
            };
            let cipher = reference(self.0 + layout.cipher);
            if cipher == 0 || *(cipher as *const u32) != aes.hub || *((self.0 + layout.used) as *const i32) < BLOCK {
                return None;
            }
            let counter = Array::at(reference(self.0 + layout.counter)).range(0, BLOCK)?;
            Some((RoundKeys::new(Array::at(reference(cipher + aes.keys)))?, counter))
        }
    }
}

/// Adds the encryptions of successive counter values to whole blocks, eight at a time to hide the rounds' latency.
#[inline]
#[target_feature(enable = "aes,sse4.1")]
fn counter_mode(keys: &RoundKeys, counter: Span<u8>, from: Span<u8>, to: Span<u8>) {
    let halves = [0, 8].map(|at| u128::from(counter.load::<u64>(at).swap_bytes()));
    let (first, blocks) = (halves[0] << 64 | halves[1], from.len() / BLOCK as usize);
    let value = |block: usize| {
        let bytes = first.wrapping_add(block as u128).swap_bytes();
        _mm_set_epi64x((bytes >> 64) as i64, bytes as i64)
    };
    for start in (0..blocks).step_by(8) {
        let mut stream = [keys.get(0); 8];
        stream.iter_mut().zip(start..).for_each(|(lane, block)| *lane = _mm_xor_si128(*lane, value(block)));
        for round in 1..keys.last {
            let key = keys.get(round);
            stream.iter_mut().for_each(|lane| *lane = _mm_aesenc_si128(*lane, key));
        }
        for (lane, block) in stream.into_iter().zip(start..blocks) {
            let at = block as isize * BLOCK as isize;
            to.store(at, _mm_xor_si128(from.load(at), _mm_aesenclast_si128(lane, keys.get(keys.last))));
        }
    }
    counter.store(0, value(blocks));
}

/// Reverses the bytes of each 32-bit lane.
#[inline]
#[target_feature(enable = "ssse3")]
fn big_endian_words(vector: __m128i) -> __m128i {
    _mm_shuffle_epi8(vector, _mm_setr_epi8(3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12))
}

struct RoundKeys {
    words: Span<u32>,
    last: isize,
}

impl RoundKeys {
    #[inline]
    fn new(keys: Array<u32>) -> Option<Self> {
        let words = keys.all().filter(|words| matches!(words.len(), 44 | 52 | 60))?;
        Some(Self { words, last: words.len() as isize / 4 - 1 })
    }

    #[inline]
    #[target_feature(enable = "ssse3")]
    fn get(&self, round: isize) -> __m128i {
        big_endian_words(self.words.load(round * 4))
    }
}

/// Takes four blocks to each reduction, with powers of the key, once there are enough to repay computing those.
#[inline]
#[target_feature(enable = "pclmulqdq,sse4.1")]
fn ghash(mut hash: u128, key: u128, mut blocks: &[[u8; 16]]) -> u128 {
    if blocks.len() >= 8 {
        let square = sum_of_products([key], [key]);
        let powers = [sum_of_products([square], [square]), sum_of_products([square], [key]), square, key];
        let groups;
        (groups, blocks) = blocks.as_chunks::<4>();
        for group in groups {
            let mut terms = group.map(u128::from_be_bytes);
            terms[0] ^= hash;
            hash = sum_of_products(terms, powers);
        }
    }
    blocks.iter().fold(hash, |hash, &block| sum_of_products([hash ^ u128::from_be_bytes(block)], [key]))
}

/// In GCM's field, whose elements have the coefficient of x^0 in their top bit.
#[inline]
#[target_feature(enable = "pclmulqdq,sse4.1")]
fn sum_of_products<const N: usize>(left: [u128; N], right: [u128; N]) -> u128 {
    let vector = |bits: u128| _mm_set_epi64x((bits >> 64) as i64, bits as i64);
    let scalar = |v| u128::from(_mm_extract_epi64::<1>(v) as u64) << 64 | u128::from(_mm_cvtsi128_si64(v) as u64);
    let [mut low, mut middle, mut high] = [_mm_setzero_si128(); 3];
    for (a, b) in left.map(vector).into_iter().zip(right.map(vector)) {
        low = _mm_xor_si128(low, _mm_clmulepi64_si128::<0x00>(a, b));
        middle = _mm_xor_si128(middle, _mm_clmulepi64_si128::<0x01>(a, b));
        middle = _mm_xor_si128(middle, _mm_clmulepi64_si128::<0x10>(a, b));
        high = _mm_xor_si128(high, _mm_clmulepi64_si128::<0x11>(a, b));
    }
    let (low, high) = (scalar(low) ^ scalar(middle) << 64, scalar(high) ^ scalar(middle) >> 64);
    // The product of reflected operands is one bit short. Then x^128 = x^7 + x^2 + x + 1 folds the low half in.
    let (low, high) = (low << 1, high << 1 | low >> 127);
    let fold = low ^ low << 127 ^ low << 126 ^ low << 121;
    high ^ fold ^ fold >> 1 ^ fold >> 2 ^ fold >> 7
}
