//! Resolving loadable constants (JVMS 5.1), dynamically computed ones included.

use roya_classfile::{BasicType, BootstrapMethod, Constant, DynamicRef, FieldType, RefKind};
use roya_gc::Slot;

use super::Linker;
use super::handles::{method_type, signature_polymorphic, upcall};
use crate::exceptions::{BOOTSTRAP_METHOD_ERROR, ERROR};
use crate::{Local, Release, Res, Thread, Thrown, Value, known, release, strings};

/// So many rows of `BootstrapMethods` are walked faster than an index is made.
const WALKED_ROWS: usize = 128;

/// The arguments with which the JDK's linking methods for `invokedynamic` and dynamic constants begin.
pub(super) struct Bootstrap {
    /// Their part of the method's descriptor.
    pub parameters: String,
    pub arguments: Vec<Value>,
}

impl Linker<'_> {
    /// The root slot with a loadable constant's object, which may be null. A number is boxed.
    pub fn constant(self, index: u16) -> Res<Slot> {
        let constant = self.view().pool().constant(index).expect("a loadable constant");
        if let Constant::Class(_) = constant {
            return Ok(self.class(index)?.mirror_slot());
        }
        let address = self.settle(self.word(index), || {
            let t = self.thread()?;
            t.admit_constant()?;
            t.scope(|| Ok(self.current.space.hold(self.compute(t, index, constant)?).address()))
        })?;
        Ok(self.slot(address))
    }

    /// The interned string for a `Utf8` constant, which the class keeps for the next time.
    pub fn text(self, index: u16) -> Res<Option<Local>> {
        let address = self.settle(self.word(index), || {
            let t = self.thread()?;
            t.admit_constant()?;
            let text = strings::intern_mutf8(t, self.view().pool().utf8(index))?;
            Ok(self.current.space.hold(Some(text)).address())
        })?;
        Ok(Local::of_root(self.slot(address)))
    }

    fn compute(self, t: &Thread, index: u16, constant: Constant) -> Res<Option<Local>> {
        match constant {
            Constant::Integer(value) => t.boxed(BasicType::Int, value.into()),
            Constant::Float(value) => t.boxed(BasicType::Float, value.into()),
            Constant::Long(value) => t.boxed(BasicType::Long, value.into()),
            Constant::Double(value) => t.boxed(BasicType::Double, value.into()),
            Constant::Class(_) => unreachable!("a class has a slot of its own"),
            Constant::String(text) => strings::intern_mutf8(t, text).map(Some),
            Constant::MethodType(descriptor) => method_type(t, descriptor, self.current).map(Some),
            Constant::MethodHandle(kind, member) => self.method_handle(t, kind, member),
            Constant::Dynamic(dynamic) => self.dynamic_constant(t, index, dynamic),
        }
    }

    fn method_handle(self, t: &Thread, kind: RefKind, index: u16) -> Res<Option<Local>> {
        let member = self.view().pool().member(index);
        let class = self.class(member.class_index)?;
        let member_type = if kind.is_field() {
            self.field(index)?;
            self.current.loader.load_type(t, FieldType(member.descriptor))?.mirror()
        } else {
            if signature_polymorphic(class, member.name, member.descriptor).is_none() {
                self.method(index)?;
            }
            method_type(t, member.descriptor, self.current)?
        };
        let name = strings::intern_mutf8(t, member.name)?;
        let descriptor =
            "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;)Ljava/lang/invoke/MethodHandle;";
        let arguments = [
            self.current.mirror().into(),
            (kind as i32).into(),
            class.mirror().into(),
            name.into(),
            member_type.into(),
        ];
        Ok(upcall(t, "linkMethodHandleConstant", descriptor, &arguments)?.obj())
    }

    fn dynamic_constant(self, t: &Thread, index: u16, dynamic: DynamicRef) -> Res<Option<Local>> {
        let link = || {
            let class = self
                .current
                .loader
                .load_type(t, FieldType(dynamic.descriptor))
                .and_then(|class| self.check_class_access(class))?;
            let Bootstrap { parameters, arguments } = self.bootstrap(t, index, dynamic, || Ok(class.mirror()))?;
            Ok(upcall(t, "linkDynamicConstant", &format!("({parameters})Ljava/lang/Object;"), &arguments)?.obj())
        };
        link().map_err(|thrown| as_bootstrap_error(t, thrown))
    }

    pub fn bootstrap_method(self, dynamic: DynamicRef) -> Option<BootstrapMethod<'static>> {
        let (view, row) = (self.view(), usize::from(dynamic.bootstrap));
        let rows = || view.attributes().bootstrap_methods();
        if row < WALKED_ROWS {
            return rows().nth(row);
        }
        let mut tables = self.current.space.links.bootstrap_methods.lock();
        tables.entry(view.pool().bytes().as_ptr() as usize).or_insert_with(|| rows().collect()).get(row).copied()
    }

    pub(super) fn bootstrap(
        self,
        t: &Thread,
        index: u16,
        dynamic: DynamicRef,
        result_type: impl FnOnce() -> Res<Local>,
    ) -> Res<Bootstrap> {
        // A constant may depend on itself.
        t.check_stack()?;
        let specifier = self.bootstrap_method(dynamic).expect("format checks saw the bootstrap method");
        let load = |index| self.constant(index).map(Local::of_root);
        let method = load(specifier.method)?;
        let arguments = t.collect_array(known().object, specifier.arguments, load)?;
        let arguments = Some(arguments).filter(|array| array.length() > 0);
        let name = strings::intern_mutf8(t, dynamic.name)?;
        let mut arguments =
            vec![self.current.mirror().into(), method.into(), name.into(), result_type()?.into(), arguments.into()];
        let mut parameters = ["Ljava/lang/Object;"; 5].to_vec();
        if release() < Release::Jdk21 {
            arguments.insert(1, i32::from(index).into());
            parameters.insert(1, "I");
        }
        Ok(Bootstrap { parameters: parameters.concat(), arguments })
    }
}

/// Wraps the pending exception unless it is an `Error`.
pub(super) fn as_bootstrap_error(t: &Thread, thrown: Thrown) -> Thrown {
    if t.exception_is(ERROR) { thrown } else { t.throw_wrapped(BOOTSTRAP_METHOD_ERROR, thrown) }
}
