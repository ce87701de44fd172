//! Checks of the `Code` attribute and of its debug tables. The bytecode itself is the verifier's business.

use super::attributes::Place;
use super::{Checked, Checker, JAVA_5, first_duplicate};
use crate::bytes::{has_its_rows, tail, u32_at};
use crate::class::skip_attributes;
use crate::{Attribute, BasicType, Code, FormatError, Handler, LocalVariable, Tag};

impl<'a> Checker<'a> {
    pub(super) fn code(&self, attribute: &Attribute<'a>, parameter_slots: usize) -> Checked {
        let code = Code::at(self.pool, attribute.offset);
        let length = u32_at(attribute.data, 4);
        require!(self, (1..=u16::MAX.into()).contains(&length), "Invalid method Code length {length}");
        require!(self, parameter_slots <= code.max_locals.into(), "Arguments can't fit into locals");
        if !has_its_rows(tail(self.pool.bytes(), code.handlers_offset()), 8) {
            return Err(FormatError::truncated());
        }
        let end = skip_attributes(self.pool.bytes(), code.attributes().offset() as usize)?;
        let fits = code.bytecode.len() == length as usize && end == attribute.offset as usize + attribute.data.len();
        require!(self, fits, "Code segment has wrong length");

        for Handler { start, end, handler, catch_type } in code.handlers() {
            require!(self, start < end && u32::from(end) <= length, "Illegal exception table range");
            require!(self, u32::from(handler) < length, "Illegal exception table handler");
            let is_class = catch_type == 0 || self.is(catch_type, Tag::Class);
            require!(self, is_class, "Catch type in exception table has bad constant type");
        }
        self.attributes(code.attributes(), Place::Code, |attribute| {
            let row_size = match attribute.name {
                b"LineNumberTable" => 4,
                b"LocalVariableTable" | b"LocalVariableTypeTable" => 10,
                _ => return Ok(()),
            };
            require!(self, attribute.is_table(row_size), "{} has wrong length", self.text(attribute.name_index));
            Ok(())
        })?;
        require!(self, code.line_numbers().all(|row| u32::from(row.start) < length), "Invalid pc in LineNumberTable");
        self.local_variables(&code)
    }

    fn local_variables(&self, code: &Code<'_>) -> Checked {
        let key = |row: LocalVariable| (row.start, row.length, row.name_index, row.slot);
        let mut variables = Vec::new();
        for row in code.local_variables() {
            self.local_variable(code, row, "LocalVariableTable")?;
            self.field_name_and_descriptor(row.name_index, row.descriptor_index)?;
            let end = usize::from(row.slot) + BasicType::of(self.pool.utf8(row.descriptor_index)).slots();
            require!(self, end <= code.max_locals.into(), "Invalid index {} in LocalVariableTable", row.slot);
            variables.push(key(row));
        }
        if self.major < JAVA_5 || variables.is_empty() {
            return Ok(());
        }
        variables.sort_unstable();
        if let Some(pair) = variables.windows(2).find(|pair| pair[0] == pair[1]) {
            let name = self.text(pair[0].2);
            return Err(self.refuse(format_args!("Duplicated LocalVariableTable attribute entry '{name}'")));
        }
        for row in code.local_variable_types() {
            self.local_variable(code, row, "LocalVariableTypeTable")?;
            let is_known = variables.binary_search(&key(row)).is_ok();
            require!(self, is_known, "LVTT entry for '{}' does not match any LVT entry", self.text(row.name_index));
        }
        match first_duplicate(code.local_variable_types().map(key)) {
            Some((_, _, name, _)) => {
                Err(self
                    .refuse(format_args!("Duplicated LocalVariableTypeTable attribute entry '{}'", self.text(name))))
            }
            None => Ok(()),
        }
    }

    fn local_variable(&self, code: &Code<'_>, row: LocalVariable, table: &str) -> Checked {
        let LocalVariable { start, length, name_index, descriptor_index, slot } = row;
        require!(self, usize::from(start) < code.bytecode.len(), "Invalid pc {start} in {table}");
        let end = usize::from(start) + usize::from(length);
        require!(self, end <= code.bytecode.len(), "Invalid length {length} in {table}");
        for (index, part) in [(name_index, "Name"), (descriptor_index, "Signature")] {
            require!(self, self.is(index, Tag::Utf8), "{part} index {index} in {table} has bad constant type");
        }
        require!(self, slot < code.max_locals, "Invalid index {slot} in {table}");
        Ok(())
    }
}
