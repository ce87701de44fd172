//! Which local variables may be read before they are next written.

use crate::{Code, ControlFlow, Instructions, SlotSet};

/// Liveness of local-variable slots. A long or double is live in both of its slots, and whatever a handler reads is
/// live throughout the code that it covers.
#[derive(Debug)]
pub struct Liveness {
    live_in: Vec<SlotSet>,
    max_locals: usize,
}

/// What a run of instructions does to the locals.
struct Uses {
    read_first: SlotSet,
    written: SlotSet,
}

impl Uses {
    fn of(instructions: Instructions<'_>, max_locals: usize) -> Self {
        let (mut read_first, mut written) = (SlotSet::new(max_locals), SlotSet::new(max_locals));
        for instruction in instructions {
            for slot in instruction.locals_read().filter(|&slot| !written.contains(slot)) {
                read_first.set(slot, true);
            }
            instruction.locals_written().for_each(|slot| written.set(slot, true));
        }
        Self { read_first, written }
    }
}

impl Liveness {
    pub fn new(code: &Code<'_>, flow: &ControlFlow) -> Self {
        let max_locals = code.max_locals.into();
        let mut this = Self { live_in: vec![SlotSet::new(max_locals); flow.blocks().len()], max_locals };
        let order = flow.postorder().into_iter();
        let blocks: Vec<_> = order.map(|block| (block, Uses::of(flow.instructions(code, block), max_locals))).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (block, uses) in &blocks {
                let live = this.before(flow, *block, uses);
                changed |= this.live_in[*block].union_with(&live);
            }
        }
        this
    }

    /// What is live before the last instructions of `block`, which have `uses`.
    fn before(&self, flow: &ControlFlow, block: usize, uses: &Uses) -> SlotSet {
        let mut live = SlotSet::new(self.max_locals);
        for successor in flow.successors(block) {
            live.union_with(&self.live_in[successor]);
        }
        live.subtract(&uses.written);
        live.union_with(&uses.read_first);
        for handler in flow.handlers(block) {
            live.union_with(&self.live_in[handler]);
        }
        live
    }

    /// The slots that are live on entry to `block`.
    pub fn live_in(&self, block: usize) -> &SlotSet {
        &self.live_in[block]
    }

    /// The slots that are live before the instruction at `bci` runs.
    pub fn live_at(&self, code: &Code<'_>, flow: &ControlFlow, bci: u32) -> SlotSet {
        let block = flow.block_at(bci);
        let rest = Instructions::between(code.bytecode, bci, flow.blocks()[block].end);
        self.before(flow, block, &Uses::of(rest, self.max_locals))
    }
}
