//! The pauses in a log of `-Xlog:gc` or `-Xlog:gc*`, from roya or from HotSpot 9 and later.

use std::path::Path;
use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

const MEGABYTE: f64 = (1 << 20) as f64;

/// Sizes are in megabytes.
#[derive(Debug, PartialEq)]
pub struct Pause {
    /// When it ended, if the log has uptimes.
    pub seconds: Option<f64>,
    pub title: String,
    pub millis: f64,
    pub before: f64,
    pub after: f64,
    pub capacity: f64,
    /// How much the old generation grew, if the log has details.
    pub promoted: Option<f64>,
}

#[derive(Debug, Default)]
pub struct Log {
    pub collector: Option<String>,
    pub pauses: Vec<Pause>,
}

static PATTERNS: LazyLock<[Regex; 6]> = LazyLock::new(|| {
    const SIZE: &str = r"(\d{1,15}[BKMG])";
    const NUMBER: &str = r"(\d{1,15}[.,]\d{1,15})";
    [
        format!(r"GC\(\d+\) (Pause .*?) {SIZE}->{SIZE}\({SIZE}\) {NUMBER}ms$"),
        format!(r"\[{NUMBER}s *\]"),
        r"(?:^|\] )Using ([A-Z][^\d]*\d?)$".into(),
        format!(r"Heap [Rr]egion [Ss]ize: {SIZE}"),
        r"Old regions: (\d{1,15})->(\d{1,15})".into(),
        format!(r"(?:ParOldGen|PSOldGen|Tenured|CMS): {SIZE}(?:\(\w+\))?->{SIZE}"),
    ]
    .map(|pattern| Regex::new(&pattern).expect("a valid pattern"))
});

/// A number as any locale prints it, with no unit or a size's.
fn number(found: &Captures, group: usize) -> f64 {
    let digits = found[group].trim_end_matches(char::is_alphabetic);
    let scale = "BKMG".find(&found[group][digits.len()..]).filter(|_| digits.len() < found[group].len());
    digits.replace(',', ".").parse::<f64>().unwrap_or_default()
        * scale.map_or(1.0, |power| 1024f64.powi(power as i32) / MEGABYTE)
}

impl Log {
    pub fn read(path: &Path) -> Result<Log, String> {
        let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        // Redirecting output in PowerShell gives UTF-16 with a byte-order mark.
        Ok(Log::parse(&encoding_rs::UTF_8.decode(&bytes).0))
    }

    /// Lines that are not the collector's, or are cut off, are skipped.
    pub fn parse(text: &str) -> Log {
        let [pause, uptime, using, region_size, old_regions, old_size] = &*PATTERNS;
        let (mut log, mut region, mut promoted) = (Log::default(), None, None);
        for line in text.split(['\n', '\r']).map(str::trim_end) {
            // The patterns are slow beside these searches, and most lines match none.
            let found = |hint, pattern: &Regex| line.contains(hint).then(|| pattern.captures(line)).flatten();
            if let Some(found) = found("Pause ", pause) {
                let [before, after, capacity, millis] = [2, 3, 4, 5].map(|group| number(&found, group));
                let seconds = uptime.captures(line).map(|found| number(&found, 1));
                log.pauses.push(Pause {
                    seconds,
                    title: found[1].into(),
                    millis,
                    before,
                    after,
                    capacity,
                    promoted: promoted.take(),
                });
            } else if let Some(found) = found("Using ", using) {
                log.collector.get_or_insert_with(|| found[1].into());
            } else if let Some(found) = found("egion ", region_size) {
                region = Some(number(&found, 1));
            } else if let Some(found) = found("Old regions", old_regions) {
                promoted = region.map(|size| (number(&found, 2) - number(&found, 1)).max(0.0) * size);
            } else if let Some(found) = found("K->", old_size).or_else(|| found("K)->", old_size)) {
                promoted = Some((number(&found, 2) - number(&found, 1)).max(0.0));
            }
        }
        log
    }

    /// The pause, in milliseconds, that this percentage of them do not exceed. 0 if there are none.
    pub fn percentile(&self, percent: f64) -> f64 {
        let mut millis: Vec<f64> = self.pauses.iter().map(|pause| pause.millis).collect();
        millis.sort_by(f64::total_cmp);
        let rank = (percent / 100.0 * millis.len() as f64).ceil() as usize;
        millis.get(rank.saturating_sub(1)).copied().unwrap_or_default()
    }

    pub fn total_millis(&self) -> f64 {
        self.pauses.iter().fold(0.0, |total, pause| total + pause.millis)
    }

    /// The time from the first pause's start to the last one's end.
    pub fn seconds(&self) -> Option<f64> {
        let first = self.pauses.first()?;
        Some(self.pauses.last()?.seconds? - first.seconds? + first.millis / 1000.0)
            .filter(|&span| span > 0.0 && self.pauses.len() > 1)
    }

    /// For each pause but the first: its time, and the megabytes per second that `amount` gives from the pause before it.
    pub fn rates(&self, amount: impl Fn(&Pause, &Pause) -> Option<f64>) -> Vec<(f64, f64)> {
        let rate = |[earlier, pause]: &[Pause; 2]| {
            let interval = Some(pause.seconds? - earlier.seconds?).filter(|&interval| interval > 0.0)?;
            Some((pause.seconds?, amount(earlier, pause)?.max(0.0) / interval))
        };
        self.pauses.array_windows().filter_map(rate).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "[0.002s][info][gc] Using G1
[0.002s][info][gc,init] Heap Region Size: 512K
the program's own output
[1,000s][info][gc,task] GC(0) Using 2 workers of 2 for evacuation
[1,000s][info][gc,heap] GC(0) Old regions: 2->10
[1,000s][info][gc     ] GC(0) Pause Young (Normal) (G1 Evacuation Pause) 24M->6M(1G) 2,500ms\r
[3.000s][info][gc,heap] GC(1) ParOldGen: 1024K(8192K)->3072K(8192K)
[3.000s][info][gc     ] GC(1) Pause Full (System.gc()) 46M->5M(1G) 40.000ms
[3.100s][info][gc     ] GC(2) Pause Young (Normal) (G1 Evacuation Pause) 24M->6M(1G) 2.5";

    #[test]
    fn reads_pauses_and_rates() {
        let log = Log::parse(SAMPLE);
        assert_eq!(log.collector.as_deref(), Some("G1"));
        let title = "Pause Young (Normal) (G1 Evacuation Pause)".into();
        let first = Pause {
            seconds: Some(1.0),
            title,
            millis: 2.5,
            before: 24.0,
            after: 6.0,
            capacity: 1024.0,
            promoted: Some(4.0),
        };
        assert_eq!((log.pauses.len(), &log.pauses[0], log.pauses[1].promoted), (2, &first, Some(2.0)));
        assert_eq!((log.percentile(50.0), log.percentile(99.0)), (2.5, 40.0));
        assert_eq!(log.rates(|earlier, pause| Some(pause.before - earlier.after)), [(3.0, 20.0)]);
    }

    #[test]
    fn a_log_cut_anywhere_gives_only_whole_pauses() {
        let whole = Log::parse(SAMPLE).pauses;
        for end in 0..SAMPLE.len() {
            assert!(whole.starts_with(&Log::parse(&SAMPLE[..end]).pauses));
        }
    }
}
