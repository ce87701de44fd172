//! Shared libraries.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// A handle from `dlopen`. Java code keeps such handles, so nothing closes one implicitly.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Library(*mut c_void);

// SAFETY: the dynamic linker's functions may be called from any thread.
unsafe impl Send for Library {}
// SAFETY: as above.
unsafe impl Sync for Library {}

impl Library {
    pub const NONE: Library = Library(std::ptr::null_mut());

    /// Runs the library's initialisers, so the thread should not be in the running state.
    pub fn open(path: &Path) -> Result<Library, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path is a C string, and after a failure so is this thread's error.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
            if handle.is_null() {
                Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into())
            } else {
                Ok(Library(handle))
            }
        }
    }

    pub fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is open, or null for the default scope.
        Some(unsafe { libc::dlsym(self.0, name.as_ptr()) } as usize).filter(|&address| address != 0)
    }

    /// # Safety
    /// Nothing of the library is used again through this handle.
    pub unsafe fn close(self) {
        // SAFETY: the caller vouches for it.
        unsafe { libc::dlclose(self.0) };
    }
}
