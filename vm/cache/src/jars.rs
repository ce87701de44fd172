//! Spares the class path's loaders the inflation of a class file that is in the application's archive.
//!
//! The compressed bytes are read in every run, and it is their digest that finds the class. So no name, time or
//! checksum of the jar's is trusted.

use std::sync::atomic::{AtomicUsize, Ordering};

use roya_abi::NativeEntry;
use roya_classfile::BasicType;
use roya_log::log;
use roya_runtime::class::{ArchivedClasses, TRANSFORMER, digest};
use roya_runtime::{Args, ClassRef, Local, MethodRef, Res, Thread, Value, native};

use crate::shapes::field;

/// A signed jar's entries come through another stream, which must see their bytes.
const INFLATING_STREAM: &[u8] = b"java/util/zip/ZipFile$ZipFileInflaterInputStream";
const MAX_COMPRESSED_BYTES: i32 = 1 << 20;

static INFLATED: AtomicUsize = AtomicUsize::new(0);
static REUSED: AtomicUsize = AtomicUsize::new(0);

/// The body for the call by which a jar's resource has its superclass read it.
pub(crate) fn substitute(caller: ClassRef, method: MethodRef) -> Option<NativeEntry> {
    let is_read = method.name() == b"getBytes" && method.holder().name == b"jdk/internal/loader/Resource";
    let is_wanted = || ArchivedClasses::get().is_some() && !crate::classes::is_postponed();
    (is_read && caller.name.starts_with(b"jdk/internal/loader/URLClassPath$JarLoader$") && is_wanted())
        .then(|| native(read))
}

fn read(t: &Thread, args: Args) -> Res<Value> {
    let resource = [args.this().into()];
    let inflate = || t.call(args.method.stands_for(), &resource);
    let stream = t.non_null(t.invoke("cachedInputStream", "()Ljava/io/InputStream;", &resource)?.obj())?;
    // An agent that has attached since may have changed what would be skipped.
    let archives = ArchivedClasses::get().filter(|_| TRANSFORMER.get().is_none());
    let Some((archives, (source, inflater))) = archives.zip(unread_parts(t, stream)) else {
        return inflate();
    };
    let size = t.invoke("available", "()I", &[source.into()])?.int();
    if size > MAX_COMPRESSED_BYTES {
        return inflate();
    }
    let compressed = t.new_array_from(BasicType::Byte, &vec![0i8; size as usize])?;
    let size = t.invoke("readNBytes", "([BII)I", &[source.into(), compressed.into(), 0.into(), size.into()])?.int();
    let (bytes, length) = (compressed.to_vec::<i8>(), t.invoke("getContentLength", "()I", &resource)?.int());
    let origin = digest(bytemuck::cast_slice(&bytes[..size as usize]));
    if let Some(file) = archives.inflated(origin).filter(|file| file.len() == length as usize) {
        REUSED.fetch_add(1, Ordering::Relaxed);
        t.invoke("close", "()V", &[stream.into()])?;
        return t.new_array_from::<i8>(BasicType::Byte, bytemuck::cast_slice(file)).map(Value::from);
    }
    t.invoke("setInput", "([BII)V", &[inflater.into(), compressed.into(), 0.into(), size.into()])?;
    let file = t.non_null(inflate()?.obj())?;
    INFLATED.fetch_add(1, Ordering::Relaxed);
    archives.note_inflated(origin, bytemuck::cast_slice(&file.to_vec::<i8>()));
    Ok(file.into())
}

/// The stream of compressed bytes and the inflater, if the stream is a plain jar's and nothing has been read from it.
fn unread_parts(t: &Thread, stream: Local) -> Option<(Local, Local)> {
    let class = Some(stream.class()).filter(|class| class.name == INFLATING_STREAM)?;
    let buffered = class.find_field(b"len", b"I")?;
    (stream.get::<i32>(buffered.offset) == 0).then_some((field(t, stream, "in")?, field(t, stream, "inf")?))
}

pub(crate) fn report() {
    let [inflated, reused] = [&INFLATED, &REUSED].map(|count| count.load(Ordering::Relaxed));
    log!(Info, [Cds], "Inflated {inflated} class files, and reused {reused}");
}
