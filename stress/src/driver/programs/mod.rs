//! Generates random Java programs, and checks that every way of running them prints the same checksums.
//!
//! Each program's class and the reference's checksum stay on disk, so a second run costs only the VM under test.

mod expressions;
mod statements;

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Outcome, succeed};

const SUPPORT: &str = include_str!("../../../programs/Support.java");
/// The options of each run that is compared with the reference.
const MODES: &[&str] = &[
    "-Xint",
    "-Xbatch -XX:CompileThreshold=10 -XX:TieredStopAtLevel=1",
    "-Xbatch -XX:CompileThreshold=10 -XX:Tier4InvocationThreshold=50",
    "-Xbatch -XX:CompileThreshold=10 -XX:Tier4InvocationThreshold=50 -XX:DeoptimizeEvery=23 -XX:CollectEvery=5 -XX:+UseSerialGC",
    "-XX:CompileThreshold=5 -XX:Tier4InvocationThreshold=50 -XX:-UseCompressedOops -XX:+UseG1GC -Xmn2m",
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
    /// How many programs share one run of javac and of each VM.
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u64).range(1..))]
    batch: u64,
    /// How many batches run at once [default: the number of processors].
    #[arg(long)]
    jobs: Option<std::num::NonZeroUsize>,
    /// The JVM whose results are taken to be right.
    #[arg(long, default_value = "java")]
    reference: PathBuf,
    /// VM options to try instead of the usual sets. May be repeated.
    #[arg(long, allow_hyphen_values = true)]
    mode: Vec<String>,
    /// Where sources, classes and the reference's checksums are written, and stay.
    #[arg(long, default_value = "target/programs")]
    directory: PathBuf,
}

pub fn run(vm: &Path, settings: &Settings) -> Outcome {
    // The checksums depend on the shared class and on who computed them.
    let version = BuildHasherDefault::<DefaultHasher>::new().hash_one((SUPPORT, &settings.reference));
    let directory = settings.directory.join(format!("{version:016x}"));
    fs::create_dir_all(&directory)?;
    if !directory.join("Support.class").exists() {
        fs::write(directory.join("Support.java"), SUPPORT)?;
        succeed(crate::javac(&directory, &directory).arg(directory.join("Support.java")))?;
    }
    let (next_batch, end) = (AtomicU64::new(0), settings.seed.saturating_add(settings.count));
    let work = || -> Result<usize, String> {
        let starts = std::iter::repeat_with(|| next_batch.fetch_add(1, Ordering::Relaxed)).map_while(|batch| {
            settings.seed.checked_add(batch.checked_mul(settings.batch)?).filter(|&first| first < end)
        });
        let batches = starts.map(|first| first..end.min(first.saturating_add(settings.batch)));
        batches.map(|seeds| run_batch(vm, settings, &directory, seeds).map_err(|error| error.to_string())).sum()
    };
    let jobs = settings.jobs.map_or_else(std::thread::available_parallelism, Ok)?;
    let failures: Result<usize, String> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.get()).map(|_| scope.spawn(work)).collect();
        workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).sum()
    });
    match failures? {
        0 => Ok(()),
        failures => Err(format!("{failures} runs differ from the reference").into()),
    }
}

/// Returns how many runs differ from the reference.
fn run_batch(vm: &Path, settings: &Settings, directory: &Path, seeds: Range<u64>) -> Outcome<usize> {
    let names: Vec<String> = seeds.clone().map(|seed| format!("P{seed}")).collect();
    let expected = prepare(&settings.reference, directory, seeds, &names)?;
    let usual = MODES.iter().copied().filter(|_| settings.mode.is_empty());
    let mut failures = 0;
    for mode in usual.chain(settings.mode.iter().map(String::as_str)) {
        let mut done = 0;
        // A crash ends the run, so the programs after it get another.
        while done < names.len() {
            let (lines, trouble) = checksums(vm, mode, directory, &names[done..])?;
            let end = names.len().min(done + lines.len() + 1);
            for index in (done..end).filter(|&index| lines.get(index - done) != Some(&expected[index])) {
                failures += 1;
                let (command, got) =
                    (format!("{} {mode} -cp {}", vm.display(), directory.display()), lines.get(index - done));
                eprintln!("differs: {command} Support {} (in a run from {})", names[index], names[done]);
                eprintln!("  expected {}, got {}", expected[index], got.unwrap_or(&trouble));
            }
            done = end;
        }
    }
    eprintln!("ran {} to {}, {failures} differences", names[0], names[names.len() - 1]);
    Ok(failures)
}

/// Compiles the programs that have changed since the last run, and has the reference run them. Returns all checksums.
fn prepare(reference: &Path, directory: &Path, seeds: Range<u64>, names: &[String]) -> Outcome<Vec<String>> {
    let file = |name: &str, extension| directory.join(name).with_extension(extension);
    let mut stale = Vec::new();
    for (name, seed) in names.iter().zip(seeds) {
        let text = statements::program(name, seed);
        if fs::read_to_string(file(name, "java")).ok().as_ref() != Some(&text) {
            let _ = fs::remove_file(file(name, "sum"));
            fs::write(file(name, "java"), text)?;
        }
        stale.extend((!file(name, "sum").exists()).then(|| name.clone()));
    }
    if !stale.is_empty() {
        let sources = stale.iter().map(|name| file(name, "java"));
        succeed(crate::javac(directory, directory).args(["-J-XX:+UseSerialGC", "-proc:none"]).args(sources))?;
        let (lines, trouble) = checksums(reference, "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC", directory, &stale)?;
        if lines.len() != stale.len() {
            return Err(format!("{} failed on {}:\n{trouble}", reference.display(), stale[lines.len()]).into());
        }
        stale.iter().zip(lines).try_for_each(|(name, line)| fs::write(file(name, "sum"), line))?;
    }
    Ok(names.iter().map(|name| fs::read_to_string(file(name, "sum"))).collect::<Result<_, _>>()?)
}

/// One line for each program that finished, and whatever else the VM said.
fn checksums(vm: &Path, options: &str, classes: &Path, names: &[String]) -> Outcome<(Vec<String>, String)> {
    let mut command = Command::new("timeout");
    command.args(["-s", "KILL", &(60 + names.len() / 2).to_string()]).arg(vm).args(options.split_whitespace());
    let output = command.arg("-cp").arg(classes).arg("Support").args(names).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let lines =
        text.lines().zip(names).take_while(|(line, name)| line.starts_with(*name)).map(|(line, _)| line.to_owned());
    let errors = String::from_utf8_lossy(&output.stderr);
    Ok((lines.collect(), format!("{}\n{}", output.status, errors.lines().take(12).collect::<Vec<_>>().join("\n"))))
}
