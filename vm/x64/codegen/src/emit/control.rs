//! Branches, switches, calls and returns.

use roya_abi::{Hub, HubFlags};
use roya_compiler::ir::{OnThrow, Reason, Type};
use roya_masm::layout::METHOD_ENTRY;
use roya_masm::{Cond, D, Label, METHOD, Mem, Q, RAX, RSP, Reg, XMM0};

use super::Emitter;
use crate::lir::{Arg, Callee, Id, Op, Test};
use crate::machine::{Physical, general};
use crate::metadata::Stop;
use crate::select::size_of;

/// Consecutive keys of a switch that go to one block.
#[derive(Clone, Copy)]
struct Run {
    low: i32,
    high: i32,
    target: Label,
    frequency: f32,
}

/// Up to this many runs are tested one by one.
const LINEAR_RUNS: usize = 3;
/// A jump table may have this many entries for each run that it replaces.
const TABLE_SPARSENESS: i64 = 10;
/// A path that brings this share of a latch's executions gets its own copy.
const COPIED_SHARE: f32 = 0.05;

impl Emitter<'_> {
    /// The block that the current one's `position`th edge really leads to.
    pub(super) fn successor(&self, position: usize) -> usize {
        self.layout.targets[self.lir.blocks[self.block].first_edge + position]
    }

    fn successor_frequency(&self, position: usize) -> f32 {
        self.graph[self.graph[self.lir.blocks[self.block].source].successors[position]].frequency
    }

    pub(super) fn jump_to(&mut self, block: usize) {
        if self.next_block != Some(block) {
            self.asm.jmp(self.block_labels[block]);
        }
    }

    /// A frequent jump to a short block that closes a loop becomes a copy of it, which saves one of two taken jumps.
    pub(super) fn go_to(&mut self, block: usize) {
        let frequency = |block: usize| self.graph[self.lir.blocks[block].source].frequency;
        let is_frequent = frequency(self.block) >= COPIED_SHARE * frequency(block);
        if self.layout.is_short_latch[block] && self.next_block != Some(block) && is_frequent {
            self.instructions(block);
        } else {
            self.jump_to(block);
        }
    }

    pub(super) fn branch(&mut self, test: Test) {
        let (yes, no) = (self.successor(0), self.successor(1));
        // When neither falls through, the likelier one gets the first jump.
        let yes_is_likelier = self.successor_frequency(0) > self.successor_frequency(1);
        if self.next_block == Some(yes) || self.next_block != Some(no) && !yes_is_likelier {
            self.branch_unless(test, self.block_labels[no]);
            self.jump_to(yes);
        } else {
            self.branch_when(test, true, self.block_labels[yes]);
            self.jump_to(no);
        }
    }

    /// A guard that only a jump follows, as at the end of a loop, makes that jump itself.
    pub(super) fn guard(&mut self, test: Test, reason: Reason) {
        let (exit, next) = (self.trap(reason), self.inst + 1);
        let only_jumps = matches!(self.lir.insts[next].op, Op::Goto)
            && self.allocation.moves_before(next).is_empty()
            && self.allocation.edge_moves(self.lir.blocks[self.block].first_edge).is_empty();
        if only_jumps && self.next_block != Some(self.successor(0)) {
            self.branch_when(test, true, self.block_labels[self.successor(0)]);
            self.asm.jmp(exit);
            self.next_block = Some(self.successor(0));
        } else {
            self.branch_unless(test, exit);
        }
    }

    fn branch_unless(&mut self, test: Test, target: Label) {
        self.branch_when(test, false, target);
    }

    fn branch_when(&mut self, test: Test, outcome: bool, target: Label) {
        if let Test::Subtype { holds, class, of, temp } = test {
            return self.branch_on_subtype(self.reg(class), of, temp, holds == outcome, target);
        }
        let (cond, if_unordered) = self.compare(test);
        let cond = if outcome { cond } else { cond.negate() };
        let Some(result) = if_unordered else { return self.asm.jcc(cond, target) };
        let skip = self.asm.label();
        self.asm.jcc(Cond::P, if result == outcome { target } else { skip });
        self.asm.jcc(cond, target);
        self.asm.bind(skip);
    }

    fn branch_on_subtype(&mut self, class: Reg, of: Arg, temp: Id, when_subtype: bool, target: Label) {
        let (temp, skip) = (self.reg(temp), self.asm.label());
        let (pass, fail) = if when_subtype { (target, skip) } else { (skip, target) };
        match (of, self.reg_of(of)) {
            (Arg::Imm(address), _) => {
                // SAFETY: the caller of `generate` keeps the graph's classes loaded.
                let hub = unsafe { Hub::at(address as u32) };
                // Array classes are in no display, and an array is mostly of exactly the class that it is cast to.
                if hub.flags.contains(HubFlags::ARRAY) {
                    self.asm.cmp(D, class, address);
                    self.asm.jcc(Cond::E, pass);
                }
                self.asm.check_subtype(class, hub, temp, fail);
            }
            (_, of) => self.asm.check_dynamic_subtype(class, of.expect("a hub is in a register"), temp, fail),
        }
        if when_subtype {
            self.asm.jmp(target);
        }
        self.asm.bind(skip);
    }

    pub(super) fn switch(&mut self, key: Reg, temp: Reg, table: u32) {
        let table = &self.graph.switches[table as usize];
        let default = self.block_labels[self.successor(table.default as usize)];
        let mut runs: Vec<Run> = Vec::new();
        let mut keys_per_successor = vec![0u32; self.graph[self.lir.blocks[self.block].source].successors.len()];
        for &(case, successor) in &table.cases {
            keys_per_successor[successor as usize] += 1;
            let target = self.block_labels[self.successor(successor as usize)];
            match runs.last_mut() {
                _ if target == default => {}
                Some(run) if run.target == target && run.high + 1 == case => run.high = case,
                _ => runs.push(Run {
                    low: case,
                    high: case,
                    target,
                    frequency: self.successor_frequency(successor as usize),
                }),
            }
        }
        let half = self.graph[self.lir.blocks[self.block].source].frequency * 0.5;
        let is_dominant = |&&(_, successor): &&(i32, u32)| {
            successor != table.default
                && keys_per_successor[successor as usize] == 1
                && self.successor_frequency(successor as usize) > half
        };
        // Among a few comparisons, it is better off last if it can fall through.
        let falls_through = |successor: u32| self.next_block == Some(self.successor(successor as usize));
        let dominant = table.cases.iter().find(is_dominant);
        if let Some(&(case, successor)) = dominant.filter(|case| runs.len() > LINEAR_RUNS || !falls_through(case.1)) {
            let target = self.block_labels[self.successor(successor as usize)];
            self.asm.cmp(D, key, case);
            self.asm.jcc(Cond::E, target);
            runs.retain(|run| (run.low, run.high) != (case, case));
        }
        let next = self.next_block.map(|block| self.block_labels[block]);
        self.search(key, temp, &mut runs, default, next);
    }

    /// A binary search whose leaves are jump tables or a few comparisons. `next` labels the code that follows it.
    fn search(&mut self, key: Reg, temp: Reg, runs: &mut [Run], default: Label, next: Option<Label>) {
        if runs.len() <= LINEAR_RUNS {
            // The most frequent first, but last the one that can fall through.
            let falls = |run: &Run| Some(run.target) == next;
            runs.sort_by(|a, b| falls(a).cmp(&falls(b)).then(b.frequency.total_cmp(&a.frequency)));
            for (position, run) in runs.iter().enumerate() {
                let matches = if run.low == run.high {
                    self.asm.cmp(D, key, run.low);
                    Cond::E
                } else {
                    self.compare_with_range(key, temp, run.low, run.high);
                    Cond::BE
                };
                if falls(run) && position + 1 == runs.len() {
                    return self.asm.jcc(matches.negate(), default);
                }
                self.asm.jcc(matches, run.target);
            }
            if next != Some(default) {
                self.asm.jmp(default);
            }
            return;
        }
        let (low, high) = (runs[0].low, runs[runs.len() - 1].high);
        if i64::from(high) - i64::from(low) < TABLE_SPARSENESS * runs.len() as i64 {
            let mut targets = vec![default; (high - low) as usize + 1];
            for run in runs {
                targets[(run.low - low) as usize..=(run.high - low) as usize].fill(run.target);
            }
            let table = self.asm.label();
            self.tables.push((table, targets));
            let index = self.compare_with_range(key, temp, low, high);
            self.asm.jcc(Cond::A, default);
            self.asm.mov(D, temp, Mem::label(table).indexed(index, 4));
            return self.asm.jmp_indirect(temp);
        }
        let ((lower, upper), at_least) = (runs.split_at_mut(runs.len() / 2), self.asm.label());
        self.asm.cmp(D, key, upper[0].low);
        self.asm.jcc(Cond::GE, at_least);
        self.search(key, temp, lower, default, None);
        self.asm.bind(at_least);
        self.search(key, temp, upper, default, next);
    }

    /// Sets "below or equal" if the key is in the range, and returns the register that holds `key - low`.
    fn compare_with_range(&mut self, key: Reg, temp: Reg, low: i32, high: i32) -> Reg {
        let index = if low == 0 { key } else { temp };
        if index != key {
            self.asm.lea(D, index, key.at(low.wrapping_neg()));
        }
        self.asm.cmp(D, index, high.wrapping_sub(low));
        index
    }

    pub(super) fn call(&mut self, callee: Callee, result: Type, on_throw: OnThrow) {
        self.end_vectors();
        match callee {
            Callee::Method(method) if self.graph.is_optimized => self.asm.linkable_call(method),
            Callee::Method(method) => {
                self.asm.mov(D, METHOD, method);
                self.asm.call_indirect(METHOD.at(METHOD_ENTRY));
            }
            Callee::Selected => self.asm.call_indirect(METHOD.at(METHOD_ENTRY)),
            Callee::Vm(function) => {
                self.asm.mov(Q, RAX, function);
                self.asm.call_address(self.environment.stubs.call_vm);
            }
        }
        self.safepoint();
        let handler = match on_throw {
            OnThrow::Unwind => *self.unwind.get_or_insert_with(|| self.asm.label()),
            OnThrow::Catch => self.block_labels[self.successor(1)],
            OnThrow::Deoptimize => {
                self.exit_at(self.state(), Stop::Throw { exception: general(RAX), reason: Some(Reason::Exception) })
            }
        };
        self.asm.jcc(Cond::CARRY, handler);
        if result != Type::Void {
            let home = if result.is_float() { Physical::Vector(XMM0) } else { Physical::General(RAX) };
            self.transfer(size_of(result), home, Physical::General(RAX));
        }
        if on_throw == OnThrow::Catch {
            self.jump_to(self.successor(0));
        }
    }

    pub(super) fn leaf(&mut self, function: usize, result: Type) {
        self.end_vectors();
        // An interpreted caller may have left the stack unaligned. The frame is addressed from `rbp`.
        self.asm.and(Q, RSP, -16);
        self.asm.call_far(function);
        if result == Type::Int {
            self.asm.mov(D, RAX, RAX);
        }
    }

    pub(super) fn leave(&mut self, throws: bool) {
        self.end_vectors();
        if self.has_frame {
            self.asm.leave();
        }
        if throws {
            self.asm.stc()
        } else {
            self.asm.clc()
        }
        self.asm.ret();
    }
}
