//! Checks of fields and methods (JVMS 4.5 and 4.6).

use super::attributes::Place;
use super::{Checked, Checker, JAVA_5, JAVA_7, JAVA_8, JAVA_17, first_duplicate};
use crate::bytes::{u8_at, u16_at};
use crate::{Access, Attribute, BasicType, FieldInfo, FormatError, Indices, MemberInfo, MethodDescriptor, MethodInfo};
use crate::{Tag, mutf8};

const MAX_PARAMETER_SLOTS: usize = 255;

fn has_one_visibility(access: Access) -> bool {
    (access & (Access::PUBLIC | Access::PRIVATE | Access::PROTECTED)).bits().count_ones() <= 1
}

impl<'a> Checker<'a> {
    fn member_indices(&self, member: &MemberInfo<'_>, kind: &str) -> Checked {
        for (index, part) in [(member.name_index, "name"), (member.descriptor_index, "signature")] {
            require!(self, self.is(index, Tag::Utf8), "Invalid constant pool index {index} for {kind} {part}");
        }
        Ok(())
    }

    fn all_distinct(&self, members: impl Iterator<Item = MemberInfo<'a>>, kind: &str) -> Checked {
        let Some((name, descriptor)) = first_duplicate(members.map(|m| (m.name, m.descriptor))) else { return Ok(()) };
        let (name, descriptor) = (mutf8::to_string(name), mutf8::to_string(descriptor));
        Err(self.refuse(format_args!("Duplicate {kind} name \"{name}\" with signature \"{descriptor}\"")))
    }

    /// `flag`, if the class is new enough for the bit to have that meaning.
    fn since(&self, major: u16, flag: Access) -> Access {
        if self.major >= major { flag } else { Access::empty() }
    }

    pub(super) fn fields(&self) -> Checked {
        for field in self.class.fields() {
            self.field_flags(field.access & Access::FIELD_BITS)?;
            self.member_indices(&field, "field")?;
            self.field_name_and_descriptor(field.name_index, field.descriptor_index)?;
            let is_static = field.access.is_static();
            self.attributes(field.attributes, Place::Field { is_static }, |attribute| match attribute.name {
                b"ConstantValue" if is_static => self.constant_value(&field, attribute),
                _ => Ok(()),
            })?;
        }
        self.all_distinct(self.class.fields(), "field")
    }

    fn field_flags(&self, access: Access) -> Checked {
        let is_legal = if self.class.access().is_interface() {
            access.contains(Access::PUBLIC | Access::STATIC | Access::FINAL)
                && !access.intersects(Access::VOLATILE | Access::TRANSIENT | self.since(JAVA_5, Access::ENUM))
        } else {
            !access.contains(Access::FINAL | Access::VOLATILE)
        };
        if is_legal && has_one_visibility(access) {
            return Ok(());
        }
        Err(FormatError::new(format!("Illegal field modifiers in class {}: 0x{:X}", self.class_name(), access.bits())))
    }

    fn constant_value(&self, field: &FieldInfo<'_>, attribute: &Attribute<'_>) -> Checked {
        let (length, index) = (attribute.data.len(), u16_at(attribute.data, 0));
        require!(self, length == 2, "Invalid ConstantValue field attribute length {length}");
        require!(self, !self.is(index, Tag::Invalid), "Bad initial value index {index} in ConstantValue attribute");
        let expected = match BasicType::of(field.descriptor).computational() {
            BasicType::Int => Tag::Integer,
            BasicType::Long => Tag::Long,
            BasicType::Float => Tag::Float,
            BasicType::Double => Tag::Double,
            _ => {
                let is_string = field.descriptor == b"Ljava/lang/String;" && self.is(index, Tag::String);
                require!(self, is_string, "Bad string initial value");
                Tag::String
            }
        };
        require!(self, self.is(index, expected), "Inconsistent constant value type");
        Ok(())
    }

    pub(super) fn methods(&self) -> Checked {
        self.class.methods().try_for_each(|method| self.method(&method))?;
        self.all_distinct(self.class.methods(), "method")
    }

    fn method(&self, method: &MethodInfo<'a>) -> Checked {
        self.member_indices(method, "method")?;
        let is_initializer = method.name == b"<clinit>";
        if is_initializer {
            require!(self, self.major < JAVA_7 || method.access.is_static(), "Method <clinit> is not static");
        } else {
            self.method_flags(method)?;
        }
        if self.class.access().is_interface() {
            require!(self, method.name != b"<init>", "Interface cannot have a method named <init>");
        }
        self.method_name_and_descriptor(method.name_index, method.descriptor_index)?;
        let slots = MethodDescriptor(method.descriptor).parameter_slots() + usize::from(!method.is_static());
        require!(self, slots <= MAX_PARAMETER_SLOTS, "Too many arguments in method signature");

        let needs_code = is_initializer || !method.access.intersects(Access::NATIVE | Access::ABSTRACT);
        let mut has_code = false;
        self.attributes(method.attributes, Place::Method, |attribute| match attribute.name {
            b"Code" => {
                require!(self, needs_code, "Code attribute in native or abstract methods");
                has_code = true;
                self.code(attribute, slots)
            }
            b"Exceptions" => {
                require!(self, attribute.is_table(2), "Exceptions attribute has wrong length");
                for index in Indices::counted(attribute.data) {
                    require!(self, self.is(index, Tag::Class), "Exception name has bad type at constant pool {index}");
                }
                Ok(())
            }
            b"MethodParameters" => {
                let (length, count) = (attribute.data.len(), usize::from(u8_at(attribute.data, 0)));
                require!(self, length == 1 + 4 * count, "Invalid MethodParameters method attribute length {length}");
                Ok(())
            }
            _ => Ok(()),
        })?;
        require!(self, has_code == needs_code, "Absent Code attribute in method that is not native or abstract");
        Ok(())
    }

    fn method_flags(&self, method: &MethodInfo<'_>) -> Checked {
        let access = method.access & Access::METHOD_BITS;
        // Java 17 made all arithmetic strict, and the bit meaningless.
        let strict = if self.major < JAVA_17 { Access::STRICT } else { Access::empty() };
        let mut forbidden = Access::empty();
        if access.is_abstract() {
            forbidden |= Access::PRIVATE | Access::STATIC | Access::FINAL | Access::NATIVE;
            forbidden |= self.since(JAVA_5, Access::SYNCHRONIZED | strict);
        }
        let mut is_legal = has_one_visibility(access);
        if !self.class.access().is_interface() {
            if method.name == b"<init>" {
                forbidden |= Access::STATIC | Access::FINAL | Access::SYNCHRONIZED | Access::NATIVE | Access::ABSTRACT;
                forbidden |= self.since(JAVA_5, Access::BRIDGE);
            }
        } else if self.major >= JAVA_8 {
            forbidden |= Access::PROTECTED | Access::FINAL | Access::SYNCHRONIZED | Access::NATIVE;
            is_legal &= !access.is_package_private();
        } else {
            is_legal &= access.contains(Access::PUBLIC | Access::ABSTRACT);
        }
        if is_legal && !access.intersects(forbidden) {
            return Ok(());
        }
        let (name, class, flags) = (self.text(method.name_index), self.class_name(), access.bits());
        Err(FormatError::new(format!("Method {name} in class {class} has illegal modifiers: 0x{flags:X}")))
    }
}
