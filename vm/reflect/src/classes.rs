//! What a `Class` object says about its own class.

use roya_classfile::BasicType;
use roya_runtime::exceptions::CLASS_NOT_FOUND;
use roya_runtime::{Args, ClassRef, Local, Res, Thread, known, strings, vm};

use crate::binding::{class_argument, class_array, optional_bytes, optional_string, this_class};
use crate::constant_pool;

natives! {
    b"isInstance" => |_, args| Ok(args.obj(1).is_some_and(|object| object.is_instance_of(this_class(args)))),
    b"isAssignableFrom" => |t, args| Ok(class_argument(t, args, 1)?.is_subtype_of(this_class(args))),
    b"isInterface" => |_, args| Ok(this_class(args).is_interface()),
    b"isArray" => |_, args| Ok(this_class(args).is_array()),
    b"isPrimitive" => |_, args| Ok(this_class(args).is_primitive()),
    b"isHidden" => |_, args| Ok(this_class(args).is_hidden()),
    b"isRecord0" => |_, args| Ok(this_class(args).is_record()),
    b"initClassName" => |t, args| class_name(t, this_class(args)),
    b"getSuperclass" => |_, args| {
        let class = this_class(args);
        Ok(class.superclass.filter(|_| !class.is_interface()).map(|superclass| superclass.mirror()))
    },
    b"getInterfaces0" => |t, args| class_array(t, this_class(args).interfaces),
    b"getModifiers" => |_, args| Ok(i32::from(this_class(args).modifiers().bits())),
    b"getClassAccessFlagsRaw0" => |_, args| Ok(i32::from(this_class(args).access.bits())),
    b"getClassFileVersion0" => |_, args| {
        let version = this_class(args).view.map(|view| view.version()).map(|version| (version.minor, version.major));
        let (minor, major) = version.unwrap_or((0, vm().release.class_version()));
        Ok(i32::from(minor) << 16 | i32::from(major))
    },
    b"getSigners" => |t, args| {
        args.this().get_ref(t, known().fields.class_signers).map(|signers| t.clone_object(signers)).transpose()
    },
    b"setSigners" => |t, args| {
        if this_class(args).view.is_some() {
            args.this().set_ref(t, known().fields.class_signers, args.obj(1));
        }
        Ok(())
    },
    b"getProtectionDomain0" => |t, args| Ok(protection_domain(t, this_class(args))),
    b"getPrimitiveClass" => primitive_class,
    b"getGenericSignature0" => |t, args| {
        optional_string(t, this_class(args).attributes().and_then(|attributes| attributes.signature()))
    },
    b"getRawAnnotations" => |t, args| attribute_bytes(t, args, b"RuntimeVisibleAnnotations"),
    b"getRawTypeAnnotations" => |t, args| attribute_bytes(t, args, b"RuntimeVisibleTypeAnnotations"),
    b"getConstantPool" => |t, args| this_class(args).view.map(|_| constant_pool::reflect(t, args.this())).transpose(),
    b"desiredAssertionStatus0" => |t, args| {
        let class = class_argument(t, args, 0)?;
        Ok(class.view.is_some() && vm().options.assertions.enabled(&class.to_string(), class.loader.is_boot()))
    },
}

/// The interned result of `Class.getName`, which the mirror keeps.
pub(crate) fn class_name(t: &Thread, class: ClassRef) -> Res<Local> {
    let (mirror, field) = (class.mirror(), known().fields.class_name);
    if let Some(name) = mirror.get_ref(t, field) {
        return Ok(name);
    }
    let name = strings::intern_mutf8(t, &class.java_name())?;
    mirror.set_ref(t, field, Some(name));
    Ok(name)
}

pub(crate) fn protection_domain(t: &Thread, class: ClassRef) -> Option<Local> {
    class.element().mirror().get_ref(t, known().fields.class_protection_domain)
}

fn primitive_class(t: &Thread, args: Args) -> Res<Local> {
    let name = strings::to_rust(args.non_null(t, 0)?);
    let basic = BasicType::PRIMITIVES.into_iter().chain([BasicType::Void]).find(|basic| basic.name() == name);
    basic.map(|basic| known().primitive(basic).mirror()).ok_or_else(|| t.throw(CLASS_NOT_FOUND, name))
}

fn attribute_bytes(t: &Thread, args: Args, name: &[u8]) -> Res<Option<Local>> {
    optional_bytes(t, this_class(args).attributes().and_then(|attributes| attributes.find(name)))
}
