//! What every function does at the boundary with an agent's C code.

use std::ffi::{CStr, c_char};

use roya_jni::JObject;
use roya_runtime::{Class, ClassRef, Local, Thread, Thrown, known};

/// A `jvmtiError`. Only those that are returned are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Error {
    InvalidThread = 10,
    InvalidThreadGroup = 11,
    ThreadNotSuspended = 13,
    ThreadSuspended = 14,
    ThreadNotAlive = 15,
    InvalidObject = 20,
    InvalidClass = 21,
    ClassNotPrepared = 22,
    InvalidMethod = 23,
    InvalidLocation = 24,
    InvalidField = 25,
    NoMoreFrames = 31,
    OpaqueFrame = 32,
    TypeMismatch = 34,
    InvalidSlot = 35,
    Duplicate = 40,
    NotFound = 41,
    InvalidMonitor = 50,
    NotMonitorOwner = 51,
    InvalidClassFormat = 60,
    FailsVerification = 62,
    MethodAdded = 63,
    SchemaChanged = 64,
    HierarchyChanged = 66,
    MethodDeleted = 67,
    UnsupportedVersion = 68,
    NamesDiffer = 69,
    ClassModifiersChanged = 70,
    MethodModifiersChanged = 71,
    ClassAttributeChanged = 72,
    UnsupportedOperation = 73,
    UnmodifiableClass = 79,
    NotAvailable = 98,
    MustPossessCapability = 99,
    NullPointer = 100,
    AbsentInformation = 101,
    InvalidEventType = 102,
    IllegalArgument = 103,
    NativeMethod = 104,
    OutOfMemory = 110,
    WrongPhase = 112,
    UnattachedThread = 115,
}

pub type Outcome<T = ()> = Result<T, Error>;

/// The only exceptions that the VM's own work throws here are for lack of memory.
impl From<Thrown> for Error {
    fn from(_: Thrown) -> Error {
        Thread::current().inspect(|t| t.clear_exception());
        Error::OutOfMemory
    }
}

/// Defines functions that take an `&Environment` first, return an [`Outcome`], and are called from C.
macro_rules! functions {
    ($($(#[$meta:meta])* fn $name:ident($env:pat_param $(, $argument:ident: $type:ty)* $(,)?) $body:block)+) => {$(
        $(#[$meta])*
        pub extern "C" fn $name($env: &'static $crate::environment::Environment $(, $argument: $type)*) -> u32 {
            let body = || -> $crate::call::Outcome { $body };
            body().map_or_else(|error| error as u32, |()| 0)
        }
    )+};
}
pub(crate) use functions;

/// Runs `work` in the running state, releases its handles, and runs `finish` with no safepoint in between.
fn enter<R, S>(work: impl FnOnce(&Thread) -> Outcome<R>, finish: impl FnOnce(&Thread, R) -> S) -> Outcome<S> {
    let t = Thread::current().ok_or(Error::UnattachedThread)?;
    t.control().leave_native();
    let result = t.scope(|| {
        let earlier = t.take_exception();
        let result = work(t);
        earlier.map(|exception| t.throw_object(exception));
        result
    });
    let result = result.map(|result| finish(t, result));
    t.control().enter_native();
    result
}

/// Runs `work` in the running state, and releases its handles.
pub fn running<R>(work: impl FnOnce(&Thread) -> Outcome<R>) -> Outcome<R> {
    enter(work, |_, result| result)
}

/// As [`running`], for a local reference to what `find` returns. Nothing else stays in the agent's frame, which may
/// last as long as its thread.
pub fn reference(find: impl FnOnce(&Thread) -> Outcome<Option<Local>>) -> Outcome<JObject> {
    enter(|t| Ok(find(t)?.map(Local::raw)), JObject::local)
}

/// The same for several.
pub fn references(find: impl FnOnce(&Thread) -> Outcome<Vec<Local>>) -> Outcome<Vec<JObject>> {
    enter(
        |t| Ok(find(t)?.into_iter().map(Local::raw).collect::<Vec<_>>()),
        |t, objects| objects.into_iter().map(|object| JObject::local(t, Some(object))).collect(),
    )
}

/// A place that an agent has given for a result.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn of(place: &mut T) -> Out<T> {
        Out(place)
    }

    /// A later place of an array that the agent has given.
    pub fn at(&self, index: usize) -> Out<T> {
        Out(if self.is_wanted() { self.0.wrapping_add(index) } else { self.0 })
    }

    pub fn is_wanted(&self) -> bool {
        !self.0.is_null()
    }

    pub fn set(&self, value: T) -> Outcome {
        // SAFETY: an agent passes null or a place for one `T`.
        self.is_wanted().then(|| unsafe { self.0.write(value) }).ok_or(Error::NullPointer)
    }
}

/// A copy of `values` that the agent frees with `Deallocate`.
pub fn allocate_copy<T: Copy>(values: &[T]) -> Outcome<*mut T> {
    // SAFETY: `malloc` returns null or room for the values, aligned for any type.
    unsafe {
        let copy =
            std::ptr::NonNull::new(libc::malloc(size_of_val(values).max(1)).cast::<T>()).ok_or(Error::OutOfMemory)?;
        copy.as_ptr().copy_from_nonoverlapping(values.as_ptr(), values.len());
        Ok(copy.as_ptr())
    }
}

/// Null for `None`.
pub fn allocate_text(text: Option<&[u8]>) -> Outcome<*mut u8> {
    Ok(text.map(|text| allocate_copy(&[text, &[0]].concat())).transpose()?.unwrap_or_default())
}

impl<T: Copy> Out<*mut T> {
    pub fn set_array(&self, count: &Out<i32>, values: &[T]) -> Outcome {
        count.set(values.len() as i32)?;
        self.is_wanted().then_some(()).ok_or(Error::NullPointer)?;
        self.set(allocate_copy(values)?)
    }
}

impl Out<*mut u8> {
    /// Texts are optional results: with no place for one, nothing is done.
    pub fn set_text(&self, text: Option<&[u8]>) -> Outcome {
        if !self.is_wanted() {
            return Ok(());
        }
        self.set(allocate_text(text)?)
    }
}

/// A string that an agent has given.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn bytes(&self) -> Outcome<&[u8]> {
        // SAFETY: an agent passes null or a terminated string that lasts for the call.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes()).ok_or(Error::NullPointer)
    }
}

/// An array that an agent has given.
#[repr(transparent)]
pub struct Items<T>(*const T);

impl<T> Items<T> {
    pub fn get(&self, count: i32) -> Outcome<&[T]> {
        let count = usize::try_from(count).map_err(|_| Error::IllegalArgument)?;
        // SAFETY: an agent passes null or this many items, which last for the call.
        (!self.0.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, count) }).ok_or(Error::NullPointer)
    }
}

pub fn class_of(t: &Thread, class: JObject) -> Outcome<ClassRef> {
    class.resolve(t).filter(|object| object.class() == known().class).map(Class::of_mirror).ok_or(Error::InvalidClass)
}

/// A handle for a class, which may have been found by a path that marking does not trace.
pub fn mirror_of(t: &Thread, class: ClassRef) -> Option<Local> {
    class.mirror_slot().get_weak().map(|mirror| t.local(mirror))
}
