//! The accessors behind `Method`, `Constructor` and `Field` from JDK 21 on.
//!
//! The JDK's own go through a method handle, which is costly to make and, unless the member is a constant, slow to
//! call. Here a method's first calls are native, and later ones run in a small generated class, as do all uses of a
//! field. That class takes arguments of exactly the right types. It passes the rest, with every error, to the JDK's
//! accessor, which it makes on demand.

mod calls;
mod fields;
mod shell;

use roya_abi::MethodFlags;
use roya_classfile::Access;
use roya_runtime::link::{Linker, signature_polymorphic};
use roya_runtime::{Args, Local, MethodRef, Release, Res, Thread, Value, known, native, release, vm};

use crate::members::{field_of, method_of};

layout!(MethodLinks = "java/lang/reflect/Method" { root = "root", count = "vmCalls", accessor = "methodAccessor" });
layout!(ConstructorLinks = "java/lang/reflect/Constructor" {
    root = "root", count = "vmCalls", accessor = "constructorAccessor",
});
layout!(FieldLinks = "java/lang/reflect/Field" {
    root = "root", accessor = "fieldAccessor", overriding_accessor = "overrideFieldAccessor",
});

/// Most members never reach this many, and so need no class.
const NATIVE_CALLS: i32 = 30;

/// Takes over the calls by which a member gets its accessor. It asks again at each use, until one has been stored.
pub fn supply_accessors(t: &Thread) -> Res<()> {
    // These properties choose among the JDK's accessors.
    if release() < Release::Jdk21 || vm().options.properties.iter().any(|(name, _)| name.starts_with("jdk.reflect.use"))
    {
        return Ok(());
    }
    let linker = |class| t.boot_class(class).map(|class| Linker::new(t, class));
    linker("java/lang/reflect/Method")?.intercept(b"acquireMethodAccessor", native(for_method))?;
    linker("java/lang/reflect/Constructor")?.intercept(b"acquireConstructorAccessor", native(for_constructor))?;
    let field = linker("java/lang/reflect/Field")?;
    field.intercept(b"acquireFieldAccessor", native(|t, args| for_field(t, args.this(), false)))?;
    field.intercept(b"acquireOverrideFieldAccessor", native(|t, args| for_field(t, args.this(), true)))
}

fn for_method(t: &Thread, args: Args) -> Res<Value> {
    let (links, method) = (MethodLinks::get(t)?, method_of(t, args.this())?);
    if method.has(MethodFlags::CALLER_SENSITIVE)
        || signature_polymorphic(method.holder(), method.name(), method.descriptor()).is_some()
    {
        return leave_to_jdk(t, args);
    }
    let native = ["jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor", "(Ljava/lang/reflect/Method;)V"];
    for_call(t, args.this(), method, [links.root, links.count, links.accessor], native)
}

fn for_constructor(t: &Thread, args: Args) -> Res<Value> {
    let (links, constructor) = (ConstructorLinks::get(t)?, method_of(t, args.this())?);
    let class = constructor.holder();
    // The JDK's code is what refuses these.
    if class.modifiers().intersects(Access::ABSTRACT | Access::ENUM) || class == known().class {
        return leave_to_jdk(t, args);
    }
    let native =
        ["jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor", "(Ljava/lang/reflect/Constructor;)V"];
    for_call(t, args.this(), constructor, [links.root, links.count, links.accessor], native)
}

fn leave_to_jdk(t: &Thread, args: Args) -> Res<Value> {
    t.call(args.method.stands_for(), &[args.this().into()])
}

fn for_call(
    t: &Thread,
    member: Local,
    method: MethodRef,
    [root, count, accessor]: [u32; 3],
    [native_accessor, constructor]: [&str; 2],
) -> Res<Value> {
    let root = member.get_ref(t, root).unwrap_or(member);
    let calls = root.get::<i32>(count);
    // A native frame would pin a virtual thread to its carrier.
    if calls < NATIVE_CALLS && t.continuations().next().is_none() {
        // A lost update only delays the move.
        root.set(count, calls + 1);
        return t.construct(t.boot_class(native_accessor)?, constructor, &[member.into()]).map(Value::from);
    }
    root.set(count, NATIVE_CALLS);
    share(t, [member, root], accessor, || calls::accessor(t, root, method))
}

fn for_field(t: &Thread, member: Local, overrides: bool) -> Res<Value> {
    let (links, field) = (FieldLinks::get(t)?, field_of(t, member)?);
    let root = member.get_ref(t, links.root).unwrap_or(member);
    let is_read_only = field.is_final() && (!overrides || field.is_trusted_final());
    let make = || fields::accessor(t, root, field, is_read_only);
    field.holder().initialize(t)?;
    // An accessor does not wait for the initialiser, so the thread that is running that keeps this one to itself.
    if field.is_static() && !field.holder().is_initialized() {
        return make().map(Value::from);
    }
    share(t, [member, root], if overrides { links.overriding_accessor } else { links.accessor }, make)
}

/// Gives a member the accessor of the root that it is a copy of, which gets one first if need be.
fn share(t: &Thread, [member, root]: [Local; 2], offset: u32, make: impl FnOnce() -> Res<Local>) -> Res<Value> {
    let accessor = root.get_ref(t, offset).map_or_else(make, Ok)?;
    root.set_ref(t, offset, Some(accessor));
    member.set_ref(t, offset, Some(accessor));
    Ok(accessor.into())
}
