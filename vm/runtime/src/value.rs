//! Java values as Rust code passes them.

use roya_classfile::BasicType;
use roya_gc::Obj;

use crate::{Local, Thread};

/// An argument or a result. Types narrower than `int` are an `Int`.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    Void,
    Int(i32),
    Long(i64),
    Float(f32),
    Double(f64),
    Ref(Option<Local>),
}

impl Value {
    pub const NULL: Value = Value::Ref(None);

    /// Reads a slot's or a register's bits, which must not be a stale reference.
    pub fn from_bits(t: &Thread, kind: BasicType, bits: u64) -> Value {
        match kind {
            BasicType::Reference => Value::Ref(crate::handles::obj_from_bits(bits).map(|obj| t.local(obj))),
            primitive => Value::of_primitive(primitive, bits),
        }
    }

    /// The same for a type that is not a reference. Bits above the type's own are ignored.
    #[inline]
    pub fn of_primitive(kind: BasicType, bits: u64) -> Value {
        match kind {
            BasicType::Void | BasicType::Reference => Value::Void,
            BasicType::Boolean => Value::Int(i32::from(bits as u8 != 0)),
            BasicType::Byte => Value::Int((bits as i8).into()),
            BasicType::Char => Value::Int((bits as u16).into()),
            BasicType::Short => Value::Int((bits as i16).into()),
            BasicType::Int => Value::Int(bits as i32),
            BasicType::Long => Value::Long(bits as i64),
            BasicType::Float => Value::Float(f32::from_bits(bits as u32)),
            BasicType::Double => Value::Double(f64::from_bits(bits)),
        }
    }

    /// The bits in a slot or register. Those of a reference are valid until the next safepoint.
    #[inline]
    pub fn bits(self) -> u64 {
        match self {
            Value::Void | Value::Ref(None) => 0,
            Value::Int(value) => u64::from(value as u32),
            Value::Long(value) => value as u64,
            Value::Float(value) => value.to_bits().into(),
            Value::Double(value) => value.to_bits(),
            Value::Ref(Some(local)) => Obj::address(local.raw()) as u64,
        }
    }

    pub fn slots(self) -> usize {
        match self {
            Value::Void => 0,
            Value::Long(_) | Value::Double(_) => 2,
            _ => 1,
        }
    }

    pub fn int(self) -> i32 {
        self.bits() as i32
    }

    pub fn long(self) -> i64 {
        self.bits() as i64
    }

    pub fn bool(self) -> bool {
        self.int() != 0
    }

    pub fn obj(self) -> Option<Local> {
        match self {
            Value::Ref(local) => local,
            other => panic!("{other:?} is not a reference"),
        }
    }
}

macro_rules! conversions {
    ($($type:ty => |$value:pat_param| $result:expr,)*) => {$(
        impl From<$type> for Value {
            #[inline]
            fn from($value: $type) -> Value {
                $result
            }
        }
    )*};
}

conversions! {
    () => |()| Value::Void,
    bool => |value| Value::Int(value.into()),
    i8 => |value| Value::Int(value.into()),
    u16 => |value| Value::Int(value.into()),
    i16 => |value| Value::Int(value.into()),
    i32 => |value| Value::Int(value),
    i64 => |value| Value::Long(value),
    f32 => |value| Value::Float(value),
    f64 => |value| Value::Double(value),
    Local => |value| Value::Ref(Some(value)),
    Option<Local> => |value| Value::Ref(value),
}
