//! `roya-tool tune`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};

use super::log::Log;
use super::page::{Page, Series};

/// Each collector, and whether it has workers and heeds a pause goal.
const COLLECTORS: [(&str, bool); 4] = [("G1", true), ("ConcMarkSweep", true), ("Parallel", true), ("Serial", false)];

#[derive(clap::Args)]
pub struct Arguments {
    /// Values of MaxGCPauseMillis to try
    #[arg(long, value_name = "MS", value_delimiter = ',', default_values_t = [10, 50, 200], value_parser = clap::value_parser!(u32).range(1..))]
    goals: Vec<u32>,
    /// Values of ParallelGCThreads to try [default: all processors, and half of them]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(u16).range(1..))]
    threads: Vec<u16>,
    /// The share of speed, in percent, that shorter pauses are worth
    #[arg(long, value_name = "PERCENT", default_value_t = 5)]
    tolerance: u8,
    /// The page to write the plot to
    #[arg(short, long, value_name = "FILE", default_value = "roya-tune.html")]
    output: PathBuf,
    /// The program's command line, as for java, with no choice of collector. It must end by itself
    #[arg(last = true, required = true, value_name = "ARGS")]
    program: Vec<OsString>,
}

struct Trial {
    collector: &'static str,
    flags: Vec<String>,
    seconds: f64,
    log: Log,
}

impl Arguments {
    fn settings(&self) -> Vec<(&'static str, Vec<String>)> {
        let processors = std::thread::available_parallelism().map_or(1, |count| count.get() as u16);
        let mut threads =
            if self.threads.is_empty() { vec![processors, processors.div_ceil(2)] } else { self.threads.clone() };
        threads.dedup();
        let pairs = threads.iter().flat_map(|count| self.goals.iter().map(move |goal| (count, goal)));
        let tunings = pairs.map(|(count, goal)| {
            vec![format!("-XX:ParallelGCThreads={count}"), format!("-XX:MaxGCPauseMillis={goal}")]
        });
        let of_collector = |(name, is_tunable): (&'static str, bool)| {
            let tunings = if is_tunable { tunings.clone().collect() } else { vec![Vec::new()] };
            tunings.into_iter().map(move |tuning| (name, [vec![format!("-XX:+Use{name}GC")], tuning].concat()))
        };
        COLLECTORS.into_iter().flat_map(of_collector).collect()
    }

    fn try_out(&self, vm: &Path, collector: &'static str, flags: Vec<String>) -> Result<Trial, String> {
        let file = tempfile::NamedTempFile::new().map_err(|error| format!("cannot make a temporary file: {error}"))?;
        let mut command = Command::new(vm);
        command
            .args(&flags)
            .arg(format!("-Xlog:gc:file=\"{}\"::filecount=0", file.path().display()))
            .args(&self.program);
        let start = Instant::now();
        let output = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .output()
            .map_err(|error| format!("cannot run {}: {error}", vm.display()))?;
        if !output.status.success() {
            return Err(format!(
                "the program failed ({}) with {}\n{}",
                output.status,
                flags.join(" "),
                String::from_utf8_lossy(&output.stderr)
            ));
        }
        Ok(Trial { collector, flags, seconds: start.elapsed().as_secs_f64(), log: Log::read(file.path())? })
    }
}

pub fn run(arguments: Arguments) -> Result<(), String> {
    let vm = std::env::current_exe().map_err(|error| error.to_string())?.with_file_name("roya");
    let settings = arguments.settings();
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, {eta} left  {wide_msg}").expect("a valid template");
    let progress = ProgressBar::new(settings.len() as u64).with_style(style);
    let trials = progress.wrap_iter(settings.into_iter()).map(|(collector, flags)| {
        progress.set_message(flags.join(" "));
        arguments.try_out(&vm, collector, flags)
    });
    let trials = trials.collect::<Result<Vec<_>, _>>();
    progress.finish_and_clear();
    let mut trials = trials?;
    trials.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));

    let speed = |trial: &Trial| 100.0 * trials[0].seconds / trial.seconds;
    let row = |trial: &Trial| {
        let figures = [trial.seconds, speed(trial), trial.log.percentile(99.0), trial.log.percentile(100.0)];
        std::iter::once(trial.flags.join(" ")).chain(figures.map(|figure| format!("{figure:.2}"))).collect()
    };
    let head = ["Flags", "Seconds", "Speed %", "p99 ms", "Max ms"].map(String::from).to_vec();
    let rows: Vec<Vec<String>> = std::iter::once(head).chain(trials.iter().map(row)).collect();
    for row in &rows {
        println!("{:<74}{}", row[0], row[1..].iter().map(|cell| format!("{cell:>9}")).collect::<String>());
    }

    let quick = trials.iter().filter(|trial| speed(trial) >= 100.0 - f64::from(arguments.tolerance));
    let best = quick.min_by(|a, b| a.log.percentile(99.0).total_cmp(&b.log.percentile(99.0))).unwrap_or(&trials[0]);
    let verdict =
        format!("The shortest pauses within {}% of the best speed: {}", arguments.tolerance, best.flags.join(" "));
    println!("\n{verdict}");

    let mut page = Page::new("Pause against throughput");
    page.section("Flags to use", &[verdict]);
    let series = COLLECTORS.map(|(name, _)| {
        let own = trials.iter().filter(|trial| trial.collector == name);
        Series {
            name: name.into(),
            points: own.map(|trial| (trial.log.percentile(99.0), speed(trial))).collect(),
            joined: false,
        }
    });
    page.chart("Speed (% of the fastest)", "99th percentile pause (ms)", &series);
    page.table("Runs", &rows);
    page.save(&arguments.output)
}
