//! AES on AES-NI: single blocks, and the code-book, counter and chaining modes.

use std::arch::x86_64::*;

use crate::Arg::{Field, Param};
use crate::aes::RoundKeys;
use crate::array::{Array, Span};
use crate::blocks::{BLOCK, Blocks, has_wide};
use crate::leaf::leaf;
use crate::objects::{Described, Fields, Object};
use crate::string::Bytes;
use crate::{Arg, Leaf, Output};

const AES: &str = "com/sun/crypto/provider/AESCrypt";
const COUNTER_MODE: &str = "com/sun/crypto/provider/CounterMode";
const CHAINING: &str = "com/sun/crypto/provider/CipherBlockChaining";
const CODE_BOOK: &str = "com/sun/crypto/provider/ElectronicCodeBook";
const CODE_BOOK_ARGS: &[Arg] = &[
    Field(0, "embeddedCipher", "Lcom/sun/crypto/provider/SymmetricCipher;"),
    Param(1),
    Param(2),
    Param(3),
    Param(4),
    Param(5),
];
const ARGS: &[Arg] = &[Field(0, "K", "[I"), Param(1), Param(2), Param(3), Param(4)];

static AES_CLASS: Described = Described::new(AES, &["K"]);
const COUNTER_FIELDS: &[&str] = &["embeddedCipher", "counter", "used", "encryptedCounter"];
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
    leaf!(COUNTER_MODE, "implCrypt", "([BII[BI)I", WritesFields, ["aes", "sse4.1"],
        |mode: Object, from: Bytes, at: i32, len: i32, to: Bytes, to_at: i32| {
            let fields = mode.cast(&GCM_COUNTER_CLASS).or_else(|| mode.cast(&COUNTER_CLASS))?;
            Job::of_mode(&fields, from.range(at, len)?, to.range(to_at, len)?)?.count_bytes(&fields).map(|()| len)
        }),
    leaf!(CODE_BOOK, "implECBEncrypt", "([BII[BI)I", WritesArrays, ["aes", "sse4.1"], CODE_BOOK_ARGS => Output::Value,
        |cipher: Object, from: Bytes, at: i32, len: i32, to: Bytes, to_at: i32| {
            Job::new(cipher, from.range(at, len)?, to.range(to_at, len)?)?.whole()?.substitute(true);
            Some(len)
        }),
    leaf!(CODE_BOOK, "implECBDecrypt", "([BII[BI)I", WritesArrays, ["aes", "sse4.1"], CODE_BOOK_ARGS => Output::Value,
        |cipher: Object, from: Bytes, at: i32, len: i32, to: Bytes, to_at: i32| {
            Job::new(cipher, from.range(at, len)?, to.range(to_at, len)?)?.whole()?.substitute(false);
            Some(len)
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

/// Text for a mode of AES to work on, and the block that the mode keeps between calls, if any.
#[derive(Clone, Copy)]
struct Job {
    keys: RoundKeys,
    state: Span<u8>,
    from: Span<u8>,
    to: Span<u8>,
}

/// Runs a method of a job, which takes an offset and gives the next, on groups of the widest vectors and then on single ones.
macro_rules! widest {
    ($job:expr, $method:ident($($flag:ident)?), $start:expr) => {{
        #[target_feature(enable = "avx512bw,vaes,bmi2")]
        fn wide(job: &Job, mut at: usize $(, $flag: bool)?) {
            // SAFETY: this function has the features.
            unsafe {
                at = job.$method::<__m512i, 8>(at $(, $flag)?);
                at = job.$method::<__m512i, 4>(at $(, $flag)?);
                job.$method::<__m512i, 1>(at $(, $flag)?);
            }
        }
        // SAFETY: the features are checked, or are the caller's.
        unsafe {
            if has_wide() {
                wide($job, $start $(, $flag)?)
            } else {
                _ = $job.$method::<__m128i, 1>($job.$method::<__m128i, 8>($start $(, $flag)?) $(, $flag)?)
            }
        }
    }};
}

impl Job {
    #[inline]
    fn new(cipher: Object, from: Span<u8>, to: Span<u8>) -> Option<Self> {
        // SAFETY: the field has this type.
        let keys = RoundKeys::new(unsafe { cipher.cast(&AES_CLASS)?.array(0) })?;
        (from.address() >= to.address() || !from.overlaps(to)).then_some(Self { keys, state: to.take(0), from, to })
    }

    /// `mode` starts with the cipher and the state.
    #[inline]
    fn of_mode(mode: &Fields, from: Span<u8>, to: Span<u8>) -> Option<Self> {
        // SAFETY: the fields have these types.
        let (cipher, state) = unsafe { (mode.object(0), mode.array(1)) };
        Some(Self { state: state.range(0, BLOCK as i32)?, ..Self::new(cipher, from, to)? })
    }

    #[inline]
    fn chained(mode: Object, from: Span<u8>, to: Span<u8>) -> Option<Self> {
        let fields = mode.cast(&CHAINING_CLASS).or_else(|| mode.cast(&STEALING_CLASS))?;
        Self::of_mode(&fields, from, to)?.whole().filter(|_| from.len() > 0)
    }

    #[inline]
    fn whole(self) -> Option<Self> {
        self.from.len().is_multiple_of(BLOCK).then_some(self)
    }

    #[inline]
    fn part(&self, at: usize, len: usize) -> Self {
        Self { from: self.from.skip(at).take(len), to: self.to.skip(at).take(len), ..*self }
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
    unsafe fn read_group<V: Blocks, const N: usize>(&self, at: usize) -> [V; N] {
        // SAFETY: the caller has the features.
        unsafe {
            let mut values = [self.read::<V, N>(at); N];
            for (index, value) in values.iter_mut().enumerate() {
                *value = self.read::<V, N>(at + index * size_of::<V>());
            }
            values
        }
    }

    #[inline(always)]
    unsafe fn write<V: Blocks, const N: usize>(&self, at: usize, blocks: V) {
        // SAFETY: the caller has the features.
        if N == 1 { unsafe { blocks.store_rest(self.to, at) } } else { self.to.store(at as isize, blocks) }
    }

    #[inline]
    #[target_feature(enable = "aes,sse4.1")]
    fn substitute(&self, encrypts: bool) {
        widest!(self, substitute_from(encrypts), 0);
    }

    #[inline(always)]
    unsafe fn substitute_from<V: Blocks, const N: usize>(&self, mut at: usize, encrypts: bool) -> usize {
        while self.has_group::<V, N>(at) {
            // SAFETY: the caller has the features.
            unsafe {
                let values = self.read_group::<V, N>(at);
                for value in if encrypts { self.keys.encrypt(values) } else { self.keys.decrypt(values) } {
                    self.write::<V, N>(at, value);
                    at += size_of::<V>();
                }
            }
        }
        at
    }

    /// Counter mode, which keeps the last block of key stream, and how much of it is used, for the next call. It
    /// declines if the counter's low half would overflow.
    #[inline]
    #[target_feature(enable = "aes,sse4.1")]
    fn count_bytes(&self, mode: &Fields) -> Option<()> {
        // SAFETY: the fields have these types.
        let (used, stream) = unsafe { (usize::try_from(mode.int(2)).ok()?, mode.array(3).range(0, BLOCK as i32)?) };
        let head = BLOCK.checked_sub(used)?.min(self.from.len());
        let (blocks, tail) = ((self.from.len() - head) / BLOCK, (self.from.len() - head) % BLOCK);
        let next = self.state.load::<u64>(8).swap_bytes().checked_add(blocks as u64 + 1)?;
        self.part(0, head).mix(stream.skip(used));
        let whole = self.part(head, blocks * BLOCK);
        widest!(&whole, count_from(), 0);
        self.state.store(8, (next - 1).swap_bytes());
        if tail > 0 {
            // SAFETY: this function has the features.
            stream.store::<__m128i>(0, unsafe { self.keys.encrypt([self.state.load(0)]) }[0]);
            self.state.store(8, next.swap_bytes());
            self.part(self.from.len() - tail, tail).mix(stream);
        }
        // SAFETY: as above.
        unsafe { mode.set_int(2, if tail > 0 { tail } else { used + head } as i32) };
        Some(())
    }

    #[inline]
    fn mix(&self, stream: Span<u8>) {
        (0..self.from.len()).for_each(|at| self.to.set(at, self.from.get(at) ^ stream.get(at)));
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
        widest!(self, unchain_from(), BLOCK);
        self.state.store::<__m128i>(0, self.from.load((self.from.len() - BLOCK) as isize));
    }

    #[inline(always)]
    unsafe fn unchain_from<V: Blocks, const N: usize>(&self, mut at: usize) -> usize {
        while self.has_group::<V, N>(at) {
            // SAFETY: the caller has the features.
            unsafe {
                for plain in self.keys.decrypt(self.read_group::<V, N>(at)) {
                    self.write::<V, N>(at, plain.xor(self.read::<V, N>(at - BLOCK)));
                    at += size_of::<V>();
                }
            }
        }
        at
    }
}
