//! Bytecode verification (JVMS 4.10): by type checking against stack maps, and by type inference for older classes.
//!
//! Both drive the same rules for each instruction. The class must have passed the format checks. This crate knows
//! nothing of a running VM: [`Hierarchy`] answers its questions about other classes.

mod checking;
mod error;
mod frame;
mod hierarchy;
mod inference;
mod instructions;
mod listing;
mod members;
mod method;
mod operands;
mod stack_map;
mod types;

pub use error::Failure;
pub use hierarchy::Hierarchy;
use roya_classfile::ClassView;

use crate::hierarchy::Classes;
use crate::method::MethodVerifier;

/// The version that introduced stack maps. In it alone, inference may accept what type checking refused.
const JAVA_6: u16 = 50;

/// Verifies every method of [`Hierarchy::current`].
pub fn verify<'a, H: Hierarchy<'a>>(hierarchy: &mut H) -> Result<(), Failure<H::Error>> {
    let class = hierarchy.view(hierarchy.current());
    let classes = &mut Classes::new(hierarchy);
    let major = class.version().major;
    if major >= JAVA_6 {
        match verify_methods(class, classes, false) {
            Err(Failure::Verify(_) | Failure::Format(_)) if major == JAVA_6 => {}
            result => return result,
        }
    }
    verify_methods(class, classes, true)
}

fn verify_methods<'a, H: Hierarchy<'a>>(
    class: ClassView<'a>,
    classes: &mut Classes<'a, '_, H>,
    infer: bool,
) -> Result<(), Failure<H::Error>> {
    for method in class.methods() {
        let Some(code) = method.code() else { continue };
        let mut verifier = MethodVerifier::new(classes, method, code);
        let result =
            verifier.check_outline().and_then(|()| if infer { verifier.infer() } else { verifier.type_check() });
        result.map_err(|fault| verifier.explain(*fault))?;
    }
    Ok(())
}
