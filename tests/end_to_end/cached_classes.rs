//! Parsed classes and method-handle forms come from the cache where they hold, and never change a result.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::cache::{DAMAGES, copy, damage, on_a_full_disk, with_untrusted_entries};
use crate::java::classes;
use crate::run::{Outcome, Run, jdk_tool, tool, vm};

pub fn trials() -> Vec<Trial> {
    crate::trials![
        a_parsed_class_serves_only_the_same_bytes_and_checks,
        the_run_after_the_first_saves_the_classes,
        a_jar_is_inflated_again_only_where_it_has_changed,
        a_patch_comes_before_an_archived_class,
        forms_serve_other_programs_of_the_same_settings,
        every_fault_of_the_archives_ends_in_a_correct_run,
        a_running_vm_outlasts_its_archives,
        many_vms_write_archives_at_once,
    ]
}

const RESULT: [&str; 2] = ["classes say 780", "chains agree"];
const COLD: [&str; 3] = ["forms, and reused 0", "boot classes, and mapped 0", "application classes, and mapped 0"];

/// What is compiled, and when, decides which classes a run loads.
fn command(caches: &Path, flags: &str, program: &str) -> Outcome<Command> {
    let mut vm = vm();
    vm.env("XDG_CACHE_HOME", caches).args(["-Xint", "-Xlog:cds"]).args(flags.split_whitespace());
    vm.arg("--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED");
    vm.arg("-cp").arg(classes()?).args(program.split(' '));
    Ok(vm)
}

fn run(caches: &Path, flags: &str, change: &str) -> Outcome<Run> {
    Run::of(&mut command(caches, flags, &format!("CachedClasses {change}"))?)?.expect(0, &["chains agree"])
}

/// How many forms a run spun, and how many boot and application classes it parsed. The JDK's other threads make the
/// classes vary by a few, so those are counted in tens.
fn work(run: &Run) -> [usize; 3] {
    [(" method-handle forms,", 1), (" boot classes,", 10), (" application classes,", 10)].map(|(unit, scale)| {
        let count = run.output.rsplit_once(unit).and_then(|(before, _)| before.rsplit(' ').next()?.parse().ok());
        count.unwrap_or(0) / scale
    })
}

fn expect_work(run: Run, expected: [usize; 3]) -> Outcome {
    let run = run.prints(&["application classes, and mapped"])?;
    if work(&run) == expected { Ok(()) } else { Err(run.failure(&format!("its work was not {expected:?}"))) }
}

/// The second run adds the forms that it meets in another state than the first, whose generator had resolved more.
fn warm_up(caches: &Path) -> Outcome {
    (0..2).try_for_each(|_| run(caches, "", "none")?.prints(&RESULT).map(drop))?;
    expect_work(run(caches, "", "none")?.prints(&RESULT)?, [0; 3])
}

fn warm_cache() -> Outcome<TempDir> {
    let caches = tempfile::tempdir()?;
    warm_up(caches.path()).map(|()| caches)
}

fn a_parsed_class_serves_only_the_same_bytes_and_checks() -> Outcome {
    let caches = tempfile::tempdir()?;
    let run = |flags, change| run(caches.path(), flags, change);
    run("", "unloaded")?.prints(&RESULT)?.prints(&COLD)?;
    assert_eq!(work(&run("", "none")?.prints(&RESULT)?)[1..], [0, 4], "what was unloaded was not saved");
    expect_work(run("", "none")?.prints(&RESULT)?, [0; 3])?;
    expect_work(run("", "byte")?.prints(&["classes say 820"])?, [0, 0, 4])?;
    run("", "misnamed")?.prints(&["NoClassDefFoundError: a/Other (wrong name: a/Part0)"])?;
    run("-Xverify:none", "malformed")?.prints(&RESULT)?.prints(&["application classes in"])?;
    run("", "malformed")?.prints(&["ClassFormatError"])?;
    expect_work(run("-XX:-UseCompressedOops", "none")?.prints(&RESULT)?, [0; 3])?;
    let list = Run::of(tool().env("XDG_CACHE_HOME", caches.path()).args(["cache", "list"]))?;
    list.expect(0, &["boot classes"])?.prints(&["parsed classes"])?.prints(&["method-handle forms"]).map(drop)
}

fn the_run_after_the_first_saves_the_classes() -> Outcome {
    let caches = tempfile::tempdir()?;
    let run = || {
        let mut vm = vm();
        vm.env("XDG_CACHE_HOME", caches.path()).args(["-Xint", "-Xlog:cds", "-cp"]);
        Run::of(vm.arg(classes()?).arg("ImageResources"))
    };
    assert!(!run()?.expect(0, &["Saved the boot layer"])?.output.contains("classes in"));
    run()?.expect(0, &["Restored the boot layer", "boot classes in", "application classes in"])?;
    expect_work(run()?.expect(0, &[])?, [0; 3])
}

fn a_jar_is_inflated_again_only_where_it_has_changed() -> Outcome {
    let (caches, scratch) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let jar = scratch.path().join("parts.jar");
    let pack = |change: &str| -> Outcome {
        Run::of(command(Path::new("/"), "-Xshare:off", "CachedClasses")?.arg(change).arg(&jar))?.expect(0, &[])?;
        // A build that is reproducible gives every jar one time.
        Ok(fs::File::open(&jar)?.set_modified(std::time::UNIX_EPOCH)?)
    };
    let run = || Run::of(command(caches.path(), "", "CachedClasses load")?.arg(&jar));
    pack("none")?;
    run()?.expect(0, &[RESULT[0], "Inflated 40 class files, and reused 0"])?;
    run()?.expect(0, &[RESULT[0], "Inflated 0 class files, and reused 40"])?;
    pack("byte")?;
    run()?.expect(0, &["classes say 820", "Inflated 40 class files"])?;
    run()?.expect(0, &["classes say 820", "and reused 40"])?;
    for harm in DAMAGES {
        damage(&caches, harm)?;
        run()?.expect(0, &["classes say 820"])?;
    }

    // A signed jar is checked in every run, though the archive has its classes.
    let keys = ["-keystore", "keys", "-storepass", "secret"];
    let new_key = "-genkeypair -keyalg EC -alias own -dname CN=test".split(' ');
    Run::of(jdk_tool("keytool").current_dir(&scratch).args(keys).args(new_key))?.expect(0, &[])?;
    Run::of(jdk_tool("jarsigner").current_dir(&scratch).args(keys).args(["parts.jar", "own"]))?.expect(0, &[])?;
    run()?.expect(0, &["classes say 820", "signed true", "Inflated 0 class files, and reused 0"]).map(drop)
}

fn a_patch_comes_before_an_archived_class() -> Outcome {
    let (caches, patch) = (warm_cache()?, tempfile::tempdir()?);
    fs::create_dir_all(patch.path().join("java/util"))?;
    fs::write(patch.path().join("java/util/Random.class"), "not a class")?;
    let flag = format!("--patch-module=java.base={}", patch.path().display());
    Run::of(&mut command(caches.path(), &flag, "CachedClasses")?)?.expect(1, &["ClassFormatError"]).map(drop)
}

fn forms_serve_other_programs_of_the_same_settings() -> Outcome {
    let caches = tempfile::tempdir()?;
    let run = |flags, seed| {
        Run::of(&mut command(caches.path(), flags, &format!("HandleChains {seed} 40"))?)?.expect(0, &["chains agree"])
    };
    run("", 0)?.prints(&[COLD[0]])?;
    for seed in 1..4 {
        run("-Xlog:class+load", seed)?.prints(&["source: the start-up cache"])?;
    }
    run("-Djava.lang.invoke.MethodHandle.PROFILE_GWT=false", 0)?.prints(&[COLD[0]])?;
    let interpreted = "-Djava.lang.invoke.MethodHandle.COMPILE_THRESHOLD=1";
    run(interpreted, 0)?.prints(&[COLD[0]])?;
    run(interpreted, 1)?;
    run("-Djava.lang.invoke.MethodHandle.TRACE_RESOLVE=true", 0)?.prints(&["[LF_RESOLVE]"])?;
    run("-Djava.lang.invoke.MethodHandle.TRACE_RESOLVE=true", 0)?.prints(&["[LF_RESOLVE]"]).map(drop)
}

fn every_fault_of_the_archives_ends_in_a_correct_run() -> Outcome {
    let caches = warm_cache()?;
    for harm in DAMAGES {
        let damaged = copy(&caches)?;
        damage(&damaged, harm)?;
        let run = run(damaged.path(), "", "none")?.prints(&RESULT)?;
        assert!(!work(&run).contains(&0), "{}", run.output);
        warm_up(damaged.path())?;
    }
    with_untrusted_entries(&caches, || run(caches.path(), "", "none")?.prints(&RESULT)?.prints(&COLD).map(drop))?;

    let unsaved = ["forms were not saved", "boot classes were not saved", "application classes were not saved"];
    run(Path::new("/proc/missing"), "", "none")?.prints(&RESULT)?.prints(&unsaved)?;
    let mut homeless = command(caches.path(), "", "CachedClasses")?;
    Run::of(homeless.env_remove("XDG_CACHE_HOME").env_remove("HOME"))?.expect(0, &RESULT)?;
    let full = tempfile::tempdir()?;
    on_a_full_disk(&command(full.path(), "", "CachedClasses")?)?.expect(0, &RESULT)?.prints(&unsaved)?;
    warm_up(full.path())
}

fn a_running_vm_outlasts_its_archives() -> Outcome {
    let caches = warm_cache()?;
    let mut waiting =
        command(caches.path(), "", "CachedClasses wait")?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(waiting.stdout.take().ok_or("no output")?).lines().map_while(Result::ok);
    assert!(lines.any(|line| line == RESULT[1]));
    run(caches.path(), "", "byte")?.prints(&["application classes in"])?;
    fs::remove_dir_all(caches.path().join("roya"))?;
    drop(waiting.stdin.take());
    assert!(lines.filter(|line| line.contains("Spun 0 method-handle forms")).count() == 1 && waiting.wait()?.success());
    Ok(())
}

fn many_vms_write_archives_at_once() -> Outcome {
    let caches = tempfile::tempdir()?;
    for _ in 0..2 {
        std::thread::scope(|scope| {
            let runs = [("none", RESULT[0]), ("byte", "classes say 820")].repeat(3).into_iter();
            let runs = runs
                .map(|(change, result)| scope.spawn(|| run(caches.path(), "", change)?.prints(&[result]).map(drop)));
            runs.collect::<Vec<_>>().into_iter().try_for_each(|run| run.join().expect("no run panics"))
        })?;
    }
    warm_up(caches.path())
}
