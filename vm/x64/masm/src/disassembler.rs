//! Reads machine code back: as text for dumps and crash reports, and for the addresses in it.

use iced_x86::{Decoder, DecoderOptions, FastFormatter, Instruction, Register};

/// The address and Intel-syntax text of each instruction in `code`, which lies at `origin`.
pub fn disassemble(code: &[u8], origin: usize) -> impl Iterator<Item = (usize, String)> {
    let mut formatter = FastFormatter::new();
    let options = formatter.options_mut();
    options.set_space_after_operand_separator(true);
    options.set_use_hex_prefix(true);
    options.set_uppercase_hex(false);
    Decoder::with_ip(64, code, origin as u64, DecoderOptions::NONE).into_iter().map(move |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        (instruction.ip() as usize, text)
    })
}

/// What a constant within an instruction is used as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Immediate32,
    Immediate64,
    /// A displacement with no base register.
    Absolute,
    /// A displacement from a base register.
    Offset,
}

/// Visits the offset of each constant of four or eight bytes in `code`, apart from the distances of branches.
/// Returns whether all of it was instructions that work wherever they are placed.
pub fn wide_fields(code: &[u8], mut visit: impl FnMut(usize, FieldKind)) -> bool {
    let (mut decoder, mut instruction) = (Decoder::new(64, code, DecoderOptions::NONE), Instruction::default());
    while decoder.can_decode() {
        let start = decoder.position();
        decoder.decode_out(&mut instruction);
        if instruction.is_invalid() || instruction.is_ip_rel_memory_operand() {
            return false;
        }
        if instruction.len() <= size_of::<u32>() || instruction.near_branch_target() != 0 {
            continue;
        }
        let offsets = decoder.get_constant_offsets(&instruction);
        if offsets.displacement_size() >= 4 {
            let has_base = instruction.memory_base() != Register::None;
            visit(
                start + offsets.displacement_offset(),
                if has_base { FieldKind::Offset } else { FieldKind::Absolute },
            );
        }
        match offsets.immediate_size() {
            4 => visit(start + offsets.immediate_offset(), FieldKind::Immediate32),
            8 => visit(start + offsets.immediate_offset(), FieldKind::Immediate64),
            _ => {}
        }
    }
    true
}
