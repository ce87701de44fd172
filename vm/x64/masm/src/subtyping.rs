//! Subtype checks and method selection, as `roya_abi::Hub` specifies them.

use roya_abi::{Hub, MethodBlock};

use crate::layout::*;
use crate::{Cond, D, Label, MacroAssembler, Op, Q, Reg};

impl MacroAssembler {
    /// Falls through if the class in `hub` is a subtype of `target`. `temp` is used only if the display cannot tell.
    pub fn check_subtype(&mut self, hub: Reg, target: &Hub, temp: Reg, fail: Label) {
        if target.check_offset == 0 {
            return self.check_cache(hub, target.address().into(), target.cache_hash.into(), temp, fail);
        }
        self.cmp(D, hub.at(target.check_offset as i32), target.address());
        self.jcc(Cond::NE, fail);
    }

    /// The same for a target that is known only at run time.
    pub fn check_dynamic_subtype(&mut self, hub: Reg, target: Reg, temp: Reg, fail: Label) {
        let done = self.label();
        let by_cache = self.defer(move |a| {
            a.check_cached_subtype(hub, target, temp, fail);
            a.jmp(done);
        });
        self.mov(D, temp, target.at(HUB_CHECK_OFFSET));
        self.test(D, temp, temp);
        self.jcc(Cond::E, by_cache);
        self.check_display(hub, target, temp, fail);
        self.bind(done);
    }

    /// The same for a target whose `check_offset`, in `offset`, is not 0.
    pub fn check_display(&mut self, hub: Reg, target: Reg, offset: Reg, fail: Label) {
        self.cmp(D, hub.at(0).indexed(offset, 1), target);
        self.jcc(Cond::NE, fail);
    }

    /// The same for a target whose `check_offset` is 0.
    pub fn check_cached_subtype(&mut self, hub: Reg, target: Reg, temp: Reg, fail: Label) {
        self.check_cache(hub, target.into(), target.at(HUB_CACHE_HASH).into(), temp, fail);
    }

    /// Replaces `method`, which has a vtable entry, with the one that the class in `hub` selects.
    pub fn select_dynamic_virtual(&mut self, method: Reg, hub: Reg) {
        self.mov(D, method, method.at(METHOD_VTABLE_OFFSET));
        self.mov(D, method, hub.at(0).indexed(method, 1));
    }

    /// Loads the method that the class in `hub` selects for an interface's method. `dst` is not `hub`.
    pub fn select_interface(&mut self, dst: Reg, hub: Reg, method: &MethodBlock) {
        self.probe(dst, hub, method.address().into(), method.cache_hash.into(), self.stubs.select_interface_method);
    }

    /// The same for the method in a register, which it replaces.
    pub fn select_dynamic_interface(&mut self, method: Reg, hub: Reg, temp: Reg) {
        self.probe(temp, hub, method.into(), method.at(METHOD_CACHE_HASH).into(), self.stubs.select_interface_method);
        self.mov(D, method, temp);
    }

    fn check_cache(&mut self, hub: Reg, target: Op, hash: Op, temp: Reg, fail: Label) {
        self.probe(temp, hub, target, hash, self.stubs.is_subtype);
        self.test(D, temp, temp);
        self.jcc(Cond::E, fail);
    }

    fn probe(&mut self, answer: Reg, hub: Reg, key: Op, hash: Op, miss_stub: usize) {
        let done = self.label();
        let miss = self.defer(move |a| {
            a.stub_argument(0, hub);
            a.stub_argument(1, key);
            a.call_address(miss_stub);
            a.mov(D, answer, STUB_RESULT);
            a.jmp(done);
        });
        self.mov(D, answer, hub.at(HUB_CACHE_MASK));
        self.and(D, answer, hash);
        self.add(D, answer, hub.at(HUB_CACHE));
        self.mov(Q, answer, answer.at(0));
        self.cmp(D, answer, key);
        self.jcc(Cond::NE, miss);
        self.shr(Q, answer, 32);
        self.bind(done);
    }
}
