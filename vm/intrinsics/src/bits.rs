//! Gathering and scattering bits under a mask, for which the library has a loop of some fifty steps.

use std::arch::x86_64::{_pdep_u32, _pdep_u64, _pext_u32, _pext_u64};

use crate::Leaf;
use crate::leaf::leaf;

const INTEGER: &str = "java/lang/Integer";
const LONG: &str = "java/lang/Long";

/// A result that equals [`DECLINED`](crate::DECLINED) is merely worked out again.
#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(INTEGER, "compress", "(II)I", Pure, ["bmi2"], |bits: u32, mask: u32| Some(_pext_u32(bits, mask) as i32)),
    leaf!(INTEGER, "expand", "(II)I", Pure, ["bmi2"], |bits: u32, mask: u32| Some(_pdep_u32(bits, mask) as i32)),
    leaf!(LONG, "compress", "(JJ)J", Pure, ["bmi2"], |bits: u64, mask: u64| Some(_pext_u64(bits, mask) as i64)),
    leaf!(LONG, "expand", "(JJ)J", Pure, ["bmi2"], |bits: u64, mask: u64| Some(_pdep_u64(bits, mask) as i64)),
];
