//! `MethodHandleNatives`: resolving `MemberName`s, and retargeting call sites.

use std::sync::atomic::{Ordering, fence};

use roya_abi::MethodFlags;
use roya_classfile::{Access, BasicType, MethodDescriptor, RefKind, mutf8};
use roya_runtime::exceptions::*;
use roya_runtime::link::{Linker, handle_intrinsic, signature_polymorphic};
use roya_runtime::{
    Args, Class, ClassRef, FieldRef, Local, Method, MethodRef, Release, Res, Thread, Value, known, strings, vm,
};

use crate::binding::object_array;
use crate::members::{FieldObject, field_of, method_of};

layout!(MemberName = "java/lang/invoke/MemberName" { holder = "clazz", name = "name", kind = "type", flags = "flags" });
layout!(MethodType = "java/lang/invoke/MethodType" { result = "rtype", parameters = "ptypes" });
layout!(CallSite = "java/lang/invoke/CallSite" { target = "target" });

const IS_METHOD: i32 = 1 << 16;
const IS_CONSTRUCTOR: i32 = 1 << 17;
const IS_FIELD: i32 = 1 << 18;
const CALLER_SENSITIVE: i32 = 1 << 20;
const TRUSTED_FINAL: i32 = 1 << 21;
const HIDDEN: i32 = 1 << 22;
const KIND_SHIFT: u32 = 24;
/// The mode of `MethodHandles.publicLookup`, whose lookup class is a mere stand-in.
const PUBLIC_LOOKUP: i32 = 0x20;

natives! {
    b"registerNatives" | b"clearCallSiteContext" => |_, _| Ok(()),
    b"init" => init,
    b"expand" => expand,
    b"resolve" => |t, args| {
        let (member, is_speculative) = (args.non_null(t, 0)?, args.bool(3));
        let caller = args.obj(1).filter(|_| args.int(2) != PUBLIC_LOOKUP).map(Class::of_mirror);
        match resolve(t, member, caller, is_speculative) {
            Err(_) if is_speculative && t.exception_is(LINKAGE_ERROR) => {
                t.clear_exception();
                Ok(None)
            }
            result => result.map(|is_found| is_found.then_some(member)),
        }
    },
    b"objectFieldOffset" | b"staticFieldOffset" => |t, args| {
        Ok(i64::from(args.non_null(t, 0)?.get::<i32>(known().fields.member_index)))
    },
    b"staticFieldBase" => |t, args| Ok(args.non_null(t, 0)?.get_ref(t, MemberName::get(t)?.holder)),
    b"setCallSiteTargetNormal" | b"setCallSiteTargetVolatile" => set_call_site_target,
    // These two serve the JDK's assertions. The VM shares no table of named constants with it.
    b"getMemberVMInfo" => member_info,
    b"getNamedCon" => |_, _| Ok(0),
}

fn reference_kind(flags: i32) -> Option<RefKind> {
    RefKind::from_byte((flags >> KIND_SHIFT) as u8 & 0xf)
}

/// The method of a resolved `MemberName`.
pub(crate) fn target(t: &Thread, member: Local) -> Res<MethodRef> {
    match member.get::<i32>(known().fields.member_target) {
        0 => Err(t.throw(INTERNAL_ERROR, "the member is not a resolved method")),
        // SAFETY: only `point_at_method` writes the field, and `clazz` keeps the method's class loaded.
        address => Ok(unsafe { Method::at(address as u32) }),
    }
}

/// The flags of a `MemberName` for a method, but for the reference kind.
pub(crate) fn flags_of(method: MethodRef) -> i32 {
    let sort = if method.is_constructor() { IS_CONSTRUCTOR } else { IS_METHOD };
    let sensitivity = if method.has(MethodFlags::CALLER_SENSITIVE) { CALLER_SENSITIVE } else { 0 };
    let hiding = if method.has(MethodFlags::HIDDEN) && vm().release >= Release::Jdk25 { HIDDEN } else { 0 };
    i32::from(method.access.bits()) | sort | sensitivity | hiding
}

/// Resolves `member` to a call of `method` through `referenced`, which selects by the receiver if `dispatches`.
fn point_at_method(t: &Thread, member: Local, referenced: ClassRef, method: MethodRef, dispatches: bool) -> Res<()> {
    let (layout, declarer) = (MemberName::get(t)?, method.holder());
    declarer.link(t)?;
    let (kind, holder) = match (declarer.is_interface(), referenced.is_interface()) {
        _ if method.is_static() => (RefKind::InvokeStatic, declarer),
        _ if !dispatches || method.is_statically_bound() => (RefKind::InvokeSpecial, declarer),
        (true, true) => (RefKind::InvokeInterface, declarer),
        // The JDK refuses a virtual call whose member is in an interface.
        (true, false) => (RefKind::InvokeVirtual, referenced),
        (false, _) => (RefKind::InvokeVirtual, declarer),
    };
    member.set(layout.flags, flags_of(method) | (kind as i32) << KIND_SHIFT);
    member.set_ref(t, layout.holder, Some(holder.mirror()));
    member.set(known().fields.member_target, method.address() as i32);
    Ok(())
}

pub(crate) fn point_at_declaration(t: &Thread, member: Local, method: MethodRef) -> Res<()> {
    point_at_method(t, member, method.holder(), method, true)
}

fn point_at_field(t: &Thread, member: Local, field: FieldRef, is_setter: bool) -> Res<()> {
    let layout = MemberName::get(t)?;
    let kind = RefKind::GetField as i32 + i32::from(field.is_static()) + 2 * i32::from(is_setter);
    let trust = if field.is_trusted_final() { TRUSTED_FINAL } else { 0 };
    member.set(
        layout.flags,
        i32::from((field.access & Access::FIELD_BITS).bits()) | IS_FIELD | trust | kind << KIND_SHIFT,
    );
    member.set_ref(t, layout.holder, Some(field.holder().mirror()));
    member.set(known().fields.member_index, field.offset as i32);
    Ok(())
}

/// Resolves from a reflection object. A signature-polymorphic method is left for Java code to deal with.
fn init(t: &Thread, args: Args) -> Res<()> {
    let (member, reflected) = (args.non_null(t, 0)?, args.non_null(t, 1)?);
    if reflected.class() == FieldObject::get(t)?.class {
        return point_at_field(t, member, field_of(t, reflected)?, false);
    }
    let method = method_of(t, reflected)?;
    if signature_polymorphic(method.holder(), method.name(), method.descriptor()) == Some(method) {
        return Ok(());
    }
    point_at_declaration(t, member, method)
}

/// Fills in the name and type of a member that a stack walk resolved. Every other member already has them.
fn expand(t: &Thread, args: Args) -> Res<()> {
    let (layout, member) = (MemberName::get(t)?, args.non_null(t, 0)?);
    name_method(t, member, [layout.name, layout.kind], target(t, member)?)
}

/// Writes a method's name and descriptor into those of these two fields that are null.
pub(crate) fn name_method(t: &Thread, member: Local, fields: [u32; 2], method: MethodRef) -> Res<()> {
    for (offset, text) in fields.into_iter().zip([method.name(), method.descriptor()]) {
        if member.get_ref(t, offset).is_none() {
            member.set_ref(t, offset, Some(strings::intern_mutf8(t, text)?));
        }
    }
    Ok(())
}

/// The descriptor of a `MethodType`, a `Class` or a `String`.
fn descriptor_of(t: &Thread, kind: Local) -> Res<Vec<u8>> {
    if kind.class() == known().string {
        return Ok(strings::to_mutf8(kind));
    } else if kind.class() == known().class {
        return Ok(Class::of_mirror(kind).descriptor());
    }
    let layout = MethodType::get(t)?;
    if kind.class() != layout.class {
        return Err(t.throw(INTERNAL_ERROR, "unrecognized type"));
    }
    let part = |mirror| t.non_null(mirror).map(|mirror| Class::of_mirror(mirror).descriptor());
    let (parameters, mut descriptor) = (t.non_null(kind.get_ref(t, layout.parameters))?, vec![b'(']);
    for index in 0..parameters.length() {
        descriptor.extend(part(parameters.element(t, index))?);
    }
    descriptor.push(b')');
    descriptor.extend(part(kind.get_ref(t, layout.result))?);
    Ok(descriptor)
}

/// Access to a method is checked if there is a `caller`. Java code checks access to classes and fields.
/// Only a speculative search may return `false`.
fn resolve(t: &Thread, member: Local, caller: Option<ClassRef>, is_speculative: bool) -> Res<bool> {
    let layout = MemberName::get(t)?;
    if member.get::<i32>(known().fields.member_target) != 0 {
        return Ok(true);
    }
    let part = |offset| member.get_ref(t, offset).ok_or_else(|| t.throw(ILLEGAL_ARGUMENT, "nothing to resolve"));
    let (class, name) = (Class::of_mirror(part(layout.holder)?), strings::to_mutf8(part(layout.name)?));
    let descriptor = descriptor_of(t, part(layout.kind)?)?;
    let kind = reference_kind(member.get(layout.flags))
        .ok_or_else(|| t.throw(INTERNAL_ERROR, "obsolete MemberName format"))?;
    let linker = caller.map(|caller| Linker::new(t, caller));

    class.link(t)?;

    if kind.is_field() {
        let missing = || t.throw(NO_SUCH_FIELD_ERROR, mutf8::to_string(&name));
        let field = class.find_field(&name, &descriptor).ok_or_else(missing)?;
        linker.map(|linker| linker.agree_on_field(field)).transpose()?;
        return point_at_field(t, member, field, matches!(kind, RefKind::PutField | RefKind::PutStatic)).map(|()| true);
    }
    let found = match signature_polymorphic(class, &name, &descriptor) {
        Some(declared) => handle_intrinsic(declared, &descriptor),
        None => class.find_method(&name, &descriptor).filter(|method| method.name() != b"<clinit>"),
    };
    let signature = || MethodDescriptor(&descriptor).java_signature(class.name, &name);
    let Some(mut method) = found else {
        return if is_speculative {
            Ok(false)
        } else {
            Err(t.throw(NO_SUCH_METHOD_ERROR, format_args!("'{}'", signature())))
        };
    };
    let in_interface =
        if kind == RefKind::InvokeVirtual { false } else { kind == RefKind::InvokeInterface || class.is_interface() };
    if let Some(linker) = linker.filter(|_| !method.has(MethodFlags::HANDLE_INTRINSIC)) {
        linker.method_in(class, &name, &descriptor, in_interface)?;
    }
    if method.is_static() != (kind == RefKind::InvokeStatic) {
        let expected = if method.is_static() { "Expecting non-static" } else { "Expected static" };
        return Err(t.throw(INCOMPATIBLE_CLASS_CHANGE_ERROR, format_args!("{expected} method '{}'", signature())));
    }
    if kind == RefKind::InvokeSpecial {
        method = linker.unwrap_or(Linker::new(t, class)).special_target(class, method)?;
    }
    point_at_method(t, member, class, method, matches!(kind, RefKind::InvokeVirtual | RefKind::InvokeInterface))
        .map(|()| true)
}

/// An index, which is negative for a method that is not selected by its receiver, and what it is an index into.
fn member_info(t: &Thread, args: Args) -> Res<Local> {
    let (layout, member) = (MemberName::get(t)?, args.non_null(t, 0)?);
    let (index, within) = match reference_kind(member.get(layout.flags)) {
        Some(kind) if kind.is_field() => {
            (member.get::<i32>(known().fields.member_index).into(), member.get_ref(t, layout.holder))
        }
        Some(RefKind::InvokeVirtual | RefKind::InvokeInterface) => {
            (target(t, member)?.block.vtable_offset.into(), Some(member))
        }
        _ => (-1, Some(member)),
    };
    object_array(t, &[t.boxed(BasicType::Long, Value::Long(index))?, within])
}

fn set_call_site_target(t: &Thread, args: Args) -> Res<()> {
    let site = args.non_null(t, 0)?;
    site.set_ref(t, CallSite::get(t)?.target, args.obj(1));
    // Makes the store volatile, and pairs with the compiler's check of the target when it installs code.
    fence(Ordering::SeqCst);
    vm().compiler().inspect(|compiler| compiler.call_site_changed(t, site));
    Ok(())
}
