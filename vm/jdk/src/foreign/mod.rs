//! The VM's half of the foreign function and memory API. The JDK classifies a C signature, and says which register
//! or stack word each scalar takes; `roya-bridges` makes a stub of that.

mod downcalls;
mod incubator;
mod scopes;
mod signature;
mod upcalls;

use std::collections::BTreeMap;

use parking_lot::Mutex;
use roya_abi::NativeEntry;
use roya_bridges::Stub;
use roya_runtime::{Args, Global, Local, MethodRef, Res, Thread, Value, native};

/// The stubs that Java code owns, by address. An upcall's holds its method handle.
static STUBS: Mutex<BTreeMap<usize, (Stub, Option<Global>)>> = Mutex::new(BTreeMap::new());

/// They share low memory with the classes and the compiled code.
const MAX_STUBS: usize = 1 << 18;

pub(crate) fn find(method: MethodRef) -> Option<NativeEntry> {
    let class = method.holder().name.strip_prefix(b"jdk/internal/");
    Some(match (class, method.name()) {
        (_, b"linkToNative") => downcalls::link(method),
        (Some(b"misc/ScopedMemoryAccess"), b"closeScope0") => native(scopes::close),
        (Some(b"foreign/abi/NativeEntryPoint"), b"makeDowncallStub") => native(downcalls::make),
        (Some(b"foreign/abi/UpcallLinker"), b"makeUpcallStub") => native(upcalls::make),
        (Some(b"foreign/abi/NativeEntryPoint"), b"freeDowncallStub0") => native(free),
        (Some(b"foreign/abi/UpcallStubs"), b"freeUpcallStub0") => native(free),
        (Some(class), b"registerNatives")
            if matches!(class, b"misc/ScopedMemoryAccess" | b"invoke/NativeEntryPoint")
                || class.starts_with(b"foreign/abi/") =>
        {
            native(|_, _| Ok(()))
        }
        _ => return incubator::find(class?, method.name()),
    })
}

/// Keeps a stub until Java code frees it, and returns its address.
fn hand_over(t: &Thread, stub: Stub, handle: Option<Global>) -> Res<i64> {
    let (address, mut stubs) = (stub.address(), STUBS.lock());
    if stubs.len() == MAX_STUBS {
        drop(stubs);
        return Err(t.throw_out_of_memory("too many stubs for foreign calls"));
    }
    stubs.insert(address, (stub, handle));
    Ok(address as i64)
}

fn free(_: &Thread, args: Args) -> Res<bool> {
    Ok(STUBS.lock().remove(&(args.long(0) as usize)).is_some())
}

/// A field that one of the linker's classes declares.
fn field(t: &Thread, object: Local, name: &str) -> Value {
    let field = object.class().inherited_field(name);
    t.read_field(object, field.expect("a field of the linker in this release"))
}

fn elements(t: &Thread, array: Option<Local>) -> impl Iterator<Item = Option<Local>> {
    array.into_iter().flat_map(move |array| array.elements(t))
}
