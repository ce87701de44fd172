//! The operations of the IR. `[a, b]` in a comment lists a node's arguments.

use super::{Cond, Lanes, Reason, Width};
use crate::host::{ClassId, MethodId, ObjectId};

/// The type of a value. Only the low half of an `Int` has meaning; metadata addresses are `Int`s.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Type {
    Void,
    Int,
    Long,
    Float,
    Double,
    /// A full-width heap address or null, which the collector must know about.
    Ref,
    /// 256 bits of lanes. Never live across a call or a node that has a state.
    Vector,
}

impl Type {
    /// How many JVM slots a value takes.
    pub fn slots(self) -> usize {
        match self {
            Type::Void => 0,
            Type::Long | Type::Double => 2,
            _ => 1,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::Float | Type::Double)
    }
}

/// How a value is held in memory. Loads extend: `Boolean` and `Char` with zeros, `Byte` and `Short` with the sign.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Kind {
    Boolean,
    Byte,
    Char,
    Short,
    Int,
    Long,
    Float,
    Double,
    /// A heap reference in the heap's encoding: loads decode it and stores encode it.
    Ref,
}

impl Kind {
    pub fn ty(self) -> Type {
        match self {
            Kind::Long => Type::Long,
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::Ref => Type::Ref,
            _ => Type::Int,
        }
    }

    /// The base-2 logarithm of the size in bytes, given that of a reference.
    pub fn log_size(self, reference: u8) -> u8 {
        match self {
            Kind::Boolean | Kind::Byte => 0,
            Kind::Char | Kind::Short => 1,
            Kind::Int | Kind::Float => 2,
            Kind::Long | Kind::Double => 3,
            Kind::Ref => reference,
        }
    }
}

/// `[a, b]`, with Java's meaning at the node's type.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// An integer divisor is known not to be zero, but `MIN / -1` must still be handled. Division by a constant has
    /// already become multiplication.
    Div,
    /// Integers only, as `Div`.
    Rem,
    And,
    Or,
    Xor,
    /// The count of a shift or rotation is an `Int`, taken modulo the width.
    Shl,
    Shr,
    Ushr,
    RotateLeft,
    /// The high half of a signed 128-bit product. `Long` only.
    MulHigh,
    /// `a < b ? a : b` and `a > b ? a : b`. On floats, unlike `Math`'s, they give `b` for a NaN or two zeros.
    Min,
    Max,
    /// `Math.min` and `Math.max` of floats, for operands that are seldom equal.
    Least,
    Greatest,
}

/// `[a]`. The node's type is that of the result; conversions take their source type from the argument.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Unary {
    Neg,
    /// Floats only.
    Abs,
    Sqrt,
    /// Rounding of a float to a whole number.
    Floor,
    Ceil,
    Rint,
    /// Any of `i2l`, `l2i`, `i2f`, `f2i`, `d2f` and the like, with Java's saturation and NaN rules.
    Convert,
    /// `Int` to `Long`, filling with zeros.
    ZeroExtend,
    /// The same bits at another type: `Int` and `Float`, `Long` and `Double`. Of a `Ref`, its present address.
    Reinterpret,
    ToByte,
    ToShort,
    ToChar,
    /// Bit counts of an `Int` or a `Long`; the result is an `Int`, and the width for a zero argument.
    LeadingZeros,
    TrailingZeros,
    BitCount,
    ReverseBytes,
}

/// The part of memory that an access touches. Different locations never overlap, except that `Any` overlaps all.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Location {
    /// A field at the access's offset, of an instance or of a mirror.
    Field,
    /// An array element of the access's kind. A reference store marks the card of the element itself.
    Element,
    /// Never changes once it can be read: array lengths and class metadata.
    Immutable,
    /// `Unsafe` and VM state. A `Ref` base may be null, which makes the index an absolute address.
    Any,
}

/// What an access or a fence orders. The optimiser honours each; the back end adds what the processor needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Order {
    Plain,
    /// Acquire for a load and release for a store.
    Ordered,
    /// Sequentially consistent: a store is followed by a store-load fence.
    Volatile,
}

/// Which collector barrier an access to a `Kind::Ref` needs.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Barrier {
    /// What the collector asks for on an ordinary field or element.
    Normal,
    /// A store to an object made by `New` or `NewArray`, or to a phi of such, with no safepoint since.
    Initializing,
    /// A load of `Reference.referent`, which a concurrent marker must be told of.
    Referent,
}

/// The address `base + (index << scale) + offset`.
///
/// The base is a `Ref`, a `Long` address or an `Int` metadata address. The index is optional, and is a `Long` or a
/// non-negative `Int`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Access {
    pub kind: Kind,
    pub location: Location,
    pub order: Order,
    pub barrier: Barrier,
    pub scale: u8,
    pub offset: i32,
    /// For a field: the class that declares it, plus one if it is static. That tells it from others at this offset.
    pub holder: u32,
    /// For a field: whether no call can change it.
    pub is_final: bool,
}

impl Access {
    /// The class that declares an instance field.
    pub fn declaring_class(self) -> Option<ClassId> {
        (self.location == Location::Field && self.holder != 0 && self.holder.is_multiple_of(2))
            .then_some(ClassId(self.holder))
    }

    pub fn new(kind: Kind, location: Location, offset: i32) -> Access {
        Access {
            kind,
            location,
            order: Order::Plain,
            barrier: Barrier::Normal,
            scale: 0,
            offset,
            holder: 0,
            is_final: false,
        }
    }
}

/// A sequentially consistent update of an `Int`, `Long` or `Ref` (not `Add`) at `base + index`; the index is a `Long`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Atomic {
    /// `[base, index, expected, new]`, giving 1 on success and 0 on failure.
    CompareAndSet,
    /// `[base, index, expected, new]`, giving the value found.
    CompareAndExchange,
    /// `[base, index, new]`, giving the old value.
    Exchange,
    /// `[base, index, delta]`, giving the old value.
    Add,
}

/// A VM function that may stop at a safepoint, run Java code and throw.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Runtime {
    /// `[hub]`: initialises the class, or returns at once in the thread that is doing so.
    InitializeClass,
    /// `[hub]`: allocates an instance that `New` cannot.
    NewInstance,
    /// `[hub, lengths]`: `multianewarray`, with the lengths in an `int[]`.
    NewMultiArray,
    /// `[]`. This and those below *return* a new exception, with its message and the state's stack trace.
    NullPointerException,
    /// `[index, length]`
    IndexOutOfBoundsException,
    /// `[]`
    ArithmeticException,
    /// `[the object's hub, the target hub]`
    ClassCastException,
    /// `[the value's hub]`
    ArrayStoreException,
    /// `[length]`
    NegativeArraySizeException,
}

/// What a call calls. Java targets take the arguments in order, receiver first and known not to be null.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Target {
    Direct(MethodId),
    /// The method whose address is at this byte offset in the receiver's hub.
    Virtual {
        offset: u32,
    },
    /// The receiver's implementation of an interface method, found under `key` in its hub's cache.
    Interface {
        key: u32,
    },
    Runtime(Runtime),
}

/// What happens when a call throws.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum OnThrow {
    /// The frame has no handler and no lock: it returns the exception to its caller.
    Unwind,
    /// The frame is deoptimised at the call's state with the exception pending, for [`Reason::Exception`].
    Deoptimize,
    /// The call is the last node of its block, whose terminator is [`Op::Catch`].
    Catch,
}

/// The memory that a leaf function touches.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum LeafEffect {
    /// The result depends on the arguments alone.
    Pure,
    Reads,
    /// It may write the elements of any array, and no field.
    WritesArrays,
    Writes,
}

/// Where a [`Op::Tick`] stands.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum TickKind {
    Entry,
    /// At a loop header. The VM may deoptimise the frame there in order to enter tier-2 code for the loop.
    Loop,
}

/// An operation. Those marked *state* carry a [`FrameState`](super::FrameState); no other does.
///
/// If the slow path of a node with a state throws (`OutOfMemoryError`, an asynchronous exception), the frame is
/// deoptimised at that state with the exception pending.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Op {
    /// The bits of a constant; an `Int` is sign-extended, a `Float` zero-extended, and a `Ref` is null.
    /// Constants belong to no block.
    Const(i64),
    /// A constant object, held in the root slot [`Graph::object_slot`](super::Graph::object_slot). In no block.
    Object(ObjectId),
    /// An object that was never allocated. It is in no block and occurs only in states, which describe it.
    Virtual,
    /// The argument in this JVM slot. Parameters open the entry block.
    Parameter(u16),
    /// Word `n` of the thread's transfer buffer on entry to OSR code: the locals, then the locked objects from the
    /// outermost. These open the entry block.
    OsrValue(u32),
    /// One argument for each predecessor, in their order.
    Phi,

    Binary(Binary),
    Unary(Unary),
    /// `[a, b, c]`: `a * b + c` with one rounding.
    FusedMultiplyAdd,
    /// `[a, b]`: -1, 0 or 1, as `lcmp` and `fcmpl`; `unordered` is the result for NaN.
    Compare {
        unordered: i8,
    },
    /// `[a, b, x, y]`: `x` if `a cond b`, else `y`. `x` and `y` are not floats.
    Select(Cond),
    Vector(Lanes, Kind, Width),

    /// `[base]` or `[base, index]`.
    Load(Access),
    /// `[value, base]` or `[value, base, index]`, with the collector's barriers.
    Store(Access),
    Atomic(Atomic, Kind),
    /// `[]`. Only a `Volatile` fence orders earlier stores before later loads.
    Fence(Order),
    /// `[object]`: the hub of an object that is not null.
    HubOf,
    /// `[slot]`: the full-width reference in the root slot at this `Int` address, whose object never changes.
    LoadRoot,
    /// `[]`: the address of the thread's block, as a `Long`. A virtual thread may be on another after any call or lock.
    ThreadBlock,
    /// `[]`: the current `java.lang.Thread`, in code that does not change it.
    CurrentThread,
    /// `[]`.
    LoadThread(ThreadField),
    /// `[value]`.
    StoreThread(ThreadField),
    /// `[object]`: no code, but the object is reachable until here.
    KeepAlive,
    /// `[]`: a hint that the thread is spinning.
    SpinWait,

    /// `[]`, *state*: a zeroed instance of `size` bytes. Bit `n` of `written` says that the four bytes at `4 * n` are
    /// stored to before the next node with a state, so that they need not be zeroed.
    New {
        class: ClassId,
        size: u32,
        written: u32,
    },
    /// `[hub, length]`, *state*: a zeroed array. The hub is usually constant; the length is not negative. A third
    /// argument is a `Long`: so many bytes of elements are written next, and need not be zeroed.
    NewArray(Kind),
    /// `[object]`, *state*: locks an object that is not null. The state already lists the lock, and is resumed only
    /// once it is held.
    MonitorEnter,
    /// `[object]`: unlocks what this frame locked. It neither throws nor stops at a safepoint.
    MonitorExit,

    /// `[a, b]`, *state*: goes on if `a cond b`, and otherwise deoptimises. A null check is `Guard(Ne)[x, null]`.
    /// The state of an `Untaken` guard is right only if the test has failed.
    Guard(Cond, Reason),
    /// `[]`, *state*: a safepoint poll. The back end adds the polls on return itself.
    Poll,
    /// `[arguments..]`, *state*.
    Call(Target, OnThrow),
    /// `[arguments..]`: calls `graph.leaves[function]` by the C convention, with no safepoint and no exception.
    /// A `Ref` is passed as its address.
    Leaf {
        function: u32,
        effect: LeafEffect,
    },
    /// `[]`: the exception that the call threw. It opens the second successor of a `Catch`.
    Exception,

    /// `[]`: adds one to the 32-bit counter at this address, not atomically.
    Count(u32),
    /// `[outcome]`: adds a 0 or a 1 to the [history](crate::profile::History) at this address.
    ProfileOutcome(u32),
    /// `[hub]`: records a class in the [type cell](crate::profile) at this address.
    ProfileType(u32),
    /// `[]`, *state*: subtracts one from the 32-bit counter at this address, and tells the VM if it is then negative.
    Tick(u32, TickKind),

    /// The terminators follow. `[]`, with one successor.
    Goto,
    /// `[a, b]`: to the first successor if `a cond b`, else to the second.
    If(Cond),
    /// `[key]`: by `graph.switches[n]`.
    Switch(u32),
    /// `[]`: to the first successor if the call before it returned, and to the second if it threw. Each has this
    /// block as its only predecessor, and the call's result is used only through the first.
    Catch,
    /// `[]` or `[value]`.
    Return,
    /// `[exception]`: returns an exception to the caller. Every lock has been released.
    Unwind,
    /// `[]`, *state*.
    Deoptimize(Reason),
}

/// The fields of the thread's block that compiled code reads and writes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum ThreadField {
    Current,
    Carrier,
    ScopedValueCache,
    Pins,
    ColdArrivals,
}

impl Op {
    /// Whether the node is in no block, and is made afresh wherever it is needed.
    pub fn is_floating(self) -> bool {
        matches!(self, Op::Const(_) | Op::Object(_) | Op::Virtual)
    }

    pub fn is_terminator(self) -> bool {
        matches!(self, Op::Goto | Op::If(_) | Op::Switch(_) | Op::Catch | Op::Return | Op::Unwind | Op::Deoptimize(_))
    }

    /// Whether the result depends on the arguments alone. Such a node may still rely on an earlier check.
    pub fn is_pure(self) -> bool {
        match self {
            Op::Load(access) => access.location == Location::Immutable,
            Op::Leaf { effect, .. } => effect == LeafEffect::Pure,
            Op::Binary(_) | Op::Unary(_) | Op::FusedMultiplyAdd | Op::Compare { .. } | Op::Select(_) => true,
            Op::Vector(lanes, ..) => !matches!(lanes, Lanes::Load { .. } | Lanes::Store { .. }),
            Op::HubOf | Op::LoadRoot | Op::CurrentThread => true,
            _ => self.is_floating(),
        }
    }
}
