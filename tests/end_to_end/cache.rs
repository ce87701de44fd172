//! The start-up cache must never change a result.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;

use crate::java::classes;
use crate::run::{Outcome, Run, vm};

pub fn trials() -> Vec<Trial> {
    crate::trials![verification_is_reused_only_where_it_holds, a_damaged_or_unwritable_cache_is_a_miss]
}

fn link_classes(caches: &Path, change: &str) -> Outcome<Run> {
    let mut vm = vm();
    vm.env("XDG_CACHE_HOME", caches)
        .args(["-Xlog:cds", "--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED"]);
    Run::of(vm.arg("-cp").arg(classes()?).args(["CachedVerification", change]))
}

fn verification_is_reused_only_where_it_holds() -> Outcome {
    let caches = tempfile::tempdir()?;
    let run = |change| link_classes(caches.path(), change);
    run("none")?.expect(0, &["all verified", "reused the results for 0"])?;
    run("none")?.expect(0, &["all verified", "Verified 0 classes"])?;
    run("unrelated")?.expect(0, &["VerifyError"])?;
    run("protected")?.expect(0, &["VerifyError"])?;
    run("missing")?.expect(0, &["NoClassDefFoundError: b/Derived"]).map(drop)
}

fn a_damaged_or_unwritable_cache_is_a_miss() -> Outcome {
    let caches = tempfile::tempdir()?;
    link_classes(caches.path(), "none")?.expect(0, &["all verified"])?;
    for entry in caches.path().join("roya").read_dir()? {
        let file = fs::File::options().write(true).open(entry?.path())?;
        file.set_len(file.metadata()?.len() / 2)?;
    }
    link_classes(caches.path(), "none")?.expect(0, &["all verified", "reused the results for 0"])?;
    let not_a_directory = tempfile::NamedTempFile::new()?;
    link_classes(not_a_directory.path(), "none")?.expect(0, &["all verified", "were not saved"]).map(drop)
}
