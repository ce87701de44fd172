//! Any line of options is taken or explained.

#![no_main]

use roya_options::{Options, split_words};

libfuzzer_sys::fuzz_target!(|line: &str| {
    // The fuzzer must not choose files to read.
    let words = split_words(line, "the input").unwrap_or_default();
    if words.iter().any(|word| word.contains("VMOptionsFile=")) {
        return;
    }
    match Options::parse(&words, false) {
        Ok(options) => drop(options.flags_final()),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
