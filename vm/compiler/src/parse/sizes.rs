//! How much of a method inlining would bring in.

use roya_classfile::Instruction;
use roya_classfile::op::{ATHROW, GETSTATIC, IFNE, NOP};

use super::profiling::is_mature;
use crate::host::{Host, MethodId};
use crate::profile::Context;

/// Code that has never run may yet have to be compiled, so it counts for this much less rather than for nothing.
const UNREACHED_DISCOUNT: usize = 8;

/// A method's size in bytes, with little weight for its handlers, its assertions and what its profile has not reached.
pub(super) fn reached_size(host: &dyn Host, method: MethodId) -> usize {
    let (code, profile) = (host.method(method).code, host.profile(method));
    let (mut seen, mut work, mut reached) = (vec![false; code.len()], vec![(0, NOP)], 0);
    while let Some((bci, previous)) = work.pop() {
        let Some(instruction) = Instruction::at(code, bci) else { continue };
        if std::mem::replace(&mut seen[bci as usize], true) {
            continue;
        }
        reached += (instruction.next - bci) as usize;
        let site =
            profile.as_ref().filter(|_| instruction.is_branch()).and_then(|profile| profile.site(Context::ROOT, bci));
        let counts = site.map(|site| [site, site + 4].map(|counter| host.read_counter(counter)));
        let [jumps, goes_on] =
            counts.filter(|counts| is_mature(counts)).map_or([true; 2], |counts| counts.map(|count| count > 0));
        // Assertions are nearly always off: a jump on a static flag over code that throws.
        let is_assertion = (previous, instruction.opcode) == (GETSTATIC, IFNE)
            && instruction.target() > instruction.next
            && code[instruction.target() as usize - 1] == ATHROW;
        if goes_on && instruction.falls_through() && !is_assertion {
            work.push((instruction.next, instruction.opcode));
        }
        if jumps {
            instruction.for_each_target(|target| work.push((target, NOP)));
        }
    }
    reached + (code.len() - reached) / UNREACHED_DISCOUNT
}
