//! The content of a heap dump. An object's id is its address, and a class's id is that of its mirror.

use std::cell::Cell;

use hashbrown::{HashMap, HashSet};
use roya_classfile::BasicType;
use roya_gc::{Obj, Roots, SlotSet};
use roya_runtime::frames::Frame;
use roya_runtime::heap::scan_thread;
use roya_runtime::{Class, ClassRef, FieldRef, Local, Thread, known, vm};
use roya_threads::Stopped;

use super::records::Records;
use super::spool::Spool;
use crate::threads::is_visible;

const STRING: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const FRAME: u8 = 0x04;
const TRACE: u8 = 0x05;

const ROOT_GLOBAL: u8 = 0x01;
const ROOT_FRAME: u8 = 0x03;
const ROOT_STICKY_CLASS: u8 = 0x05;
const ROOT_THREAD: u8 = 0x08;
const CLASS: u8 = 0x20;
const INSTANCE: u8 = 0x21;
const OBJECT_ARRAY: u8 = 0x22;
const PRIMITIVE_ARRAY: u8 = 0x23;

/// Allocation sites are not recorded, so every object names this empty trace. Those of threads follow it.
const NO_TRACE: u32 = 1;
const NATIVE_LINE: i32 = -3;
/// Longer arrays are cut short, since a segment's length has 32 bits.
const MAX_ARRAY_BYTES: usize = (3 << 30) - (1 << 20);

/// HPROF's code for a type, and the size of a value.
fn type_code(basic: BasicType) -> (u8, usize) {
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

fn id(object: Option<Local>) -> usize {
    Obj::address_or_zero(object.map(Local::raw))
}

fn own_fields(class: ClassRef, is_static: bool) -> impl Iterator<Item = FieldRef> + Clone {
    class.fields.iter().filter(move |field| field.is_static() == is_static)
}

struct ClassEntry {
    serial: u32,
    id: usize,
    /// The offsets and types of an instance's values, in the order of the dump, and their total size.
    values: Vec<(usize, BasicType)>,
    value_bytes: usize,
}

struct Dumper<'a> {
    out: Records<'a>,
    strings: HashMap<&'static [u8], usize>,
    frames: usize,
}

/// Returns the size of the dump.
pub fn write(stopped: &Stopped, spool: &Spool) -> u64 {
    let mut dumper = Dumper { out: Records::new(spool), strings: HashMap::new(), frames: 0 };
    dumper.out.record(TRACE, 12).u32(NO_TRACE).u32(0).u32(0);
    let mut classes = vm().all_classes();
    // A class that is still being defined has no mirror yet, and no instances.
    classes.retain(|class| !class.is_primitive() && class.mirror_slot().get().is_some());
    let entries: HashMap<_, _> =
        classes.iter().zip(1..).map(|(&class, serial)| (class, dumper.declare(class, serial))).collect();
    let threads: Vec<_> =
        stopped.threads().filter_map(Thread::of_control).filter(|t| t.object().is_some()).zip(1..).collect();
    threads.iter().for_each(|&(thread, serial)| dumper.trace(thread, serial, &entries));

    classes.iter().for_each(|class| dumper.class(class));
    vm().heap.for_each_object(&mut |object| dumper.object(object, &entries));
    for (thread, serial) in threads {
        dumper.out.heap_record(ROOT_THREAD).id(id(thread.object())).u32(serial).u32(NO_TRACE + serial);
        let (frame, mut activations, mut shown) = (&Cell::new(0), thread.activations(), 0u32);
        scan_thread(thread, &mut ThreadRoots { out: &mut dumper.out, serial, frame }, |entered| {
            let count = if let Frame::Compiled(compiled, _) = entered { compiled.scopes().count() } else { 1 };
            shown += activations.by_ref().take(count).filter(is_visible).count() as u32;
            frame.set(shown.saturating_sub(1));
        });
    }
    // What a loader's own slots hold lives only as long as the loader, so it is no root.
    let unloadable: HashSet<_> =
        classes.iter().filter_map(|class| Some(class.space.unloadable_slots()?.address())).collect();
    vm().heap.for_each_slot_root(&mut |set, object| match () {
        () if unloadable.contains(&set.address()) => {}
        () if mirrored_class(object).is_some() => _ = dumper.out.heap_record(ROOT_STICKY_CLASS).id(object.address()),
        () => _ = dumper.out.heap_record(ROOT_GLOBAL).id(object.address()).id(0),
    });
    dumper.out.finish()
}

/// The class that has a record of its own in place of this object.
fn mirrored_class(object: Obj) -> Option<ClassRef> {
    let hub = (Class::of(object) == known().class).then(|| object.get::<i32>(known().fields.class_hub as usize));
    // SAFETY: a mirror keeps its class loaded.
    hub.filter(|&hub| hub != 0).map(|hub| unsafe { Class::at_hub(hub as u32) }).filter(|class| !class.is_primitive())
}

impl Dumper<'_> {
    fn string(&mut self, text: &'static [u8]) -> usize {
        let next = self.strings.len() + 1;
        *self.strings.entry(text).or_insert_with(|| {
            self.out.record(STRING, 8 + text.len()).id(next).bytes(text);
            next
        })
    }

    fn declare(&mut self, class: ClassRef, serial: u32) -> ClassEntry {
        let (name, id) = (self.string(class.name), id(Some(class.mirror())));
        self.out.record(LOAD_CLASS, 24).u32(serial).id(id).u32(NO_TRACE).id(name);
        class.fields.iter().for_each(|field| _ = self.string(field.name()));
        let fields =
            std::iter::successors(Some(class), |class| class.superclass).flat_map(|class| own_fields(class, false));
        let values: Vec<_> = fields.map(|field| (field.offset as usize, field.basic)).collect();
        ClassEntry { serial, id, value_bytes: values.iter().map(|&(_, basic)| type_code(basic).1).sum(), values }
    }

    fn trace(&mut self, thread: &Thread, serial: u32, entries: &HashMap<ClassRef, ClassEntry>) {
        let first = self.frames + 1;
        for frame in thread.activations().filter(is_visible) {
            let (method, class) = (frame.method, frame.method.holder());
            let file = class.attributes().and_then(|attributes| attributes.source_file()).unwrap_or(b"Unknown Source");
            let [name, descriptor, file] = [method.name(), method.descriptor(), file].map(|text| self.string(text));
            let line = method.code().map_or(NATIVE_LINE, |code| code.line_number(frame.bci).map_or(0, i32::from));
            self.frames += 1;
            self.out.record(FRAME, 40).id(self.frames).id(name).id(descriptor).id(file);
            self.out.u32(entries.get(class).map_or(0, |entry| entry.serial)).u32(line as u32);
        }
        let frames = first..self.frames + 1;
        self.out.record(TRACE, 12 + 8 * frames.len()).u32(NO_TRACE + serial).u32(serial).u32(frames.len() as u32);
        frames.for_each(|frame| _ = self.out.id(frame));
    }

    fn class(&mut self, class: ClassRef) {
        let (mirror, fields) = (class.mirror().raw(), &known().fields);
        let [signers, domain] = [fields.class_signers, fields.class_protection_domain]
            .map(|offset| Obj::address_or_zero(vm().heap.load(mirror, offset as usize)));
        self.out.heap_record(CLASS).id(mirror.address()).u32(NO_TRACE).id(id(class.superclass.map(Class::mirror)));
        self.out.id(id(class.loader.object())).id(signers).id(domain).id(0).id(0);
        self.out.u32(if class.is_array() { 0 } else { class.layout.instance_size() }).u16(0);
        for is_static in [true, false] {
            self.out.u16(own_fields(class, is_static).count() as u16);
            for field in own_fields(class, is_static) {
                self.out.id(self.strings[field.name()]).u8(type_code(field.basic).0);
                if is_static {
                    self.value(mirror, field.offset as usize, field.basic);
                }
            }
        }
    }

    #[inline]
    fn value(&mut self, object: Obj, offset: usize, basic: BasicType) {
        match type_code(basic).1 {
            _ if basic == BasicType::Reference => self.out.id(Obj::address_or_zero(vm().heap.load(object, offset))),
            1 => self.out.bytes(&object.get::<i8>(offset).to_be_bytes()),
            2 => self.out.bytes(&object.get::<i16>(offset).to_be_bytes()),
            4 => self.out.bytes(&object.get::<i32>(offset).to_be_bytes()),
            _ => self.out.bytes(&object.get::<i64>(offset).to_be_bytes()),
        };
    }

    fn object(&mut self, object: Obj, entries: &HashMap<ClassRef, ClassEntry>) {
        let class = Class::of(object);
        let Some(entry) = entries.get(class) else { return };
        if let Some(component) = class.component {
            self.array(object, entry, component.basic);
        } else if mirrored_class(object).is_none() {
            self.out
                .heap_record(INSTANCE)
                .id(object.address())
                .u32(NO_TRACE)
                .id(entry.id)
                .u32(entry.value_bytes as u32);
            entry.values.iter().for_each(|&(offset, basic)| self.value(object, offset, basic));
        }
    }

    fn array(&mut self, array: Obj, entry: &ClassEntry, element: BasicType) {
        let (code, size) = type_code(element);
        let length = array.length().min(MAX_ARRAY_BYTES / size);
        if element == BasicType::Reference {
            self.out.heap_record(OBJECT_ARRAY).id(array.address()).u32(NO_TRACE).u32(length as u32).id(entry.id);
            (0..length).for_each(|index| _ = self.out.id(Obj::address_or_zero(vm().heap.load_element(array, index))));
            return;
        }
        self.out.heap_record(PRIMITIVE_ARRAY).id(array.address()).u32(NO_TRACE).u32(length as u32).u8(code);
        // SAFETY: these are the array's elements, and the world is stopped.
        let bytes = unsafe { std::slice::from_raw_parts(array.elements::<i8>().cast::<u8>(), length * size) };
        match size {
            1 => bytes.chunks(1 << 16).for_each(|chunk| _ = self.out.bytes(chunk)),
            2 => self.swapped::<2>(bytes),
            4 => self.swapped::<4>(bytes),
            _ => self.swapped::<8>(bytes),
        }
    }

    fn swapped<const SIZE: usize>(&mut self, bytes: &[u8]) {
        for mut element in bytes.as_chunks::<SIZE>().0.iter().copied() {
            element.reverse();
            self.out.bytes(&element);
        }
    }
}

/// Writes what a thread's frames and handles hold.
struct ThreadRoots<'a, 'spool> {
    out: &'a mut Records<'spool>,
    serial: u32,
    /// The position in the thread's trace of the frame being scanned.
    frame: &'a Cell<u32>,
}

impl Roots for ThreadRoots<'_, '_> {
    fn visit(&mut self, root: &mut Option<Obj>) -> bool {
        if let Some(object) = root {
            self.out.heap_record(ROOT_FRAME).id(object.address()).u32(self.serial).u32(self.frame.get());
        }
        true
    }

    fn keep(&mut self, _: SlotSet) {}

    fn young_only(&self) -> bool {
        false
    }
}
