//! The natives of threads, virtual threads and continuations that only touch the thread's block.

use super::Parser;
use crate::build::{Flow, Test};
use crate::host::MethodInfo;
use crate::ir::*;

impl Parser<'_> {
    pub(super) fn thread_method(&mut self, info: &MethodInfo, arguments: &[Value]) -> Flow<Option<Value>> {
        Ok(match (info.name, arguments) {
            (b"currentThread" | b"currentCarrierThread", []) => {
                let op = match info.name {
                    b"currentCarrierThread" => Op::LoadThread(ThreadField::Carrier),
                    _ if self.may_change_thread() => Op::LoadThread(ThreadField::Current),
                    _ => Op::CurrentThread,
                };
                let thread = self.b.emit(op, Type::Ref, &[], None);
                Some(self.b.refine_result(thread, self.receiver_fact(info)))
            }
            (b"setCurrentThread", &[_, thread]) => self.effect(Op::StoreThread(ThreadField::Current), &[thread]),
            (b"scopedValueCache", []) => {
                Some(self.b.emit(Op::LoadThread(ThreadField::ScopedValueCache), Type::Ref, &[], None))
            }
            (b"setScopedValueCache", _) => self.effect(Op::StoreThread(ThreadField::ScopedValueCache), arguments),
            (b"onSpinWait", _) => self.effect(Op::SpinWait, &[]),
            _ => None,
        })
    }

    /// `Continuation.pin` and `unpin`, which throw where the count would wrap around.
    pub(super) fn count_pins(&mut self, change: i32) -> Flow<Option<Value>> {
        if self.has_trapped(Reason::Intrinsic) {
            return Ok(None);
        }
        let pins = self.b.emit(Op::LoadThread(ThreadField::Pins), Type::Int, &[], None);
        let (limit, change) = (self.b.int(if change > 0 { -1 } else { 0 }), self.b.int(change));
        self.guard(Test(Cond::Ne, pins, limit), Reason::Intrinsic)?;
        let counted = self.b.binary(Binary::Add, pins, change);
        Ok(self.effect(Op::StoreThread(ThreadField::Pins), &[counted]))
    }
}
