//! Generates random Java programs, and checks that every way of running them prints the same checksums.

mod expressions;
mod statements;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Outcome, succeed};

/// How many programs share one run of javac and of each VM.
const BATCH: u64 = 40;

/// The options of each run that is compared with the reference.
const MODES: &[&str] = &[
    "-Xint",
    "-Xbatch -XX:CompileThreshold=20 -XX:TieredStopAtLevel=1",
    "-Xbatch -XX:CompileThreshold=40",
    "-Xbatch -XX:CompileThreshold=40 -XX:DeoptimizeEvery=7 -XX:CollectEvery=5 -XX:+UseSerialGC",
    "-XX:CompileThreshold=20 -XX:-UseCompressedOops -XX:+UseG1GC -Xmn2m",
    "-Xcomp",
];

#[derive(clap::Args)]
pub struct Settings {
    /// The first program's seed, which is counted up for the others.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many programs to run.
    #[arg(long, default_value_t = 200)]
    count: u64,
    /// The JVM whose results are taken to be right.
    #[arg(long, default_value = "java")]
    reference: PathBuf,
    /// VM options to try instead of the usual sets. May be repeated.
    #[arg(long, allow_hyphen_values = true)]
    mode: Vec<String>,
    /// Where sources and classes are written, and stay.
    #[arg(long, default_value = "target/programs")]
    directory: PathBuf,
}

pub fn run(vm: &Path, settings: &Settings) -> Outcome {
    let usual = MODES.iter().copied().filter(|_| settings.mode.is_empty());
    let modes: Vec<&str> = usual.chain(settings.mode.iter().map(String::as_str)).collect();
    let (directory, end) = (&settings.directory, settings.seed.saturating_add(settings.count));
    let mut failures = 0;
    for first in (settings.seed..end).step_by(BATCH as usize) {
        let names = write_classes(directory, first..end.min(first.saturating_add(BATCH)))?;
        let (expected, trouble) = checksums(&settings.reference, "-XX:TieredStopAtLevel=1", directory, &names)?;
        if expected.len() != names.len() {
            return Err(format!("{} failed:\n{trouble}", settings.reference.display()).into());
        }
        for mode in &modes {
            let mut done = 0;
            // A crash ends the run, so the programs after it get another.
            while done < names.len() {
                let (lines, trouble) = checksums(vm, mode, directory, &names[done..])?;
                let end = names.len().min(done + lines.len() + 1);
                for index in (done..end).filter(|&index| lines.get(index - done) != Some(&expected[index])) {
                    failures += 1;
                    eprintln!("differs: {} {mode} -cp {} Support {}", vm.display(), directory.display(), names[index]);
                    eprintln!("  expected {}, got {}", expected[index], lines.get(index - done).unwrap_or(&trouble));
                }
                done = end;
            }
        }
        eprintln!("ran up to {}, {failures} differences", names[names.len() - 1]);
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} runs differ from the reference").into()) }
}

/// Generates and compiles the programs that have changed since the last run. Returns the names of all.
fn write_classes(directory: &Path, seeds: std::ops::Range<u64>) -> Outcome<Vec<String>> {
    fs::create_dir_all(directory)?;
    let names: Vec<String> = seeds.clone().map(|seed| format!("P{seed}")).collect();
    let programs = names.iter().zip(seeds).map(|(name, seed)| (name.as_str(), statements::program(name, seed)));
    let mut stale = Vec::new();
    for (name, text) in programs.chain([("Support", include_str!("../../../programs/Support.java").to_owned())]) {
        let source = directory.join(name).with_extension("java");
        if !source.with_extension("class").exists() || fs::read_to_string(&source).ok().as_ref() != Some(&text) {
            fs::write(&source, text)?;
            stale.push(source);
        }
    }
    if !stale.is_empty() {
        succeed(crate::javac(directory, directory).args(stale))?;
    }
    Ok(names)
}

/// One line for each program that finished, and whatever else the VM said.
fn checksums(vm: &Path, options: &str, classes: &Path, names: &[String]) -> Outcome<(Vec<String>, String)> {
    let mut command = Command::new("timeout");
    command.args(["-s", "KILL", "60"]).arg(vm).args(options.split_whitespace());
    let output = command.arg("-cp").arg(classes).arg("Support").args(names).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let lines =
        text.lines().zip(names).take_while(|(line, name)| line.starts_with(*name)).map(|(line, _)| line.to_owned());
    let errors = String::from_utf8_lossy(&output.stderr);
    Ok((lines.collect(), format!("{}\n{}", output.status, errors.lines().take(12).collect::<Vec<_>>().join("\n"))))
}
