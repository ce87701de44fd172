//! Throwing Java exceptions from Rust. A throw is `Err(Thrown)`, with the exception pending on the thread.

use std::fmt::Display;

use crate::{ClassRef, Local, Thread, known, strings, vm};

/// Says that an exception is pending on the current thread.
#[derive(Clone, Copy, Debug)]
pub struct Thrown;

pub type Res<T> = Result<T, Thrown>;

/// An exception that has been decided on but not made, for code that has no thread at hand.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The exception's class.
    pub kind: &'static str,
    pub message: String,
}

impl Problem {
    pub fn new(kind: &'static str, message: impl Display) -> Problem {
        Problem { kind, message: message.to_string() }
    }

    pub fn throw(self, t: &Thread) -> Thrown {
        t.throw(self.kind, self.message)
    }
}

pub const ABSTRACT_METHOD_ERROR: &str = "java/lang/AbstractMethodError";
pub const ARITHMETIC: &str = "java/lang/ArithmeticException";
pub const ARRAY_INDEX: &str = "java/lang/ArrayIndexOutOfBoundsException";
pub const ARRAY_STORE: &str = "java/lang/ArrayStoreException";
pub const BOOTSTRAP_METHOD_ERROR: &str = "java/lang/BootstrapMethodError";
pub const CLASS_CAST: &str = "java/lang/ClassCastException";
pub const CLASS_CIRCULARITY_ERROR: &str = "java/lang/ClassCircularityError";
pub const CLASS_FORMAT_ERROR: &str = "java/lang/ClassFormatError";
pub const CLASS_NOT_FOUND: &str = "java/lang/ClassNotFoundException";
pub const CLONE_NOT_SUPPORTED: &str = "java/lang/CloneNotSupportedException";
pub const ERROR: &str = "java/lang/Error";
pub const ILLEGAL_ACCESS_ERROR: &str = "java/lang/IllegalAccessError";
pub const ILLEGAL_ARGUMENT: &str = "java/lang/IllegalArgumentException";
pub const ILLEGAL_MONITOR_STATE: &str = "java/lang/IllegalMonitorStateException";
pub const ILLEGAL_STATE: &str = "java/lang/IllegalStateException";
pub const INCOMPATIBLE_CLASS_CHANGE_ERROR: &str = "java/lang/IncompatibleClassChangeError";
pub const INITIALIZER_ERROR: &str = "java/lang/ExceptionInInitializerError";
pub const INSTANTIATION_ERROR: &str = "java/lang/InstantiationError";
pub const INTERNAL_ERROR: &str = "java/lang/InternalError";
pub const INTERRUPTED: &str = "java/lang/InterruptedException";
pub const LINKAGE_ERROR: &str = "java/lang/LinkageError";
pub const NEGATIVE_ARRAY_SIZE: &str = "java/lang/NegativeArraySizeException";
pub const NO_CLASS_DEF_FOUND_ERROR: &str = "java/lang/NoClassDefFoundError";
pub const NO_SUCH_FIELD_ERROR: &str = "java/lang/NoSuchFieldError";
pub const NO_SUCH_METHOD_ERROR: &str = "java/lang/NoSuchMethodError";
pub const NULL_POINTER: &str = "java/lang/NullPointerException";
pub const OUT_OF_MEMORY_ERROR: &str = "java/lang/OutOfMemoryError";
pub const SECURITY: &str = "java/lang/SecurityException";
pub const STACK_OVERFLOW_ERROR: &str = "java/lang/StackOverflowError";
pub const UNSATISFIED_LINK_ERROR: &str = "java/lang/UnsatisfiedLinkError";
pub const UNSUPPORTED_OPERATION: &str = "java/lang/UnsupportedOperationException";
pub const VERIFY_ERROR: &str = "java/lang/VerifyError";

impl Thread {
    /// Throws a new instance of the boot class `kind`.
    #[cold]
    pub fn throw(&self, kind: &str, message: impl Display) -> Thrown {
        self.throw_named(kind, Some(&message.to_string()), None)
    }

    /// The same with no message.
    #[cold]
    pub fn throw_bare(&self, kind: &str) -> Thrown {
        self.throw_named(kind, None, None)
    }

    #[cold]
    pub fn throw_named(&self, kind: &str, message: Option<&str>, cause: Option<Local>) -> Thrown {
        if !vm().can_throw() {
            crate::vm::fail_to_start(format_args!("{}: {}", kind.replace('/', "."), message.unwrap_or_default()));
        }
        self.clear_exception();
        self.scope(|| match self.boot_class(kind).and_then(|class| self.new_exception(class, message, cause)) {
            Ok(exception) => self.throw_object(exception),
            Err(thrown) => thrown,
        })
    }

    /// Replaces the pending exception by a new instance of the boot class `kind`, whose constructor takes it.
    #[cold]
    pub fn throw_wrapped(&self, kind: &str, thrown: Thrown) -> Thrown {
        let cause = self.catch(thrown);
        let wrap = |class| self.construct(class, "(Ljava/lang/Throwable;)V", &[cause.into()]);
        self.boot_class(kind).and_then(wrap).map_or_else(|thrown| thrown, |wrapper| self.throw_object(wrapper))
    }

    pub fn new_exception(&self, class: ClassRef, message: Option<&str>, cause: Option<Local>) -> Res<Local> {
        let exception = match message {
            Some(text) => self.construct(class, "(Ljava/lang/String;)V", &[strings::new(self, text)?.into()])?,
            None => self.construct(class, "()V", &[])?,
        };
        if cause.is_some() {
            exception.set_ref(self, known().fields.throwable_cause, cause);
        }
        Ok(exception)
    }

    pub fn throw_object(&self, exception: Local) -> Thrown {
        self.block.pending_exception.set(Some(exception.raw()));
        Thrown
    }

    pub fn has_exception(&self) -> bool {
        self.block.pending_exception.get().is_some()
    }

    /// `Err` if an exception is pending.
    pub fn check(&self) -> Res<()> {
        if self.has_exception() { Err(Thrown) } else { Ok(()) }
    }

    /// Catches the pending exception, if there is one.
    pub fn take_exception(&self) -> Option<Local> {
        self.block.pending_exception.take().map(|exception| self.local(exception))
    }

    /// Catches the exception that `thrown` stands for.
    pub fn catch(&self, _thrown: Thrown) -> Local {
        self.take_exception().expect("a throw leaves its exception pending")
    }

    pub fn clear_exception(&self) {
        self.block.pending_exception.set(None);
    }

    /// Whether an instance of the boot class `kind` is pending.
    pub fn exception_is(&self, kind: &str) -> bool {
        self.block.pending_exception.get().is_some_and(|exception| crate::Class::of(exception).extends_boot(kind))
    }

    pub fn non_null(&self, object: Option<Local>) -> Res<Local> {
        object.ok_or_else(|| self.throw_bare(NULL_POINTER))
    }

    /// Throws `OutOfMemoryError`: a new one, with a stack trace, if there is room for that.
    #[cold]
    pub fn throw_out_of_memory(&self, message: &str) -> Thrown {
        let spare = vm().spare_errors.get();
        if let Some(spare) = spare.filter(|_| self.making_error.replace(true)) {
            return self.throw_object(spare.out_of_memory.local());
        }
        (vm().hooks.out_of_memory)(self, message);
        let thrown = self.throw(OUT_OF_MEMORY_ERROR, message);
        self.making_error.set(false);
        thrown
    }

    /// Throws `StackOverflowError`, whose constructor runs in a zone kept for it.
    #[cold]
    pub fn throw_stack_overflow(&self) -> Thrown {
        self.with_overflow_zone(|| self.throw_bare(STACK_OVERFLOW_ERROR)).unwrap_or_else(|| {
            let spare = vm().spare_errors.get().expect("booting needs little stack");
            self.throw_object(spare.stack_overflow.local())
        })
    }

    /// A throwable's message, read without running Java code.
    pub fn exception_message(&self, exception: Local) -> Option<String> {
        exception.get_ref(self, known().fields.throwable_message).map(strings::to_rust)
    }
}

/// Errors made in advance, for when not even an error can be made.
pub(crate) struct SpareErrors {
    out_of_memory: crate::Global,
    stack_overflow: crate::Global,
}

/// A step of booting, once exceptions can be constructed.
pub fn prepare_errors(t: &Thread) -> Res<()> {
    let make = |kind, message| -> Res<crate::Global> {
        let error = t.new_exception(t.boot_class(kind)?, message, None)?;
        // Shared by unrelated throws, so it must not keep a trace, a cause or suppressed exceptions.
        let fields = &known().fields;
        for field in [
            fields.throwable_backtrace,
            fields.throwable_stack_trace,
            fields.throwable_cause,
            fields.throwable_suppressed,
        ] {
            error.set_ref(t, field, None);
        }
        error.set(fields.throwable_depth, 0i32);
        Ok(crate::Global::new(error))
    };
    let errors = SpareErrors {
        out_of_memory: make(OUT_OF_MEMORY_ERROR, Some("Java heap space"))?,
        stack_overflow: make(STACK_OVERFLOW_ERROR, None)?,
    };
    vm().spare_errors.get_or_init(|| errors);
    Ok(())
}
