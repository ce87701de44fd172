//! Answers that are the same for every compilation: layouts, helper functions, and what may be trusted.

use std::mem::offset_of;
use std::sync::atomic::{AtomicBool, Ordering};

use roya_abi::{Hub, HubFlags, MethodFlags, ThreadBlock};
use roya_classfile::BasicType;
use roya_compiler::host::{Constancy, Helper, InlineHint, KnownClass, Layout};
use roya_compiler::ir::{Kind, Width};
use roya_gc::{ELEMENTS_OFFSET, LENGTH_OFFSET, LOCK_OFFSET};
use roya_options::options;
use roya_runtime::{ClassRef, FieldRef, MethodRef, Res, Thread, exceptions, known, obj_from_bits, vm};

use crate::commands::Action;
use crate::settings::settings;

const KINDS: [(Kind, BasicType); 8] = [
    (Kind::Boolean, BasicType::Boolean),
    (Kind::Byte, BasicType::Byte),
    (Kind::Char, BasicType::Char),
    (Kind::Short, BasicType::Short),
    (Kind::Int, BasicType::Int),
    (Kind::Long, BasicType::Long),
    (Kind::Float, BasicType::Float),
    (Kind::Double, BasicType::Double),
];

pub(super) fn kind(basic: BasicType) -> Kind {
    KINDS.iter().find(|&&(_, known)| known == basic).map_or(Kind::Ref, |&(kind, _)| kind)
}

pub(crate) fn layout() -> Layout {
    let fields = &known().fields;
    let is_modern = roya_codegen::Cpu::detect().modern;
    let widths = [(Width::Wide, vm().target().avx512), (Width::Narrow, true)];
    let is_allowed = |width: Width| is_modern && width.bytes() <= options().jit.max_vector_size;
    Layout {
        log_reference_size: vm().reference_size().ilog2() as u8,
        array_length: LENGTH_OFFSET as i32,
        array_elements: ELEMENTS_OFFSET as i32,
        hub_mirror_slot: offset_of!(Hub, mirror) as i32,
        hub_component: offset_of!(Hub, component) as i32,
        hub_array: offset_of!(Hub, array) as i32,
        hub_initialized: offset_of!(Hub, initialized) as i32,
        hub_superclass: offset_of!(Hub, superclass) as i32,
        hub_modifiers: offset_of!(Hub, modifiers) as i32,
        hub_flags: offset_of!(Hub, flags) as i32,
        interface_flag: HubFlags::INTERFACE.bits(),
        array_flag: HubFlags::ARRAY.bits(),
        primitive_flag: HubFlags::PRIMITIVE.bits(),
        hidden_flag: HubFlags::HIDDEN.bits(),
        finalizable_flag: HubFlags::FINALIZABLE.bits(),
        mirror_hub: fields.class_hub as i32,
        referent: fields.reference_referent as i32,
        lock_word: LOCK_OFFSET as i32,
        hash_mask: roya_sync::word::HASHED,
        hash_tag: roya_sync::word::HASHED,
        hash_shift: 1,
        has_modern_scalar_ops: is_modern,
        widest_vector: widths.into_iter().find(|&(width, exists)| exists && is_allowed(width)).map(|(width, _)| width),
    }
}

const EXCEPTIONS: [(KnownClass, &str); 6] = [
    (KnownClass::NullPointerException, exceptions::NULL_POINTER),
    (KnownClass::ArrayIndexOutOfBoundsException, exceptions::ARRAY_INDEX),
    (KnownClass::ArithmeticException, exceptions::ARITHMETIC),
    (KnownClass::ClassCastException, exceptions::CLASS_CAST),
    (KnownClass::ArrayStoreException, exceptions::ARRAY_STORE),
    (KnownClass::NegativeArraySizeException, exceptions::NEGATIVE_ARRAY_SIZE),
];

/// Loads every [`KnownClass`], which a compiler thread cannot. It runs no Java code.
pub(crate) fn load_known_classes(t: &Thread) -> Res<()> {
    static LOADED: AtomicBool = AtomicBool::new(false);
    // Acquire and release: publishes the classes to the compilations that this thread asks for.
    if LOADED.load(Ordering::Acquire) {
        return Ok(());
    }
    EXCEPTIONS.iter().try_for_each(|(_, name)| t.boot_class(name).map(drop))?;
    let elements = KINDS.iter().map(|&(_, basic)| known().primitive(basic));
    elements.chain([known().object]).try_for_each(|element| element.array_class(t).map(drop))?;
    LOADED.store(true, Ordering::Release);
    Ok(())
}

pub(super) fn known_class(class: KnownClass) -> ClassRef {
    let found = match class {
        KnownClass::Object => Some(known().object),
        KnownClass::String => Some(known().string),
        KnownClass::Class => Some(known().class),
        KnownClass::Throwable => Some(known().throwable),
        KnownClass::Array(element) => {
            let primitive = KINDS.iter().find(|&&(kind, _)| kind == element);
            primitive.map_or(known().object, |&(_, basic)| known().primitive(basic)).existing_array_class()
        }
        _ => (EXCEPTIONS.iter().find(|&&(exception, _)| exception == class))
            .and_then(|(_, name)| vm().boot_loader.find_loaded(name.as_bytes())),
    };
    found.expect("`load_known_classes` runs before the first compilation")
}

pub(super) fn inline_hint(method: MethodRef) -> InlineHint {
    let settings = settings();
    if method.has(MethodFlags::DONT_INLINE)
        || !method.holder().is_linked()
        || method.latest() != method
        || settings.says(Action::DontInline, method)
        || settings.excludes(method)
    {
        InlineHint::Never
    } else if method.has(MethodFlags::FORCE_INLINE)
        || method.has(MethodFlags::LAMBDA_FORM)
        || settings.says(Action::Inline, method)
    {
        InlineHint::Always
    } else if options().jit.inline {
        InlineHint::Default
    } else {
        InlineHint::Never
    }
}

pub(super) fn constancy(field: FieldRef) -> Constancy {
    let holder = field.holder();
    let trusted = || match holder.name {
        // `System.setOut` and its like change these.
        b"java/lang/System" => !matches!(field.name(), b"in" | b"out" | b"err"),
        // The VM and the JDK's own `Unsafe` calls write these long after construction.
        b"java/lang/invoke/CallSite" | b"java/lang/Class" => field.is_static(),
        _ => field.is_trusted_final() || (holder.loader.is_boot() && has_trusted_finals(holder)),
    };
    if field.stable {
        Constancy::Stable
    } else if field.is_final() && trusted() && (!field.is_static() || holder.is_initialized()) {
        Constancy::Final
    } else {
        Constancy::Mutable
    }
}

/// Whether a boot class is one whose final instance fields the JDK never changes, and closes to reflection.
fn has_trusted_finals(class: ClassRef) -> bool {
    const BOXES: [&[u8]; 8] = [b"Boolean", b"Byte", b"Character", b"Short", b"Integer", b"Long", b"Float", b"Double"];
    let name = class.name;
    name.strip_prefix(b"java/lang/").is_some_and(|rest| {
        matches!(rest, b"String" | b"Enum") || rest.starts_with(b"invoke/") || BOXES.contains(&rest)
    }) || name.starts_with(b"sun/invoke/")
        || name.starts_with(b"jdk/internal/foreign/")
        || name.starts_with(b"jdk/internal/reflect/")
        || (name.starts_with(b"java/util/concurrent/atomic/") && name.ends_with(b"FieldUpdaterImpl"))
}

pub(super) fn helper(helper: Helper) -> usize {
    let function = match helper {
        Helper::FloatRemainder => roya_intrinsics::frem as *const (),
        Helper::DoubleRemainder => roya_intrinsics::drem as *const (),
        Helper::CopyPrimitives
            if is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("bmi2") =>
        {
            copy_primitives_masked as *const ()
        }
        Helper::CopyPrimitives => copy_primitives as *const (),
        Helper::CopyReferences => copy_references as *const (),
        Helper::IdentityHash => identity_hash as *const (),
        Helper::ClassModifiers => class_modifiers as *const (),
    };
    function as usize
}

extern "C" fn identity_hash(object: u64, thread: &ThreadBlock) -> i32 {
    let object = obj_from_bits(object).expect("compiled code has checked for null");
    roya_sync::try_identity_hash(&thread.control, object.lock_word()).unwrap_or(0)
}

extern "C" fn class_modifiers(hub: u32) -> u32 {
    let class = crate::class_at(hub);
    let modifiers = class.modifiers().bits().into();
    class.hub.modifiers.store(modifiers + 1, Ordering::Relaxed);
    modifiers
}

extern "C" fn copy_primitives(from: usize, from_offset: usize, to: usize, to_offset: usize, size: usize) {
    // SAFETY: compiled code has checked both ranges.
    unsafe { roya_intrinsics::copy(from + from_offset, to + to_offset, size) }
}

#[target_feature(enable = "avx512bw,avx512vl,bmi2")]
extern "C" fn copy_primitives_masked(from: usize, from_offset: usize, to: usize, to_offset: usize, size: usize) {
    // SAFETY: compiled code has checked both ranges.
    unsafe { roya_intrinsics::copy_masked(from + from_offset, to + to_offset, size) }
}

extern "C" fn copy_references(
    from: u64,
    from_offset: usize,
    to: u64,
    to_offset: usize,
    size: usize,
    thread: &ThreadBlock,
) {
    let [from, to] = [from, to].map(|array| obj_from_bits(array).expect("compiled code has checked for null"));
    vm().heap.copy_element_bytes(&thread.mutator, (from, from_offset), (to, to_offset), size);
}
