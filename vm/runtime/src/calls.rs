//! Calling Java methods from Rust.

use crate::class::select;
use crate::{ClassRef, Local, MethodRef, Res, Thread, Value, exceptions, vm};

impl Thread {
    /// Calls exactly `method`, whose class must be initialised. The receiver, if any, is the first argument.
    pub fn call(&self, method: MethodRef, arguments: &[Value]) -> Res<Value> {
        let mut slot = 0;
        for argument in arguments {
            self.block.extra_args[slot].set(argument.bits());
            slot += argument.slots();
        }
        assert_eq!(slot, method.block.arg_slots.into(), "the wrong arguments for {method}");
        // SAFETY: every argument slot has been set.
        Ok(Value::from_bits(self, method.result, unsafe { self.call_with_slots(method) }?))
    }

    /// As [`call`](Thread::call), for the bits of the result.
    ///
    /// # Safety
    /// The method's arguments are in the block's `extra_args`, and no safepoint has passed since they were put there.
    #[inline]
    pub unsafe fn call_with_slots(&self, method: MethodRef) -> Res<u64> {
        debug_assert!(!self.has_exception(), "calling {method} with an exception pending");
        self.check_stack()?;
        // SAFETY: this is the current thread, it is running, and the caller vouches for the arguments.
        let bits = unsafe { vm().stubs().call(&self.block, &method.block) };
        self.check().map(|()| bits)
    }

    /// The method that an instance of `receiver` runs for `method`. Reaches no safepoint unless it throws.
    #[inline]
    pub fn select(&self, receiver: ClassRef, method: MethodRef) -> Res<MethodRef> {
        select(receiver, method).map_err(|problem| problem.throw(self))
    }

    /// Calls the method that the receiver, the first argument, selects for `method`.
    pub fn call_virtual(&self, method: MethodRef, arguments: &[Value]) -> Res<Value> {
        let receiver = self.non_null(arguments[0].obj())?;
        self.call(self.select(receiver.class(), method)?, arguments)
    }

    /// Initialises `class` and calls a static method of it.
    pub fn invoke_static(&self, class: ClassRef, name: &str, descriptor: &str, arguments: &[Value]) -> Res<Value> {
        class.initialize(self)?;
        self.call(self.method(class, name, descriptor)?, arguments)
    }

    /// Calls a method of the first argument's class.
    pub fn invoke(&self, name: &str, descriptor: &str, arguments: &[Value]) -> Res<Value> {
        let receiver = self.non_null(arguments[0].obj())?;
        self.call_virtual(self.method(receiver.class(), name, descriptor)?, arguments)
    }

    /// Initialises `class`, allocates an instance and runs a constructor on it.
    pub fn construct(&self, class: ClassRef, descriptor: &str, arguments: &[Value]) -> Res<Local> {
        class.initialize(self)?;
        let constructor = self.method(class, "<init>", descriptor)?;
        let object = self.new_instance(class)?;
        let all: smallvec::SmallVec<[Value; 8]> =
            std::iter::once(object.into()).chain(arguments.iter().copied()).collect();
        self.call(constructor, &all)?;
        Ok(object)
    }

    /// A method that `class` declares or inherits, or `NoSuchMethodError`.
    pub fn method(&self, class: ClassRef, name: &str, descriptor: &str) -> Res<MethodRef> {
        class
            .find_method(name.as_bytes(), descriptor.as_bytes())
            .ok_or_else(|| self.throw(exceptions::NO_SUCH_METHOD_ERROR, format_args!("{class}.{name}{descriptor}")))
    }
}
