//! The entry for the classes that the JDK spins for method handles: lambda forms, and the species of bound handles.
//!
//! The JDK's calls of its generators come here. A generator is a function of the [shape](crate::shapes) of its
//! arguments and of the JDK's settings, so what it made of the same in an earlier run is used in its place.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use roya_abi::NativeEntry;
use roya_classfile::{BasicType, RefKind};
use roya_home::{Batch, Journal, Label};
use roya_log::log;
use roya_runtime::class::{Definition, Hidden, TRANSFORMER, digest};
use roya_runtime::{Args, Class, ClassRef, Local, MethodRef, Res, Thread, Value, known, native, strings, vm};

use crate::options;
use crate::shapes::{NAMED_FUNCTION, Shape, field};

const GENERATOR: &[u8] = b"java/lang/invoke/InvokerBytecodeGenerator";
const SPECIES_FACTORY: &[u8] = b"java/lang/invoke/ClassSpecializer$Factory";
const BOUND_HANDLE_FACTORY: &[u8] = b"java/lang/invoke/BoundMethodHandle$Specializer$Factory";
/// The mode of a lookup that may do anything.
const TRUSTED: i32 = -1;
/// How many forms the entry, which every application shares, may have, and how many one run may add.
const MAX_KEPT: usize = 8000;
const MAX_NEW: usize = MAX_KEPT / 4;

/// The position of an object in a shape, and whether the handle that it has been resolved to is meant.
type Datum = (u32, bool);
/// The class's name; its file, unless the JDK has it ready; what it is given, and whether as a list; and the method's
/// name and descriptor.
type Form = (Vec<u8>, Option<Vec<u8>>, (Vec<Datum>, bool), [Vec<u8>; 2]);

static JOURNAL: OnceLock<Option<Journal>> = OnceLock::new();
static UNSAVED: Mutex<Option<Batch>> = Mutex::new(None);
static SPUN: AtomicUsize = AtomicUsize::new(0);
static REUSED: AtomicUsize = AtomicUsize::new(0);

/// The body that takes the calls of a method of the boot loader's, if it is a generator.
pub(crate) fn substitute(method: MethodRef) -> Option<NativeEntry> {
    let body = match (method.holder().name, method.name()) {
        (
            GENERATOR,
            b"generateCustomizedCode" | b"generateLambdaFormInterpreterEntryPoint" | b"generateNamedFunctionInvoker",
        ) => native(lambda_form),
        (SPECIES_FACTORY, b"generateConcreteSpeciesCodeFile") => native(species),
        _ => return None,
    };
    options().boot_class_path.is_empty().then_some(body)
}

/// `None` if the generators may do more than their arguments say.
fn journal(t: &Thread) -> Res<Option<&'static Journal>> {
    if JOURNAL.get().is_none() {
        let statics = t.boot_class("java/lang/invoke/MethodHandleStatics")?;
        statics.initialize(t)?;
        let entry = settings(t, statics).and_then(|settings| crate::jdk_entry("method-handle forms", &settings));
        JOURNAL.get_or_init(|| entry.map(|(store, key)| Journal::open(store, key).limited_to(MAX_KEPT)));
    }
    Ok(JOURNAL.get().and_then(Option::as_ref).filter(|_| TRANSFORMER.get().is_none()))
}

/// The values that the JDK has read from properties, unless one asks for a trace or a dump.
fn settings(t: &Thread, statics: ClassRef) -> Option<String> {
    let mut values = Vec::new();
    for setting in statics.fields.iter().filter(|field| field.is_static()) {
        let value = match t.read_field(statics.mirror(), setting) {
            value if !setting.basic.is_reference() => value.int(),
            value => value.obj().and_then(|dumper| is_enabled(t, dumper)).unwrap_or(0),
        };
        if value != 0
            && ["DEBUG_", "DUMP_", "LOG_", "TRACE_"].iter().any(|it| setting.name().starts_with(it.as_bytes()))
        {
            return None;
        }
        values.push(value);
    }
    Some(format!("settings {values:?}"))
}

fn is_enabled(t: &Thread, dumper: Local) -> Option<i32> {
    Some(t.read_field(dumper, dumper.class().field_named("enabled")?).int())
}

fn label(description: &[u8]) -> Label {
    let digest = u128::from_le_bytes(digest(description));
    (digest as u64, (digest >> 64) as u64)
}

fn find(journal: &Journal, label: Label) -> Option<Vec<u8>> {
    journal.find(label, label).iter().find_map(|record| journal.read(record))
}

fn add(label: Label, record: &[u8]) {
    if SPUN.fetch_add(1, Ordering::Relaxed) < MAX_NEW {
        UNSAVED.lock().get_or_insert_default().add(label, record);
    }
}

fn arguments(args: Args) -> Vec<Option<Local>> {
    (0..args.method.block.arg_slots.into()).map(|slot| args.obj(slot)).collect()
}

fn generate(t: &Thread, args: Args) -> Res<Local> {
    let (generator, values) =
        (args.method.stands_for(), arguments(args).into_iter().map(Value::from).collect::<Vec<_>>());
    generator.holder().initialize(t)?;
    let made = if generator.is_static() { t.call(generator, &values) } else { t.call_virtual(generator, &values) };
    t.non_null(made?.obj())
}

/// The class file of a species, whose name spells out its fields.
fn species(t: &Thread, args: Args) -> Res<Local> {
    let Some(journal) = journal(t)?.filter(|_| args.this().class().name == BOUND_HANDLE_FACTORY) else {
        return generate(t, args);
    };
    let label = label(&strings::to_mutf8(args.non_null(t, 1)?));
    if let Some(file) = find(journal, label) {
        REUSED.fetch_add(1, Ordering::Relaxed);
        return t.new_array_from::<i8>(BasicType::Byte, bytemuck::cast_slice(&file));
    }
    generate(t, args).inspect(|file| add(label, bytemuck::cast_slice(&file.to_vec::<i8>())))
}

/// The `MemberName` of a form's compiled method.
fn lambda_form(t: &Thread, args: Args) -> Res<Local> {
    let described =
        journal(t)?.and_then(|journal| Some((journal, Shape::of(t, args.method.name(), &arguments(args))?)));
    let Some((journal, shape)) = described else { return generate(t, args) };
    let label = label(&shape.description);
    if let Some(form) = find(journal, label).and_then(|record| borsh::from_slice(&record).ok()) {
        REUSED.fetch_add(1, Ordering::Relaxed);
        return restore(t, &shape, form);
    }
    let member = generate(t, args)?;
    if let Some(record) = capture(t, &shape, member)?.and_then(|form| borsh::to_vec(&form).ok()) {
        add(label, &record);
    }
    Ok(member)
}

/// `None` if the class holds an object that the shape does not account for.
fn capture(t: &Thread, shape: &Shape, member: Local) -> Res<Option<Form>> {
    // SAFETY: a generator returns a resolved method, whose `MemberName` keeps it loaded.
    let method = unsafe { roya_runtime::Method::at(member.get::<i32>(known().fields.member_target) as u32) };
    let (class, signature) = (method.holder(), [method.name().to_vec(), method.descriptor().to_vec()]);
    let Some(view) = class.view.filter(|_| class.is_hidden()) else {
        return Ok(Some((class.name.to_vec(), None, (Vec::new(), false), signature)));
    };
    let data = class.mirror().get_ref(t, known().fields.class_data);
    // No shape has a list in it.
    let list = data.filter(|data| data.class().name.starts_with(b"java/util/ImmutableCollections$List"));
    let values = match list {
        Some(list) => {
            let array = t.non_null(t.invoke("toArray", "()[Ljava/lang/Object;", &[list.into()])?.obj())?;
            array.elements(t).flatten().collect()
        }
        None => Vec::from_iter(data),
    };
    let datum = |&value: &Local| {
        let resolves_to = |it: Local| {
            it.class().name == NAMED_FUNCTION && field(t, it, "resolvedHandle").is_some_and(|it| it.is(value))
        };
        let own = shape.objects.iter().position(|object| object.is(value)).map(|position| (position as u32, false));
        own.or_else(|| Some((shape.objects.iter().position(|&object| resolves_to(object))? as u32, true)))
    };
    let data = values.iter().map(datum).collect::<Option<Vec<Datum>>>();
    Ok(data.map(|data| (view.name().to_vec(), Some(view.pool().bytes().to_vec()), (data, list.is_some()), signature)))
}

fn restore(t: &Thread, shape: &Shape, (class_name, file, (data, is_list), [name, descriptor]): Form) -> Res<Local> {
    let mirror = match file {
        None => vm().boot_loader.load(t, &class_name)?.mirror(),
        Some(file) => {
            let value = |&(position, is_resolved): &Datum| match shape.objects[position as usize] {
                function if is_resolved => {
                    Ok(t.invoke("resolvedHandle", "()Ljava/lang/invoke/MethodHandle;", &[function.into()])?.obj())
                }
                object => Ok(Some(object)),
            };
            let class_data = if is_list {
                let (list, array) = (t.boot_class("java/util/List")?, t.collect_array(known().object, &data, value)?);
                t.invoke_static(list, "of", "([Ljava/lang/Object;)Ljava/util/List;", &[array.into()])?.obj()
            } else {
                data.first().map(value).transpose()?.flatten()
            };
            let definition = Definition {
                name: Some(&class_name),
                class_data,
                source: Some("the start-up cache"),
                hidden: Some(Hidden { nest_host: None, strong: false }),
                privileged: true,
                ..Definition::new(vm().boot_loader)
            };
            definition.define(t, &file)?.1
        }
    };
    Class::of_mirror(mirror).initialize(t)?;
    resolve(t, mirror, &name, &descriptor)
}

/// The resolved `MemberName` of a static method.
fn resolve(t: &Thread, class: Local, name: &[u8], descriptor: &[u8]) -> Res<Local> {
    const NEW: &str = "(Ljava/lang/Class;Ljava/lang/String;Ljava/lang/invoke/MethodType;B)V";
    const RESOLVE: &str = "(BLjava/lang/invoke/MemberName;Ljava/lang/Class;I)Ljava/lang/invoke/MemberName;";
    let (kind, name) = (Value::from(RefKind::InvokeStatic as i32), strings::intern_mutf8(t, name)?);
    let method_type = roya_runtime::link::method_type(t, descriptor, Class::of_mirror(class))?;
    let member = t.construct(known().member_name, NEW, &[class.into(), name.into(), method_type.into(), kind])?;
    let factory = t.invoke_static(known().member_name, "getFactory", "()Ljava/lang/invoke/MemberName$Factory;", &[])?;
    t.non_null(t.invoke("resolveOrNull", RESOLVE, &[factory, kind, member.into(), class.into(), TRUSTED.into()])?.obj())
}

pub(crate) fn save() {
    let Some(journal) = JOURNAL.get().and_then(Option::as_ref) else { return };
    let [spun, reused] = [&SPUN, &REUSED].map(|count| count.load(Ordering::Relaxed));
    log!(Info, [Cds], "Spun {spun} method-handle forms, and reused {reused}");
    let unsaved = UNSAVED.lock().take();
    if let Some(Err(error)) = unsaved.map(|batch| journal.append(&batch)) {
        log!(Info, [Cds], "The method-handle forms were not saved: {error}");
    }
}
