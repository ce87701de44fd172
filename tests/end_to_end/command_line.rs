//! The command line, files as people have them, and bad input.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Trial;

use crate::java::classes;
use crate::run::{Outcome, Run, java_home, jdk_tool, release, repository, vm};

pub fn trials() -> Vec<Trial> {
    crate::trials![
        bad_options_are_explained,
        a_missing_or_unsupported_jdk_is_explained,
        the_jdk_is_found_by_any_spelling,
        damaged_classes_and_jars_are_explained,
        queries_are_answered,
        full_standard_streams_are_survived,
        a_black_hole_from_a_file_keeps_its_argument,
        options_come_from_the_environment,
        jars_run_as_people_have_them,
        large_and_multi_release_jars_run,
        running_out_of_memory_can_leave_a_crash_report,
        modules_run,
        source_files_run,
    ]
}

fn run_in(directory: &Path, arguments: &[&str]) -> Outcome<Run> {
    Run::of(vm().current_dir(directory).args(arguments))
}

fn bad_options_are_explained() -> Outcome {
    for (line, message) in [
        ("-frobnicate", "Unrecognized option: -frobnicate"),
        ("-XX:MaxGCPauseMills=5", "Did you mean 'MaxGCPauseMillis'?"),
        ("-Xmx1q", "not a valid value for MaxHeapSize"),
        ("-Xmx1k", "MaxHeapSize must be between"),
        ("-Xlog:gcc", "Invalid tag 'gcc'"),
        ("-Xlog:gc:file=missing/gc.log", "Error opening log file"),
        ("-XX:+UseZGC", "UseZGC is not supported"),
        ("-XX:+UseG1GC -XX:+UseSerialGC -version", "Multiple garbage collectors selected"),
        ("-Xms2g -Xmx1g -version", "Initial heap size set to a larger value"),
        ("-cp", "-cp requires class path specification"),
        ("@missing", "could not open `missing'"),
        ("-jar missing.jar", "Unable to access jarfile missing.jar"),
        ("Missing", "Could not find or load main class Missing"),
        ("--add-modules missing Main", "Module missing not found"),
        ("", "Usage: roya"),
    ] {
        Run::of(vm().args(line.split_whitespace()))?.expect(1, &[message])?;
    }
    Ok(())
}

fn a_missing_or_unsupported_jdk_is_explained() -> Outcome {
    let home = tempfile::tempdir()?;
    Run::of(vm().env_remove("JAVA_HOME").env("PATH", home.path()).arg("-version"))?.expect(1, &["no JDK found"])?;
    Run::of(vm().env("JAVA_HOME", home.path()).arg("-version"))?.expect(1, &["is not a JDK"])?;
    fs::write(home.path().join("release"), "JAVA_VERSION=\"11.0.2\"\n")?;
    Run::of(vm().env("JAVA_HOME", home.path()).arg("-version"))?.expect(1, &["JDK 11.0.2, which is not supported"])?;
    Ok(())
}

fn the_jdk_is_found_by_any_spelling() -> Outcome {
    let (scratch, home) = (tempfile::tempdir()?, java_home());
    let link = scratch.path().join("a link");
    std::os::unix::fs::symlink(home, &link)?;
    Run::of(vm().env("JAVA_HOME", link.join("")).arg("-version"))?.expect(0, &["roya"])?;
    Run::of(vm().env_remove("JAVA_HOME").env("PATH", home.join("bin")).arg("-version"))?.expect(0, &["roya"])?;
    Ok(())
}

fn make_jar(directory: &Path, name: &str) -> Outcome<Vec<u8>> {
    let mut jar = jdk_tool("jar");
    jar.current_dir(directory).args(["--create", "--main-class=Hello", "--file", name, "-C"]).arg(classes()?);
    Run::of(jar.arg("Hello.class"))?.expect(0, &[])?;
    Ok(fs::read(directory.join(name))?)
}

fn damaged_classes_and_jars_are_explained() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let class = fs::read(classes()?.join("Hello.class"))?;
    fs::write(scratch.path().join("Hello.class"), &class[..class.len() / 2])?;
    run_in(scratch.path(), &["Hello"])?.expect(1, &["ClassFormatError: Truncated class file"])?;
    let jar = make_jar(scratch.path(), "a.jar")?;
    fs::write(scratch.path().join("a.jar"), &jar[..jar.len() / 2])?;
    run_in(scratch.path(), &["-jar", "a.jar"])?.expect(1, &["Invalid or corrupt jarfile a.jar"])?;
    Ok(())
}

fn a_black_hole_from_a_file_keeps_its_argument() -> Outcome {
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, "\u{feff}# As JMH writes them.\r\nquiet\r\n\r\nblackhole,BlackHole.consume # kept\r\n")?;
    let run = |flag: String| Run::of(vm().args(["-Xbatch", &flag, "-cp"]).arg(classes()?).arg("BlackHole"));
    run(format!("-XX:CompileCommandFile={}", file.path().display()))?.expect(0, &["allocated true"])?;
    run("-XX:CompileCommandFile=missing".into())?.expect(0, &["allocated false"]).map(drop)
}

fn queries_are_answered() -> Outcome {
    let [version, base] = ["version \"", "java.base@"].map(|start| format!("{start}{}", release()));
    for (line, pieces) in [
        ("-Xint -version", &[version.as_str(), "roya 64-Bit Server VM", "interpreted mode"][..]),
        ("--list-modules", &[&base]),
        ("-d java.sql", &["exports java.sql"]),
        ("-X", &["-Xbatch", "MaxGCPauseMillis"]),
        ("-Xlog:help", &["Decorators"]),
        ("-Xmx64m -XX:+PrintFlagsFinal --version", &["MaxHeapSize", "= 67108864", "{command line}"]),
        ("-server -XX:MaxPermSize=64m -version", &["Ignoring option MaxPermSize", "roya"]),
        ("-client -XX:+TraceClassLoading -version", &["java.lang.Object source:"]),
        ("-Xmx64m -XX:+PrintCommandLineFlags -version", &["-XX:MaxHeapSize=67108864", "roya"]),
        ("-XX:+UseCompactObjectHeaders -XX:AOTMode=off -version", &["Ignoring option AOTMode", "roya"]),
        ("--sun-misc-unsafe-memory-access=deny -XshowSettings:properties -version", &["memory.access = deny"]),
        ("-verbose:class -version", &["[info][class,load] java.lang.Object source:"]),
    ] {
        Run::of(vm().args(line.split(' ')))?.expect(0, pieces)?;
    }
    Ok(())
}

fn full_standard_streams_are_survived() -> Outcome {
    for (line, status) in [
        ("-XX:+PrintFlagsFinal -XX:+PrintCommandLineFlags -XX:MaxPermSize=1m -Xlog:gc -version", 0),
        ("-Xlog:help", 0),
        ("-frobnicate", 1),
        ("-Xms2g -Xmx1g -version", 1),
    ] {
        let script = format!("exec \"$0\" {line} >/dev/full 2>&1");
        Run::of(Command::new("sh").args(["-c", &script]).arg(vm().get_program()))?.expect(status, &[])?;
    }
    Ok(())
}

fn options_come_from_the_environment() -> Outcome {
    let mut command = vm();
    command.env("JDK_JAVA_OPTIONS", "-Da='1 2' -XshowSettings:properties").env("JAVA_TOOL_OPTIONS", "-Da=0 -Db=3");
    command.env("CLASSPATH", classes()?).arg("Hello");
    Run::of(&mut command)?.expect(0, &["Picked up JDK_JAVA_OPTIONS", "a = 1 2", "b = 3", "Hello from"])?;
    Ok(())
}

fn jars_run_as_people_have_them() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let directory = scratch.path().join("my bibliothèque");
    fs::create_dir(&directory)?;
    let jar = make_jar(scratch.path(), "plain.jar")?;
    fs::write(directory.join("script.jar"), [b"#!/bin/sh\nexec java -jar $0\n".as_slice(), &jar].concat())?;
    fs::write(scratch.path().join("arguments"), "-cp \"my bibliothèque/*\"\r\n# A comment\r\nHello é\r\n")?;
    for arguments in [
        &["@arguments"][..],
        &["-jar", "my bibliothèque/script.jar", "é"],
        &["-Xbootclasspath/a:plain.jar", "Hello", "é"],
    ] {
        Run::of(vm().current_dir(scratch.path()).env("LC_ALL", "C.UTF-8").args(arguments))?.expect(0, &["VM: é"])?;
    }
    Ok(())
}

fn large_and_multi_release_jars_run() -> Outcome {
    let scratch = tempfile::tempdir()?;
    Run::of(jdk_tool("java").current_dir(&scratch).arg("-cp").arg(classes()?).arg("AwkwardJar"))?.expect(0, &[])?;
    for arguments in [&["-jar", "awkward.jar"][..], &["-cp", "awkward.jar", "Hello"]] {
        run_in(scratch.path(), arguments)?.expect(0, &["Hello from"])?;
    }
    Ok(())
}

fn running_out_of_memory_can_leave_a_crash_report() -> Outcome {
    let (scratch, classes) = (tempfile::tempdir()?, classes()?.display().to_string());
    let options =
        ["-Xmx16m", "-XX:+CrashOnOutOfMemoryError", "-XX:ErrorFile=report", "-cp", &classes, "OutOfMemoryFlags"];
    let run =
        run_in(scratch.path(), &options)?.prints(&["Aborting due to java.lang.OutOfMemoryError", "fatal error"])?;
    let has_stack = fs::read_to_string(scratch.path().join("report"))?.contains("OutOfMemoryFlags.main");
    if has_stack { Ok(()) } else { Err(run.failure("the report lacks the Java stack")) }
}

fn modules_run() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let main = "package p; public class Main { public static void main(String[] a) { System.out.println(Main.class.getModule()); } }";
    fs::write(scratch.path().join("Main.java"), main)?;
    fs::write(scratch.path().join("module-info.java"), "module m {}")?;
    Run::of(jdk_tool("javac").current_dir(scratch.path()).args(["-d", "m", "Main.java", "module-info.java"]))?
        .expect(0, &[])?;
    run_in(scratch.path(), &["-p", "m", "-m", "m/p.Main"])?.expect(0, &["module m"])?;
    Ok(())
}

fn source_files_run() -> Outcome {
    Run::of(vm().arg(repository("tests/java/Hello.java")).arg("source"))?.expect(0, &["VM: source"]).map(drop)
}
