//! Running a command under a time limit, and judging what it did.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use libtest_mimic::Failed;
use roya_home::Home;

const TIME_LIMIT: Duration = Duration::from_secs(120);

pub type Outcome<T = ()> = Result<T, Failed>;

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The VM under test: the one just built, or the one that `ROYA_TEST_VM` names.
pub fn vm() -> Command {
    Command::new(std::env::var_os("ROYA_TEST_VM").unwrap_or_else(|| env!("CARGO_BIN_EXE_roya").into()))
}

/// The JDK under test, which `JAVA_HOME` chooses.
static JDK: LazyLock<Home> = LazyLock::new(|| Home::find().expect("a JDK to test on"));

pub fn java_home() -> &'static Path {
    &JDK.path
}

/// Its feature release.
pub fn release() -> u16 {
    JDK.release.number()
}

pub fn tool() -> Command {
    Command::new(env!("CARGO_BIN_EXE_roya-tool"))
}

/// A stock tool of the JDK.
pub fn jdk_tool(name: &str) -> Command {
    Command::new(java_home().join("bin").join(name))
}

/// What a command did.
pub struct Run {
    command: String,
    /// `None` if a signal ended it.
    status: Option<i32>,
    /// Standard output and standard error together.
    pub output: String,
}

impl Run {
    /// Runs the command, in a scratch directory unless it names another.
    pub fn of(command: &mut Command) -> Outcome<Run> {
        let scratch = tempfile::tempdir()?;
        let log = tempfile::NamedTempFile::new()?;
        let description = format!("{command:?}").replace('"', "");
        if command.get_current_dir().is_none() {
            command.current_dir(scratch.path());
        }
        let file = File::options().append(true).open(log.path())?;
        let spawned = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn();
        let mut child = spawned.map_err(|error| format!("cannot run {description}: {error}"))?;
        let start = Instant::now();
        while child.try_wait()?.is_none() && start.elapsed() < TIME_LIMIT {
            std::thread::sleep(Duration::from_millis(5));
        }
        let timed_out = child.try_wait()?.is_none();
        child.kill()?;
        let status = child.wait()?.code();
        let run = Run { command: description, status, output: String::from_utf8_lossy(&std::fs::read(log)?).into() };
        if timed_out { Err(run.failure("it ran out of time")) } else { Ok(run) }
    }

    /// Checks the exit status, and that the output holds these pieces in this order.
    pub fn expect(self, status: i32, pieces: &[&str]) -> Outcome<Run> {
        if self.status != Some(status) {
            return Err(self.failure(&format!("the exit status is {:?}, not {status}", self.status)));
        }
        self.prints(pieces)
    }

    pub fn prints(self, pieces: &[&str]) -> Outcome<Run> {
        let mut rest = self.output.as_str();
        for piece in pieces {
            rest = rest.split_once(piece).ok_or_else(|| self.failure(&format!("the output lacks '{piece}'")))?.1;
        }
        Ok(self)
    }

    pub fn failure(&self, reason: &str) -> Failed {
        let lines: Vec<&str> = self.output.lines().collect();
        format!("{reason}\n$ {}\n{}", self.command, lines[lines.len().saturating_sub(40)..].join("\n")).into()
    }
}
