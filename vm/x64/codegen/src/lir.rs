//! The low-level IR: what instruction selection decided, waiting for registers.

use roya_compiler::ir::{self, BlockId, OnThrow, Reason, StateId, TickKind, Value};
use roya_masm::{Alu, Cond, Mem, Shift, Size};
use roya_regalloc::{Function, VReg};

/// One of an instruction's operands, by its position in the allocator's list for that instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Id(pub u8);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub base: Option<Id>,
    pub index: Option<Id>,
    pub log_scale: u8,
    pub disp: i32,
}

impl Address {
    pub fn absolute(address: u32) -> Address {
        Address { base: None, index: None, log_scale: 0, disp: address as i32 }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Arg {
    /// A register or a stack slot.
    Operand(Id),
    Imm(i32),
    Memory(Address),
}

/// Something that is true or false, and that the instruction which holds it decides.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Test {
    Compare {
        size: Size,
        cond: Cond,
        left: Arg,
        right: Arg,
    },
    /// Tests `left & right`.
    Bits {
        size: Size,
        cond: Cond,
        left: Arg,
        right: Arg,
    },
    /// `ucomis`. `E` is false for NaN and `NE` true; the others mean what the flags say.
    Float {
        double: bool,
        cond: Cond,
        left: Id,
        right: Arg,
    },
    Subtype {
        holds: bool,
        class: Id,
        of: Arg,
        temp: Id,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatOp {
    Add,
    Sub,
    Mul,
    Div,
    Min,
    Max,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    /// The method whose block is at this address.
    Method(u32),
    /// The method that is already in its register.
    Selected,
    /// A function of the runtime.
    Vm(usize),
}

/// In general registers an `Int` is always zero-extended, so that it can serve as an index.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Op {
    /// Defines the parameters that arrive in registers: floats in the vector register of their slot's number.
    Entry,
    /// Keeps an operand alive.
    Nothing,
    /// Copies or loads `from` bytes and extends them to `to`.
    Extend {
        dst: Id,
        src: Arg,
        from: Size,
        to: Size,
        signed: bool,
    },
    Lea {
        size: Size,
        dst: Id,
        address: Address,
    },
    Alu {
        op: Alu,
        size: Size,
        dst: Id,
        left: Arg,
        right: Arg,
    },
    /// An operation on memory in place.
    Update {
        op: Alu,
        size: Size,
        address: Address,
        value: Arg,
    },
    Multiply {
        size: Size,
        dst: Id,
        left: Arg,
        right: Arg,
    },
    /// `rdx:rax = rax * right`
    MultiplyWide {
        right: Arg,
    },
    /// `rax, rdx = rax / divisor, rax % divisor`
    Divide {
        size: Size,
        divisor: Id,
        may_be_minus_one: bool,
    },
    Shift {
        op: Shift,
        size: Size,
        dst: Id,
        src: Arg,
        count: Arg,
    },
    /// `Neg`, `ReverseBytes` or a bit count.
    Unary {
        op: ir::Unary,
        size: Size,
        dst: Id,
        src: Arg,
    },
    Not {
        size: Size,
        dst: Id,
        src: Arg,
    },
    /// 1 or 0.
    Set {
        dst: Id,
        test: Test,
    },
    Select {
        size: Size,
        dst: Id,
        test: Test,
        yes: Arg,
        no: Arg,
    },
    /// -1, 0 or 1, from an integer comparison or from a float one whose NaN gives -1.
    Sign {
        dst: Id,
        test: Test,
        negated: bool,
        temp: Id,
    },

    FloatLoad {
        double: bool,
        dst: Id,
        address: Address,
    },
    FloatStore {
        double: bool,
        address: Address,
        value: Id,
    },
    FloatExtreme {
        is_max: bool,
        double: bool,
        dst: Id,
        operands: [Id; 2],
    },
    FloatBinary {
        op: FloatOp,
        double: bool,
        dst: Id,
        left: Id,
        right: Arg,
    },
    /// `Neg`, `Abs`, `Sqrt` or a rounding.
    FloatUnary {
        op: ir::Unary,
        double: bool,
        dst: Id,
        src: Id,
    },
    FusedMultiplyAdd {
        double: bool,
        dst: Id,
        left: Id,
        right: Id,
        addend: Id,
    },
    /// Between the two float types, or between one of them and an integer type.
    Convert {
        from: ir::Type,
        to: ir::Type,
        dst: Id,
        src: Id,
    },
    /// Moves bits between the register banks.
    Transfer {
        size: Size,
        dst: Id,
        src: Id,
    },

    Vector {
        op: VectorOp,
        lanes: ir::Kind,
        width: ir::Width,
    },

    Store {
        size: Size,
        address: Address,
        value: Arg,
    },
    StoreLoadFence,
    /// `lock cmpxchg` with the expected value in `rax`, which then holds the value found, or 1 or 0.
    CompareExchange {
        size: Size,
        address: Address,
        new: Id,
        gives_success: bool,
    },
    /// `xchg`, or `lock xadd`.
    Exchange {
        size: Size,
        add: bool,
        dst: Id,
        address: Address,
        value: Arg,
    },
    /// Logs, while marking is under way, the reference at an address or in a register.
    PreBarrier(Arg),
    PostBarrier {
        address: Address,
        temp: Id,
    },
    /// Reads or addresses the thread's block.
    LoadThread {
        dst: Id,
        field: Option<Mem>,
        size: Size,
    },
    StoreThread {
        field: Mem,
        value: Arg,
    },
    Pause,

    New {
        dst: Id,
        temp: Id,
        hub: u32,
        size: u32,
        written: u32,
    },
    NewArray {
        dst: Id,
        temps: [Id; 2],
        hub: Arg,
        length: Arg,
        /// How many bytes of elements need not be zeroed.
        filled: Option<Id>,
        log_element_size: u8,
    },
    Lock {
        object: Id,
        temps: [Id; 2],
    },
    Unlock {
        object: Id,
        temps: [Id; 2],
    },
    SelectInterfaceMethod {
        dst: Id,
        hub: Id,
        key: u32,
    },
    Poll,
    Tick {
        counter: u32,
        kind: TickKind,
    },
    ProfileOutcome {
        history: u32,
        outcome: Id,
        temp: Id,
    },
    ProfileType {
        cell: u32,
        hub: Id,
    },

    Guard {
        test: Test,
        reason: Reason,
    },
    Deoptimize(Reason),
    /// Leaves a result of type `result` in `rax` or `xmm0`.
    Call {
        callee: Callee,
        result: ir::Type,
        on_throw: OnThrow,
    },
    Leaf {
        function: usize,
        result: ir::Type,
    },

    Goto,
    Branch(Test),
    Switch {
        key: Id,
        temp: Id,
        table: u32,
    },
    /// With the value in `rax`.
    Return,
    Unwind,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum VectorOp {
    /// The lanes' numbers or, given a base, its descending powers.
    Constant {
        dst: Id,
        base: Option<i32>,
    },
    /// Extends elements that are narrower than the lanes.
    Load {
        element: ir::Kind,
        dst: Id,
        address: Address,
    },
    /// Cuts lanes that are wider than the elements.
    Store {
        element: ir::Kind,
        address: Address,
        value: Id,
    },
    /// From a register of either bank.
    Broadcast {
        dst: Id,
        src: Id,
    },
    /// The right operand of a shift is an immediate.
    Binary {
        op: ir::Binary,
        dst: Id,
        left: Id,
        right: Arg,
    },
    /// As `Lanes::Unary`, and likewise for the rest.
    Unary {
        op: ir::Unary,
        dst: Id,
        src: Id,
    },
    Compare {
        cond: ir::Cond,
        dst: Id,
        operands: [Id; 2],
    },
    Convert {
        from: ir::Type,
        to: ir::Type,
        dst: Id,
        src: Id,
    },
    FusedMultiplyAdd {
        dst: Id,
        operands: [Id; 3],
    },
    Select {
        cond: ir::Cond,
        dst: Id,
        operands: [Id; 4],
    },
    Reverse {
        dst: Id,
        src: Id,
    },
    At {
        byte: u8,
        dst: Id,
        src: Id,
    },
    Signs {
        dst: Id,
        src: Id,
    },
    Reduce {
        op: ir::Binary,
        dst: Id,
        src: Id,
    },
}

pub(crate) struct Inst {
    pub op: Op,
    /// The state that the operation stops or deoptimises at.
    pub state: Option<StateId>,
    /// The instruction's memory access doubles as a null check, and deoptimises like this if it faults.
    pub null_check: Option<(StateId, Reason)>,
}

/// Blocks and edges have the allocator's numbers.
pub(crate) struct Block {
    pub source: BlockId,
    pub insts: std::ops::Range<usize>,
    pub first_edge: usize,
    /// The edge from the only predecessor, if that has other successors: its moves open this block.
    pub entry_edge: Option<usize>,
    /// A handler entered with the exception in `rax`, where the allocator expects it in `rdx`.
    pub exception_in_rdx: bool,
}

pub(crate) struct Lir {
    pub function: Function,
    pub insts: Vec<Inst>,
    pub blocks: Vec<Block>,
    /// For each block of the graph, its number here.
    pub block_numbers: Vec<u32>,
    /// For each value of the graph, its virtual register, if it has one.
    pub vregs: Vec<Option<VReg>>,
    /// Each constant virtual register, in ascending order, with the node that it stands for.
    pub constants: Vec<(VReg, Value)>,
}
