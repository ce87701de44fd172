//! AES on AES-NI: single blocks, counter mode and cipher-block chaining.

use std::arch::x86_64::*;

use crate::Arg::{Field, Param};
use crate::array::{Array, Span};
use crate::blocks::{BLOCK, Blocks, has_wide};
use crate::leaf::leaf;
use crate::objects::{Described, Fields, Object};
use crate::string::Bytes;
use crate::{Arg, Leaf, Output};

const AES: &str = "com/sun/crypto/provider/AESCrypt";
const COUNTER_MODE: &str = "com/sun/crypto/provider/CounterMode";
const CHAINING: &str = "com/sun/crypto/provider/CipherBlockChaining";
const ARGS: &[Arg] = &[Field(0, "K", "[I"), Param(1), Param(2), Param(3), Param(4)];

static AES_CLASS: Described = Described::new(AES, &["K"]);
const COUNTER_FIELDS: &[&str] = &["embeddedCipher", "counter", "used"];
static COUNTER_CLASS: Described = Described::new(COUNTER_MODE, COUNTER_FIELDS);
static GCM_COUNTER_CLASS: Described = Described::new("com/sun/crypto/provider/GCTR", COUNTER_FIELDS);
const CHAINING_FIELDS: &[&str] = &["embeddedCipher", "r"];
static CHAINING_CLASS: Described = Described::new(CHAINING, CHAINING_FIELDS);
static STEALING_CLASS: Described = Described::new("com/sun/crypto/provider/CipherTextStealing", CHAINING_FIELDS);
pub(crate) static CLASSES: [&Described; 5] =
    [&AES_CLASS, &COUNTER_CLASS, &GCM_COUNTER_CLASS, &CHAINING_CLASS, &STEALING_CLASS];

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(AES, "implEncryptBlock", "([BI[BI)V", WritesArrays, ["aes", "sse4.1"], ARGS => Output::Value,
        |keys: Array<u32>, from: Bytes, at: i32, to: Bytes, to_at: i32| {
            let (from, to) = (from.range(at, BLOCK as i32)?, to.range(to_at, BLOCK as i32)?);
            // SAFETY: the leaf has the features.
            to.store::<__m128i>(0, unsafe { RoundKeys::new(keys)?.encrypt([from.load(0)]) }[0]);
            Some(())
        }),
    leaf!(AES, "implDecryptBlock", "([BI[BI)V", WritesArrays, ["aes", "sse4.1"], ARGS => Output::Value,
        |keys: Array<u32>, from: Bytes, at: i32, to: Bytes, to_at: i32| {
            let (from, to) = (from.range(at, BLOCK as i32)?, to.range(to_at, BLOCK as i32)?);
            // SAFETY: the leaf has the features.
            to.store::<__m128i>(0, unsafe { RoundKeys::new(keys)?.decrypt([from.load(0)]) }[0]);
            Some(())
        }),
    leaf!(COUNTER_MODE, "implCrypt", "([BII[BI)I", WritesArrays, ["aes", "sse4.1"],
        |mode: Object, from: Bytes, at: i32, len: i32, to: Bytes, to_at: i32| {
            let fields = mode.cast(&GCM_COUNTER_CLASS).or_else(|| mode.cast(&COUNTER_CLASS))?;
            // SAFETY: `used` is an int. It tells whether key stream is left over.
            (unsafe { fields.int(2) } >= BLOCK as i32).then_some(())?;
            Job::new(&fields, from.range(at, len)?, to.range(to_at, len)?)?.count().map(|()| len)
        }),
    leaf!(CHAINING, "implEncrypt", "([BII[BI)I", WritesArrays, ["aes", "sse4.1"],
        |mode: Object, from: Bytes, at: i32, len: i32, to: Bytes, to_at: i32| {
            Job::chained(mode, from.range(at, len)?, to.range(to_at, len)?)?.chain();
            Some(len)
        }),
    leaf!(CHAINING, "implDecrypt", "([BII[BI)I", WritesArrays, ["aes", "sse4.1"],
        |mode: Object, from: Bytes, at: i32, len: i32, to: Bytes, to_at: i32| {
            let (from, to) = (from.range(at, len)?, to.range(to_at, len)?);
            Job::chained(mode, from, to).filter(|_| !from.overlaps(to))?.unchain();
            Some(len)
        }),
];

/// Whole blocks for a mode of AES to work on, and the block that the mode keeps between calls.
struct Job {
    keys: RoundKeys,
    state: Span<u8>,
    from: Span<u8>,
    to: Span<u8>,
}

/// Runs a method of a job, which takes an offset and gives the next, on groups of the widest vectors and then on single ones.
macro_rules! widest {
    ($job:expr, $method:ident, $start:expr) => {{
        #[target_feature(enable = "avx512bw,vaes,bmi2")]
        fn wide(job: &Job, at: usize) {
            // SAFETY: this function has the features.
            unsafe { job.$method::<__m512i, 1>(job.$method::<__m512i, 4>(job.$method::<__m512i, 8>(at))) };
        }
        // SAFETY: the features are checked, or are the caller's.
        unsafe {
            if has_wide() {
                wide($job, $start)
            } else {
                _ = $job.$method::<__m128i, 1>($job.$method::<__m128i, 8>($start))
            }
        }
    }};
}

impl Job {
    /// `mode` starts with the cipher and the state.
    #[inline]
    fn new(mode: &Fields, from: Span<u8>, to: Span<u8>) -> Option<Self> {
        // SAFETY: the fields have these types.
        let (keys, state) = unsafe { (mode.object(0).cast(&AES_CLASS)?.array(0), mode.array(1)) };
        let fits = from.len().is_multiple_of(BLOCK) && (from.address() >= to.address() || !from.overlaps(to));
        fits.then_some(Self { keys: RoundKeys::new(keys)?, state: state.range(0, BLOCK as i32)?, from, to })
    }

    #[inline]
    fn chained(mode: Object, from: Span<u8>, to: Span<u8>) -> Option<Self> {
        let fields = mode.cast(&CHAINING_CLASS).or_else(|| mode.cast(&STEALING_CLASS))?;
        Self::new(&fields, from, to).filter(|_| from.len() > 0)
    }

    /// Whether `N` more vectors are left. A single one may reach past the end.
    #[inline(always)]
    fn has_group<V, const N: usize>(&self, at: usize) -> bool {
        at + if N == 1 { BLOCK } else { N * size_of::<V>() } <= self.from.len()
    }

    #[inline(always)]
    unsafe fn read<V: Blocks, const N: usize>(&self, at: usize) -> V {
        // SAFETY: the caller has the features.
        if N == 1 { unsafe { V::load_rest(self.from, at) } } else { self.from.load(at as isize) }
    }

    #[inline(always)]
    unsafe fn write<V: Blocks, const N: usize>(&self, at: usize, blocks: V) {
        // SAFETY: the caller has the features.
        if N == 1 { unsafe { blocks.store_rest(self.to, at) } } else { self.to.store(at as isize, blocks) }
    }

    /// Counter mode. It declines if the counter's low half would overflow.
    #[inline]
    #[target_feature(enable = "aes,sse4.1")]
    fn count(&self) -> Option<()> {
        let end = self.state.load::<u64>(8).swap_bytes().checked_add((self.from.len() / BLOCK) as u64)?;
        widest!(self, count_from, 0);
        self.state.store(8, end.swap_bytes());
        Some(())
    }

    /// `N` vectors at a time hide the latency of the rounds.
    #[inline(always)]
    unsafe fn count_from<V: Blocks, const N: usize>(&self, mut at: usize) -> usize {
        // SAFETY: the caller has the features.
        unsafe {
            let blocks = |count: usize| _mm_cvtsi64_si128(count as i64);
            let first = self.state.load::<__m128i>(0).reverse_bytes().add_halves(blocks(at / BLOCK));
            let (mut counter, step) = (V::repeat(first).add_halves(V::positions()), V::repeat(blocks(V::COUNT)));
            while self.has_group::<V, N>(at) {
                let mut values = [counter; N];
                for value in &mut values {
                    (*value, counter) = (counter.reverse_bytes(), counter.add_halves(step));
                }
                for stream in self.keys.encrypt(values) {
                    self.write::<V, N>(at, stream.xor(self.read::<V, N>(at)));
                    at += size_of::<V>();
                }
            }
        }
        at
    }

    #[inline]
    #[target_feature(enable = "aes,sse4.1")]
    fn chain(&self) {
        let mut previous: __m128i = self.state.load(0);
        for at in (0..self.from.len() as isize).step_by(BLOCK) {
            // SAFETY: this function has the features.
            [previous] = unsafe { self.keys.encrypt([previous.xor(self.from.load(at))]) };
            self.to.store(at, previous);
        }
        self.state.store(0, previous);
    }

    /// The input is not empty, and does not overlap the output.
    #[inline]
    #[target_feature(enable = "aes,sse4.1")]
    fn unchain(&self) {
        // SAFETY: this function has the features.
        self.to.store(0, unsafe { self.keys.decrypt::<__m128i, 1>([self.from.load(0)])[0].xor(self.state.load(0)) });
        widest!(self, unchain_from, BLOCK);
        self.state.store::<__m128i>(0, self.from.load((self.from.len() - BLOCK) as isize));
    }

    #[inline(always)]
    unsafe fn unchain_from<V: Blocks, const N: usize>(&self, mut at: usize) -> usize {
        while self.has_group::<V, N>(at) {
            // SAFETY: the caller has the features.
            unsafe {
                let mut values = [self.read::<V, N>(at); N];
                for (index, value) in values.iter_mut().enumerate() {
                    *value = self.read::<V, N>(at + index * size_of::<V>());
                }
                for plain in self.keys.decrypt(values) {
                    self.write::<V, N>(at, plain.xor(self.read::<V, N>(at - BLOCK)));
                    at += size_of::<V>();
                }
            }
        }
        at
    }
}

/// An `AESCrypt`'s keys. The methods need the features of their `V`.
struct RoundKeys {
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
    fn new(keys: Array<u32>) -> Option<Self> {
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
    unsafe fn encrypt<V: Blocks, const N: usize>(&self, mut values: [V; N]) -> [V; N] {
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
    unsafe fn decrypt<V: Blocks, const N: usize>(&self, mut values: [V; N]) -> [V; N] {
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
