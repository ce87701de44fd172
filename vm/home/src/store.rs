//! The cache's directory. A file is its checksum, its key, a NUL and its content; it appears whole or not at all.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// The oldest files go when there are more. An entry takes about half a megabyte.
const MAX_FILES: usize = 16;
const MAX_FILE_BYTES: u64 = 64 << 20;
const PREFIX: &str = "entry-";

pub struct Store {
    directory: PathBuf,
}

/// Whoever can write a cache file can run code as its reader.
fn is_private(file: &Metadata) -> bool {
    // SAFETY: `geteuid` has no preconditions.
    file.uid() == unsafe { libc::geteuid() } && file.mode() & 0o022 == 0
}

/// The key and the content of a file that is ours and whole.
fn read_entry(path: &Path) -> Option<(String, Vec<u8>)> {
    // Opening a pipe must not wait.
    let mut file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
    file.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_FILE_BYTES && is_private(file))?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).ok()?;
    let (_, rest) =
        bytes.split_first_chunk().filter(|(checksum, rest)| u32::from_le_bytes(**checksum) == crc32fast::hash(rest))?;
    let key = std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_str().ok()?.to_owned();
    bytes.drain(..size_of::<u32>() + key.len() + 1);
    Some((key, bytes))
}

impl Store {
    /// `roya` in the user's cache directory, if the user has one.
    pub fn of_user() -> Option<Store> {
        let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let caches = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")))?;
        Some(Store { directory: caches.join("roya") })
    }

    pub fn directory(&self) -> &Path {
        &self.directory
    }

    fn path(&self, key: &str) -> PathBuf {
        self.directory.join(format!("{PREFIX}{:08x}", crc32fast::hash(key.as_bytes())))
    }

    pub fn read(&self, key: &str) -> Option<Vec<u8>> {
        read_entry(&self.path(key)).filter(|(found, _)| found == key).map(|(_, content)| content)
    }

    pub fn write(&self, key: &str, content: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.directory)?;
        if !is_private(&self.directory.metadata()?) {
            return Err(io::Error::other(format!("{} is not private to this user", self.directory.display())));
        }
        let body = [key.as_bytes(), &[0], content].concat();
        // The prefix lets a file that a killed VM left behind be evicted like any other.
        let mut file = tempfile::NamedTempFile::with_prefix_in(PREFIX, &self.directory)?;
        file.write_all(&crc32fast::hash(&body).to_le_bytes())?;
        file.write_all(&body)?;
        file.persist(self.path(key))?;
        // Another VM may be evicting the same ones.
        self.files()?.iter().skip(MAX_FILES).for_each(|(path, _)| _ = fs::remove_file(path));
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
        Ok(self
            .files()?
            .into_iter()
            .map(|(path, file)| (path.clone(), file.len(), read_entry(&path).map(|(key, _)| key)))
            .collect())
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
        let directory = home.path().join("roya");
        (home, Store { directory })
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
    fn it_is_bounded_and_spares_other_files() {
        let (_home, store) = store();
        (0..MAX_FILES * 2).for_each(|number| store.write(&number.to_string(), b"").unwrap());
        fs::write(store.directory().join("notes"), "mine").unwrap();
        assert_eq!(store.clear().unwrap(), MAX_FILES);
        assert!(store.directory().join("notes").exists());
    }
}
