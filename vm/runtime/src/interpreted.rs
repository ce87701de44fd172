//! What the runtime does for an interpreted frame: resolving, catching, locking and leaving.

use roya_abi::Resolved;

use crate::continuations::Stop;
use crate::exceptions::ILLEGAL_MONITOR_STATE;
use crate::frames::{Frame, InterpretedFrame};
use crate::link::Linker;
use crate::observer::notify;
use crate::{Local, Method, MethodRef, Res, Thread, vm};

impl Method {
    /// Makes the interpreter's code if that has not been done, and returns the interpreter's entry for the method.
    /// Reaches no safepoint.
    pub fn prepare(&self) -> usize {
        let code = self.code().expect("a method with code");
        let arena = &self.holder().space.arena;
        vm().stubs().prepare(&self.block, &code, self.result.letter(), &mut |bytes| arena.words(bytes))
    }

    /// The handler in this method for an exception thrown at `bci`. If a catch type cannot be resolved, that error
    /// is thrown at the handler instead, so the exception comes back too.
    pub fn find_handler(&'static self, t: &Thread, mut bci: u32, mut exception: Local) -> (Option<u32>, Local) {
        let code = self.code().expect("a method with code");
        let linker = Linker::of(Some(t), self);
        let mut rows = code.handlers();
        while let Some(row) = rows.find(|row| row.covers(bci)) {
            match (row.catch_type != 0).then(|| linker.class(row.catch_type)).transpose() {
                Ok(class) if class.is_none_or(|class| exception.is_instance_of(class)) => {
                    return (Some(row.handler.into()), exception);
                }
                Ok(_) => {}
                // Only later rows are tried, so that the search ends.
                Err(thrown) => (exception, bci) = (t.catch(thrown), row.handler.into()),
            }
        }
        (None, exception)
    }
}

impl Thread {
    /// The frame that called into the runtime.
    pub(crate) fn interpreted_caller(&self) -> (InterpretedFrame, MethodRef) {
        match self.frames().next() {
            Some(Frame::Interpreted(frame)) => (frame, Method::of(frame.method())),
            _ => unreachable!("only the interpreter makes this call"),
        }
    }

    pub(crate) fn resolve_instruction(&self) -> Res<u64> {
        let (frame, method) = self.interpreted_caller();
        if let Some(next) = vm().stubs().probe_continuation(&frame) {
            notify(|observer| observer.probe(self, frame));
            return Ok(next);
        }
        let site = Linker::of(Some(self), method).site(method, frame.bci())?;
        site.initializes.map_or(Ok(()), |class| class.initialize(self))?;
        if let Resolved::Call { method, .. } = site.resolved {
            // SAFETY: the site keeps its target loaded.
            unsafe { Method::at(method) }.holder().link(self)?;
        }
        // While a class is being initialised other threads must still be stopped here, unless they cannot get here:
        // they are stopped before they enter any of its static methods.
        let is_guarded = |class| method.is_static() && method.holder() == class;
        let cacheable = site.initializes.is_none_or(|class| class.is_initialized() || is_guarded(class));
        let arena = &method.holder().space.arena;
        Ok(vm().stubs().quicken(&frame, site.resolved, cacheable, &mut |bytes| arena.words(bytes)))
    }

    pub(crate) fn catch_in_frame(&self, exception: Local) -> Res<u64> {
        let (frame, method) = self.interpreted_caller();
        let (handler, exception) = method.find_handler(self, frame.bci(), exception);
        if vm().is_debuggable() {
            notify(|observer| observer.exception(self, frame, exception, handler));
        }
        match handler {
            Some(bci) => {
                self.block.extra_args[0].set(exception.raw().address() as u64);
                Ok(bci.into())
            }
            None => self.release_frame_locks().and_then(|()| Err(self.throw_object(exception))),
        }
    }

    pub(crate) fn lock_in_frame(&self, object: Local) {
        if self.lock_or_unmount(object, Stop::InterpretedLock) {
            self.push_frame_lock(object.raw());
        }
    }

    pub(crate) fn unlock_in_frame(&self, object: Local) -> Res<()> {
        if !self.remove_frame_lock(self.interpreted_caller().0.lock_base() as usize, object.raw()) {
            return Err(self.throw(ILLEGAL_MONITOR_STATE, "current thread is not owner"));
        }
        self.unlock(object)
    }

    /// Releases what the frame still holds, and throws if that is anything but its method's own lock.
    pub(crate) fn release_frame_locks(&self) -> Res<()> {
        let (frame, method) = self.interpreted_caller();
        let base = frame.lock_base() as usize;
        let count = self.frame_locks().len() - base;
        while let Some(object) = self.frame_locks()[base..].last().and_then(|entry| entry.get()) {
            self.block.lock_count.set(self.block.lock_count.get() - 1);
            self.unlock(self.local(object))?;
        }
        if count != usize::from(method.is_synchronized()) {
            Err(self.throw_bare(ILLEGAL_MONITOR_STATE))
        } else {
            Ok(())
        }
    }

    /// For on-stack replacement: moves the top frame's locals, and then its locked objects, to the block's `transfer`.
    /// No safepoint may follow before the compiled code has them.
    pub fn hand_over_frame(&self, frame: InterpretedFrame) {
        let (locals, base) = (Method::of(frame.method()).code().map_or(0, |code| code.max_locals), frame.lock_base());
        // SAFETY: the frame has this many locals.
        let locals = (0..locals.into()).map(|index| unsafe { frame.local(index).read() });
        let locks =
            self.frame_locks()[base as usize..].iter().map(|entry| roya_gc::Obj::address_or_zero(entry.get()) as u64);
        self.set_transfer(locals.chain(locks));
        self.block.lock_count.set(base);
    }
}
