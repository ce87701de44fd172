//! Where the boot loader finds class files: patches, the run-time image, then the appended path.

use std::borrow::Cow;
use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::RwLock;

use super::image::Image;
use crate::class::Lookup;
use crate::metaspace::Arena;

/// A function of one of the JDK's libraries. The library stays loaded.
///
/// # Safety
/// `F` must be the function's type.
pub(super) unsafe fn jdk_function<F>(java_home: &Path, library: &str, name: &std::ffi::CStr) -> Option<F> {
    let path = java_home.join("lib").join(library);
    let text = c_string(path.as_os_str().as_bytes());
    // SAFETY: both strings are terminated, and the caller vouches for the type.
    unsafe {
        let handle = libc::dlopen(text.as_ptr(), libc::RTLD_LAZY);
        let function = if handle.is_null() { handle } else { libc::dlsym(handle, name.as_ptr()) };
        (!function.is_null()).then(|| std::mem::transmute_copy(&function))
    }
}

/// Modified UTF-8 and paths hold no NUL; anything else names no file.
pub(super) fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes).unwrap_or_default()
}

/// A jar, read through the JDK's libzip.
struct Jar {
    handle: usize,
    find: unsafe extern "C" fn(usize, *const c_char, *mut c_int, *mut c_int) -> *mut c_void,
    read: unsafe extern "C" fn(usize, *mut c_void, *mut u8, *mut u8) -> u8,
}

impl Jar {
    fn open(java_home: &Path, path: &Path) -> Option<Jar> {
        // SAFETY: the types are those of zip_util.h.
        unsafe {
            let open: unsafe extern "C" fn(*const c_char, *mut *const c_char) -> usize =
                jdk_function(java_home, "libzip.so", c"ZIP_Open")?;
            let handle = open(c_string(path.as_os_str().as_bytes()).as_ptr(), &mut std::ptr::null());
            let find = jdk_function(java_home, "libzip.so", c"ZIP_FindEntry")?;
            (handle != 0).then_some(Jar { handle, find, read: jdk_function(java_home, "libzip.so", c"ZIP_ReadEntry")? })
        }
    }

    fn read(&self, name: &[u8]) -> Option<Vec<u8>> {
        let (mut size, mut name_length) = (0, 0);
        // SAFETY: the name is terminated, and both buffers have the sizes that the entry gave.
        unsafe {
            let entry = (self.find)(self.handle, c_string(name).as_ptr(), &mut size, &mut name_length);
            let mut bytes = (!entry.is_null()).then(|| vec![0; size as usize])?;
            let mut entry_name = vec![0; name_length as usize + 2];
            ((self.read)(self.handle, entry, bytes.as_mut_ptr(), entry_name.as_mut_ptr()) != 0).then_some(bytes)
        }
    }
}

/// A directory or a jar, opened when it is first searched.
struct Entry {
    path: PathBuf,
    jar: OnceLock<Option<Jar>>,
}

impl Entry {
    fn new(path: PathBuf) -> Entry {
        Entry { path, jar: OnceLock::new() }
    }

    fn read(&self, java_home: &Path, name: &[u8]) -> Option<Found> {
        let bytes = match self.jar.get_or_init(|| self.path.is_file().then(|| Jar::open(java_home, &self.path))?) {
            Some(jar) => jar.read(name)?,
            None => std::fs::read(self.path.join(OsStr::from_bytes(name))).ok()?,
        };
        Some(Found { bytes: bytes.into(), path: Some(self.path.clone()), lookup: None })
    }
}

pub(crate) struct Found {
    /// Only the image's are kept already: any other class file may yet be refused.
    pub bytes: Cow<'static, [u8]>,
    /// `None` for the image.
    pub path: Option<PathBuf>,
    pub lookup: Option<Lookup>,
}

pub struct BootPath {
    java_home: PathBuf,
    image: &'static Image,
    patches: Vec<(String, Entry)>,
    appended: RwLock<Vec<Entry>>,
}

impl BootPath {
    /// `patches` are the modules and class paths of `--patch-module`.
    pub fn open(java_home: &Path, patches: &[(String, String)]) -> Result<BootPath, String> {
        let patches = patches
            .iter()
            .flat_map(|(module, paths)| std::env::split_paths(paths).map(|path| (module.clone(), Entry::new(path))))
            .collect();
        Ok(BootPath { java_home: java_home.into(), image: Image::of(java_home)?, patches, appended: RwLock::default() })
    }

    /// Adds a class path to the end of the search.
    pub fn append(&self, paths: &OsStr) {
        self.appended.write().extend(std::env::split_paths(paths).map(Entry::new));
    }

    /// The whole run-time image, if `path` is its.
    pub fn image_at(&self, path: &Path) -> Option<&'static [u8]> {
        (path == self.java_home.join("lib/modules")).then_some(self.image.bytes)
    }

    /// What tells the run-time image from the others that have stood in its place.
    pub fn image_identity(&self) -> Option<String> {
        self.image.identity()
    }

    pub(super) fn is_patched(&self, module: &str) -> bool {
        self.patches.iter().any(|(name, _)| name == module)
    }

    pub(super) fn find_in_module(&self, module: &str, class: &[u8], arena: &Arena) -> Option<Found> {
        let mut patches = self.patches.iter().filter(|(name, _)| name == module);
        patches.find_map(|(_, entry)| entry.read(&self.java_home, &file_name(class))).or_else(|| {
            // An application that is linked into the image may be rebuilt to the same size, and with a fixed time.
            let is_jdks = module.starts_with("java.") || module.starts_with("jdk.");
            let lookup = is_jdks.then(|| Lookup::in_image(module, class)).flatten();
            let read = || self.image.read(module, &file_name(class), |size| arena.bytes(size));
            Some(Found { bytes: lookup.and_then(|lookup| lookup.bytes()).or_else(read)?.into(), path: None, lookup })
        })
    }

    pub(super) fn find_appended(&self, class: &[u8]) -> Option<Found> {
        self.appended.read().iter().find_map(|entry| entry.read(&self.java_home, &file_name(class)))
    }
}

fn file_name(class: &[u8]) -> Vec<u8> {
    [class, b".class"].concat()
}
