//! The entry for an application's verified classes.

use roya_home::Store;
use roya_log::log;
use roya_runtime::class::VerifiedClasses;
use roya_runtime::vm;

/// Verifying fewer classes than this costs about what writing the entry does.
const WORTH_SAVING: usize = 16;

/// Each transcript names the bytes that it holds for. The paths only keep applications from displacing each other's.
fn entry() -> Option<(Store, String)> {
    let options = vm().options;
    let [classes, modules] = ["java.class.path", "jdk.module.path"].map(|path| options.property(path).unwrap_or(""));
    let (builds, preview) = (crate::builds()?, options.runtime.enable_preview);
    let key = format!("verified classes\n{builds}\nclass path {classes}\nmodule path {modules}\npreview {preview}");
    Some((Store::of_user()?, key))
}

/// Lets this run use the verification results of the application's last one.
pub fn reuse_verification() {
    if vm().options.runtime.use_shared_spaces {
        let read = || entry().and_then(|(store, key)| borsh::from_slice(&store.read(&key)?).ok());
        VerifiedClasses::start(move || read().unwrap_or_default());
    }
}

/// Saves this run's results, if enough of them are new. A failure is only logged.
pub fn save_verification() {
    let Some(classes) = VerifiedClasses::get() else { return };
    let (reused, fresh) = classes.counts();
    log!(Info, [Cds], "Verified {fresh} classes, and reused the results for {reused}");
    if fresh >= WORTH_SAVING
        && let Some((store, key)) = entry()
        && let Err(error) = borsh::to_vec(&classes.in_use()).and_then(|bytes| store.write(&key, &bytes))
    {
        log!(Info, [Cds], "The verification results were not saved: {error}");
    }
}
