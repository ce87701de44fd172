//! The entry for the JDK's boot layer: the module graph and the built-in class loaders, whose construction is most of a
//! cold boot. The JDK has hooks for being handed those ready-made.

use roya_home::Store;
use roya_log::log;
use roya_runtime::{FieldRef, Res, Thread, vm};

use crate::{modules, objects};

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
        let (references, compact) = (vm().reference_size(), options.runtime.compact_strings);
        let entry =
            || crate::jdk_entry("boot layer", &format!("{references}-byte references, compact strings {compact}"));
        let Some((store, key)) = (options.runtime.use_shared_spaces && is_plain).then(entry).flatten() else {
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
            Ok(()) => {
                log!(Info, [Cds], "Saved the boot layer");
                crate::classes::postpone();
            }
            Err(reason) => log!(Info, [Cds], "The boot layer was not saved: {reason}"),
        }
    }
}
