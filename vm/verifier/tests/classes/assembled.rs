//! Code that no Java compiler of today would write.

use roya_classfile::op::*;
use roya_classfile::{ClassFile, ParseOptions, ReferenceMaps};
use roya_verifier::Failure;

use crate::library::Library;

const OLD: u8 = 49;
const CURRENT: u8 = 61;
const OBJECT_CLASS: u8 = 4;
const OBJECT_CLONE: u8 = 11;

/// A class with one method, `static Object m(Object, int)`, which has four locals and four stack slots.
fn class_with(major: u8, code: &[u8]) -> Vec<u8> {
    let text = |text: &str| [&[1, 0, text.len() as u8], text.as_bytes()].concat();
    let length = |extra: usize| ((code.len() + extra) as u32).to_be_bytes().to_vec();
    [
        vec![0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, major, 0, 12],
        text("Test"),
        vec![7, 0, 1],
        text("java/lang/Object"),
        vec![7, 0, 3],
        text("m"),
        text("(Ljava/lang/Object;I)Ljava/lang/Object;"),
        text("Code"),
        text("clone"),
        text("()Ljava/lang/Object;"),
        vec![12, 0, 8, 0, 9, 10, 0, OBJECT_CLASS, 0, 10],
        vec![0, 0x21, 0, 2, 0, OBJECT_CLASS, 0, 0, 0, 0],
        vec![0, 1, 0, 9, 0, 5, 0, 6, 0, 1, 0, 7],
        length(12),
        vec![0, 4, 0, 4],
        length(0),
        code.to_vec(),
        vec![0; 6],
    ]
    .concat()
}

/// The first line of the error, or nothing if the code verifies.
fn refusal(major: u8, code: &[u8]) -> String {
    let bytes = class_with(major, code);
    match Library::get().verify(ClassFile::parse(&bytes, ParseOptions::CHECKED).unwrap().view()) {
        Ok(()) => String::new(),
        Err(Failure::Verify(message)) => message.lines().next().unwrap().into(),
        Err(other) => panic!("{other:?}"),
    }
}

#[test]
fn unsafe_code_is_refused_by_both_verifiers() {
    let cases: [(&[u8], &str); 11] = [
        (&[ALOAD_0, ARETURN], ""),
        (&[ILOAD_1, ARETURN], "Bad type on operand stack"),
        (&[ALOAD_1, ARETURN], "Bad local variable type"),
        (&[LCONST_0, LSTORE_1, ICONST_0, ISTORE_2, LLOAD_1], "Bad local variable type"),
        (&[LCONST_0, LSTORE_3], "Illegal local variable number"),
        (&[LCONST_0, POP], "Bad type on operand stack"),
        (&[LCONST_0, DUP2, DUP2], "Operand stack overflow"),
        (&[NEW, 0, OBJECT_CLASS, ARETURN], "Bad return type"),
        (&[ALOAD_0, INVOKEVIRTUAL, 0, OBJECT_CLONE, ARETURN], "Bad access to protected data in invokevirtual"),
        (&[GOTO, 0, 1], "Illegal target of jump or branch"),
        (&[RETURN], "Method expects a return value"),
    ];
    for (code, expected) in cases {
        assert_eq!([refusal(OLD, code), refusal(CURRENT, code)], [expected; 2], "{code:?}");
    }
}

#[test]
fn only_old_classes_may_branch_without_a_stack_map() {
    let code = [GOTO, 0, 3, ALOAD_0, ARETURN];
    assert_eq!(
        [OLD, 50, CURRENT].map(|major| refusal(major, &code)),
        ["", "", "Expecting a stackmap frame at branch target 3"]
    );
}

#[test]
fn a_subroutine_keeps_each_callers_locals() {
    // Local 2 is an int at the first call and a reference at the second.
    let code =
        [ILOAD_1, ISTORE_2, JSR, 0, 12, ILOAD_2, POP, ALOAD_0, ASTORE_2, JSR, 0, 5, ALOAD_2, ARETURN, ASTORE_3, RET, 3];
    assert_eq!([refusal(OLD, &code), refusal(CURRENT, &code)], ["", "Bad instruction"]);

    let bytes = class_with(OLD, &code);
    let class = ClassFile::parse(&bytes, ParseOptions::CHECKED).unwrap();
    let maps = ReferenceMaps::new(&class.view().method(0)).unwrap();
    let references = |return_bci| maps.at(15, |_| return_bci).unwrap().local_refs().iter().collect::<Vec<_>>();
    assert_eq!([references(5), references(12)], [vec![0], vec![0, 2]]);
}

#[test]
fn the_longest_method_is_analysed() {
    let mut code = [ILOAD_1, IFEQ, 0, 3].repeat(16_383);
    code.extend([ALOAD_0, ARETURN]);
    assert_eq!(refusal(OLD, &code), "");
    let bytes = class_with(OLD, &code);
    crate::check_analyses(ClassFile::parse(&bytes, ParseOptions::CHECKED).unwrap().view());
}
