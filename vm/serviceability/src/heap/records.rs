//! The framing of an HPROF file: big-endian records, and segments of heap records.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::time::SystemTime;

const BUFFER_BYTES: usize = 1 << 20;
const SEGMENT_BYTES: u64 = 1 << 30;
const HEAP_DUMP_SEGMENT: u8 = 0x1c;
const HEAP_DUMP_END: u8 = 0x2c;

/// After an error it discards what it is given, and `finish` reports the error.
pub struct Records {
    file: File,
    buffer: Vec<u8>,
    flushed: u64,
    /// Where the body of the open segment starts.
    segment: Option<u64>,
    status: io::Result<()>,
}

impl Records {
    pub fn new(file: File) -> Records {
        let mut records =
            Records { file, buffer: Vec::with_capacity(BUFFER_BYTES), flushed: 0, segment: None, status: Ok(()) };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        records.bytes(b"JAVA PROFILE 1.0.2\0").u32(size_of::<u64>() as u32).id(now.as_millis() as usize);
        records
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        if self.buffer.len() + bytes.len() > BUFFER_BYTES {
            self.flush();
        }
        self.buffer.extend_from_slice(bytes);
        self
    }

    #[inline]
    pub fn u8(&mut self, value: u8) -> &mut Self {
        self.bytes(&[value])
    }

    pub fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    #[inline]
    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    #[inline]
    pub fn id(&mut self, value: usize) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    /// Starts a record whose body has `length` bytes.
    pub fn record(&mut self, tag: u8, length: usize) -> &mut Self {
        self.close_segment();
        self.u8(tag).u32(0).u32(length as u32)
    }

    /// Starts a heap record, of at most 3 GB.
    #[inline]
    pub fn heap_record(&mut self, tag: u8) -> &mut Self {
        if self.segment.is_none_or(|start| self.position() - start > SEGMENT_BYTES) {
            self.record(HEAP_DUMP_SEGMENT, 0);
            self.segment = Some(self.position());
        }
        self.u8(tag)
    }

    /// Returns the size of the file.
    pub fn finish(mut self) -> io::Result<u64> {
        self.record(HEAP_DUMP_END, 0).flush();
        self.status.map(|()| self.flushed)
    }

    fn position(&self) -> u64 {
        self.flushed + self.buffer.len() as u64
    }

    fn close_segment(&mut self) {
        let Some(start) = self.segment.take() else { return };
        self.flush();
        if self.status.is_ok() {
            self.status = self.file.write_all_at(&((self.flushed - start) as u32).to_be_bytes(), start - 4);
        }
    }

    #[cold]
    fn flush(&mut self) {
        if self.status.is_ok() {
            self.status = self.file.write_all(&self.buffer);
        }
        self.flushed = self.position();
        self.buffer.clear();
    }
}
