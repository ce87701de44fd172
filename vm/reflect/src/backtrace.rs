//! Stack traces. A throwable records only methods and bcis; names and lines are looked up if it is asked for them.

use roya_classfile::{BasicType, describe_null_pointer};
use roya_runtime::frames::Activation;
use roya_runtime::link::Linker;
use roya_runtime::{Args, Local, Method, MethodRef, Release, Res, Thread, known, release, strings, vm};
use smallvec::SmallVec;

use crate::binding::object_array;
use crate::classes::class_name;
use crate::stack_walker;

layout!(Element = "java/lang/StackTraceElement" {
    holder = "declaringClassObject", holder_name = "declaringClass", loader_name = "classLoaderName",
    module_name = "moduleName", module_version = "moduleVersion", method_name = "methodName", file_name = "fileName",
    line = "lineNumber",
});
layout!(LoaderObject = "java/lang/ClassLoader" { name = "name" });

const NO_LINE: i32 = -1;
const NATIVE_LINE: i32 = -2;
/// Marks the first entry of a backtrace if the exception came from a hidden frame above it.
const UNDER_HIDDEN: i64 = 1 << 31;

natives! {
    b"fillInStackTrace" => |t, args| {
        // With no room for a trace, the exception goes without one.
        if fill_in(t, args.this()).is_err() {
            t.clear_exception();
        }
        Ok(args.this())
    },
    b"initStackTraceElements" => |t, args| {
        let (elements, given) = (args.non_null(t, 0)?, args.non_null(t, 1)?);
        let entries = entries_of(t, if release() >= Release::Jdk21 { Some(given) } else { backtrace_of(t, given) });
        for (index, &entry) in entries.iter().enumerate().take(elements.length()) {
            t.scope(|| describe(t, t.non_null(elements.element(t, index))?, unpack(entry)))?;
        }
        Ok(())
    },
    b"initStackTraceElement" => |t, args| {
        describe(t, args.non_null(t, 0)?, stack_walker::activation_of(t, args.non_null(t, 1)?)?)
    },
    b"getExtendedNPEMessage" => null_pointer_message,
}

/// Stores a `long[]` of entries. If they name classes that can be unloaded, an `Object[]` holds it and their mirrors.
fn fill_in(t: &Thread, throwable: Local) -> Res<()> {
    let fields = &known().fields;
    throwable.set_ref(t, fields.throwable_backtrace, None);
    throwable.set(fields.throwable_depth, 0i32);
    let is_own = |activation: &Activation, name: &[u8]| {
        activation.method.name() == name && throwable.is_instance_of(activation.method.holder())
    };
    let mut activations = t
        .activations()
        .skip_while(|it| is_own(it, b"fillInStackTrace"))
        .skip_while(|it| is_own(it, b"<init>"))
        .peekable();
    let mut mark = if activations.peek().is_some_and(|top| !top.is_shown()) { UNDER_HIDDEN } else { 0 };
    let mut entries = SmallVec::<[i64; 128]>::new();
    let mut parts = SmallVec::<[Option<Local>; 8]>::from_slice(&[None]);
    let mut kept = SmallVec::<[_; 8]>::new();
    for Activation { method, bci } in activations.filter(Activation::is_shown).take(roya_runtime::frames::trace_depth())
    {
        entries.push(i64::from(method.address()) << 32 | i64::from(bci) | std::mem::take(&mut mark));
        let holder = method.holder();
        if let Some(space) =
            holder.space.unloadable_slots().map(|slots| slots.address()).filter(|space| !kept.contains(space))
        {
            kept.push(space);
            parts.push(Some(holder.mirror()));
        }
    }
    let mut backtrace = t.new_array_from(BasicType::Long, &entries)?;
    if !kept.is_empty() {
        parts[0] = Some(backtrace);
        backtrace = object_array(t, &parts)?;
    }
    throwable.set_ref(t, fields.throwable_backtrace, Some(backtrace));
    throwable.set(fields.throwable_depth, entries.len() as i32);
    Ok(())
}

fn backtrace_of(t: &Thread, throwable: Local) -> Option<Local> {
    throwable.get_ref(t, known().fields.throwable_backtrace)
}

/// The entries, whose classes the backtrace keeps loaded.
fn entries_of(t: &Thread, backtrace: Option<Local>) -> Vec<i64> {
    let entries = backtrace.and_then(|it| if it.class().name == b"[J" { Some(it) } else { it.element(t, 0) });
    entries.map(Local::to_vec).unwrap_or_default()
}

fn unpack(entry: i64) -> Activation {
    // SAFETY: a backtrace keeps the classes of its methods loaded.
    Activation { method: unsafe { Method::at((entry >> 32) as u32) }, bci: (entry & !UNDER_HIDDEN) as u32 }
}

fn method_name(t: &Thread, method: MethodRef) -> Res<Option<Local>> {
    match method.info() {
        Some(info) => Linker::of(Some(t), method).text(info.name_index),
        None => strings::intern_mutf8(t, method.name()).map(Some),
    }
}

fn describe(t: &Thread, element: Local, Activation { method, bci }: Activation) -> Res<()> {
    let (layout, holder) = (Element::get(t)?, method.holder());
    element.set_ref(t, layout.holder, Some(holder.mirror()));
    element.set_ref(t, layout.holder_name, Some(class_name(t, holder)?));
    element.set_ref(t, layout.method_name, method_name(t, method)?);
    if let Some(&[high, low]) = holder.attributes().and_then(|attributes| attributes.find(b"SourceFile")) {
        element.set_ref(t, layout.file_name, Linker::new(t, holder).text(u16::from_be_bytes([high, low]))?);
    }
    element.set_ref(
        t,
        layout.module_name,
        holder.module.object().and_then(|it| it.get_ref(t, known().fields.module_name)),
    );
    element.set_ref(t, layout.module_version, holder.module.version_string(t, holder.loader)?);
    if let Some(loader) = holder.loader.object() {
        element.set_ref(t, layout.loader_name, loader.get_ref(t, LoaderObject::get(t)?.name));
    }
    let line = method.code().map_or(NATIVE_LINE, |code| code.line_number(bci).map_or(NO_LINE, i32::from));
    element.set(layout.line, line);
    Ok(())
}

/// A `StackTraceElement[]` of the activations that are not hidden. The caller keeps their classes loaded.
pub fn stack_trace_of(t: &Thread, activations: &[Activation]) -> Res<Local> {
    let class = Element::get(t)?.class;
    t.collect_array(class, activations.iter().filter(|it| it.is_shown()).collect::<Vec<_>>(), |&activation| {
        let element = t.new_instance(class)?;
        describe(t, element, activation).map(|()| Some(element))
    })
}

fn null_pointer_message(t: &Thread, args: Args) -> Res<Option<Local>> {
    let is_enabled = vm().options.runtime.show_code_details_in_exception_messages;
    let top = entries_of(t, backtrace_of(t, args.this()))
        .first()
        .filter(|&entry| is_enabled && entry & UNDER_HIDDEN == 0)
        .copied();
    let message = top.map(unpack).and_then(|top| describe_null_pointer(&top.method.info()?, top.bci));
    message.map(|message| strings::new(t, &message)).transpose()
}
