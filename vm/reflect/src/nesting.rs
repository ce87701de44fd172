//! How classes stand to each other: nested classes, nests and sealed hierarchies.

use roya_runtime::link::Linker;
use roya_runtime::{Args, ClassRef, Local, Res, Thread, strings};

use crate::binding::{class_array, object_array, optional_string, this_class};

natives! {
    b"getDeclaringClass0" => |t, args| Ok(this_class(args).declaring_class(t)?.map(|outer| outer.mirror())),
    b"getDeclaredClasses0" => |t, args| class_array(t, &this_class(args).member_classes(t)?),
    b"getEnclosingMethod0" => enclosing_method,
    b"getSimpleBinaryName0" => |t, args| {
        let class = this_class(args);
        let entry = class.nesting().filter(|entry| entry.name != 0);
        entry.map(|entry| strings::intern_mutf8(t, class.pool().utf8(entry.name))).transpose()
    },
    b"getNestHost0" => |t, args| Ok(this_class(args).nest_host(t)?.mirror()),
    b"getNestMembers0" => nest_members,
    b"getPermittedSubclasses0" => |t, args| {
        let class = this_class(args);
        let permitted = class.attributes().and_then(|attributes| attributes.permitted_subclasses());
        permitted.map(|indices| class_array(t, &loadable(t, class, indices)?)).transpose()
    },
}

fn enclosing_method(t: &Thread, args: Args) -> Res<Option<Local>> {
    let class = this_class(args);
    let Some(enclosing) = class.attributes().and_then(|attributes| attributes.enclosing_method()) else {
        return Ok(None);
    };
    let (name, descriptor) = (enclosing.method != 0).then(|| class.pool().name_and_type(enclosing.method)).unzip();
    let outer = Linker::new(t, class).class(enclosing.class)?.mirror();
    object_array(t, &[Some(outer), optional_string(t, name)?, optional_string(t, descriptor)?]).map(Some)
}

/// Resolves class constants, and leaves out those that fail unless the VM itself is in trouble.
fn loadable(t: &Thread, class: ClassRef, indices: impl Iterator<Item = u16>) -> Res<Vec<ClassRef>> {
    let mut classes = Vec::new();
    for index in indices {
        match Linker::new(t, class).class(index) {
            Ok(class) => classes.extend((!class.is_array()).then_some(class)),
            Err(thrown) if t.exception_is("java/lang/VirtualMachineError") => return Err(thrown),
            Err(_) => t.clear_exception(),
        }
    }
    Ok(classes)
}

fn nest_members(t: &Thread, args: Args) -> Res<Local> {
    let host = this_class(args).nest_host(t)?;
    let mut members = vec![host];
    for member in loadable(t, host, host.attributes().into_iter().flat_map(|attributes| attributes.nest_members()))? {
        if member.nest_host(t)? == host {
            members.push(member);
        }
    }
    class_array(t, &members)
}
