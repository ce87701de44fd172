//! The linker's hash of the executable or the library that holds this code. It is read from memory, since the file may
//! have been replaced.

unsafe extern "C" {
    /// The linker puts it at the ELF header of the module that names it.
    safe static __ehdr_start: libc::Elf64_Ehdr;
}

/// What precedes the hash: the sizes of the note's name and of its content, `NT_GNU_BUILD_ID`, and the name.
const NOTE_HEADER_BYTES: usize = 16;
const NOTE_KIND: &[u8] = b"\x03\0\0\0GNU\0";

pub(crate) fn own() -> Option<String> {
    let (header, base) = (&__ehdr_start, (&raw const __ehdr_start).expose_provenance());
    // SAFETY: the program headers are loaded with the ELF header.
    let segments: &[libc::Elf64_Phdr] =
        unsafe { std::slice::from_raw_parts((base + header.e_phoff as usize) as *const _, header.e_phnum.into()) };
    let first = segments.iter().find(|segment| segment.p_type == libc::PT_LOAD)?.p_vaddr;
    segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE).find_map(|segment| {
        let start = base + (segment.p_vaddr - first) as usize;
        // SAFETY: notes are loaded, and never written.
        let notes = unsafe { std::slice::from_raw_parts(start as *const u8, segment.p_memsz as usize) };
        let note = &notes[notes.windows(NOTE_HEADER_BYTES).position(|header| header.ends_with(NOTE_KIND))?..];
        let size = u32::from_le_bytes(*note[4..].first_chunk()?) as usize;
        Some(note[NOTE_HEADER_BYTES..].get(..size)?.iter().map(|byte| format!("{byte:02x}")).collect())
    })
}
