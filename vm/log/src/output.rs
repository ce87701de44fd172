//! Where lines go: the standard streams, or a file that rotates.

use std::fs::{self, File};
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;

/// A destination. Outputs are few and live as long as the process, since queued lines refer to them.
pub(crate) struct Output {
    sink: Sink,
    /// Lines lost to a full queue and not reported yet.
    pub dropped: AtomicUsize,
}

enum Sink {
    Stream(RawFd),
    File(Mutex<LogFile>),
}

/// A file is archived as `NAME.N` once it holds `size` bytes; `count` archives are kept. Zero means never.
#[derive(Clone, Copy)]
pub(crate) struct Rotation {
    pub count: u32,
    pub size: u64,
}

impl Output {
    const fn new(sink: Sink) -> Output {
        Output { sink, dropped: AtomicUsize::new(0) }
    }

    pub fn stdout() -> &'static Output {
        static STDOUT: Output = Output::new(Sink::Stream(libc::STDOUT_FILENO));
        &STDOUT
    }

    pub fn stderr() -> &'static Output {
        static STDERR: Output = Output::new(Sink::Stream(libc::STDERR_FILENO));
        &STDERR
    }

    pub fn file(path: String, rotation: Rotation) -> io::Result<&'static Output> {
        Ok(Box::leak(Box::new(Output::new(Sink::File(Mutex::new(LogFile::open(path, rotation)?))))))
    }

    /// Writes the text. A log that cannot be written must not stop the program, so errors are dropped.
    pub fn write(&self, text: &str) {
        let _ = match &self.sink {
            // SAFETY: the descriptor is only borrowed. Rust's own handle would add a lock and a buffer.
            Sink::Stream(fd) => ManuallyDrop::new(unsafe { File::from_raw_fd(*fd) }).write_all(text.as_bytes()),
            Sink::File(file) => file.lock().write(text),
        };
    }
}

struct LogFile {
    path: String,
    file: File,
    rotation: Rotation,
    written: u64,
}

impl LogFile {
    fn open(path: String, mut rotation: Rotation) -> io::Result<LogFile> {
        match fs::metadata(&path) {
            // A pipe or a device is written to as it is.
            Ok(metadata) if !metadata.is_file() => rotation.count = 0,
            Ok(_) if rotation.count > 0 => archive(&path, rotation.count)?,
            _ => {}
        }
        Ok(LogFile { file: File::create(&path)?, path, rotation, written: 0 })
    }

    fn write(&mut self, text: &str) -> io::Result<()> {
        self.file.write_all(text.as_bytes())?;
        self.written += text.len() as u64;
        if self.rotation.count > 0 && self.rotation.size > 0 && self.written >= self.rotation.size {
            *self = LogFile::open(self.path.clone(), self.rotation)?;
        }
        Ok(())
    }
}

/// Renames the file to the first unused archive name, or over the oldest archive.
fn archive(path: &str, count: u32) -> io::Result<()> {
    let digits = (count - 1).to_string().len();
    let names = (0..count).map(|number| format!("{path}.{number:0digits$}"));
    let oldest = names.min_by_key(|name| fs::metadata(name).and_then(|metadata| metadata.modified()).ok());
    oldest.map_or(Ok(()), |name| fs::rename(path, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_file_is_archived_and_the_count_is_kept() {
        let directory = tempfile::tempdir().unwrap();
        let path = format!("{}/gc.log", directory.path().display());
        let output = Output::file(path.clone(), Rotation { count: 2, size: 4 }).unwrap();
        for line in ["aaa\n", "bbb\n", "c\n"] {
            output.write(line);
        }
        let read = |suffix| fs::read_to_string(format!("{path}{suffix}")).unwrap();
        assert_eq!([read(".0"), read(".1"), read("")], ["aaa\n", "bbb\n", "c\n"]);
        output.write("ddd\n");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 3);
    }
}
