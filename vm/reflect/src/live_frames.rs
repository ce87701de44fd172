//! The locals, operands and monitors of the current thread's frames, for the JDK's `LiveStackFrame`.

use roya_classfile::{ControlFlow, Liveness, ReferenceMaps};
use roya_runtime::frames::{Frame, InterpretedFrame};
use roya_runtime::{Local, Method, Res, Thread, Value, known, obj_from_bits};

use crate::binding::object_array;

layout!(LiveFrame = "java/lang/LiveStackFrameInfo" {
    monitors = "monitors",
    locals = "locals",
    operands = "operands",
    mode = "mode",
});

const INTERPRETED: i32 = 1;
const COMPILED: i32 = 2;

/// What one activation holds. A slot is a reference, or else its 64 bits; what the compiler has removed is null.
#[derive(Default)]
pub(crate) struct Contents {
    mode: i32,
    locals: Vec<Value>,
    operands: Vec<Value>,
    monitors: Vec<Option<Local>>,
}

fn slot(t: &Thread, bits: u64, is_reference: bool) -> Value {
    if is_reference { obj_from_bits(bits).map(|object| t.local(object)).into() } else { Value::Long(bits as i64) }
}

/// One for each activation, newest first.
pub(crate) fn capture(t: &Thread) -> Vec<Contents> {
    let mut all = Vec::new();
    for frame in t.frames() {
        match frame {
            Frame::Native(_) => all.push(Contents::default()),
            Frame::Interpreted(frame) => all.push(interpreted(t, frame)),
            Frame::Compiled(frame, callee) => {
                let mut references = Vec::new();
                frame.safepoint.references(|place| references.push(place));
                let read = |&place: &roya_code::Value| {
                    // SAFETY: the place is from this frame's safepoint, and the frame is this thread's own.
                    let bits = unsafe { frame.read(place, |register| callee.saved(register)) };
                    let is_reference = matches!(place, roya_code::Value::Root(_)) || references.contains(&place);
                    bits.map_or(Value::NULL, |bits| slot(t, bits, is_reference))
                };
                all.extend(frame.scopes().map(|scope| {
                    let scope = scope.decode();
                    let [mut locals, operands] =
                        [scope.locals, scope.stack].map(|all| all.iter().map(read).collect::<Vec<_>>());
                    // SAFETY: a frame keeps the classes of its methods loaded.
                    let code = unsafe { Method::at(scope.method) }.code();
                    locals.resize(code.map_or(0, |code| code.max_locals.into()), Value::Long(0));
                    Contents { mode: COMPILED, locals, operands, monitors: Vec::new() }
                }));
            }
        }
    }
    for (depth, monitor) in t.held_monitors().into_iter().rev() {
        all[depth].monitors.push(Some(t.local(monitor)));
    }
    all
}

fn interpreted(t: &Thread, frame: InterpretedFrame) -> Contents {
    let method = Method::of(frame.method());
    let code = method.code().expect("a method with code");
    let (locals, flow) = (usize::from(code.max_locals), ControlFlow::new(&code));
    // The interpreter does not clear a new frame, so a local that has yet to be set must not be read.
    let mut is_set = Liveness::new(&code, &flow).live_at(&code, &flow, frame.bci());
    let written = code.instructions().take_while(|it| it.bci < frame.bci()).flat_map(|it| it.locals_written());
    written.chain(0..method.block.arg_slots.into()).for_each(|index| is_set.set(index, true));
    // SAFETY: only the frame's locals and the operands that it has are read.
    let bits =
        |index| unsafe { (if index < locals { frame.local(index) } else { frame.stack(index - locals) }).read() };
    let maps = method.info().and_then(|info| ReferenceMaps::new(&info)).expect("a method with code");
    let map = maps.at(frame.bci(), |index| bits(index) as u32).expect("a frame is at a reachable instruction");
    let local = |index| match map.local_refs().contains(index) {
        false if !is_set.contains(index) => Value::Long(0),
        is_reference => slot(t, bits(index), is_reference),
    };
    let operands = 0..frame.stack_depth().min(map.depth());
    Contents {
        mode: INTERPRETED,
        locals: (0..locals).map(local).collect(),
        operands: operands.map(|index| slot(t, bits(locals + index), map.stack_refs().contains(index))).collect(),
        monitors: Vec::new(),
    }
}

impl Contents {
    pub(crate) fn store(&self, t: &Thread, frame: Local) -> Res<()> {
        let layout = LiveFrame::get(t)?;
        let wrap = |&value: &Value| match value {
            Value::Ref(object) => Ok(object),
            bits => {
                let descriptor = "(J)Ljava/lang/LiveStackFrame$PrimitiveSlot;";
                t.invoke_static(layout.class, "asPrimitive", descriptor, &[bits]).map(Value::obj)
            }
        };
        frame.set_ref(t, layout.locals, Some(t.collect_array(known().object, &self.locals, wrap)?));
        frame.set_ref(t, layout.operands, Some(t.collect_array(known().object, &self.operands, wrap)?));
        frame.set_ref(t, layout.monitors, Some(object_array(t, &self.monitors)?));
        frame.set(layout.mode, self.mode);
        Ok(())
    }
}
