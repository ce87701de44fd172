//! The start-up cache: work that one run saves so that later ones can skip it.
//!
//! An entry is keyed by all that it was made from, and one that is missing, stale or damaged is a miss, never an error.
//! This crate does not know the boot sequence.
//!
//! | Module | What its entries hold |
//! |---|---|
//! | `layer`, `modules`, `objects` | The JDK's module graph and built-in class loaders |
//! | `classes`, `jars` | Parsed classes, the JDK's and each application's |
//! | `forms`, `shapes` | The classes that the JDK spins for method handles |
//! | `verified`, `code` | Each application's verification results, profiles and compiled code |

mod classes;
mod code;
mod executable;
mod forms;
mod jars;
mod layer;
mod modules;
mod objects;
mod shapes;
mod verified;

use std::sync::atomic::{AtomicUsize, Ordering};

use roya_abi::NativeEntry;
use roya_home::Store;
use roya_options::options;
use roya_runtime::class::ArchivedClasses;
use roya_runtime::{ClassRef, MethodRef, vm};

pub use classes::reuse_classes;
pub use code::{WORTH_SAVING, add_code, open_code, unsaved_code};
pub use executable::own_addresses;
pub use layer::BootLayer;

/// Handling fewer classes than this afresh costs about what writing an entry does.
const CLASSES_WORTH_SAVING: usize = 16;

static SAVING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());

/// Ends the part of the boot that every application shares.
pub fn begin_application() {
    ArchivedClasses::get().inspect(|classes| classes.end_boot());
    verified::reuse();
}

/// The body that answers a call within the JDK from the cache, if the call is one whose result is kept.
pub fn substitute(caller: ClassRef, method: MethodRef) -> Option<NativeEntry> {
    let body = forms::substitute(method).or_else(|| jars::substitute(caller, method))?;
    let is_plain = options().patched_modules.is_empty() && options().agents.is_empty();
    (options().runtime.use_shared_spaces && is_plain).then_some(body)
}

/// Writes what this run has added to the cache, if that is worth it. A failure is only logged.
pub fn save() {
    save_progress();
    let _saving = SAVING.lock();
    classes::save();
}

/// As [`save`], but for what is costly to write while the program is still starting.
pub fn save_progress() {
    let _saving = SAVING.lock();
    verified::save();
    forms::save();
    code::save();
}

/// Whether an entry for `all` classes is to be written whole again, now that `fresh` of them have not come from it.
/// `saved` keeps the count at which this run last did.
fn is_worth_rewriting(saved: &AtomicUsize, fresh: usize, all: usize) -> bool {
    let next = |saved: usize| (fresh >= saved + CLASSES_WORTH_SAVING.max(all / 32)).then_some(fresh);
    saved.fetch_update(Ordering::Relaxed, Ordering::Relaxed, next).is_ok()
}

/// The key says what the entry is made from, a line for each part.
fn jdk_entry(title: &str, details: &str) -> Option<(Store, String)> {
    Some((Store::of_user()?, format!("{title}\n{}\n{details}", builds()?).trim_end().into()))
}

/// Each record names the bytes that it holds for. The paths only keep applications from displacing each other's.
fn application_entry(title: &str, details: &str) -> Option<(Store, String)> {
    let [classes, modules] = ["java.class.path", "jdk.module.path"].map(|path| options().property(path).unwrap_or(""));
    jdk_entry(title, &format!("class path {classes}\nmodule path {modules}\n{details}"))
}

/// The main class or jar.
fn main_name() -> &'static str {
    options().property("sun.java.command").and_then(|command| command.split(' ').next()).unwrap_or("")
}

/// Identifies the JDK and the VM.
fn builds() -> Option<&'static str> {
    static BUILDS: std::sync::LazyLock<Option<String>> = std::sync::LazyLock::new(identify_builds);
    BUILDS.as_deref()
}

fn identify_builds() -> Option<String> {
    let (path, image) = (vm().java_home.join("lib/modules"), vm().boot_path.image_identity()?);
    Some(format!("JDK {} ({image})\nVM {}", path.display(), executable::build_id()?))
}
