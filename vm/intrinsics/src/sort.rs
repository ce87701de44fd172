//! Sorting the parts that `Arrays.sort` has cut a primitive array into, without a branch for each comparison.

use smallvec::SmallVec;

use crate::Arg::Param;
use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::quicksort::{self, Element, Order};
use crate::{Leaf, Output};

pub(crate) const QUICKSORT: &str = "java/util/DualPivotQuicksort";

/// Without vectors this many take about 0.2 ms, for which a safepoint must wait. The library partitions longer parts.
pub(crate) const MAX_SCALAR_LENGTH: usize = 1 << 14;
/// So few are sorted by insertion, whatever their order.
const TINY_LENGTH: usize = 12;
/// Merging fewer runs than this beats sorting by vectors.
const MIN_RUNS: usize = 4;

macro_rules! sort_leaf {
    ($descriptor:literal, $bits:ty, $is_float:literal) => {
        leaf!(QUICKSORT, "sort", $descriptor, WritesArrays, ["avx2"], &[Param(1), Param(3), Param(4)] => Output::Value,
            |array: Array<$bits>, from: i32, to: i32| sort(array.all()?.between(from, to)?, Order::new($is_float)))
    };
}

/// The library has set NaNs and negative zeros aside. Declining may leave the part in any order.
#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    sort_leaf!("(Ljava/util/DualPivotQuicksort$Sorter;[IIII)V", i32, false),
    sort_leaf!("(Ljava/util/DualPivotQuicksort$Sorter;[JIII)V", i64, false),
    sort_leaf!("(Ljava/util/DualPivotQuicksort$Sorter;[FIII)V", i32, true),
    sort_leaf!("(Ljava/util/DualPivotQuicksort$Sorter;[DIII)V", i64, true),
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

#[inline]
#[target_feature(enable = "avx2")]
fn sort<T: Element>(part: Span<T>, order: Order<T>) -> Option<()> {
    if quicksort::is_supported() && (part.len() <= quicksort::network_length::<T>() || has_many_runs(part, order)?) {
        // SAFETY: the processor has the features.
        return unsafe { quicksort::sort(part, order, &roya_threads::is_awaited) };
    }
    sort_runs(part, order)
}

/// How many elements are below the one before them, and how many above.
#[inline]
fn count_steps<T: Element>(elements: &[T], order: Order<T>) -> (usize, usize) {
    let pairs = elements.iter().zip(elements.get(1..).unwrap_or_default()).map(|(&a, &b)| (order.key(a), order.key(b)));
    let (down, up) = pairs.fold((0, 0), |(down, up), (a, b)| (down + u32::from(a > b), up + u32::from(a < b)));
    (down as usize, up as usize)
}

/// `None` if a safepoint waits for the answer.
#[inline]
fn has_many_runs<T: Element>(part: Span<T>, order: Order<T>) -> Option<bool> {
    const STRIDE: usize = 256;
    let (mut descents, mut ascents) = (0, 0);
    for at in (0..part.len()).step_by(STRIDE) {
        let (down, up) = count_steps(&part.as_slice()[at..part.len().min(at + STRIDE + 1)], order);
        (descents, ascents) = (descents + down, ascents + up);
        if descents.min(ascents) >= MIN_RUNS {
            return Some(true);
        }
        (!roya_threads::is_awaited()).then_some(())?;
    }
    Some(false)
}

/// A copy is sorted, as another thread's writes must not reach the standard library.
#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn sort_runs<T: Element>(part: Span<T>, order: Order<T>) -> Option<()> {
    (part.len() <= MAX_SCALAR_LENGTH).then_some(())?;
    let (key, (descents, _)) = (|element| order.key(element), count_steps(part.as_slice(), order));
    if descents == 0 || (descents <= part.len() / 4 || part.len() <= TINY_LENGTH) && insert_few(part, key) {
        return Some(());
    }
    let mut keys = SmallVec::<[T; 64]>::from_slice(part.as_slice());
    keys.iter_mut().for_each(|element| *element = key(*element));
    // The stable sort is the one that makes use of runs, as the library's does.
    keys.sort();
    keys.iter().enumerate().for_each(|(index, &element)| part.set(index, key(element)));
    Some(())
}
