//! Turns a method's bytecode into words.

use std::sync::LazyLock;

use roya_abi::{LowAddress, MethodBlock, MethodFlags};
use roya_classfile::{Code, Instruction, Switch, Tag};

use crate::Allocator;
use crate::code::{FIRST_WORD, Header, MethodCode, WORD_BYTES, Word, first_word_at};
use crate::frame::{FRAME_HEADER_BYTES, local_offset};
use crate::fusion::COLD_USES;
use crate::ops::*;

/// A 32-bit field that will hold an address in the finished code.
enum Link {
    /// A word's operand, which for now is the target's bci.
    Branch(usize),
    /// A word's operand, which for now is an index into the tables.
    Table(usize),
    /// A switch table's entry, which for now is the target's bci, and the bci of the switch.
    Case(usize, u32),
}

/// The word and the length of each instruction whose first byte is all that matters. They are most of any method, and
/// looking them up spares the mispredicted branches of decoding.
static PLAIN_FORMS: LazyLock<[Option<(Word, u32)>; 256]> = LazyLock::new(|| {
    std::array::from_fn(|opcode| {
        let (opcode, bytes) = (opcode as u8, [opcode as u8, 0, 0, 0, 0]);
        let is_plain = matches!(opcode, NOP..=ICONST_5 | FCONST_0..=FCONST_2 | ILOAD_0..=SALOAD | ISTORE_0..=LXOR)
            || matches!(opcode, I2L..=DCMPG | GETFIELD..=NEW | ARRAYLENGTH..=MONITOREXIT);
        Instruction::at(&bytes, 0).filter(|_| is_plain).map(|instruction| (single_word(&instruction), instruction.next))
    })
});

/// The word of an instruction that needs to know nothing of its method.
fn single_word(&Instruction { opcode, index, value, .. }: &Instruction) -> Word {
    let local = local_offset(index.into()) as u32;
    let (op, small, operand) = match opcode {
        ACONST_NULL..=ICONST_5 | BIPUSH | SIPUSH => (CONST, 0, value as u32),
        FCONST_0..=FCONST_2 => (CONST, 0, (value as f32).to_bits()),
        ILOAD | FLOAD | ALOAD => (ILOAD, 0, local),
        LLOAD | DLOAD => (LLOAD, 0, local),
        ISTORE | FSTORE | ASTORE => (ISTORE, 0, local),
        LSTORE | DSTORE => (LSTORE, 0, local),
        IINC | RET => (opcode, value as u16, local),
        FALOAD => (IALOAD, 0, 0),
        DALOAD => (LALOAD, 0, 0),
        FASTORE => (IASTORE, 0, 0),
        DASTORE => (LASTORE, 0, 0),
        SASTORE => (CASTORE, 0, 0),
        // JVMS table 6.5.newarray-A repeats the four sizes: boolean char float double, byte short int long.
        NEWARRAY => (opcode, value as u16 % 4, 0),
        MULTIANEWARRAY => (opcode, value as u16, 0),
        _ => (opcode, 0, 0),
    };
    Word::new(op, small, operand)
}

struct Translator<'a> {
    code: &'a Code<'a>,
    reference_log2: u16,
    words: Vec<Word>,
    bcis: Vec<u16>,
    tables: Vec<u32>,
    links: Vec<Link>,
    bci: u32,
    synchronized: bool,
    takes_locks: bool,
    has_probes: bool,
}

/// `result` is the first character of the descriptor's return type. The bytecode is verified or trusted.
pub fn translate(
    method: &MethodBlock,
    code: &Code,
    result: u8,
    reference_log2: u16,
    has_probes: bool,
    allocate: &mut Allocator,
) -> MethodCode {
    let capacity = code.bytecode.len() + 2;
    let synchronized = method.flags.contains(MethodFlags::SYNCHRONIZED);
    let might_lock = code.bytecode.contains(&MONITORENTER);
    let mut translator = Translator {
        code,
        reference_log2,
        words: Vec::with_capacity(capacity),
        bcis: Vec::with_capacity(capacity),
        tables: Vec::new(),
        links: Vec::new(),
        bci: 0,
        synchronized,
        has_probes,
        takes_locks: synchronized
            || might_lock && code.instructions().any(|instruction| instruction.opcode == MONITORENTER),
    };
    let plain_forms = &*PLAIN_FORMS;
    while let Some(&opcode) = code.bytecode.get(translator.bci as usize) {
        if has_probes {
            translator.emit(crate::probes::ARMED, 0, 0);
        }
        translator.bci = match plain_forms[usize::from(opcode)] {
            Some((word, length)) => {
                translator.push(word);
                translator.bci + length
            }
            None => {
                let instruction = Instruction::at(code.bytecode, translator.bci).expect("the code is well formed");
                translator.instruction(&instruction, result);
                instruction.next
            }
        };
    }
    translator.place(method, allocate)
}

impl Translator<'_> {
    fn emit(&mut self, op: u8, small: u16, operand: u32) {
        self.push(Word::new(op, small, operand));
    }

    fn push(&mut self, word: Word) {
        self.words.push(word);
        self.bcis.push(self.bci as u16);
    }

    fn instruction(&mut self, instruction: &Instruction, result: u8) {
        let &Instruction { opcode, index, value, .. } = instruction;
        let pool = self.code.pool;
        match opcode {
            LCONST_0 | LCONST_1 => self.wide_constant(value as u64),
            DCONST_0 | DCONST_1 => self.wide_constant(f64::from(value).to_bits()),
            LDC | LDC2_W => match pool.tag(index) {
                Tag::Integer | Tag::Float => self.emit(CONST, 0, pool.integer(index) as u32),
                Tag::Long | Tag::Double => self.wide_constant(pool.long(index) as u64),
                _ => self.emit(opcode, 0, 0),
            },
            JSR => {
                self.emit(CONST, 0, instruction.next);
                self.branch(GOTO, instruction.target());
            }
            IFEQ..=GOTO | IFNULL | IFNONNULL => self.branch(opcode, instruction.target()),
            TABLESWITCH | LOOKUPSWITCH => self.switch(opcode, instruction.switch().expect("it is a switch")),
            IRETURN..=RETURN => self.leave(opcode, result),
            // Quickening makes two instructions of it.
            GETSTATIC | PUTSTATIC => (0..2).for_each(|_| self.emit(opcode, 0, 0)),
            ANEWARRAY => self.emit(opcode, self.reference_log2, 0),
            _ => self.push(single_word(instruction)),
        }
    }

    fn branch(&mut self, op: u8, target: u32) {
        self.links.push(Link::Branch(self.words.len()));
        self.emit(if op == GOTO && target <= self.bci { COLD_BACK_EDGE } else { op }, 0, target);
    }

    fn emit_with_table(&mut self, op: u8) {
        self.links.push(Link::Table(self.words.len()));
        self.emit(op, 0, self.tables.len() as u32);
    }

    fn wide_constant(&mut self, bits: u64) {
        self.emit_with_table(CONST2);
        self.tables.extend([bits as u32, (bits >> 32) as u32]);
    }

    /// The table is `default, count`, then `lowest key, targets` or pairs of `key, target`.
    fn switch(&mut self, op: u8, switch: Switch) {
        self.emit_with_table(op);
        self.case(switch.default_target());
        self.tables.push(switch.cases().len() as u32);
        for (position, (key, target)) in switch.cases().enumerate() {
            if op == LOOKUPSWITCH || position == 0 {
                self.tables.push(key as u32);
            }
            self.case(target);
        }
    }

    fn case(&mut self, target: u32) {
        self.links.push(Link::Case(self.tables.len(), self.bci));
        self.tables.push(target);
    }

    fn leave(&mut self, opcode: u8, result: u8) {
        if self.takes_locks {
            self.emit(RELEASE_LOCKS, self.synchronized.into(), 0);
        }
        match result {
            b'B' => self.emit(I2B, 0, 0),
            b'C' => self.emit(I2C, 0, 0),
            b'S' => self.emit(I2S, 0, 0),
            _ => {}
        }
        let op = match opcode {
            LRETURN | DRETURN => LRETURN,
            _ if result == b'Z' => RETURN_BOOLEAN,
            _ => RETURN,
        };
        self.emit(op, 0, 0);
    }

    /// The index of the word that a branch at `from` to `target` goes to.
    fn destination(&mut self, ordered_len: usize, from: u32, target: u32, counted: bool) -> u32 {
        let index = first_word_at(&self.bcis[..ordered_len], target) as u32;
        if counted || target > from {
            return index;
        }
        self.bci = target;
        self.emit(COLD_BACK_EDGE, 0, index);
        self.words.len() as u32 - 1
    }

    fn place(mut self, method: &MethodBlock, allocate: &mut Allocator) -> MethodCode {
        let (ordered_len, links) = (self.words.len(), std::mem::take(&mut self.links));
        for link in &links {
            match *link {
                Link::Branch(at) => {
                    let (word, from) = (self.words[at], self.bcis[at].into());
                    self.words[at].operand =
                        self.destination(ordered_len, from, word.operand, word.handler == COLD_BACK_EDGE.into());
                }
                Link::Case(at, from) => self.tables[at] = self.destination(ordered_len, from, self.tables[at], false),
                Link::Table(_) => {}
            }
        }

        let len = self.words.len();
        let bcis_offset = FIRST_WORD as usize + len * WORD_BYTES as usize;
        let tables_offset = (bcis_offset + 2 * len).next_multiple_of(8);
        let start = allocate(tables_offset + 4 * self.tables.len());
        let pc = |index: u32| start + FIRST_WORD as u32 + index * WORD_BYTES as u32;
        for link in links.into_iter().chain((ordered_len..len).map(Link::Branch)) {
            match link {
                Link::Branch(at) => self.words[at].operand = pc(self.words[at].operand),
                Link::Table(at) => self.words[at].operand = start + tables_offset as u32 + 4 * self.words[at].operand,
                Link::Case(at, _) => self.tables[at] = pc(self.tables[at]),
            }
        }

        let (guarded_start, guarded_end) = self.guarded_words(ordered_len);
        let fixed_bytes = FRAME_HEADER_BYTES as u32 + 8 * u32::from(self.code.max_locals);
        let header = Header {
            method: method.address(),
            fixed_bytes,
            frame_bytes: fixed_bytes + 8 * u32::from(self.code.max_stack),
            guarded_start: pc(guarded_start as u32),
            guarded_end: pc(guarded_end as u32),
            len: len as u32,
            ordered_len: ordered_len as u32,
            cold_uses: COLD_USES.into(),
        };
        // SAFETY: the allocator gave us this much memory, aligned to 8, and we now fill it as `MethodCode` expects.
        unsafe {
            write(start, 0, &[header]);
            write(start, FIRST_WORD as usize, &self.words);
            write(start, bcis_offset, &self.bcis);
            write(start, tables_offset, &self.tables);
            MethodCode::at(start)
        }
    }

    /// A range of words outside which an exception finds neither a handler nor a lock to release.
    fn guarded_words(&self, ordered_len: usize) -> (usize, usize) {
        if self.takes_locks || self.has_probes {
            return (0, self.words.len());
        }
        let word = |bci: Option<u16>| first_word_at(&self.bcis[..ordered_len], bci.unwrap_or(0).into());
        let handlers = self.code.handlers();
        (word(handlers.clone().map(|handler| handler.start).min()), word(handlers.map(|handler| handler.end).max()))
    }
}

/// # Safety
/// The destination is ours, large enough and aligned for `T`.
unsafe fn write<T>(start: LowAddress, offset: usize, items: &[T]) {
    // SAFETY: the caller vouches for the destination.
    unsafe { std::ptr::copy_nonoverlapping(items.as_ptr(), (start as usize + offset) as *mut T, items.len()) };
}
