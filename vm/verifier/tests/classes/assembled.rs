//! Code that no Java compiler of today would write.

use roya_classfile::op::*;
use roya_classfile::{ClassFile, ParseOptions, ReferenceMaps, describe_null_pointer};
use roya_verifier::Failure;

use crate::library::Library;

const OLD: u8 = 49;
const CURRENT: u8 = 61;
const OBJECT_CLASS: u8 = 4;
const OBJECT_CLONE: u8 = 11;
const OBJECT_INIT: u8 = 15;
const STACK_MAP_TABLE: u16 = 16;
const INNER_CLASSES: u16 = 17;
const CONSTANT_VALUE: u16 = 18;
const INT: u16 = 19;

fn shorts(values: &[u16]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_be_bytes()).collect()
}

fn table(rows: &[Vec<u8>]) -> Vec<u8> {
    [shorts(&[rows.len() as u16]), rows.concat()].concat()
}

fn attribute(name: u16, body: &[u8]) -> Vec<u8> {
    [&shorts(&[name])[..], &(body.len() as u32).to_be_bytes(), body].concat()
}

/// A class with one method, `static Object m(Object, int)`, which has four stack slots.
struct Class {
    major: u8,
    max_locals: u16,
    code: Vec<u8>,
    /// With their count.
    handlers: Vec<u8>,
    code_attributes: Vec<Vec<u8>>,
    fields: Vec<Vec<u8>>,
    attributes: Vec<Vec<u8>>,
}

impl Class {
    fn new(major: u8, code: &[u8]) -> Self {
        let [code_attributes, fields, attributes] = Default::default();
        Self { major, max_locals: 4, code: code.into(), handlers: table(&[]), code_attributes, fields, attributes }
    }

    fn bytes(&self) -> Vec<u8> {
        let text = |text: &str| [&[1, 0, text.len() as u8], text.as_bytes()].concat();
        let sizes = shorts(&[4, self.max_locals, 0, self.code.len() as u16]);
        [
            vec![0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, self.major, 0, 20],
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
            text("<init>"),
            text("()V"),
            vec![12, 0, 12, 0, 13, 10, 0, OBJECT_CLASS, 0, 14],
            ["StackMapTable", "InnerClasses", "ConstantValue", "I"].map(text).concat(),
            vec![0, 0x21, 0, 2, 0, OBJECT_CLASS, 0, 0],
            table(&self.fields),
            vec![0, 1, 0, 9, 0, 5, 0, 6, 0, 1],
            attribute(7, &[&sizes[..], &self.code, &self.handlers, &table(&self.code_attributes)].concat()),
            table(&self.attributes),
        ]
        .concat()
    }

    /// The first line of the error, or nothing if the class parses and verifies.
    fn refusal(&self) -> String {
        let bytes = self.bytes();
        match ClassFile::parse(&bytes, ParseOptions::CHECKED).map(|class| Library::get().verify(class.view())) {
            Ok(Ok(())) => String::new(),
            Ok(Err(Failure::Verify(message))) => message.lines().next().unwrap().into(),
            Ok(Err(other)) => panic!("{other:?}"),
            Err(error) => error.message,
        }
    }
}

fn refusal(major: u8, code: &[u8]) -> String {
    Class::new(major, code).refusal()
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

    let bytes = Class::new(OLD, &code).bytes();
    let class = ClassFile::parse(&bytes, ParseOptions::CHECKED).unwrap();
    let maps = ReferenceMaps::new(&class.view().method(0)).unwrap();
    let references = |return_bci| maps.at(15, |_| return_bci).unwrap().local_refs().iter().collect::<Vec<_>>();
    assert_eq!([references(5), references(12)], [vec![0], vec![0, 2]]);
}

#[test]
fn a_subroutine_need_not_store_its_address_at_once() {
    assert_eq!(refusal(OLD, &[JSR, 0, 5, ALOAD_0, ARETURN, NOP, ASTORE_3, RET, 3]), "");
}

#[test]
fn nested_finally_blocks_do_not_multiply_the_frames() {
    // Each is `if (i != 0) try {} finally { try {} finally {} }`, with locals of its own.
    let statement = |outer: u8| {
        let (calls, inner) = ([ILOAD_1, IFEQ, 0, 20, JSR, 0, 6, GOTO, 0, 14], outer + 1);
        [&calls[..], &[ASTORE, outer, JSR, 0, 5, RET, outer], &[ASTORE, inner, RET, inner]].concat()
    };
    let code: Vec<u8> = (2..200).step_by(2).flat_map(statement).chain([ALOAD_0, ARETURN]).collect();
    let class = Class { max_locals: 200, ..Class::new(OLD, &code) };
    assert_eq!(class.refusal(), "");
    crate::check_analyses(ClassFile::parse(&class.bytes(), ParseOptions::CHECKED).unwrap().view());
}

#[test]
fn unreachable_code_needs_legal_operands() {
    let bad_constant = "Illegal type at constant pool entry 1 in class Test";
    let cases: [(&[u8], &str); 11] = [
        (&[IADD, LLOAD_2, NEW, 0, OBJECT_CLASS], ""),
        (&[LDC, 1], bad_constant),
        (&[GETFIELD, 0, 1], bad_constant),
        (&[INVOKESTATIC, 0, 1], bad_constant),
        (&[NEW, 0, 1], bad_constant),
        (&[CHECKCAST, 0, 1], bad_constant),
        (&[INVOKEVIRTUAL, 0, OBJECT_INIT], "Illegal call to internal method"),
        (&[NEWARRAY, 1], "Illegal primitive array type"),
        (&[LLOAD_3], "Illegal local variable number"),
        (&[DSTORE_3], "Illegal local variable number"),
        (&[RET, 4], "Illegal local variable number"),
    ];
    for (dead, expected) in cases {
        assert_eq!(refusal(OLD, &[&[ALOAD_0, ARETURN], dead].concat()), expected, "{dead:?}");
    }
}

#[test]
fn a_handler_cannot_call_a_constructor_again() {
    let construct = [ALOAD_0, INVOKESPECIAL, 0, OBJECT_INIT, ALOAD_0, ARETURN];
    let code = [&[NEW, 0, OBJECT_CLASS, ASTORE_0], &construct[..], &[POP], &construct].concat();
    // The handler's frame has the uninitialised object in local 0.
    let frames = attribute(STACK_MAP_TABLE, &[0, 1, 255, 0, 10, 0, 1, 8, 0, 0, 0, 1, 7, 0, OBJECT_CLASS]);
    let covering_up_to = |end| {
        [OLD, CURRENT].map(|major| {
            let (handlers, code_attributes) = (table(&[shorts(&[4, end, 10, 0])]), vec![frames.clone()]);
            Class { handlers, code_attributes, ..Class::new(major, &code) }.refusal()
        })
    };
    assert_eq!(covering_up_to(5), ["", ""]);
    assert_eq!(
        covering_up_to(8),
        ["Bad local variable type", "Stack map does not match the one at exception handler 10"]
    );
}

#[test]
fn a_table_must_have_the_rows_that_it_counts() {
    let class = || Class::new(48, &[ALOAD_0, ARETURN]);
    assert_eq!(Class { handlers: shorts(&[500]), ..class() }.refusal(), "Truncated class file");
    let inner_classes = |body| Class { attributes: vec![attribute(INNER_CLASSES, body)], ..class() }.refusal();
    assert_eq!(inner_classes(&[0, 0, 9]), "");
    assert_eq!(inner_classes(&[0, 1, 9]), "Wrong InnerClasses attribute length 3 in class file Test");
}

#[test]
fn attributes_that_mean_nothing_are_ignored() {
    let value = attribute(CONSTANT_VALUE, &[0, 0]);
    let instance_field = [shorts(&[0, 5, INT]), table(&[value.clone(), value])].concat();
    let (fields, code_attributes) = (vec![instance_field], vec![attribute(STACK_MAP_TABLE, &[])]);
    assert_eq!(Class { fields, code_attributes, ..Class::new(CURRENT, &[ALOAD_0, ARETURN]) }.refusal(), "");
}

#[test]
fn thousands_of_joins_each_spoil_a_local() {
    let store = |slot: u16| [&[ILOAD_1, IFEQ, 0, 6, GOTO, 0, 8, ALOAD_0, WIDE, ASTORE], &shorts(&[slot])[..]].concat();
    let code: Vec<u8> = (2..5000).flat_map(store).chain([ALOAD_0, ATHROW]).collect();
    let bytes = Class { max_locals: 5000, ..Class::new(OLD, &code) }.bytes();
    let class = ClassFile::parse(&bytes, ParseOptions::CHECKED).unwrap();
    let (method, last) = (class.view().method(0), code.len() as u32 - 1);
    let map = ReferenceMaps::new(&method).unwrap().at(last, |_| 0).unwrap();
    assert_eq!(map.local_refs().iter().collect::<Vec<_>>(), [0]);
    let message = describe_null_pointer(&method, last).unwrap();
    assert_eq!(message, "Cannot throw exception because \"<parameter1>\" is null");
}

#[test]
fn the_longest_method_is_analysed() {
    let mut code = [ILOAD_1, IFEQ, 0, 3].repeat(16_383);
    code.extend([ALOAD_0, ARETURN]);
    assert_eq!(refusal(OLD, &code), "");
    let bytes = Class::new(OLD, &code).bytes();
    crate::check_analyses(ClassFile::parse(&bytes, ParseOptions::CHECKED).unwrap().view());
}
