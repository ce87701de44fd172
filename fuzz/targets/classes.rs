//! Any bytes are refused by the parser or the verifier, or else are a class that the analyses understand.

#![no_main]

#[path = "../../vm/verifier/tests/classes/analyses.rs"]
mod analyses;
#[path = "../../vm/verifier/tests/classes/library.rs"]
#[expect(dead_code, reason = "the tests use the rest")]
mod library;

use library::Library;
use roya_classfile::{ClassFile, ParseOptions};

libfuzzer_sys::fuzz_target!(init: { Library::get(); }, |bytes: &[u8]| {
    if let Ok(class) = ClassFile::parse(bytes, ParseOptions::CHECKED)
        && Library::get().verify(class.view()).is_ok()
    {
        analyses::check_analyses(class.view());
    }
});
