//! Machine code as text, for dumps and crash reports.

use iced_x86::{Decoder, DecoderOptions, FastFormatter};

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
