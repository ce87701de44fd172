//! The executable or the library that holds this code. It is read from memory, since the file may have been replaced.

use std::ops::Range;

unsafe extern "C" {
    /// The linker puts it at the ELF header of the module that names it.
    safe static __ehdr_start: libc::Elf64_Ehdr;
}

/// What precedes the hash: the sizes of the note's name and of its content, `NT_GNU_BUILD_ID`, and the name.
const NOTE_HEADER_BYTES: usize = 16;
const NOTE_KIND: &[u8] = b"\x03\0\0\0GNU\0";

/// The segments of one kind, each as its range in memory.
fn segments(kind: u32) -> impl Iterator<Item = Range<usize>> {
    let (header, base) = (&__ehdr_start, (&raw const __ehdr_start).expose_provenance());
    // SAFETY: the program headers are loaded with the ELF header.
    let all: &[libc::Elf64_Phdr] =
        unsafe { std::slice::from_raw_parts((base + header.e_phoff as usize) as *const _, header.e_phnum.into()) };
    let first = all.iter().find(|segment| segment.p_type == libc::PT_LOAD).map_or(0, |segment| segment.p_vaddr);
    all.iter().filter(move |segment| segment.p_type == kind).map(move |segment| {
        let start = base + (segment.p_vaddr - first) as usize;
        start..start + segment.p_memsz as usize
    })
}

/// Where the VM's own code and data lie.
pub fn own_addresses() -> Range<usize> {
    segments(libc::PT_LOAD).reduce(|all, next| all.start..next.end).unwrap_or_default()
}

/// The linker's hash.
pub(crate) fn build_id() -> Option<String> {
    segments(libc::PT_NOTE).find_map(|segment| {
        // SAFETY: notes are loaded, and never written.
        let notes = unsafe { std::slice::from_raw_parts(segment.start as *const u8, segment.len()) };
        let note = &notes[notes.windows(NOTE_HEADER_BYTES).position(|header| header.ends_with(NOTE_KIND))?..];
        let size = u32::from_le_bytes(*note[4..].first_chunk()?) as usize;
        Some(note[NOTE_HEADER_BYTES..].get(..size)?.iter().map(|byte| format!("{byte:02x}")).collect())
    })
}
