//! The entry for an application's verified classes.

use std::sync::atomic::AtomicUsize;

use roya_home::Store;
use roya_log::log;
use roya_runtime::class::VerifiedClasses;
use roya_runtime::vm;

fn entry() -> Option<(Store, String)> {
    crate::application_entry("verified classes", &format!("preview {}", vm().options.runtime.enable_preview))
}

/// Lets this run use the verification results of the application's last one.
pub(crate) fn reuse() {
    if vm().options.runtime.use_shared_spaces {
        let read = || entry().and_then(|(store, key)| borsh::from_slice(&store.read(&key)?).ok());
        VerifiedClasses::start(move || read().unwrap_or_default());
    }
}

/// Saves this run's results, if enough of them are new.
pub(crate) fn save() {
    static SAVED: AtomicUsize = AtomicUsize::new(0);
    let Some(classes) = VerifiedClasses::get() else { return };
    let (reused, fresh) = classes.counts();
    log!(Info, [Cds], "Verified {fresh} classes, and reused the results for {reused}");
    if crate::is_worth_rewriting(&SAVED, fresh, reused + fresh)
        && let Some((store, key)) = entry()
        && let Err(error) = borsh::to_vec(&classes.in_use()).and_then(|bytes| store.write(&key, &bytes))
    {
        log!(Info, [Cds], "The verification results were not saved: {error}");
    }
}
