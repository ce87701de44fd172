//! Checks of the constant pool (JVMS 4.4).

use super::{Checked, Checker, JAVA_7, JAVA_8, JAVA_11, Role};
use crate::{RefKind, Tag, mutf8};

/// The last version in which a character may take more bytes than it needs.
const JAVA_1_3: u16 = 47;

impl Checker<'_> {
    pub(super) fn indices(&self) -> impl Iterator<Item = u16> + use<> {
        1..self.pool.count() as u16
    }

    pub(super) fn constants(&self) -> Checked {
        self.indices().try_for_each(|index| self.links(index))?;
        self.indices().try_for_each(|index| self.meaning(index))
    }

    fn refers_to(&self, index: u16, tag: Tag) -> Checked {
        require!(self, self.is(index, tag), "Invalid constant pool index {index}");
        Ok(())
    }

    /// Checks that an entry is allowed in this version and refers to entries of the right kinds.
    fn links(&self, index: u16) -> Checked {
        let tag = self.pool.tag(index);
        let first_major = match tag {
            Tag::MethodHandle | Tag::MethodType | Tag::InvokeDynamic => JAVA_7,
            Tag::Dynamic => JAVA_11,
            _ => 0,
        };
        require!(self, self.major >= first_major, "Class file version does not support constant tag {}", tag as u8);
        let (first, second) = (self.pool.first_item(index), self.pool.second_item(index));
        match tag {
            Tag::Utf8 => {
                let is_valid = mutf8::is_valid(self.pool.utf8(index), self.major <= JAVA_1_3);
                require!(self, is_valid, "Illegal UTF8 string in constant pool");
                Ok(())
            }
            Tag::Class | Tag::String | Tag::MethodType => self.refers_to(first, Tag::Utf8),
            Tag::NameAndType => self.refers_to(first, Tag::Utf8).and_then(|()| self.refers_to(second, Tag::Utf8)),
            Tag::Fieldref | Tag::Methodref | Tag::InterfaceMethodref => {
                self.refers_to(first, Tag::Class).and_then(|()| self.refers_to(second, Tag::NameAndType))
            }
            Tag::Dynamic | Tag::InvokeDynamic => self.refers_to(second, Tag::NameAndType),
            Tag::Module | Tag::Package => Err(self.refuse(format_args!("Unknown constant tag {}", tag as u8))),
            _ => Ok(()),
        }
    }

    /// Checks the names and descriptors that an entry leads to.
    fn meaning(&self, index: u16) -> Checked {
        let items = |index| (self.pool.first_item(index), self.pool.second_item(index));
        let (first, second) = items(index);
        match self.pool.tag(index) {
            Tag::Class => self.name(first, Role::ClassName),
            Tag::MethodType => self.descriptor(first, first, Role::MethodDescriptor),
            Tag::MethodHandle => self.method_handle(index),
            Tag::NameAndType => {
                require!(
                    self,
                    !self.pool.utf8(second).is_empty(),
                    "Illegal zero length constant pool entry at {second}"
                );
                require!(self, !self.pool.utf8(first).is_empty(), "Illegal zero length constant pool entry at {first}");
                if self.pool.utf8(second).starts_with(b"(") {
                    self.method_name_and_descriptor(first, second)
                } else {
                    self.field_name_and_descriptor(first, second)
                }
            }
            Tag::Fieldref | Tag::Dynamic => {
                let (name, descriptor) = items(second);
                self.field_name_and_descriptor(name, descriptor)
            }
            tag @ (Tag::Methodref | Tag::InterfaceMethodref | Tag::InvokeDynamic) => {
                let (name, descriptor) = items(second);
                let is_callable = tag != Tag::Methodref || self.pool.utf8(name) != b"<clinit>";
                require!(self, is_callable, "Bad method name at constant pool index {name}");
                self.method_name_and_descriptor(name, descriptor)
            }
            _ => Ok(()),
        }
    }

    fn method_handle(&self, index: u16) -> Checked {
        let Some((kind, member)) = self.pool.method_handle(index) else {
            return Err(self.refuse(format_args!("Bad method handle kind at constant pool index {index}")));
        };
        let tag = self.pool.tag(member);
        let (fits, expected) = match kind {
            _ if kind.is_field() => (tag == Tag::Fieldref, "a field"),
            RefKind::InvokeInterface => (tag == Tag::InterfaceMethodref, "an interface method"),
            RefKind::InvokeStatic | RefKind::InvokeSpecial if self.major >= JAVA_8 => {
                (matches!(tag, Tag::Methodref | Tag::InterfaceMethodref), "a method")
            }
            _ => (tag == Tag::Methodref, "a method"),
        };
        require!(self, fits, "Invalid constant pool index {member} (not {expected})");
        let name_index = self.pool.first_item(self.pool.second_item(member));
        let name = self.pool.utf8(name_index);
        if kind == RefKind::NewInvokeSpecial {
            require!(self, name == b"<init>", "Bad constructor name at constant pool index {name_index}");
        } else if !kind.is_field() {
            require!(self, !name.starts_with(b"<"), "Bad method name at constant pool index {name_index}");
        }
        Ok(())
    }
}
