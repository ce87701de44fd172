//! The 32-bit lock word of an object's header, and the fast paths that generated code runs on it.
//!
//! ```text
//!             31        15 14        9 8      3  2 1 0
//! fresh      |      0     |     0     |   0    | 0 0 0 |  unlocked, may be biased
//! neutral    |      0     |     0     |   0    | 0 1 0 |  unlocked, never biased again
//! biased     |    owner   | generation| count  | 0 0 0 |  unlocked if count is 0
//! thin       |    owner   | generation| count  | 0 1 0 |  count is at least 1
//! displacing |    owner   |  all ones |   1    | 0 1 0 |  thin, and the owner keeps the hashed word
//! inflated   |   monitor index (31..6)    | 0 0 0 1 0 0 |
//! hashed     |   identity hash, never 0 (31..1)     | 1 |  unlocked
//! ```
//!
//! **A word that names an owner is written only by that thread, or in a handshake with it.** So the
//! owner uses plain stores, even to release a thin lock. The one exception is an unlocked biased
//! word of a generation that its owner has retired, which anyone may take by compare-and-swap.
//! Fresh, neutral and hashed words change by compare-and-swap; only deflation changes an inflated one.
//!
//! # Fast paths
//!
//! `W` is the lock word, `bias`, `id`, `monitors` and `displaced` are the thread's [`LockWords`](crate::LockWords),
//! and `class_tag` is the first word of the class's [`ClassBias`](crate::ClassBias). They use `rax`
//! and two temporaries, `t` and `t2`, and hold no poll. `slow` calls [`enter`](crate::enter), which may block,
//! or [`exit`](crate::exit), which never reaches a safepoint. Only the first block need be inline.
//!
//! ```text
//! enter:    mov t,[bias]; mov eax,[W]; cmp eax,t; jne other
//!           add t,COUNT_ONE; mov [W],t                         ; biased to us
//! done:
//! other:    cmp eax,THIN; ja taken
//!           or t,eax; or t,[class_tag]; add t,COUNT_ONE        ; fresh or neutral
//!           lock cmpxchg [W],t; je done; jmp slow
//! taken:    test al,HASHED; jnz hashed; test al,INFLATED; jnz monitor
//!           xor t,eax; cmp t,COUNT_MASK; jae slow              ; not ours, or the count is full
//!           add eax,COUNT_ONE; mov [W],eax; jmp done
//! hashed:   mov t2,[displaced]; cmp dword [t2],0; jne slow     ; one at a time
//!           or t,DISPLACING; lock cmpxchg [W],t; jne slow
//!           mov [t2],eax; jmp done
//! monitor:  add rax,[monitors]; mov t,rax; xor eax,eax         ; t is 64 bits here
//!           mov t2,[id]; lock cmpxchg [t+MONITOR_OWNER],t2; je done
//!           cmp eax,t2; jne slow; inc dword [t+MONITOR_RECURSIONS]; jmp done
//!
//! exit:     mov t,[bias]; mov eax,[W]; xor eax,t; cmp eax,COUNT_ONE; jne other
//!           mov [W],t                                          ; biased, outermost
//! done:
//! other:    cmp eax,COUNT_ONE|THIN; jne nested
//!           mov dword [W],THIN; jmp done                       ; thin, outermost
//! nested:   test al,HASHED; jnz slow; test al,INFLATED; jnz monitor
//!           sub eax,2*COUNT_ONE; cmp eax,COUNT_MASK-COUNT_ONE; jae restore
//!           sub dword [W],COUNT_ONE; jmp done
//! restore:  or t,DISPLACING; cmp [W],t; jne slow
//!           mov t2,[displaced]; mov eax,[t2]; mov [W],eax; mov dword [t2],0; jmp done
//! monitor:  xor eax,t; add rax,[monitors]; mov t,rax; mov t2,[id]
//!           cmp [t+MONITOR_OWNER],t2; jne slow
//!           cmp dword [t+MONITOR_RECURSIONS],0; je release
//!           dec dword [t+MONITOR_RECURSIONS]; jmp done
//! release:  mov dword [t+MONITOR_OWNER],0                      ; no fence: see `monitor`
//!           cmp dword [t+MONITOR_WAKE],0; je done
//!           xor eax,eax; lock cmpxchg [t+MONITOR_OWNER],t2     ; take it back, to wake a thread
//!           jne done; jmp slow
//!
//! hash:     mov eax,[W]; shr eax,1; jnc slow
//! ```
//!
//! Any block may be replaced by a jump to `slow`.

use crate::OwnerId;
use crate::monitor::Monitor;
use std::mem::offset_of;

pub const HASHED: u32 = 1;
pub const THIN: u32 = 2;
pub const INFLATED: u32 = 4;

const COUNT_SHIFT: u32 = 3;
const COUNT_BITS: u32 = 6;
const GENERATION_SHIFT: u32 = COUNT_SHIFT + COUNT_BITS;
const GENERATION_BITS: u32 = 6;
const OWNER_SHIFT: u32 = GENERATION_SHIFT + GENERATION_BITS;
const MONITOR_SHIFT: u32 = 6;

pub const COUNT_ONE: u32 = 1 << COUNT_SHIFT;
pub const COUNT_MASK: u32 = MAX_COUNT << COUNT_SHIFT;
pub(crate) const MAX_COUNT: u32 = (1 << COUNT_BITS) - 1;
/// The generation that marks a lock which has displaced a hash.
pub(crate) const DISPLACED: u32 = (1 << GENERATION_BITS) - 1;
pub(crate) const MAX_GENERATION: u32 = DISPLACED - 1;
/// What turns a thread's bias into its lock on a hashed object.
pub const DISPLACING: u32 = DISPLACED << GENERATION_SHIFT | COUNT_ONE | THIN;
pub(crate) const OWNER_BITS: u32 = 32 - OWNER_SHIFT;

/// Offsets of a monitor's 32-bit fields.
pub const MONITOR_OWNER: i32 = offset_of!(Monitor, owner) as i32;
pub const MONITOR_RECURSIONS: i32 = offset_of!(Monitor, recursions) as i32;
pub const MONITOR_WAKE: i32 = offset_of!(Monitor, wake) as i32;

// An inflated word, less its tag, is the monitor's offset in the table.
#[cfg(not(loom))]
const _: () = assert!(size_of::<Monitor>() == 1 << MONITOR_SHIFT);

pub(crate) const FRESH: u32 = 0;
pub(crate) const NEUTRAL: u32 = THIN;

/// A decoded lock word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    /// Fresh or neutral.
    Free,
    /// Biased, thin or displacing.
    Owned {
        owner: OwnerId,
        generation: u32,
        count: u32,
    },
    Inflated(u32),
    Hashed(u32),
}

#[inline]
pub(crate) fn decode(word: u32) -> State {
    if word & HASHED != 0 {
        State::Hashed(hash_of(word))
    } else if word & INFLATED != 0 {
        State::Inflated(word >> MONITOR_SHIFT)
    } else if let Some(owner) = OwnerId::new(word >> OWNER_SHIFT) {
        let generation = (word >> GENERATION_SHIFT) & ((1 << GENERATION_BITS) - 1);
        State::Owned { owner, generation, count: (word >> COUNT_SHIFT) & MAX_COUNT }
    } else {
        State::Free
    }
}

pub(crate) fn biased(owner: OwnerId, generation: u32) -> u32 {
    owner.get() << OWNER_SHIFT | generation << GENERATION_SHIFT
}

pub(crate) fn inflated(monitor: u32) -> u32 {
    monitor << MONITOR_SHIFT | INFLATED
}

pub(crate) fn hash_of(hashed: u32) -> u32 {
    hashed >> 1
}

pub(crate) fn hashed(hash: u32) -> u32 {
    hash << 1 | HASHED
}
