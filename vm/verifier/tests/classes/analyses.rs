//! What must hold of the analyses of any class that verifies. The fuzzer shares it.

use roya_classfile::{ClassView, ReferenceMaps, StackEffect, describe_null_pointer, op};

/// Checks that the reference maps of verified code agree with what its instructions read.
pub fn check_analyses(class: ClassView<'_>) {
    for method in class.methods() {
        let (Some(code), Some(maps)) = (method.code(), ReferenceMaps::new(&method)) else { continue };
        for instruction in code.instructions() {
            let Some(map) = maps.at(instruction.bci, |_| 0) else { continue };
            let (StackEffect::Value { pops, .. } | StackEffect::Shuffle { pops, .. }) =
                instruction.stack_effect(&code.pool);
            assert!((pops..=code.max_stack.into()).contains(&map.depth()));
            match instruction.opcode {
                op::ILOAD..=op::ALOAD => {
                    assert_eq!(map.local_refs().contains(instruction.index.into()), instruction.opcode == op::ALOAD);
                }
                op::GETFIELD | op::PUTFIELD | op::INVOKEVIRTUAL | op::INVOKEINTERFACE | op::IALOAD..=op::SALOAD => {
                    assert!(map.stack_refs().contains(map.depth() - pops));
                }
                op::ARRAYLENGTH => assert!(describe_null_pointer(&method, instruction.bci).is_some()),
                op::IADD..=op::LXOR => assert!(!map.stack_refs().contains(map.depth() - 1)),
                _ => {}
            }
        }
    }
}
