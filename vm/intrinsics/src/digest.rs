//! The block functions of MD5, SHA-1 and SHA-2, from crates that choose their instructions at run time.

use crate::Arg::{Field, Param};
use crate::array::{Array, Span};
use crate::leaf::leaf;
use crate::objects::{Described, Object};
use crate::string::Bytes;
use crate::{Leaf, Output};

macro_rules! digest {
    ($class:literal, $word:ty, $descriptor:literal, $size:literal, $compress:path) => {
        leaf!(concat!("sun/security/provider/", $class), "implCompress0", "([BI)V", WritesArrays, [],
            &[Field(0, "state", $descriptor), Param(1), Param(2)] => Output::Value,
            |state: Array<$word>, input: Bytes, at: i32| compress(state, input.range(at, $size)?, $compress))
    };
}

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    digest!("MD5", u32, "[I", 64, md5::block_api::compress),
    digest!("SHA", u32, "[I", 64, sha1::block_api::compress),
    digest!("SHA2", u32, "[I", 64, sha2::block_api::compress256),
    digest!("SHA5", u64, "[J", 128, sha2::block_api::compress512),
    leaf!("sun/security/provider/DigestBase", "implCompressMultiBlock0", "([BII)I", WritesArrays, [],
        |digest: Object, input: Bytes, at: i32, last: i32| compress_many(digest, input, at, last)),
];

macro_rules! described {
    ($($class:literal),*) => {
        [$(Described::new(concat!("sun/security/provider/", $class), &["state"])),*]
    };
}

pub(crate) static CLASSES: [Described; 8] = described!(
    "MD5",
    "SHA",
    "SHA2$SHA256",
    "SHA2$SHA224",
    "SHA5$SHA512",
    "SHA5$SHA384",
    "SHA5$SHA512_256",
    "SHA5$SHA512_224"
);

/// Compresses the blocks that start from `at` up to `last`, and gives the offset after them.
fn compress_many(digest: Object, input: Bytes, at: i32, last: i32) -> Option<i32> {
    let (index, fields) = CLASSES.iter().enumerate().find_map(|(index, class)| Some((index, digest.cast(class)?)))?;
    let size = if index < 4 { 64 } else { 128 };
    let count = last.checked_sub(at).filter(|&distance| distance >= 0)? / size + 1;
    let blocks = input.range(at, count.checked_mul(size)?)?;
    // SAFETY: `state` is an `int[]` in the first four classes, and a `long[]` in the others.
    unsafe {
        match index {
            0 => compress(fields.array(0), blocks, md5::block_api::compress),
            1 => compress(fields.array(0), blocks, sha1::block_api::compress),
            2 | 3 => compress(fields.array(0), blocks, sha2::block_api::compress256),
            _ => compress(fields.array(0), blocks, sha2::block_api::compress512),
        }?;
    }
    Some(at + blocks.len() as i32)
}

#[inline]
fn compress<T: Copy, const WORDS: usize, const BYTES: usize>(
    state: Array<T>,
    blocks: Span<u8>,
    function: impl Fn(&mut [T; WORDS], &[[u8; BYTES]]),
) -> Option<()> {
    let state = state.range(0, WORDS as i32)?;
    let mut words = *state.as_slice().first_chunk()?;
    function(&mut words, blocks.as_slice().as_chunks().0);
    words.into_iter().enumerate().for_each(|(index, word)| state.set(index, word));
    Some(())
}
