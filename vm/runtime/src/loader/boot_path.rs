//! Where the boot loader finds class files: patches, the run-time image, then the appended path.

use std::ffi::{CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use parking_lot::RwLock;

use crate::metaspace::Arena;

/// A function of one of the JDK's libraries. The library stays loaded.
///
/// # Safety
/// `F` must be the function's type.
unsafe fn jdk_function<F>(java_home: &Path, library: &str, name: &std::ffi::CStr) -> Result<F, String> {
    let path = java_home.join("lib").join(library);
    let text = c_string(path.as_os_str().as_bytes());
    // SAFETY: both strings are terminated, and the caller vouches for the type.
    unsafe {
        let handle = libc::dlopen(text.as_ptr(), libc::RTLD_LAZY);
        let function = if handle.is_null() { handle } else { libc::dlsym(handle, name.as_ptr()) };
        if function.is_null() {
            return Err(std::ffi::CStr::from_ptr(libc::dlerror()).to_string_lossy().into_owned());
        }
        Ok(std::mem::transmute_copy(&function))
    }
}

/// Modified UTF-8 and paths hold no NUL; anything else names no file.
fn c_string(bytes: &[u8]) -> CString {
    CString::new(bytes).unwrap_or_default()
}

/// `lib/modules`, read through the JDK's libjimage.
struct Image {
    handle: usize,
    find: unsafe extern "C" fn(usize, *const c_char, *const c_char, *const c_char, *mut i64) -> i64,
    get: unsafe extern "C" fn(usize, i64, *mut u8, i64) -> i64,
}

impl Image {
    fn open(java_home: &Path) -> Result<Image, String> {
        let path = java_home.join("lib/modules");
        // SAFETY: the types are those of jimage.hpp.
        unsafe {
            let open: unsafe extern "C" fn(*const c_char, *mut c_int) -> usize =
                jdk_function(java_home, "libjimage.so", c"JIMAGE_Open")?;
            let handle = open(c_string(path.as_os_str().as_bytes()).as_ptr(), &mut 0);
            if handle == 0 {
                return Err(format!("{} is missing or damaged", path.display()));
            }
            let find = jdk_function(java_home, "libjimage.so", c"JIMAGE_FindResource")?;
            Ok(Image { handle, find, get: jdk_function(java_home, "libjimage.so", c"JIMAGE_GetResource")? })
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
                jdk_function(java_home, "libzip.so", c"ZIP_Open").ok()?;
            let handle = open(c_string(path.as_os_str().as_bytes()).as_ptr(), &mut std::ptr::null());
            let find = jdk_function(java_home, "libzip.so", c"ZIP_FindEntry").ok()?;
            (handle != 0).then_some(Jar {
                handle,
                find,
                read: jdk_function(java_home, "libzip.so", c"ZIP_ReadEntry").ok()?,
            })
        }
    }

    fn read(&self, name: &[u8], arena: &Arena) -> Option<&'static [u8]> {
        let (mut size, mut name_length) = (0, 0);
        // SAFETY: the name is terminated, and both buffers have the sizes that the entry gave.
        unsafe {
            let entry = (self.find)(self.handle, c_string(name).as_ptr(), &mut size, &mut name_length);
            let bytes = (!entry.is_null()).then(|| arena.bytes(size as usize))?;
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

    fn read(&self, java_home: &Path, name: &[u8], arena: &Arena) -> Option<Found> {
        let bytes = match self.jar.get_or_init(|| self.path.is_file().then(|| Jar::open(java_home, &self.path))?) {
            Some(jar) => jar.read(name, arena)?,
            None => arena.copy(&std::fs::read(self.path.join(OsStr::from_bytes(name))).ok()?),
        };
        Some(Found { bytes, path: Some(self.path.clone()) })
    }
}

pub(super) struct Found {
    pub bytes: &'static [u8],
    /// `None` for the image.
    pub path: Option<PathBuf>,
}

pub struct BootPath {
    java_home: PathBuf,
    image: Image,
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
        Ok(BootPath {
            java_home: java_home.into(),
            image: Image::open(java_home)?,
            patches,
            appended: RwLock::default(),
        })
    }

    /// Adds a class path to the end of the search.
    pub fn append(&self, paths: &OsStr) {
        self.appended.write().extend(std::env::split_paths(paths).map(Entry::new));
    }

    /// Any file of the run-time image.
    pub fn resource(&self, module: &str, name: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        let buffer = &mut bytes;
        self.image.read(module, name.as_bytes(), move |size| {
            buffer.resize(size, 0);
            buffer
        })?;
        Some(bytes)
    }

    pub(super) fn find_in_module(&self, module: &str, file: &[u8], arena: &Arena) -> Option<Found> {
        let mut patches = self.patches.iter().filter(|(name, _)| name == module);
        patches
            .find_map(|(_, entry)| entry.read(&self.java_home, file, arena))
            .or_else(|| Some(Found { bytes: self.image.read(module, file, |size| arena.bytes(size))?, path: None }))
    }

    pub(super) fn find_appended(&self, file: &[u8], arena: &Arena) -> Option<Found> {
        self.appended.read().iter().find_map(|entry| entry.read(&self.java_home, file, arena))
    }
}
