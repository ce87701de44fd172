//! The fast paths on an object's lock word, as `roya_sync::word` specifies them. All of them clobber `rax`.

use roya_sync::word::{
    COUNT_MASK, COUNT_ONE, DISPLACING, HASHED, INFLATED, MONITOR_OWNER, MONITOR_RECURSIONS, MONITOR_WAKE, THIN,
};

use crate::layout::{HUB_BIAS, LOCK_BIAS, LOCK_DISPLACED, LOCK_ID, LOCK_MONITORS, OBJECT_LOCK};
use crate::{B, Cond, D, Label, MacroAssembler, Q, RAX, Reg};

impl MacroAssembler {
    /// Enters the monitor of an object that is not null. The lock word is read before anything is changed.
    pub fn lock_object(&mut self, object: Reg, [temp, other]: [Reg; 2], slow: Label) {
        let (word, done) = (object.at(OBJECT_LOCK), self.label());
        let unbiased = self.defer(move |a| {
            let [taken, hashed, monitor] = a.labels();
            a.cmp(D, RAX, THIN);
            a.jcc_short(Cond::A, taken);
            a.load_hub(other, object);
            a.or(D, temp, RAX);
            a.or(D, temp, other.at(HUB_BIAS));
            a.add(D, temp, COUNT_ONE);
            a.lock().cmpxchg(D, word, temp);
            a.either(Cond::E, done, slow);

            a.bind(taken);
            a.sort_lock_word(monitor, hashed);
            a.xor(D, temp, RAX);
            a.cmp(D, temp, COUNT_MASK);
            a.jcc(Cond::AE, slow);
            a.add(D, RAX, COUNT_ONE);
            a.mov(D, word, RAX);
            a.jmp(done);

            a.bind(monitor);
            a.find_monitor(temp, other);
            a.claim_monitor(temp, other);
            a.jcc(Cond::E, done);
            a.cmp(D, RAX, other);
            a.jcc(Cond::NE, slow);
            a.inc(D, temp.at(MONITOR_RECURSIONS));
            a.jmp(done);

            a.bind(hashed);
            a.mov(Q, other, LOCK_DISPLACED);
            a.cmp(D, other.at(0), 0);
            a.jcc(Cond::NE, slow);
            a.or(D, temp, DISPLACING);
            a.lock().cmpxchg(D, word, temp);
            a.jcc(Cond::NE, slow);
            a.mov(D, other.at(0), RAX);
            a.jmp(done);
        });
        self.mov(D, RAX, word);
        self.mov(D, temp, LOCK_BIAS);
        self.cmp(D, RAX, temp);
        self.jcc(Cond::NE, unbiased);
        self.add(D, temp, COUNT_ONE);
        self.mov(D, word, temp);
        self.bind(done);
    }

    pub fn unlock_object(&mut self, object: Reg, [temp, other]: [Reg; 2], slow: Label) {
        let (word, done) = (object.at(OBJECT_LOCK), self.label());
        let unbiased = self.defer(move |a| {
            let [nested, monitor, release, restore] = a.labels();
            a.cmp(D, RAX, COUNT_ONE | THIN);
            a.jcc_short(Cond::NE, nested);
            a.mov(D, word, THIN);
            a.jmp(done);

            a.bind(nested);
            a.sort_lock_word(monitor, slow);
            a.sub(D, RAX, 2 * COUNT_ONE);
            a.cmp(D, RAX, COUNT_MASK - COUNT_ONE);
            a.jcc(Cond::AE, restore);
            a.sub(D, word, COUNT_ONE);
            a.jmp(done);

            a.bind(monitor);
            a.xor(D, RAX, temp);
            a.find_monitor(temp, other);
            a.cmp(D, temp.at(MONITOR_OWNER), other);
            a.jcc(Cond::NE, slow);
            a.cmp(D, temp.at(MONITOR_RECURSIONS), 0);
            a.jcc_short(Cond::E, release);
            a.dec(D, temp.at(MONITOR_RECURSIONS));
            a.jmp(done);

            a.bind(release);
            a.mov(D, temp.at(MONITOR_OWNER), 0);
            a.cmp(D, temp.at(MONITOR_WAKE), 0);
            a.jcc(Cond::E, done);
            // Only an owner may wake a thread, so take the monitor back. If another has it, that one will.
            a.claim_monitor(temp, other);
            a.either(Cond::NE, done, slow);

            a.bind(restore);
            a.or(D, temp, DISPLACING);
            a.cmp(D, word, temp);
            a.jcc(Cond::NE, slow);
            a.mov(Q, other, LOCK_DISPLACED);
            a.mov(D, RAX, other.at(0));
            a.mov(D, word, RAX);
            a.mov(D, other.at(0), 0);
            a.jmp(done);
        });
        self.mov(D, RAX, word);
        self.mov(D, temp, LOCK_BIAS);
        self.xor(D, RAX, temp);
        self.cmp(D, RAX, COUNT_ONE);
        self.jcc(Cond::NE, unbiased);
        self.mov(D, word, temp);
        self.bind(done);
    }

    /// Loads the identity hash if the lock word holds it. This one leaves `rax` alone.
    pub fn identity_hash(&mut self, dst: Reg, object: Reg, slow: Label) {
        self.mov(D, dst, object.at(OBJECT_LOCK));
        self.shr(D, dst, 1);
        self.jcc(Cond::NO_CARRY, slow);
    }

    fn either(&mut self, cond: Cond, then: Label, otherwise: Label) {
        self.jcc(cond, then);
        self.jmp(otherwise);
    }

    /// Falls through if the tag in `rax` is that of a biased or thin lock.
    fn sort_lock_word(&mut self, inflated: Label, hashed: Label) {
        self.test(B, RAX, HASHED);
        self.jcc(Cond::NE, hashed);
        self.test(B, RAX, INFLATED);
        self.jcc_short(Cond::NE, inflated);
    }

    /// From the inflated word in `rax`.
    fn find_monitor(&mut self, monitor: Reg, id: Reg) {
        self.mov(Q, monitor, LOCK_MONITORS);
        self.add(Q, monitor, RAX);
        self.mov(D, id, LOCK_ID);
    }

    /// Sets "equal" if the monitor was free, and otherwise leaves its owner in `rax`.
    fn claim_monitor(&mut self, monitor: Reg, id: Reg) {
        self.zero(RAX);
        self.lock().cmpxchg(D, monitor.at(MONITOR_OWNER), id);
    }
}
