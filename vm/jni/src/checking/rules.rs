//! What each JNI function asks of its caller.

use roya_classfile::BasicType;

/// In table order, each function's name and a letter for each argument after the `JNIEnv`:
///
/// ```text
/// o  an object      n  or null      c  a class      s  a string      t  a Throwable      T  a class of those
/// a  an array       p  of primitives                e  of the function's type
/// l  g  w  a local, global or weak reference, or null
/// m  M  k  the ID of an instance method, a static one or a constructor
/// f  F     the ID of an instance field or a static one          v  a value for it
/// N  a class's name      r  a mode of release      _  anything
/// ```
///
/// `!` allows a pending exception, and `+` and `-` open and close a critical section. In a name `?` stands for each type,
/// `#` for each primitive one, and `*` for the three ways to pass arguments.
const TABLE: &str = "\
    GetVersion: DefineClass:_n FindClass:N FromReflectedMethod:o FromReflectedField:o ToReflectedMethod:c GetSuperclass:c \
    IsAssignableFrom:cc ToReflectedField:c Throw:t ThrowNew:T ExceptionOccurred:! ExceptionDescribe:! ExceptionClear:! \
    FatalError:! PushLocalFrame:! PopLocalFrame:n! NewGlobalRef:n DeleteGlobalRef:g! DeleteLocalRef:l! IsSameObject:nn! \
    NewLocalRef:n EnsureLocalCapacity: AllocObject:c NewObject*:ck GetObjectClass:o IsInstanceOf:nc GetMethodID:c \
    Call?Method*:om CallNonvirtual?Method*:ocm GetFieldID:c Get?Field:of Set?Field:ofv GetStaticMethodID:c \
    CallStatic?Method*:cM GetStaticFieldID:c GetStatic?Field:cF SetStatic?Field:cFv NewString: GetStringLength:s \
    GetStringChars:s ReleaseStringChars:s! NewStringUTF: GetStringUTFLength:s GetStringUTFChars:s ReleaseStringUTFChars:s! \
    GetArrayLength:a NewObjectArray:_cn GetObjectArrayElement:e SetObjectArrayElement:e_n New#Array: Get#ArrayElements:e \
    Release#ArrayElements:e_r! Get#ArrayRegion:e Set#ArrayRegion:e RegisterNatives:c UnregisterNatives:c MonitorEnter:o \
    MonitorExit:o! GetJavaVM: GetStringRegion:s GetStringUTFRegion:s GetPrimitiveArrayCritical:p+ \
    ReleasePrimitiveArrayCritical:p_r!- GetStringCritical:s+ ReleaseStringCritical:s!- NewWeakGlobalRef:n \
    DeleteWeakGlobalRef:w! ExceptionCheck:! NewDirectByteBuffer: GetDirectBufferAddress:n GetDirectBufferCapacity:n \
    GetObjectRefType:! GetModule:c IsVirtualThread:n GetStringUTFLengthAsLong:s";

const TYPES: [(&str, BasicType); 10] = [
    ("Object", BasicType::Reference),
    ("Boolean", BasicType::Boolean),
    ("Byte", BasicType::Byte),
    ("Char", BasicType::Char),
    ("Short", BasicType::Short),
    ("Int", BasicType::Int),
    ("Long", BasicType::Long),
    ("Float", BasicType::Float),
    ("Double", BasicType::Double),
    ("Void", BasicType::Void),
];

pub(super) struct Rule {
    pub name: String,
    pub letters: &'static str,
    /// The type in its name, or else `Reference`.
    pub basic: BasicType,
}

/// One for each function, in table order.
pub(super) fn rules() -> Vec<Rule> {
    let mut rules = Vec::new();
    for (pattern, letters) in TABLE.split(' ').filter_map(|entry| entry.split_once(':')) {
        let types = match (pattern.contains('?'), pattern.contains('*')) {
            (true, true) => &TYPES[..],
            (true, false) => &TYPES[..9],
            _ if pattern.contains('#') => &TYPES[1..9],
            _ => &TYPES[..1],
        };
        for &(word, basic) in types {
            for form in &["", "V", "A"][..if pattern.contains('*') { 3 } else { 1 }] {
                rules.push(Rule { name: pattern.replace(['?', '#'], word).replace('*', form), letters, basic });
            }
        }
    }
    rules
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_function_has_a_rule() {
        let (rules, reserved) = (super::rules(), crate::functions::RESERVED_SLOTS);
        assert_eq!(reserved + rules.len(), crate::functions::table().len());
        let names = [
            (61, "CallVoidMethod"),
            (100, "GetIntField"),
            (141, "CallStaticVoidMethod"),
            (222, "GetPrimitiveArrayCritical"),
        ];
        names.into_iter().for_each(|(index, name)| assert_eq!(rules[index - reserved].name, name));
    }
}
