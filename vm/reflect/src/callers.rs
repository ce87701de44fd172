//! Who is calling: caller-sensitive methods, class contexts and access-control contexts.

use roya_abi::MethodFlags;
use roya_runtime::exceptions::INTERNAL_ERROR;
use roya_runtime::loader::LoaderKind;
use roya_runtime::{Args, Local, MethodRef, Res, Thread};

use crate::binding::{class_argument, class_array};
use crate::classes::protection_domain;

layout!(ThreadObject = "java/lang/Thread" { inherited_context = "inheritedAccessControlContext" });
layout!(Context = "java/security/AccessControlContext" {
    domains = "context", privileged_context = "privilegedContext", is_privileged = "isPrivileged",
    is_authorized = "isAuthorized",
});

natives! {
    b"getCallerClass" => caller_class,
    b"getClassAccessFlags" => |t, args| Ok(i32::from(class_argument(t, args, 0)?.access.bits())),
    b"areNestMates" => |t, args| class_argument(t, args, 0)?.is_nestmate_of(t, class_argument(t, args, 1)?),
    b"getClassContext" => |t, _| {
        let callers = methods(t).filter(|method| !method.is_native() && !is_plumbing(method));
        class_array(t, &callers.map(|method| method.holder()).collect::<Vec<_>>())
    },
    b"latestUserDefinedLoader0" => |t, _| {
        let mut loaders = methods(t).map(|method| method.holder().loader);
        let latest = loaders.find(|loader| matches!(loader.kind, LoaderKind::Application | LoaderKind::User));
        Ok(latest.and_then(|loader| loader.object()))
    },
    b"getProtectionDomain" => |t, args| Ok(protection_domain(t, class_argument(t, args, 0)?)),
    b"ensureMaterializedForStackWalk" => |_, _| Ok(()),
    b"getStackAccessControlContext" => stack_context,
    b"getInheritedAccessControlContext" => |t, _| {
        let field = ThreadObject::get(t)?.inherited_context;
        Ok(t.current_thread().and_then(|thread| thread.get_ref(t, field)))
    },
}

fn methods(t: &Thread) -> impl Iterator<Item = MethodRef> {
    t.activations().map(|activation| activation.method)
}

/// Whether a method only passes on a call made by reflection or through a method handle.
fn is_plumbing(method: MethodRef) -> bool {
    let holder = method.holder();
    method.block.flags.intersects(MethodFlags::LAMBDA_FORM | MethodFlags::HANDLE_INTRINSIC)
        || holder.name == b"java/lang/reflect/Method" && method.name() == b"invoke"
        || holder.extends_boot("jdk/internal/reflect/MethodAccessorImpl")
}

fn caller_class(t: &Thread, _: Args) -> Res<Option<Local>> {
    let mut callers = methods(t).skip(1);
    if callers.next().is_some_and(|asker| !asker.has(MethodFlags::CALLER_SENSITIVE)) {
        return Err(t.throw(INTERNAL_ERROR, "CallerSensitive annotation expected at frame 1"));
    }
    Ok(callers.find(|method| !is_plumbing(method)).map(|method| method.holder().mirror()))
}

/// The protection domains of the callers, down to the first `doPrivileged`.
fn stack_context(t: &Thread, _: Args) -> Res<Option<Local>> {
    const CONTEXT_SLOT: usize = 1;
    const CALLER_SLOT: usize = 2;
    let mut domains: Vec<Local> = Vec::new();
    let mut privileged = None;
    for (depth, method) in methods(t).enumerate() {
        let mut class = Some(method.holder());
        if method.name() == b"executePrivileged" && method.holder().name == b"java/security/AccessController" {
            let [context, caller] = [CONTEXT_SLOT, CALLER_SLOT].map(|slot| crate::locals::reference(t, depth, slot));
            (privileged, class) = (Some(context), caller.map(roya_runtime::Class::of_mirror));
        }
        let domain = class.and_then(|class| protection_domain(t, class));
        domains.extend(domain.filter(|&domain| !domains.iter().any(|known| known.is(domain))));
        if privileged.is_some() {
            break;
        }
    }
    if domains.is_empty() && matches!(privileged, Some(None)) {
        return Ok(None);
    }
    let layout = Context::get(t)?;
    let context = t.new_instance(layout.class)?;
    if !domains.is_empty() {
        let array =
            t.collect_array(t.boot_class("java/security/ProtectionDomain")?, domains, |domain| Ok(Some(domain)))?;
        context.set_ref(t, layout.domains, Some(array));
    }
    context.set_ref(t, layout.privileged_context, privileged.flatten());
    context.set(layout.is_privileged, i8::from(privileged.is_some()));
    context.set(layout.is_authorized, 1i8);
    Ok(Some(context))
}
