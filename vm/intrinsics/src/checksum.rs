//! CRC-32, CRC-32C and Adler-32 over arrays and direct buffers.

use crc_fast::{CrcAlgorithm, Digest};

use crate::Leaf;
use crate::leaf::leaf;
use crate::string::Bytes;

const CRC32: &str = "java/util/zip/CRC32";
const CRC32C: &str = "java/util/zip/CRC32C";
const ADLER32: &str = "java/util/zip/Adler32";

#[rustfmt::skip]
pub(crate) const LEAVES: &[Leaf] = &[
    leaf!(CRC32, "update", "(II)I", Pure, [], |crc: i32, byte: i32| Some(crc32(crc, &[byte as u8]))),
    leaf!(CRC32, "updateBytes0", "(I[BII)I", ReadsArrays, [],
        |crc: i32, bytes: Bytes, at: i32, len: i32| Some(crc32(crc, bytes.range(at, len)?.as_slice()))),
    leaf!(CRC32, "updateByteBuffer0", "(IJII)I", ReadsArrays, [],
        |crc: i32, buffer: Buffer, at: i32, len: i32| Some(crc32(crc, buffer.range(at, len)?))),
    leaf!(CRC32C, "updateBytes", "(I[BII)I", ReadsArrays, [],
        |crc: i32, bytes: Bytes, at: i32, end: i32| Some(crc32c(crc, bytes.all()?.between(at, end)?.as_slice()))),
    leaf!(CRC32C, "updateDirectByteBuffer", "(IJII)I", ReadsArrays, [],
        |crc: i32, buffer: Buffer, at: i32, end: i32| Some(crc32c(crc, buffer.range(at, end.wrapping_sub(at))?))),
    leaf!(ADLER32, "updateBytes", "(I[BII)I", ReadsArrays, [],
        |sum: i32, bytes: Bytes, at: i32, len: i32| Some(adler32(sum, bytes.range(at, len)?.as_slice()))),
    leaf!(ADLER32, "updateByteBuffer", "(IJII)I", ReadsArrays, [],
        |sum: i32, buffer: Buffer, at: i32, len: i32| Some(adler32(sum, buffer.range(at, len)?))),
];

/// The address of a direct buffer's memory, as the JDK passes it with bounds that it has checked.
#[repr(transparent)]
struct Buffer(*const u8);

impl Buffer {
    fn range(&self, offset: i32, len: i32) -> Option<&[u8]> {
        let (offset, len) = (usize::try_from(offset).ok()?, usize::try_from(len).ok()?);
        // SAFETY: the JDK has checked the range, and keeps the buffer reachable across the call.
        (!self.0.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0.add(offset), len) })
    }
}

fn crc32(crc: i32, bytes: &[u8]) -> i32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc as u32);
    hasher.update(bytes);
    hasher.finalize() as i32
}

/// The JDK inverts the value itself.
fn crc32c(crc: i32, bytes: &[u8]) -> i32 {
    let mut digest = Digest::new_with_init_state(CrcAlgorithm::Crc32Iscsi, (crc as u32).into());
    digest.update(bytes);
    digest.get_state() as i32
}

fn adler32(sum: i32, bytes: &[u8]) -> i32 {
    let mut hasher = simd_adler32::Adler32::from_checksum(sum as u32);
    hasher.write(bytes);
    hasher.finish() as i32
}
