//! Which slots of an interpreter frame hold references.
//!
//! A local counts even if the method never reads it again. Programs rely on that, as HotSpot's interpreter does the
//! same: they keep a lock or a logger alive by a variable in `main`.
//!
//! A subroutine may be entered with a reference in a local from one `jsr` and a number in it from another. So states
//! that differ in their live return addresses are never merged, and a lookup reads the frame's return addresses to
//! choose among them.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::{Code, ControlFlow, Instruction, Instructions, Liveness, MethodDescriptor, MethodInfo, Pool, SlotSet};
use crate::{StackEffect, op};

/// The references in a frame just before an instruction runs: its operands are still on the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameMap {
    locals: SlotSet,
    stack: SlotSet,
    max_locals: u16,
    depth: u16,
    /// Each slot that holds a return address, with the bci that it returns to, in the order of slots.
    return_addresses: Vec<(u32, u32)>,
}

/// What a slot holds, as far as the collector cares.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    Other,
    Reference,
    ReturnAddress(u32),
}

impl FrameMap {
    /// How many operand-stack slots are in use.
    pub fn depth(&self) -> usize {
        self.depth.into()
    }

    /// The locals that hold a reference on every path to the instruction.
    pub fn local_refs(&self) -> &SlotSet {
        &self.locals
    }

    /// The operand-stack slots that hold references. Slot 0 is the deepest.
    pub fn stack_refs(&self) -> &SlotSet {
        &self.stack
    }

    fn on_entry(method: &MethodInfo<'_>, code: &Code<'_>) -> Self {
        let mut locals = SlotSet::new(code.max_locals.into());
        let mut slot = usize::from(!method.is_static());
        locals.set(0, !method.is_static());
        for parameter in MethodDescriptor(method.descriptor).parameters() {
            locals.set(slot, parameter.basic().is_reference());
            slot += parameter.basic().slots();
        }
        let stack = SlotSet::new(code.max_stack.into());
        Self { locals, stack, max_locals: code.max_locals, depth: 0, return_addresses: Vec::new() }
    }

    /// Stores to a slot, counting the locals and then the stack, and returns what was there.
    #[inline]
    fn replace(&mut self, slot: usize, new: Content) -> Content {
        let (set, bit) = match slot.checked_sub(self.max_locals.into()) {
            Some(bit) => (&mut self.stack, bit),
            None => (&mut self.locals, slot),
        };
        let mut old = if set.contains(bit) { Content::Reference } else { Content::Other };
        set.set(bit, new == Content::Reference);
        let position = self.return_addresses.partition_point(|&(other, _)| (other as usize) < slot);
        if self.return_addresses.get(position).is_some_and(|&(other, _)| other as usize == slot) {
            old = Content::ReturnAddress(self.return_addresses.remove(position).1);
        }
        if let Content::ReturnAddress(bci) = new {
            self.return_addresses.insert(position, (slot as u32, bci));
        }
        old
    }

    fn push(&mut self, content: Content) {
        self.replace(usize::from(self.max_locals) + self.depth(), content);
        self.depth = self.depth.saturating_add(1);
    }

    fn pop(&mut self) -> Content {
        self.depth = self.depth.saturating_sub(1);
        self.replace(usize::from(self.max_locals) + self.depth(), Content::Other)
    }

    fn execute(&mut self, instruction: &Instruction<'_>, pool: &Pool<'_>) {
        match (instruction.opcode, instruction.stack_effect(pool)) {
            (op::JSR, _) => self.push(Content::ReturnAddress(instruction.next)),
            (op::ASTORE, _) => {
                let content = self.pop();
                self.replace(instruction.index.into(), content);
            }
            (_, StackEffect::Value { pops, push }) => {
                (0..pops).for_each(|_| _ = self.pop());
                instruction.locals_written().for_each(|slot| _ = self.replace(slot, Content::Other));
                let content = if push.is_reference() { Content::Reference } else { Content::Other };
                (0..push.slots()).for_each(|_| self.push(content));
            }
            (_, StackEffect::Shuffle { pops, pushes }) => {
                let mut popped = [Content::Other; 4];
                popped[..pops].iter_mut().rev().for_each(|content| *content = self.pop());
                pushes.iter().for_each(|&source| self.push(popped[usize::from(source)]));
            }
        }
    }

    /// Keeps only the references that `other` has too, and returns whether any went.
    fn merge(&mut self, other: &Self) -> bool {
        self.locals.intersect_with(&other.locals) | self.stack.intersect_with(&other.stack)
    }

    fn in_handler(&self) -> Self {
        let mut map = self.clone();
        while map.depth > 0 {
            map.pop();
        }
        map.push(Content::Reference);
        map
    }

    fn forget_dead_return_addresses(&mut self, live: &SlotSet) {
        self.return_addresses.retain(|&(slot, _)| slot >= self.max_locals.into() || live.contains(slot as usize));
    }
}

/// A block's state on entry, for each chain of subroutine calls that reaches it.
type Entries = SmallVec<[FrameMap; 1]>;

/// The block and position of each state that has changed since it was last followed. The lowest block goes first, so
/// the paths into a join are merged before what follows it is visited.
type Pending = BTreeSet<(usize, usize)>;

/// The frame maps of one valid method. No `StackMapTable` is needed.
#[derive(Debug)]
pub struct ReferenceMaps<'a> {
    code: Code<'a>,
    flow: ControlFlow,
    /// Needed only for code with subroutines.
    liveness: Option<Liveness>,
    entries: Vec<Entries>,
}

impl<'a> ReferenceMaps<'a> {
    /// Analyses `method`, unless it has no code.
    pub fn new(method: &MethodInfo<'a>) -> Option<Self> {
        let code = method.code()?;
        let flow = ControlFlow::new(&code);
        let liveness = flow.has_subroutines().then(|| Liveness::new(&code, &flow));
        let mut entries = vec![Entries::new(); flow.blocks().len()];
        let mut pending = Pending::new();
        let arrive = |entries: &mut [Entries], pending: &mut Pending, block: usize, mut map: FrameMap| {
            if let Some(liveness) = &liveness {
                map.forget_dead_return_addresses(liveness.live_in(block));
            }
            let known = &mut entries[block];
            match known.iter().position(|known| known.return_addresses == map.return_addresses) {
                Some(position) if known[position].merge(&map) => _ = pending.insert((block, position)),
                Some(_) => {}
                None => {
                    pending.insert((block, known.len()));
                    known.push(map);
                }
            }
        };
        if entries.is_empty() {
            return None;
        }
        arrive(&mut entries, &mut pending, 0, FrameMap::on_entry(method, &code));
        while let Some((block, position)) = pending.pop_first() {
            let mut map = entries[block][position].clone();
            let mut leave = |target, map| arrive(&mut entries, &mut pending, target, map);
            let mut locals_changed = true;
            let mut return_slot = None;
            for instruction in flow.instructions(&code, block) {
                if locals_changed {
                    flow.handlers(block).for_each(|handler| leave(handler, map.in_handler()));
                }
                map.execute(&instruction, &code.pool);
                locals_changed = !instruction.locals_written().is_empty();
                return_slot = (instruction.opcode == op::RET).then_some(u32::from(instruction.index));
            }
            if let Some(return_slot) = return_slot {
                if let Some(&(_, bci)) = map.return_addresses.iter().find(|&&(slot, _)| slot == return_slot) {
                    leave(flow.block_at(bci), map);
                }
            } else {
                flow.successors(block).for_each(|successor| leave(successor, map.clone()));
            }
        }
        Some(Self { code, flow, liveness, entries })
    }

    /// Whether the map at a bci depends on the frame, and so must not be cached by bci alone.
    pub fn has_subroutines(&self) -> bool {
        self.flow.has_subroutines()
    }

    /// The map before the instruction at `bci`, or `None` if that is unreachable.
    ///
    /// `return_bci` is called only inside subroutines. It reads a slot of the frame (the locals, then from
    /// `max_locals` on the operand stack) as the bci that follows the `jsr` which made it.
    pub fn at(&self, bci: u32, return_bci: impl Fn(usize) -> u32) -> Option<FrameMap> {
        let block = self.flow.block_at(bci);
        let live = self.liveness.as_ref().map(|liveness| liveness.live_at(&self.code, &self.flow, bci));
        let candidates = self.entries[block].iter().map(|entry| {
            let mut map = entry.clone();
            for instruction in Instructions::between(self.code.bytecode, self.flow.blocks()[block].start, bci) {
                map.execute(&instruction, &self.code.pool);
            }
            if let Some(live) = &live {
                map.forget_dead_return_addresses(live);
            }
            map
        });
        // Several states fit when what told them apart is dead. Only what all of them call a reference is one.
        let fits = |map: &FrameMap| map.return_addresses.iter().all(|&(slot, bci)| return_bci(slot as usize) == bci);
        candidates.filter(fits).reduce(|mut map, other| {
            map.merge(&other);
            map
        })
    }
}
