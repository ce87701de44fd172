//! Runs one case after another until the time is up or one fails.

use crate::case::{Case, Program};
use crate::{Outcome, compile};
use std::fs::{self, File};
use std::io::{IsTerminal, stderr};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

const BAR_WIDTH: usize = 24;

#[derive(clap::Args)]
pub struct Settings {
    /// Start no case after this many seconds. At least one runs.
    #[arg(long, default_value_t = 60)]
    seconds: u32,
    /// The first case's seed, which is counted up for the others. Random by default.
    #[arg(long)]
    seed: Option<u64>,
    /// Run only this program.
    #[arg(long)]
    program: Option<Program>,
    /// How long each case tortures the VM.
    #[arg(long, default_value_t = 2000)]
    case_millis: u32,
    /// Seconds beyond that after which a case has hung.
    #[arg(long, default_value_t = 120)]
    patience: u32,
}

pub fn run(vm: &Path, settings: &Settings) -> Outcome {
    let scratch = tempfile::tempdir()?;
    compile("java", scratch.path(), scratch.path())?;
    let first_seed = settings.seed.unwrap_or_else(|| fastrand::u64(..1 << 32));
    let (start, mut passed) = (Instant::now(), 0);
    while passed == 0 || start.elapsed().as_secs() < settings.seconds.into() {
        let case = Case::new(first_seed.wrapping_add(passed), settings.program);
        show_progress(start.elapsed(), settings.seconds, passed, &case);
        if let Some(failure) = run_case(vm, scratch.path(), &case, settings)? {
            let (program, options) = (format!("{:?}", case.program), case.options.join(" "));
            let repeat = format!(
                "cargo stress --vm {} --program {} --seed {} --case-millis {} --seconds 0",
                vm.display(),
                program.to_lowercase(),
                case.seed,
                settings.case_millis
            );
            return Err(format!("{program} failed under {options}\n{failure}\nRepeat it with:\n  {repeat}").into());
        }
        passed += 1;
    }
    eprintln!("\n{passed} cases passed, from seed {first_seed}");
    Ok(())
}

/// One line that is rewritten on a terminal, and a line for each case elsewhere.
fn show_progress(elapsed: Duration, seconds: u32, passed: u64, case: &Case) {
    let filled = (elapsed.as_secs() as usize * BAR_WIDTH / seconds.max(1) as usize).min(BAR_WIDTH);
    let (start, end) = if stderr().is_terminal() { ("\r\x1b[K", "") } else { ("", "\n") };
    let (bar, elapsed) = ("#".repeat(filled), elapsed.as_secs());
    let Case { seed, program, options } = case;
    eprint!("{start}[{bar:BAR_WIDTH$}] {elapsed}/{seconds} s, {passed} passed; {program:?} {seed} {}{end}", options[0]);
}

/// Returns what went wrong, with the end of the output.
fn run_case(vm: &Path, classes: &Path, case: &Case, settings: &Settings) -> Outcome<Option<String>> {
    let log_path = classes.join("output");
    let log = File::create(&log_path)?;
    let mut command = Command::new(vm);
    command.args(&case.options).arg("-cp").arg(classes).arg(format!("{:?}", case.program));
    command.args([(case.seed as i64).to_string(), settings.case_millis.to_string()]);
    let mut child = command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?;
    let limit = Duration::from_millis(settings.case_millis.into()) + Duration::from_secs(settings.patience.into());
    let start = Instant::now();
    let reason = loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(None),
            Some(status) => break format!("It ended with {status}."),
            None if start.elapsed() > limit => {
                child.kill()?;
                child.wait()?;
                break "It hung.".into();
            }
            None => std::thread::sleep(Duration::from_millis(20)),
        }
    };
    let output = String::from_utf8_lossy(&fs::read(log_path)?).into_owned();
    let lines: Vec<_> = output.lines().collect();
    Ok(Some(format!("{}\n{reason}", lines[lines.len().saturating_sub(60)..].join("\n"))))
}
