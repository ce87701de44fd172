//! A method's bytecode, handlers and stack map as text, for the details of a `VerifyError`.
//!
//! Nothing here has been checked, so it shows whatever is there and stops where the bytes do.

use roya_classfile::Code;

pub(crate) fn listing(code: &Code<'_>) -> String {
    let hex = |pair: &[u8]| pair.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let rows = code.bytecode.chunks(16).enumerate();
    let bytecode = rows
        .map(|(row, bytes)| format!("{:07x}: {}", row * 16, bytes.chunks(2).map(hex).collect::<Vec<_>>().join(" ")));
    let handlers = code.handlers().map(|it| format!("bci [{}, {}] => handler: {}", it.start, it.end, it.handler));
    let mut table = RawTable { rest: code.attributes().find(b"StackMapTable").unwrap_or_default(), next_bci: 0 };
    let frames = (0..table.short().unwrap_or(0)).map_while(|_| table.frame());
    section("Bytecode", bytecode) + &section("Exception Handler Table", handlers) + &section("Stackmap Table", frames)
}

fn section(title: &str, lines: impl Iterator<Item = String>) -> String {
    let body: String = lines.map(|line| format!("    {line}\n")).collect();
    if body.is_empty() { body } else { format!("  {title}:\n{body}") }
}

struct RawTable<'a> {
    rest: &'a [u8],
    next_bci: u32,
}

impl RawTable<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn short(&mut self) -> Option<u16> {
        Some(u16::from_be_bytes([self.byte()?, self.byte()?]))
    }

    fn types(&mut self, count: u16) -> Option<String> {
        const SIMPLE: [&str; 7] = ["Top", "Integer", "Float", "Double", "Long", "Null", "UninitializedThis"];
        let names = (0..count).map(|_| {
            Some(match self.byte()? {
                7 => format!("Object[#{}]", self.short()?),
                8 => format!("Uninitialized[#{}]", self.short()?),
                tag => SIMPLE.get(usize::from(tag)).map_or_else(|| format!("BAD:{tag}"), |&name| name.into()),
            })
        });
        Some(names.collect::<Option<Vec<_>>>()?.join(","))
    }

    fn counted_types(&mut self) -> Option<String> {
        let count = self.short()?;
        self.types(count)
    }

    fn frame(&mut self) -> Option<String> {
        let kind = self.byte()?;
        let bci = self.next_bci.checked_add(if kind < 128 { (kind % 64).into() } else { self.short()?.into() })?;
        self.next_bci = bci.checked_add(1)?;
        Some(match kind {
            0..64 => format!("same_frame(@{bci})"),
            64..128 => format!("same_locals_1_stack_item_frame(@{bci},{})", self.types(1)?),
            128..247 => return None,
            247 => format!("same_locals_1_stack_item_extended(@{bci},{})", self.types(1)?),
            248..251 => format!("chop_frame(@{bci},{})", 251 - kind),
            251 => format!("same_frame_extended(@{bci})"),
            252..255 => format!("append_frame(@{bci},{})", self.types((kind - 251).into())?),
            255 => format!("full_frame(@{bci},{{{}}},{{{}}})", self.counted_types()?, self.counted_types()?),
        })
    }
}
