//! What every pause does around its work: verification, timing, statistics, and the log in HotSpot's format.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use roya_log::{enabled, log};

use super::State;
use crate::config::Collector;
use crate::heap::Heap;
use crate::memory::{KB, MB};
use crate::system::{cpu_times, thread_time};
use crate::usage::{Cause, Collection, PoolUsage, Usage};

/// Which collector's statistics a pause counts for.
#[derive(Clone, Copy)]
pub(super) enum Generation {
    Young,
    Old,
}

pub(super) struct Pause {
    pub id: u32,
    /// What follows `Pause` in the log.
    pub title: String,
    pub start: Instant,
    processor_time: Duration,
    before: Usage,
    cpu: Option<[Duration; 2]>,
}

pub(super) fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

impl Pause {
    /// The share of the pause so far that its work explains. The rest was spent waiting for a processor, which a smaller
    /// eden would not cure.
    pub fn explained_share(&self) -> f64 {
        (1.5 * (thread_time() - self.processor_time).as_secs_f64() / self.start.elapsed().as_secs_f64()).min(1.0)
    }
}

impl Heap {
    pub(super) fn begin_pause(&self, id: u32, title: String) -> Pause {
        if self.settings().verify_before {
            self.verify(format_args!("before GC({id})"));
        }
        log!(Info, [Gc, Start], "GC({id}) Pause {title}");
        Pause {
            id,
            title,
            start: Instant::now(),
            processor_time: thread_time(),
            before: self.usage(),
            cpu: enabled!(Info, [Gc, Cpu]).then(cpu_times),
        }
    }

    /// Takes back every thread's share of eden.
    pub(super) fn close_eden(&self) {
        self.for_each_mutator(|mutator| {
            mutator.retire_tlab();
            mutator.next_tlab_bytes.set(mutator.next_tlab_bytes.get() / 4);
        });
        self.space.ledger().close_eden();
    }

    pub(super) fn count_buffered_bytes(&self) {
        self.buffered_bytes.store(self.workers.iter().map(|worker| worker.lock().old.free_bytes()).sum(), Relaxed);
    }

    pub(super) fn end_pause(&self, state: &mut State, pause: Pause, counts_for: Option<(Generation, Cause)>) {
        self.replan(state);
        let since_creation = |instant: Instant| instant - self.control.created;
        state.soft_clock = (since_creation(Instant::now()).as_millis() as i64).max(state.soft_clock + 1);
        self.vm.set_soft_reference_clock(state.soft_clock);

        let Pause { id, title, start, before, cpu, .. } = pause;
        let after = self.usage();
        if counts_for.is_some() && enabled!(Info, [Gc, Heap]) {
            self.log_generations(id, &before, &after);
        }
        let time = start.elapsed();
        let [was, is, capacity] = [before.total.used, after.total.used, after.total.committed].map(|bytes| bytes / MB);
        log!(Info, [Gc], "GC({id}) Pause {title} {was}M->{is}M({capacity}M) {:.3}ms", millis(time));
        if let Some(earlier) = cpu {
            let now = cpu_times();
            let [user, system, real] = [now[0] - earlier[0], now[1] - earlier[1], time].map(|time| time.as_secs_f64());
            log!(Info, [Gc, Cpu], "GC({id}) User={user:.2}s Sys={system:.2}s Real={real:.2}s");
        }
        if let Some((generation, cause)) = counts_for {
            let stats = &mut self.stats.lock()[generation as usize];
            stats.count += 1;
            stats.time += time;
            let start = since_creation(start);
            stats.last = Some(Collection { cause, start, end: start + time, before, after });
        }
        if self.settings().verify_after {
            self.verify(format_args!("after GC({id})"));
        }
    }

    fn log_generations(&self, id: u32, before: &Usage, after: &Usage) {
        let [young, old] = match self.settings().collector {
            Collector::Serial => ["DefNew", "Tenured"],
            Collector::ParNew => ["ParNew", "Tenured"],
            Collector::Parallel => ["PSYoungGen", "ParOldGen"],
            Collector::Cms => ["ParNew", "CMS"],
            Collector::G1 => return self.log_regions(id, before, after),
        };
        let change = |pools: fn(&Usage) -> Vec<PoolUsage>| {
            let show = |usage: &Usage| {
                let sum = |part: fn(&PoolUsage) -> usize| pools(usage).iter().map(part).sum::<usize>() / KB;
                format!("{}K({}K)", sum(|pool| pool.used), sum(|pool| pool.committed))
            };
            format!("{}->{}", show(before), show(after))
        };
        let (eden, from) = (change(|usage| vec![usage.eden]), change(|usage| vec![usage.survivor]));
        let both = change(|usage| vec![usage.eden, usage.survivor]);
        log!(Info, [Gc, Heap], "GC({id}) {young}: {both} Eden: {eden} From: {from}");
        log!(Info, [Gc, Heap], "GC({id}) {old}: {}", change(|usage| vec![usage.old]));
    }

    fn log_regions(&self, id: u32, before: &Usage, after: &Usage) {
        let regions = |bytes: usize| bytes.div_ceil(self.space.region_bytes);
        for (name, was, is) in [("Eden", before.eden, after.eden), ("Survivor", before.survivor, after.survivor)] {
            let [was, is, target] = [was.used, is.used, is.committed].map(regions);
            log!(Info, [Gc, Heap], "GC({id}) {name} regions: {was}->{is}({target})");
        }
        log!(Info, [Gc, Heap], "GC({id}) Old regions: {}->{}", regions(before.old.used), regions(after.old.used));
    }
}
