//! The start-up cache must never change a result.

use std::fs;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::java::classes;
use crate::run::{Outcome, Run, vm};

pub fn trials() -> Vec<Trial> {
    crate::trials![verification_is_reused_only_where_it_holds, a_damaged_or_unwritable_cache_is_a_miss]
}

pub const DAMAGES: [fn(&mut Vec<u8>); 3] = [
    // A kill in mid-write leaves this too.
    |bytes| bytes.truncate(bytes.len() / 3 * 2),
    |bytes| bytes.iter_mut().rev().step_by(997).take(100).for_each(|byte| *byte ^= 0x10),
    Vec::clear,
];

fn entries(caches: &TempDir) -> Outcome<Vec<PathBuf>> {
    Ok(caches.path().join("roya").read_dir()?.flatten().map(|entry| entry.path()).collect())
}

pub fn copy(caches: &TempDir) -> Outcome<TempDir> {
    let copy = tempfile::tempdir()?;
    Run::of(Command::new("cp").arg("-a").arg(caches.path().join("roya")).arg(copy.path()))?.expect(0, &[])?;
    Ok(copy)
}

pub fn damage(caches: &TempDir, harm: fn(&mut Vec<u8>)) -> Outcome {
    for entry in entries(caches)? {
        let mut bytes = fs::read(&entry)?;
        harm(&mut bytes);
        // Some are read-only.
        fs::remove_file(&entry)?;
        std::io::Write::write_all(
            &mut fs::File::options().write(true).create_new(true).mode(0o600).open(entry)?,
            &bytes,
        )?;
    }
    Ok(())
}

/// Calls `check` with entries that anyone may write, and then with entries that are another user's.
pub fn with_untrusted_entries(caches: &TempDir, check: impl Fn() -> Outcome) -> Outcome {
    entries(caches)?.iter().try_for_each(|entry| fs::set_permissions(entry, fs::Permissions::from_mode(0o666)))?;
    check()?;
    // Only the superuser can give files away.
    if entries(caches)?.iter().all(|entry| chown(entry, Some(54321), None).is_ok()) { check() } else { Ok(()) }
}

/// Runs the VM under a limit on the size of files, which stands in for a full disk.
pub fn on_a_full_disk(vm: &Command) -> Outcome<Run> {
    let mut shell = Command::new("sh");
    shell.envs(vm.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(shell.args(["-c", "ulimit -f 64; exec \"$@\"", "sh"]).arg(vm.get_program()).args(vm.get_args()))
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
    damage(&caches, DAMAGES[0])?;
    link_classes(caches.path(), "none")?.expect(0, &["all verified", "reused the results for 0"])?;
    let not_a_directory = tempfile::NamedTempFile::new()?;
    link_classes(not_a_directory.path(), "none")?.expect(0, &["all verified", "were not saved"]).map(drop)
}
