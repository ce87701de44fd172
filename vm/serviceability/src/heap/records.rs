//! The framing of an HPROF file: big-endian records, and segments of heap records.
//!
//! Readers take segments in any order, so each thread fills segments of its own and claims a place in the file for each.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

/// Small enough to be in the processor's cache still when the kernel copies it.
const BUFFER_BYTES: usize = 512 << 10;
/// A record's tag, time and length.
const HEADER_BYTES: usize = 9;
const HEAP_DUMP_SEGMENT: u8 = 0x1c;
const HEAP_DUMP_END: u8 = 0x2c;

/// After an error it discards what it is given, and `finish` reports the error.
pub struct DumpFile {
    file: File,
    length: AtomicU64,
    error: OnceLock<io::Error>,
}

impl DumpFile {
    pub fn new(file: File) -> DumpFile {
        let dump = DumpFile { file, length: AtomicU64::new(0), error: OnceLock::new() };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        dump.records().bytes(b"JAVA PROFILE 1.0.2\0").u32(size_of::<u64>() as u32).id(now.as_millis() as usize);
        dump
    }

    /// What it is given is in the file once it is dropped.
    pub fn records(&self) -> Records<'_> {
        Records { file: self, buffer: Vec::new(), is_segment: false }
    }

    /// Returns the size of the file.
    pub fn finish(self) -> io::Result<u64> {
        self.records().record(HEAP_DUMP_END, 0);
        self.error.into_inner().map_or(Ok(self.length.into_inner()), Err)
    }

    fn claim(&self, bytes: usize) -> u64 {
        self.length.fetch_add(bytes as u64, Ordering::Relaxed)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) {
        if self.error.get().is_none()
            && let Err(error) = self.file.write_all_at(bytes, offset)
        {
            _ = self.error.set(error);
        }
    }
}

/// One thread's records on their way to the file.
pub struct Records<'a> {
    file: &'a DumpFile,
    buffer: Vec<u8>,
    /// Whether the buffer is one segment, whose length has yet to be filled in.
    is_segment: bool,
}

impl Records<'_> {
    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.buffer.extend_from_slice(bytes);
        self
    }

    #[inline(always)]
    pub fn u8(&mut self, value: u8) -> &mut Self {
        self.bytes(&[value])
    }

    pub fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    #[inline(always)]
    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    #[inline(always)]
    pub fn id(&mut self, value: usize) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    /// Adds numbers of `SIZE` bytes each, which `convert` makes big-endian.
    pub fn numbers<const SIZE: usize>(&mut self, bytes: &[u8], convert: impl Fn([u8; SIZE]) -> [u8; SIZE]) {
        let start = self.buffer.len();
        self.bytes(bytes).buffer[start..].as_chunks_mut().0.iter_mut().for_each(|number| *number = convert(*number));
    }

    /// Starts a record whose body has `length` bytes.
    pub fn record(&mut self, tag: u8, length: usize) -> &mut Self {
        if self.is_segment || self.buffer.len() > BUFFER_BYTES {
            self.flush(0);
        }
        self.u8(tag).u32(0).u32(length as u32)
    }

    #[inline(always)]
    pub fn heap_record(&mut self, tag: u8) -> &mut Self {
        if !self.is_segment || self.buffer.len() > BUFFER_BYTES {
            self.start_segment();
        }
        self.u8(tag)
    }

    /// Ends a heap record with `count` elements of `size` bytes, 3 GB at most. `put` adds those in a range.
    #[inline(always)]
    pub fn elements(&mut self, count: usize, size: usize, put: impl Fn(&mut Self, Range<usize>)) {
        if count * size <= BUFFER_BYTES {
            return put(self, 0..count);
        }
        let (start, step) = (self.flush(count * size), BUFFER_BYTES / size);
        for first in (0..count).step_by(step) {
            put(self, first..count.min(first + step));
            self.file.write_at(start + (first * size) as u64, &self.buffer);
            self.buffer.clear();
        }
    }

    #[cold]
    fn start_segment(&mut self) {
        self.flush(0);
        self.record(HEAP_DUMP_SEGMENT, 0).is_segment = true;
    }

    /// Writes the buffer, leaves room after it for `more` bytes of its last record, and returns where those go.
    fn flush(&mut self, more: usize) -> u64 {
        let length = self.buffer.len();
        if std::mem::take(&mut self.is_segment) {
            let body = (length - HEADER_BYTES + more) as u32;
            self.buffer[HEADER_BYTES - 4..HEADER_BYTES].copy_from_slice(&body.to_be_bytes());
        }
        let start = self.file.claim(length + more);
        self.file.write_at(start, &self.buffer);
        self.buffer.clear();
        start + length as u64
    }
}

impl Drop for Records<'_> {
    fn drop(&mut self) {
        self.flush(0);
    }
}
