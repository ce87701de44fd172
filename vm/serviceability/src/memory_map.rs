//! `VM.native_memory`: the kernel's account of the process, divided by what each mapping is for.

use std::collections::BTreeMap;
use std::ops::Range;

use roya_code::CodeCache;
use roya_runtime::vm;

pub fn summary() -> std::io::Result<String> {
    let mut stacks = Vec::new();
    crate::threads::for_each(|thread| stacks.push(thread.stack.low));
    stacks.sort_unstable();
    let code = CodeCache::get().map_or(0..0, CodeCache::range);
    let purpose = |range: &Range<usize>, is_file: bool| match () {
        () if is_file => "Mapped files",
        () if vm().heap.contains(range.start) => "Java Heap",
        () if code.contains(&range.start) => "Code",
        () if range.start < roya_gc::low::END => "Class",
        () if stacks.get(stacks.partition_point(|&low| low < range.start)).is_some_and(|low| range.contains(low)) => {
            "Thread"
        }
        () => "Other",
    };

    // Reserved and resident kilobytes.
    let (mut totals, mut current) = (BTreeMap::<_, (usize, usize)>::new(), "");
    for line in std::fs::read_to_string("/proc/self/smaps")?.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        if let ["Rss:", kilobytes, ..] = words[..] {
            totals.entry(current).or_default().1 += kilobytes.parse().unwrap_or(0);
        } else if let Some(range) = words.first().and_then(|first| parse_range(first)) {
            current = purpose(&range, words.get(5).is_some_and(|path| path.starts_with('/')));
            totals.entry(current).or_default().0 += range.len() >> 10;
        }
    }
    let (reserved, resident) = totals.values().fold((0, 0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
    let parts =
        totals.iter().map(|(name, part)| format!("- {name:>25} (reserved={}KB, committed={}KB)\n", part.0, part.1));
    let parts: String = parts.collect();
    Ok(format!("Native Memory Tracking:\n\nTotal: reserved={reserved}KB, committed={resident}KB\n{parts}"))
}

fn parse_range(word: &str) -> Option<Range<usize>> {
    let (start, end) = word.split_once('-')?;
    Some(usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?)
}
