//! The vocabulary of deoptimisation states.

/// A machine register: 0 to 15 are the general registers by encoding, 16 to 31 the vector registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Register(pub u8);

impl Register {
    /// The number of the first vector register.
    pub const FIRST_VECTOR: u8 = 16;
}

/// Where the 64 raw bits of one JVM slot are. The second slot of a long or double is `Dead`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    /// Never read again; rebuilt as zero.
    Dead,
    /// Raw bits; null is zero.
    Constant(i64),
    /// The object that the root slot at this address holds.
    Root(u32),
    /// Only at safepoints whose stub saves the registers.
    Register(Register),
    /// The 8 bytes at this offset from the frame pointer.
    Slot(i32),
    /// An index into [`State::objects`].
    Virtual(u32),
}

/// A monitor that a scope has entered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lock {
    pub object: Value,
    /// The code never took the lock, so deoptimisation has to.
    pub elided: bool,
}

/// One interpreter frame's worth of values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ScopeState {
    /// The address of the method's block.
    pub method: u32,
    pub bci: u32,
    /// Oldest first, so that a synchronized method's own lock leads.
    pub locks: Vec<Lock>,
    /// Missing trailing locals are dead.
    pub locals: Vec<Value>,
    /// Bottom first. A scope that is in a call no longer has the call's arguments.
    pub stack: Vec<Value>,
}

/// How the interpreter takes over the innermost scope. Outer scopes are always in a call.
///
/// Whatever this says, a call that returns an exception to an invalidated frame throws it at the scope's bci.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Resume {
    /// Execute the bytecode at the bci. The result of a runtime call, such as an allocation, is dropped.
    #[default]
    Execute,
    /// The invoke at the bci is in progress: push its result and go on after it.
    AfterCall,
    /// Throw the exception on top of the stack at the bci.
    Throw,
}

/// The guess that a deoptimisation point disproves. A hoisted guard's site differs from its state's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Speculation {
    pub method: u32,
    pub bci: u32,
    /// The compiler's own number for the kind of guess.
    pub reason: u8,
}

/// How a field or an element is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Bits8,
    Bits16,
    Bits32,
    Bits64,
    Reference,
}

/// A field or an element of a virtual object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Bytes from the start of the object.
    pub offset: u32,
    pub width: Width,
    pub value: Value,
}

/// An object whose allocation was optimised away. Fields that are not listed are zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct VirtualObject {
    pub hub: u32,
    /// Present for arrays.
    pub length: Option<u32>,
    /// It stands for the result of a `valueOf` method, so small values must come from the box cache.
    pub cached_box: bool,
    pub fields: Vec<Field>,
}

/// What a safepoint records besides its scopes and references.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    pub resume: Resume,
    /// Present where the code deoptimises itself.
    pub speculation: Option<Speculation>,
    pub objects: Vec<VirtualObject>,
}
