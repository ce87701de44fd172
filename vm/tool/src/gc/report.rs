//! `roya-tool gc-report`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::advice::advise;
use super::log::{Log, Pause};
use super::page::{Page, Series};

#[derive(clap::Args)]
pub struct Arguments {
    /// What -Xlog:gc or -Xlog:gc* wrote, on roya or on HotSpot
    log: PathBuf,
    /// The pause goal to judge by, in milliseconds
    #[arg(long, value_name = "MS", default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..))]
    goal: u32,
    /// The page to write [default: the log's name with .html added]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

fn statistics(title: &str, log: &Log) -> Vec<String> {
    let millis =
        [50.0, 90.0, 99.0, 100.0].map(|percent| log.percentile(percent)).into_iter().chain([log.total_millis()]);
    [title.into(), log.pauses.len().to_string()]
        .into_iter()
        .chain(millis.map(|millis| format!("{millis:.2}")))
        .collect()
}

fn charts(page: &mut Page, log: &Log, goal: f64) {
    let across = if log.pauses.iter().all(|pause| pause.seconds.is_some()) { "seconds" } else { "pause number" };
    let place =
        |position: usize| log.pauses[position].seconds.filter(|_| across == "seconds").unwrap_or(position as f64);
    let series = |name: &str, joined, value: &dyn Fn(&Pause) -> Option<f64>| {
        let points =
            log.pauses.iter().enumerate().filter_map(|(position, pause)| Some((place(position), value(pause)?)));
        Series { name: name.into(), points: points.collect(), joined }
    };
    let is_full = |pause: &Pause| pause.title.starts_with("Pause Full");
    let goal_line =
        Series { name: "goal".into(), points: vec![(0.0, goal), (place(log.pauses.len() - 1), goal)], joined: true };
    let partial = series("young and concurrent", false, &|pause| (!is_full(pause)).then_some(pause.millis));
    page.chart(
        "Pauses (ms)",
        across,
        &[partial, goal_line, series("full", false, &|pause| is_full(pause).then_some(pause.millis))],
    );
    let before = series("before a pause", true, &|pause| Some(pause.before));
    page.chart(
        "Heap (MB)",
        across,
        &[
            series("after a pause", true, &|pause| Some(pause.after)),
            before,
            series("capacity", true, &|pause| Some(pause.capacity)),
        ],
    );

    let allocated = log.rates(|earlier, pause| Some(pause.before - earlier.after));
    let promoted = log.rates(|_, pause| pause.promoted.filter(|_| pause.title.starts_with("Pause Young")));
    for (name, points, lack) in [
        ("Allocation (MB/s)", allocated, "two pauses with uptimes"),
        ("Promotion (MB/s)", promoted, "the details of -Xlog:gc*"),
    ] {
        if points.is_empty() {
            page.section(name, &[format!("This needs a log with {lack}.")]);
        } else {
            page.chart(name, "seconds", &[Series { name: "since the last pause".into(), points, joined: true }]);
        }
    }
}

pub fn run(Arguments { log: path, goal, output }: Arguments) -> Result<(), String> {
    let (log, goal) = (Log::read(&path)?, f64::from(goal));
    if log.pauses.is_empty() {
        let reason =
            if log.collector.is_some() { "it ends before the first pause" } else { "it is not a log of -Xlog:gc" };
        return Err(format!(
            "{} has no line of the form 'GC(0) Pause ... 1M->1M(8M) 1.000ms': {reason}",
            path.display()
        ));
    }
    let name = path.file_name().unwrap_or_default().display();
    let mut page =
        Page::new(&log.collector.as_ref().map_or(name.to_string(), |collector| format!("{name}: {collector}")));
    page.section("What to change", &advise(&log, goal));
    charts(&mut page, &log, goal);

    let head = ["Kind", "Count", "Median", "90%", "99%", "Longest", "Total"].map(String::from).to_vec();
    let mut rows = vec![head, statistics("All", &log)];
    let mut kinds = BTreeMap::<String, Log>::new();
    log.pauses.into_iter().for_each(|pause| kinds.entry(pause.title.clone()).or_default().pauses.push(pause));
    rows.extend(kinds.iter().map(|(title, kind)| statistics(title, kind)));
    page.table("Pauses by kind (ms)", &rows);
    page.save(&output.unwrap_or_else(|| path.with_added_extension("html")))
}
