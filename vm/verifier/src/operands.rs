//! The static constraints on each instruction's operands (JVMS 4.9.1), which hold whatever the frame is.

use roya_classfile::names::MAX_DIMENSIONS;
use roya_classfile::op::*;
use roya_classfile::{BasicType, FieldType, Instruction, MemberRef, MethodDescriptor, Switch, Tag};

use crate::error::{Verified, refuse, refuse_because, require};
use crate::hierarchy::Hierarchy;
use crate::method::MethodVerifier;
use crate::types::Type;

const JAVA_5: u16 = 49;
const JAVA_7: u16 = 51;
const JAVA_8: u16 = 52;

/// The types of the instructions in a family, in the order of their opcodes.
pub(crate) const FAMILY: [BasicType; 8] = {
    use BasicType::*;
    [Int, Long, Float, Double, Reference, Byte, Char, Short]
};

impl<'a, H: Hierarchy<'a>> MethodVerifier<'a, '_, '_, H> {
    /// Makes those checks of [`Self::execute`] that need no frame.
    pub fn check_operands(&self, instruction: &Instruction<'_>) -> Verified<(), H::Error> {
        let Instruction { opcode, index, .. } = *instruction;
        let local = |kind| self.check_local_index(index, kind).map(drop);
        match opcode {
            LDC | LDC2_W => self.constant_operand(instruction).map(drop),
            ILOAD..=ALOAD => local(FAMILY[usize::from(opcode - ILOAD)]),
            ISTORE..=ASTORE => local(FAMILY[usize::from(opcode - ISTORE)]),
            IINC | RET => local(BasicType::Int),
            GETSTATIC..=PUTFIELD => self.field_operand(index).map(drop),
            INVOKEVIRTUAL..=INVOKEDYNAMIC => self.method_operand(instruction).map(drop),
            NEW => self.check_new_operand(index),
            NEWARRAY | ANEWARRAY | MULTIANEWARRAY => self.array_operand(instruction).map(drop),
            CHECKCAST | INSTANCEOF => self.class_constant(index).map(drop),
            _ => instruction.switch().map_or(Ok(()), |switch| self.check_switch(switch)),
        }
    }

    /// The type that `ldc` or `ldc2_w` pushes.
    pub fn constant_operand(&self, instruction: &Instruction<'_>) -> Verified<Type<'a>, H::Error> {
        let (index, is_wide) = (instruction.index, instruction.opcode == LDC2_W);
        let pool = self.code.pool;
        let value = match pool.tag(index) {
            Tag::Integer | Tag::Float | Tag::Long | Tag::Double => Type::of_basic(pool.constant_type(index)),
            Tag::String => Type::Class(0, b"java/lang/String"),
            Tag::Class if self.major >= JAVA_5 => Type::Class(0, b"java/lang/Class"),
            Tag::MethodType => Type::Class(0, b"java/lang/invoke/MethodType"),
            Tag::MethodHandle => Type::Class(0, b"java/lang/invoke/MethodHandle"),
            Tag::Dynamic => Type::of_descriptor(FieldType(pool.descriptor(index))),
            _ => Type::Top,
        };
        self.check_constant(index, |_| value != Type::Top && value.is_wide() == is_wide)?;
        Ok(value)
    }

    /// A field, and the class through which it is named.
    #[inline(always)]
    pub fn field_operand(&self, index: u16) -> Verified<(MemberRef<'a>, Type<'a>), H::Error> {
        self.check_constant(index, |tag| tag == Tag::Fieldref)?;
        let field = self.code.pool.member(index);
        let holder = self.class_constant(field.class_index)?;
        require(holder.dimensions() == 0, "Expecting reference to class")?;
        Ok((field, holder))
    }

    /// A method or call site, the slots of its parameters, and its result.
    #[inline(always)]
    pub fn method_operand(
        &self,
        instruction: &Instruction<'_>,
    ) -> Verified<(MemberRef<'a>, usize, FieldType<'a>), H::Error> {
        let opcode = instruction.opcode;
        self.check_constant(instruction.index, |tag| match opcode {
            INVOKEDYNAMIC => tag == Tag::InvokeDynamic,
            INVOKEINTERFACE => tag == Tag::InterfaceMethodref,
            _ => {
                tag == Tag::Methodref
                    || tag == Tag::InterfaceMethodref && opcode != INVOKEVIRTUAL && self.major >= JAVA_8
            }
        })?;
        let method = self.code.pool.member(instruction.index);
        let (slots, result) = MethodDescriptor(method.descriptor).shape();
        let operands = &self.code.bytecode[instruction.bci as usize..instruction.next as usize];
        if opcode == INVOKEINTERFACE {
            require(instruction.value as usize == slots + 1, "Inconsistent args count operand in invokeinterface")?;
            require(operands[4] == 0, "Fourth operand byte of invokeinterface must be zero")?;
        } else if opcode == INVOKEDYNAMIC {
            require(operands[3..] == [0, 0], "Third and fourth operand bytes of invokedynamic must be zero")?;
        }
        let is_constructor = opcode == INVOKESPECIAL && method.name == b"<init>";
        require(is_constructor || !method.name.starts_with(b"<"), "Illegal call to internal method")?;
        Ok((method, slots, result))
    }

    pub fn check_new_operand(&self, index: u16) -> Verified<(), H::Error> {
        require(self.class_constant(index)?.dimensions() == 0, "Illegal new instruction")
    }

    /// The type of a new array, and how many lengths it takes from the stack.
    pub fn array_operand(&self, instruction: &Instruction<'_>) -> Verified<(Type<'a>, u16), H::Error> {
        let (array, lengths) = match instruction.opcode {
            NEWARRAY => match BasicType::from_atype(instruction.value as u8) {
                Some(element) => (Type::PrimitiveArray(1, element), 1),
                None => return refuse("Illegal primitive array type"),
            },
            ANEWARRAY => {
                let component = self.class_constant(instruction.index)?;
                (component.with_dimensions(component.dimensions() + 1), 1)
            }
            _ => (self.class_constant(instruction.index)?, instruction.value as u16),
        };
        require(
            usize::from(array.dimensions()) <= MAX_DIMENSIONS,
            "Illegal anewarray instruction, array has more than 255 dimensions",
        )?;
        require(array.dimensions() > 0, "Illegal constant pool index in multianewarray instruction")?;
        if !(1..=array.dimensions()).contains(&lengths) {
            return refuse(format!("Illegal dimension in multianewarray instruction: {lengths}"));
        }
        Ok((array, lengths))
    }

    pub fn check_switch(&self, switch: Switch<'_>) -> Verified<(), H::Error> {
        let is_padded = self.major >= JAVA_7 || switch.padding().iter().all(|&byte| byte == 0);
        require(is_padded, "Nonzero padding byte in lookupswitch or tableswitch")?;
        if switch.cases().is_sorted_by(|(a, _), (b, _)| a < b) {
            return Ok(());
        }
        refuse_because("Bad lookupswitch instruction", "The keys are not in ascending order.")
    }
}
