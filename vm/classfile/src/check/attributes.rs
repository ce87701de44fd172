//! Checks that every attribute table needs, and those of a class's own attributes (JVMS 4.7).

use super::{Checked, Checker, JAVA_5, first_duplicate};
use crate::attribute::first_major;
use crate::bytes::{has_its_rows, rows, u16_at};
use crate::class::skip_attributes;
use crate::{Access, Attribute, Attributes, Indices, Tag};

/// What an attribute table belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Class,
    Field { is_static: bool },
    Method,
    Code,
    RecordComponent,
}

impl Place {
    fn suffix(self) -> &'static str {
        match self {
            Self::Class | Self::Code => "",
            Self::Field { .. } => " for field",
            Self::Method => " for method",
            Self::RecordComponent => " for Record Component",
        }
    }

    /// Whether `name` is predefined here, and may appear only once.
    fn allows_one(self, name: &[u8]) -> bool {
        match name {
            b"Signature" | b"RuntimeVisibleAnnotations" | b"RuntimeInvisibleAnnotations" => self != Self::Code,
            b"RuntimeVisibleTypeAnnotations" | b"RuntimeInvisibleTypeAnnotations" => self != Self::Code,
            b"ConstantValue" => self == Self::Field { is_static: true },
            b"Code" | b"Exceptions" | b"MethodParameters" | b"AnnotationDefault" => self == Self::Method,
            b"RuntimeVisibleParameterAnnotations" | b"RuntimeInvisibleParameterAnnotations" => self == Self::Method,
            b"StackMapTable" => self == Self::Code,
            b"SourceFile" | b"SourceDebugExtension" | b"InnerClasses" | b"EnclosingMethod" => self == Self::Class,
            b"BootstrapMethods" | b"NestHost" | b"NestMembers" | b"Record" | b"PermittedSubclasses" => {
                self == Self::Class
            }
            _ => false,
        }
    }
}

impl Attribute<'_> {
    /// Whether the body is exactly a 16-bit count and that many rows.
    pub(super) fn is_table(&self, row_size: usize) -> bool {
        self.data.len() == 2 + row_size * usize::from(u16_at(self.data, 0))
    }
}

impl<'a> Checker<'a> {
    /// Makes the common checks, and calls `check` with each attribute that this class-file version may define.
    pub(super) fn attributes(
        &self,
        table: Attributes<'a>,
        place: Place,
        mut check: impl FnMut(&Attribute<'a>) -> Checked,
    ) -> Checked {
        let mut seen = smallvec::SmallVec::<[&[u8]; 8]>::new();
        for attribute in table.iter() {
            let Attribute { name_index, name, data, .. } = attribute;
            require!(
                self,
                self.is(name_index, Tag::Utf8),
                "Invalid attribute name at constant pool index {name_index}"
            );
            if self.major < first_major(name) {
                continue;
            }
            if place.allows_one(name) {
                require!(
                    self,
                    !seen.contains(&name),
                    "Multiple {} attributes{}",
                    self.text(name_index),
                    place.suffix()
                );
                seen.push(name);
            }
            match name {
                b"Synthetic" | b"Deprecated" if !matches!(place, Place::Code | Place::RecordComponent) => {
                    require!(
                        self,
                        data.is_empty(),
                        "Invalid {} attribute length {}",
                        self.text(name_index),
                        data.len()
                    );
                }
                b"Signature" if place != Place::Code => self.text_index(&attribute)?,
                _ => check(&attribute)?,
            }
        }
        Ok(())
    }

    fn text_index(&self, attribute: &Attribute<'_>) -> Checked {
        let (name, length, index) = (attribute.name_index, attribute.data.len(), u16_at(attribute.data, 0));
        require!(self, length == 2, "Wrong {} attribute length {length}", self.text(name));
        require!(
            self,
            self.is(index, Tag::Utf8),
            "Invalid constant pool index {index} in {} attribute",
            self.text(name)
        );
        Ok(())
    }

    fn class_list(&self, attribute: &Attribute<'_>, what: &str) -> Checked {
        let (name, length) = (attribute.name_index, attribute.data.len());
        require!(self, attribute.is_table(2), "Wrong {} attribute length {length}", self.text(name));
        for index in Indices::counted(attribute.data) {
            require!(self, self.is(index, Tag::Class), "{what} class_info_index {index} has bad constant type");
        }
        Ok(())
    }

    pub(super) fn class_attributes(&self) -> Checked {
        let (table, is_in_nest) = (self.class.attributes(), std::cell::Cell::new(false));
        self.attributes(table, Place::Class, |attribute| match attribute.name {
            b"SourceFile" => self.text_index(attribute),
            b"NestHost" => {
                let (length, index) = (attribute.data.len(), u16_at(attribute.data, 0));
                require!(self, !is_in_nest.replace(true), "Conflicting NestMembers and NestHost attributes");
                require!(self, length == 2, "Wrong NestHost attribute length {length}");
                require!(self, self.is(index, Tag::Class), "Nest-host class_info_index {index} has bad constant type");
                Ok(())
            }
            b"NestMembers" => {
                require!(self, !is_in_nest.replace(true), "Conflicting NestHost and NestMembers attributes");
                self.class_list(attribute, "Nest member")
            }
            b"PermittedSubclasses" => {
                require!(self, !self.class.access().is_final(), "PermittedSubclasses attribute in final class");
                self.class_list(attribute, "Permitted subclass")
            }
            b"InnerClasses" => self.inner_classes(attribute),
            b"EnclosingMethod" => self.enclosing_method(attribute),
            b"BootstrapMethods" => self.bootstrap_methods(attribute),
            b"Record" => self.record(attribute),
            _ => Ok(()),
        })?;

        let bootstrap_count = table.find(b"BootstrapMethods").map(|data| u16_at(data, 0));
        for index in self.indices().filter(|&index| matches!(self.pool.tag(index), Tag::Dynamic | Tag::InvokeDynamic)) {
            require!(self, bootstrap_count.is_some(), "Missing BootstrapMethods attribute");
            let is_listed = Some(self.pool.first_item(index)) < bootstrap_count;
            require!(self, is_listed, "Short length on BootstrapMethods");
        }
        Ok(())
    }

    fn inner_classes(&self, attribute: &Attribute<'_>) -> Checked {
        let length = attribute.data.len();
        // Before Java 5, bytes may follow the rows.
        let fits = if self.major < JAVA_5 { has_its_rows(attribute.data, 8) } else { attribute.is_table(8) };
        require!(self, fits, "Wrong InnerClasses attribute length {length}");
        for row in rows(attribute.data, 8) {
            let [inner, outer, name, flags] = [0, 2, 4, 6].map(|at| u16_at(row, at));
            require!(self, self.is(inner, Tag::Class), "inner_class_info_index {inner} has bad constant type");
            if outer != 0 {
                require!(self, self.is(outer, Tag::Class), "outer_class_info_index {outer} has bad constant type");
                let is_array = self.pool.class_name(outer).starts_with(b"[");
                require!(self, !is_array, "Outer class is an array class in InnerClasses attribute");
            }
            require!(self, name == 0 || self.is(name, Tag::Utf8), "inner_name_index {name} has bad constant type");
            require!(self, inner != outer, "Class is both outer and inner class");
            self.class_flags(Access::from_bits_retain(flags))?;
        }
        let is_distinct = self.major < JAVA_5 || first_duplicate(rows(attribute.data, 8)).is_none();
        require!(self, is_distinct, "Duplicate entry in InnerClasses attribute");
        Ok(())
    }

    fn enclosing_method(&self, attribute: &Attribute<'_>) -> Checked {
        let (length, class, method) = (attribute.data.len(), u16_at(attribute.data, 0), u16_at(attribute.data, 2));
        require!(self, length == 4, "Wrong EnclosingMethod attribute length {length}");
        require!(self, self.is(class, Tag::Class), "Invalid or out-of-range class index in EnclosingMethod attribute");
        let is_method = method == 0 || self.is(method, Tag::NameAndType);
        require!(self, is_method, "Invalid or out-of-range method index in EnclosingMethod attribute");
        Ok(())
    }

    fn bootstrap_methods(&self, attribute: &Attribute<'_>) -> Checked {
        let (data, mut at) = (attribute.data, 2);
        for entry in self.class.attributes().bootstrap_methods() {
            at += 4 + 2 * usize::from(u16_at(data, at + 2));
            require!(self, at <= data.len(), "Short length on BootstrapMethods");
            let method = entry.method;
            require!(self, self.is(method, Tag::MethodHandle), "bootstrap_method_index {method} has bad constant type");
            for index in entry.arguments {
                require!(self, self.pool.constant(index).is_some(), "argument_index {index} has bad constant type");
            }
        }
        require!(self, at == data.len(), "Bad length on BootstrapMethods");
        Ok(())
    }

    fn record(&self, attribute: &Attribute<'_>) -> Checked {
        let (mut at, end) = (attribute.offset as usize + 2, attribute.offset as usize + attribute.data.len());
        for component in self.class.attributes().record_components().into_iter().flatten() {
            at = skip_attributes(&self.pool.bytes()[..end], at + 4)?;
            for (index, part) in [(component.name_index, "name"), (component.descriptor_index, "descriptor")] {
                let is_text = self.is(index, Tag::Utf8);
                require!(self, is_text, "Invalid constant pool index {index} for {part} in Record attribute");
            }
            self.field_name_and_descriptor(component.name_index, component.descriptor_index)?;
            self.attributes(component.attributes, Place::RecordComponent, |_| Ok(()))?;
        }
        require!(self, at == end, "Record attribute has wrong length");
        Ok(())
    }
}
