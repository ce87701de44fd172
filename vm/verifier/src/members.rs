//! The type rules of field accesses and invocations.

use roya_classfile::op::*;
use roya_classfile::{BasicType, FieldType, Instruction, MemberRef, MethodDescriptor, Tag};

use crate::error::{Verified, refuse, require};
use crate::hierarchy::Hierarchy;
use crate::method::MethodVerifier;
use crate::types::Type;

impl<'a, H: Hierarchy<'a>> MethodVerifier<'a, '_, '_, H> {
    pub fn access_field(&mut self, instruction: &Instruction<'_>) -> Verified<(), H::Error> {
        let (field, holder) = self.field_operand(instruction.index)?;
        let value = Type::of_descriptor(FieldType(field.descriptor));
        let is_store = matches!(instruction.opcode, PUTSTATIC | PUTFIELD);
        if is_store {
            self.pop(value)?;
        }
        if matches!(instruction.opcode, GETFIELD | PUTFIELD) {
            let position = self.below_top(1)?;
            // A constructor may set its own class's fields before it calls another.
            let is_early_store = is_store
                && self.frame.stack[position] == Type::UninitializedThis
                && holder == self.classes.this_type()
                && self
                    .classes
                    .current
                    .fields()
                    .any(|own| own.name == field.name && own.descriptor == field.descriptor);
            if !is_early_store {
                self.check_operand(position, holder)?;
                self.check_protected(&field, position, instruction.opcode)?;
            }
            self.frame.stack.truncate(position);
        }
        if is_store { Ok(()) } else { self.push(value) }
    }

    fn check_protected(&mut self, member: &MemberRef<'_>, position: usize, opcode: u8) -> Verified<(), H::Error> {
        let (receiver, this) = (self.frame.stack[position], self.classes.this_type());
        // Arrays make `Object.clone` public.
        if receiver == this
            || receiver.dimensions() > 0 && member.name == b"clone"
            || !self.classes.is_foreign_protected(member)
        {
            return Ok(());
        }
        // That anything passes for an interface must not open up `Object`'s protected methods.
        if receiver != Type::OBJECT && self.classes.is_assignable(receiver, this)? {
            return Ok(());
        }
        self.bad_operand(&format!("Bad access to protected data in {}", name(opcode)), position, this)
    }

    pub fn invoke(&mut self, instruction: &Instruction<'_>) -> Verified<(), H::Error> {
        let opcode = instruction.opcode;
        let (method, slots, result) = self.method_operand(instruction)?;
        let base = self.below_top(slots)?;
        let mut position = base;
        for parameter in MethodDescriptor(method.descriptor).parameters() {
            self.check_operand(position, Type::of_descriptor(parameter))?;
            position += parameter.basic().slots();
        }
        self.frame.stack.truncate(base);
        if !matches!(opcode, INVOKESTATIC | INVOKEDYNAMIC) {
            let (receiver, holder) = (self.below_top(1)?, self.class_constant(method.class_index)?);
            match opcode {
                INVOKESPECIAL if method.name == b"<init>" => self.initialize(&method, holder, receiver)?,
                INVOKESPECIAL => self.check_special(&method, holder, receiver)?,
                _ => self.check_operand(receiver, holder)?,
            }
            if opcode == INVOKEVIRTUAL {
                self.check_protected(&method, receiver, opcode)?;
            }
            self.frame.stack.truncate(receiver);
        }
        if result.basic() == BasicType::Void { Ok(()) } else { self.push(Type::of_descriptor(result)) }
    }

    fn is_this_or_direct_superclass(&self, class: Type<'_>) -> bool {
        class == self.classes.this_type()
            || self.classes.current.super_name().is_some_and(|name| class == Type::Class(0, name))
    }

    fn check_special(&mut self, method: &MemberRef<'_>, holder: Type<'a>, receiver: usize) -> Verified<(), H::Error> {
        let (this, pool) = (self.classes.this_type(), self.code.pool);
        let is_direct = self.is_this_or_direct_superclass(holder)
            || self.classes.current.interfaces().any(|index| holder == Type::Class(0, pool.class_name(index)));
        if !is_direct {
            let is_supertype = self.classes.is_assignable(this, holder)?;
            require(is_supertype, "Bad invokespecial instruction: current class isn't assignable to reference class.")?;
            require(
                method.tag != Tag::InterfaceMethodref,
                "Bad invokespecial instruction: interface method reference is in an indirect superinterface.",
            )?;
        }
        self.check_operand(receiver, this)
    }

    fn initialize(&mut self, method: &MemberRef<'_>, holder: Type<'a>, receiver: usize) -> Verified<(), H::Error> {
        let object = self.frame.stack[receiver];
        let initialized = match object {
            Type::UninitializedThis => {
                require(self.is_this_or_direct_superclass(holder), "Bad <init> method call")?;
                self.frame.this_uninitialized = false;
                self.classes.this_type()
            }
            Type::Uninitialized(bci) => {
                let Some(new) = Instruction::at(self.code.bytecode, bci.into()) else {
                    return refuse("Expecting new instruction");
                };
                require(self.class_constant(new.index)? == holder, "Call to wrong <init> method")?;
                require(!self.classes.is_foreign_protected(method), "Bad access to protected <init> method")?;
                holder
            }
            _ => return self.bad_operand("Bad operand type when invoking <init>", receiver, "an uninitialized type"),
        };
        self.frame.substitute(object, initialized);
        self.locals_changed = true;
        Ok(())
    }
}
