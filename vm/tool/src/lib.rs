//! `roya-tool`: what a user does around the VM rather than with it. It does not contain the VM.

mod cache;
mod gc;
mod overlay;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

const EXAMPLES: &str = "Examples:
  roya-tool home /opt/roya-jdk && export JAVA_HOME=/opt/roya-jdk
  roya-tool home ~/roya-jre --jdk build/jlinked-runtime
  roya-tool cache clear
  roya-tool cache prepare --seconds 30 -- java -jar server.jar
  roya-tool gc-report gc.log --goal 20
  roya-tool tune -- -Xmx2g -jar app.jar
  roya-tool completions bash > /etc/bash_completion.d/roya-tool
  roya-tool manual > /usr/local/share/man/man1/roya-tool.1";

/// Sets up the roya Java virtual machine
#[derive(Parser)]
#[command(name = "roya-tool", version, after_help = EXAMPLES)]
enum Command {
    /// Make a Java home in which java, javac and the other tools run on roya
    ///
    /// The home links to the JDK, which is not changed. Run the command again after upgrading the JDK or roya.
    Home {
        /// A new or empty directory, or a home that this command made
        directory: PathBuf,
        /// The JDK or jlinked runtime [default: the one the home was made from, JAVA_HOME, or java on PATH]
        #[arg(long, value_name = "PATH")]
        jdk: Option<PathBuf>,
    },
    /// Look at, empty or prepare the start-up cache, which the VM fills by itself
    #[command(subcommand)]
    Cache(cache::Command),
    /// Turn a GC log into one HTML page, with charts and advice
    GcReport(gc::report::Arguments),
    /// Run a program under several collectors and settings, and say which flags to use
    Tune(gc::tune::Arguments),
    /// Print the completions for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Manual,
}

fn run(command: Command) -> Result<(), Box<dyn Error>> {
    let mut output = std::io::stdout();
    match command {
        Command::Home { directory, jdk } => {
            let (home, jdk) = overlay::make(&directory, jdk)?;
            println!("Made a home on JDK {} at {}. To use it:", jdk.version, jdk.path.display());
            println!("  export JAVA_HOME='{0}' PATH='{0}/bin':\"$PATH\"", home.display());
        }
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Command::command(), "roya-tool", &mut output)
        }
        Command::Cache(command) => cache::run(command)?,
        Command::GcReport(arguments) => gc::report::run(arguments)?,
        Command::Tune(arguments) => gc::tune::run(arguments)?,
        Command::Manual => clap_mangen::Man::new(Command::command()).render(&mut output)?,
    }
    Ok(())
}

pub fn main() -> ExitCode {
    // A reader that has had enough, such as `head`, ends the tool quietly.
    // SAFETY: no handler is involved.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    run(Command::parse()).map_or_else(
        |error| {
            eprintln!("roya-tool: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
