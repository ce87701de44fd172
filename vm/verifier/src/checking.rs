//! Verification by type checking (JVMS 4.10.1): one pass, with a declared frame wherever paths meet.

use roya_classfile::{SlotSet, op};

use crate::error::{Verified, malformed, refuse_because, require};
use crate::hierarchy::Hierarchy;
use crate::method::MethodVerifier;
use crate::stack_map::MapFrame;
use crate::types::Type;

/// How control reaches a stack map frame.
#[derive(Clone, Copy)]
enum Edge<'a> {
    FallThrough,
    Branch,
    /// With only an exception of this type on the stack.
    Exception(Type<'a>),
}

impl<'a, H: Hierarchy<'a>> MethodVerifier<'a, '_, '_, H> {
    pub fn type_check(&mut self) -> Verified<(), H::Error> {
        self.check_local_variable_table()?;
        let frames = self.read_stack_map()?;
        let mut upcoming = frames.iter().enumerate().peekable();
        let mut try_starts = SlotSet::new(self.code.bytecode.len());
        self.code.handlers().for_each(|handler| try_starts.set(handler.start.into(), true));
        let (mut is_reached, mut passed, mut targets) = (true, 0, Vec::new());
        for instruction in self.code.instructions() {
            self.bci = instruction.bci;
            if let Some((position, declared)) = upcoming.next_if(|(_, frame)| frame.bci == self.bci) {
                passed = position + 1;
                if is_reached {
                    self.check_arrival(declared, Edge::FallThrough)?;
                }
                self.adopt(declared);
            } else if !is_reached {
                return refuse_because("Expecting a stack map frame", "Expected stackmap frame at this location.");
            }
            if self.locals_changed || try_starts.contains(self.bci as usize) {
                self.check_handlers(&frames)?;
            }
            require(!matches!(instruction.opcode, op::JSR | op::RET), "Bad instruction")?;
            self.execute(&instruction)?;
            if self.has_constructed(&instruction) {
                self.check_handlers(&frames)?;
            }
            instruction.for_each_target(|target| targets.push(target));
            for target in targets.drain(..) {
                // Most branches go to one of the next frames.
                match frames[passed..].iter().take(2).find(|frame| frame.bci == target) {
                    Some(declared) => self.check_arrival(declared, Edge::Branch),
                    None => self.check_edge(&frames, target, Edge::Branch),
                }?;
            }
            is_reached = instruction.falls_through();
        }
        require(!is_reached, "Control flow falls through code end")
    }

    fn check_local_variable_table(&self) -> Verified<(), H::Error> {
        for row in self.code.local_variables() {
            let end = usize::from(row.start) + usize::from(row.length);
            if !self.starts.contains(row.start.into()) {
                return malformed(format!("Illegal local variable table start_pc {}", row.start));
            } else if end != self.code.bytecode.len() && !self.starts.contains(end) {
                return malformed(format!("Illegal local variable table length {}", row.length));
            }
        }
        Ok(())
    }

    fn adopt(&mut self, declared: &MapFrame<'a>) {
        self.frame.locals.clear();
        self.frame.locals.extend_from_slice(&declared.locals);
        self.frame.stack.clone_from(&declared.stack);
        self.frame.this_uninitialized = declared.this_uninitialized;
        self.locals_changed = true;
    }

    /// Checks the handlers of the current instruction, except those that have already seen these locals.
    fn check_handlers(&mut self, frames: &[MapFrame<'a>]) -> Verified<(), H::Error> {
        let (bci, changed) = (self.bci, std::mem::take(&mut self.locals_changed));
        for handler in self.code.handlers().filter(|it| it.covers(bci) && (changed || u32::from(it.start) == bci)) {
            self.check_edge(frames, handler.handler.into(), Edge::Exception(self.caught_type(handler)))?;
        }
        Ok(())
    }

    fn check_edge(&mut self, frames: &[MapFrame<'a>], target: u32, edge: Edge<'a>) -> Verified<(), H::Error> {
        let Ok(position) = frames.binary_search_by_key(&target, |frame| frame.bci) else {
            let place = if matches!(edge, Edge::Branch) { "branch target" } else { "exception handler" };
            let message = format!("Expecting a stackmap frame at {place} {target}");
            return refuse_because(message, "Expected stackmap frame at this location.");
        };
        self.check_arrival(&frames[position], edge)
    }

    fn check_arrival(&mut self, declared: &MapFrame<'a>, edge: Edge<'a>) -> Verified<(), H::Error> {
        let Some(reason) = self.mismatch(declared, edge)? else { return Ok(()) };
        let target = declared.bci;
        let message = match edge {
            Edge::FallThrough => "Instruction type does not match stack map".into(),
            Edge::Branch => format!("Inconsistent stackmap frames at branch target {target}"),
            Edge::Exception(_) => format!("Stack map does not match the one at exception handler {target}"),
        };
        refuse_because(message, reason)
    }

    /// Why the current frame is not assignable to `declared`, if it is not.
    fn mismatch(&mut self, declared: &MapFrame<'a>, edge: Edge<'a>) -> Verified<Option<String>, H::Error> {
        let stack = match &edge {
            Edge::Exception(caught) => std::slice::from_ref(caught),
            _ => &self.frame.stack,
        };
        if stack.len() != declared.stack.len() {
            return Ok(Some("Current frame's stack size doesn't match stackmap.".into()));
        }
        for (area, actual, expected) in
            [("locals", &*self.frame.locals, &*declared.locals), ("stack", stack, &declared.stack)]
        {
            for (slot, &expected) in expected.iter().enumerate() {
                let actual = actual.get(slot).copied().unwrap_or(Type::Top);
                if !expected.is_plainly(&actual) && !self.classes.is_assignable(actual, expected)? {
                    return Ok(Some(format!(
                        "Type {actual} (current frame, {area}[{slot}]) is not assignable to \
                         {expected} (stack map, {area}[{slot}])"
                    )));
                }
            }
        }
        let loses_flag = self.frame.this_uninitialized && !declared.this_uninitialized;
        Ok(loses_flag.then(|| "Current frame's flags are not assignable to stack map frame's.".into()))
    }
}
