//! Generates the interpreter's machine code.
//!
//! Between handlers, `PC` points at the current word and `rax` holds the top slot of the operand stack, or rubbish if
//! that is empty or the second half of a long. The other slots are on the machine stack. Before any call `rax` is
//! pushed and `PC` saved; a call to the runtime keeps `PC`, and a call to Java keeps nothing.

mod arithmetic;
mod calls;
mod control;
mod entries;
mod fields;
mod intrinsics;
mod objects;
mod operands;
mod stubs;

use std::fmt;
use std::ops::{Deref, DerefMut};

use roya_abi::VmEntry;
use roya_masm::*;

use crate::code::WORD_BYTES;
use crate::frame::SAVED_PC;
use crate::ops::*;
use crate::superinstructions::{MAX_LENGTH, Sequence};
use crate::{CODE_BYTES, Config};
use control::Exit;
pub use entries::GETTERS;
use intrinsics::Intrinsic;
use operands::Value;

/// The address of the current word.
const PC: Reg = R14;
/// Holds the stack pointer during a leaf call.
const SAVED_SP: Reg = R12;

macro_rules! points {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The places in the generated code that other code refers to.
        #[derive(Clone, Copy)]
        pub struct Points<T> {
            $($(#[$doc])* pub $name: T,)*
        }

        impl Points<Label> {
            fn new(a: &mut Assembler) -> Self {
                Points { $($name: a.label(),)* }
            }

            fn map(self, address: impl Fn(Label) -> usize) -> Points<usize> {
                Points { $($name: address(self.$name),)* }
            }
        }
    };
}

points! {
    call_java,
    entry_return,
    prepare,
    native,
    native_return,
    invoke_basic,
    forward,
    empty_entry,
    constant_entry,
    /// All code from here on runs in an interpreted frame, or builds one.
    templates,
    general_entry,
    /// Executes the frame's saved word, with the whole operand stack in memory.
    resume,
    /// Throws `rax` at the frame's saved word.
    resume_throwing,
    /// Throws `rax` at `PC`.
    throw,
    /// Throws `rax` in the caller.
    unwind,
    /// Raises the fault in `esi` at `PC`, with the operands `rdx` and `rcx`.
    raise,
    /// Tells the runtime that the method has counted down at a back edge, whose target is at `PC`.
    hot_loop,
    /// Polls, then executes the word at `PC`.
    poll,
}

/// What a piece of generated code is for.
#[derive(Clone, Copy)]
pub enum Symbol {
    Named(&'static str),
    Run(Sequence),
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Symbol::Named(name) => write!(f, "interpreter: {name}"),
            Symbol::Run(run) => {
                write!(f, "interpreter:")?;
                run.parts().iter().try_for_each(|&part| write!(f, " {}", describe(part)))
            }
        }
    }
}

pub struct Addresses {
    pub stubs: Stubs,
    pub points: Points<usize>,
    /// By `Dispatch`.
    pub link_to: [usize; 4],
    /// By the number of argument slots.
    pub method_entries: [usize; 9],
    /// In the order of [`GETTERS`].
    pub getter_entries: [usize; GETTERS.len()],
    /// Where a call returns to, by the number of result slots.
    pub call_returns: [usize; 3],
    pub intrinsics: Vec<(Intrinsic, usize)>,
    pub symbols: Vec<(usize, Symbol)>,
    pub handlers: std::ops::Range<usize>,
    pub end: usize,
}

struct Generator<'a> {
    a: MacroAssembler,
    config: &'a Config,
    points: Points<Label>,
    /// The dispatch table.
    table: Mem,
    /// Throws a `NullPointerException` at the word that many after `PC`.
    null_pointer: [Label; MAX_LENGTH],
    call_returns: [Label; 3],
    symbols: Vec<(Label, Symbol)>,

    // The state within a handler.
    /// The operand stack's slots above those in memory, bottom first.
    stack: Vec<Value>,
    /// One bit for each general register, then one for each vector register.
    registers_in_use: u32,
    /// How many words after `PC` the current operation is.
    position: i32,
    /// How many words the handler covers.
    length: i32,
    /// The branches out of the handler that are still to be emitted.
    exits: Vec<Exit>,
    /// Control does not reach the end of the handler.
    ended: bool,
}

/// Fills the range at `origin` with the dispatch table, the stubs and the templates.
pub fn generate(origin: usize, config: &Config, sequences: &[Sequence]) -> Addresses {
    let handler_count = usize::from(FIRST_FUSED) + sequences.len();
    let stubs_origin = (origin + 8 * handler_count).next_multiple_of(64);
    let (stubs, stubs_code) = Stubs::generate(stubs_origin, &config.target, &config.entries);
    let code_origin = (stubs_origin + stubs_code.len()).next_multiple_of(64);

    let mut g = Generator::new(config, stubs, origin);
    let link_to = g.stubs();
    let getter_entries = g.frameless_entries();
    let intrinsics = g.intrinsics();
    let templates = g.points.templates;
    g.bind(templates);
    let method_entries = g.method_entries();
    g.exception_paths();
    let [first_handler] = g.labels();
    g.a.bind(first_handler);
    let handlers = g.handlers(sequences, handler_count);
    let slow_paths = g.name(Symbol::Named("slow paths"));
    g.emit_deferred();
    // The return address of a last call must still lie within the templates.
    g.ud2();

    let code = g.finish(code_origin);
    let address = |label| code_origin + g.label_offset(label).expect("every point is bound") as usize;
    let table: Vec<u8> = handlers.into_iter().flat_map(|handler| address(handler).to_le_bytes()).collect();
    install(origin, CODE_BYTES, &[(origin, &table), (stubs_origin, &stubs_code), (code_origin, &code)]);
    let symbols = g.symbols.iter().map(|&(label, symbol)| (address(label), symbol));
    Addresses {
        stubs,
        points: g.points.map(address),
        link_to: link_to.map(address),
        method_entries: method_entries.map(address),
        getter_entries: getter_entries.map(address),
        call_returns: g.call_returns.map(address),
        intrinsics: intrinsics.into_iter().map(|(intrinsic, label)| (intrinsic, address(label))).collect(),
        symbols: [(stubs_origin, Symbol::Named("runtime stubs"))].into_iter().chain(symbols).collect(),
        handlers: address(first_handler)..address(slow_paths),
        end: code_origin + code.len(),
    }
}

impl<'a> Generator<'a> {
    fn new(config: &'a Config, stubs: Stubs, table: usize) -> Self {
        let mut a = MacroAssembler::new(Assembler::with_capacity(64 << 10), config.target, stubs);
        Generator {
            config,
            points: Points::new(&mut a),
            table: Mem::absolute(table),
            null_pointer: a.labels(),
            call_returns: a.labels(),
            a,
            symbols: Vec::with_capacity(1024),
            stack: Vec::new(),
            registers_in_use: 0,
            position: 0,
            length: 0,
            exits: Vec::new(),
            ended: false,
        }
    }

    /// Starts a piece of code.
    fn name(&mut self, symbol: Symbol) -> Label {
        self.align(16);
        let start = self.here();
        self.symbols.push((start, symbol));
        self.stack.clear();
        self.stack.push(Value::Reg(RAX));
        (self.position, self.ended) = (0, false);
        start
    }

    /// Starts a piece of code at one of the points.
    fn start(&mut self, name: &'static str, point: Label) {
        self.name(Symbol::Named(name));
        self.bind(point);
    }

    fn handlers(&mut self, sequences: &[Sequence], count: usize) -> Vec<Label> {
        let mut handlers = vec![self.resolve(); count];
        for handler in operations().map(Handler::from).chain(Call::all().map(Call::handler)) {
            handlers[usize::from(handler)] = self.run(Sequence::single(handler));
        }
        for (handler, &sequence) in handlers[FIRST_FUSED.into()..].iter_mut().zip(sequences) {
            *handler = self.run(sequence);
        }
        handlers
    }

    fn run(&mut self, sequence: Sequence) -> Label {
        let start = self.name(Symbol::Run(sequence));
        self.length = sequence.parts().len() as i32;
        for &part in sequence.parts() {
            debug_assert!(!self.ended, "{sequence:?} goes on after a jump");
            self.release_registers();
            match u8::try_from(part) {
                Ok(op) => self.operation(op),
                Err(_) => self.call(Call::of(part)),
            }
            self.position += 1;
        }
        if !self.ended {
            self.flush();
            self.dispatch_ahead(self.position);
        }
        self.taken_branches();
        start
    }

    fn operation(&mut self, op: u8) {
        match op {
            NOP => {}
            CONST | CONST2 | ROOT | ILOAD | LLOAD | ISTORE | LSTORE | IINC | POP..=SWAP => self.movement(op),
            IADD..=LXOR | I2L..=DCMPG => self.arithmetic(op),
            IALOAD..=SALOAD | IASTORE..=SASTORE | ARRAYLENGTH => self.array_access(op),
            GET_BYTE..=GET_REF => self.get_field(op),
            PUT_BOOLEAN..=LAST_PUT => self.put_field(op),
            IFEQ..=LOOKUPSWITCH | IFNULL | IFNONNULL | BACK_EDGE | COLD_BACK_EDGE => self.branch(op),
            LRETURN | RETURN | RETURN_BOOLEAN | ATHROW => self.exit(op),
            NEW_INLINE..=NEW_MULTI_ARRAY => self.allocation(op),
            CAST_BY_DISPLAY..=TEST_BY_CACHE => self.type_test(op),
            MONITORENTER | MONITOREXIT | RELEASE_LOCKS => self.monitor(op),
            LINKED_CALL => self.linked_call(),
            _ => unreachable!("{op} is not an operation"),
        }
    }

    /// Goes on at the word that many after `PC`.
    fn dispatch_ahead(&mut self, words: i32) {
        dispatch(&mut self.a, self.table, words);
        self.ended = true;
    }

    /// Makes `PC` point at the current operation, which must have nothing left to read from earlier words.
    fn advance(&mut self) {
        advance(&mut self.a, self.position);
        self.position = 0;
    }

    /// A call to the runtime from the word at `PC`, for use in line or out of line.
    fn runtime_call(&self, entry: VmEntry) -> impl Fn(&mut MacroAssembler) + use<> {
        let throw = self.points.throw;
        move |a| {
            call_runtime(a, entry);
            a.jcc(Cond::CARRY, throw);
        }
    }

    /// Calls a Rust function that reaches no safepoint.
    fn call_leaf(&mut self, function: *const ()) {
        self.mov(Q, SAVED_SP, RSP);
        self.and(Q, RSP, -16);
        self.call_far(function as usize);
        self.mov(Q, RSP, SAVED_SP);
    }
}

fn dispatch(a: &mut Assembler, table: Mem, words: i32) {
    a.movzx(RCX, W, PC.at(words * WORD_BYTES));
    advance(a, words);
    a.jmp_indirect(table.indexed(RCX, 8));
}

fn advance(a: &mut Assembler, words: i32) {
    if words != 0 {
        a.add(Q, PC, words * WORD_BYTES);
    }
}

/// The operands are in `rsi`, `rdx` and `rcx`, and the operand stack is all in memory. Sets the carry flag on a throw.
fn call_runtime(a: &mut MacroAssembler, entry: VmEntry) {
    a.mov(D, RBP.at(SAVED_PC), PC);
    a.mov(Q, RAX, entry as usize);
    let stub = a.stubs.call_vm;
    a.call_address(stub);
}

impl Deref for Generator<'_> {
    type Target = MacroAssembler;

    fn deref(&self) -> &MacroAssembler {
        &self.a
    }
}

impl DerefMut for Generator<'_> {
    fn deref_mut(&mut self) -> &mut MacroAssembler {
        &mut self.a
    }
}
