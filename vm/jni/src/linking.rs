//! Finding the body of a native method: in the VM, in libjava, in the libraries of its class loader, or in an agent's.

use std::ffi::CString;
use std::fmt::Write;
use std::sync::Mutex;

use roya_abi::NativeEntry;
use roya_classfile::mutf8;
use roya_log::log;
use roya_runtime::exceptions::UNSATISFIED_LINK_ERROR;
use roya_runtime::{MethodRef, Release, Res, Thread, Value, known, release, strings};

use crate::native_call::calling;
use crate::{Library, host};

/// No safepoint happens under the lock.
static AGENT_LIBRARIES: Mutex<Vec<Library>> = Mutex::new(Vec::new());

/// Lets the native methods of any class bind to an agent's library, which is never closed.
pub fn add_agent_library(library: Library) {
    AGENT_LIBRARIES.lock().expect("a panic ends the process").push(library);
}

/// The VM's own body for a method, which no library may replace.
pub(crate) fn builtin(method: MethodRef) -> Option<NativeEntry> {
    method.holder().loader.is_boot().then(|| (host().builtins)(method))?
}

/// The runtime's `bind_native` hook.
pub fn bind_native(t: &Thread, method: MethodRef) -> Res<NativeEntry> {
    if let Some(body) = builtin(method) {
        return Ok(body);
    }
    let class = method.holder();
    let names = symbol_names(class.name, method.name(), method.descriptor());
    let in_libjava = |name: &String| in_library(host().java_library, name);
    let mut function = names.iter().filter(|_| class.loader.is_boot()).find_map(in_libjava);
    for name in &names {
        if function.is_none() {
            function = in_loader(t, method, name)?.or_else(|| in_agents(name));
        }
    }
    let function = function.ok_or_else(|| t.throw(UNSATISFIED_LINK_ERROR, format_args!("'{method}'")))?;
    log!(Debug, [Jni, Resolve], "[Dynamic-linking native method {class}.{} ... JNI]", mutf8::to_string(method.name()));
    Ok(calling(method, function))
}

fn in_library(library: Library, symbol: &str) -> Option<usize> {
    library.symbol(&CString::new(symbol).ok()?)
}

fn in_agents(symbol: &str) -> Option<usize> {
    // A copy, as the dynamic linker has a lock of its own.
    let libraries = AGENT_LIBRARIES.lock().expect("a panic ends the process").clone();
    libraries.into_iter().find_map(|library| in_library(library, symbol))
}

/// Searches the libraries of the method's class loader. JDK 25 also checks that its module may use native code.
fn in_loader(t: &Thread, method: MethodRef, symbol: &str) -> Res<Option<usize>> {
    let (class, symbol) = (method.holder(), strings::new(t, symbol)?.into());
    let (loader, find) = (class.loader.object().into(), |descriptor, arguments: &[Value]| {
        t.invoke_static(known().class_loader, "findNative", descriptor, arguments)
    });
    let address = if release() >= Release::Jdk25 {
        let arguments = [loader, class.mirror().into(), symbol, strings::from_mutf8(t, method.name())?.into()];
        find("(Ljava/lang/ClassLoader;Ljava/lang/Class;Ljava/lang/String;Ljava/lang/String;)J", &arguments)?
    } else {
        find("(Ljava/lang/ClassLoader;Ljava/lang/String;)J", &[loader, symbol])?
    };
    Ok(Some(address.long() as usize).filter(|&address| address != 0))
}

/// The short and the long name of a method's function.
fn symbol_names(class: &[u8], name: &[u8], descriptor: &[u8]) -> [String; 2] {
    let parameters = descriptor[1..].split(|&byte| byte == b')').next().unwrap_or_default();
    let short = format!("Java_{}_{}", mangle(class), mangle(name));
    let long = format!("{short}__{}", mangle(parameters));
    [short, long]
}

fn mangle(name: &[u8]) -> String {
    mutf8::units(name).fold(String::new(), |mut text, unit| {
        match u8::try_from(unit).map(char::from) {
            Ok('/') => text.push('_'),
            Ok('_') => text.push_str("_1"),
            Ok(';') => text.push_str("_2"),
            Ok('[') => text.push_str("_3"),
            Ok(plain) if plain.is_ascii_alphanumeric() => text.push(plain),
            _ => _ = write!(text, "_0{unit:04x}"),
        }
        text
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_escaped() {
        let [short, long] = super::symbol_names(b"a/B$C", "f_é".as_bytes(), b"([ILa/B;)V");
        assert_eq!(short, "Java_a_B_00024C_f_1_000e9");
        assert_eq!(long, format!("{short}___3ILa_B_2"));
    }
}
