//! Writes a dump on a thread of its own, so that the stopped program waits for the walk or the disk, not for both.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::{Builder, JoinHandle};

pub const BUFFER_BYTES: usize = 1 << 20;
/// Bounds the memory that a slow disk costs.
const QUEUED_BUFFERS: usize = 16;

/// After an error it discards what it is given, and `finish` reports the error.
pub struct Spool {
    queue: SyncSender<(u64, Vec<u8>)>,
    written: Receiver<Vec<u8>>,
    writer: JoinHandle<io::Result<()>>,
}

impl Spool {
    pub fn new(file: File) -> io::Result<Spool> {
        let ((queue, queued), (give_back, written)) = (sync_channel::<(u64, Vec<u8>)>(QUEUED_BUFFERS), channel());
        let writer = Builder::new().name("Heap Dumper".into()).spawn(move || {
            for (offset, mut buffer) in queued {
                file.write_all_at(&buffer, offset)?;
                buffer.clear();
                _ = give_back.send(buffer);
            }
            Ok(())
        })?;
        Ok(Spool { queue, written, writer })
    }

    pub fn empty_buffer(&self) -> Vec<u8> {
        let mut buffer = self.written.try_recv().unwrap_or_default();
        buffer.reserve(BUFFER_BYTES);
        buffer
    }

    /// Writes happen in the order of these calls.
    pub fn write_at(&self, offset: u64, bytes: Vec<u8>) {
        _ = self.queue.send((offset, bytes));
    }

    pub fn finish(self) -> io::Result<()> {
        drop(self.queue);
        self.writer.join().expect("the writer does not panic")
    }
}
