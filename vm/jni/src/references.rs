//! `jobject`: the address of a handle, or, with a tag in its low bits, of an argument slot or a root slot.

use roya_bridges::{BORROWED_TAG, TAG_MASK};
use roya_gc::{Obj, Slot};
use roya_runtime::frames::Frame;
use roya_runtime::{Local, Method, Thread, vm};

/// The values are those of `jobjectRefType`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Null = 0,
    Local = 1,
    Global = 2,
    Weak = 3,
}

/// A reference as C code holds it. C is trusted to pass back only ones that it was given, and that are valid.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct JObject(pub(crate) usize);

impl JObject {
    pub const NULL: JObject = JObject(0);

    /// A new local reference, which C code may delete. It must be made outside any scope that ends before the return to C.
    #[inline]
    pub fn local(t: &Thread, object: Option<Obj>) -> JObject {
        JObject(object.map_or(0, |object| t.native_local(object).as_ptr() as usize))
    }

    /// A new global or weak global reference, unless there are too many.
    pub(crate) fn global(object: Option<Obj>, kind: Kind) -> Option<JObject> {
        let slots = if kind == Kind::Weak { vm().weak_globals } else { vm().globals };
        if object.is_none() {
            return Some(JObject::NULL);
        }
        slots.try_allocate(object).map(|slot| JObject(slot.full_address() | kind as usize))
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        match self.0 & TAG_MASK {
            0 if self.0 == 0 => Kind::Null,
            0 | BORROWED_TAG => Kind::Local,
            2 => Kind::Global,
            _ => Kind::Weak,
        }
    }

    /// The root slot of a global or weak global reference.
    #[inline]
    pub(crate) fn slot(self) -> Option<Slot> {
        matches!(self.kind(), Kind::Global | Kind::Weak).then_some(())?;
        // SAFETY: such a reference came from `global`, and C code may not use it after deleting it.
        unsafe { Slot::from_full_address(self.0 & !TAG_MASK) }
    }

    /// The object, good until the next safepoint. The thread must be running.
    #[inline]
    pub(crate) fn object(self) -> Option<Obj> {
        if self.0 & TAG_MASK == Kind::Weak as usize {
            return self.weak_object();
        }
        // SAFETY: without its tag a reference is null or the address of a root, which only pauses change.
        unsafe { ((self.0 & !TAG_MASK) as *const Option<Obj>).as_ref() }.copied()?
    }

    #[cold]
    fn weak_object(self) -> Option<Obj> {
        self.slot()?.get_weak()
    }

    /// Whether this thread, which must be running, may use the reference. One whose room has been reused passes.
    pub(crate) fn is_valid(self, t: &Thread) -> bool {
        let address = self.0 & !TAG_MASK;
        let lends = |frame| {
            let Frame::Native(frame) = frame else { return false };
            let method = Method::of(frame.method());
            (method.is_static() && method.holder().mirror().as_ptr() as usize == address)
                || (frame.slot(0) as usize..frame.slot(0) as usize + 8 * usize::from(method.block.arg_slots))
                    .contains(&address)
        };
        let slot = || self.slot().filter(|_| vm().heap.is_among_far_slots(address));
        match self.kind() {
            Kind::Null => true,
            Kind::Local if address == self.0 => t.has_handle(address as *const _),
            Kind::Local => t.frames().any(lends),
            Kind::Global => slot().is_some_and(|slot| slot.slot_set() == vm().globals && slot.get().is_some()),
            Kind::Weak => slot().is_some_and(|slot| slot.slot_set() == vm().weak_globals),
        }
    }

    /// JNI's `DeleteLocalRef`. The thread must be running.
    #[inline]
    pub(crate) fn delete_local(self, t: &Thread) {
        if self.0 != 0 && self.0 & TAG_MASK == 0 {
            // SAFETY: a reference without a tag is one of this thread's handles.
            unsafe { t.delete_local(self.0 as *mut _) };
        }
    }

    /// A handle that lasts as long as the current scope, whatever C code does with the reference.
    #[inline]
    pub fn resolve(self, t: &Thread) -> Option<Local> {
        self.object().map(|object| t.local(object))
    }
}
