//! Class histograms and heap dumps.

mod hprof;
mod objects;
mod records;

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use hashbrown::HashMap;
use roya_gc::Cause;
use roya_runtime::{Class, ClassRef, vm};

use records::DumpFile;

/// Private to the user, and never in place of an existing file.
fn create(path: &Path) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

/// Objects and bytes, by hub.
type Totals = HashMap<u32, (usize, usize)>;

#[inline]
fn add(totals: &mut Totals, hub: u32, (objects, bytes): (usize, usize)) {
    let total = totals.entry(hub).or_default();
    *total = (total.0 + objects, total.1 + bytes);
}

/// The objects by class, after a collection if `collect`.
pub fn histogram(collect: bool) -> String {
    if collect {
        vm().heap.collect(Cause::HeapInspection);
    }
    let mut rows: Vec<_> = roya_runtime::heap::safepoint("GC_HeapInspection", |_| {
        let shares =
            vm().heap.fold_objects(Totals::new, |totals, object| add(totals, object.hub(), (1, object.size())));
        let mut totals = Totals::new();
        shares.into_iter().flatten().for_each(|(hub, share)| add(&mut totals, hub, share));
        // SAFETY: an object keeps its class loaded.
        let name = |hub| class_and_module(unsafe { Class::at_hub(hub) });
        totals.into_iter().map(|(hub, (count, bytes))| (Reverse(bytes), name(hub), count)).collect()
    });
    rows.sort_unstable();
    let (mut text, mut total) =
        (format!(" num     #instances         #bytes  class name (module)\n{}\n", "-".repeat(55)), (0, 0));
    for (index, (Reverse(bytes), name, count)) in rows.into_iter().enumerate() {
        text += &format!("{:>4}: {count:>13} {bytes:>14}  {name}\n", index + 1);
        total = (total.0 + count, total.1 + bytes);
    }
    text + &format!("Total {:>13} {:>14}\n", total.0, total.1)
}

fn class_and_module(class: ClassRef) -> String {
    class.module.name.as_ref().map_or_else(|| class.to_string(), |module| format!("{class} ({module})"))
}

pub fn save_histogram(path: &Path, collect: bool) -> io::Result<String> {
    let text = histogram(collect);
    roya_threads::blocked(|| create(path)?.write_all(text.as_bytes()))?;
    Ok(format!("Heap inspection file created: {}\n", path.display()))
}

/// Writes a heap dump, after a collection if `collect`, and returns its size. A failed one is removed.
pub fn dump(path: &Path, collect: bool) -> io::Result<u64> {
    let file = roya_threads::blocked(|| create(path).map(DumpFile::new))?;
    if collect {
        vm().heap.collect(Cause::HeapDump);
    }
    roya_runtime::heap::safepoint("HeapDumper", |stopped| hprof::write(stopped, &file));
    roya_threads::blocked(|| file.finish().inspect_err(|_| drop(fs::remove_file(path))))
}

pub fn dump_with_report(path: &Path, collect: bool) -> String {
    let start = Instant::now();
    let outcome = match dump(path, collect) {
        Ok(bytes) => format!("Heap dump file created [{bytes} bytes in {:.3} secs]", start.elapsed().as_secs_f64()),
        Err(error) => format!("Unable to create {}: {error}", path.display()),
    };
    format!("Dumping heap to {} ...\n{outcome}\n", path.display())
}

/// `configured` is `HeapDumpPath`: a file, a directory or nothing.
pub fn default_dump_path(configured: &str) -> PathBuf {
    let path = PathBuf::from(roya_log::expand_file_name(configured));
    if configured.is_empty() || path.is_dir() {
        path.join(format!("java_pid{}.hprof", std::process::id()))
    } else {
        path
    }
}
