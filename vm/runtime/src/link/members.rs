//! Resolving fields and methods (JVMS 5.4.3.2 to 5.4.3.4).

use std::fmt;
use std::sync::atomic::Ordering;

use roya_abi::{NativeEntry, low_address};
use roya_classfile::{Access, MethodDescriptor, Tag, mutf8};

use super::Linker;
use crate::class::text;
use crate::exceptions::*;
use crate::loader::{agree_on, describe_lineage, describe_origins};
use crate::{ClassRef, Field, FieldRef, Method, MethodRef, Res, Thrown};

fn modifiers(access: Access) -> String {
    let words = [(Access::ABSTRACT, "abstract "), (Access::PROTECTED, "protected "), (Access::PRIVATE, "private ")];
    words.iter().filter(|(flag, _)| access.contains(*flag)).map(|(_, word)| *word).collect()
}

/// Explains a refused private access, if either class failed to join its nest.
fn nest_errors(current: ClassRef, holder: ClassRef, access: Access) -> String {
    let reason = |class: ClassRef| class.space.links.nest_errors.lock().get(&class.hub.address()).cloned();
    let reasons: Vec<_> = [current, holder].into_iter().filter_map(reason).collect();
    if reasons.is_empty() || !access.is_private() { String::new() } else { format!(", ({})", reasons.join(", ")) }
}

impl Linker<'_> {
    /// The field of a `Fieldref` constant.
    pub fn field(self, index: u16) -> Res<FieldRef> {
        let address = self.settle(self.word(index), || {
            let member = self.view().pool().member(index);
            self.field_in(self.class(member.class_index)?, member.name, member.descriptor).map(low_address)
        })?;
        // SAFETY: the referenced class, which the loader keeps, keeps its parents and their fields.
        Ok(unsafe { &*(address as usize as *const Field) })
    }

    /// Looks a field up, and checks access and loader constraints.
    pub fn field_in(self, class: ClassRef, name: &[u8], descriptor: &[u8]) -> Res<FieldRef> {
        let field = class.find_field(name, descriptor).ok_or_else(|| self.fail(NO_SUCH_FIELD_ERROR, text(name)))?;
        if !self.may_access(class, field.holder(), field.access)? {
            return Err(self.refuse(field.holder(), field.access, format_args!("field {field}")));
        }
        self.agree_on_field(field)
    }

    /// Imposes the loader constraint of using `field`.
    pub fn agree_on_field(self, field: FieldRef) -> Res<FieldRef> {
        let (current, holder, name) = (self.current, field.holder(), field.name());
        agree_on(field.descriptor(), current.loader, holder.loader).map_err(|culprit| {
            let message = format_args!(
                "loader constraint violation: when resolving field \"{}\" of type {culprit}, the class loader {} of \
                 the current class, {current}, and the class loader {} for the field's defining {}, {holder}, have \
                 different Class objects for type {culprit} ({})",
                text(name),
                current.loader,
                holder.loader,
                holder.kind_name(),
                describe_lineage(&[current, holder]),
                culprit = mutf8::dotted(culprit),
            );
            self.fail(LINKAGE_ERROR, message)
        })?;
        Ok(field)
    }

    /// The method of a `Methodref` or `InterfaceMethodref` constant that is not signature polymorphic.
    pub fn method(self, index: u16) -> Res<MethodRef> {
        let address = self.settle(self.word(index), || {
            let member = self.view().pool().member(index);
            let class = self.class(member.class_index)?;
            let method =
                self.method_in(class, member.name, member.descriptor, member.tag == Tag::InterfaceMethodref)?;
            let body =
                self.current.loader.is_boot().then(|| (crate::vm().hooks.substitute)(self.current, method)).flatten();
            Ok(body.map_or(method, |body| method.substitute(self.current, body)).address())
        })?;
        // SAFETY: the referenced class, which the loader keeps, keeps its parents and their methods.
        Ok(unsafe { Method::at(address) })
    }

    /// Sends the current class's calls of one of its private methods to `body`, which can reach the method through
    /// [`Method::stands_for`]. Calls that have been resolved already stay as they are.
    pub fn intercept(self, name: &[u8], body: NativeEntry) -> Res<()> {
        let (current, pool) = (self.current, self.view().pool());
        for index in (1..pool.count() as u16).filter(|&index| pool.tag(index) == Tag::Methodref) {
            let member = pool.member(index);
            if member.name == name && pool.class_name(member.class_index) == current.name {
                let stand_in = self.method_in(current, name, member.descriptor, false)?.stand_in(current.space);
                stand_in.bind(body);
                self.settle(self.word(index), || Ok(stand_in.address()))?;
            }
        }
        Ok(())
    }

    /// Resolves a generated class's references to a method and to some classes, which its loader need not see nor it
    /// have access to. The method's loader must keep those classes. None of the class's code may have run yet.
    pub fn grant(self, classes: &[ClassRef], method: MethodRef) {
        let (pool, holder) = (self.view().pool(), method.holder());
        self.current.space.depend_on(holder);
        for index in 1..pool.count() as u16 {
            let address = match pool.tag(index) {
                Tag::Class => {
                    let is_named = |class: &&ClassRef| !class.is_primitive() && class.name == pool.class_name(index);
                    classes.iter().find(is_named).map(|class| class.hub.address())
                }
                Tag::Methodref | Tag::InterfaceMethodref => {
                    let member = pool.member(index);
                    let named = (pool.class_name(member.class_index), member.name, member.descriptor);
                    (named == (holder.name, method.name(), method.descriptor())).then(|| method.address())
                }
                _ => None,
            };
            // Release: pairs with the load in `settle`.
            address.inspect(|&address| self.word(index).store(address, Ordering::Release));
        }
    }

    #[cold]
    fn refuse(self, holder: ClassRef, access: Access, member: fmt::Arguments) -> Thrown {
        let (current, modifiers) = (self.current, modifiers(access));
        let (origins, nest) = (describe_origins(current, holder), nest_errors(current, holder, access));
        let message = format_args!("class {current} tried to access {modifiers}{member} ({origins}){nest}");
        self.fail(ILLEGAL_ACCESS_ERROR, message)
    }

    /// Looks a method up, and checks access and loader constraints.
    pub fn method_in(self, class: ClassRef, name: &[u8], descriptor: &[u8], in_interface: bool) -> Res<MethodRef> {
        if class.is_interface() != in_interface {
            let (found, expected) = if in_interface { ("class", "interface") } else { ("interface", "class") };
            return Err(self.fail(
                INCOMPATIBLE_CLASS_CHANGE_ERROR,
                format_args!("Found {found} {class}, but {expected} was expected"),
            ));
        }
        let missing = || {
            self.fail(
                NO_SUCH_METHOD_ERROR,
                format_args!("'{}'", MethodDescriptor(descriptor).java_signature(class.name, name)),
            )
        };
        let method = class.find_method(name, descriptor).ok_or_else(missing)?;
        let (current, holder) = (self.current, method.holder());
        let is_array_clone = class.is_array() && name == b"clone";
        if !is_array_clone && !self.may_access(class, holder, method.access)? {
            return Err(self.refuse(holder, method.access, format_args!("method '{method}'")));
        }
        agree_on(descriptor, current.loader, holder.loader).map_err(|culprit| {
            let message = format_args!(
                "loader constraint violation: when resolving {}method '{method}' the class loader {} of the current \
                 class, {}, and the class loader {} for the method's defining class, {}, have different Class objects \
                 for the type {} used in the signature ({})",
                if in_interface { "interface " } else { "" },
                current.loader,
                text(current.name),
                holder.loader,
                text(holder.name),
                text(culprit),
                describe_lineage(&[current, holder]),
            );
            self.fail(LINKAGE_ERROR, message)
        })?;
        Ok(method)
    }

    /// The method that `invokespecial` runs for `resolved`, which was named through `referenced` (JVMS 6.5).
    pub fn special_target(self, referenced: ClassRef, resolved: MethodRef) -> Res<MethodRef> {
        let current = self.current;
        if resolved.is_constructor() || resolved.is_private() {
            return Ok(resolved);
        }
        let is_direct = referenced == current || current.interfaces.contains(&referenced);
        if referenced.is_interface() && !is_direct && current.loader.must_verify() {
            let message = format_args!(
                "Interface method reference: '{}', is in an indirect superinterface of {current}",
                resolved.signature_in(referenced)
            );
            return Err(self.fail(INCOMPATIBLE_CLASS_CHANGE_ERROR, message));
        }
        let is_super_call = !referenced.is_interface() && referenced != current && current.is_subtype_of(referenced);
        let start = current.superclass.filter(|_| is_super_call).unwrap_or(referenced);
        let mut declared =
            start.ancestry().filter_map(|class| class.declared_method(resolved.name(), resolved.descriptor()));
        let selected =
            match declared.find(|method| !method.is_static() && (method.is_public() || !start.is_interface())) {
                Some(method) => method,
                None => start.select_default(resolved).map_err(|problem| self.report(problem))?,
            };
        if selected.is_abstract() {
            return Err(self.fail(ABSTRACT_METHOD_ERROR, format_args!("'{}'", selected.signature_in(referenced))));
        }
        Ok(selected)
    }
}
