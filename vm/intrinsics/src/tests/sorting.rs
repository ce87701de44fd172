//! The sorting leaves, against the standard library.

use std::cell::Cell;
use std::fmt::Debug;

use fastrand::Rng;

use super::{Java, trials};
use crate::DECLINED;
use crate::quicksort::{self, Order};
use crate::sort::{self, MAX_SCALAR_LENGTH, QUICKSORT};

/// Any bits, few values, extremes or runs.
fn numbers(rng: &mut Rng) -> Vec<i64> {
    let (kind, limit, shift) = (rng.u8(..4), rng.choice([20, 300, 1500]).unwrap(), rng.u32(..64));
    let mut numbers: Vec<i64> = (0..rng.usize(..limit))
        .map(|_| match kind {
            0 => rng.choice([i64::MIN, i64::MIN, i64::MIN, i64::MAX, -1, 0]).unwrap(),
            _ => rng.i64(..) >> shift << shift,
        })
        .collect();
    if kind == 1 {
        numbers.chunks_mut(rng.usize(1..2 * limit)).for_each(<[_]>::sort);
    }
    numbers
}

fn descriptor(letter: char) -> String {
    format!("(Ljava/util/DualPivotQuicksort$Sorter;[{letter}III)V")
}

fn check<T: bytemuck::Pod + Debug>(letter: char, convert: fn(i64) -> T, compare: fn(&T, &T) -> std::cmp::Ordering) {
    trials(QUICKSORT, "sort", &descriptor(letter), |call, rng| {
        let mut elements: Vec<T> = numbers(rng).into_iter().map(convert).collect();
        let (array, from) = (Java::new(&elements), rng.usize(..=elements.len() / 4));
        let to = rng.usize(from..=elements.len());
        assert_eq!(call(&[array.at(), from as i64, to as i64]), 0);
        elements[from..to].sort_by(compare);
        assert!(bytemuck::cast_slice::<T, u8>(array.elements()) == bytemuck::cast_slice(&elements), "{elements:?}");
    });
}

#[test]
fn a_part_is_ordered_and_the_rest_is_left() {
    check('I', |bits| (bits >> 32) as i32, i32::cmp);
    check('J', |bits| bits, i64::cmp);
    check('F', |bits| f32::from_bits((bits >> 32) as u32), f32::total_cmp);
    check('D', |bits| f64::from_bits(bits as u64), f64::total_cmp);
}

#[test]
fn sorting_needs_no_wide_vectors() {
    trials(QUICKSORT, "sort", &descriptor('J'), |_, rng| {
        let mut elements = numbers(rng);
        let array = Java::new(&elements);
        // SAFETY: the leaf exists, so the processor has AVX2.
        assert_eq!(unsafe { sort::sort_runs::<i64>(array.span(), Order::new(false)) }, Some(()));
        elements.sort();
        assert_eq!(array.elements::<i64>(), elements);
    });
}

#[test]
fn long_runs_are_left_for_the_library_to_merge() {
    let long = Java::new(&(0..MAX_SCALAR_LENGTH as i32 + 1).rev().collect::<Vec<_>>());
    trials(QUICKSORT, "sort", &descriptor('I'), |call, _| {
        assert_eq!(call(&[long.at(), 0, MAX_SCALAR_LENGTH as i64 + 1]), DECLINED);
    });
}

#[test]
fn a_sort_that_is_stopped_loses_no_element() {
    let mut rng = Rng::with_seed(11);
    for checks in (0..60).filter(|_| quicksort::is_supported()) {
        let mut elements: Vec<i64> = (0..rng.usize(20_000..21_000)).map(|_| rng.i64(..)).collect();
        let (array, left) = (Java::new(&elements), Cell::new(checks));
        let must_stop = || left.replace(left.get() - 1) == 0;
        // SAFETY: the processor has the features.
        assert_eq!(unsafe { quicksort::sort::<i64>(array.span(), Order::new(false), &must_stop) }, None);
        let mut kept = array.elements::<i64>().to_vec();
        kept.sort();
        elements.sort();
        assert!(kept == elements);
    }
}
