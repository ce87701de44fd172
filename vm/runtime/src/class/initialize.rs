//! Initialising a class (JVMS 5.5).

use std::sync::atomic::Ordering;

use hashbrown::HashSet;
use roya_classfile::Constant;
use roya_log::log;
use roya_sync::{InitStatus, InitStep};

use super::{Class, ClassRef};
use crate::exceptions::{ERROR, INITIALIZER_ERROR, NO_CLASS_DEF_FOUND_ERROR};
use crate::{Res, Thread, Thrown, Value, strings};

impl Class {
    /// Returns once the class is initialised, or is being initialised by this thread.
    #[inline]
    pub fn initialize(&'static self, t: &Thread) -> Res<()> {
        if self.is_initialized() {
            return Ok(());
        }
        self.link(t)?;
        t.check_stack()?;
        self.initialize_linked(t)
    }

    fn initialize_linked(&'static self, t: &Thread) -> Res<()> {
        if self.is_initialized() { Ok(()) } else { t.scope(|| self.run_initialization(t)) }
    }

    pub fn initialization_status(&self) -> InitStatus {
        self.state.initialization.status()
    }

    fn run_initialization(&'static self, t: &Thread) -> Res<()> {
        check_depth(t)?;
        match self.state.initialization.begin(t.control()) {
            InitStep::Done | InitStep::Recursive => return Ok(()),
            InitStep::Failed => {
                let cause = self.space.links.initialization_error(self);
                return Err(t.throw_named(
                    NO_CLASS_DEF_FOUND_ERROR,
                    Some(&format!("Could not initialize class {self}")),
                    cause,
                ));
            }
            InitStep::Run => {}
        }
        let result =
            self.set_constants(t).and_then(|()| self.initialize_parents(t)).and_then(|()| self.run_initializer(t));
        let result = result.map_err(|thrown| self.record_failure(t, thrown));
        // Release: pairs with the acquire in `Hub::is_initialized`, and publishes the statics.
        self.hub.initialized.store(result.is_ok().into(), Ordering::Release);
        self.state.initialization.finish(result.is_ok());
        result
    }

    fn set_constants(&self, t: &Thread) -> Res<()> {
        for field in self.fields.iter().filter(|field| field.is_static()) {
            let value = match field.info().attributes.constant_value().and_then(|index| self.pool().constant(index)) {
                Some(Constant::Integer(value)) => Value::Int(value),
                Some(Constant::Long(value)) => Value::Long(value),
                Some(Constant::Float(value)) => Value::Float(value),
                Some(Constant::Double(value)) => Value::Double(value),
                Some(Constant::String(text)) => strings::intern_mutf8(t, text)?.into(),
                _ => continue,
            };
            t.write_field(self.mirror(), field, value);
        }
        Ok(())
    }

    fn initialize_parents(&self, t: &Thread) -> Res<()> {
        if self.is_interface() {
            return Ok(());
        }
        self.superclass.map_or(Ok(()), |parent| parent.initialize_linked(t))?;
        initialize_interfaces(t, self.interfaces, &mut HashSet::new())
    }

    fn run_initializer(&self, t: &Thread) -> Res<()> {
        log!(Info, [Class, Init], "Initializing '{self}'");
        self.declared_method(b"<clinit>", b"()V").map_or(Ok(()), |initializer| t.call(initializer, &[]).map(drop))
    }

    /// Keeps a description of the failure for later attempts, and throws what JVMS asks for.
    fn record_failure(&'static self, t: &Thread, thrown: Thrown) -> Thrown {
        let exception = t.catch(thrown);
        let message = t.exception_message(exception).map(|message| format!(": {message}")).unwrap_or_default();
        let thread = t.name().unwrap_or_default();
        let summary = format!("Exception {}{message} [in thread \"{thread}\"]", exception.class());
        let remember = || -> Res<()> {
            let error = t.new_exception(t.boot_class(INITIALIZER_ERROR)?, Some(&summary), None)?;
            let trace = t.invoke("getStackTrace", "()[Ljava/lang/StackTraceElement;", &[exception.into()])?;
            let fields = &crate::known().fields;
            error.set_ref(t, fields.throwable_stack_trace, trace.obj());
            // The backtrace would keep the classes of this stack loaded.
            error.set_ref(t, fields.throwable_backtrace, None);
            self.space.links.set_initialization_error(self, error);
            Ok(())
        };
        if remember().is_err() {
            t.clear_exception();
        }
        if exception.class().extends_boot(ERROR) {
            return t.throw_object(exception);
        }
        let wrapped = t
            .boot_class(INITIALIZER_ERROR)
            .and_then(|class| t.construct(class, "(Ljava/lang/Throwable;)V", &[exception.into()]));
        wrapped.map_or_else(|thrown| thrown, |error| t.throw_object(error))
    }
}

/// Bounds the recursion over parents. An overflow there fails the subclass for good, so the recursion may go on into
/// the stack that Java frames leave free: only a hierarchy of absurd depth should end it.
fn check_depth(t: &Thread) -> Res<()> {
    const ALLOWANCE: usize = 32 << 10;
    let here = 0u8;
    if &raw const here as usize + ALLOWANCE < t.block.stack_limit.get() {
        Err(t.throw_stack_overflow())
    } else {
        Ok(())
    }
}

/// Initialises the interfaces that declare default methods, each after its own superinterfaces.
fn initialize_interfaces(t: &Thread, interfaces: &[ClassRef], seen: &mut HashSet<ClassRef>) -> Res<()> {
    for &interface in interfaces {
        if !interface.interfaces.is_empty() && seen.insert(interface) {
            check_depth(t)?;
            initialize_interfaces(t, interface.interfaces, seen)?;
        }
        if !interface.is_initialized()
            && interface.methods.iter().any(|method| !method.is_abstract() && !method.is_static())
        {
            interface.initialize_linked(t)?;
        }
    }
    Ok(())
}
