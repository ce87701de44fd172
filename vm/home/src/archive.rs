//! A cache file that is used where it lies in memory: labelled records, in the order in which a run will want them.
//!
//! ```text
//! the store's header | records | a row for each, by label | the number of rows | their checksum
//! ```
//!
//! Every part starts on a word. A record is checked when it is asked for, so one that is not wanted is never read.

use std::collections::HashSet;
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, PermissionsExt};

use crate::store::{Store, header, open_private};

/// Records beyond this are left out.
const MAX_BYTES: usize = 64 << 20;
/// A record is dropped once this many writers in a row have had no use for it.
const MAX_IDLE: u32 = 4;
const WORD: usize = size_of::<u32>();
/// Large writes let the kernel keep the file in large pieces, which are quick to map.
const WRITE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
#[repr(C)]
struct Row {
    /// The low half first. A `u64` would need more alignment than a word's.
    label: [u32; 2],
    offset: u32,
    length: u32,
    checksum: u32,
    /// How many writers have had no use for the record.
    idle: u32,
}

// SAFETY: it holds nothing but words, so it has no padding and any bits are valid.
unsafe impl bytemuck::Zeroable for Row {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Row {}

impl Row {
    fn label(&self) -> u64 {
        u64::from(self.label[1]) << 32 | u64::from(self.label[0])
    }
}

#[derive(Clone, Copy, Default)]
pub struct Archive {
    bytes: &'static [u8],
    rows: &'static [Row],
}

/// Whether a file that is mapped stays readable once it has been replaced. Over a network it does not.
fn is_local(file: &File) -> bool {
    use libc::*;
    const ZFS_MAGIC: c_long = 0x2fc1_2fc1;
    // SAFETY: all zeros is a valid `statfs`, and the descriptor is open.
    let kind = unsafe {
        let mut facts: statfs = std::mem::zeroed();
        fstatfs(file.as_raw_fd(), &mut facts);
        facts.f_type
    };
    [
        EXT4_SUPER_MAGIC,
        XFS_SUPER_MAGIC,
        BTRFS_SUPER_MAGIC,
        F2FS_SUPER_MAGIC,
        ZFS_MAGIC,
        TMPFS_MAGIC,
        OVERLAYFS_SUPER_MAGIC,
    ]
    .contains(&kind)
}

impl Archive {
    /// `place` is asked for page-aligned memory of some size, whose pages are replaced by the file's for good.
    pub fn open(store: &Store, key: &str, place: impl FnOnce(usize) -> Option<&'static mut [u8]>) -> Option<Archive> {
        let file = open_private(&store.path(key), false)?;
        let size = file.metadata().ok()?.len() as usize;
        let memory = place(Some(size).filter(|size| (1..=MAX_BYTES).contains(size) && size.is_multiple_of(WORD))?)?;
        if is_local(&file) {
            let (start, flags) = (memory.as_mut_ptr().cast(), libc::MAP_PRIVATE | libc::MAP_FIXED);
            // SAFETY: the pages are ours alone, and are only read from here on. An archive is replaced, never changed.
            let mapped = unsafe { libc::mmap(start, memory.len(), libc::PROT_READ, flags, file.as_raw_fd(), 0) };
            (mapped == start).then_some(())?;
        } else {
            file.read_exact_at(memory, 0).ok()?;
        }
        Archive::within(memory, key)
    }

    fn within(bytes: &'static [u8], key: &str) -> Option<Archive> {
        let (rest, &[count, checksum]) = bytemuck::try_cast_slice::<u8, u32>(bytes).ok()?.split_last_chunk()?;
        let table = &rest[rest.len().checked_sub(count as usize * size_of::<Row>() / WORD)?..];
        let is_whole = bytes.starts_with(&header(key)) && checksum == crc32fast::hash(bytemuck::cast_slice(table));
        is_whole.then_some(Archive { bytes, rows: bytemuck::cast_slice(table) })
    }

    /// Whether records may have been left out of it for lack of room.
    pub fn is_full(&self) -> bool {
        self.bytes.len() > MAX_BYTES / 16 * 15
    }

    /// The record with a label, unless it is damaged. It starts on a word.
    pub fn find(&self, label: u64) -> Option<&'static [u8]> {
        self.record(&self.rows[self.rows.binary_search_by_key(&label, Row::label).ok()?])
    }

    fn record(&self, &Row { offset, length, checksum, .. }: &Row) -> Option<&'static [u8]> {
        let record = self.bytes.get(offset as usize..)?.get(..length as usize)?;
        (crc32fast::hash(record) == checksum).then_some(record)
    }

    /// Writes the archive that later runs find in this one's place: `records`, and then the rest of its own.
    /// Returns the size of the file.
    pub fn replace(
        &self,
        store: &Store,
        key: &str,
        records: impl Iterator<Item = (u64, impl AsRef<[u8]>)>,
    ) -> io::Result<usize> {
        let mut size = 0;
        store.replace(key, |file| {
            let out = BufWriter::with_capacity(WRITE_BYTES, file);
            let mut writer = Writer { out, size: 0, rows: Vec::new(), labels: HashSet::new() };
            writer.put(&header(key))?;
            for (label, record) in records {
                writer.add(label, record.as_ref(), 0)?;
            }
            let is_kept = |row: &&Row| row.idle + 1 < MAX_IDLE && !writer.labels.contains(&row.label());
            let mut idle: Vec<&Row> = self.rows.iter().filter(is_kept).collect();
            idle.sort_unstable_by_key(|row| row.offset);
            for (row, record) in idle.into_iter().filter_map(|row| Some((row, self.record(row)?))) {
                writer.add(row.label(), record, row.idle + 1)?;
            }
            size = writer.finish()?;
            // A program that copied over it in place would change it under the VMs that have it mapped.
            file.set_permissions(Permissions::from_mode(0o400))
        })?;
        Ok(size)
    }
}

struct Writer<'a> {
    out: BufWriter<&'a File>,
    size: usize,
    rows: Vec<Row>,
    labels: HashSet<u64>,
}

impl Writer<'_> {
    fn put(&mut self, bytes: &[u8]) -> io::Result<()> {
        let padded = bytes.len().next_multiple_of(WORD);
        self.size += padded;
        self.out.write_all(bytes).and_then(|()| self.out.write_all(&[0; WORD][..padded - bytes.len()]))
    }

    fn add(&mut self, label: u64, record: &[u8], idle: u32) -> io::Result<()> {
        let fits = self.size + record.len() + (self.rows.len() + 2) * size_of::<Row>() <= MAX_BYTES;
        if !fits || !self.labels.insert(label) {
            return Ok(());
        }
        let (label, offset) = ([label as u32, (label >> 32) as u32], self.size as u32);
        self.rows.push(Row { label, offset, length: record.len() as u32, checksum: crc32fast::hash(record), idle });
        self.put(record)
    }

    fn finish(mut self) -> io::Result<usize> {
        let mut rows = std::mem::take(&mut self.rows);
        rows.sort_unstable_by_key(Row::label);
        let table = bytemuck::cast_slice(&rows);
        self.put(table)?;
        self.put(bytemuck::bytes_of(&[rows.len() as u32, crc32fast::hash(table)]))?;
        self.out.flush().map(|()| self.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(store: &Store) -> Archive {
        let place = |size| {
            let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            // SAFETY: the mapping is new, and never undone.
            let start = unsafe { libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0) };
            // SAFETY: as above.
            (start != libc::MAP_FAILED).then(|| unsafe { std::slice::from_raw_parts_mut(start.cast(), size) })
        };
        Archive::open(store, "key", place).unwrap_or_default()
    }

    #[test]
    fn damage_loses_records_but_changes_none() {
        let home = tempfile::tempdir().unwrap();
        let (store, written) = (Store::within(home.path()), [(u64::MAX, &b"first record"[..]), (1, b"last")]);
        Archive::default().replace(&store, "key", written.into_iter()).unwrap();
        let whole = open(&store);
        assert!(written.iter().all(|&(label, record)| whole.find(label) == Some(record)) && whole.find(2).is_none());
        assert!(Archive::within(whole.bytes, "other").is_none());
        for position in 0..whole.bytes.len() {
            let flipped: &mut [u8] =
                bytemuck::cast_slice_mut(bytemuck::cast_slice::<_, u32>(whole.bytes).to_vec().leak());
            flipped[position] ^= 1;
            for damaged in [&whole.bytes[..position], flipped] {
                let archive = Archive::within(damaged, "key").unwrap_or_default();
                let found = written.map(|(label, record)| archive.find(label).map(|found| found == record));
                assert!(found.contains(&None) && !found.contains(&Some(false)), "at {position}");
            }
        }
    }

    #[test]
    fn a_reader_outlasts_its_file_and_idle_records_lapse() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::within(home.path());
        Archive::default().replace(&store, "key", [(1, "idle"), (2, "old")].into_iter()).unwrap();
        let first = open(&store);
        for writers in 1..=MAX_IDLE {
            open(&store).replace(&store, "key", [(2, "new"), (2, "again")].into_iter()).unwrap();
            assert_eq!(open(&store).find(1).is_some(), writers < MAX_IDLE);
            assert_eq!(open(&store).find(2), Some(&b"new"[..]));
        }
        store.clear().unwrap();
        assert_eq!(first.find(2), Some(&b"old"[..]));
    }

    #[test]
    fn a_file_stays_within_what_a_reader_takes() {
        let home = tempfile::tempdir().unwrap();
        let (store, large) = (Store::within(home.path()), vec![0; MAX_BYTES]);
        Archive::default().replace(&store, "key", [(1, &large[..]), (2, b"small")].into_iter()).unwrap();
        assert_eq!([1, 2].map(|label| open(&store).find(label)), [None, Some(&b"small"[..])]);
    }
}
