//! The records of instances and arrays in a heap dump, which the collector's workers write side by side.

use hashbrown::HashMap;
use roya_classfile::BasicType;
use roya_gc::{Heap, Obj};
use roya_runtime::{Class, ClassRef, FieldRef, known, vm};

use super::records::{DumpFile, Records};

const INSTANCE: u8 = 0x21;
const OBJECT_ARRAY: u8 = 0x22;
const PRIMITIVE_ARRAY: u8 = 0x23;

/// Allocation sites are not recorded, so every object names this empty trace. Those of threads follow it.
pub const NO_TRACE: u32 = 1;
/// Longer arrays are cut short, since a segment's length has 32 bits.
const MAX_ARRAY_BYTES: usize = 3 << 30;

/// HPROF's code for a type, and the size of a value.
pub fn type_code(basic: BasicType) -> (u8, usize) {
    match basic {
        BasicType::Reference | BasicType::Void => (2, 8),
        BasicType::Boolean => (4, 1),
        BasicType::Char => (5, 2),
        BasicType::Float => (6, 4),
        BasicType::Double => (7, 8),
        BasicType::Byte => (8, 1),
        BasicType::Short => (9, 2),
        BasicType::Int => (10, 4),
        BasicType::Long => (11, 8),
    }
}

pub fn own_fields(class: ClassRef, is_static: bool) -> impl Iterator<Item = FieldRef> + Clone {
    class.fields.iter().filter(move |field| field.is_static() == is_static)
}

/// The class that has a record of its own in place of this object.
pub fn mirrored_class(object: Obj) -> Option<ClassRef> {
    let hub = (Class::of(object) == known().class).then(|| object.get::<i32>(known().fields.class_hub as usize));
    // SAFETY: a mirror keeps its class loaded.
    hub.filter(|&hub| hub != 0).map(|hub| unsafe { Class::at_hub(hub as u32) }).filter(|class| !class.is_primitive())
}

/// How the objects of one class are written.
pub struct ClassEntry {
    pub serial: u32,
    id: usize,
    element: Option<BasicType>,
    is_class: bool,
    /// The offsets and types of an instance's values, in the order of the dump, and their total size.
    values: Vec<(usize, BasicType)>,
    value_bytes: usize,
}

/// By hub.
pub type ClassEntries = HashMap<u32, ClassEntry>;

impl ClassEntry {
    pub fn new(class: ClassRef, serial: u32) -> ClassEntry {
        let fields = class.ancestry().flat_map(|class| own_fields(class, false));
        let values: Vec<_> = fields.map(|field| (field.offset as usize, field.basic)).collect();
        ClassEntry {
            serial,
            id: class.mirror().raw().address(),
            element: class.component.map(|component| component.basic),
            is_class: class == known().class,
            value_bytes: values.iter().map(|&(_, basic)| type_code(basic).1).sum(),
            values,
        }
    }
}

pub fn write_all(file: &DumpFile, classes: &ClassEntries) {
    let heap = vm().heap;
    heap.fold_objects(
        || file.records(),
        |out, object| match classes.get(&object.hub()) {
            Some(class @ ClassEntry { element: Some(element), .. }) => array(out, heap, object, class, *element),
            Some(class) if !class.is_class || mirrored_class(object).is_none() => {
                out.heap_record(INSTANCE).id(object.address()).u32(NO_TRACE).id(class.id).u32(class.value_bytes as u32);
                class.values.iter().for_each(|&(offset, basic)| value(out, heap, object, offset, basic));
            }
            _ => {}
        },
    );
}

#[inline(always)]
pub fn value(out: &mut Records, heap: &Heap, object: Obj, offset: usize, basic: BasicType) {
    match basic.primitive_size() {
        None => out.id(Obj::address_or_zero(heap.load(object, offset))),
        Some(1) => out.bytes(&object.get::<i8>(offset).to_be_bytes()),
        Some(2) => out.bytes(&object.get::<i16>(offset).to_be_bytes()),
        Some(4) => out.bytes(&object.get::<i32>(offset).to_be_bytes()),
        Some(_) => out.bytes(&object.get::<i64>(offset).to_be_bytes()),
    };
}

#[inline]
fn array(out: &mut Records, heap: &Heap, array: Obj, class: &ClassEntry, element: BasicType) {
    let (code, size) = type_code(element);
    let length = array.length().min(MAX_ARRAY_BYTES >> size.ilog2());
    if element == BasicType::Reference {
        out.heap_record(OBJECT_ARRAY).id(array.address()).u32(NO_TRACE).u32(length as u32).id(class.id);
        return out.elements(length, size, |out, indices| {
            indices.for_each(|index| _ = out.id(Obj::address_or_zero(heap.load_element(array, index))));
        });
    }
    out.heap_record(PRIMITIVE_ARRAY).id(array.address()).u32(NO_TRACE).u32(length as u32).u8(code);
    // SAFETY: these are the array's elements, and the world is stopped.
    let all = unsafe { std::slice::from_raw_parts(array.elements::<i8>().cast::<u8>(), length * size) };
    out.elements(length, size, |out, indices| {
        let bytes = &all[indices.start * size..indices.end * size];
        match size {
            1 => _ = out.bytes(bytes),
            2 => out.numbers(bytes, |bytes| u16::from_ne_bytes(bytes).to_be_bytes()),
            4 => out.numbers(bytes, |bytes| u32::from_ne_bytes(bytes).to_be_bytes()),
            _ => out.numbers(bytes, |bytes| u64::from_ne_bytes(bytes).to_be_bytes()),
        }
    });
}
