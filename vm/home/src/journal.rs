//! A cache file that grows: labelled records, which VMs append in batches and read one at a time.
//!
//! After the store's header, each batch is a head, a table of its records, and their contents. Heads, tables and contents
//! carry checksums, and the file ends before the first batch that is not whole. Readers take no lock.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::store::{MAX_FILE_BYTES, Store, header, open_private};

/// Only the newest records with one label are offered.
const VERSIONS: usize = 4;
/// A record lapses between one and two times this many days before the newest, so that they do not all go at once.
const LIFE_DAYS: u32 = 7;
/// Each batch costs every reader two system calls.
const MAX_BATCHES: usize = 64;
const HEAD_BYTES: usize = 16;
const ROW_BYTES: usize = 28;

pub type Label = (u64, u64);

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub label: Label,
    day: u32,
    length: u32,
    checksum: u32,
    offset: u32,
}

/// Records that are about to be written together.
#[derive(Default)]
pub struct Batch {
    table: Vec<u8>,
    contents: Vec<u8>,
}

fn words<const N: usize>(bytes: &[u8]) -> [u32; N] {
    std::array::from_fn(|index| u32::from_le_bytes(bytes.as_chunks().0[index]))
}

impl Batch {
    pub fn add(&mut self, label: Label, content: &[u8]) {
        let seconds = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs());
        self.add_as_of((seconds / (24 * 60 * 60)) as u32, label, content);
    }

    fn add_as_of(&mut self, day: u32, label: Label, content: &[u8]) {
        self.table.extend([label.0, label.1].map(u64::to_le_bytes).as_flattened());
        self.table.extend([day, content.len() as u32, crc32fast::hash(content)].map(u32::to_le_bytes).as_flattened());
        self.contents.extend(content);
    }

    pub fn size(&self) -> usize {
        self.table.len() + self.contents.len()
    }

    fn head(&self) -> Vec<u8> {
        let fields = [self.table.len() as u32, self.contents.len() as u32, crc32fast::hash(&self.table)];
        let fields = fields.map(u32::to_le_bytes).concat();
        [&fields[..], &crc32fast::hash(&fields).to_le_bytes()].concat()
    }

    fn write_to(&self, mut file: &File) -> io::Result<()> {
        [&self.head(), &self.table, &self.contents].into_iter().try_for_each(|part| file.write_all(part))
    }
}

/// What a file holds up to its first fault.
#[derive(Default)]
struct Scan {
    records: Vec<Record>,
    batches: usize,
    end: u64,
}

impl Scan {
    /// `None` if the file is not a journal with this key.
    fn of(file: &File, key: &str) -> Option<Scan> {
        let (header, size) = (header(key), file.metadata().ok()?.len());
        let mut scan = Scan { end: header.len() as u64, ..Scan::default() };
        read(file, 0, header.len() as u32).filter(|found| *found == header)?;
        while scan.batch(file, size).is_some() {}
        Some(scan)
    }

    fn batch(&mut self, file: &File, size: u64) -> Option<()> {
        let head = read(file, self.end, HEAD_BYTES as u32)?;
        let [table_bytes, content_bytes, table_checksum, checksum] = words(&head);
        let mut offset = self.end + HEAD_BYTES as u64 + u64::from(table_bytes);
        let end = offset + u64::from(content_bytes);
        if checksum != crc32fast::hash(&head[..HEAD_BYTES - 4]) || end > size {
            return None;
        }
        let table = read(file, self.end + HEAD_BYTES as u64, table_bytes)?;
        let rows = (crc32fast::hash(&table) == table_checksum).then(|| table.as_chunks::<ROW_BYTES>().0)?;
        self.records.extend(rows.iter().map(|row| {
            let [a, b, c, d, day, length, checksum] = words(row);
            let wide = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
            offset += u64::from(length);
            Record { label: (wide(a, b), wide(c, d)), day, length, checksum, offset: offset as u32 - length }
        }));
        (self.end, self.batches) = (end, self.batches + 1);
        Some(())
    }
}

fn read(file: &File, offset: u64, length: u32) -> Option<Vec<u8>> {
    let mut bytes = vec![0; length as usize];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

/// The records that a file had when it was opened, and the way to add more for later readers.
pub struct Journal {
    store: Store,
    key: String,
    file: Option<File>,
    /// By label, and then the newest first.
    records: Vec<Record>,
    /// Whether the next write should replace the file with what is still offered.
    is_wasteful: Mutex<bool>,
}

impl Journal {
    pub fn open(store: Store, key: String) -> Journal {
        let file = open_private(&store.path(&key), false);
        let Scan { mut records, batches, end } =
            file.as_ref().and_then(|file| Scan::of(file, &key)).unwrap_or_default();
        let is_nearly_full = end > MAX_FILE_BYTES / 4 * 3;
        let first_kept = if is_nearly_full { end / 2 } else { 0 };
        let (all, today) = (records.len(), records.iter().map(|record| record.day).max().unwrap_or(0));
        records.retain(|it| today - it.day < LIFE_DAYS + it.checksum % LIFE_DAYS && u64::from(it.offset) >= first_kept);
        records.sort_unstable_by_key(|record| (record.label, Reverse(record.offset)));
        let records: Vec<Record> = (records.chunk_by(|a, b| a.label == b.label))
            .flat_map(|versions| versions.iter().take(VERSIONS).copied())
            .collect();
        let is_wasteful = Mutex::new(is_nearly_full || batches > MAX_BATCHES || records.len() < all / 2);
        Journal { store, key, file, records, is_wasteful }
    }

    /// Once it has more than `count` records, the older half goes. Every reader pays for each.
    pub fn limited_to(mut self, count: usize) -> Journal {
        if self.records.len() > count {
            let mut offsets: Vec<u32> = self.records.iter().map(|record| record.offset).collect();
            let last_dropped = *offsets.select_nth_unstable(self.records.len() - count / 2 - 1).1;
            self.records.retain(|record| record.offset > last_dropped);
            self.is_wasteful = Mutex::new(true);
        }
        self
    }

    /// The records whose labels lie from `first` to `last`: by label, and then the newest first.
    pub fn find(&self, first: Label, last: Label) -> &[Record] {
        let from = &self.records[self.records.partition_point(|record| record.label < first)..];
        &from[..from.iter().take_while(|record| record.label <= last).count()]
    }

    /// `None` if it is damaged.
    pub fn read(&self, record: &Record) -> Option<Vec<u8>> {
        read(self.file.as_ref()?, record.offset.into(), record.length)
            .filter(|content| crc32fast::hash(content) == record.checksum)
    }

    /// It fails rather than wait for another VM.
    pub fn append(&self, batch: &Batch) -> io::Result<()> {
        let mut is_wasteful = self.is_wasteful.lock().expect("no writer panics");
        if let Some(file) = open_private(&self.store.path(&self.key), true).filter(|_| !*is_wasteful) {
            file.try_lock()?;
            let appended = self.append_to(&file, batch);
            // A child that was forked meanwhile shares the lock, and would outlast the closing.
            file.unlock()?;
            if appended? {
                return self.store.evict();
            }
        }
        self.store.replace(&self.key, |mut file| {
            file.write_all(&header(&self.key))?;
            self.copy_records(file)?;
            batch.write_to(file)
        })?;
        *is_wasteful = false;
        Ok(())
    }

    /// Returns whether the file, which is locked, is a journal with this key.
    fn append_to(&self, file: &File, batch: &Batch) -> io::Result<bool> {
        let Some(Scan { end, .. }) = Scan::of(file, &self.key) else { return Ok(false) };
        if end + (HEAD_BYTES + batch.size()) as u64 > MAX_FILE_BYTES {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        file.set_len(end)?;
        batch.write_to(file).map(|()| true)
    }

    fn copy_records(&self, file: &File) -> io::Result<()> {
        let mut records = self.records.clone();
        records.sort_unstable_by_key(|record| record.offset);
        // Few large batches, without holding the whole file in memory.
        records.chunks(2048).try_for_each(|records| {
            let mut batch = Batch::default();
            for record in records {
                self.read(record).inspect(|content| batch.add_as_of(record.day, record.label, content));
            }
            batch.write_to(file)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn open(home: &tempfile::TempDir) -> Journal {
        Journal::open(Store::within(home.path()), "key".into())
    }

    fn append(journal: &Journal, day: u32, label: u64, content: &[u8]) -> io::Result<()> {
        let mut batch = Batch::default();
        batch.add_as_of(day, (label, 0), content);
        journal.append(&batch)
    }

    fn contents(journal: &Journal) -> Vec<Vec<u8>> {
        journal.find((0, 0), (u64::MAX, 0)).iter().filter_map(|record| journal.read(record)).collect()
    }

    #[test]
    fn damage_loses_records_but_changes_none_and_is_written_over() {
        let home = tempfile::tempdir().unwrap();
        let written = [b"first".to_vec(), b"second".to_vec()];
        (0..).zip(&written).for_each(|(label, content)| append(&open(&home), 0, label, content).unwrap());
        assert_eq!(contents(&open(&home)), written);
        let path = open(&home).store.path("key");
        let whole = fs::read(&path).unwrap();
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 1;
            for damaged in [&whole[..position], &flipped] {
                fs::write(&path, damaged).unwrap();
                let mut left = contents(&open(&home));
                assert!(left.len() < 2 && left.iter().all(|content| written.contains(content)));
                append(&open(&home), 0, 2, b"third").unwrap();
                left.push(b"third".to_vec());
                assert_eq!(contents(&open(&home)), left);
            }
        }
    }

    #[test]
    fn old_versions_go_and_the_file_stays_small() {
        let home = tempfile::tempdir().unwrap();
        (0..100).for_each(|version| append(&open(&home), 0, 0, &[version; 1000]).unwrap());
        assert_eq!(contents(&open(&home)), [99, 98, 97, 96].map(|version| vec![version; 1000]));
        assert!(open(&home).store.path("key").metadata().unwrap().len() < 12_000);
    }

    #[test]
    fn a_limit_drops_the_oldest() {
        let home = tempfile::tempdir().unwrap();
        (0..6).for_each(|label| append(&open(&home).limited_to(4), 0, label.into(), &[label]).unwrap());
        assert_eq!(contents(&open(&home)), [[3], [4], [5]]);
    }

    #[test]
    fn records_lapse_as_newer_ones_come() {
        let home = tempfile::tempdir().unwrap();
        append(&open(&home), 100, 0, b"old").unwrap();
        append(&open(&home), 100 + LIFE_DAYS - 1, 1, b"newer").unwrap();
        assert_eq!(contents(&open(&home)).len(), 2);
        append(&open(&home), 100 + 2 * LIFE_DAYS, 2, b"newest").unwrap();
        assert!(!contents(&open(&home)).contains(&b"old".to_vec()));
    }

    #[test]
    fn writers_at_once_lose_nothing_that_they_report_written() {
        let home = tempfile::tempdir().unwrap();
        append(&open(&home), 0, 0, &[0; 5000]).unwrap();
        let write = |first: u8| {
            let journal = open(&home);
            (first..first + 10).filter(|&n| append(&journal, 0, n.into(), &[n; 5000]).is_ok()).collect::<Vec<_>>()
        };
        let written = std::thread::scope(|scope| {
            [1, 11, 21, 31].map(|first| scope.spawn(move || write(first))).map(|writer| writer.join().unwrap())
        });
        let expected: Vec<_> = [0].into_iter().chain(written.concat()).map(|n| vec![n; 5000]).collect();
        assert_eq!(contents(&open(&home)), expected);
    }
}
