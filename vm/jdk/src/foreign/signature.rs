//! Reading the JDK's description of a foreign call.

use roya_bridges::{ForeignSignature, Place, Reg, Role, Xmm};
use roya_runtime::exceptions::INTERNAL_ERROR;
use roya_runtime::{Class, Local, Res, Thread};

use super::{elements, field};

// The types of `VMStorage`.
pub(super) const INTEGER: i32 = 0;
pub(super) const VECTOR: i32 = 1;
const STACK: i32 = 3;
const PLACEHOLDER: i32 = 4;

/// What the placeholders stand for, by index.
const PLACEHOLDERS: [Role; 3] = [Role::Function, Role::ReturnBuffer, Role::Errno];

pub(super) fn register(kind: i32, index: i32) -> Option<Place> {
    match (kind, index) {
        (INTEGER, 0..16) => Some(Place::Integer(Reg(index as u8))),
        (VECTOR, 0..16) => Some(Place::Float(Xmm(index as u8))),
        _ => None,
    }
}

fn role(t: &Thread, storage: Option<Local>) -> Option<Role> {
    let Some(storage) = storage else { return Some(Role::Offset) };
    match ["type", "indexOrOffset"].map(|name| field(t, storage, name).int()) {
        [STACK, offset] => Some(Role::Value(Place::Stack(offset))),
        [PLACEHOLDER, index] => PLACEHOLDERS.get(index as usize).copied(),
        [kind, index] => register(kind, index).map(Role::Value),
    }
}

/// `arguments` and `results` are arrays of `VMStorage`.
pub(super) fn read(
    t: &Thread,
    method_type: Local,
    arguments: Option<Local>,
    results: Option<Local>,
) -> Res<ForeignSignature> {
    let basic = |class: Option<Local>| Some(Class::of_mirror(class?).basic);
    let read = || {
        let types = elements(t, field(t, method_type, "ptypes").obj());
        let arguments = types.zip(elements(t, arguments)).map(|(class, storage)| basic(class).zip(role(t, storage)));
        let results = elements(t, results).map(|storage| match role(t, storage)? {
            Role::Value(place) => Some(place),
            _ => None,
        });
        Some(ForeignSignature {
            arguments: arguments.collect::<Option<_>>()?,
            result: basic(field(t, method_type, "rtype").obj())?,
            result_places: results.collect::<Option<_>>()?,
        })
    };
    read().ok_or_else(|| t.throw(INTERNAL_ERROR, "a foreign call names a register that C does not use"))
}
