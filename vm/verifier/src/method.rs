//! The state of one method's verification, the outline of its code, and checked frame operations.

use roya_classfile::{BasicType, Code, FieldType, Handler, Instruction, MethodDescriptor, MethodInfo, SlotSet, Tag};
use roya_classfile::{mutf8, op};

use crate::error::{Failure, Fault, Verified, malformed, refuse, refuse_because, require};
use crate::frame::{Frame, push_value};
use crate::hierarchy::{Classes, Hierarchy};
use crate::listing::listing;
use crate::types::{OBJECT, Type};

/// How many slots of frames one method may save or merge, which bounds their cost on hostile input.
const SLOT_BUDGET: usize = 1 << 24;

pub(crate) struct MethodVerifier<'a, 'c, 'h, H: Hierarchy<'a>> {
    pub classes: &'c mut Classes<'a, 'h, H>,
    pub method: MethodInfo<'a>,
    pub code: Code<'a>,
    pub major: u16,
    pub result: FieldType<'a>,
    /// The bcis at which instructions start.
    pub starts: SlotSet,
    pub frame: Frame<'a>,
    pub bci: u32,
    /// Whether the locals have changed since exception handlers were last checked against them.
    pub locals_changed: bool,
    slots_spent: usize,
}

impl<'a, 'c, 'h, H: Hierarchy<'a>> MethodVerifier<'a, 'c, 'h, H> {
    pub fn new(classes: &'c mut Classes<'a, 'h, H>, method: MethodInfo<'a>, code: Code<'a>) -> Self {
        let descriptor = MethodDescriptor(method.descriptor);
        let mut frame = Frame::default();
        if !method.is_static() {
            frame.this_uninitialized = method.name == b"<init>" && classes.current.name() != OBJECT;
            frame.locals.push(if frame.this_uninitialized { Type::UninitializedThis } else { classes.this_type() });
        }
        descriptor.parameters().for_each(|parameter| push_value(&mut frame.locals, Type::of_descriptor(parameter)));
        Self {
            major: classes.current.version().major,
            result: descriptor.return_type(),
            starts: SlotSet::new(code.bytecode.len()),
            classes,
            method,
            code,
            frame,
            bci: 0,
            locals_changed: true,
            slots_spent: 0,
        }
    }

    /// Checks that the code decodes, and that branches and tables point at instructions.
    pub fn check_outline(&mut self) -> Verified<(), H::Error> {
        let mut instructions = self.code.instructions();
        let mut targets = Vec::new();
        for instruction in instructions.by_ref() {
            self.starts.set(instruction.bci as usize, true);
            instruction.for_each_target(|target| targets.push((instruction.bci, target)));
        }
        self.bci = instructions.bci();
        require(self.bci as usize == self.code.bytecode.len(), "Bad instruction")?;
        for (bci, target) in targets {
            self.bci = bci;
            require(self.starts.contains(target as usize), "Illegal target of jump or branch")?;
        }
        self.bci = 0;

        let length = self.code.bytecode.len();
        for handler in self.code.handlers() {
            for (bci, item) in [(handler.start, "start_pc"), (handler.end, "end_pc"), (handler.handler, "handler_pc")] {
                if usize::from(bci) != length && !self.starts.contains(bci.into()) {
                    return malformed(format!("Illegal exception table {item} {bci}"));
                }
            }
            if !self.classes.is_assignable(self.caught_type(handler), Type::THROWABLE)? {
                return refuse(format!(
                    "Catch type is not a subclass of Throwable in exception handler {}",
                    handler.handler
                ));
            }
        }
        Ok(())
    }

    pub fn caught_type(&self, handler: Handler) -> Type<'a> {
        match handler.catch_type {
            0 => Type::THROWABLE,
            index => self.classes.constant(index),
        }
    }

    /// Whether the instruction just executed called a constructor. That may throw after it has initialised the object,
    /// so handlers must accept the locals that it leaves too, and cannot call a constructor again.
    #[inline(always)]
    pub fn has_constructed(&self, instruction: &Instruction<'_>) -> bool {
        instruction.opcode == op::INVOKESPECIAL && self.locals_changed
    }

    pub fn spend(&mut self, slots: usize) -> Verified<(), H::Error> {
        self.slots_spent += slots;
        require(self.slots_spent <= SLOT_BUDGET, "Method is too complex to verify")
    }

    pub fn check_constant(&self, index: u16, is_allowed: impl FnOnce(Tag) -> bool) -> Verified<(), H::Error> {
        if is_allowed(self.code.pool.tag(index)) {
            return Ok(());
        }
        let message = format!(
            "Illegal type at constant pool entry {index} in class {}",
            mutf8::dotted(self.classes.current.name())
        );
        refuse_because(message, format!("Constant pool index {index} is invalid"))
    }

    /// The type that the `Class` constant at `index` names.
    pub fn class_constant(&self, index: u16) -> Verified<Type<'a>, H::Error> {
        self.check_constant(index, |tag| tag == Tag::Class)?;
        Ok(self.classes.constant(index))
    }

    #[inline(always)]
    pub fn push(&mut self, value: Type<'a>) -> Verified<(), H::Error> {
        push_value(&mut self.frame.stack, value);
        self.check_stack_size()
    }

    #[inline(always)]
    pub fn check_stack_size(&self) -> Verified<(), H::Error> {
        if self.frame.stack.len() > self.code.max_stack.into() {
            return refuse_because("Operand stack overflow", "Exceeded max stack size.");
        }
        Ok(())
    }

    /// Where the topmost `slots` slots of the stack start.
    #[inline(always)]
    pub fn below_top(&self, slots: usize) -> Verified<usize, H::Error> {
        match self.frame.stack.len().checked_sub(slots) {
            Some(position) => Ok(position),
            None => refuse_because("Operand stack underflow", "Attempt to pop empty stack."),
        }
    }

    #[cold]
    pub fn bad_operand<T>(&self, message: &str, position: usize, expected: impl ToString) -> Verified<T, H::Error> {
        let (actual, expected) = (self.frame.stack[position], expected.to_string());
        refuse_because(
            message,
            format!("Type {actual} (current frame, stack[{position}]) is not assignable to {expected}"),
        )
    }

    #[inline(always)]
    pub fn check_operand(&mut self, position: usize, expected: Type<'a>) -> Verified<(), H::Error> {
        let actual = &self.frame.stack[position];
        if expected.is_plainly(actual) || self.classes.is_assignable(*actual, expected)? {
            return Ok(());
        }
        self.bad_operand("Bad type on operand stack", position, expected)
    }

    #[inline(always)]
    pub fn pop(&mut self, expected: Type<'a>) -> Verified<(), H::Error> {
        let position = self.below_top(1 + usize::from(expected.is_wide()))?;
        self.check_operand(position, expected)?;
        self.frame.stack.truncate(position);
        Ok(())
    }

    /// Pops one slot, whose type `is_allowed` must accept.
    #[inline(always)]
    pub fn pop_if(
        &mut self,
        expected: &str,
        is_allowed: impl FnOnce(Type<'a>) -> bool,
    ) -> Verified<Type<'a>, H::Error> {
        let position = self.below_top(1)?;
        let actual = self.frame.stack[position];
        if !is_allowed(actual) {
            return self.bad_operand("Bad type on operand stack", position, expected);
        }
        self.frame.stack.truncate(position);
        Ok(actual)
    }

    #[inline(always)]
    pub fn check_local_index(&self, slot: u16, kind: BasicType) -> Verified<usize, H::Error> {
        if usize::from(slot) + kind.slots() > self.code.max_locals.into() {
            return refuse_because("Illegal local variable number", format!("Local index {slot} is invalid"));
        }
        Ok(slot.into())
    }

    /// The type of a local that is read as `kind`.
    #[inline(always)]
    pub fn read_local(&self, slot: u16, kind: BasicType) -> Verified<Type<'a>, H::Error> {
        let (actual, expected) = (self.frame.local(self.check_local_index(slot, kind)?), Type::of_basic(kind));
        if if kind.is_reference() { actual.is_reference() } else { expected.is_plainly(&actual) } {
            return Ok(actual);
        }
        self.bad_local(slot, kind)
    }

    #[cold]
    fn bad_local<T>(&self, slot: u16, kind: BasicType) -> Verified<T, H::Error> {
        let (actual, expected) = (self.frame.local(slot.into()), Type::of_basic(kind));
        let expected = if kind.is_reference() { "reference type".into() } else { expected.to_string() };
        let reason = format!("Type {actual} (current frame, locals[{slot}]) is not assignable to {expected}");
        refuse_because("Bad local variable type", reason)
    }

    /// Adds the method, the instruction and the frame to a fault.
    pub fn explain(&self, fault: Fault<H::Error>) -> Failure<H::Error> {
        let [class, name, descriptor] =
            [self.classes.current.name(), self.method.name, self.method.descriptor].map(mutf8::to_string);
        let (bci, frame) = (self.bci, &self.frame);
        match fault {
            Fault::Load(error) => Failure::Load(error),
            Fault::Format(message) => Failure::Format(format!("{message} in method {class}.{name}{descriptor}")),
            Fault::Verify { message, reason } => {
                let instruction = Instruction::at(self.code.bytecode, bci);
                let mnemonic = instruction.map_or_else(|| "<invalid>".into(), |it| op::name(it.raw_opcode()));
                Failure::Verify(format!(
                    "{message}\nException Details:\n  Location:\n    {class}.{name}{descriptor} @{bci}: {mnemonic}\n  \
                     Reason:\n    {reason}\n  Current Frame:\n    bci: @{bci}\n{frame}\n{}",
                    listing(&self.code)
                ))
            }
        }
    }
}
