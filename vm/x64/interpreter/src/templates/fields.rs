//! Loads and stores of fields and array elements.

use roya_abi::Fault;
use roya_masm::layout::{ARRAY_ELEMENTS, ARRAY_LENGTH, HUB_COMPONENT, OBJECT_HUB};
use roya_masm::*;

use super::{Generator, Value};
use crate::ops::*;

/// How a value lies in the heap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Storage {
    Signed(Size),
    Unsigned(Size),
    Reference,
}

impl Storage {
    /// The storage that a field or an array operation is for.
    pub fn of(op: u8) -> Storage {
        match op {
            GET_BYTE | PUT_BOOLEAN | PUT_BYTE | BALOAD | BASTORE => Storage::Signed(B),
            GET_SHORT | PUT_SHORT | SALOAD => Storage::Signed(W),
            GET_CHAR | CALOAD | CASTORE => Storage::Unsigned(W),
            GET_INT | PUT_INT | IALOAD | IASTORE => Storage::Unsigned(D),
            GET_LONG | PUT_LONG | LALOAD | LASTORE => Storage::Unsigned(Q),
            _ => Storage::Reference,
        }
    }

    /// As [`Generator::give`] takes it.
    fn stack_size(self) -> Size {
        if self == Storage::Unsigned(Q) { Q } else { D }
    }
}

impl Generator<'_> {
    pub fn load_from_heap(&mut self, storage: Storage, dst: Reg, place: Mem) {
        match storage {
            Storage::Signed(size) => self.movsx(D, dst, size, place),
            Storage::Unsigned(size) => self.movzx(dst, size, place),
            Storage::Reference => self.load_ref(dst, place),
        }
    }

    /// Clobbers `rcx`.
    pub fn store_to_heap(&mut self, storage: Storage, place: Mem, value: Reg) {
        match storage {
            Storage::Signed(size) | Storage::Unsigned(size) => self.mov(size, place, value),
            Storage::Reference => self.store_ref(place, Some(value), RCX),
        }
    }

    /// Pops a reference, and throws if it is null.
    pub fn take_object(&mut self) -> Reg {
        let object = self.take_slot();
        self.check_null(object);
        object
    }

    pub fn check_null(&mut self, object: Reg) {
        self.test(Q, object, object);
        self.a.jcc(Cond::E, self.null_pointer[self.position as usize]);
    }

    fn field(&mut self, object: Reg) -> Mem {
        self.load_operand(RDX);
        object.at(0).indexed(RDX, 1)
    }

    pub fn get_field(&mut self, op: u8) {
        let (storage, object) = (Storage::of(op), self.take_object());
        let field = self.field(object);
        self.load_from_heap(storage, object, field);
        self.give(storage.stack_size(), Value::Reg(object));
    }

    pub fn put_field(&mut self, op: u8) {
        let (plain, is_static, volatile) = put_field_parts(op);
        let storage = Storage::of(plain);
        let mirror = is_static.then(|| self.take_slot());
        let value = self.take_number(storage.stack_size());
        let object = mirror.unwrap_or_else(|| self.take_object());
        if plain == PUT_BOOLEAN {
            self.and(D, value, 1);
        }
        let field = self.field(object);
        self.store_to_heap(storage, field, value);
        if volatile {
            self.store_load_fence();
        }
    }

    pub fn array_access(&mut self, op: u8) {
        let storage = Storage::of(op);
        match op {
            ARRAYLENGTH => {
                let array = self.take_object();
                self.mov(D, array, array.at(ARRAY_LENGTH));
                self.give(D, Value::Reg(array));
            }
            IALOAD..=SALOAD => {
                let (array, element) = self.take_element(storage);
                self.load_from_heap(storage, array, element);
                self.give(storage.stack_size(), Value::Reg(array));
            }
            _ => {
                let value = self.take_number(storage.stack_size());
                let (array, element) = self.take_element(storage);
                match op {
                    AASTORE => self.check_store(array, value),
                    BASTORE => self.narrow_if_boolean(array, value),
                    _ => {}
                }
                self.store_to_heap(storage, element, value);
            }
        }
    }

    /// Pops an array and an index, which goes to `rdx`, and checks both.
    fn take_element(&mut self, storage: Storage) -> (Reg, Mem) {
        let index = self.take(D);
        let array = self.take_object();
        let index = self.source(index);
        self.mov(D, RDX, index);
        let out_of_bounds = self.fault(Fault::ArrayIndex, Some([RDX.into(), array.at(ARRAY_LENGTH).into()]));
        self.cmp(D, RDX, array.at(ARRAY_LENGTH));
        self.jcc(Cond::AE, out_of_bounds);
        let size = match storage {
            Storage::Signed(size) | Storage::Unsigned(size) => size,
            Storage::Reference => self.ref_size(),
        };
        (array, array.at(ARRAY_ELEMENTS).indexed(RDX, size.bytes()))
    }

    fn check_store(&mut self, array: Reg, value: Reg) {
        let (hub, component, allowed) = (self.temp(), self.temp(), self.label());
        let refused = self.fault(Fault::ArrayStore, Some([value.into(), value.into()]));
        self.test(Q, value, value);
        self.jcc_short(Cond::E, allowed);
        self.load_hub(hub, value);
        self.load_hub(component, array);
        self.mov(D, component, component.at(HUB_COMPONENT));
        self.check_dynamic_subtype(hub, component, RCX, refused);
        self.bind(allowed);
    }

    fn narrow_if_boolean(&mut self, array: Reg, value: Reg) {
        self.mov(D, RCX, value);
        self.and(D, RCX, 1);
        self.a.cmp(D, array.at(OBJECT_HUB), self.config.boolean_array);
        self.cmov(Cond::E, D, value, RCX);
    }
}
