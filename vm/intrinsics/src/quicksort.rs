//! Quicksort in AVX-512 vectors: partitions by compressing, and a bitonic network for the short parts.
//!
//! Each place that is written follows from counts of lanes, so another thread's writes cannot lead outside the part.

use std::arch::x86_64::*;

use crate::array::Span;

/// The bits of an array element.
pub(crate) trait Element: bytemuck::Pod + Ord + Into<i64> {
    const LANES: usize = 64 / size_of::<Self>();
    const IS_LONG: bool = size_of::<Self>() == 8;
    const MAX: i64 = i64::MAX >> (64 - 8 * size_of::<Self>());
    fn truncate(bits: i64) -> Self;
}

impl Element for i32 {
    fn truncate(bits: i64) -> Self {
        bits as i32
    }
}

impl Element for i64 {
    fn truncate(bits: i64) -> Self {
        bits
    }
}

/// Maps elements to keys that order as signed integers, and back. It holds the bits that a negative element flips.
#[derive(Clone, Copy)]
pub(crate) struct Order<T>(T);

/// Picks the instruction for the size of `T`.
macro_rules! sized {
    ($int:expr, $long:expr) => {
        if T::IS_LONG { $long } else { $int }
    };
    ($int:ident, $long:ident, $($argument:expr),*) => {
        sized!($int($($argument),*), $long($($argument),*))
    };
}

impl<T: Element> Order<T> {
    /// Floats order as their signs and magnitudes do.
    #[inline(always)]
    pub fn new(is_float: bool) -> Self {
        Self(T::truncate(if is_float { T::MAX } else { 0 }))
    }

    #[inline(always)]
    pub fn key(self, element: T) -> T {
        T::truncate(element.into() ^ element.into() >> 63 & self.0.into())
    }

    #[inline]
    #[target_feature(enable = "avx512f")]
    fn keys(self, elements: __m512i) -> __m512i {
        let signs = sized!(_mm512_srai_epi32::<31>(elements), _mm512_srai_epi64::<63>(elements));
        _mm512_xor_si512(elements, _mm512_and_si512(signs, repeat::<T>(self.0.into())))
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn repeat<T: Element>(bits: i64) -> __m512i {
    sized!(_mm512_set1_epi32, _mm512_set1_epi64, bits as _)
}

#[inline]
pub(crate) fn is_supported() -> bool {
    is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("popcnt")
}

const NETWORK_VECTORS: usize = 16;

/// The longest part that needs no partitioning.
pub(crate) const fn network_length<T: Element>() -> usize {
    NETWORK_VECTORS * T::LANES
}

/// Gives up, with the elements in some other order, when `must_stop` says so or the pivots keep being bad.
#[target_feature(enable = "avx512bw,bmi2,popcnt")]
pub(crate) fn sort<T: Element>(part: Span<T>, order: Order<T>, must_stop: &impl Fn() -> bool) -> Option<()> {
    sort_within(part, order, 2 * (part.len() + 1).ilog2(), must_stop)
}

#[target_feature(enable = "avx512bw,bmi2,popcnt")]
fn sort_within<T: Element>(
    mut part: Span<T>,
    order: Order<T>,
    mut levels: u32,
    must_stop: &impl Fn() -> bool,
) -> Option<()> {
    while part.len() > network_length::<T>() {
        levels = levels.checked_sub(1)?;
        let pivot = choose_pivot(part, order);
        let low = partition(part, order, pivot, must_stop)?;
        if low < part.len() {
            // Only the shorter side takes stack, of which a leaf has little.
            let (front, back) = (part.take(low), part.skip(low));
            let shorter;
            (shorter, part) = if front.len() < back.len() { (front, back) } else { (back, front) };
            sort_within(shorter, order, levels, must_stop)?;
        } else if pivot >= -T::MAX {
            // The pivot is the largest, so those that equal it are in place once they are at the end.
            part = part.take(partition(part, order, pivot - 1, must_stop)?);
        } else {
            return Some(());
        }
    }
    match part.len().div_ceil(T::LANES) {
        0..=1 => sort_short::<T, 1>(part, order),
        2 => sort_short::<T, 2>(part, order),
        3..=4 => sort_short::<T, 4>(part, order),
        5..=8 => sort_short::<T, 8>(part, order),
        _ => sort_short::<T, NETWORK_VECTORS>(part, order),
    }
    Some(())
}

/// The key of the median of a sample.
#[inline(never)]
#[target_feature(enable = "avx512bw,bmi2")]
fn choose_pivot<T: Element>(part: Span<T>, order: Order<T>) -> i64 {
    // An odd stride keeps clear of the periods that data most often has.
    let stride = (part.len() / T::LANES - 1) | 1;
    let sample: [T; 16] = std::array::from_fn(|at| part.get(at % T::LANES * stride + stride / 2));
    let sorted = network::<T, 1>([order.keys(bytemuck::pod_read_unaligned(&bytemuck::cast_slice(&sample)[..64]))]);
    bytemuck::cast_slice::<_, T>(&sorted)[T::LANES / 2 - 1].into()
}

/// Moves the elements whose keys are at most `pivot` to the front, and counts them.
#[inline(never)]
#[target_feature(enable = "avx512bw,bmi2,popcnt")]
fn partition<T: Element>(part: Span<T>, order: Order<T>, pivot: i64, must_stop: &impl Fn() -> bool) -> Option<usize> {
    /// The vectors that are read at once, after one unpredictable choice of the end to read from.
    const BATCH: usize = 4;
    let read =
        |at: usize| -> [__m512i; BATCH] { std::array::from_fn(|next| part.load((at + next * T::LANES) as isize)) };
    let (batch, pivots) = (BATCH * T::LANES, repeat::<T>(pivot));
    // Elements from `low` to `high` are yet to be written, and those from `front` to `back` yet to be read.
    let (mut low, mut front, mut back, mut high) = (0, batch, part.len() - batch, part.len());
    let ends = [read(0), read(back)];
    let compress =
        |lanes: u32, elements| sized!(_mm512_maskz_compress_epi32, _mm512_maskz_compress_epi64, lanes as _, elements);
    let write = |elements, count: usize, low: &mut usize, high: &mut usize| {
        let keys = order.keys(elements);
        let are_low =
            sized!(_mm512_cmple_epi32_mask(keys, pivots) as u32, _mm512_cmple_epi64_mask(keys, pivots) as u32);
        let lows = _bzhi_u32(are_low, count as u32).count_ones() as usize;
        *high -= count - lows;
        part.store_first(*low, lows, compress(are_low, elements));
        part.store_first(*high, count - lows, compress(!are_low, elements));
        *low += lows;
    };
    // What is not a whole batch goes first. The front has room for it, and so has the back.
    let odd = part.take(front + (back - front) % batch);
    while front < odd.len() {
        let count = T::LANES.min(odd.len() - front);
        write(odd.load_padded(front as isize, pivots), count, &mut low, &mut high);
        front += count;
    }
    while front < back {
        if (back - front).is_multiple_of(64 * batch) && must_stop() {
            let gaps = (low..front).chain(back..high);
            gaps.zip(bytemuck::cast_slice(&ends)).for_each(|(at, &element)| part.set(at, element));
            return None;
        }
        // The end with less room gets more, so that both have room for a whole batch.
        let at;
        (at, front, back) =
            if front - low <= high - back { (front, front + batch, back) } else { (back - batch, front, back - batch) };
        for elements in read(at) {
            write(elements, T::LANES, &mut low, &mut high);
        }
    }
    for &elements in ends.as_flattened() {
        write(elements, T::LANES, &mut low, &mut high);
    }
    (!must_stop()).then_some(low)
}

/// Sorts a part that fits `N` vectors.
#[inline(never)]
#[target_feature(enable = "avx512bw,bmi2")]
fn sort_short<T: Element, const N: usize>(part: Span<T>, order: Order<T>) {
    let mut keys = [repeat::<T>(T::MAX); N];
    for (vector, keys) in keys.iter_mut().enumerate() {
        *keys = order.keys(part.load_padded((vector * T::LANES) as isize, *keys));
    }
    for (vector, keys) in network::<T, N>(keys).into_iter().enumerate() {
        part.store_clipped((vector * T::LANES) as isize, order.keys(keys));
    }
}

/// Sorts keys. Meanwhile an element's number is `lane * N + vector`, so that the most frequent comparisons, those of
/// near neighbours, need no shuffle.
#[inline]
#[target_feature(enable = "avx512f")]
fn network<T: Element, const N: usize>(mut keys: [__m512i; N]) -> [__m512i; N] {
    let words = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    // Compares each element with the one whose number differs in these bits, and gives the higher number the larger.
    macro_rules! compare {
        ($($($bits:literal)*;)*) => {$(if [$($bits),*][0] < N * T::LANES {$({
            let (bits, top, before): (usize, usize, _) = ($bits, 1 << usize::ilog2($bits), keys);
            let partners = _mm512_xor_si512(words, _mm512_set1_epi32((bits / N * (16 / T::LANES)) as i32));
            let higher_lanes = const { lanes_with((1 << usize::ilog2($bits)) / N) };
            for vector in 0..N {
                let (own, other) = (before[vector], _mm512_permutexvar_epi32(partners, before[vector ^ bits % N]));
                let higher = if vector & top != 0 { !0 } else { higher_lanes };
                let smaller = sized!(_mm512_min_epi32, _mm512_min_epi64, own, other);
                keys[vector] = sized!(_mm512_mask_max_epi32, _mm512_mask_max_epi64, smaller, higher as _, own, other);
            }
        })*})*};
    }
    compare!(1; 3 1; 7 2 1; 15 4 2 1; 31 8 4 2 1; 63 16 8 4 2 1; 127 32 16 8 4 2 1; 255 64 32 16 8 4 2 1;);
    // Each interleaving of the two halves moves one bit of the vector's number into the lane's.
    let front = sized!(
        _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23),
        _mm512_setr_epi32(0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23)
    );
    let back = _mm512_add_epi32(front, _mm512_set1_epi32(8));
    for _ in 0..N.ilog2() {
        let before = keys;
        for vector in 0..N / 2 {
            keys[2 * vector] = _mm512_permutex2var_epi32(before[vector], front, before[vector + N / 2]);
            keys[2 * vector + 1] = _mm512_permutex2var_epi32(before[vector], back, before[vector + N / 2]);
        }
    }
    keys
}

/// The lanes whose number has this bit.
const fn lanes_with(bit: usize) -> u16 {
    match bit {
        1 => 0xaaaa,
        2 => 0xcccc,
        4 => 0xf0f0,
        8 => 0xff00,
        _ => 0,
    }
}
