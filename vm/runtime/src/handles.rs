//! Handles: references to objects that collections keep up to date.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ptr::NonNull;

use roya_gc::{Obj, Primitive, Slot};

use crate::{Class, ClassRef, Thread, vm};

const BLOCK_SLOTS: usize = 128;

/// The object whose address a register or a stack slot holds. The caller has not passed a safepoint since
/// generated code produced it.
#[inline]
pub fn obj_from_bits(bits: u64) -> Option<Obj> {
    // SAFETY: generated code passes only null and current addresses as references.
    unsafe { Obj::from_address(bits as usize) }
}

/// A non-null reference, by way of a word that collections update: a handle, an argument slot or a root slot.
/// `Option<Local>` is a JNI `jobject`.
///
/// It is valid until the [`Thread::scope`] in which it was made ends, and may be used only while running.
/// Offsets and indices are not checked.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Local(NonNull<Option<Obj>>);

// SAFETY: another thread uses a handle only while its owner is stopped.
unsafe impl Sync for Local {}

impl Local {
    /// # Safety
    /// `slot` is a root that holds an object for as long as the result is used.
    #[inline]
    pub unsafe fn from_slot(slot: *mut Option<Obj>) -> Local {
        // SAFETY: a root is not at address 0.
        Local(unsafe { NonNull::new_unchecked(slot) })
    }

    /// A view of a strong or loader slot that is not set to null or freed while the result is used.
    #[inline]
    pub fn of_root(slot: Slot) -> Option<Local> {
        slot.get().and(NonNull::new(slot.address() as usize as *mut _)).map(Local)
    }

    pub fn as_ptr(self) -> *mut Option<Obj> {
        self.0.as_ptr()
    }

    /// The object's address, good until the next safepoint.
    #[inline]
    pub fn raw(self) -> Obj {
        // SAFETY: the slot is alive and holds an object, by the type's contract.
        unsafe {
            debug_assert!(self.0.read().is_some(), "a stale handle");
            self.0.read().unwrap_unchecked()
        }
    }

    #[inline]
    pub fn class(self) -> ClassRef {
        Class::of(self.raw())
    }

    pub fn is(self, other: Local) -> bool {
        self.raw() == other.raw()
    }

    pub fn is_instance_of(self, class: ClassRef) -> bool {
        self.class().is_subtype_of(class)
    }

    #[inline]
    pub fn get<T: Primitive>(self, offset: u32) -> T {
        self.raw().get(offset as usize)
    }

    #[inline]
    pub fn set<T: Primitive>(self, offset: u32, value: T) {
        self.raw().set(offset as usize, value);
    }

    #[inline]
    pub fn get_ref(self, t: &Thread, offset: u32) -> Option<Local> {
        vm().heap.load(self.raw(), offset as usize).map(|object| t.local(object))
    }

    #[inline]
    pub fn set_ref(self, t: &Thread, offset: u32, value: Option<Local>) {
        vm().heap.store(&t.block.mutator, self.raw(), offset as usize, value.map(Local::raw));
    }

    /// An array's length.
    #[inline]
    pub fn length(self) -> usize {
        self.raw().length()
    }

    pub fn element(self, t: &Thread, index: usize) -> Option<Local> {
        vm().heap.load_element(self.raw(), index).map(|object| t.local(object))
    }

    /// Stores without a type check.
    pub fn set_element(self, t: &Thread, index: usize, value: Option<Local>) {
        vm().heap.store_element(&t.block.mutator, self.raw(), index, value.map(Local::raw));
    }

    /// A copy of a primitive array's elements.
    pub fn to_vec<T: Primitive>(self) -> Vec<T> {
        let array = self.raw();
        (0..array.length()).map(|index| array.element(index)).collect()
    }
}

/// A strong reference that any thread may use, freed when it is dropped.
pub struct Global(Slot);

impl Global {
    pub fn new(object: Local) -> Global {
        Global::of(object.raw())
    }

    pub fn of(object: Obj) -> Global {
        Global(vm().globals.allocate(Some(object)))
    }

    /// A view that is valid for as long as this is.
    pub fn local(&self) -> Local {
        Local::of_root(self.0).expect("a strong slot stays filled")
    }
}

impl Drop for Global {
    fn drop(&mut self) {
        self.0.free();
    }
}

/// A height of a thread's handle stack.
#[derive(Clone, Copy, Debug)]
pub struct HandleMark(usize);

type Block = [Cell<Option<Obj>>; BLOCK_SLOTS];

/// A thread's handles, in blocks that never move.
#[derive(Default)]
pub(crate) struct HandleStack {
    height: Cell<usize>,
    #[expect(clippy::vec_box, reason = "handles point into the blocks")]
    blocks: UnsafeCell<Vec<Box<Block>>>,
    native: RefCell<NativeFrames>,
}

/// JNI's frames of local references.
#[derive(Default)]
struct NativeFrames {
    /// The height at which each began.
    frames: Vec<HandleMark>,
    /// Empty slots, each with the number of frames that were open when C code deleted it.
    deleted: Vec<(usize, Local)>,
}

impl HandleStack {
    #[inline]
    fn slot(&self, index: usize) -> Option<&Cell<Option<Obj>>> {
        // SAFETY: only `grow` changes the list, on the owning thread, and it moves no block.
        unsafe { &*self.blocks.get() }.get(index / BLOCK_SLOTS).map(|block| &block[index % BLOCK_SLOTS])
    }

    #[cold]
    fn grow(&self) -> &Cell<Option<Obj>> {
        // SAFETY: no reference to the list itself outlives `slot`.
        let blocks = unsafe { &mut *self.blocks.get() };
        blocks.push(Box::new([const { Cell::new(None) }; BLOCK_SLOTS]));
        &blocks[blocks.len() - 1][0]
    }

    pub fn for_each(&self, mut visit: impl FnMut(*mut Option<Obj>)) {
        (0..self.height.get()).filter_map(|index| self.slot(index)).for_each(|slot| visit(slot.as_ptr()));
    }
}

impl Thread {
    #[inline]
    pub fn local(&self, object: Obj) -> Local {
        let height = self.handles.height.get();
        let slot = self.handles.slot(height).unwrap_or_else(|| self.handles.grow());
        slot.set(Some(object));
        self.handles.height.set(height + 1);
        // SAFETY: the slot is scanned until its scope ends.
        unsafe { Local::from_slot(slot.as_ptr()) }
    }

    /// Runs `work` and releases the handles that it made, none of which may be in its result.
    #[inline]
    pub fn scope<R>(&self, work: impl FnOnce() -> R) -> R {
        let mark = self.mark_handles();
        let result = work();
        self.release_handles(mark);
        result
    }

    /// A [`scope`](Thread::scope) from which one object comes out.
    pub fn scope_returning(&self, work: impl FnOnce() -> crate::Res<Option<Local>>) -> crate::Res<Option<Local>> {
        Ok(self.scope(|| work().map(|result| result.map(Local::raw)))?.map(|object| self.local(object)))
    }

    #[inline]
    pub fn mark_handles(&self) -> HandleMark {
        HandleMark(self.handles.height.get())
    }

    #[inline]
    pub fn release_handles(&self, mark: HandleMark) {
        self.handles.height.set(mark.0);
    }

    /// Opens a frame of JNI local references, and returns how many were open before.
    #[inline]
    pub fn open_native_frame(&self) -> usize {
        let frames = &mut self.handles.native.borrow_mut().frames;
        frames.push(self.mark_handles());
        frames.len() - 1
    }

    /// Closes frames until `depth` are left, without releasing their handles.
    #[inline]
    pub fn close_native_frames(&self, depth: usize) {
        let native = &mut *self.handles.native.borrow_mut();
        native.frames.truncate(depth);
        while native.deleted.pop_if(|(frame, _)| *frame > depth).is_some() {}
    }

    /// JNI's `PopLocalFrame`.
    pub fn pop_native_frame(&self) {
        let top = self.handles.native.borrow().frames.iter().copied().enumerate().next_back();
        if let Some((depth, mark)) = top {
            self.close_native_frames(depth);
            self.release_handles(mark);
        }
    }

    /// A handle for C code, in a slot that it has deleted if there is one. So a loop that deletes what it makes
    /// needs no more room, in whatever order it deletes.
    #[inline]
    pub fn native_local(&self, object: Obj) -> Local {
        let native = &mut *self.handles.native.borrow_mut();
        let depth = native.frames.len();
        let Some((_, local)) = native.deleted.pop_if(|(frame, _)| *frame == depth) else { return self.local(object) };
        // SAFETY: the slot belongs to this frame or an older one, so it is still scanned.
        unsafe { local.as_ptr().write(Some(object)) };
        local
    }

    /// JNI's `DeleteLocalRef`.
    pub fn delete_local(&self, local: Local) {
        // SAFETY: the handle is this thread's, or one of its argument slots; either may hold null.
        if unsafe { local.as_ptr().replace(None) }.is_some() {
            let native = &mut *self.handles.native.borrow_mut();
            native.deleted.push((native.frames.len(), local));
        }
    }
}
