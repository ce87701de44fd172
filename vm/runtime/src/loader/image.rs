//! The JDK's run-time image, `lib/modules`.
//!
//! It is mapped, but the VM reads files from it into the caller's memory, so that unused neighbours cost nothing.
//! The JDK's libjimage is loaded only for a compressed image, because it brings the C++ library along.
//!
//! ```text
//! header | i32 redirect per bucket | u32 location offset per bucket | locations | strings | contents
//! ```

use std::ffi::{c_char, c_int};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::boot_path::{c_string, jdk_function};

const MAGIC: usize = 0xcafe_dada;
const VERSION: usize = 1 << 16;
const HEADER_BYTES: usize = 28;
const HASH_MULTIPLIER: u32 = 0x0100_0193;

/// A location is a list of numbered attributes: four strings that make up the path, then three numbers.
type Location = [usize; 8];
const MODULE: usize = 1;
const DIRECTORY: usize = 2;
const BASE_NAME: usize = 3;
const EXTENSION: usize = 4;
const OFFSET: usize = 5;
const COMPRESSED_SIZE: usize = 6;
const SIZE: usize = 7;

pub(super) struct Image {
    file: File,
    java_home: PathBuf,
    pub bytes: &'static [u8],
    redirects: &'static [u8],
    offsets: &'static [u8],
    locations: &'static [u8],
    strings: &'static [u8],
    contents: std::ops::Range<usize>,
    library: OnceLock<Option<Library>>,
}

/// The VM options that `jlink --add-options` has stored in a run-time image.
pub fn linked_options(java_home: &Path) -> Option<String> {
    let bytes = Image::of(java_home).ok()?.base_file(b"jdk/internal/vm/options")?;
    Some(String::from_utf8_lossy(&bytes).into())
}

fn word(table: &[u8], index: usize) -> Option<u32> {
    table.get(4 * index..)?.first_chunk().copied().map(u32::from_ne_bytes)
}

impl Image {
    /// The process's one image, which the first call opens.
    pub fn of(java_home: &Path) -> Result<&'static Image, String> {
        static IMAGE: OnceLock<Option<Image>> = OnceLock::new();
        let path = java_home.join("lib/modules");
        IMAGE
            .get_or_init(|| Image::map(java_home, &path))
            .as_ref()
            .ok_or_else(|| format!("{} is missing or damaged", path.display()))
    }

    fn map(java_home: &Path, path: &Path) -> Option<Image> {
        let (file, mut header) = (File::open(path).ok()?, [0; HEADER_BYTES]);
        file.read_exact_at(&mut header, 0).ok()?;
        let [magic, version, _, _, buckets, location_bytes, string_bytes] =
            std::array::from_fn(|index| word(&header, index).unwrap_or(0) as usize);
        let contents = HEADER_BYTES + 8 * buckets + location_bytes + string_bytes..file.metadata().ok()?.len() as usize;
        if (magic, version) != (MAGIC, VERSION) || buckets == 0 || contents.is_empty() {
            return None;
        }
        // SAFETY: the file is that long, the mapping is never undone, and an installed JDK is not written to.
        let bytes: &[u8] = unsafe {
            let length = contents.end;
            let start =
                libc::mmap(std::ptr::null_mut(), length, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0);
            (start != libc::MAP_FAILED).then(|| std::slice::from_raw_parts(start.cast(), length))?
        };
        let (redirects, rest) = bytes[HEADER_BYTES..contents.start].split_at(4 * buckets);
        let (offsets, rest) = rest.split_at(4 * buckets);
        let (locations, strings) = rest.split_at(location_bytes);
        let (java_home, library) = (java_home.into(), OnceLock::new());
        Some(Image { file, java_home, bytes, redirects, offsets, locations, strings, contents, library })
    }

    /// Reads a module's file into a buffer of the size that is asked for.
    pub fn read<'a>(&self, module: &str, name: &[u8], buffer: impl FnOnce(usize) -> &'a mut [u8]) -> Option<&'a [u8]> {
        let location = self.find(module.as_bytes(), name)?;
        let is_compressed = location[COMPRESSED_SIZE] != 0;
        let start = self.contents.start.checked_add(location[OFFSET])?;
        if start.checked_add(location[if is_compressed { COMPRESSED_SIZE } else { SIZE }])? > self.contents.end {
            return None;
        }
        if is_compressed {
            return self.library.get_or_init(|| Library::open(&self.java_home)).as_ref()?.read(module, name, buffer);
        }
        let bytes = buffer(location[SIZE]);
        self.file.read_exact_at(bytes, start as u64).ok()?;
        Some(bytes)
    }

    fn base_file(&self, name: &[u8]) -> Option<Vec<u8>> {
        let mut buffer = Vec::new();
        self.read("java.base", name, |size| {
            buffer.resize(size, 0);
            &mut buffer
        })?;
        Some(buffer)
    }

    /// Its size, the second of its last change (all that a container's layer keeps), and its modules' descriptors.
    pub fn identity(&self) -> Option<String> {
        let (size, modified) = (self.bytes.len(), self.file.metadata().ok()?.mtime());
        let descriptors = self.base_file(b"jdk/internal/module/SystemModules$all.class").unwrap_or_default();
        Some(format!("{size} bytes, modified {modified}, modules {:08x}", crc32fast::hash(&descriptors)))
    }

    /// The index is a perfect hash: a bucket names its one entry, or the seed that tells its entries apart.
    fn find(&self, module: &[u8], name: &[u8]) -> Option<Location> {
        let bucket = |seed: u32| {
            let step = |hash: u32, &byte: &u8| hash.wrapping_mul(HASH_MULTIPLIER) ^ u32::from(byte);
            let hash = [b"/", module, b"/", name].into_iter().flatten().fold(seed, step);
            (hash & i32::MAX as u32) as usize % (self.redirects.len() / 4)
        };
        let entry = match word(self.redirects, bucket(HASH_MULTIPLIER))? as i32 {
            0 => return None,
            seed @ 1.. => bucket(seed as u32),
            complement => !complement as usize,
        };
        let location = self.location(word(self.offsets, entry)? as usize)?;
        let [own_module, directory, base_name, extension] =
            [MODULE, DIRECTORY, BASE_NAME, EXTENSION].map(|attribute| self.string(location[attribute]));
        let name = if directory.is_empty() { name } else { name.strip_prefix(directory)?.strip_prefix(b"/")? };
        let name = if extension.is_empty() { name } else { name.strip_suffix(extension)?.strip_suffix(b".")? };
        (own_module == module && name == base_name).then_some(location)
    }

    /// Each attribute is a byte with its number and its length, then its big-endian value.
    fn location(&self, offset: usize) -> Option<Location> {
        let (mut location, mut bytes) = (Location::default(), self.locations.get(offset..)?);
        while let [tag @ 8..=u8::MAX, rest @ ..] = bytes {
            let value;
            (value, bytes) = rest.split_at_checked(usize::from(tag & 7) + 1)?;
            *location.get_mut(usize::from(tag >> 3))? = value.iter().fold(0, |sum, &byte| sum << 8 | usize::from(byte));
        }
        Some(location)
    }

    fn string(&self, offset: usize) -> &[u8] {
        let rest = self.strings.get(offset..).unwrap_or_default();
        &rest[..memchr::memchr(0, rest).unwrap_or(0)]
    }
}

/// The image as libjimage reads it.
struct Library {
    handle: usize,
    find: unsafe extern "C" fn(usize, *const c_char, *const c_char, *const c_char, *mut i64) -> i64,
    get: unsafe extern "C" fn(usize, i64, *mut u8, i64) -> i64,
}

impl Library {
    fn open(java_home: &Path) -> Option<Library> {
        let path = c_string(java_home.join("lib/modules").as_os_str().as_bytes());
        // SAFETY: the types are those of jimage.hpp.
        unsafe {
            let open: unsafe extern "C" fn(*const c_char, *mut c_int) -> usize =
                jdk_function(java_home, "libjimage.so", c"JIMAGE_Open")?;
            let handle = Some(open(path.as_ptr(), &mut 0)).filter(|&handle| handle != 0)?;
            let find = jdk_function(java_home, "libjimage.so", c"JIMAGE_FindResource")?;
            Some(Library { handle, find, get: jdk_function(java_home, "libjimage.so", c"JIMAGE_GetResource")? })
        }
    }

    fn read<'a>(&self, module: &str, name: &[u8], buffer: impl FnOnce(usize) -> &'a mut [u8]) -> Option<&'a [u8]> {
        let (module, name, mut size) = (c_string(module.as_bytes()), c_string(name), 0);
        // SAFETY: the strings are terminated, and the buffer has the size that the image gave.
        unsafe {
            let location = (self.find)(self.handle, module.as_ptr(), c"9.0".as_ptr(), name.as_ptr(), &mut size);
            let bytes = (location != 0).then(|| buffer(size as usize))?;
            (self.get)(self.handle, location, bytes.as_mut_ptr(), size);
            Some(bytes)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An image whose one file is `/m/p/A.class`.
    fn image_bytes() -> Vec<u8> {
        let (location, strings) = ([8, 1, 16, 3, 24, 5, 32, 7, 56, 4, 0], b"\0m\0p\0A\0class\0");
        let header = [MAGIC, VERSION, 0, 1, 1, location.len(), strings.len(), u32::MAX as usize, 0];
        [header.map(|word| (word as u32).to_ne_bytes()).as_flattened(), &location, strings, b"body"].concat()
    }

    fn read(bytes: &[u8], name: &str) -> Option<&'static [u8]> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Image::map(Path::new("/nowhere"), file.path())?.read("m", name.as_bytes(), |size| vec![0; size].leak())
    }

    #[test]
    fn finds_only_the_exact_name() {
        assert_eq!(read(&image_bytes(), "p/A.class"), Some(&b"body"[..]));
        for other in ["p/A", "A.class", "p/B.class", "pA.class", "q/p/A.class", ""] {
            assert_eq!(read(&image_bytes(), other), None, "{other}");
        }
    }

    #[test]
    fn damage_stays_within_the_file() {
        let (whole, mut random) = (image_bytes(), fastrand::Rng::with_seed(1));
        for position in 0..whole.len() {
            assert_eq!(read(&whole[..position], "p/A.class"), None);
            for _ in 0..8 {
                let mut damaged = whole.clone();
                damaged[position] = random.u8(..);
                assert!(read(&damaged, "p/A.class").is_none_or(|bytes| bytes.len() <= whole.len()));
            }
        }
    }
}
