//! The start-up cache: work that one run saves so that later ones can skip it.
//!
//! It holds the JDK's boot layer: the module graph and the built-in class loaders, whose construction is most of a
//! cold boot. The JDK has hooks for being handed those ready-made. It also holds each application's verification
//! results, profiles and compiled code. An entry is keyed by all that it was made from, and one that is missing, stale or damaged is a miss,
//! never an error. This crate does not know the boot sequence.

mod build_id;
mod code;
mod modules;
mod objects;
mod verified;

use std::os::unix::fs::MetadataExt;

use roya_home::Store;
use roya_log::log;
use roya_runtime::{FieldRef, Res, Thread, vm};

pub use code::{WORTH_SAVING, add_code, open_code, unsaved_code};
pub use verified::reuse_verification;

/// The static fields through which the JDK takes the boot layer, and leaves one that may be reused.
const ROOTS: [(&str, &str); 2] = [
    ("jdk/internal/module/ArchivedBootLayer", "archivedBootLayer"),
    ("jdk/internal/loader/ArchivedClassLoaders", "archivedClassLoaders"),
];

type Entry = (objects::Graph, Vec<modules::Record>);

/// The cache's entry for this VM's boot layer.
pub struct BootLayer {
    store: Store,
    key: String,
    roots: Vec<FieldRef>,
}

impl BootLayer {
    /// `None` if this run cannot use a saved layer. The module system must not have started.
    pub fn open(t: &Thread) -> Res<Option<BootLayer>> {
        let options = vm().options;
        let changes_modules =
            |name: &str| ["jdk.module.", "jdk.system.module.", "jdk.boot."].iter().any(|start| name.starts_with(start));
        let is_plain = options.agents.is_empty()
            && options.boot_class_path.is_empty()
            && !options.properties.iter().any(|(name, _)| changes_modules(name));
        let Some((store, key)) = Store::of_user().filter(|_| options.runtime.use_shared_spaces && is_plain).zip(key())
        else {
            return Ok(None);
        };
        let roots = ROOTS
            .iter()
            .map(|(class, field)| Ok(t.boot_class(class)?.field_named(field)))
            .collect::<Res<Option<Vec<_>>>>()?;
        let roots = roots.filter(|roots| roots.iter().all(|root| !root.holder().is_initialized()));
        Ok(roots.map(|roots| BootLayer { store, key, roots }))
    }

    /// Puts the saved layer where the JDK will find it. Returns whether there was one.
    pub fn restore(&self, t: &Thread) -> Res<bool> {
        let entry = self.store.read(&self.key).and_then(|bytes| borsh::from_slice::<Entry>(&bytes).ok());
        let Some((graph, records)) = entry else { return Ok(false) };
        let Some(restored) = objects::restore(t, &graph)? else { return Ok(false) };
        modules::restore(t, &records, restored.objects);
        for (position, root) in self.roots.iter().enumerate() {
            root.holder().mirror().set_ref(t, root.offset, restored.objects.element(t, position));
        }
        // The loaders' initialisers look for the roots, so they run last.
        restored.classes.iter().try_for_each(|class| class.initialize(t))?;
        log!(Info, [Cds], "Restored the boot layer: {} objects", restored.objects.length());
        Ok(true)
    }

    /// Saves the layer that the module system has just built. A failure is only logged.
    pub fn save(&self, t: &Thread) {
        let roots =
            self.roots.iter().map(|root| root.holder().mirror().get_ref(t, root.offset)).collect::<Option<Vec<_>>>();
        let saved = roots.ok_or_else(|| "the JDK does not offer this layer for reuse".into()).and_then(|roots| {
            let (graph, numbers) = objects::capture(&roots)?;
            let entry: Entry = (graph, modules::capture(t, &numbers)?);
            borsh::to_vec(&entry)
                .and_then(|bytes| self.store.write(&self.key, &bytes))
                .map_err(|error| error.to_string())
        });
        match saved {
            Ok(()) => log!(Info, [Cds], "Saved the boot layer"),
            Err(reason) => log!(Info, [Cds], "The boot layer was not saved: {reason}"),
        }
    }
}

/// Says what a boot layer is made from, a line for each part.
fn key() -> Option<String> {
    let (builds, references, compact) = (builds()?, vm().reference_size(), vm().options.runtime.compact_strings);
    Some(format!("boot layer\n{builds}\n{references}-byte references, compact strings {compact}"))
}

/// Writes what this run has added to the application's entries, if that is worth it. A failure is only logged.
pub fn save() {
    static SAVING: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _saving = SAVING.lock();
    verified::save();
    code::save();
}

/// Each record names the bytes that it holds for. The paths only keep applications from displacing each other's.
fn application_entry(title: &str, details: &str) -> Option<(Store, String)> {
    let [classes, modules] =
        ["java.class.path", "jdk.module.path"].map(|path| vm().options.property(path).unwrap_or(""));
    let key = format!("{title}\n{}\nclass path {classes}\nmodule path {modules}\n{details}", builds()?);
    Some((Store::of_user()?, key))
}

/// Identifies the JDK and the VM.
fn builds() -> Option<&'static str> {
    static BUILDS: std::sync::LazyLock<Option<String>> = std::sync::LazyLock::new(identify_builds);
    BUILDS.as_deref()
}

fn identify_builds() -> Option<String> {
    // The layers of a container image keep whole seconds.
    let path = vm().java_home.join("lib/modules");
    let (image, build) = (path.metadata().ok()?, build_id::own()?);
    Some(format!("JDK {} ({} bytes, modified {})\nVM {build}", path.display(), image.len(), image.mtime()))
}
