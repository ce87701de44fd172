//! The cache's directory. A file is a header with its key, and then a checksum and its content, a
//! [journal](crate::Journal) or an [archive](crate::Archive). It appears whole or not at all.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// The files that have gone unused for longest are removed when there are more, or they are larger together.
const MAX_FILES: usize = 128;
const MAX_BYTES: u64 = 512 << 20;
pub(crate) const MAX_FILE_BYTES: u64 = 128 << 20;
/// How exactly a file's time says when it was last used.
const USE_PRECISION: Duration = Duration::from_secs(10 * 60);
const PREFIX: &str = "entry-";

pub struct Store {
    directory: PathBuf,
}

/// Whoever can write a cache file can run code as its reader.
fn is_private(file: &Metadata) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

/// Opens a file that is ours, to read and perhaps to append.
pub(crate) fn open_private(path: &Path, append: bool) -> Option<File> {
    // Opening a pipe must not wait.
    let file = File::options().read(true).append(append).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    let facts = file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES && is_private(it))?;
    if facts.modified().ok()?.elapsed().is_ok_and(|age| age > USE_PRECISION) {
        _ = file.set_modified(SystemTime::now());
    }
    Some(file)
}

pub(crate) fn header(key: &str) -> Vec<u8> {
    [key.as_bytes(), &[0]].concat()
}

fn key_of(path: &Path) -> Option<String> {
    let mut header = Vec::new();
    let file = path.metadata().ok().filter(|it| it.is_file() && is_private(it)).and_then(|_| File::open(path).ok())?;
    BufReader::new(file).read_until(0, &mut header).ok()?;
    String::from_utf8(header.strip_suffix(&[0])?.to_vec()).ok()
}

impl Store {
    /// `roya` in the user's cache directory, if the user has one.
    pub fn of_user() -> Option<Store> {
        let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
        Some(Store::within(&caches))
    }

    pub(crate) fn within(caches: &Path) -> Store {
        Store { directory: caches.join("roya") }
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    pub(crate) fn path(&self, key: &str) -> PathBuf {
        self.directory.join(format!("{PREFIX}{:08x}", crc32fast::hash(key.as_bytes())))
    }

    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        open_private(&self.path(key), false)?.read_to_end(&mut bytes).ok()?;
        let (checksum, content) = bytes.strip_prefix(&header(key)[..])?.split_first_chunk()?;
        let start = (u32::from_le_bytes(*checksum) == crc32fast::hash(content)).then(|| bytes.len() - content.len())?;
        bytes.drain(..start);
        Some(bytes)
    }

    pub fn write(&self, key: &str, content: &[u8]) -> io::Result<()> {
        let front = [&header(key)[..], &crc32fast::hash(content).to_le_bytes()].concat();
        self.replace(key, |mut file| file.write_all(&front).and_then(|()| file.write_all(content)))
    }

    pub(crate) fn replace(&self, key: &str, fill: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        if !is_private(&self.directory.metadata()?) {
            return Err(io::Error::other(format!("{} is not private to this user", self.directory.display())));
        }
        // The prefix lets a file that a killed VM left behind be evicted like any other.
        let file = tempfile::NamedTempFile::with_prefix_in(PREFIX, &self.directory)?;
        fill(file.as_file())?;
        file.persist(self.path(key))?;
        self.evict()
    }

    pub(crate) fn evict(&self) -> io::Result<()> {
        let mut bytes = 0;
        for (newer, (path, file)) in self.files()?.into_iter().enumerate() {
            bytes += file.len();
            if newer >= MAX_FILES || bytes > MAX_BYTES {
                // Another VM may be evicting the same ones.
                _ = fs::remove_file(path);
            }
        }
        Ok(())
    }

    /// The newest first.
    fn files(&self) -> io::Result<Vec<(PathBuf, Metadata)>> {
        let entries = match fs::read_dir(&self.directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => {
                entries?.flatten().filter(|entry| entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes()))
            }
        };
        let mut files: Vec<_> = entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok()?))).collect();
        files.sort_by_key(|(_, file)| std::cmp::Reverse((file.mtime(), file.mtime_nsec())));
        Ok(files)
    }

    /// Each file's path and size, and its key unless it is unusable.
    pub fn list(&self) -> io::Result<Vec<(PathBuf, u64, Option<String>)>> {
        Ok(self.files()?.into_iter().map(|(path, file)| (path.clone(), file.len(), key_of(&path))).collect())
    }

    /// Removes the cache's files, and nothing else. Returns how many there were.
    pub fn clear(&self) -> io::Result<usize> {
        let files = self.files()?;
        files.iter().try_for_each(|(path, _)| fs::remove_file(path))?;
        Ok(files.len())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn store() -> (tempfile::TempDir, Store) {
        let home = tempfile::tempdir().unwrap();
        let store = Store::within(home.path());
        (home, store)
    }

    #[test]
    fn any_damage_is_a_miss() {
        let (_home, store) = store();
        store.write("key", b"some\0content").unwrap();
        assert_eq!(store.read("key").unwrap(), b"some\0content");
        assert_eq!(store.read("other"), None);
        let whole = fs::read(store.path("key")).unwrap();
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 1;
            for damaged in [&whole[..position], &flipped] {
                fs::write(store.path("key"), damaged).unwrap();
                assert_eq!(store.read("key"), None);
            }
        }
    }

    #[test]
    fn what_others_may_write_is_not_trusted() {
        let (_home, store) = store();
        store.write("key", b"content").unwrap();
        fs::set_permissions(store.path("key"), fs::Permissions::from_mode(0o666)).unwrap();
        assert_eq!(store.read("key"), None);
        fs::set_permissions(store.directory(), fs::Permissions::from_mode(0o777)).unwrap();
        assert!(store.write("key", b"content").is_err());
    }

    #[test]
    fn what_has_gone_unused_for_longest_makes_room() {
        let (_home, store) = store();
        let count = MAX_BYTES / MAX_FILE_BYTES;
        for age in 1..=count {
            store.write(&age.to_string(), b"").unwrap();
        }
        for age in 1..=count {
            let file = File::options().write(true).open(store.path(&age.to_string())).unwrap();
            file.set_len(MAX_FILE_BYTES).unwrap();
            file.set_modified(SystemTime::now() - 2 * USE_PRECISION * age as u32).unwrap();
        }
        open_private(&store.path(&count.to_string()), false).unwrap();
        store.write("new", b"").unwrap();
        let gone: Vec<_> = (1..=count).filter(|age| !store.path(&age.to_string()).exists()).collect();
        assert_eq!(gone, [count - 1]);
    }

    #[test]
    fn it_is_bounded_and_spares_other_files() {
        let (_home, store) = store();
        (0..MAX_FILES * 2).for_each(|number| store.write(&number.to_string(), b"").unwrap());
        fs::write(store.directory().join("notes"), "mine").unwrap();
        assert_eq!(store.clear().unwrap(), MAX_FILES);
        assert!(store.directory().join("notes").exists());
    }
}
