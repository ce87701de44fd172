//! The JDK's classes and fields that the VM itself uses, found by name before any Java code runs.

use roya_classfile::BasicType;

use crate::class::primitive_class;
use crate::{ClassRef, Release, Res, Thread, release, vm};

macro_rules! known {
    (
        classes { $($class:ident = $name:expr,)* }
        fields { $($field:ident = $holder:ident . $member:literal,)* }
        newer_fields { $($newer:ident = $newer_holder:ident . $newer_member:literal since $release:ident,)* }
    ) => {
        pub struct Known {
            $(#[doc = concat!("`", stringify!($name), "`")] pub $class: ClassRef,)*
            pub fields: Fields,
            primitives: Vec<ClassRef>,
        }

        /// Offsets in an instance, or for a static field in the mirror. Those named `vm…` are the VM's own.
        pub struct Fields {
            $(#[doc = concat!("`", $member, "` of `", stringify!($holder), "`")] pub $field: u32,)*
            $(#[doc = concat!("`", $newer_member, "` of `", stringify!($newer_holder), "`")] pub $newer: Option<u32>,)*
        }

        impl Known {
            pub(crate) fn load(t: &Thread) -> Res<Known> {
                $(let $class = t.boot_class($name)?;)*
                let fields = Fields {
                    $($field: offset(t, $holder, $member)?,)*
                    $($newer: (release() >= Release::$release).then(|| offset(t, $newer_holder, $newer_member)).transpose()?,)*
                };
                let primitives = BasicType::PRIMITIVES.into_iter().chain([BasicType::Void]).map(primitive_class).collect();
                Ok(Known { $($class,)* fields, primitives })
            }
        }
    };
}

known! {
    classes {
        object = "java/lang/Object",
        class = "java/lang/Class",
        string = "java/lang/String",
        cloneable = "java/lang/Cloneable",
        serializable = "java/io/Serializable",
        class_loader = "java/lang/ClassLoader",
        module = "java/lang/Module",
        thread = "java/lang/Thread",
        platform_thread = if release() >= Release::Jdk21 { "java/lang/Thread$FieldHolder" } else { "java/lang/Thread" },
        throwable = "java/lang/Throwable",
        reference = "java/lang/ref/Reference",
        soft_reference = "java/lang/ref/SoftReference",
        finalizer = "java/lang/ref/Finalizer",
        method_handle = "java/lang/invoke/MethodHandle",
        lambda_form = "java/lang/invoke/LambdaForm",
        member_name = "java/lang/invoke/MemberName",
    }
    fields {
        class_hub = class."vmHub",
        class_protection_domain = class."protectionDomain",
        class_signers = class."signers",
        class_loader = class."classLoader",
        class_module = class."module",
        class_component_type = class."componentType",
        class_data = class."classData",
        class_name = class."name",
        string_value = string."value",
        string_coder = string."coder",
        loader_data = class_loader."vmLoader",
        loader_slots = class_loader."vmSlots",
        loader_name_and_id = class_loader."nameAndId",
        loader_parent = class_loader."parent",
        loader_unnamed_module = class_loader."unnamedModule",
        loader_parallel_lock_map = class_loader."parallelLockMap",
        module_data = module."vmModule",
        module_name = module."name",
        module_loader = module."loader",
        thread_name = thread."name",
        thread_status = platform_thread."threadStatus",
        thread_daemon = platform_thread."daemon",
        thread_priority = platform_thread."priority",
        thread_stack_size = platform_thread."stackSize",
        thread_group = platform_thread."group",
        thread_interrupted = thread."interrupted",
        throwable_backtrace = throwable."backtrace",
        throwable_depth = throwable."depth",
        throwable_message = throwable."detailMessage",
        throwable_cause = throwable."cause",
        throwable_stack_trace = throwable."stackTrace",
        throwable_suppressed = throwable."suppressedExceptions",
        reference_referent = reference."referent",
        reference_next = reference."next",
        reference_discovered = reference."discovered",
        soft_reference_timestamp = soft_reference."timestamp",
        soft_reference_clock = soft_reference."clock",
        handle_form = method_handle."form",
        form_vmentry = lambda_form."vmentry",
        member_target = member_name."vmTarget",
        member_index = member_name."vmIndex",
    }
    newer_fields {
        class_modifiers = class."modifiers" since Jdk25,
        class_is_primitive = class."primitive" since Jdk25,
        thread_holder = thread."holder" since Jdk21,
    }
}

/// The fields that the VM adds to a boot class, as names and descriptors.
pub(crate) fn hidden_fields(class: &[u8]) -> &'static [(&'static str, &'static str)] {
    const OBJECT: &str = "Ljava/lang/Object;";
    match class {
        // The collector's `MirrorFields` fill the two longs, which the layout keeps side by side.
        b"java/lang/Class" => {
            const ALL: &[(&str, &str)] = &[
                ("vmExtent", "J"),
                ("vmExtentEnd", "J"),
                ("vmHub", "I"),
                ("protectionDomain", OBJECT),
                ("signers", OBJECT),
            ];
            // JDK 25 declares the last two itself.
            &ALL[..release().pick([5, 5, 3])]
        }
        b"jdk/internal/vm/StackChunk" => {
            const ALL: &[(&str, &str)] = &[("vmWords", OBJECT), ("vmReferences", OBJECT), ("vmNextReference", "I")];
            // Only the early updates of JDK 21 have no field to spare for the last.
            &ALL[..release().pick([2, 3, 2])]
        }
        b"java/lang/invoke/ResolvedMethodName" if release() >= Release::Jdk25 => &[("vmTarget", "I")],
        b"java/lang/reflect/Method" | b"java/lang/reflect/Constructor" if release() >= Release::Jdk21 => {
            &[("vmCalls", "I")]
        }
        b"java/lang/ClassLoader" => &[("vmLoader", "J"), ("vmSlots", "I")],
        b"java/lang/Module" => &[("vmModule", "J")],
        // A method's address, or a field's offset.
        b"java/lang/invoke/MemberName" => &[("vmTarget", "I"), ("vmIndex", "I")],
        _ => &[],
    }
}

fn offset(t: &Thread, class: ClassRef, name: &str) -> Res<u32> {
    let missing = || t.throw(crate::exceptions::NO_SUCH_FIELD_ERROR, format_args!("{class}.{name}"));
    class.field_named(name).map(|field| field.offset).ok_or_else(missing)
}

impl Known {
    /// The class of a primitive type or of `void`.
    pub fn primitive(&self, basic: BasicType) -> ClassRef {
        self.primitives[(basic as usize - BasicType::Boolean as usize).min(BasicType::PRIMITIVES.len())]
    }

    pub(crate) fn primitives(&self) -> &[ClassRef] {
        &self.primitives
    }
}

#[inline]
pub fn known() -> &'static Known {
    vm().known.get().expect("the first classes are loaded")
}
