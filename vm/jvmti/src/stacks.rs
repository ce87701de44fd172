//! Functions that read a thread's frames, and their local variables.

use parking_lot::Mutex;
use roya_classfile::{BasicType, FieldType};
use roya_jdk::threads::handshake;
use roya_jni::JObject;
use roya_runtime::continuations::VirtualThread;
use roya_runtime::frames::{Activation, Frame, Frames};
use roya_runtime::{ClassRef, Global, Local, Method, MethodId, Thread, Value, obj_from_bits};

use crate::call::{Error, Out, Outcome, functions, reference, running};
use crate::capabilities as can;
use crate::environment::Environment;
use crate::methods::identity;
use crate::threads;

/// Runs `look` on a thread's frames while it is stopped, with the thread whose stack they are on. Without one they are
/// copies of frozen frames. A thread that has not begun to run has none.
fn stopped<R: Send>(
    t: &Thread,
    thread: Local,
    look: impl Fn(Frames, Option<&Thread>) -> Outcome<R> + Sync,
) -> Outcome<R> {
    let result = Mutex::new(None);
    let Some(thread) = VirtualThread::of(thread) else {
        handshake(thread, |target| *result.lock() = Some(look(target.own_frames(), Some(target))));
        return result.into_inner().unwrap_or(Err(Error::NoMoreFrames));
    };
    let if_mounted_on = |carrier: &Thread| {
        thread.is_on(carrier).then(|| look(carrier.frames_until(carrier.virtual_thread_entry()), Some(carrier)))
    };
    thread.carrier(t).inspect(|&carrier| handshake(carrier, |carrier| *result.lock() = if_mounted_on(carrier)));
    result.into_inner().unwrap_or_else(|| {
        roya_runtime::heap::safepoint("VirtualThreadFrames", |stopped| {
            let mounted = stopped.threads().filter_map(Thread::of_control).find_map(if_mounted_on);
            mounted.unwrap_or_else(|| look(thread.frozen_stack().frames(), None))
        })
    })
}

/// The height above the stack's bottom of the activation at `depth`, which must have code.
pub fn height_of(t: &Thread, thread: Local, depth: usize) -> Outcome<usize> {
    stopped(t, thread, |frames, _| {
        let mut activations = frames.activations();
        activations.nth(depth).ok_or(Error::NoMoreFrames)?.method.code().ok_or(Error::OpaqueFrame)?;
        Ok(1 + activations.count())
    })
}

pub fn depth(depth: i32) -> Outcome<usize> {
    usize::try_from(depth).map_err(|_| Error::IllegalArgument)
}

/// A `jvmtiFrameInfo`.
#[repr(C)]
pub struct FrameInfo(MethodId, i64);

/// Only while the frame is stopped: once it has returned, its class may be unloaded.
fn describe(frame: Activation) -> FrameInfo {
    FrameInfo(MethodId::of(identity(frame.method)), if frame.method.is_native() { -1 } else { frame.bci.into() })
}

/// At most `most` activations. A negative `start` counts from the oldest.
fn trace(frames: Frames, start: i32, most: usize) -> Outcome<Vec<FrameInfo>> {
    let skipped = depth(if start < 0 { start + frames.clone().activations().count() as i32 } else { start })?;
    let mut rest = frames.activations().skip(skipped).peekable();
    if skipped > 0 && rest.peek().is_none() {
        return Err(Error::IllegalArgument);
    }
    Ok(rest.take(most).map(describe).collect())
}

enum Variable {
    /// With its declared class, if it is a reference and that is known without loading anything.
    Interpreted(*mut u64, Option<ClassRef>),
    /// In a compiled or a frozen frame.
    ReadOnly(u64),
}

/// A local of the activation at `depth`. The class file must say that it is in scope and of this kind, unless it is
/// the receiver.
fn variable(frames: Frames, is_copy: bool, mut depth: usize, slot: Option<i32>, kind: BasicType) -> Outcome<Variable> {
    let Activation { method, bci } = frames.clone().activations().nth(depth).ok_or(Error::NoMoreFrames)?;
    let slot = slot.or((!method.is_static()).then_some(0)).ok_or(Error::InvalidSlot)?;
    let code = method.code().ok_or(Error::OpaqueFrame)?;
    let is_in_scope = |start: u16, length: u16| (u32::from(start)..u32::from(start) + u32::from(length)).contains(&bci);
    let declared =
        code.local_variables().find(|local| i32::from(local.slot) == slot && is_in_scope(local.start, local.length));
    let descriptor = declared.map(|local| FieldType(code.pool.utf8(local.descriptor_index)));
    let class = descriptor.and_then(|descriptor| method.holder().loader.peek(descriptor.class_name()?));
    let declared = descriptor.map(|descriptor| descriptor.basic().computational());
    let declared =
        declared.or((slot == 0 && !method.is_static()).then_some(BasicType::Reference)).ok_or(Error::InvalidSlot)?;
    (declared == kind).then_some(()).ok_or(Error::TypeMismatch)?;
    for frame in frames {
        match frame {
            Frame::Interpreted(frame) if depth == 0 && Method::of(frame.method()) == method => {
                let local = frame.local(slot as usize);
                return Ok(if is_copy {
                    // SAFETY: the frame has this local.
                    Variable::ReadOnly(unsafe { local.read() })
                } else {
                    Variable::Interpreted(local, class)
                });
            }
            Frame::Compiled(frame, callee) => {
                let Some(scope) = frame.scopes().nth(depth) else {
                    depth -= frame.scopes().count();
                    continue;
                };
                let value =
                    scope.decode().locals.get(slot as usize).copied().filter(|&value| value != roya_code::Value::Dead);
                // SAFETY: the value is from this frame's safepoint.
                let bits = value.and_then(|value| unsafe { frame.read(value, |register| callee.saved(register)) });
                return bits.map(Variable::ReadOnly).ok_or(Error::OpaqueFrame);
            }
            _ => depth = depth.checked_sub(1).ok_or(Error::OpaqueFrame)?,
        }
    }
    Err(Error::NoMoreFrames)
}

/// Where a variable is: the thread, the frame's depth, and the slot or else `None` for the receiver.
struct Place(&'static Environment, JObject, i32, Option<i32>);

impl Place {
    fn access<R: Send>(
        &self,
        t: &Thread,
        kind: BasicType,
        access: impl Fn(Variable) -> Outcome<R> + Sync,
    ) -> Outcome<R> {
        let Place(env, thread, frame, slot) = *self;
        env.require(can::LOCAL_VARIABLES)?;
        stopped(t, threads::alive(t, thread)?, |frames, carrier| {
            carrier.inspect(|carrier| carrier.frames_changed());
            access(variable(frames, carrier.is_none(), depth(frame)?, slot, kind)?)
        })
    }

    fn read<R: Send>(&self, t: &Thread, kind: BasicType, convert: impl Fn(u64) -> R + Sync) -> Outcome<R> {
        self.access(t, kind, |variable| match variable {
            // SAFETY: the frame is stopped, and has this local.
            Variable::Interpreted(local, _) => Ok(convert(unsafe { local.read() })),
            Variable::ReadOnly(bits) => Ok(convert(bits)),
        })
    }

    fn write(&self, t: &Thread, kind: BasicType, value: Value) -> Outcome {
        self.access(t, kind, |variable| {
            let Variable::Interpreted(local, class) = variable else { return Err(Error::OpaqueFrame) };
            if class.is_some_and(|class| value.obj().is_some_and(|object| !object.is_instance_of(class))) {
                return Err(Error::TypeMismatch);
            }
            // SAFETY: the frame is stopped, and has a local of this kind there.
            unsafe { local.write(value.bits()) };
            Ok(())
        })
    }

    fn read_object(&self, result: &Out<JObject>) -> Outcome {
        result.set(reference(|t| {
            let object = self.read(t, BasicType::Reference, |bits| obj_from_bits(bits).map(Global::of))?;
            Ok(object.map(|object| t.local(object.local().raw())))
        })?)
    }
}

macro_rules! primitive_locals {
    ($($get:ident $set:ident $type:ty, $kind:ident, $from_bits:expr;)*) => {functions! {$(
        fn $get(env, thread: JObject, depth: i32, slot: i32, result: Out<$type>) {
            result.set(running(|t| Place(env, thread, depth, Some(slot)).read(t, BasicType::$kind, $from_bits))?)
        }

        fn $set(env, thread: JObject, depth: i32, slot: i32, value: $type) {
            running(|t| Place(env, thread, depth, Some(slot)).write(t, BasicType::$kind, value.into()))
        }
    )*}};
}

primitive_locals! {
    local_int set_local_int i32, Int, |bits| bits as i32;
    local_long set_local_long i64, Long, |bits| bits as i64;
    local_float set_local_float f32, Float, |bits| f32::from_bits(bits as u32);
    local_double set_local_double f64, Double, f64::from_bits;
}

functions! {
    fn local_object(env, thread: JObject, depth: i32, slot: i32, result: Out<JObject>) {
        Place(env, thread, depth, Some(slot)).read_object(&result)
    }

    fn local_instance(env, thread: JObject, depth: i32, result: Out<JObject>) {
        Place(env, thread, depth, None).read_object(&result)
    }

    fn set_local_object(env, thread: JObject, depth: i32, slot: i32, value: JObject) {
        running(|t| Place(env, thread, depth, Some(slot)).write(t, BasicType::Reference, value.resolve(t).into()))
    }

    fn frame_count(_, thread: JObject, result: Out<i32>) {
        let count = running(|t| Ok(stopped(t, threads::alive(t, thread)?, |frames, _| Ok(frames.activations().count()))))?;
        result.set(count.unwrap_or(0) as i32)
    }

    fn frame_location(_, thread: JObject, frame: i32, method: Out<MethodId>, location: Out<i64>) {
        let frame = depth(frame)?;
        let find = |frames: Frames, _: Option<&Thread>| frames.activations().nth(frame).map(describe).ok_or(Error::NoMoreFrames);
        let FrameInfo(found, bci) = running(|t| stopped(t, threads::alive(t, thread)?, find))?;
        method.set(found).and(location.set(bci))
    }

    fn stack_trace(_, thread: JObject, start: i32, most: i32, frames: Out<FrameInfo>, count: Out<i32>) {
        let most = depth(most)?;
        let found = match running(|t| stopped(t, threads::alive(t, thread)?, |frames, _| trace(frames, start, most))) {
            Err(Error::NoMoreFrames) if start == 0 => Vec::new(),
            Err(Error::NoMoreFrames) => return Err(Error::IllegalArgument),
            found => found?,
        };
        count.set(found.len() as i32)?;
        found.into_iter().enumerate().try_for_each(|(index, frame)| frames.at(index).set(frame))
    }
}
