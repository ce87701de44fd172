//! Saved code is used where it holds, and never changes a result.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use libtest_mimic::Trial;
use tempfile::TempDir;

use crate::cache::{DAMAGES, copy, damage, on_a_full_disk, with_untrusted_entries};
use crate::java::classes;
use crate::run::{Outcome, Run, jdk_tool, tool, vm};

pub fn trials() -> Vec<Trial> {
    crate::trials![
        saved_code_is_used_only_where_it_holds,
        other_collectors_and_flags_get_their_own_code,
        padding_and_exclusion_apply_to_saved_code,
        an_agent_gets_the_classes_that_it_made,
        a_stale_profile_heals,
        a_killed_server_leaves_its_code,
        every_fault_of_the_cache_ends_in_a_correct_run,
        many_vms_share_one_cache,
        nothing_of_one_run_leaks_into_the_next,
        a_cache_is_prepared_for_an_image,
    ]
}

const ADOPTED: &str = "   from the cache";

fn command(caches: &Path, flags: &str, change: &str) -> Outcome<Command> {
    let mut vm = vm();
    vm.env("XDG_CACHE_HOME", caches).args(["-Xbatch", "-XX:+PrintCompilation"]).args(flags.split_whitespace());
    vm.arg("-cp").arg(classes()?).args(["CachedCode", change]);
    Ok(vm)
}

/// What the interpreter alone prints.
fn result(change: &str) -> Outcome<String> {
    static USUAL: LazyLock<Outcome<String>> = LazyLock::new(|| interpret("none"));
    fn interpret(change: &str) -> Outcome<String> {
        Ok(Run::of(&mut command(Path::new("/"), "-Xint -Xshare:off", change)?)?.expect(0, &["result "])?.output)
    }
    if change == "none" { USUAL.clone() } else { interpret(change) }
}

fn run(caches: &Path, flags: &str, change: &str) -> Outcome<Run> {
    Run::of(&mut command(caches, flags, change)?)?.expect(0, &[result(change)?.trim()])
}

/// The ends of the lines about tier-2 code for the hot method.
fn events(run: &Run) -> Vec<&str> {
    let lines = run.output.lines().filter_map(|line| line.split_once("  4       HotWork::step ("));
    lines.filter_map(|(_, rest)| Some(rest.split_once(')')?.1)).collect()
}

fn expect_events(run: Run, holds: impl FnOnce(&[&str]) -> bool) -> Outcome {
    if holds(&events(&run)) { Ok(()) } else { Err(run.failure(&format!("tier 2 did this: {:?}", events(&run)))) }
}

fn warm_cache(flags: &str) -> Outcome<TempDir> {
    let caches = tempfile::tempdir()?;
    expect_events(run(caches.path(), flags, "none")?, |events| events == [""])?;
    Ok(caches)
}

fn saved_code_is_used_only_where_it_holds() -> Outcome {
    let (caches, usual) = (warm_cache("")?, result("none")?);
    for change in ["none", "addresses", "twice", "later subclass", "later target"] {
        expect_events(run(copy(&caches)?.path(), "", change)?, |events| events.contains(&ADOPTED))?;
    }
    run(copy(&caches)?.path(), "", "initializer")?;
    let changes = "HotCallee1 HotBase1 number text kind length identity null field lambda handle target subclass";
    for change in changes.split(' ') {
        assert!(change == "HotBase1" || result(change)? != usual, "{change} changes nothing");
        expect_events(run(copy(&caches)?.path(), "", change)?, |events| events.first() == Some(&""))?;
    }
    Ok(())
}

fn other_collectors_and_flags_get_their_own_code() -> Outcome {
    let caches = warm_cache("")?;
    let profiled = format!("-Xprof -XX:ProfileFile={}/%p.svg", caches.path().display());
    for flags in ["-XX:+UseParallelGC", "-XX:-UseCompressedOops", "-XX:-ImplicitNullChecks", &profiled] {
        expect_events(run(caches.path(), flags, "none")?, |events| events == [""])?;
        expect_events(run(caches.path(), flags, "addresses")?, |events| events == [ADOPTED])?;
    }
    expect_events(run(caches.path(), "-XX:-CacheCompiledCode", "none")?, |events| events == [""])?;
    expect_events(run(warm_cache("-Xmx100m")?.path(), "-Xmx200m", "none")?, |events| events == [ADOPTED])
}

fn padding_and_exclusion_apply_to_saved_code() -> Outcome {
    let caches = tempfile::tempdir()?;
    let allocator_is_adopted = |command: &str, padding: &str| -> Outcome<bool> {
        let (file, mut vm) = (caches.path().join("commands"), vm());
        fs::write(&file, format!("{command} PaddedCells::make"))?;
        vm.env("XDG_CACHE_HOME", caches.path()).args(["-Xbatch", "-XX:+PrintCompilation", padding]);
        vm.arg(format!("-XX:CompileCommandFile={}", file.display())).arg("-cp").arg(classes()?).arg("PaddedCells");
        let run = Run::of(&mut vm)?.expect(0, &["all apart"])?;
        Ok(run.output.lines().any(|line| line.contains("PaddedCells::make") && line.ends_with(ADOPTED)))
    };
    assert!(!allocator_is_adopted("dontinline", "-XX:+RestrictContended")?);
    assert!(allocator_is_adopted("dontinline", "-XX:+RestrictContended")?);
    assert!(!allocator_is_adopted("exclude", "-XX:+RestrictContended")?);
    assert!(!allocator_is_adopted("dontinline", "-XX:-RestrictContended")?);
    Ok(())
}

fn an_agent_gets_the_classes_that_it_made() -> Outcome {
    let (caches, scratch, changed) = (warm_cache("")?, tempfile::tempdir()?, result("HotCallee1")?);
    fs::write(scratch.path().join("manifest"), "Premain-Class: CachedCode\nCan-Redefine-Classes: true\n")?;
    Run::of(jdk_tool("jar").current_dir(&scratch).args(["cfm", "agent.jar", "manifest"]))?.expect(0, &[])?;
    for when in ["transform", "redefine"] {
        let agent = format!("-javaagent:{}={when}", scratch.path().join("agent.jar").display());
        Run::of(&mut command(caches.path(), &agent, "none")?)?.expect(0, &[ADOPTED, changed.trim()])?;
        run(caches.path(), "", "none")?;
    }
    Ok(())
}

fn a_stale_profile_heals() -> Outcome {
    let caches = warm_cache("")?;
    expect_events(run(caches.path(), "", "behaviour")?, |events| events == [ADOPTED, "   made not entrant", ""])?;
    expect_events(run(caches.path(), "", "behaviour")?, |events| events == [ADOPTED])
}

fn a_killed_server_leaves_its_code() -> Outcome {
    let caches = tempfile::tempdir()?;
    let mut server = command(caches.path(), "-Xlog:cds", "wait")?.stdout(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(server.stdout.take().ok_or("no output")?).lines().map_while(Result::ok);
    let is_saved = lines.any(|line| line.contains("result ")) && lines.any(|line| line.contains("compilations and"));
    server.kill()?;
    server.wait()?;
    assert!(is_saved, "the server ended by itself");
    expect_events(run(caches.path(), "", "none")?, |events| events == [ADOPTED])
}

fn every_fault_of_the_cache_ends_in_a_correct_run() -> Outcome {
    let caches = warm_cache("")?;
    for harm in DAMAGES {
        let damaged = copy(&caches)?;
        damage(&damaged, harm)?;
        run(damaged.path(), "", "none")?;
        expect_events(run(damaged.path(), "", "none")?, |events| events.contains(&ADOPTED))?;
    }
    with_untrusted_entries(&caches, || expect_events(run(caches.path(), "", "none")?, |events| events == [""]))?;

    let usual = result("none")?;
    let mut homeless = command(caches.path(), "", "none")?;
    Run::of(homeless.env_remove("XDG_CACHE_HOME").env_remove("HOME"))?.expect(0, &[usual.trim()])?;
    run(Path::new("/proc/missing"), "-Xlog:cds", "none")?.prints(&["The compiled code was not saved"])?;
    let full = tempfile::tempdir()?;
    on_a_full_disk(&command(full.path(), "-XX:-PrintCompilation -Xlog:cds", "none")?)?
        .expect(0, &[usual.trim(), "code was not saved"])?;
    run(full.path(), "", "none").map(drop)
}

fn many_vms_share_one_cache() -> Outcome {
    let caches = tempfile::tempdir()?;
    for _ in 0..2 {
        std::thread::scope(|scope| {
            let changes = ["none", "number", "HotCallee1", "none", "subclass", "addresses"];
            let runs = changes.map(|change| scope.spawn(|| run(caches.path(), "", change).map(drop)));
            runs.into_iter().try_for_each(|run| run.join().expect("no run panics"))
        })?;
    }
    run(caches.path(), "", "none")?.prints(&[ADOPTED]).map(drop)
}

fn nothing_of_one_run_leaks_into_the_next() -> Outcome {
    let (caches, mut seeds, mut orders) = (tempfile::tempdir()?, Vec::new(), Vec::new());
    for (number, zone) in ["Asia/Tokyo", "Europe/Oslo", "America/Lima", "Africa/Cairo"].into_iter().enumerate() {
        let (directory, mut vm) = (tempfile::tempdir()?, vm());
        vm.env("XDG_CACHE_HOME", caches.path()).env("TZ", zone).env("MARK", format!("e{number}"));
        vm.current_dir(&directory).arg(format!("-Dmark=p{number}")).args(["-Xbatch", "-XX:+PrintCompilation", "-cp"]);
        let own = format!("own p{number} e{number} {} {zone}", directory.path().canonicalize()?.display());
        let run =
            Run::of(vm.arg(classes()?).arg("OwnState"))?.expect(0, &[if number > 0 { ADOPTED } else { "" }, &own])?;
        let word =
            |title| run.output.split_once(title).and_then(|(_, rest)| rest.split_once(';')).map(|it| it.0.to_owned());
        seeds.push(word("seed "));
        orders.push(word("order "));
    }
    seeds.dedup();
    orders.dedup();
    assert!(seeds.len() == 4 && orders.len() > 1, "{seeds:?} {orders:?}");
    Ok(())
}

fn a_cache_is_prepared_for_an_image() -> Outcome {
    let caches = tempfile::tempdir()?;
    for (change, limit) in [("none", "100"), ("wait", "2")] {
        let (vm, mut tool) = (command(caches.path(), "-XX:-PrintCompilation", change)?, tool());
        tool.env("XDG_CACHE_HOME", caches.path()).args(["cache", "prepare", "--runs", "1", "--seconds", limit, "--"]);
        Run::of(tool.arg(vm.get_program()).args(vm.get_args()))?.expect(0, &["The cache at", " KB"])?;
    }
    expect_events(run(caches.path(), "", "none")?, |events| events == [ADOPTED])?;
    let mut failing = tool();
    Run::of(failing.env("XDG_CACHE_HOME", caches.path()).args(["cache", "prepare", "--", "false"]))?
        .expect(1, &["false failed"])
        .map(drop)
}
