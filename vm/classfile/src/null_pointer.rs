//! Messages for `NullPointerException` that say what failed and what was null (JEP 358).

use std::cell::Cell;
use std::collections::BTreeSet;

use crate::op::*;
use crate::{Code, ControlFlow, FieldType, Instruction, Instructions, MethodDescriptor, MethodInfo, SlotSet};
use crate::{StackEffect, mutf8};

/// How many steps of an access path such as `a.b[i].c` are shown.
const MAX_DEPTH: u32 = 5;
/// A bound on the whole expression, whose indices may nest without limit.
const MAX_PARTS: u32 = 64;
const ELEMENT_TYPES: [&str; 8] = ["int", "long", "float", "double", "object", "byte/boolean", "char", "short"];

/// Describes why the instruction at `bci` met a null, or returns `None` if it cannot have.
pub fn describe_null_pointer(method: &MethodInfo<'_>, bci: u32) -> Option<String> {
    let code = method.code()?;
    let instruction = Instruction::at(code.bytecode, bci)?;
    let member = code.pool.member(instruction.index);
    let action = match instruction.opcode {
        opcode @ IALOAD..=SALOAD => format!("load from {} array", ELEMENT_TYPES[usize::from(opcode - IALOAD)]),
        opcode @ IASTORE..=SASTORE => format!("store to {} array", ELEMENT_TYPES[usize::from(opcode - IASTORE)]),
        ARRAYLENGTH => "read the array length".into(),
        ATHROW => "throw exception".into(),
        MONITORENTER => "enter synchronized block".into(),
        MONITOREXIT => "exit synchronized block".into(),
        GETFIELD => format!("read field \"{}\"", mutf8::to_string(member.name)),
        PUTFIELD => format!("assign field \"{}\"", mutf8::to_string(member.name)),
        // A constructor call is where the program made the exception itself.
        INVOKEVIRTUAL | INVOKESPECIAL | INVOKEINTERFACE if member.name != b"<init>" => {
            format!("invoke \"{}\"", method_name(&code, instruction.index))
        }
        _ => return None,
    };
    let cause = Origins::new(*method, code).cause(&instruction).unwrap_or_default();
    Some(format!("Cannot {action}{cause}"))
}

fn class_name(code: &Code<'_>, member: u16) -> String {
    match code.pool.class_name(code.pool.first_item(member)) {
        b"java/lang/Object" => "Object".into(),
        b"java/lang/String" => "String".into(),
        name => mutf8::dotted(name),
    }
}

fn method_name(code: &Code<'_>, index: u16) -> String {
    let member = code.pool.member(index);
    let abbreviate = |name: String| match name.strip_prefix("java.lang.") {
        Some(short) if short.starts_with("Object") || short.starts_with("String") => short.into(),
        _ => name,
    };
    let parameters: Vec<_> =
        MethodDescriptor(member.descriptor).parameters().map(FieldType::java_name).map(abbreviate).collect();
    format!("{}.{}({})", class_name(code, index), mutf8::to_string(member.name), parameters.join(", "))
}

#[derive(Clone)]
struct State {
    /// For each operand-stack slot, the bci that pushed it, if that is the same on every path.
    sources: Vec<Option<u16>>,
    /// The locals that may no longer hold the method's arguments.
    written: SlotSet,
}

impl State {
    fn run(&mut self, code: &Code<'_>, instructions: Instructions<'_>) {
        for instruction in instructions.filter(|instruction| instruction.opcode != CHECKCAST) {
            if instruction.opcode != IINC {
                instruction.locals_written().for_each(|slot| self.written.set(slot, true));
            }
            match instruction.stack_effect(&code.pool) {
                StackEffect::Value { pops, push } => {
                    self.sources.truncate(self.sources.len().saturating_sub(pops));
                    self.sources.extend(std::iter::repeat_n(Some(instruction.bci as u16), push.slots()));
                }
                StackEffect::Shuffle { pops, pushes } => {
                    let popped = self.sources.split_off(self.sources.len().saturating_sub(pops));
                    self.sources.extend(pushes.iter().map(|&slot| popped.get(usize::from(slot)).copied().flatten()));
                }
            }
        }
    }

    /// Returns whether anything changed.
    fn merge(&mut self, other: &Self) -> bool {
        let mut changed = self.written.union_with(&other.written);
        for (source, other) in self.sources.iter_mut().zip(&other.sources) {
            changed |= source.take_if(|source| Some(*source) != *other).is_some();
        }
        changed
    }
}

/// Where each value on the operand stack comes from.
struct Origins<'a> {
    method: MethodInfo<'a>,
    code: Code<'a>,
    flow: ControlFlow,
    entries: Vec<Option<State>>,
    parts_left: Cell<u32>,
}

impl<'a> Origins<'a> {
    fn new(method: MethodInfo<'a>, code: Code<'a>) -> Self {
        let flow = ControlFlow::new(&code);
        let mut entries: Vec<Option<State>> = vec![None; flow.blocks().len()];
        entries[0] = Some(State { sources: Vec::new(), written: SlotSet::new(code.max_locals.into()) });
        // The lowest block goes first, so the paths into a join are merged before what follows it is visited.
        let mut pending = BTreeSet::from([0]);
        while let Some(block) = pending.pop_first() {
            let mut state = entries[block].clone().expect("a pending block has been reached");
            state.run(&code, flow.instructions(&code, block));
            let caught = State { sources: vec![None], written: state.written.clone() };
            let handlers = flow.handlers(block).map(|handler| (handler, &caught));
            for (target, state) in handlers.chain(flow.successors(block).map(|successor| (successor, &state))) {
                let changed = match &mut entries[target] {
                    Some(known) => known.merge(state),
                    unknown => unknown.replace(state.clone()).is_none(),
                };
                if changed {
                    pending.insert(target);
                }
            }
        }
        Self { method, code, flow, entries, parts_left: Cell::new(MAX_PARTS) }
    }

    fn before(&self, bci: u32) -> Option<State> {
        let block = self.flow.block_at(bci);
        let mut state = self.entries[block].clone()?;
        state.run(&self.code, Instructions::between(self.code.bytecode, self.flow.blocks()[block].start, bci));
        Some(state)
    }

    /// The instruction that pushed the operand slot of `user` that is `depth` from the top.
    fn source(&self, user: &Instruction<'_>, depth: usize) -> Option<Instruction<'a>> {
        let bci = self.before(user.bci)?.sources.into_iter().rev().nth(depth)??;
        Instruction::at(self.code.bytecode, bci.into())
    }

    fn cause(&self, failed: &Instruction<'_>) -> Option<String> {
        let StackEffect::Value { pops, .. } = failed.stack_effect(&self.code.pool) else { return None };
        let is_result = matches!(self.source(failed, pops - 1)?.opcode, INVOKEVIRTUAL..=INVOKEINTERFACE);
        let expression = self.expression(failed, pops - 1, MAX_DEPTH)?;
        Some(format!(" because {}\"{expression}\" is null", if is_result { "the return value of " } else { "" }))
    }

    /// Spells an operand of `user` as Java source.
    fn expression(&self, user: &Instruction<'_>, depth: usize, detail: u32) -> Option<String> {
        let detail_left = detail.checked_sub(1)?;
        self.parts_left.set(self.parts_left.get().checked_sub(1)?);
        let source = self.source(user, depth)?;
        let field = || mutf8::to_string(self.code.pool.member(source.index).name);
        Some(match source.opcode {
            ACONST_NULL => "null".into(),
            ICONST_M1..=ICONST_5 | BIPUSH | SIPUSH => source.value.to_string(),
            ILOAD | ALOAD => self.local_name(&source, user),
            IALOAD | AALOAD => {
                let array = self.expression(&source, 1, detail_left).unwrap_or_else(|| "<array>".into());
                format!("{array}[{}]", self.expression(&source, 0, detail).unwrap_or_else(|| "...".into()))
            }
            GETSTATIC => format!("{}.{}", class_name(&self.code, source.index), field()),
            GETFIELD => match self.expression(&source, 0, detail_left) {
                Some(object) => format!("{object}.{}", field()),
                None => field().into(),
            },
            INVOKEVIRTUAL..=INVOKEINTERFACE => method_name(&self.code, source.index),
            _ => return None,
        })
    }

    fn local_name(&self, load: &Instruction<'_>, user: &Instruction<'_>) -> String {
        let in_scope =
            |start: u16, length: u16| (start.into()..=u32::from(start) + u32::from(length)).contains(&load.bci);
        if let Some(row) =
            self.code.local_variables().find(|row| row.slot == load.index && in_scope(row.start, row.length))
        {
            return mutf8::to_string(self.code.pool.utf8(row.name_index)).into();
        }
        let slot = usize::from(load.index);
        if self.before(user.bci).is_some_and(|state| !state.written.contains(slot)) {
            let mut end = usize::from(!self.method.is_static());
            if slot < end {
                return "this".into();
            }
            for (position, parameter) in MethodDescriptor(self.method.descriptor).parameters().enumerate() {
                end += parameter.basic().slots();
                if slot < end {
                    return format!("<parameter{}>", position + 1);
                }
            }
        }
        format!("<local{slot}>")
    }
}
