//! The runtime's functions and the facts about the JDK that generated code is handed.

use crate::ThreadBlock;

/// A call that may reach a safepoint, and may leave an exception in `pending_exception`. Object arguments
/// and results are full addresses, which nobody updates: the caller must keep its own copies where
/// a collection finds them. `u32` and `i32` arguments may have garbage in their upper halves.
pub type VmEntry = extern "C" fn(thread: &ThreadBlock, a: u64, b: u64, c: u64) -> u64;

/// A call that neither reaches a safepoint nor throws.
pub type LeafEntry = extern "C" fn(a: u64, b: u64) -> u64;

/// An exception that the VM raises by itself, with the operands that [`Entries::raise`] takes for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Fault {
    NullPointer,
    DivideByZero,
    /// The index and the array's length.
    ArrayIndex,
    /// The object and the target's hub.
    ClassCast,
    /// The object.
    ArrayStore,
    /// The length.
    NegativeArraySize,
    /// The receiver and the interface's hub.
    ReceiverCheck,
    IllegalMonitorState,
}

/// Entries that say "the frame" may be called by the interpreter alone, with its position saved.
#[derive(Clone, Copy)]
pub struct Entries {
    /// Leaf, `(method) -> entry`: makes the interpreter's code for a method's first call, and sets its entry.
    pub prepare: LeafEntry,
    /// Leaf, `(hub, target hub) -> 0 or 1`, after a miss in the cache.
    pub is_subtype: LeafEntry,
    /// Leaf, `(hub, interface method) -> method`, after a miss in the cache. If selection fails, the method
    /// is one that throws.
    pub select_interface_method: LeafEntry,

    /// `() -> opcode`: resolves and quickens the frame's instruction.
    pub resolve: VmEntry,
    /// `(exception) -> bci`: finds the frame's handler, and leaves the exception (perhaps another one) in
    /// `extra_args[0]`. With no handler it releases the frame's locks and throws. The frame's operand
    /// stack is ignored from the start of the call.
    pub find_handler: VmEntry,
    /// `(is_back_edge) -> OSR entry or 0`: the frame's method has counted down. It is called at bci 0, once the
    /// method's own lock is held, or at the target of a back edge. With an entry, the frame's locals and
    /// then its locked objects are in `transfer`, and the locks are off the lock stack.
    pub hot_method: VmEntry,
    /// `(object)`: makes room on the lock stack, locks the object and pushes it.
    pub frame_lock: VmEntry,
    /// `(object)`: unlocks the object and takes it out of the frame's part of the lock stack, or throws.
    pub frame_unlock: VmEntry,
    /// `()`: the frame is about to return with locks on the lock stack. Releases them, and throws unless that
    /// was exactly the method's own lock. The result must still be on the operand stack.
    pub frame_release: VmEntry,

    /// `(Fault, b, c)`: always throws.
    pub raise: VmEntry,
    /// `(method) -> result`: there is no room for the method's frame, so its caller is the top frame, and its arguments
    /// are in `extra_args`. It throws, or calls the method with more stack.
    pub overflow: VmEntry,
    /// `(object)`: `Object`'s constructor has met an object with a finalizer (JLS 12.6.1).
    pub register_finalizer: VmEntry,
    /// `()`: the poll word is set.
    pub poll: VmEntry,
    /// `(hub) -> object`.
    pub new_instance: VmEntry,
    /// `(array hub, length) -> array`.
    pub new_array: VmEntry,
    /// `(array hub, dimensions) -> array`, with the lengths, outermost first, in `extra_args[0..dimensions]`.
    pub new_multi_array: VmEntry,
    /// `(object)`: the slow path of locking, for compiled code. It never throws.
    pub lock: VmEntry,
    /// `(object)`: the slow path of unlocking, for compiled code.
    pub unlock: VmEntry,
}

/// Offsets of fields in the JDK's classes. They are known only once those classes are loaded, which
/// is before any code is generated.
#[derive(Clone, Copy, Debug, Default)]
pub struct JdkLayout {
    /// `MethodHandle.form`, a reference.
    pub handle_form: u32,
    /// `LambdaForm.vmentry`, a reference to a `MemberName`.
    pub form_vmentry: u32,
    /// A `MemberName`'s hidden `u32`: its method. `linkToVirtual` goes through that method's `vtable_offset`
    /// if it has one, and else, like `linkToInterface`, through the receiver's cache, each after a null check on the receiver.
    pub member_target: u32,
    /// A `Class` object's hidden `u32`: its hub. Primitive types have hubs too.
    pub mirror_hub: u32,
    /// `Reference.referent`.
    pub referent: u32,
}
