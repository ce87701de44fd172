//! The fields that generated code uses: operands for those of the thread, and offsets for the rest.

use std::mem::offset_of;

use roya_abi::{Hub, MethodBlock, ThreadBlock};
use roya_gc::Mutator;
use roya_threads::ThreadControl;

use crate::{Mem, THREAD};

const fn thread(offset: usize) -> Mem {
    THREAD.at(offset as i32)
}

const fn control(offset: usize) -> Mem {
    thread(offset_of!(ThreadBlock, control) + offset)
}

const fn mutator(offset: usize) -> Mem {
    thread(offset_of!(ThreadBlock, mutator) + offset)
}

pub const STACK_LIMIT: Mem = thread(offset_of!(ThreadBlock, stack_limit));
pub const LAST_FP: Mem = thread(offset_of!(ThreadBlock, last_fp));
pub const PENDING_EXCEPTION: Mem = thread(offset_of!(ThreadBlock, pending_exception));
pub const JAVA_THREAD: Mem = thread(offset_of!(ThreadBlock, java_thread));
pub const CURRENT_THREAD: Mem = thread(offset_of!(ThreadBlock, current_thread));
pub const CONTINUATION: Mem = thread(offset_of!(ThreadBlock, continuation));
pub const COLD_ARRIVALS: Mem = thread(offset_of!(ThreadBlock, cold_arrivals));
pub const PINS: Mem = thread(offset_of!(ThreadBlock, pins));
pub const SCOPED_VALUE_CACHE: Mem = thread(offset_of!(ThreadBlock, scoped_value_cache));
pub const LOCK_STACK: Mem = thread(offset_of!(ThreadBlock, lock_stack));
pub const LOCK_COUNT: Mem = thread(offset_of!(ThreadBlock, lock_count));
pub const LOCK_CAPACITY: Mem = thread(offset_of!(ThreadBlock, lock_capacity));
pub const TRANSFER: Mem = thread(offset_of!(ThreadBlock, transfer));

pub const fn extra_arg(slot: usize) -> Mem {
    thread(offset_of!(ThreadBlock, extra_args) + 8 * slot)
}

/// Where a register-preserving stub leaves its result or exception.
pub const STUB_RESULT: Mem = extra_arg(0);

pub const CONTROL: Mem = control(0);
pub const STATE: Mem = control(ThreadControl::STATE);
pub const RAN: Mem = control(ThreadControl::RAN);
pub const POLL: Mem = control(ThreadControl::POLL);
pub const LOCK_BIAS: Mem = control(ThreadControl::LOCK_BIAS);
pub const LOCK_ID: Mem = control(ThreadControl::LOCK_ID);
pub const LOCK_MONITORS: Mem = control(ThreadControl::LOCK_MONITORS);
pub const LOCK_DISPLACED: Mem = control(ThreadControl::LOCK_DISPLACED);

pub const MUTATOR: Mem = mutator(0);
pub const TLAB_TOP: Mem = mutator(Mutator::TLAB_TOP_OFFSET);
pub const TLAB_END: Mem = mutator(Mutator::TLAB_END_OFFSET);
pub const CARD_BASE: Mem = mutator(Mutator::CARD_BASE_OFFSET);
pub const MARKING: Mem = mutator(Mutator::MARKING_OFFSET);
pub const SATB_TOP: Mem = mutator(Mutator::SATB_TOP_OFFSET);
pub const SATB_END: Mem = mutator(Mutator::SATB_END_OFFSET);

pub const OBJECT_HUB: i32 = roya_gc::HUB_OFFSET as i32;
pub const OBJECT_LOCK: i32 = roya_gc::LOCK_OFFSET as i32;
pub const OBJECT_FIELDS: i32 = roya_gc::FIELDS_OFFSET as i32;
pub const ARRAY_LENGTH: i32 = roya_gc::LENGTH_OFFSET as i32;
pub const ARRAY_ELEMENTS: i32 = roya_gc::ELEMENTS_OFFSET as i32;

pub const HUB_CACHE: i32 = offset_of!(Hub, cache) as i32;
pub const HUB_CACHE_MASK: i32 = offset_of!(Hub, cache_mask) as i32;
pub const HUB_CACHE_HASH: i32 = offset_of!(Hub, cache_hash) as i32;
pub const HUB_CHECK_OFFSET: i32 = offset_of!(Hub, check_offset) as i32;
pub const HUB_COMPONENT: i32 = offset_of!(Hub, component) as i32;
pub const HUB_MIRROR: i32 = offset_of!(Hub, mirror) as i32;
pub const HUB_BIAS: i32 = offset_of!(Hub, bias) as i32;
pub const HUB_FLAGS: i32 = offset_of!(Hub, flags) as i32;

pub const METHOD_ENTRY: i32 = offset_of!(MethodBlock, entry) as i32;
pub const METHOD_NATIVE: i32 = offset_of!(MethodBlock, native) as i32;
pub const METHOD_CODE: i32 = offset_of!(MethodBlock, code) as i32;
pub const METHOD_COUNTDOWN: i32 = offset_of!(MethodBlock, countdown) as i32;
pub const METHOD_HOLDER: i32 = offset_of!(MethodBlock, holder) as i32;
pub const METHOD_VTABLE_OFFSET: i32 = offset_of!(MethodBlock, vtable_offset) as i32;
pub const METHOD_CACHE_HASH: i32 = offset_of!(MethodBlock, cache_hash) as i32;
pub const METHOD_FLAGS: i32 = offset_of!(MethodBlock, flags) as i32;
pub const METHOD_ARG_SLOTS: i32 = offset_of!(MethodBlock, arg_slots) as i32;
