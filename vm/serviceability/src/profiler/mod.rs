//! The sampling profiler: `-Xprof`, and `Profiler.start` and `Profiler.stop` in `jcmd`.

mod sampler;

use std::collections::HashMap;
use std::fmt::Write;
use std::fs::File;
use std::io::{self, BufWriter};
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;
use roya_abi::MethodFlags;
use roya_runtime::class::text;
use roya_runtime::{MethodRef, Thread, vm};

const ROWS: usize = 25;

/// Sample counts by stack, outermost first and joined by semicolons. `None` while the profiler is off.
static SAMPLES: Mutex<Option<HashMap<String, u64>>> = Mutex::new(None);

/// Returns false if it was running already.
pub fn start() -> bool {
    let mut samples = SAMPLES.lock();
    if samples.is_some() {
        return false;
    }
    *samples = Some(HashMap::new());
    roya_code::RECORDS_POSITIONS.store(true, Relaxed);
    sampler::IN_VM_THREADS.store(0, Relaxed);
    sampler::set_timer(true);
    true
}

fn name(method: Option<MethodRef>) -> String {
    let name = method.map_or("[VM]".into(), |method| format!("{}.{}", method.holder(), text(method.name())));
    // Names may hold these, and the flame graph's input gives them meanings.
    name.replace(|letter: char| letter == ';' || letter.is_whitespace() || letter.is_control(), "_")
}

/// Called at a poll that the thread was asked to attend to.
pub fn attend(t: &Thread) {
    let Some((stack, count)) = sampler::take(t) else { return };
    let shown = stack.into_iter().rev().filter(|method| method.is_none_or(|method| !method.has(MethodFlags::HIDDEN)));
    let stack = Some(shown.map(name).collect::<Vec<_>>().join(";")).filter(|stack| !stack.is_empty());
    if let Some(samples) = &mut *SAMPLES.lock() {
        *samples.entry(stack.unwrap_or_else(|| name(None))).or_default() += u64::from(count);
    }
}

fn flat_profile(samples: &HashMap<String, u64>) -> String {
    let total = samples.values().sum::<u64>();
    let mut rows = HashMap::<&str, (u64, u64)>::new();
    for (stack, count) in samples {
        let mut methods: Vec<&str> = stack.split(';').collect();
        rows.entry(methods[methods.len() - 1]).or_default().0 += count;
        methods.sort_unstable();
        methods.dedup();
        methods.into_iter().for_each(|method| rows.entry(method).or_default().1 += count);
    }
    let mut rows: Vec<_> = rows.into_iter().collect();
    rows.sort_by_key(|&(method, counts)| (std::cmp::Reverse(counts), method));
    let seconds = (total as i64 * sampler::INTERVAL_MICROS) as f64 / 1e6;
    let mut report =
        format!("Flat profile of {seconds:.2} s of processor time ({total} samples)\n   Self   Total  Method\n");
    for (method, (own, all)) in rows.into_iter().take(ROWS) {
        let [own, all] = [own, all].map(|count| 100.0 * count as f64 / total as f64);
        _ = writeln!(report, "{own:6.1}% {all:6.1}%  {method}");
    }
    report
}

fn write_flame_graph(samples: &HashMap<String, u64>, path: &str) -> io::Result<()> {
    let lines: Vec<String> = samples.iter().map(|(stack, count)| format!("{stack} {count}")).collect();
    let mut file = BufWriter::new(File::create_new(path)?);
    inferno::flamegraph::from_lines(&mut Default::default(), lines.iter().map(String::as_str), &mut file)?;
    io::Write::flush(&mut file)
}

/// Writes the flame graph and returns the flat profile, or `None` if the profiler was not running.
pub fn stop(path: Option<&str>) -> Option<String> {
    let mut samples = SAMPLES.lock().take()?;
    sampler::set_timer(false);
    samples.extend(
        Some(sampler::IN_VM_THREADS.load(Relaxed))
            .filter(|&count| count > 0)
            .map(|count| ("[collector_and_compiler]".into(), count)),
    );
    if samples.is_empty() {
        return Some("The profile has no samples\n".into());
    }
    let path = roya_log::expand_file_name(path.unwrap_or(&vm().options.service.profile_file));
    let outcome = match roya_threads::blocked(|| write_flame_graph(&samples, &path)) {
        Ok(()) => format!("The flame graph is in {path}\n"),
        Err(error) => format!("Cannot write the flame graph to {path}: {error}\n"),
    };
    Some(flat_profile(&samples) + &outcome)
}
