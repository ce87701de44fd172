//! The block functions of MD5, SHA-1 and SHA-2, from crates that choose their instructions at run time.

use crate::Arg::{Field, Param};
use crate::array::Array;
use crate::leaf::leaf;
use crate::string::Bytes;
use crate::{Leaf, Output};

macro_rules! digest {
    ($class:literal, $word:ty, $descriptor:literal, $compress:path) => {
        leaf!(concat!("sun/security/provider/", $class), "implCompress0", "([BI)V", WritesArrays, [],
            &[Field(0, "state", $descriptor), Param(1), Param(2)] => Output::Value,
            |state: Array<$word>, input: Bytes, at: i32| compress_block(state, input, at, $compress))
    };
}

pub(crate) const LEAVES: &[Leaf] = &[
    digest!("MD5", u32, "[I", md5::block_api::compress),
    digest!("SHA", u32, "[I", sha1::block_api::compress),
    digest!("SHA2", u32, "[I", sha2::block_api::compress256),
    digest!("SHA5", u64, "[J", sha2::block_api::compress512),
];

#[inline]
fn compress_block<T: Copy, const WORDS: usize, const BYTES: usize>(
    state: Array<T>,
    input: Bytes,
    at: i32,
    compress: impl Fn(&mut [T; WORDS], &[[u8; BYTES]]),
) -> Option<()> {
    let (state, block) = (state.range(0, WORDS as i32)?, input.range(at, BYTES as i32)?);
    let mut words = *state.as_slice().first_chunk()?;
    compress(&mut words, block.as_slice().as_chunks().0);
    words.into_iter().enumerate().for_each(|(index, word)| state.set(index, word));
    Some(())
}
