//! Runs the torture programs in `stress/java`, or jcstress, on a built VM.

mod case;
mod jcstress;
mod programs;
mod torture;

use clap::{Parser, Subcommand};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

/// Runs seeded torture programs across collectors, execution modes, worker counts and forced rare paths.
#[derive(Parser)]
struct Arguments {
    /// The VM to stress.
    #[arg(long, global = true, default_value = "target/release/roya")]
    vm: PathBuf,
    #[command(flatten)]
    torture: torture::Settings,
    #[command(subcommand)]
    task: Option<Task>,
}

#[derive(Subcommand)]
enum Task {
    /// Runs the litmus tests in stress/litmus under jcstress, which Maven fetches.
    Jcstress(jcstress::Settings),
    /// Checks that random Java programs compute the same in every execution mode as on another JVM.
    Programs(programs::Settings),
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let vm = arguments.vm.canonicalize().map_err(|error| {
        format!("no VM at {}: {error}. Run `cargo build --release`, or pass --vm", arguments.vm.display()).into()
    });
    let outcome = vm.and_then(|vm| match &arguments.task {
        Some(Task::Jcstress(settings)) => jcstress::run(&vm, settings),
        Some(Task::Programs(settings)) => programs::run(&vm, settings),
        None => torture::run(&vm, &arguments.torture),
    });
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

/// Compiles the sources in a directory of this crate into `classes`, with the JDK's javac.
fn compile(directory: &str, class_path: &Path, classes: &Path) -> Outcome {
    let sources = std::fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(directory))?;
    succeed(javac(class_path, classes).args(sources.flatten().map(|source| source.path())))
}

fn javac(class_path: &Path, classes: &Path) -> Command {
    let home = std::env::var_os("JAVA_HOME").filter(|home| !home.is_empty());
    let mut javac = Command::new(home.map_or("javac".into(), |home| Path::new(&home).join("bin/javac")));
    javac.args(["-J-XX:TieredStopAtLevel=1", "-nowarn", "-cp"]).arg(class_path).arg("-d").arg(classes);
    javac
}

fn succeed(command: &mut Command) -> Outcome {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().map_err(|error| format!("cannot run {program}: {error}"))?;
    if status.success() { Ok(()) } else { Err(format!("{program} failed with {status}").into()) }
}
