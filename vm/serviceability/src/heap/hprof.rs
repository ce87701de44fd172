//! The content of a heap dump. An object's id is its address, and a class's id is that of its mirror.

use std::cell::Cell;

use hashbrown::{HashMap, HashSet};
use roya_gc::{Obj, Roots, SlotSet};
use roya_runtime::frames::Frame;
use roya_runtime::heap::scan_thread;
use roya_runtime::{Class, ClassRef, Local, Thread, known, vm};
use roya_threads::Stopped;

use super::objects::{self, ClassEntries, ClassEntry, NO_TRACE, mirrored_class, own_fields, type_code};
use super::records::{DumpFile, Records};

const STRING: u8 = 0x01;
const LOAD_CLASS: u8 = 0x02;
const FRAME: u8 = 0x04;
const TRACE: u8 = 0x05;

const ROOT_GLOBAL: u8 = 0x01;
const ROOT_FRAME: u8 = 0x03;
const ROOT_STICKY_CLASS: u8 = 0x05;
const ROOT_THREAD: u8 = 0x08;
const CLASS: u8 = 0x20;

const NATIVE_LINE: i32 = -3;

fn id(object: Option<Local>) -> usize {
    Obj::address_or_zero(object.map(Local::raw))
}

struct Dumper<'a> {
    out: Records<'a>,
    strings: HashMap<&'static [u8], usize>,
    frames: usize,
}

pub fn write(stopped: &Stopped, file: &DumpFile) {
    let mut dumper = Dumper { out: file.records(), strings: HashMap::new(), frames: 0 };
    dumper.out.record(TRACE, 12).u32(NO_TRACE).u32(0).u32(0);
    let mut classes = vm().all_classes();
    // A class that is still being defined has no mirror yet, and no instances.
    classes.retain(|class| !class.is_primitive() && class.mirror_slot().get().is_some());
    let entries: ClassEntries =
        classes.iter().zip(1..).map(|(&class, serial)| (class.hub.address(), dumper.declare(class, serial))).collect();
    let threads: Vec<_> =
        stopped.threads().filter_map(Thread::of_control).filter(|t| t.object().is_some()).zip(1..).collect();
    threads.iter().for_each(|&(thread, serial)| dumper.trace(thread, serial, &entries));

    classes.iter().for_each(|class| dumper.class(class));
    for (thread, serial) in threads {
        dumper.out.heap_record(ROOT_THREAD).id(id(thread.object())).u32(serial).u32(NO_TRACE + serial);
        let (frame, mut activations, mut shown) = (&Cell::new(0), thread.frames().activations(), 0u32);
        scan_thread(thread, &mut ThreadRoots { out: &mut dumper.out, serial, frame }, |entered| {
            let count = if let Frame::Compiled(compiled, _) = entered { compiled.scopes().count() } else { 1 };
            shown += activations.by_ref().take(count).filter(|frame| frame.is_shown()).count() as u32;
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
    // Some readers need the classes before their instances.
    drop(dumper);
    objects::write_all(file, &entries);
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
        ClassEntry::new(class, serial)
    }

    fn trace(&mut self, thread: &Thread, serial: u32, entries: &ClassEntries) {
        let first = self.frames + 1;
        for frame in thread.frames().activations().filter(|frame| frame.is_shown()) {
            let (method, class) = (frame.method, frame.method.holder());
            let file = class.attributes().and_then(|attributes| attributes.source_file()).unwrap_or(b"Unknown Source");
            let [name, descriptor, file] = [method.name(), method.descriptor(), file].map(|text| self.string(text));
            let line = method.code().map_or(NATIVE_LINE, |code| code.line_number(frame.bci).map_or(0, i32::from));
            self.frames += 1;
            self.out.record(FRAME, 40).id(self.frames).id(name).id(descriptor).id(file);
            self.out.u32(entries.get(&class.hub.address()).map_or(0, |entry| entry.serial)).u32(line as u32);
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
                    objects::value(&mut self.out, vm().heap, mirror, field.offset as usize, field.basic);
                }
            }
        }
    }
}

/// Writes what a thread's frames and handles hold.
struct ThreadRoots<'a, 'file> {
    out: &'a mut Records<'file>,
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
