//! Replacing a compiled frame by the interpreted frames that it stands for.
//!
//! All that can reach a safepoint comes first: allocating virtual objects and taking elided locks. The compiled frame
//! stays walkable meanwhile, so its values are read only afterwards.

use roya_abi::ThreadBlock;
use roya_classfile::{BasicType, Instruction, MethodDescriptor};
use roya_code::{CompiledFrame, Register, Resume, Scope, ScopeState, Value, VirtualObject, Width};
use roya_gc::Obj;
use roya_interpreter::Resume as Continuation;
use roya_runtime::frames::{Callee, Frame};
use roya_runtime::{ClassRef, Local, Res, Thread, obj_from_bits, vm};

use crate::{class_at, method_at, policy, report};

const RESULT_REGISTER: Register = Register(0);

/// What the interpreter will do first, with its object where a collection finds it.
enum Pending {
    Execute,
    ReturnBits(u64, BasicType),
    ReturnObject(Local),
    Throw(Local),
    /// The exception is the top of the innermost stack, and may be virtual.
    ThrowTop,
}

pub(crate) extern "C" fn deoptimize(thread: &ThreadBlock, threw: bool) {
    let t = Thread::of(thread);
    let Some(Frame::Compiled(frame, callee)) = t.frames().next() else { unreachable!("compiled code called the stub") };
    let state = frame.safepoint.state();
    let mut scopes: Vec<ScopeState> = frame.scopes().map(Scope::decode).collect();
    scopes.reverse();
    let speculation = state.speculation.filter(|_| !frame.redirected);
    report::deoptimizing(&frame, speculation);
    if let Some(speculation) = speculation {
        policy::trapped(&frame, speculation);
    }
    t.scope(|| {
        let mut source = Source { t, frame, callee, objects: Vec::new() };
        let pending = source.pending(state.resume, threw, scopes.last().expect("a safepoint has a scope"));
        match source.materialize(&state.objects) {
            Ok(()) => source.rebuild(&scopes, pending),
            Err(thrown) => source.abandon(&scopes, t.catch(thrown)),
        }
    });
}

/// The compiled frame, with the objects that have been made for its virtual ones.
struct Source<'t> {
    t: &'t Thread,
    frame: CompiledFrame,
    callee: Callee,
    objects: Vec<Local>,
}

fn address(object: Local) -> u64 {
    object.raw().address() as u64
}

impl Source<'_> {
    /// Good until the next safepoint, if it is a reference.
    fn bits(&self, value: Value) -> u64 {
        if let Value::Virtual(index) = value {
            return address(self.objects[index as usize]);
        }
        // SAFETY: the value is from this frame's state, and the deoptimisation stubs save every register.
        unsafe { self.frame.read(value, |register| self.callee.saved(register)) }
            .expect("only virtual objects have no bits")
    }

    fn object(&self, value: Value) -> Option<Obj> {
        obj_from_bits(self.bits(value))
    }

    fn pending(&self, resume: Resume, threw: bool, innermost: &ScopeState) -> Pending {
        let local = |bits| obj_from_bits(bits).map(|object| self.t.local(object));
        let result = self.bits(Value::Register(RESULT_REGISTER));
        if threw {
            // Stubs keep the result register for their caller, and use the thread's scratch word.
            let bits = if resume == Resume::AfterCall { result } else { self.t.block.extra_args[0].get() };
            return Pending::Throw(local(bits).expect("an exception is not null"));
        }
        match resume {
            Resume::AfterCall => match result_type(innermost) {
                basic if basic.is_reference() => {
                    local(result).map_or(Pending::ReturnBits(0, basic), Pending::ReturnObject)
                }
                basic => Pending::ReturnBits(result, basic),
            },
            Resume::Execute => Pending::Execute,
            Resume::Throw => Pending::ThrowTop,
        }
    }

    /// Allocates all the objects before filling any, since they may refer to each other.
    fn materialize(&mut self, virtuals: &[VirtualObject]) -> Res<()> {
        let mut fresh = Vec::new();
        for object in virtuals {
            let class = class_at(object.hub);
            let boxed = || object.fields.first().map_or(0, |field| self.bits(field.value));
            let cached = object.cached_box.then(|| cached_box(self.t, class, boxed())).flatten();
            let made = match (cached, object.length) {
                (Some(cached), _) => cached,
                (None, Some(length)) => self.t.new_array(class, length as usize)?,
                (None, None) => self.t.new_instance(class)?,
            };
            fresh.extend(cached.is_none().then_some((made, &object.fields)));
            self.objects.push(made);
        }
        for (object, fields) in fresh {
            for field in fields {
                let (offset, bits) = (field.offset, self.bits(field.value));
                match field.width {
                    Width::Bits8 => object.set(offset, bits as u8),
                    Width::Bits16 => object.set(offset, bits as u16),
                    Width::Bits32 => object.set(offset, bits as u32),
                    Width::Bits64 => object.set(offset, bits),
                    Width::Reference => {
                        vm().heap.store(&self.t.block.mutator, object.raw(), offset as usize, obj_from_bits(bits))
                    }
                }
            }
        }
        Ok(())
    }

    fn locked(&self, value: Value) -> Obj {
        self.object(value).expect("a locked object is not null")
    }

    fn rebuild(&self, scopes: &[ScopeState], pending: Pending) {
        let t = self.t;
        for lock in scopes.iter().flat_map(|scope| &scope.locks).filter(|lock| lock.elided) {
            t.lock(t.local(self.locked(lock.object)));
        }
        let mut image = vm().stubs().image(self.frame.fp());
        let all_bits = |values: &[Value]| values.iter().map(|&value| self.bits(value)).collect::<Vec<u64>>();
        let mut top = None;
        for scope in scopes {
            let method = method_at(scope.method);
            method.prepare();
            let lock_base = t.block.lock_count.get();
            scope.locks.iter().for_each(|lock| t.push_frame_lock(self.locked(lock.object)));
            let (locals, stack) = (all_bits(&scope.locals), all_bits(&scope.stack));
            image.frame(&method.block, scope.bci, lock_base, &locals, &stack);
            top = stack.last().copied();
        }
        let continuation = match pending {
            Pending::Execute => Continuation::Execute,
            Pending::ReturnBits(bits, basic) => Continuation::Return { bits, slots: basic.slots() as u8 },
            Pending::ReturnObject(object) => Continuation::Return { bits: address(object), slots: 1 },
            Pending::Throw(exception) => Continuation::Throw(address(exception)),
            Pending::ThrowTop => Continuation::Throw(top.expect("the exception is on the stack")),
        };
        image.finish(&t.block, continuation);
    }

    /// With no room for the virtual objects, no handler can run: the frame unlocks and throws to its caller.
    fn abandon(&self, scopes: &[ScopeState], error: Local) {
        for lock in scopes.iter().flat_map(|scope| &scope.locks).rev().filter(|lock| !lock.elided) {
            self.t.unlock(self.t.local(self.locked(lock.object))).expect("the frame holds the lock");
        }
        vm().stubs().image(self.frame.fp()).finish(&self.t.block, Continuation::Throw(address(error)));
    }
}

/// The type that the call in progress in `scope` returns.
fn result_type(scope: &ScopeState) -> BasicType {
    let code = method_at(scope.method).code().expect("a compiled method has bytecode");
    let call = Instruction::at(code.bytecode, scope.bci).expect("a scope stands at an instruction");
    MethodDescriptor(code.pool.descriptor(call.index)).return_type().basic()
}

/// The shared object that `class.valueOf` returns for these bits, if there is one.
fn cached_box(t: &Thread, class: ClassRef, bits: u64) -> Option<Local> {
    let simple_name = class.name.strip_prefix(b"java/lang/")?;
    let index = match simple_name {
        b"Character" => i64::from(bits as u16),
        b"Long" => (bits as i64).checked_add(128)?,
        _ => i64::from(bits as i32) + 128,
    };
    let holder = class.loader.find_loaded(&[class.name, b"$", simple_name, b"Cache"].concat())?;
    let cache = holder.mirror().get_ref(t, holder.field_named("cache")?.offset)?;
    cache.element(t, usize::try_from(index).ok().filter(|&index| index < cache.length())?)
}
