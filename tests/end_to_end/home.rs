//! `roya-tool`, and the Java homes that it makes.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::java::classes;
use crate::run::{Outcome, Run, java_home, jdk_tool, release, tool, vm};

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials![
        tools_and_children_run_on_roya,
        other_directories_are_left_alone,
        a_changed_jdk_is_reported,
        the_cache_is_listed_and_cleared,
        help_is_complete
    ];
    // Some builds of the JDK come without the modules that `jlink` reads.
    let cannot_link = !java_home().join("jmods").is_dir();
    let linking =
        crate::trials![a_linked_runtime_brings_its_options, a_relinked_application_is_not_served_from_the_cache];
    trials.extend(linking.into_iter().map(|trial| trial.with_ignored_flag(cannot_link)));
    trials
}

fn make_home(home: &Path) -> Outcome<Run> {
    Run::of(tool().arg("home").arg(home))
}

fn tools_and_children_run_on_roya() -> Outcome {
    let home = tempfile::tempdir()?;
    make_home(home.path())?.expect(0, &["export JAVA_HOME"])?;
    make_home(home.path())?.expect(0, &[])?;
    Run::of(Command::new(home.path().join("bin/jar")).args(["-J-showversion", "--version"]))?
        .expect(0, &["roya", &format!("jar {}", release())])?;
    Run::of(Command::new(home.path().join("bin/jps")).arg("-J-showversion"))?.expect(0, &["roya"])?;
    let mut java = Command::new(home.path().join("bin/java"));
    java.env("JAVA_HOME", java_home()).arg("-cp").arg(classes()?).args(["Child", "Hello"]);
    Run::of(&mut java)?.expect(0, &["Hello from roya"]).map(drop)
}

fn other_directories_are_left_alone() -> Outcome {
    let directory = tempfile::tempdir()?;
    fs::write(directory.path().join("precious"), "")?;
    make_home(directory.path())?.expect(1, &["roya-tool did not make it"])?;
    assert_eq!(directory.path().read_dir()?.count(), 1);
    let jdk = imitate_jdk()?;
    Run::of(tool().arg("home").arg(jdk.path().join("inner")).arg("--jdk").arg(jdk.path()))?
        .expect(1, &["inside the JDK"])
        .map(drop)
}

/// A JDK that a test may damage: links to the real one, and a release file of its own.
fn imitate_jdk() -> Outcome<tempfile::TempDir> {
    let (jdk, real) = (tempfile::tempdir()?, java_home());
    ["bin", "conf", "lib"]
        .iter()
        .try_for_each(|name| std::os::unix::fs::symlink(real.join(name), jdk.path().join(name)))?;
    fs::write(jdk.path().join("release"), format!("JAVA_VERSION=\"{}.0.1\"\n", release()))?;
    Ok(jdk)
}

fn a_changed_jdk_is_reported() -> Outcome {
    let (jdk, home) = (imitate_jdk()?, tempfile::tempdir()?);
    let version = || Run::of(Command::new(home.path().join("bin/java")).arg("-version"));
    Run::of(tool().arg("home").arg(home.path()).arg("--jdk").arg(jdk.path()))?.expect(0, &[])?;
    fs::write(jdk.path().join("release"), format!("JAVA_VERSION=\"{}.0.2\"\n", release()))?;
    version()?.expect(0, &[&format!("from {0}.0.1 to {0}.0.2. Run: roya-tool home", release())])?;
    jdk.close()?;
    version()?.expect(1, &["is gone. Run: roya-tool home"]).map(drop)
}

fn a_linked_runtime_brings_its_options() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let runtime = scratch.path().join("runtime");
    let mut jlink = jdk_tool("jlink");
    jlink.args(["--add-modules=java.base", "--add-options=-Dfirst=linked -Dsecond=linked", "--output"]).arg(&runtime);
    Run::of(&mut jlink)?.expect(0, &[])?;
    Run::of(vm().env("JAVA_HOME", runtime).args(["-Dsecond=given", "-XshowSettings:properties", "-version"]))?
        .expect(0, &["first = linked", "second = given"])
        .map(drop)
}

/// A reproducible build gives the image a fixed time, and a small edit keeps its size.
fn a_relinked_application_is_not_served_from_the_cache() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let sources = [
        ("module-info.java", "module app {}"),
        ("Main.java", "package p; public class Main { public static void main(String[] a) { Text.print(); } }"),
        ("Text.java", r#"package p; class Text { static void print() { System.out.println("version N"); } }"#),
    ];
    let runtime = scratch.path().join("runtime");
    for version in ["1", "2"] {
        let in_scratch =
            |mut command: Command, line: &str| Run::of(command.current_dir(&scratch).args(line.split(' ')));
        sources.iter().try_for_each(|(name, text)| fs::write(scratch.path().join(name), text.replace('N', version)))?;
        in_scratch(jdk_tool("javac"), "-d classes module-info.java Main.java Text.java")?.expect(0, &[])?;
        in_scratch(jdk_tool("jlink"), "-p classes --add-modules=app --output runtime")?.expect(0, &[])?;
        fs::File::open(runtime.join("lib/modules"))?.set_modified(std::time::UNIX_EPOCH)?;
        for _ in 0..3 {
            let mut command = vm();
            command.env("JAVA_HOME", &runtime).env("XDG_CACHE_HOME", scratch.path().join("cache"));
            in_scratch(command, "-m app/p.Main")?.expect(0, &[&format!("version {version}")])?;
        }
        fs::remove_dir_all(&runtime)?;
    }
    Ok(())
}

fn the_cache_is_listed_and_cleared() -> Outcome {
    let caches = tempfile::tempdir()?;
    let run =
        |mut command: Command, line: &str| Run::of(command.env("XDG_CACHE_HOME", caches.path()).args(line.split(' ')));
    run(vm(), "-Xshare:off -version")?.expect(0, &[])?;
    run(tool(), "cache clear")?.expect(0, &["Removed 0"])?;
    run(vm(), "-version")?.expect(0, &[])?;
    run(tool(), "cache list")?.expect(0, &["entry-", " KB)"])?;
    run(tool(), "cache clear")?.expect(0, &["Removed"])?;
    run(tool(), "cache clear")?.expect(0, &["Removed 0"]).map(drop)
}

fn help_is_complete() -> Outcome {
    Run::of(tool().arg("--help"))?.expect(0, &["Examples:"])?;
    Run::of(tool().args(["completions", "bash"]))?.expect(0, &["--jdk"])?;
    Run::of(tool().arg("manual"))?.expect(0, &[".TH roya-tool 1"]).map(drop)
}
