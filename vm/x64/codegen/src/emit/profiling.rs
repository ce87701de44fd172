//! What tier-1 code records of branches and classes, in the formats of [`roya_compiler::profile`].

use roya_compiler::profile::{History, SAMPLED_OUTCOME, TYPE_ROWS};
use roya_masm::{Code, Cond, D, Mem, Q, RAX, RCX, RSP, Reg};

use super::Emitter;

impl Emitter<'_> {
    pub(super) fn profile_outcome(&mut self, history: u32, outcome: Reg, temp: Reg) {
        let word = |word: History| Mem::absolute(history as usize).offset(4 * word as i32);
        let [differs, done] = self.asm.labels();
        self.asm.mov(D, temp, word(History::Recent));
        self.asm.xor(D, temp, outcome);
        self.asm.and(D, temp, 1);
        self.asm.add(D, word(History::Changes), temp);
        self.asm.mov(D, temp, word(History::Recent));
        self.asm.add(D, temp, temp);
        self.asm.add(D, temp, outcome);
        self.asm.mov(D, word(History::Recent), temp);
        self.asm.cmp(D, word(History::Sample), temp);
        self.asm.jcc(Cond::NE, differs);
        self.asm.inc(D, word(History::Recurrences));
        self.asm.bind(differs);
        self.asm.inc(D, word(History::Outcomes));
        self.asm.cmp(D, word(History::Outcomes), SAMPLED_OUTCOME);
        self.asm.jcc(Cond::NE, done);
        self.asm.mov(D, word(History::Sample), temp);
        self.asm.mov(D, word(History::Recurrences), 0);
        self.asm.bind(done);
    }

    pub(super) fn profile_type(&mut self, cell: u32, hub: Reg) {
        let routine = *self.profile_type.get_or_insert_with(|| self.asm.label());
        self.with_slow_path(
            |e, other_rows| {
                let first_row = Mem::absolute(cell as usize);
                e.asm.cmp(D, first_row, hub);
                e.asm.jcc(Cond::NE, other_rows);
                e.asm.inc(D, first_row.offset(4));
            },
            move |e| {
                e.asm.push(hub);
                e.asm.push(cell);
                e.asm.call(routine);
            },
        );
    }

    /// Pops a type cell's address and a hub, and records the hub. Keeps every register.
    pub(super) fn record_type(&mut self) {
        let (a, row, hub) = (&mut self.asm, RAX, RCX);
        let [claim, count] = a.labels();
        a.push(row);
        a.push(hub);
        a.mov(Q, row, RSP.at(24));
        a.mov(Q, hub, RSP.at(32));
        for _ in 0..TYPE_ROWS {
            a.cmp(D, row.at(0), hub);
            a.jcc_short(Cond::E, count);
            a.cmp(D, row.at(0), 0);
            a.jcc_short(Cond::E, claim);
            a.add(D, row, 8);
        }
        // The count of all other classes follows the rows.
        a.sub(D, row, 4);
        a.jmp_short(count);
        a.bind(claim);
        a.mov(D, row.at(0), hub);
        a.bind(count);
        a.inc(D, row.at(4));
        a.pop(hub);
        a.pop(row);
        a.op1(Code::Retnq_imm16, 16);
    }
}
