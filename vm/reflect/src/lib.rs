//! The JDK's native methods about classes and code: `Class`, loaders and modules, core reflection, `MemberName`s,
//! and everything that looks at the Java stack.
//!
//! They are bound straight to Rust, so the JDK's C wrappers and the `JVM_*` functions behind those are not used.
//! This crate does not know JNI, threads or how the JDK boots.

#[macro_use]
mod binding;

mod accessors;
mod arrays;
mod backtrace;
mod callers;
mod classes;
mod constant_pool;
mod conversion;
mod invocation;
mod live_frames;
mod loading;
mod locals;
mod member_names;
mod members;
mod modules;
mod nesting;
mod stack_walker;

pub use accessors::supply_accessors;
pub use backtrace::stack_trace_of;
pub use locals::reference as local_reference;
pub use members::{field_of, method_of, reflect_field, reflect_method};
use roya_abi::NativeEntry;
use roya_runtime::MethodRef;

/// The body of a native method of the boot loader, if it is one of this crate's.
pub fn native(method: MethodRef) -> Option<NativeEntry> {
    let (holder, name) = (method.holder(), method.name());
    match holder.loader.is_boot().then_some(holder.name)? {
        b"java/lang/Class" => classes::natives(name)
            .or_else(|| nesting::natives(name))
            .or_else(|| members::natives(name))
            .or_else(|| loading::natives(name)),
        b"java/lang/ClassLoader" => loading::natives(name),
        b"java/lang/Module" | b"jdk/internal/loader/BootLoader" => modules::natives(name),
        b"java/lang/Throwable" | b"java/lang/NullPointerException" | b"java/lang/StackTraceElement" => {
            backtrace::natives(name)
        }
        b"java/lang/StackFrameInfo"
        | b"java/lang/StackStreamFactory"
        | b"java/lang/StackStreamFactory$AbstractStackWalker" => stack_walker::natives(name),
        b"java/lang/SecurityManager"
        | b"java/security/AccessController"
        | b"jdk/internal/misc/VM"
        | b"jdk/internal/reflect/Reflection" => callers::natives(name),
        b"java/lang/invoke/MethodHandleNatives" => member_names::natives(name),
        b"java/lang/invoke/MethodHandle" => invocation::natives(name),
        b"java/lang/reflect/Array" => arrays::natives(name),
        b"java/lang/reflect/Executable" | b"java/lang/reflect/Field" => members::natives(name),
        b"jdk/internal/reflect/ConstantPool" => constant_pool::natives(name),
        b"jdk/internal/reflect/DirectMethodHandleAccessor$NativeAccessor"
        | b"jdk/internal/reflect/DirectConstructorHandleAccessor$NativeAccessor"
        | b"jdk/internal/reflect/NativeMethodAccessorImpl"
        | b"jdk/internal/reflect/NativeConstructorAccessorImpl" => invocation::natives(name),
        _ => None,
    }
}
