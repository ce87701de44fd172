//! Handles: references to objects that collections keep up to date.

use std::cell::{Cell, UnsafeCell};
use std::mem::offset_of;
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
        slot.get().and(NonNull::new(slot.full_address() as *mut _)).map(Local)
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

    /// All elements of an array of references.
    pub fn elements(self, t: &Thread) -> impl ExactSizeIterator<Item = Option<Local>> {
        (0..self.length()).map(move |index| self.element(t, index))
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
pub struct HandleMark(u32);

#[repr(C)]
struct Handle {
    object: Cell<Option<Obj>>,
    /// The stack's height when this is its top.
    height: u32,
    /// In a deleted handle, the one deleted before it. At the bottom of a local frame, a word of the outer frame.
    link: Cell<u32>,
}

type Block = [Handle; BLOCK_SLOTS];

/// A thread's handles, in blocks that never move. A handle is named by its height, and 0 names none.
#[derive(Default)]
pub(crate) struct HandleStack {
    height: Cell<u32>,
    /// The last handle that C code has deleted in the current frame of JNI local references.
    deleted: Cell<u32>,
    /// The last handle below that frame, if `PushLocalFrame` opened it.
    frame: Cell<u32>,
    #[expect(clippy::vec_box, reason = "handles point into the blocks")]
    blocks: UnsafeCell<Vec<Box<Block>>>,
}

/// What [`Thread::open_native_frame`] has set aside.
pub struct OuterFrame {
    deleted: u32,
    frame: u32,
}

impl HandleStack {
    #[inline]
    fn at(&self, height: u32) -> Option<&Handle> {
        let index = height.wrapping_sub(1) as usize;
        // SAFETY: only `grow` changes the list, on the owning thread, and it moves no block.
        unsafe { &*self.blocks.get() }.get(index / BLOCK_SLOTS).map(|block| &block[index % BLOCK_SLOTS])
    }

    #[cold]
    fn grow(&self) -> &Handle {
        // SAFETY: no reference to the list itself outlives `at`.
        let blocks = unsafe { &mut *self.blocks.get() };
        let below = blocks.len() * BLOCK_SLOTS;
        let handle = |index| Handle { object: Cell::new(None), height: (below + index + 1) as u32, link: Cell::new(0) };
        blocks.push(Box::new(std::array::from_fn(handle)));
        &blocks[blocks.len() - 1][0]
    }

    #[inline]
    fn push(&self, object: Option<Obj>) -> &Handle {
        let height = self.height.get() + 1;
        let handle = self.at(height).unwrap_or_else(|| self.grow());
        handle.object.set(object);
        self.height.set(height);
        handle
    }

    pub fn for_each(&self, mut visit: impl FnMut(*mut Option<Obj>)) {
        (0..self.height.get()).filter_map(|below| self.at(below + 1)).for_each(|handle| visit(handle.object.as_ptr()));
    }
}

impl Handle {
    #[inline]
    fn local(&self) -> Local {
        // SAFETY: the handle is scanned until its scope ends.
        unsafe { Local::from_slot(std::ptr::from_ref(self).cast_mut().cast()) }
    }
}

impl Thread {
    /// The offsets of three 32-bit words that a stub restores after calling C, which releases that code's handles.
    /// Clearing all but the first opens a frame of local references.
    pub const HANDLE_STATE: [usize; 3] =
        [offset_of!(Thread, handles.height), offset_of!(Thread, handles.deleted), offset_of!(Thread, handles.frame)];

    #[inline]
    pub fn local(&self, object: Obj) -> Local {
        self.handles.push(Some(object)).local()
    }

    /// Runs `work` and releases the handles that it made, none of which may be in its result.
    #[inline]
    pub fn scope<R>(&self, work: impl FnOnce() -> R) -> R {
        let mark = self.mark_handles();
        let result = work();
        self.release_handles(mark);
        result
    }

    #[inline]
    pub fn mark_handles(&self) -> HandleMark {
        HandleMark(self.handles.height.get())
    }

    #[inline]
    pub fn release_handles(&self, mark: HandleMark) {
        self.handles.height.set(mark.0);
    }

    /// Opens the frame of local references in which C code starts.
    #[inline]
    pub fn open_native_frame(&self) -> OuterFrame {
        OuterFrame { deleted: self.handles.deleted.take(), frame: self.handles.frame.take() }
    }

    /// Closes that frame and any that C code has left open, without releasing their handles.
    #[inline]
    pub fn close_native_frame(&self, outer: OuterFrame) {
        self.handles.deleted.set(outer.deleted);
        self.handles.frame.set(outer.frame);
    }

    /// JNI's `PushLocalFrame`.
    pub fn push_native_frame(&self) {
        let OuterFrame { deleted, frame } = self.open_native_frame();
        [deleted, frame].into_iter().for_each(|word| self.handles.push(None).link.set(word));
        self.handles.frame.set(self.handles.height.get());
    }

    /// JNI's `PopLocalFrame`. It does nothing unless there was a push.
    pub fn pop_native_frame(&self) {
        let stack = &self.handles;
        let Some(height) = stack.frame.get().checked_sub(2) else { return };
        let [deleted, frame] = [1, 2].map(|above| stack.at(height + above).expect("it was pushed").link.get());
        self.close_native_frame(OuterFrame { deleted, frame });
        stack.height.set(height);
    }

    /// A handle for C code, one that it has deleted if there is one. So a loop that deletes what it makes
    /// needs no more room, in whatever order it deletes.
    #[inline]
    pub fn native_local(&self, object: Obj) -> Local {
        let Some(handle) = self.handles.at(self.handles.deleted.get()) else { return self.local(object) };
        self.handles.deleted.set(handle.link.get());
        handle.object.set(Some(object));
        handle.local()
    }

    /// Whether that is the address of a handle that is in use. For any address.
    pub fn has_handle(&self, address: *const Option<Obj>) -> bool {
        // SAFETY: only `grow` changes the list, on the owning thread.
        let mut blocks = unsafe { &*self.handles.blocks.get() }.iter().rev();
        let handle = blocks
            .find_map(|block| block.get(address.addr().wrapping_sub(block.as_ptr().addr()) / size_of::<Handle>()));
        handle.is_some_and(|handle| handle.height <= self.handles.height.get() && handle.object.get().is_some())
    }

    /// JNI's `DeleteLocalRef`. It ignores a handle that has been deleted or released.
    ///
    /// # Safety
    /// `handle` came from this thread's [`local`](Thread::local) or [`native_local`](Thread::native_local).
    #[inline]
    pub unsafe fn delete_local(&self, handle: *mut Option<Obj>) {
        // SAFETY: the object is a handle's first field, and blocks last as long as the thread.
        let handle = unsafe { &*handle.cast::<Handle>() };
        if handle.height <= self.handles.height.get() && handle.object.take().is_some() {
            handle.link.set(self.handles.deleted.replace(handle.height));
        }
    }
}
