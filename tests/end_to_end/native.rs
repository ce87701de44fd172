//! C code on either side of the VM: JNI libraries, foreign calls, embedding, the stock launcher, and crashes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use libtest_mimic::Trial;

use crate::java::classes;
use crate::run::{Outcome, Run, java_home, jdk_tool, release, repository, vm};

pub fn trials() -> Vec<Trial> {
    let mut trials = crate::trials![
        jni_works_in_every_mode,
        too_many_jni_references_are_refused,
        misuse_of_jni_is_reported,
        a_crash_in_native_code_is_reported,
        a_native_agent_gets_events_and_refusals,
        an_agent_gets_the_specified_answers,
        the_stock_launcher_loads_the_library,
        a_c_program_embeds_the_library,
        everything_that_the_jdk_imports_is_exported,
    ];
    if release() >= 21 {
        trials.extend(crate::trials![foreign_calls_work_in_every_mode, a_forbidden_upcall_ends_the_process]);
    }
    trials
}

/// The directory of libjvm.so, which `cargo test` does not build by itself.
fn library_directory() -> Outcome<&'static Path> {
    static BUILT: LazyLock<Outcome> = LazyLock::new(|| {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .current_dir(repository(""))
            .args(["build", "--quiet", "--lib"])
            .args((!cfg!(debug_assertions)).then_some("--release"));
        if cargo.status()?.success() { Ok(()) } else { Err("cannot build libjvm.so".into()) }
    });
    BUILT.clone().map(|()| Path::new(env!("CARGO_BIN_EXE_roya")).parent().expect("a file has a directory"))
}

fn compile(source: &str, options: &[&str]) -> Outcome<PathBuf> {
    let (include, output) =
        (java_home().join("include"), Path::new(env!("CARGO_TARGET_TMPDIR")).join(source).with_extension("out"));
    let mut cc = Command::new("cc");
    cc.args(["-Wall", "-Werror", "-pthread", "-I"]).arg(&include).arg("-I").arg(include.join("linux"));
    Run::of(cc.arg(repository("tests/native").join(source)).arg("-o").arg(&output).args(options))?.expect(0, &[])?;
    Ok(output)
}

fn natives(options: &str) -> Outcome<Command> {
    static LIBRARY: LazyLock<Outcome<PathBuf>> = LazyLock::new(|| compile("natives.c", &["-shared", "-fPIC"]));
    let mut command = vm();
    command.args(options.split(' ')).arg("-cp").arg(classes()?).arg("Natives").arg(LIBRARY.clone()?);
    Ok(command)
}

fn jni_works_in_every_mode() -> Outcome {
    let while_marking = "-XX:+UseG1GC -Xmx16m -XX:CollectEvery=3 -XX:+VerifyAfterGC -verbose:jni";
    for options in ["-Xint -verbose:jni", "-Xcomp -verbose:jni", "-XX:+UseSerialGC -Xmx16m -verbose:jni", while_marking]
    {
        Run::of(&mut natives(options)?)?.expect(0, &["Dynamic-linking native method Natives.weigh", "passed"])?;
    }
    Ok(())
}

fn too_many_jni_references_are_refused() -> Outcome {
    Run::of(natives("-XX:MaxRootSlots=64k")?.arg("exhaust"))?.expect(0, &[]).map(drop)
}

fn misuse_of_jni_is_reported() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let checked = |arguments: &[&str]| Run::of(natives("-Xcheck:jni")?.args(arguments).current_dir(scratch.path()));
    let proper = checked(&[])?.expect(0, &["passed"])?;
    if proper.output.contains("in native method") {
        return Err(proper.failure("proper use is reported"));
    }
    let warnings =
        ["FindClass: an exception is pending", "at Natives.misuse", "GetArrayLength: a critical section is open"];
    checked(&["0"])?.expect(0, &warnings)?;
    let errors = [
        "GetStringLength: the reference has been deleted",
        "GetObjectClass: the reference has been deleted",
        "CallStaticVoidMethod: the reference has been deleted",
        "DeleteGlobalRef: the reference is of another kind",
        "GetIntField: it is the wrong function for the field",
        "CallIntMethod: java.lang.String is not a Natives",
        "GetLongArrayElements: [I is not the right kind of array",
        "GetVersion: the JNIEnv is another thread's",
        "NewLocalRef: the reference has been deleted",
    ];
    for (number, error) in (1..).zip(errors) {
        checked(&[&number.to_string()])?.prints(&["FATAL ERROR in native method", error])?;
    }
    Ok(())
}

fn foreign(options: &str) -> Outcome<Command> {
    static LIBRARY: LazyLock<Outcome<PathBuf>> = LazyLock::new(|| compile("foreign.c", &["-shared", "-fPIC"]));
    let mut command = vm();
    command.args(["--enable-preview", "--enable-native-access=ALL-UNNAMED"]).args(options.split(' '));
    command.arg("-cp").arg(classes()?).arg("Foreign").arg(LIBRARY.clone()?);
    Ok(command)
}

fn foreign_calls_work_in_every_mode() -> Outcome {
    let forced = "-XX:+UseConcMarkSweepGC -XX:-UseCompressedOops -XX:CollectEvery=300 -XX:DeoptimizeEvery=97";
    for options in ["-Xint -XX:+UseSerialGC", "-Xcomp", forced] {
        Run::of(&mut foreign(options)?)?.expect(0, &["passed"])?;
    }
    Ok(())
}

fn a_forbidden_upcall_ends_the_process() -> Outcome {
    let scratch = tempfile::tempdir()?;
    Run::of(foreign("-Xmixed")?.arg("throwing"))?.expect(1, &["IndexOutOfBoundsException"])?;
    let mut critical = foreign("-XX:ErrorFile=report")?;
    Run::of(critical.arg("critical").current_dir(scratch.path()))?
        .prints(&["linked as critical", "at Foreign.main"])
        .map(drop)
}

fn a_crash_in_native_code_is_reported() -> Outcome {
    let scratch = tempfile::tempdir()?;
    let run = Run::of(natives("-XX:ErrorFile=report")?.arg("crash").current_dir(scratch.path()))?;
    let run = run.prints(&["SIGSEGV", "at Natives.crash", "at Natives.main"])?;
    let report = std::fs::read_to_string(scratch.path().join("report"))?;
    let missing = ["Flags:", "Registers:", "Native frames:", "Heap:", "Reference Handler"]
        .into_iter()
        .find(|part| !report.contains(part));
    missing.map_or(Ok(()), |part| Err(run.failure(&format!("the report lacks '{part}'"))))
}

fn a_native_agent_gets_events_and_refusals() -> Outcome {
    let agent = compile("agent.c", &["-shared", "-fPIC"])?.display().to_string();
    let run = |collector: &str, agent: String| {
        Run::of(vm().args([collector, &format!("-agentpath:{agent}"), "-cp"]).arg(classes()?).arg("Hello"))
    };
    for collector in ["-XX:+UseG1GC", "-XX:+UseConcMarkSweepGC"] {
        run(collector, format!("{agent}=go"))?.expect(0, &["prepared LHello;", "Hello from", "the VM ends"])?;
        run(collector, format!("{agent}=fail"))?.expect(1, &["agent library failed to init"])?;
        run(collector, format!("{agent}.missing"))?.expect(1, &["Could not find agent library"])?;
    }
    Ok(())
}

fn an_agent_gets_the_specified_answers() -> Outcome {
    let (agent, directory) = (compile("tooling.c", &["-shared", "-fPIC"])?, repository("tests/native"));
    let mut command = vm();
    command.args(["-Xint", "-XX:MaxRootSlots=64k", &format!("-agentpath:{}={}", agent.display(), directory.display())]);
    let parts = "inheritance reflection capabilities frames references monitors tags breakpoints disposal errors hook \
         unloading path definitions";
    command.arg("-cp").arg(classes()?).arg("Tooling").args(parts.split(' '));
    Run::of(&mut command)?.expect(0, &["passed", "unloaded"]).map(drop)
}

fn the_stock_launcher_loads_the_library() -> Outcome {
    let mut java = jdk_tool("java");
    java.arg(format!("-XXaltjvm={}", library_directory()?.display())).arg("-cp").arg(classes()?).arg("Hello");
    Run::of(&mut java)?.expect(0, &["Hello from roya"]).map(drop)
}

fn a_c_program_embeds_the_library() -> Outcome {
    let directory = library_directory()?.display();
    let program = compile("embed.c", &[&format!("-L{directory}"), &format!("-Wl,-rpath,{directory}"), "-ljvm"])?;
    Run::of(&mut Command::new(program))?.expect(0, &["roya", "from C", "destroyed"]).map(drop)
}

fn everything_that_the_jdk_imports_is_exported() -> Outcome {
    let symbols = |kind: &str, files: &[PathBuf]| -> Outcome<BTreeSet<String>> {
        let listing = Run::of(Command::new("nm").args(["-D", kind]).args(files))?.expect(0, &[])?.output;
        let names = listing.split(['@', ' ', '\n']).filter(|name| name.starts_with("JVM_") || name.starts_with("jio_"));
        Ok(names.map(String::from).collect())
    };
    let mut libraries: Vec<PathBuf> = java_home().join("lib").read_dir()?.flatten().map(|file| file.path()).collect();
    libraries.retain(|path| path.extension().is_some_and(|extension| extension == "so") && path.exists());
    let imported = symbols("--undefined-only", &libraries)?;
    assert!(imported.contains("JVM_Halt"));
    for ours in [env!("CARGO_BIN_EXE_roya").into(), library_directory()?.join("libjvm.so")] {
        let exported = symbols("--defined-only", &[ours])?;
        assert_eq!(imported.difference(&exported).collect::<Vec<_>>(), [] as [&String; 0]);
    }
    Ok(())
}
