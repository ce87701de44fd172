//! The allocator's moves, and values entering and leaving through the thread's block.

use roya_compiler::ir::{self, Graph, Type};
use roya_masm::{D, JAVA_ARGS, Mem, Q, RBP, Size, THREAD};
use roya_regalloc::{Kind, Location, Move, VReg};

use super::Emitter;
use super::vector::Shape;
use crate::lir::Arg;
use crate::machine::{Physical, XMM_SCRATCH, XMM_TEMP, slot_offset};
use crate::select::size_of;

#[derive(Clone, Copy)]
enum Place {
    Register(Physical),
    Memory(Mem),
    Bits(i64),
}

impl Emitter<'_> {
    /// The flags are dead wherever the allocator moves a value.
    #[inline]
    pub(super) fn moves(&mut self, moves: &[Move]) {
        for step in moves {
            match (self.place(step.to, step.kind), self.place(step.from, step.kind)) {
                (Place::Register(Physical::General(a)), Place::Register(Physical::General(b))) if step.swap => {
                    self.asm.xchg(Q, a, b);
                }
                (to, from) if step.kind == Kind::Vector => self.move_vector(to, from),
                (to, from) => self.move_word(to, from),
            }
        }
    }

    fn place(&self, location: Location, kind: Kind) -> Place {
        match location {
            Location::Reg(reg) => Place::Register(reg.into()),
            Location::Scratch => Place::Register(Physical::Vector(XMM_SCRATCH)),
            Location::Slot(slot) => Place::Memory(RBP.at(slot_offset(slot + kind.slots() - 1))),
            Location::Constant(vreg) => self.constant_place(vreg),
        }
    }

    fn constant_place(&self, vreg: VReg) -> Place {
        let index = self.lir.constants.binary_search_by_key(&vreg.0, |(vreg, _)| vreg.0);
        let node = &self.graph[self.lir.constants[index.expect("the constant is listed")].1];
        match node.op {
            ir::Op::Const(bits) if node.ty == Type::Int => Place::Bits((bits as u32).into()),
            ir::Op::Const(bits) => Place::Bits(bits),
            ir::Op::Object(object) => Place::Memory(Mem::absolute(self.graph.object_slot(object) as usize)),
            op => unreachable!("{op:?} has no value"),
        }
    }

    fn move_word(&mut self, to: Place, from: Place) {
        use Physical::{General, Vector};
        match (to, from) {
            (Place::Register(to), Place::Register(from)) => self.transfer(Q, to, from),
            (Place::Register(General(to)), Place::Memory(from)) => self.asm.mov(Q, to, from),
            (Place::Register(Vector(to)), Place::Memory(from)) => self.load_float(true, to, from),
            (Place::Memory(to), Place::Register(General(from))) => self.asm.mov(Q, to, from),
            (Place::Memory(to), Place::Register(Vector(from))) => self.store_float(true, to, from),
            (Place::Register(General(to)), Place::Bits(0)) => self.asm.zero(to),
            (Place::Register(General(to)), Place::Bits(bits)) => self.asm.mov(Q, to, bits),
            (Place::Register(Vector(to)), Place::Bits(0)) => self.zero_float(to),
            (Place::Register(Vector(to)), Place::Bits(bits)) => {
                let from = self.constant(&bits.to_le_bytes());
                self.load_float(true, to, from);
            }
            (Place::Memory(to), Place::Bits(bits)) if i32::try_from(bits).is_ok() => self.asm.mov(Q, to, bits),
            (Place::Memory(_), _) => {
                self.move_word(Place::Register(Vector(XMM_TEMP)), from);
                self.move_word(to, Place::Register(Vector(XMM_TEMP)));
            }
            (Place::Bits(_), _) => unreachable!("a move to a constant"),
        }
    }

    fn move_vector(&mut self, to: Place, from: Place) {
        let shape = Shape { lanes: ir::Kind::Byte, width: self.widest_vector.expect("something made the vector") };
        match (to, from) {
            (Place::Register(Physical::Vector(to)), Place::Register(Physical::Vector(from))) => {
                shape.load(&mut self.asm, to, shape.register(from).into());
            }
            (Place::Register(Physical::Vector(to)), Place::Memory(from)) => shape.load(&mut self.asm, to, from.into()),
            (Place::Memory(to), Place::Register(Physical::Vector(from))) => shape.store(&mut self.asm, to, from),
            (Place::Memory(to), Place::Memory(from)) => {
                shape.load(&mut self.asm, XMM_TEMP, from.into());
                shape.store(&mut self.asm, to, XMM_TEMP);
            }
            _ => unreachable!("a vector is in a vector register or in memory"),
        }
    }

    /// Gives parameters the form that compiled code keeps: floats in vector registers, and `Int`s zero-extended.
    pub(super) fn entry(&mut self) {
        let operands = self.lir.function.operands(self.inst);
        for &value in &self.graph[Graph::ENTRY].nodes {
            let node = &self.graph[value];
            if let ir::Op::Parameter(slot) = node.op
                && let Some(index) = operands.iter().position(|o| Some(o.vreg) == self.lir.vregs[value.index()])
                && let Location::Reg(reg) = self.locations[index]
            {
                self.transfer(size_of(node.ty), reg.into(), Physical::General(JAVA_ARGS[usize::from(slot)]));
            }
        }
    }

    pub(super) fn load_thread(&mut self, dst: Physical, field: Option<Mem>, size: Size) {
        match (dst, field) {
            (Physical::General(dst), Some(field)) => self.asm.mov(size, dst, field),
            (Physical::Vector(dst), Some(field)) => self.load_float(size != D, dst, field),
            (_, None) => self.transfer(Q, dst, Physical::General(THREAD)),
        }
    }

    pub(super) fn store_thread(&mut self, field: Mem, value: Arg) {
        let from = match value {
            Arg::Imm(bits) => Place::Bits(bits.into()),
            Arg::Operand(id) => Place::Register(self.physical(id)),
            Arg::Memory(_) => unreachable!("an argument is in a register or is a constant"),
        };
        self.move_word(Place::Memory(field), from);
    }
}
