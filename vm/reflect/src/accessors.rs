//! Reflective calls from JDK 21 on, which start out as native calls and move to method handles once they are frequent.
//!
//! Left alone, the JDK makes a method handle for a member's first call. That generates classes, and costs more than
//! the hundred native calls that most members never reach.

use roya_abi::MethodFlags;
use roya_classfile::Access;
use roya_runtime::link::Linker;
use roya_runtime::{Args, Local, Release, Res, Thread, Value, known, native, release};

use crate::members::method_of;

layout!(MethodCalls = "java/lang/reflect/Method" { root = "root", count = "vmCalls" });
layout!(ConstructorCalls = "java/lang/reflect/Constructor" { root = "root", count = "vmCalls" });

const NATIVE_CALLS: i32 = 100;

/// Takes over the calls by which `Method` and `Constructor` get an accessor. They ask again at each use, until the
/// JDK's own code has answered.
pub fn defer_method_handles(t: &Thread) -> Res<()> {
    if release() >= Release::Jdk21 {
        Linker::new(t, t.boot_class("java/lang/reflect/Method")?)
            .intercept(b"acquireMethodAccessor", native(for_method))?;
        Linker::new(t, t.boot_class("java/lang/reflect/Constructor")?)
            .intercept(b"acquireConstructorAccessor", native(for_constructor))?;
    }
    Ok(())
}

fn for_method(t: &Thread, args: Args) -> Res<Value> {
    let (layout, method) = (MethodCalls::get(t)?, method_of(t, args.this())?);
    let is_plain = !method.has(MethodFlags::CALLER_SENSITIVE);
    let accessor = ["jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor", "(Ljava/lang/reflect/Method;)V"];
    acquire(t, args, is_plain && is_rare(t, args.this(), [layout.root, layout.count]), accessor)
}

fn for_constructor(t: &Thread, args: Args) -> Res<Value> {
    let (layout, class) = (ConstructorCalls::get(t)?, method_of(t, args.this())?.holder());
    // The JDK's code is what refuses these.
    let is_plain = !class.modifiers().intersects(Access::ABSTRACT | Access::ENUM) && class != known().class;
    let accessor =
        ["jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor", "(Ljava/lang/reflect/Constructor;)V"];
    acquire(t, args, is_plain && is_rare(t, args.this(), [layout.root, layout.count]), accessor)
}

/// Counts a call in the object from which the member's copies are made. A lost update only delays the move.
fn is_rare(t: &Thread, member: Local, [root, count]: [u32; 2]) -> bool {
    let root = member.get_ref(t, root).unwrap_or(member);
    let calls = root.get::<i32>(count);
    // A native frame would pin a virtual thread to its carrier.
    let is_rare = calls < NATIVE_CALLS && t.continuations().next().is_none();
    root.set(count, if is_rare { calls + 1 } else { NATIVE_CALLS });
    is_rare
}

fn acquire(t: &Thread, args: Args, natively: bool, [class, constructor]: [&str; 2]) -> Res<Value> {
    let member = [args.this().into()];
    if natively {
        t.construct(t.boot_class(class)?, constructor, &member).map(Value::from)
    } else {
        t.call(args.method.stands_for(), &member)
    }
}
