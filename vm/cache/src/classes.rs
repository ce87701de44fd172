//! The entries for parsed classes: one for those that boot the JDK, and one for the rest of each application's.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use roya_home::{Archive, Store};
use roya_log::log;
use roya_runtime::class::{ArchivedClasses, Shelf, Wanted};
use roya_runtime::metaspace;

use crate::options;

const SHELVES: [(Shelf, &str); 2] = [(Shelf::Boot, "boot"), (Shelf::Application, "application")];

/// Set in a run that has already spent its share of time on the cache.
static POSTPONED: AtomicBool = AtomicBool::new(false);

fn entry(shelf: Shelf) -> Option<(Store, String)> {
    match shelf {
        Shelf::Boot => crate::jdk_entry("boot classes", ""),
        Shelf::Application => {
            let details = format!("main {}\npreview {}", crate::main_name(), options().runtime.enable_preview);
            crate::application_entry("parsed classes", &details)
        }
    }
}

/// Lets this run use the classes that earlier ones have parsed. Call it before the VM is created.
pub fn reuse_classes() {
    // The image's classes are archived without format checks.
    if options().runtime.use_shared_spaces && !options().runtime.bytecode_verification_local {
        let open = |shelf| entry(shelf).and_then(|(store, key)| Archive::open(&store, &key, metaspace::set_aside));
        ArchivedClasses::start(move || SHELVES.map(|(shelf, _)| open(shelf).unwrap_or_default()));
    }
}

/// Leaves the saving of classes to the next run.
pub(crate) fn postpone() {
    POSTPONED.store(true, Ordering::Relaxed);
}

pub(crate) fn is_postponed() -> bool {
    POSTPONED.load(Ordering::Relaxed)
}

/// Replaces each archive that lacks enough of this run's classes.
pub(crate) fn save() {
    static SAVED: [AtomicUsize; 2] = [const { AtomicUsize::new(0) }; 2];
    let Some(classes) = ArchivedClasses::get().filter(|_| !is_postponed()) else { return };
    crate::jars::report();
    for (shelf, title) in SHELVES {
        let Wanted { positions, mapped, parsed, new_aliases } = classes.wanted_on(shelf);
        log!(Info, [Cds], "Parsed {parsed} {title} classes, and mapped {mapped}");
        let has_room = !classes.archive(shelf).is_full() || parsed > 4 * mapped;
        if has_room
            && crate::is_worth_rewriting(&SAVED[shelf as usize], parsed.max(new_aliases), parsed + mapped)
            && let Some((store, key)) = entry(shelf)
        {
            let records = positions.iter().filter_map(|&position| classes.record(position));
            match classes.archive(shelf).replace(&store, &key, records) {
                Ok(size) => log!(Info, [Cds], "Saved {} {title} classes in {} KB", parsed + mapped, size >> 10),
                Err(error) => log!(Info, [Cds], "The {title} classes were not saved: {error}"),
            }
        }
    }
}
