//! Allocating objects.

use roya_abi::HubFlags;
use roya_classfile::BasicType;
use roya_gc::{Obj, Primitive};

use crate::exceptions::{CLONE_NOT_SUPPORTED, NEGATIVE_ARRAY_SIZE};
use crate::{ClassRef, Local, Res, Thread, known, vm};

/// What HotSpot allows, which libraries have come to count on.
const MAX_ARRAY_LENGTH: usize = i32::MAX as usize - 2;

/// The class whose instances wrap a primitive type.
pub fn wrapper_name(basic: BasicType) -> Option<&'static str> {
    Some(match basic {
        BasicType::Void | BasicType::Reference => return None,
        BasicType::Boolean => "java/lang/Boolean",
        BasicType::Byte => "java/lang/Byte",
        BasicType::Char => "java/lang/Character",
        BasicType::Short => "java/lang/Short",
        BasicType::Int => "java/lang/Integer",
        BasicType::Long => "java/lang/Long",
        BasicType::Float => "java/lang/Float",
        BasicType::Double => "java/lang/Double",
    })
}

impl Thread {
    pub(crate) fn allocated(&self, object: Option<Obj>) -> Res<Local> {
        match object {
            Some(object) => Ok(self.local(object)),
            None if vm().heap.overhead_limit_exceeded() => Err(self.throw_out_of_memory("GC overhead limit exceeded")),
            None => Err(self.throw_out_of_memory("Java heap space")),
        }
    }

    /// A zeroed instance of a concrete class, which the caller initialises.
    pub fn new_instance(&self, class: ClassRef) -> Res<Local> {
        self.allocated(vm().heap.allocate_instance(&self.block.mutator, class.hub.address()))
    }

    pub(crate) fn register_finalizer(&self, object: Local) -> Res<()> {
        if !vm().options.runtime.finalization {
            return Ok(());
        }
        self.invoke_static(known().finalizer, "register", "(Ljava/lang/Object;)V", &[object.into()]).map(drop)
    }

    /// `class` is the array's own class.
    pub fn new_array(&self, class: ClassRef, length: usize) -> Res<Local> {
        if length > MAX_ARRAY_LENGTH {
            return Err(self.throw_out_of_memory("Requested array size exceeds VM limit"));
        }
        self.allocated(vm().heap.allocate_array(&self.block.mutator, class.hub.address(), length))
    }

    pub fn new_array_of(&self, component: ClassRef, length: usize) -> Res<Local> {
        self.new_array(component.array_class(self)?, length)
    }

    /// An array of references, with each element made in a scope of its own.
    pub fn collect_array<T>(
        &self,
        component: ClassRef,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        mut make: impl FnMut(T) -> Res<Option<Local>>,
    ) -> Res<Local> {
        let items = items.into_iter();
        let array = self.new_array_of(component, items.len())?;
        for (index, item) in items.enumerate() {
            self.scope(|| make(item).map(|element| array.set_element(self, index, element)))?;
        }
        Ok(array)
    }

    /// An array of the primitive type `basic`, which has the size of a `T`.
    pub fn new_array_from<T: Primitive>(&self, basic: BasicType, values: &[T]) -> Res<Local> {
        assert_eq!(basic.primitive_size(), Some(size_of::<T>()));
        let array = self.new_array_of(known().primitive(basic), values.len())?;
        // SAFETY: the array is fresh, and has room for exactly these values.
        unsafe { array.raw().elements::<T>().copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Ok(array)
    }

    /// A length that Java code gave, or `NegativeArraySizeException`.
    pub fn array_length(&self, length: i32) -> Res<usize> {
        usize::try_from(length).map_err(|_| self.throw(NEGATIVE_ARRAY_SIZE, length))
    }

    /// `multianewarray`. `class` has at least as many dimensions as there are lengths.
    pub fn new_multi_array(&self, class: ClassRef, lengths: &[i32]) -> Res<Local> {
        lengths.iter().try_for_each(|&length| self.array_length(length).map(drop))?;
        self.nested_arrays(class, lengths)
    }

    /// Recurses at most 255 deep.
    fn nested_arrays(&self, class: ClassRef, lengths: &[i32]) -> Res<Local> {
        let array = self.new_array(class, lengths[0] as usize)?;
        if let Some(component) = class.component.filter(|_| lengths.len() > 1) {
            for index in 0..array.length() {
                self.scope(|| {
                    self.nested_arrays(component, &lengths[1..]).map(|row| array.set_element(self, index, Some(row)))
                })?;
            }
        }
        Ok(array)
    }

    /// `Object.clone`.
    pub fn clone_object(&self, original: Local) -> Res<Local> {
        let (class, heap, mutator) = (original.class(), vm().heap, &self.block.mutator);
        if !class.hub.flags.contains(HubFlags::CLONEABLE) {
            return Err(self.throw(CLONE_NOT_SUPPORTED, class));
        }
        let copy = self.allocated(if class.is_array() {
            heap.allocate_array_to_overwrite(mutator, class.hub.address(), original.length())
        } else {
            heap.allocate_instance(mutator, class.hub.address())
        })?;
        heap.clone_into(mutator, original.raw(), copy.raw());
        if class.hub.flags.contains(HubFlags::FINALIZABLE) {
            self.register_finalizer(copy)?;
        }
        Ok(copy)
    }

    /// The wrapper object for a primitive value of type `basic`; a reference stays as it is, and void is null.
    pub fn boxed(&self, basic: BasicType, value: crate::Value) -> Res<Option<Local>> {
        let Some(wrapper) = wrapper_name(basic) else { return Ok(basic.is_reference().then(|| value.obj()).flatten()) };
        let class = self.boot_class(wrapper)?;
        class.initialize(self)?;
        let object = self.new_instance(class)?;
        self.write_field(object, class.field_named("value").expect("a wrapper's value"), value);
        Ok(Some(object))
    }

    /// The primitive inside a wrapper object, with its type.
    pub fn unboxed(&self, object: Local) -> Option<(BasicType, crate::Value)> {
        let class = object.class();
        let field = class
            .field_named("value")
            .filter(|field| wrapper_name(field.basic).is_some_and(|name| name.as_bytes() == class.name))?;
        Some((field.basic, self.read_field(object, field)))
    }

    /// A plain load. For a static field, `object` is its class's mirror.
    pub fn read_field(&self, object: Local, field: &crate::Field) -> crate::Value {
        if field.basic.is_reference() {
            object.get_ref(self, field.offset).into()
        } else {
            field.primitive_in(object.raw())
        }
    }

    /// A plain store. For a static field, `object` is its class's mirror.
    pub fn write_field(&self, object: Local, field: &crate::Field, value: crate::Value) {
        match field.basic.primitive_size() {
            None => object.set_ref(self, field.offset, value.obj()),
            Some(1) if field.basic == BasicType::Boolean => object.set(field.offset, value.int() as i8 & 1),
            Some(1) => object.set(field.offset, value.int() as i8),
            Some(2) => object.set(field.offset, value.int() as i16),
            Some(4) => object.set(field.offset, value.int()),
            Some(_) => object.set(field.offset, value.long()),
        }
    }
}
