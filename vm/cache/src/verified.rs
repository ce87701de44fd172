//! The entry for an application's verified classes.

use std::sync::atomic::{AtomicUsize, Ordering};

use roya_home::Store;
use roya_log::log;
use roya_runtime::class::VerifiedClasses;
use roya_runtime::vm;

/// Verifying fewer classes than this costs about what writing the entry does.
const WORTH_SAVING: usize = 16;

fn entry() -> Option<(Store, String)> {
    crate::application_entry("verified classes", &format!("preview {}", vm().options.runtime.enable_preview))
}

/// Lets this run use the verification results of the application's last one.
pub fn reuse_verification() {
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
    let is_worthwhile = |saved: usize| (fresh >= saved + WORTH_SAVING.max(saved / 16)).then_some(fresh);
    if SAVED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, is_worthwhile).is_ok()
        && let Some((store, key)) = entry()
        && let Err(error) = borsh::to_vec(&classes.in_use()).and_then(|bytes| store.write(&key, &bytes))
    {
        log!(Info, [Cds], "The verification results were not saved: {error}");
    }
}
