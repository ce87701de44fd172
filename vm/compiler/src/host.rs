//! What the compiler asks of the VM.
//!
//! A host serves one compilation. It never runs Java code or loads a class: it answers `None` for what would need
//! that, or would throw, and the code then deoptimises there with [`Reason::Unresolved`].

use std::sync::Arc;

use crate::ir::{Kind, Reason, Target};
use crate::profile::Profile;

/// No smaller constant comes near an address of metadata, even as a scaled index.
pub const LARGE_NUMBER: u64 = 1 << 20;

/// The address of a class's hub.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ClassId(pub u32);

/// The address of a method's block.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct MethodId(pub u32);

/// An object that the host keeps alive for the compilation. Two ids are equal exactly if their objects are the same.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct ObjectId(pub u32);

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Constant {
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Null,
    Object(ObjectId),
}

/// An entry of a method's exception table.
#[derive(Clone, Copy, Debug)]
pub struct Handler {
    pub start: u16,
    pub end: u16,
    pub handler: u16,
    /// A constant-pool index, or 0 to catch everything.
    pub catch_type: u16,
}

/// What annotations and the user's commands say about inlining a method.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum InlineHint {
    Default,
    /// `@ForceInline`, and compiled lambda forms.
    Always,
    /// `@DontInline`, `dontinline` and `exclude`, and methods whose class is not linked yet.
    Never,
}

#[derive(Clone, Copy, Debug)]
pub struct MethodInfo<'a> {
    pub holder: ClassId,
    pub name: &'a [u8],
    pub descriptor: &'a [u8],
    /// The class file's access flags.
    pub flags: u16,
    /// The class file's bytecode, not the interpreter's copy. Empty for a native or abstract method.
    pub code: &'a [u8],
    pub max_locals: u16,
    pub max_stack: u16,
    pub inline: InlineHint,
    /// Whether `Thread.currentThread` may give different results within it.
    pub changes_current_thread: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct ClassInfo<'a> {
    /// The internal name, such as `java/lang/String`.
    pub name: &'a [u8],
    /// The class file's access flags.
    pub flags: u16,
    /// Whether the boot loader defined it. Only such classes have intrinsics.
    pub is_boot: bool,
    pub is_initialized: bool,
    /// `Object` for an interface or an array.
    pub superclass: Option<ClassId>,
    /// The kind of the elements, if it is an array.
    pub element: Option<Kind>,
    /// The class of the elements, if it is an array of references.
    pub component: Option<ClassId>,
    /// The size of an instance in bytes, or `None` if only the VM may allocate one (it is abstract or very large).
    pub instance_size: Option<u32>,
    /// Whether `Object`'s constructor and `clone` must register an instance for finalization.
    pub is_finalizable: bool,
    /// Whether instances have fields of the VM's own, which [`Host::field_at`] does not find.
    pub has_hidden_fields: bool,
    /// Whether it is a `java.lang.ref.Reference`.
    pub is_reference: bool,
}

/// When a field's present value may be taken for a constant.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Constancy {
    Mutable,
    /// `static final` (but not `System.in`, `out` or `err`) once the class is initialised, and the final instance
    /// fields that reflection cannot change: those of hidden classes, records, boxes, `String` and `java.lang.invoke`.
    Final,
    /// `@Stable`: once it is not zero, and so are the elements of an array in it.
    Stable,
}

#[derive(Clone, Copy, Debug)]
pub struct FieldInfo {
    pub holder: ClassId,
    /// Bytes from the start of the instance or, for a static field, of the holder's mirror.
    pub offset: u32,
    pub kind: Kind,
    pub is_volatile: bool,
    pub constancy: Constancy,
    /// The declared class of a reference, if the holder's loader has already loaded it.
    pub class: Option<ClassId>,
}

/// A linked call site.
#[derive(Clone, Copy, Debug)]
pub struct CallSite {
    /// The resolved method, or the selected one for `invokespecial`. For `invokedynamic` and the signature-polymorphic
    /// methods that the JDK links it is the static adapter; for `invokeBasic` and `linkTo*` it is a method of
    /// `MethodHandle` with that name and a descriptor that fits the site's slots.
    pub method: MethodId,
    /// `Direct(method)` if the receiver's class does not matter.
    pub target: Target,
    /// An argument to pass after the site's own.
    pub appendix: Option<ObjectId>,
    /// The class that the site names. An interface call checks its receiver against it.
    pub class: ClassId,
}

/// C functions that the compiler calls on its own account.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Helper {
    /// `fn(f32, f32) -> f32`, as `frem`.
    FloatRemainder,
    /// `fn(f64, f64) -> f64`, as `drem`.
    DoubleRemainder,
    /// `fn(from: object, from_offset: usize, to: object, to_offset: usize, bytes: usize)`: copies primitive elements,
    /// each of them atomically. The ranges may overlap.
    CopyPrimitives,
    /// As `CopyPrimitives`, for references that need no type check, with the collector's barriers. The thread's
    /// block is a sixth argument.
    CopyReferences,
    /// `fn(object, thread) -> i32`: the identity hash, or 0 if that needs a call that may stop.
    IdentityHash,
    /// `fn(hub) -> i32`, as `Class.getModifiers`. It fills in the hub's copy.
    ClassModifiers,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum KnownClass {
    Object,
    String,
    Class,
    Throwable,
    NullPointerException,
    ArrayIndexOutOfBoundsException,
    ArithmeticException,
    ClassCastException,
    ArrayStoreException,
    NegativeArraySizeException,
    /// An array of a primitive kind, or `Object[]`.
    Array(Kind),
}

/// Where the VM keeps what compiled code reads, and what the processor can do. Offsets are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    /// 2 for narrow references and 3 for wide ones.
    pub log_reference_size: u8,
    pub array_length: i32,
    pub array_elements: i32,
    /// In a hub: the 32-bit address of the root slot that holds the class's mirror.
    pub hub_mirror_slot: i32,
    /// In the hub of an array of references: the 32-bit hub of its elements.
    pub hub_component: i32,
    /// In a hub: the 32-bit hub of arrays of this class, or 0 while there is none.
    pub hub_array: i32,
    /// In a hub: 32 bits that are not zero once the class is initialised.
    pub hub_initialized: i32,
    /// In a hub: the 32-bit hub of the superclass, or 0 for `Object`, interfaces and primitive types.
    pub hub_superclass: i32,
    /// In a hub: one more than the class's modifiers in 32 bits, or 0 until [`Helper::ClassModifiers`] has run.
    pub hub_modifiers: i32,
    /// In a hub: 32 bits of flags, of which five follow.
    pub hub_flags: i32,
    pub interface_flag: u32,
    pub array_flag: u32,
    pub primitive_flag: u32,
    pub hidden_flag: u32,
    pub finalizable_flag: u32,
    /// In a mirror: the 32-bit hub of its class or primitive type.
    pub mirror_hub: i32,
    /// In a `Reference`.
    pub referent: i32,
    /// In an object: the 32-bit lock word. If `word & hash_mask == hash_tag`, the identity hash is
    /// `word >>> hash_shift`.
    pub lock_word: i32,
    pub hash_mask: u32,
    pub hash_tag: u32,
    pub hash_shift: u8,
    /// Whether the back end has `FusedMultiplyAdd`, `Floor`, `Ceil`, `Rint` and the bit counts.
    pub has_modern_scalar_ops: bool,
    /// The back end has vectors up to this size.
    pub widest_vector: Option<crate::ir::Width>,
}

/// The VM, as one compilation sees it. A constant-pool `index` belongs to the class of `method`.
pub trait Host {
    fn layout(&self) -> Layout;
    fn method(&self, method: MethodId) -> MethodInfo<'_>;
    fn handlers(&self, method: MethodId) -> Vec<Handler>;
    fn is_debuggable(&self) -> bool {
        false
    }
    /// The locals that a debugger may ask for, each with the bytecodes at which frame states must keep it.
    fn watched_locals(&self, _method: MethodId) -> Vec<(std::ops::Range<u32>, u16)> {
        Vec::new()
    }
    /// What a watched local holds, for one that the bytecode never reads again.
    fn watched_kind(&self, _method: MethodId, _bci: u32, _local: usize) -> Option<Kind> {
        None
    }
    fn class(&self, class: ClassId) -> ClassInfo<'_>;
    fn known_class(&self, class: KnownClass) -> ClassId;
    fn is_subtype(&self, class: ClassId, of: ClassId) -> bool;
    /// The class of arrays of `component`.
    fn array_class(&self, component: ClassId) -> Option<ClassId>;

    /// What `ldc` pushes.
    fn resolve_constant(&self, method: MethodId, index: u16) -> Option<Constant>;
    fn resolve_class(&self, method: MethodId, index: u16) -> Option<ClassId>;
    /// The field that an instruction with this opcode accesses.
    fn resolve_field(&self, method: MethodId, index: u16, opcode: u8) -> Option<FieldInfo>;
    /// The call that the invoke instruction at `bci` makes.
    fn resolve_call(&self, method: MethodId, bci: u32, index: u16, opcode: u8) -> Option<CallSite>;
    /// The class with this internal name, if the loader of `method` has already loaded it.
    fn loaded_class(&self, method: MethodId, name: &[u8]) -> Option<ClassId>;
    /// The instance or static field with this name, of `class` or of a superclass.
    fn field_named(&self, class: ClassId, name: &[u8]) -> Option<FieldInfo>;
    /// The instance field of `class` or of a superclass that starts at `offset`.
    fn field_at(&self, class: ClassId, offset: u32) -> Option<FieldInfo>;

    /// The method that a virtual or interface call of `method` runs on an instance of exactly `receiver`.
    fn select_method(&self, receiver: ClassId, method: MethodId) -> Option<MethodId>;
    /// The one method that such a call can run on any loaded subtype of `receiver`, which may be an interface. The
    /// host records an answer as an assumption of the code.
    fn assume_unique_method(&self, receiver: ClassId, method: MethodId) -> Option<MethodId>;
    /// The one instantiable class among the loaded subtypes of `class` (itself included), recorded likewise.
    fn assume_unique_class(&self, class: ClassId) -> Option<ClassId>;
    /// The target of a `CallSite` object, recorded likewise.
    fn assume_call_site_target(&self, call_site: ObjectId) -> Option<ObjectId>;
    /// The method that `invokeBasic` runs on a method handle: `form.vmentry`.
    fn method_handle_entry(&self, handle: ObjectId) -> Option<MethodId>;
    /// The call that `linkTo*` makes for a `MemberName`: `Direct` unless `dispatched` and the method can be overridden.
    fn member_target(&self, member: ObjectId, dispatched: bool) -> Option<CallSite>;

    fn mirror(&self, class: ClassId) -> ObjectId;
    /// The class that an object is the mirror of; `None` for a primitive type and for any other object.
    fn mirrored_class(&self, object: ObjectId) -> Option<ClassId>;
    fn class_of(&self, object: ObjectId) -> ClassId;
    /// The present value at an offset in an object: a field, an array's length or an element.
    fn read(&self, object: ObjectId, offset: u32, kind: Kind) -> Constant;
    /// The address of a root slot that holds the object for as long as the code lives.
    fn object_slot(&self, object: ObjectId) -> u32;

    fn helper(&self, helper: Helper) -> usize;
    /// Told each constant of at least [`LARGE_NUMBER`] in magnitude that is not an address, so that the two can be told
    /// apart in the finished code.
    fn note_number(&self, _bits: i64) {}

    /// Whether code was ever thrown away for deoptimising at this bytecode for this reason.
    fn has_trapped(&self, method: MethodId, bci: u32, reason: Reason) -> bool;
    /// The address of `words` zeroed 32-bit counters, which live as long as the profile being made.
    fn allocate_counters(&self, words: u32) -> u32;
    fn read_counter(&self, address: u32) -> u32;
    /// The class of a hub address found in a type cell, unless it has been unloaded.
    fn profiled_class(&self, hub: u32) -> Option<ClassId>;
    /// The profile of the method's latest tier-1 compilation.
    fn profile(&self, method: MethodId) -> Option<Arc<Profile>>;
    /// The size in bytes of the method's tier-2 code, or 0 if it has none.
    fn optimized_size(&self, method: MethodId) -> u32;
}
