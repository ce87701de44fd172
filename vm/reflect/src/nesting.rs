//! How classes stand to each other: nested classes, nests and sealed hierarchies.

use roya_classfile::InnerClass;
use roya_runtime::exceptions::INCOMPATIBLE_CLASS_CHANGE_ERROR;
use roya_runtime::link::Linker;
use roya_runtime::{Args, ClassRef, Local, Res, Thread, strings};

use crate::binding::{class_array, object_array, optional_string, this_class};

natives! {
    b"getDeclaringClass0" => declaring_class,
    b"getDeclaredClasses0" => declared_classes,
    b"getEnclosingMethod0" => enclosing_method,
    b"getSimpleBinaryName0" => |t, args| {
        let class = this_class(args);
        let entry = own_entry(class).filter(|entry| entry.name != 0);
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

fn inner_classes(class: ClassRef) -> impl Iterator<Item = InnerClass> {
    class.attributes().into_iter().flat_map(|attributes| attributes.inner_classes())
}

/// Whether the constant at `index` in `within` has the name of `class`.
fn names(within: ClassRef, index: u16, class: ClassRef) -> bool {
    index != 0 && within.pool().class_name(index) == class.name
}

/// The row of `InnerClasses` in which a nested class describes itself.
pub(crate) fn own_entry(class: ClassRef) -> Option<InnerClass> {
    let view = class.view?;
    inner_classes(class).find(|entry| entry.inner_class == view.this_class() || names(class, entry.inner_class, class))
}

/// Checks that `outer` lists `inner`, as a member if that is what `inner` claims.
fn check_agreement(t: &Thread, outer: ClassRef, inner: ClassRef, is_member: bool) -> Res<()> {
    for entry in inner_classes(outer).filter(|entry| names(outer, entry.inner_class, inner)) {
        let is_listed = if is_member { names(outer, entry.outer_class, outer) } else { entry.outer_class == 0 };
        if is_listed && Linker::new(t, outer).class(entry.inner_class)? == inner {
            return Ok(());
        }
    }
    Err(t.throw(INCOMPATIBLE_CLASS_CHANGE_ERROR, format_args!("{outer} and {inner} disagree on InnerClasses attribute")))
}

fn declaring_class(t: &Thread, args: Args) -> Res<Option<Local>> {
    let class = this_class(args);
    let Some(entry) = own_entry(class) else { return Ok(None) };
    let is_member = entry.outer_class != 0;
    let enclosing = || Some(class.attributes()?.enclosing_method()?.class);
    let Some(index) = is_member.then_some(entry.outer_class).or_else(enclosing) else { return Ok(None) };
    let outer = Linker::new(t, class).class(index)?;
    check_agreement(t, outer, class, is_member)?;
    Ok(is_member.then(|| outer.mirror()))
}

fn declared_classes(t: &Thread, args: Args) -> Res<Local> {
    let class = this_class(args);
    let members = inner_classes(class).filter(|entry| names(class, entry.outer_class, class));
    let members = members.map(|entry| Linker::new(t, class).class(entry.inner_class));
    class_array(t, &members.collect::<Res<Vec<_>>>()?)
}

fn enclosing_method(t: &Thread, args: Args) -> Res<Option<Local>> {
    let class = this_class(args);
    let Some(enclosing) = class.attributes().and_then(|attributes| attributes.enclosing_method()) else { return Ok(None) };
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
