//! `Field`, `Method`, `Constructor`, `Parameter` and `RecordComponent` objects.
//!
//! A member's `slot` is its position in its class's fields or methods.

use roya_classfile::{Access, Attributes, FieldType, MethodDescriptor, RecordComponent, Tag};
use roya_runtime::exceptions::ILLEGAL_ARGUMENT;
use roya_runtime::{Args, Class, ClassRef, FieldRef, Local, MethodRef, Res, Thread, known, strings};

use crate::binding::{optional_bytes, optional_string, this_class};

layout!(FieldObject = "java/lang/reflect/Field" {
    holder = "clazz", slot = "slot", name = "name", kind = "type", modifiers = "modifiers",
    trusted_final = "trustedFinal", signature = "signature", annotations = "annotations",
});
layout!(MethodObject = "java/lang/reflect/Method" {
    holder = "clazz", slot = "slot", parameters = "parameterTypes", exceptions = "exceptionTypes",
    modifiers = "modifiers", signature = "signature", annotations = "annotations",
    parameter_annotations = "parameterAnnotations",
    name = "name", result = "returnType", annotation_default = "annotationDefault",
});
layout!(ConstructorObject = "java/lang/reflect/Constructor" {
    holder = "clazz", slot = "slot", parameters = "parameterTypes", exceptions = "exceptionTypes",
    modifiers = "modifiers", signature = "signature", annotations = "annotations",
    parameter_annotations = "parameterAnnotations",
});
layout!(ComponentObject = "java/lang/reflect/RecordComponent" {
    holder = "clazz", name = "name", kind = "type", accessor = "accessor", signature = "signature",
    annotations = "annotations", type_annotations = "typeAnnotations",
});

const ANNOTATIONS: &[u8] = b"RuntimeVisibleAnnotations";
const TYPE_ANNOTATIONS: &[u8] = b"RuntimeVisibleTypeAnnotations";

natives! {
    b"getDeclaredFields0" => |t, args| {
        let fields: Vec<_> = linked(t, args)?.fields.iter().filter(|field| is_wanted(args, field.access)).collect();
        t.collect_array(FieldObject::get(t)?.class, fields, |field| reflect_field(t, field).map(Some))
    },
    b"getDeclaredMethods0" => |t, args| {
        declared_methods(t, args, MethodObject::get(t)?.class, |method| !method.name().starts_with(b"<"))
    },
    b"getDeclaredConstructors0" => |t, args| {
        declared_methods(t, args, ConstructorObject::get(t)?.class, |method| method.is_constructor())
    },
    b"getRecordComponents0" => |t, args| {
        let class = this_class(args);
        let Some(components) = class.attributes().and_then(|it| it.record_components()) else { return Ok(None) };
        let reflect = |component| reflect_component(t, class, component).map(Some);
        t.collect_array(ComponentObject::get(t)?.class, components, reflect).map(Some)
    },
    b"getParameters0" => parameters,
    b"getTypeAnnotationBytes0" => |t, args| {
        let is_field = args.this().class() == FieldObject::get(t)?.class;
        let info = if is_field { Some(field_of(t, args.this())?.info()) } else { method_of(t, args.this())?.info() };
        optional_bytes(t, info.and_then(|info| info.attributes.find(TYPE_ANNOTATIONS)))
    },
}

fn linked(t: &Thread, args: Args) -> Res<ClassRef> {
    let class = this_class(args);
    class.link(t).map(|()| class)
}

fn is_wanted(args: Args, access: Access) -> bool {
    let public_only = args.bool(1);
    access.is_public() || !public_only
}

fn declared_methods(t: &Thread, args: Args, kind: ClassRef, is_of_kind: fn(MethodRef) -> bool) -> Res<Local> {
    let methods = linked(t, args)?.methods.iter().filter(|method| is_of_kind(method) && is_wanted(args, method.access));
    t.collect_array(kind, methods.collect::<Vec<_>>(), |method| reflect_method(t, method).map(Some))
}

/// Fills in a new reflection object.
struct Builder<'t> {
    t: &'t Thread,
    object: Local,
    holder: ClassRef,
    attributes: Option<Attributes<'static>>,
}

impl Builder<'_> {
    fn set(&self, offset: u32, value: impl Into<Option<Local>>) {
        self.object.set_ref(self.t, offset, value.into());
    }

    fn set_name(&self, offset: u32, name: &[u8]) -> Res<()> {
        strings::intern_mutf8(self.t, name).map(|name| self.set(offset, name))
    }

    fn load(&self, descriptor: FieldType) -> Res<Option<Local>> {
        Ok(Some(self.holder.loader.load_type(self.t, descriptor)?.mirror()))
    }

    fn set_signature(&self, offset: u32) -> Res<()> {
        self.attributes.and_then(|it| it.signature()).map_or(Ok(()), |signature| self.set_name(offset, signature))
    }

    fn set_attribute(&self, offset: u32, name: &[u8]) -> Res<()> {
        optional_bytes(self.t, self.attributes.and_then(|it| it.find(name))).map(|bytes| self.set(offset, bytes))
    }
}

/// A new `Field`.
pub fn reflect_field(t: &Thread, field: FieldRef) -> Res<Local> {
    let (layout, holder) = (FieldObject::get(t)?, field.holder());
    let new = Builder { t, object: t.new_instance(layout.class)?, holder, attributes: Some(field.info().attributes) };
    new.set(layout.holder, holder.mirror());
    new.object.set(layout.slot, field.index() as i32);
    new.object.set(layout.modifiers, i32::from((field.access & Access::FIELD_BITS).bits()));
    new.object.set(layout.trusted_final, i8::from(field.is_trusted_final()));
    new.set_name(layout.name, field.name())?;
    new.set(layout.kind, new.load(FieldType(field.descriptor()))?);
    new.set_signature(layout.signature)?;
    new.set_attribute(layout.annotations, ANNOTATIONS)?;
    Ok(new.object)
}

/// A new `Method` or `Constructor`.
pub fn reflect_method(t: &Thread, method: MethodRef) -> Res<Local> {
    // The two classes declare the same fields, each for itself.
    macro_rules! executable {
        ($layout:expr) => {{
            let (layout, holder) = ($layout, method.holder());
            let attributes = method.info().map(|info| info.attributes);
            let new = Builder { t, object: t.new_instance(layout.class)?, holder, attributes };
            new.set(layout.holder, holder.mirror());
            new.object.set(layout.slot, method.index() as i32);
            new.object.set(layout.modifiers, i32::from(method.access.bits()));
            let parameters: smallvec::SmallVec<[_; 8]> = method.parameters().collect();
            new.set(layout.parameters, t.collect_array(known().class, parameters, |parameter| new.load(parameter))?);
            let exceptions = attributes.map(|attributes| attributes.exceptions()).unwrap_or_default();
            let load = |index| Ok(Some(holder.loader.load(t, holder.pool().class_name(index))?.mirror()));
            new.set(layout.exceptions, t.collect_array(known().class, exceptions, load)?);
            new.set_signature(layout.signature)?;
            new.set_attribute(layout.annotations, ANNOTATIONS)?;
            new.set_attribute(layout.parameter_annotations, b"RuntimeVisibleParameterAnnotations")?;
            new
        }};
    }
    if method.is_constructor() {
        return Ok(executable!(ConstructorObject::get(t)?).object);
    }
    let layout = MethodObject::get(t)?;
    let new = executable!(layout);
    new.set_name(layout.name, method.name())?;
    new.set(layout.result, new.load(MethodDescriptor(method.descriptor()).return_type())?);
    new.set_attribute(layout.annotation_default, b"AnnotationDefault")?;
    Ok(new.object)
}

fn reflect_component(t: &Thread, holder: ClassRef, component: RecordComponent<'static>) -> Res<Local> {
    let layout = ComponentObject::get(t)?;
    let [name, descriptor] = [component.name_index, component.descriptor_index].map(|index| holder.pool().utf8(index));
    let new = Builder { t, object: t.new_instance(layout.class)?, holder, attributes: Some(component.attributes) };
    new.set(layout.holder, holder.mirror());
    new.set_name(layout.name, name)?;
    new.set(layout.kind, new.load(FieldType(descriptor))?);
    let accessor = holder.declared_method(name, &[b"()", descriptor].concat()).filter(|method| !method.is_static());
    new.set(layout.accessor, accessor.map(|method| reflect_method(t, method)).transpose()?);
    new.set_signature(layout.signature)?;
    new.set_attribute(layout.annotations, ANNOTATIONS)?;
    new.set_attribute(layout.type_annotations, TYPE_ANNOTATIONS)?;
    Ok(new.object)
}

fn member_at<T>(
    t: &Thread,
    object: Local,
    (kind, holder, slot): (ClassRef, u32, u32),
    members: fn(ClassRef) -> &'static [T],
) -> Res<&'static T> {
    if object.class() != kind {
        return Err(t.throw(ILLEGAL_ARGUMENT, object.class()));
    }
    let holder = Class::of_mirror(t.non_null(object.get_ref(t, holder))?);
    members(holder).get(object.get::<i32>(slot) as usize).ok_or_else(|| t.throw(ILLEGAL_ARGUMENT, "Bad member slot"))
}

/// The field behind a `Field`.
pub fn field_of(t: &Thread, object: Local) -> Res<FieldRef> {
    let layout = FieldObject::get(t)?;
    member_at(t, object, (layout.class, layout.holder, layout.slot), |class| class.fields)
}

/// The method behind a `Method` or a `Constructor`.
pub fn method_of(t: &Thread, object: Local) -> Res<MethodRef> {
    let layout = match MethodObject::get(t)? {
        layout if layout.class == object.class() => (layout.class, layout.holder, layout.slot),
        _ => ConstructorObject::get(t).map(|layout| (layout.class, layout.holder, layout.slot))?,
    };
    member_at(t, object, layout, |class| class.methods)
}

fn parameters(t: &Thread, args: Args) -> Res<Option<Local>> {
    let method = method_of(t, args.this())?;
    let Some(rows) = method.info().and_then(|info| info.attributes.method_parameters()) else { return Ok(None) };
    let (class, pool) = (t.boot_class("java/lang/reflect/Parameter")?, method.holder().pool());
    let array = t.collect_array(class, rows.enumerate(), |(position, row)| {
        if usize::from(row.name) >= pool.count() {
            return Err(t.throw(ILLEGAL_ARGUMENT, "Constant pool index out of bounds"));
        } else if row.name != 0 && pool.tag(row.name) != Tag::Utf8 {
            return Err(t.throw(ILLEGAL_ARGUMENT, "Wrong type at constant pool index"));
        }
        let name = optional_string(t, (row.name != 0).then(|| pool.utf8(row.name)))?;
        let arguments = [name.into(), i32::from(row.flags).into(), args.this().into(), (position as i32).into()];
        t.construct(class, "(Ljava/lang/String;ILjava/lang/reflect/Executable;I)V", &arguments).map(Some)
    });
    array.map(Some)
}
