//! The framing of an HPROF file: big-endian records, and segments of heap records.

use std::time::SystemTime;

use super::spool::{BUFFER_BYTES, Spool};

const SEGMENT_BYTES: u64 = 1 << 30;
const HEAP_DUMP_SEGMENT: u8 = 0x1c;
const HEAP_DUMP_END: u8 = 0x2c;

pub struct Records<'a> {
    spool: &'a Spool,
    buffer: Vec<u8>,
    flushed: u64,
    /// Where the body of the open segment starts.
    segment: Option<u64>,
}

impl Records<'_> {
    pub fn new(spool: &Spool) -> Records<'_> {
        let mut records = Records { spool, buffer: spool.empty_buffer(), flushed: 0, segment: None };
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
    pub fn finish(mut self) -> u64 {
        self.record(HEAP_DUMP_END, 0).flush();
        self.flushed
    }

    fn position(&self) -> u64 {
        self.flushed + self.buffer.len() as u64
    }

    fn close_segment(&mut self) {
        let Some(start) = self.segment.take() else { return };
        self.flush();
        self.spool.write_at(start - 4, ((self.flushed - start) as u32).to_be_bytes().into());
    }

    #[cold]
    fn flush(&mut self) {
        let offset = self.flushed;
        self.flushed = self.position();
        self.spool.write_at(offset, std::mem::replace(&mut self.buffer, self.spool.empty_buffer()));
    }
}
