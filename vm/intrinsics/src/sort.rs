//! Sorting the parts that `Arrays.sort` has cut a primitive array into, without a branch for each comparison.

use smallvec::SmallVec;

use crate::Arg::Param;
use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::{Leaf, Output};

pub(crate) const QUICKSORT: &str = "java/util/DualPivotQuicksort";

/// This many take about 0.1 ms, for which a safepoint must wait. The library partitions longer parts itself.
pub(crate) const MAX_LENGTH: usize = 1 << 14;
/// So few are sorted by insertion, whatever their order.
const TINY_LENGTH: usize = 12;

macro_rules! sort_leaf {
    ($descriptor:literal, $bits:ty, $key:expr) => {
        leaf!(QUICKSORT, "sort", $descriptor, WritesArrays, ["avx2"], &[Param(1), Param(3), Param(4)] => Output::Value,
            |array: Array<$bits>, from: i32, to: i32| sort(array.all()?.between(from, to)?, $key))
    };
}

/// The library has set NaNs and negative zeros aside, and other floats order as their signs and magnitudes do.
#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    sort_leaf!("(Ljava/util/DualPivotQuicksort$Sorter;[IIII)V", i32, |bits| bits),
    sort_leaf!("(Ljava/util/DualPivotQuicksort$Sorter;[JIII)V", i64, |bits| bits),
    sort_leaf!("(Ljava/util/DualPivotQuicksort$Sorter;[FIII)V", i32, |bits| bits ^ (bits >> 31 & i32::MAX)),
    sort_leaf!("(Ljava/util/DualPivotQuicksort$Sorter;[DIII)V", i64, |bits| bits ^ (bits >> 63 & i64::MAX)),
];

/// Inserts the elements that are out of order, as long as that takes about one move for each. Returns whether it got
/// to the end, as it does where a part is tiny or nearly sorted.
#[inline]
fn insert_few<T: Copy + Ord>(part: Span<T>, key: impl Fn(T) -> T) -> bool {
    const SPARE_MOVES: usize = 24;
    let mut moves = 0;
    for next in 1..part.len() {
        let (element, mut hole) = (part.get(next), next);
        while hole > 0 && key(part.get(hole - 1)) > key(element) {
            part.set(hole, part.get(hole - 1));
            hole -= 1;
        }
        if hole < next {
            part.set(hole, element);
            moves += next - hole;
            if moves > next + SPARE_MOVES {
                return next + 1 == part.len();
            }
        }
    }
    true
}

/// `key` is its own inverse. A copy is sorted, as another thread's writes must not reach the standard library.
#[inline]
#[target_feature(enable = "avx2")]
fn sort<T: Copy + Ord>(part: Span<T>, key: impl Fn(T) -> T) -> Option<()> {
    (part.len() <= MAX_LENGTH).then_some(())?;
    let (elements, rest) = (part.as_slice(), part.as_slice().get(1..).unwrap_or_default());
    let descents: u32 = elements.iter().zip(rest).map(|(&a, &b)| u32::from(key(a) > key(b))).sum();
    if descents == 0 || (descents as usize <= part.len() / 4 || part.len() <= TINY_LENGTH) && insert_few(part, &key) {
        return Some(());
    }
    let mut keys = SmallVec::<[T; 64]>::from_slice(part.as_slice());
    keys.iter_mut().for_each(|element| *element = key(*element));
    // The stable sort is the one that makes use of runs, as the library's does.
    keys.sort();
    keys.iter().enumerate().for_each(|(index, &element)| part.set(index, key(element)));
    Some(())
}
