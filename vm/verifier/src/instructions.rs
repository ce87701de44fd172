//! The type rule of each instruction (JVMS 4.10.1.9). Those that name fields and methods are in `members`.

use roya_classfile::op::*;
use roya_classfile::{BasicType, Instruction, Signature, StackEffect};

use crate::error::{Verified, refuse, require};
use crate::hierarchy::Hierarchy;
use crate::method::MethodVerifier;
use crate::operands::FAMILY;
use crate::types::Type;

impl<'a, H: Hierarchy<'a>> MethodVerifier<'a, '_, '_, H> {
    /// Applies an instruction to the frame. Where control goes next is left to the caller.
    #[inline(always)]
    pub fn execute(&mut self, instruction: &Instruction<'a>) -> Verified<(), H::Error> {
        let Instruction { opcode, index, .. } = *instruction;
        let kind = |first: u8| FAMILY[usize::from(opcode - first)];
        match opcode {
            ACONST_NULL => self.push(Type::Null),
            LDC | LDC2_W => self.push(self.constant_operand(instruction)?),
            ILOAD..=ALOAD => self.push(self.read_local(index, kind(ILOAD))?),
            ISTORE..=ASTORE => self.store(index, kind(ISTORE)),
            IINC => self.read_local(index, BasicType::Int).map(drop),
            IALOAD..=SALOAD => {
                let element = self.pop_array_and_index(kind(IALOAD))?;
                self.push(element)
            }
            IASTORE..=SASTORE => {
                self.pop(Type::of_basic(kind(IASTORE)))?;
                self.pop_array_and_index(kind(IASTORE)).map(drop)
            }
            POP..=SWAP => self.shuffle(instruction),
            IF_ACMPEQ | IF_ACMPNE => self.pop_reference().and_then(|()| self.pop_reference()),
            IFNULL | IFNONNULL | MONITORENTER | MONITOREXIT => self.pop_reference(),
            JSR => self.push(Type::ReturnAddress(instruction.next as u16)),
            IRETURN..=ARETURN => self.return_value(kind(IRETURN)),
            RETURN => {
                require(self.result.basic() == BasicType::Void, "Method expects a return value")?;
                require(!self.frame.this_uninitialized, "Constructor must call super() or this() before return")
            }
            GETSTATIC..=PUTFIELD => self.access_field(instruction),
            INVOKEVIRTUAL..=INVOKEDYNAMIC => self.invoke(instruction),
            NEW => self.new_object(instruction),
            NEWARRAY | ANEWARRAY | MULTIANEWARRAY => {
                let (array, lengths) = self.array_operand(instruction)?;
                (0..lengths).try_for_each(|_| self.pop(Type::Int))?;
                self.push(array)
            }
            ARRAYLENGTH => {
                self.pop_if("an array type", |array| array == Type::Null || array.dimensions() > 0)?;
                self.push(Type::Int)
            }
            ATHROW => self.pop(Type::THROWABLE),
            CHECKCAST | INSTANCEOF => {
                let target = self.class_constant(index)?;
                self.pop(Type::OBJECT)?;
                self.push(if opcode == CHECKCAST { target } else { Type::Int })
            }
            _ => {
                instruction.switch().map_or(Ok(()), |switch| self.check_switch(switch))?;
                let Some(Signature { operands, result }) = Signature::of(opcode) else {
                    return refuse("Bad instruction");
                };
                operands.iter().rev().try_for_each(|&operand| self.pop(Type::of_basic(operand)))?;
                if result == BasicType::Void { Ok(()) } else { self.push(Type::of_basic(result)) }
            }
        }
    }

    fn pop_reference(&mut self) -> Verified<(), H::Error> {
        self.pop_if("reference type", Type::is_reference).map(drop)
    }

    fn store(&mut self, slot: u16, kind: BasicType) -> Verified<(), H::Error> {
        let slot = self.check_local_index(slot, kind)?;
        let value = if kind.is_reference() {
            self.pop_if("reference type", |value| value.is_reference() || matches!(value, Type::ReturnAddress(_)))?
        } else {
            self.pop(Type::of_basic(kind))?;
            Type::of_basic(kind)
        };
        self.frame.set_local(slot, value);
        self.locals_changed = true;
        Ok(())
    }

    /// Returns the type of the array's components on the operand stack.
    fn pop_array_and_index(&mut self, kind: BasicType) -> Verified<Type<'a>, H::Error> {
        self.pop(Type::Int)?;
        let array = self.pop_if("an array of that type", |array| match array {
            Type::Null => true,
            Type::PrimitiveArray(1, BasicType::Boolean) => kind == BasicType::Byte,
            Type::PrimitiveArray(1, element) => kind == element,
            _ => kind.is_reference() && array.dimensions() > 0,
        })?;
        Ok(if kind.is_reference() {
            array.with_dimensions(array.dimensions().saturating_sub(1))
        } else {
            Type::of_basic(kind)
        })
    }

    fn shuffle(&mut self, instruction: &Instruction<'_>) -> Verified<(), H::Error> {
        let StackEffect::Shuffle { pops, pushes } = instruction.stack_effect(&self.code.pool) else { return Ok(()) };
        let base = self.below_top(pops)?;
        // Neither the slots that move nor those that they pass may start in the middle of a long or a double.
        let moved = pushes.first().map_or(0, |&first| first.into());
        let mut popped = [Type::Top; 4];
        for (offset, &value) in self.frame.stack[base..].iter().enumerate() {
            if value == Type::Top || value == Type::SecondHalf && (offset == 0 || offset == moved) {
                return self.bad_operand("Bad type on operand stack", base + offset, "category1 type");
            }
            popped[offset] = value;
        }
        self.frame.stack.truncate(base);
        self.frame.stack.extend(pushes.iter().map(|&source| popped[usize::from(source)]));
        self.check_stack_size()
    }

    fn return_value(&mut self, kind: BasicType) -> Verified<(), H::Error> {
        let (position, expected) = (self.below_top(kind.slots())?, Type::of_descriptor(self.result));
        if kind.is_reference() && !self.frame.stack[position].is_reference() {
            return self.bad_operand("Bad type on operand stack", position, "reference type");
        } else if !kind.is_reference() {
            self.check_operand(position, Type::of_basic(kind))?;
        }
        require(self.result.basic() != BasicType::Void, "Method does not expect a return value")?;
        if self.classes.is_assignable(self.frame.stack[position], expected)? {
            return Ok(());
        }
        self.bad_operand("Bad return type", position, format_args!("{expected} (from method signature)"))
    }

    fn new_object(&mut self, instruction: &Instruction<'_>) -> Verified<(), H::Error> {
        self.check_new_operand(instruction.index)?;
        // An object left from an earlier run of this instruction must not pass for the new one.
        let object = Type::Uninitialized(instruction.bci as u16);
        self.frame.substitute(object, Type::Top);
        self.locals_changed = true;
        self.push(object)
    }
}
