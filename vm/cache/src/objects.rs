//! Saving a graph of objects of boot classes, and making it again in another run.

use std::sync::atomic::Ordering;

use hashbrown::HashMap;
use roya_classfile::Access;
use roya_gc::{ELEMENTS_OFFSET, FIELDS_OFFSET, Obj, ShapeKind};
use roya_runtime::{Class, ClassRef, FieldRef, Local, Res, Thread, known, vm};
use roya_sync::word;

/// Class names; constants; for each object its class, hash word, length and primitive words; and the references of
/// all objects in turn, as 0 or 1 plus the target's number. The roots are the first objects.
pub type Graph = (Vec<Vec<u8>>, Vec<Constant>, Vec<u32>, Vec<u32>);

/// An object that keeps its identity: its number, the class and the static field that hold it, and its hash word.
type Constant = (u32, Vec<u8>, u32, u32);

/// In place of a class, marks an object that is a constant.
const CONSTANT: u32 = u32::MAX;

/// About as many as a full JDK's boot layer has.
const USUAL_OBJECTS: usize = 7000;

/// The fields of a class loader that belong to one run, which the JDK fills again.
const PER_RUN: [&str; 2] = ["ucp", "classLoaderValueMap"];

/// Whether a class's static fields are made afresh in each run, rather than taken from the graph.
fn makes_constants(class: ClassRef) -> bool {
    const OTHERS: [&[u8]; 4] =
        [b"java/lang/Boolean", b"java/lang/Module", b"java/lang/ModuleLayer", b"java/lang/module/Configuration"];
    class.access.contains(Access::ENUM) || class.package() == b"java/util" || OTHERS.contains(&class.name)
}

fn reference_offsets(object: Obj) -> impl Iterator<Item = usize> {
    let elements = if object.shape().kind() == ShapeKind::ReferenceArray { object.length() } else { 0 };
    let fields = Class::of(object).layout.references.iter().map(|&offset| offset as usize);
    fields.chain((0..elements).map(|index| vm().heap.element_offset(index)))
}

/// The offsets of the words that may hold primitives.
fn word_offsets(object: Obj) -> impl ExactSizeIterator<Item = usize> {
    let start = match object.shape().kind() {
        ShapeKind::ReferenceArray => object.size(),
        ShapeKind::PrimitiveArray => ELEMENTS_OFFSET,
        _ => FIELDS_OFFSET,
    };
    (start..object.size()).step_by(size_of::<u32>())
}

/// The lock word if it holds an identity hash, which tables in the graph may depend on; else 0.
fn hash_word(object: Obj) -> Result<u32, String> {
    match object.lock_word().load(Ordering::Relaxed) {
        bits if bits & word::HASHED != 0 => Ok(bits),
        bits if bits & word::INFLATED != 0 => Err(format!("a {} has a monitor", Class::of(object))),
        bits if bits & word::COUNT_MASK != 0 => Err(format!("a {} is locked", Class::of(object))),
        _ => Ok(0),
    }
}

/// Also returns each object's number, by its address. Reaches no safepoint.
pub fn capture(roots: &[Local]) -> Result<(Graph, HashMap<usize, u32>), String> {
    let (heap, fields) = (vm().heap, &known().fields);
    let holders = vm().all_classes().into_iter().filter(|&class| class.is_initialized() && makes_constants(class));
    let statics =
        holders.flat_map(|class| class.fields).filter(|field| field.is_static() && field.basic.is_reference());
    let value = |field: FieldRef| heap.load(field.holder().mirror().raw(), field.offset as usize);
    let constants: HashMap<usize, FieldRef> =
        statics.filter_map(|field| Some((value(field)?.address(), field))).collect();

    let mut objects: Vec<Obj> = roots.iter().map(|root| root.raw()).collect();
    let mut numbers: HashMap<usize, u32> = HashMap::with_capacity(USUAL_OBJECTS);
    numbers.extend(objects.iter().map(|object| object.address()).zip(0..));
    let mut class_numbers = HashMap::new();
    let (mut names, mut saved_constants, mut words, mut references) = Graph::default();
    let mut number = 0;
    while let Some(&object) = objects.get(number as usize) {
        let (class, kind) = (Class::of(object), object.shape().kind());
        number += 1;
        if let Some(field) = constants.get(&object.address()).filter(|_| class != known().string) {
            saved_constants.push((number - 1, field.holder().name.to_vec(), field.index() as u32, hash_word(object)?));
            words.push(CONSTANT);
            continue;
        }
        let is_data = matches!(kind, ShapeKind::Instance | ShapeKind::Loader) || class.is_array();
        if !is_data || !class.loader.is_boot() || class.element().is_hidden() || class.is_subtype_of(known().thread) {
            return Err(format!("it holds a {class}"));
        }
        let class_number = *class_numbers.entry(class).or_insert_with(|| {
            names.push(class.name.to_vec());
            names.len() as u32 - 1
        });
        words.extend([class_number, hash_word(object)?, if class.is_array() { object.length() as u32 } else { 0 }]);

        let start = words.len();
        words.extend(word_offsets(object).map(|offset| object.get::<i32>(offset) as u32));
        let mut erase =
            |offset: u32, bytes: usize| words[start + (offset as usize - FIELDS_OFFSET) / 4..][..bytes / 4].fill(0);
        class.layout.references.iter().for_each(|&offset| erase(offset, vm().reference_size()));
        let mut dropped = Vec::new();
        if kind == ShapeKind::Loader {
            erase(fields.loader_data, size_of::<usize>());
            erase(fields.loader_slots, size_of::<u32>());
            dropped
                .extend(PER_RUN.iter().flat_map(|name| class.inherited_field(name)).map(|field| field.offset as usize));
        } else if class == known().module {
            erase(fields.module_data, size_of::<usize>());
        }
        references.extend(reference_offsets(object).map(|offset| {
            match heap.load(object, offset).filter(|_| !dropped.contains(&offset)) {
                Some(target) => {
                    let add = || {
                        objects.push(target);
                        objects.len() as u32 - 1
                    };
                    1 + *numbers.entry(target.address()).or_insert_with(add)
                }
                None => 0,
            }
        }));
    }
    words.push(number);
    Ok(((names, saved_constants, words, references), numbers))
}

pub struct Restored {
    /// An array of the objects by number.
    pub objects: Local,
    /// Their classes, which may not be initialised yet.
    pub classes: Vec<ClassRef>,
}

/// `None` if a constant has been given another identity hash in this run.
pub fn restore(t: &Thread, (names, constants, words, references): &Graph) -> Res<Option<Restored>> {
    let (vm, mutator) = (vm(), &t.block.mutator);
    let classes = names.iter().map(|name| vm.boot_loader.load(t, name)).collect::<Res<Vec<_>>>()?;
    let (&count, mut words) = words.split_last().expect("the count ends the words");
    let objects = t.new_array_of(known().object, count as usize)?;
    for (number, holder, index, hash) in constants {
        let holder = vm.boot_loader.load(t, holder)?;
        holder.initialize(t)?;
        let Some(object) = holder.mirror().get_ref(t, holder.fields[*index as usize].offset) else { return Ok(None) };
        let install = || object.raw().lock_word().compare_exchange(0, *hash, Ordering::Relaxed, Ordering::Relaxed);
        if *hash != 0 && install().is_err_and(|found| found != *hash) {
            return Ok(None);
        }
        objects.set_element(t, *number as usize, Some(object));
    }

    let mut made = Vec::with_capacity(count as usize);
    for number in 0..count as usize {
        let class = *words.split_off_first().expect("a class for each object");
        if class == CONSTANT {
            continue;
        }
        let (class, [hash, length]) = (classes[class as usize], [words[0], words[1]]);
        let object = t.scope(|| {
            if class.is_array() { t.new_array(class, length as usize) } else { t.new_instance(class) }.map(Local::raw)
        })?;
        object.lock_word().store(hash, Ordering::Relaxed);
        let offsets = word_offsets(object);
        let body = words.split_off(..2 + offsets.len()).expect("the object's words");
        offsets.zip(&body[2..]).for_each(|(offset, &word)| object.set(offset, word as i32));
        vm.heap.store_element(mutator, objects.raw(), number, Some(object));
        made.push(number);
    }

    let mut targets =
        references.iter().map(|target| vm.heap.load_element(objects.raw(), target.checked_sub(1)? as usize));
    for object in made.into_iter().filter_map(|number| vm.heap.load_element(objects.raw(), number)) {
        reference_offsets(object)
            .zip(&mut targets)
            .for_each(|(offset, target)| vm.heap.store(mutator, object, offset, target));
    }
    Ok(Some(Restored { objects, classes }))
}
