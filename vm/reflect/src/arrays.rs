//! `java.lang.reflect.Array`.

use roya_classfile::BasicType::{self, *};
use roya_classfile::FieldType;
use roya_classfile::names::MAX_DIMENSIONS;
use roya_runtime::exceptions::{ARRAY_INDEX, ILLEGAL_ARGUMENT};
use roya_runtime::{Args, ClassRef, Local, Res, Thread, Value};

use crate::binding::class_argument;
use crate::conversion::{convert, widen};

natives! {
    b"getLength" => |t, args| Ok(array_argument(t, args)?.0.length() as i32),
    b"get" => |t, args| {
        let element = Element::new(t, args, false)?;
        t.boxed(element.component.basic, element.read(t))
    },
    b"set" => set,
    // The rest of these names is a primitive type.
    [b'g', b'e', b't', ..] => |t, args| {
        let element = Element::new(t, args, true)?;
        widen(t, element.read(t), element.component.basic, args.method.result)
    },
    [b's', b'e', b't', ..] => |t, args| {
        let element = Element::new(t, args, true)?;
        let given = args.method.parameters().last().map_or(Void, FieldType::basic);
        let value = widen(t, Value::from_bits(t, given, args.bits(2)), given, element.component.basic)?;
        element.write(t, value);
        Ok(())
    },
    b"newArray" => |t, args| new_array(t, class_argument(t, args, 0)?, &[args.int(1)]),
    b"multiNewArray" => |t, args| new_array(t, class_argument(t, args, 0)?, &args.non_null(t, 1)?.to_vec()),
}

/// The first argument, with its component type.
fn array_argument(t: &Thread, args: Args) -> Res<(Local, ClassRef)> {
    let array = args.non_null(t, 0)?;
    Ok((array, array.class().component.ok_or_else(|| t.throw(ILLEGAL_ARGUMENT, "Argument is not an array"))?))
}

/// The element that the first two arguments name.
struct Element {
    array: Local,
    index: usize,
    component: ClassRef,
}

impl Element {
    fn new(t: &Thread, args: Args, must_be_primitive: bool) -> Res<Element> {
        let ((array, component), index) = (array_argument(t, args)?, args.int(1) as usize);
        if must_be_primitive && !component.is_primitive() {
            return Err(t.throw(ILLEGAL_ARGUMENT, "Argument is not an array of primitive type"));
        }
        if index < array.length() { Ok(Element { array, index, component }) } else { Err(t.throw_bare(ARRAY_INDEX)) }
    }

    fn read(&self, t: &Thread) -> Value {
        let (array, basic) = (self.array.raw(), self.component.basic);
        let bits = match basic.primitive_size() {
            None => return self.array.element(t, self.index).into(),
            Some(1) => array.element::<i8>(self.index).into(),
            Some(2) => array.element::<i16>(self.index).into(),
            Some(4) => array.element::<i32>(self.index).into(),
            Some(_) => array.element::<i64>(self.index),
        };
        Value::from_bits(t, basic, bits as u64)
    }

    fn write(&self, t: &Thread, value: Value) {
        let array = self.array.raw();
        match self.component.basic.primitive_size() {
            None => self.array.set_element(t, self.index, value.obj()),
            Some(1) => array.set_element(self.index, value.int() as i8),
            Some(2) => array.set_element(self.index, value.int() as i16),
            Some(4) => array.set_element(self.index, value.int()),
            Some(_) => array.set_element(self.index, value.long()),
        }
    }
}

fn set(t: &Thread, args: Args) -> Res<()> {
    let (element, value) = (Element::new(t, args, false)?, args.obj(2));
    if !element.component.is_primitive() && value.is_some_and(|value| !value.is_instance_of(element.component)) {
        return Err(t.throw(ILLEGAL_ARGUMENT, "array element type mismatch"));
    }
    convert(t, value, element.component).map(|value| element.write(t, value))
}

fn new_array(t: &Thread, component: ClassRef, lengths: &[i32]) -> Res<Local> {
    if !(1..=MAX_DIMENSIONS).contains(&lengths.len()) {
        return Err(t.throw(ILLEGAL_ARGUMENT, "Wrong number of dimensions"));
    }
    lengths.iter().try_for_each(|&length| t.array_length(length).map(drop))?;
    if component.basic == BasicType::Void || FieldType(component.name).dimensions() + lengths.len() > MAX_DIMENSIONS {
        return Err(t.throw_bare(ILLEGAL_ARGUMENT));
    }
    t.new_multi_array(lengths.iter().try_fold(component, |class, _| class.array_class(t))?, lengths)
}
