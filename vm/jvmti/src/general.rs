//! Functions about the VM as a whole.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use parking_lot::Mutex;
use roya_gc::Cause;
use roya_jni::JObject;
use roya_runtime::{Thread, known, strings, vm};

use crate::call::{Error, Out, Outcome, Text, functions, running};
use crate::environment::newest_version;
use crate::events::{current_phase, require_live};

/// What agents have added to the system class loader's path before there was such a loader.
static EARLY_SEARCH_PATHS: Mutex<Vec<Vec<u8>>> = Mutex::new(Vec::new());

/// Gives those paths to the loader.
pub fn extend_system_search(t: &Thread) -> Outcome {
    let paths = std::mem::take(&mut *EARLY_SEARCH_PATHS.lock());
    paths.iter().try_for_each(|path| append_to_system_search(t, path))
}

fn append_to_system_search(t: &Thread, path: &[u8]) -> Outcome {
    let path = strings::from_mutf8(t, path)?;
    let loader = t.invoke_static(known().class_loader, "getSystemClassLoader", "()Ljava/lang/ClassLoader;", &[])?;
    let added = t.invoke("appendToClassPathForInstrumentation", "(Ljava/lang/String;)V", &[loader, path.into()]);
    t.clear_exception();
    added.map(drop).map_err(|_| Error::NotAvailable)
}

functions! {
    fn version(_, result: Out<i32>) {
        result.set(newest_version())
    }

    fn phase(_, result: Out<i32>) {
        result.set(current_phase())
    }

    fn allocate(_, size: i64, result: Out<*mut libc::c_void>) {
        let size = usize::try_from(size).map_err(|_| Error::IllegalArgument)?;
        result.set(std::ptr::null_mut())?;
        if size == 0 {
            return Ok(());
        }
        // SAFETY: `malloc` has no preconditions.
        result.set(Some(unsafe { libc::malloc(size) }).filter(|memory| !memory.is_null()).ok_or(Error::OutOfMemory)?)
    }

    fn deallocate(_, memory: usize) {
        // SAFETY: the agent passes null or what it was given, once.
        unsafe { libc::free(memory as *mut _) };
        Ok(())
    }

    fn available_processors(_, result: Out<i32>) {
        result.set(roya_runtime::heap::processors() as i32)
    }

    fn system_property(_, name: Text, result: Out<*mut u8>) {
        let name = name.bytes()?;
        let (_, value) = roya_jdk::vm_properties().into_iter().rfind(|(own, _)| own.as_bytes() == name).ok_or(Error::NotAvailable)?;
        result.set_text(Some(&roya_classfile::mutf8::from_str(&value)))
    }

    fn time(_, result: Out<i64>) {
        result.set(roya_log::uptime().as_nanos() as i64)
    }

    fn force_collection(_) {
        require_live()?;
        running(|_| {
            vm().heap.collect(Cause::Jvmti);
            Ok(())
        })
    }

    fn object_size(_, object: JObject, result: Out<i64>) {
        running(|t| result.set(object.resolve(t).ok_or(Error::InvalidObject)?.raw().size() as i64))
    }

    fn object_hash(_, object: JObject, result: Out<i32>) {
        running(|t| result.set(t.identity_hash(object.resolve(t).ok_or(Error::InvalidObject)?)))
    }

    fn add_to_boot_search(_, path: Text) {
        vm().boot_path.append(OsStr::from_bytes(path.bytes()?));
        Ok(())
    }

    fn add_to_system_search(_, path: Text) {
        let path = path.bytes()?;
        if current_phase() == crate::events::phase::ON_LOAD {
            EARLY_SEARCH_PATHS.lock().push(path.to_vec());
            return Ok(());
        }
        require_live().and_then(|()| running(|t| append_to_system_search(t, path)))
    }
}
