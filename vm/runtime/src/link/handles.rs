//! Linking `invokedynamic` and signature-polymorphic calls, which the JDK's `MethodHandleNatives` does for us.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU32;

use hashbrown::HashMap;
use parking_lot::Mutex;
use roya_abi::{Dispatch, LowAddress, MethodFlags, low_address};
use roya_classfile::{Access, BasicType, FieldType, MethodDescriptor, RefKind};
use roya_gc::Slot;

use super::Linker;
use super::constants::{Bootstrap, as_bootstrap_error};
use crate::{ClassRef, Local, Method, MethodRef, Res, Thread, Value, known, strings, vm};

/// What such a call runs.
#[derive(Clone, Copy)]
pub struct CallLink {
    pub method: MethodRef,
    /// Holds one more, last argument.
    pub appendix: Option<Slot>,
}

pub(super) fn upcall(t: &Thread, name: &str, descriptor: &str, arguments: &[Value]) -> Res<Value> {
    t.invoke_static(t.boot_class("java/lang/invoke/MethodHandleNatives")?, name, descriptor, arguments)
}

/// The `MethodType` for a descriptor in `current`.
pub fn method_type(t: &Thread, descriptor: &[u8], current: ClassRef) -> Res<Local> {
    let load = |part: FieldType| {
        Linker::new(t, current).check_class_access(current.loader.load_type(t, part)?).map(|class| Some(class.mirror()))
    };
    let descriptor = MethodDescriptor(descriptor);
    let parameters = t.collect_array(known().class, descriptor.parameters().collect::<Vec<_>>(), load)?;
    let arguments = [load(descriptor.return_type())?.into(), parameters.into()];
    let found = upcall(
        t,
        "findMethodHandleType",
        "(Ljava/lang/Class;[Ljava/lang/Class;)Ljava/lang/invoke/MethodType;",
        &arguments,
    )?;
    t.non_null(found.obj())
}

pub(super) const HANDLES_PACKAGE: &[u8] = b"java/lang/invoke/";

/// The signature-polymorphic method (JVMS 2.9.3) that a lookup in `class` finds, if it finds one.
pub fn signature_polymorphic(class: ClassRef, name: &[u8], descriptor: &[u8]) -> Option<MethodRef> {
    if !class.name.starts_with(HANDLES_PACKAGE) {
        return None;
    }
    let holder = class.ancestry().find(|class| {
        matches!(class.name, b"java/lang/invoke/MethodHandle" | b"java/lang/invoke/VarHandle")
            || class.declared_method(name, descriptor).is_some()
    })?;
    holder
        .methods
        .iter()
        .find(|method| method.name() == name && method.access.contains(Access::NATIVE | Access::VARARGS))
}

/// The copy of `invokeBasic` or a `linkTo*` method for calls with this descriptor. `None` for the other
/// signature-polymorphic methods, which the JDK links.
pub fn handle_intrinsic(declared: MethodRef, descriptor: &[u8]) -> Option<MethodRef> {
    type Copies = HashMap<(MethodRef, Vec<u8>), MethodRef>;
    static COPIES: LazyLock<Mutex<Copies>> = LazyLock::new(Mutex::default);
    let stubs = vm().stubs();
    let entry = match declared.name() {
        b"invokeBasic" => stubs.invoke_basic,
        b"linkToStatic" => stubs.link_to(Dispatch::Static),
        b"linkToSpecial" => stubs.link_to(Dispatch::Direct),
        b"linkToVirtual" => stubs.link_to(Dispatch::Virtual),
        b"linkToInterface" => stubs.link_to(Dispatch::Interface),
        b"linkToNative" => stubs.native_stub,
        _ => return None,
    };
    let mut copies = COPIES.lock();
    Some(*copies.entry((declared, erase(descriptor))).or_insert_with_key(|(_, erased)| {
        let copy = Method::synthesize(vm().boot_loader.space, declared, erased, MethodFlags::HANDLE_INTRINSIC, entry);
        // `linkToNative` finds its body as other native methods do.
        copy.unbind();
        copy
    }))
}

/// The descriptor with every reference an `Object` and every small integer an `int`.
fn erase(descriptor: &[u8]) -> Vec<u8> {
    let erased = |part: FieldType| match part.basic().computational() {
        BasicType::Reference => b"Ljava/lang/Object;".to_vec(),
        basic => vec![basic.letter()],
    };
    let descriptor = MethodDescriptor(descriptor);
    [&b"("[..], &descriptor.parameters().flat_map(erased).collect::<Vec<_>>(), b")", &erased(descriptor.return_type())]
        .concat()
}

impl Linker<'_> {
    fn call_link(self, word: &AtomicU32, link: impl FnOnce() -> Res<CallLink>) -> Res<CallLink> {
        let address = self.settle(word, || {
            self.thread.map(Thread::admit_constant).transpose()?;
            Ok(low_address(self.current.space.arena.put(link()?)))
        })?;
        // SAFETY: these words hold nothing but the links that were put in the arena above.
        Ok(unsafe { *(address as usize as *const CallLink) })
    }

    /// Calls one of the JDK's linking methods, whose last argument is a box for the appendix.
    fn ask_jdk(self, t: &Thread, name: &str, descriptor: &str, arguments: &[Value]) -> Res<CallLink> {
        let appendix = t.new_array_of(known().object, 1)?;
        let member = t.non_null(upcall(t, name, descriptor, &[arguments, &[appendix.into()]].concat())?.obj())?;
        // SAFETY: the JDK returns a resolved `MemberName`, which keeps its method's class loaded.
        let method = unsafe { Method::at(member.get::<i32>(known().fields.member_target) as LowAddress) };
        self.current.space.depend_on(method.holder());
        Ok(CallLink { method, appendix: appendix.element(t, 0).map(|object| self.current.space.hold(Some(object))) })
    }

    /// Links the `Methodref` at `index`, which names the signature-polymorphic method `declared`.
    pub(super) fn polymorphic_call(self, index: u16, referenced: ClassRef, declared: MethodRef) -> Res<CallLink> {
        self.call_link(self.word(index), || {
            let descriptor = self.view().pool().member(index).descriptor;
            self.method_in(referenced, declared.name(), declared.descriptor(), false)?;
            if let Some(method) = handle_intrinsic(declared, descriptor) {
                return Ok(CallLink { method, appendix: None });
            }
            let t = self.thread()?;
            let arguments = [
                self.current.mirror().into(),
                (RefKind::InvokeVirtual as i32).into(),
                declared.holder().mirror().into(),
                strings::intern_mutf8(t, declared.name())?.into(),
                method_type(t, descriptor, self.current)?.into(),
            ];
            let link = "(Ljava/lang/Class;ILjava/lang/Class;Ljava/lang/String;Ljava/lang/Object;[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;";
            self.ask_jdk(t, "linkMethod", link, &arguments)
        })
    }

    /// Links one `invokedynamic` instruction.
    pub(super) fn dynamic_call(self, method: MethodRef, bci: u32, index: u16) -> Res<CallLink> {
        let space = self.current.space;
        let word = *space
            .links
            .call_sites
            .lock()
            .entry((method.address(), bci))
            .or_insert_with(|| space.arena.put(AtomicU32::new(0)));
        self.call_link(word, || {
            let (t, dynamic) = (self.thread()?, self.view().pool().dynamic(index));
            if self.version.is_none()
                && let Some(link) = (vm().hooks.link_call_site)(t, self.current, dynamic)?
            {
                return Ok(link);
            }
            let link = || {
                let site_type = || method_type(t, dynamic.descriptor, self.current);
                let Bootstrap { parameters, arguments } = self.bootstrap(t, index, dynamic, site_type)?;
                let descriptor = format!("({parameters}[Ljava/lang/Object;)Ljava/lang/invoke/MemberName;");
                self.ask_jdk(t, "linkCallSite", &descriptor, &arguments)
            };
            link().map_err(|thrown| as_bootstrap_error(t, thrown))
        })
    }
}
