//! Just enough of a class-file writer for code that only branches forwards.

use hashbrown::HashMap;
use roya_classfile::{Access, BasicType, FieldType, MethodDescriptor, Tag, op};

const MAGIC_AND_VERSION: [u8; 8] = [0xCA, 0xFE, 0xBA, 0xBE, 0, 0, 0, 61];
pub const OBJECT: &[u8] = b"java/lang/Object";

/// A count, then that many items.
#[derive(Default)]
struct Table {
    count: u16,
    bytes: Vec<u8>,
}

impl Table {
    fn push(&mut self, parts: &[&[u8]]) {
        self.count += 1;
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
    }

    fn encoded(&self) -> Vec<u8> {
        [&self.count.to_be_bytes(), &self.bytes[..]].concat()
    }
}

/// A final, synthetic class.
pub struct ClassWriter {
    pub name: Vec<u8>,
    pub parent: Vec<u8>,
    constants: Table,
    indices: HashMap<Vec<u8>, u16>,
    interfaces: Table,
    fields: Table,
    methods: Table,
}

type Index = [u8; 2];

impl ClassWriter {
    pub fn new(name: Vec<u8>) -> ClassWriter {
        let constants = Table { count: 1, bytes: Vec::new() };
        let (interfaces, fields, methods) = Default::default();
        ClassWriter { name, parent: OBJECT.to_vec(), constants, indices: HashMap::new(), interfaces, fields, methods }
    }

    fn constant(&mut self, tag: Tag, first: &[u8], second: &[u8]) -> Index {
        let index = self.indices.entry([&[tag as u8], first, second].concat()).or_insert_with_key(|entry| {
            self.constants.push(&[entry]);
            self.constants.count - 1
        });
        index.to_be_bytes()
    }

    fn utf8(&mut self, text: &[u8]) -> Index {
        self.constant(Tag::Utf8, &(text.len() as u16).to_be_bytes(), text)
    }

    fn naming(&mut self, tag: Tag, text: &[u8]) -> Index {
        let text = self.utf8(text);
        self.constant(tag, &text, &[])
    }

    pub fn implement(&mut self, interface: &[u8]) {
        let index = self.naming(Tag::Class, interface);
        self.interfaces.push(&[&index]);
    }

    pub fn field(&mut self, access: Access, name: &[u8], descriptor: &[u8]) {
        let (name, descriptor) = (self.utf8(name), self.utf8(descriptor));
        self.fields.push(&[&access.bits().to_be_bytes(), &name, &descriptor, &[0, 0]]);
    }

    /// `max_stack` is a bound that the caller knows; the locals are counted.
    pub fn method<E>(
        &mut self,
        access: Access,
        name: &[u8],
        descriptor: &[u8],
        max_stack: usize,
        body: impl FnOnce(&mut CodeWriter) -> Result<(), E>,
    ) -> Result<(), E> {
        let locals = MethodDescriptor(descriptor).parameter_slots() + usize::from(!access.contains(Access::STATIC));
        let mut writer = CodeWriter { class: self, code: Vec::new(), handlers: Table::default(), locals };
        body(&mut writer)?;
        let CodeWriter { code, handlers, locals, .. } = writer;
        let (name, descriptor, attribute) = (self.utf8(name), self.utf8(descriptor), self.utf8(b"Code"));
        let [max_stack, locals] = [max_stack, locals].map(|count| (count as u16).to_be_bytes());
        let body =
            [&max_stack[..], &locals, &(code.len() as u32).to_be_bytes(), &code, &handlers.encoded(), &[0; 2]].concat();
        let length = (body.len() as u32).to_be_bytes();
        self.methods.push(&[&access.bits().to_be_bytes(), &name, &descriptor, &[0, 1], &attribute, &length, &body]);
        Ok(())
    }

    pub fn finish(mut self) -> Vec<u8> {
        let (this, parent) =
            (self.naming(Tag::Class, &self.name.clone()), self.naming(Tag::Class, &self.parent.clone()));
        let access = (Access::FINAL | Access::SUPER | Access::SYNTHETIC).bits().to_be_bytes();
        let members = [self.interfaces, self.fields, self.methods].map(|table| table.encoded()).concat();
        [&MAGIC_AND_VERSION[..], &self.constants.encoded(), &access, &this, &parent, &members, &[0, 0]].concat()
    }
}

pub struct CodeWriter<'a> {
    class: &'a mut ClassWriter,
    code: Vec<u8>,
    handlers: Table,
    locals: usize,
}

/// A branch whose target is still to come, by its position.
#[must_use]
pub struct Jump(usize);

/// How far the opcode for this type is from that for `int`, among the loads, the stores and the returns.
fn variant(basic: BasicType) -> u8 {
    match basic {
        BasicType::Long => 1,
        BasicType::Float => 2,
        BasicType::Double => 3,
        BasicType::Reference => 4,
        BasicType::Void => 5,
        _ => 0,
    }
}

/// Each parameter with its slot, counting from `first`.
pub fn slots(descriptor: &[u8], first: usize) -> impl Iterator<Item = (usize, FieldType<'_>)> {
    MethodDescriptor(descriptor)
        .parameters()
        .scan(first, |next, parameter| Some((std::mem::replace(next, *next + parameter.basic().slots()), parameter)))
}

impl CodeWriter<'_> {
    pub fn op(&mut self, opcode: u8) {
        self.code.push(opcode);
    }

    fn with_index(&mut self, opcode: u8, index: Index) {
        self.code.extend([opcode, index[0], index[1]]);
    }

    fn local(&mut self, opcode: u8, basic: BasicType, slot: usize) {
        match u8::try_from(slot) {
            Ok(slot) => self.code.extend([opcode + variant(basic), slot]),
            Err(_) => {
                self.op(op::WIDE);
                self.with_index(opcode + variant(basic), (slot as u16).to_be_bytes());
            }
        }
    }

    pub fn load(&mut self, basic: BasicType, slot: usize) {
        self.local(op::ILOAD, basic, slot);
    }

    /// Stores to a new local, and returns its slot.
    pub fn keep(&mut self, basic: BasicType) -> usize {
        let slot = self.locals;
        self.locals += basic.slots();
        self.local(op::ISTORE, basic, slot);
        slot
    }

    pub fn leave(&mut self, basic: BasicType) {
        self.op(op::IRETURN + variant(basic));
    }

    /// Returns an `int`.
    pub fn answer(&mut self, value: i16) {
        self.number(value);
        self.leave(BasicType::Int);
    }

    pub fn jump(&mut self, opcode: u8) -> Jump {
        self.with_index(opcode, [0; 2]);
        Jump(self.code.len() - 3)
    }

    /// Makes the next instruction the branch's target.
    pub fn land(&mut self, Jump(from): Jump) {
        let distance = i16::try_from(self.code.len() - from).expect("callers bound the size of their code");
        self.code[from + 1..from + 3].copy_from_slice(&distance.to_be_bytes());
    }

    pub fn position(&self) -> usize {
        self.code.len()
    }

    /// Makes the next instruction the handler of whatever is thrown in a range of positions.
    pub fn catch_all(&mut self, range: std::ops::Range<usize>) {
        let row = [range.start, range.end, self.position(), 0].map(|number| (number as u16).to_be_bytes());
        self.handlers.push(&[row.as_flattened()]);
    }

    /// Pushes a field of `this`.
    pub fn own_field(&mut self, name: &[u8], descriptor: &[u8]) {
        self.load(BasicType::Reference, 0);
        self.member(op::GETFIELD, &self.class.name.clone(), name, descriptor);
    }

    pub fn number(&mut self, value: i16) {
        self.with_index(op::SIPUSH, value.to_be_bytes());
    }

    pub fn string(&mut self, text: &[u8]) {
        let index = self.class.naming(Tag::String, text);
        self.with_index(op::LDC_W, index);
    }

    /// `new`, `anewarray`, `checkcast` or `ldc_w`.
    pub fn with_class(&mut self, opcode: u8, class: &[u8]) {
        let index = self.class.naming(Tag::Class, class);
        self.with_index(opcode, index);
    }

    /// A field instruction, or a call of a class's method.
    pub fn member(&mut self, opcode: u8, class: &[u8], name: &[u8], descriptor: &[u8]) {
        let tag = if descriptor.starts_with(b"(") { Tag::Methodref } else { Tag::Fieldref };
        self.tagged_member(opcode, tag, class, name, descriptor);
    }

    pub fn tagged_member(&mut self, opcode: u8, tag: Tag, class: &[u8], name: &[u8], descriptor: &[u8]) {
        let (name_index, descriptor_index) = (self.class.utf8(name), self.class.utf8(descriptor));
        let name_and_type = self.class.constant(Tag::NameAndType, &name_index, &descriptor_index);
        let class = self.class.naming(Tag::Class, class);
        let index = self.class.constant(tag, &class, &name_and_type);
        self.with_index(opcode, index);
        if opcode == op::INVOKEINTERFACE {
            self.code.extend([MethodDescriptor(descriptor).parameter_slots() as u8 + 1, 0]);
        }
    }
}
