//! Loads and stores of references in the heap, with the barriers that `roya_gc::Barriers` describes.

use roya_gc::RefEncoding;
use roya_gc::barrier::{CARD_SHIFT, DIRTY_CARD};

use crate::layout::{CARD_BASE, MARKING, MUTATOR, OBJECT_HUB, SATB_END, SATB_TOP, extra_arg};
use crate::{B, Cond, D, Label, MacroAssembler, Mem, Q, Reg, Size};

impl MacroAssembler {
    /// The size of a reference in the heap.
    pub fn ref_size(&self) -> Size {
        if self.target.barriers.encoding == RefEncoding::Wide { Q } else { D }
    }

    pub fn load_hub(&mut self, dst: Reg, object: Reg) {
        self.mov(D, dst, object.at(OBJECT_HUB));
    }

    /// Turns a zero-extended heap reference into an address.
    pub fn decode_ref(&mut self, reg: Reg) {
        if let shift @ 1.. = self.target.barriers.encoding.shift() {
            self.shl(Q, reg, i32::from(shift));
        }
    }

    /// Returns the register that holds the heap form of `value`: itself, or `temp`.
    pub fn encode_ref(&mut self, value: Reg, temp: Reg) -> Reg {
        let shift @ 1.. = self.target.barriers.encoding.shift() else { return value };
        self.mov(Q, temp, value);
        self.shr(Q, temp, i32::from(shift));
        temp
    }

    /// The access is the first instruction.
    pub fn load_ref(&mut self, dst: Reg, field: Mem) {
        let size = self.ref_size();
        self.mov(size, dst, field);
        self.decode_ref(dst);
    }

    /// A store with both barriers. `None` stores null.
    pub fn store_ref(&mut self, field: Mem, value: Option<Reg>, temp: Reg) {
        self.pre_write_barrier(field, temp);
        let size = self.ref_size();
        let Some(value) = value else { return self.mov(size, field, 0) };
        let encoded = self.encode_ref(value, temp);
        self.mov(size, field, encoded);
        self.post_write_barrier(field, temp);
    }

    /// Logs the reference that a store to `field` is about to overwrite. Reads the field only during marking.
    pub fn pre_write_barrier(&mut self, field: Mem, temp: Reg) {
        self.when_marking(move |a, done| {
            a.load_ref(temp, field);
            a.log_for_marking(temp, done);
        });
    }

    /// Logs a reference that was read from a referent, or that an atomic operation replaced.
    pub fn keep_alive(&mut self, value: Reg, temp: Reg) {
        self.when_marking(move |a, done| {
            a.mov(Q, temp, value);
            a.log_for_marking(temp, done);
        });
    }

    pub fn post_write_barrier(&mut self, field: Mem, temp: Reg) {
        self.lea(Q, temp, field);
        self.shr(Q, temp, i32::from(CARD_SHIFT));
        let base = self.target.barriers.card_base;
        if base.is_none() {
            self.add(Q, temp, CARD_BASE);
        }
        // A line of the table covers 32 KB, so threads that all stored to it would keep taking it from each other.
        let (card, dirty, done) = (temp.at(base.unwrap_or(0)), i32::from(DIRTY_CARD), self.label());
        self.cmp(B, card, dirty);
        self.jcc_short(Cond::E, done);
        self.mov(B, card, dirty);
        self.bind(done);
    }

    fn when_marking(&mut self, emit: impl FnOnce(&mut MacroAssembler, Label) + 'static) {
        if self.target.barriers.satb {
            let done = self.label();
            let marking = self.defer(move |a| emit(a, done));
            self.cmp(B, MARKING, 0);
            self.jcc(Cond::NE, marking);
            self.bind(done);
        }
    }

    /// Clobbers `old`. The thread's scratch words stand in for a second register.
    fn log_for_marking(&mut self, old: Reg, done: Label) {
        let full = self.label();
        self.test(Q, old, old);
        self.jcc(Cond::E, done);
        self.stub_argument(1, old);
        self.mov(Q, old, SATB_TOP);
        self.cmp(Q, old, SATB_END);
        self.jcc_short(Cond::E, full);
        self.push(extra_arg(1));
        self.pop(old.at(0));
        self.add(Q, SATB_TOP, 8);
        self.jmp(done);
        self.bind(full);
        self.lea(Q, old, MUTATOR);
        self.stub_argument(0, old);
        let enqueue = self.stubs.satb_enqueue;
        self.call_address(enqueue);
        self.jmp(done);
    }
}
