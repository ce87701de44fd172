//! OS threads and their stacks.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::{io, ptr};

/// Starts a detached thread with a stack of about `stack_bytes`. It makes fewer system calls than
/// `std::thread`, which also maps a signal stack for each thread.
pub fn spawn<F: FnOnce() + Send + 'static>(stack_bytes: usize, body: F) -> io::Result<()> {
    extern "C" fn start<F: FnOnce()>(body: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` gave this thread the box.
        (unsafe { Box::from_raw(body.cast::<F>()) })();
        ptr::null_mut()
    }

    let body = Box::into_raw(Box::new(body));
    let mut attributes = MaybeUninit::uninit();
    let attributes = attributes.as_mut_ptr();
    // SAFETY: the attributes are initialised before use, and the box is freed by the thread or else here.
    unsafe {
        libc::pthread_attr_init(attributes);
        libc::pthread_attr_setdetachstate(attributes, libc::PTHREAD_CREATE_DETACHED);
        libc::pthread_attr_setstacksize(attributes, stack_bytes.max(4 * libc::PTHREAD_STACK_MIN));
        let error = libc::pthread_create(&mut 0, attributes, start::<F>, body.cast());
        libc::pthread_attr_destroy(attributes);
        if error != 0 {
            drop(Box::from_raw(body));
            return Err(io::Error::from_raw_os_error(error));
        }
    }
    Ok(())
}

/// Names the calling thread for `top` and `perf`. Linux keeps 15 bytes.
pub fn set_os_name(name: &[u8]) {
    let mut buffer = [0u8; 16];
    let length = name.len().min(buffer.len() - 1);
    buffer[..length].copy_from_slice(&name[..length]);
    // SAFETY: the buffer ends with a zero.
    unsafe { libc::prctl(libc::PR_SET_NAME, buffer.as_ptr()) };
}

/// The usable addresses of a stack, which grows from `high` down to `low`.
#[derive(Clone, Copy, Debug)]
pub struct StackBounds {
    pub low: usize,
    pub high: usize,
}

impl StackBounds {
    /// The calling thread's. For the process's first thread this reads `/proc/self/maps`.
    pub fn current() -> io::Result<Self> {
        let mut attributes = MaybeUninit::uninit();
        let (mut low, mut size) = (ptr::null_mut(), 0);
        // SAFETY: the attributes are read and destroyed only once they are initialised.
        unsafe {
            let error = libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr());
            if error != 0 {
                return Err(io::Error::from_raw_os_error(error));
            }
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
        Ok(Self { low: low as usize, high: low as usize + size })
    }
}
