//! Parsing, verification and the analyses, on the JDK's own classes, on mutants of them and on assembled ones.

mod analyses;
mod assembled;
mod library;

use analyses::check_analyses;
use library::Library;
use roya_classfile::{ClassFile, ClassView, ParseOptions, op};
use roya_verifier::Failure;

#[test]
fn the_class_library_passes_both_verifiers() {
    let mut verified = 0;
    for bytes in Library::get().files() {
        let class = ClassFile::parse(bytes, ParseOptions::CHECKED).unwrap();
        check_analyses(class.view());
        verified += usize::from(expect_valid(class.view()));

        let mut old = bytes.to_vec();
        old[7] = 49;
        let uses_newer_features = |class: &ClassFile| {
            let code = class.view().methods().filter_map(|method| method.code());
            let calls = code
                .flat_map(|code| code.instructions())
                .filter(|it| matches!(it.opcode, op::INVOKESTATIC | op::INVOKESPECIAL));
            calls.into_iter().any(|call| class.pool().tag(call.index) != roya_classfile::Tag::Methodref)
        };
        if let Some(class) = ClassFile::parse(&old, ParseOptions::CHECKED).ok().filter(|it| !uses_newer_features(it)) {
            verified += usize::from(expect_valid(class.view()));
        }
    }
    assert!(verified > 1000, "only {verified} classes found everything that they needed");
}

/// Whether the class verified. It may only fail by needing a class from outside the extracted packages.
fn expect_valid(class: ClassView<'_>) -> bool {
    match Library::get().verify(class) {
        Ok(()) => true,
        Err(Failure::Load(_)) => false,
        Err(failure) => panic!("{failure:?}"),
    }
}

#[test]
fn a_mutant_is_refused_or_can_be_analysed() {
    let originals: Vec<_> = Library::get().files().filter(|bytes| bytes.len() < 5000).collect();
    let mut random = fastrand::Rng::with_seed(1);
    let [mut malformed, mut unverifiable, mut accepted] = [0; 3];
    for _ in 0..30_000 {
        let mut bytes = random.choice(&originals).unwrap().to_vec();
        if random.bool() {
            bytes[7] = random.u8(45..=50);
        }
        for _ in 0..random.usize(1..3) {
            // Code is in the second half of a file.
            let start = if random.bool() { 0 } else { bytes.len() / 2 };
            let at = random.usize(start..bytes.len());
            bytes[at] = if random.bool() { random.u8(..) } else { bytes[at].wrapping_add_signed(random.i8(-2..=2)) };
        }
        match ClassFile::parse(&bytes, ParseOptions::CHECKED) {
            Err(_) => malformed += 1,
            Ok(class) if Library::get().verify(class.view()).is_err() => unverifiable += 1,
            Ok(class) => {
                check_analyses(class.view());
                accepted += 1;
            }
        }
    }
    assert!(malformed > 1000 && unverifiable > 1000 && accepted > 1000, "{malformed} {unverifiable} {accepted}");
}

#[test]
fn every_truncation_is_refused() {
    let bytes = Library::get().files().find(|bytes| bytes.len() > 2000).unwrap();
    for length in 0..bytes.len() {
        assert_eq!(
            ClassFile::parse(&bytes[..length], ParseOptions::TRUSTED).unwrap_err().message,
            "Truncated class file"
        );
    }
}
