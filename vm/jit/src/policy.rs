//! When a method moves between the interpreter and the two tiers.
//!
//! The interpreter and tier-1 code count down and report here. A compilation is requested once the time already spent
//! in the lower tier is about what the compilation costs, which bounds what is wasted on methods that then go cold.

use std::sync::atomic::Ordering;

use roya_classfile::{Tag, op};
use roya_code::{CompiledFrame, Speculation};
use roya_compiler::ir::Reason;
use roya_options::options;
use roya_runtime::link::Linker;
use roya_runtime::{MethodRef, Res, Thread};

use crate::queue::{self, Task};
use crate::registry::{Compiled, Record, Ticks, registry};
use crate::settings::{Level, settings};
use crate::{compilation, host, saved};

/// Calls of tier-1 code between two reports.
const CALL_STEP: i64 = 2000;
/// Loop iterations that count as one call.
const ITERATIONS_PER_CALL: i64 = 8;
/// Interpreted events between two reports, once a method has been reported.
const INTERPRETER_STEP: i32 = 1024;
/// Reports from an interpreted loop after which it is unlikely to end soon, and gets an entry of its own.
const LOOP_REPORTS: u32 = 4;
/// How many back edges in a row are reported in the hope of meeting a loop that already has an entry.
const LOOP_SEARCH: u32 = 2000;

/// The traps that small tier-1 code may take before it is compiled again, and the size that earns one more.
const LEAST_TRAPS: u32 = 32;
const CODE_BYTES_PER_TRAP: u32 = 64;
/// Each futile recompilation doubles the allowance, this many times at most, so that traps that never stop cost little.
const MAX_BACKOFF: u32 = 12;

/// Saved code needs what the earlier run had loaded and linked, so it is tried at intervals that grow by this factor.
const RETRY_FACTOR: i32 = 3;
/// The calls of tier-1 code before saved tier-2 code is first tried again.
const FIRST_RETRY: i32 = 20;
/// The calls after which a method that an earlier run optimised is optimised again, from that run's profile.
const REOPTIMIZE_CALLS: i64 = 500;

fn call_step() -> i64 {
    CALL_STEP.min(settings().optimize_threshold)
}

impl Ticks {
    pub fn rewind(self) {
        self.calls.set(call_step() as i32);
        self.loops.set((call_step() * ITERATIONS_PER_CALL) as i32);
    }
}

/// Makes new tier-1 code report early, if tier 2 need not wait for its profile.
pub(crate) fn report_early(record: &mut Record, method: MethodRef, ticks: Ticks) {
    let is_awaited = record.was_hot || record.has_saved_code(method, Level::Optimized);
    if is_awaited && record.heat == 0 && i64::from(FIRST_RETRY) < call_step() {
        record.early_step = FIRST_RETRY;
        ticks.calls.set(FIRST_RETRY);
    }
}

/// Tries the saved code of a task that is marked as pending, and ends the task if it succeeds or `gives_up`.
fn adopt(t: &Thread, task: Task, gives_up: bool) -> bool {
    let adopted = t.scope(|| saved::adopt(t, task));
    if adopted || gives_up {
        let mut registry = registry();
        let record = registry.record(task.method);
        (record.pending, record.loop_reports) = (false, 0);
    }
    adopted
}

/// The interpreter has counted down in `method`. Returns whether that was only to try saved code, before its time.
pub(crate) fn try_saved_code(t: &Thread, method: MethodRef) -> bool {
    let mut registry = registry();
    let is_possible = !registry.paused && method.latest() == method;
    let record = registry.record(method);
    let left = settings().quick_threshold - record.early_events;
    if left <= 0 || record.early_events == 0 && record.versions(method).is_empty() {
        record.early_events = i32::MAX;
        return false;
    }
    let is_wanted = is_possible && record.has_saved_code(method, Level::Quick) && record.setbacks == 0;
    let is_wanted = is_wanted && record.quick.is_none() && record.optimized.is_none();
    let step = if is_wanted { (record.early_events * (RETRY_FACTOR - 1)).clamp(1, left) } else { left };
    record.early_events += step;
    method.block.countdown.store(step - 1, Ordering::Relaxed);
    let task = is_wanted.then(|| request(record, method, Level::Quick, None)).flatten();
    drop(registry);
    task.inspect(|&task| _ = adopt(t, task, true));
    true
}

/// Marks a compilation as pending if it may be made, and returns it for queueing once the registry is unlocked.
fn request(record: &mut Record, method: MethodRef, level: Level, osr_bci: Option<u32>) -> Option<Task> {
    let allowed =
        !record.refused.contains(&(level, osr_bci)) && (osr_bci.is_none() || options().jit.use_on_stack_replacement);
    (allowed && !std::mem::replace(&mut record.pending, true)).then_some(Task { method, level, osr_bci })
}

/// The interpreter has counted down in `method`. `header` is the loop header that the frame stands at, if it could be
/// replaced there. Returns the code to replace it with, and reaches no safepoint after choosing that.
pub(crate) fn interpreted(t: &Thread, method: MethodRef, is_back_edge: bool, header: Option<u32>) -> Option<Compiled> {
    let settings = settings();
    let countdown = |events| method.block.countdown.store(events, Ordering::Relaxed);
    if settings.excludes(method) || method.latest() != method {
        countdown(i32::MAX);
        return None;
    }
    let step = INTERPRETER_STEP.min(settings.quick_threshold.max(16));
    let mut registry = registry();
    if registry.paused {
        countdown(INTERPRETER_STEP);
        return None;
    }
    let record = registry.record(method);
    if let Some(code) = header.and_then(|bci| record.loop_entry(bci)) {
        record.loop_reports = 0;
        countdown(step);
        return Some(code);
    }
    record.loop_reports += u32::from(is_back_edge);
    let searching = is_back_edge && !record.loop_entries.is_empty() && record.loop_reports < LOOP_SEARCH;
    countdown(if searching { 0 } else { step });
    let mut task = None;
    if record.quick.is_none() && record.optimized.is_none() && (settings.eager || method.name() != b"<clinit>") {
        task = request(record, method, settings.first, None);
    }
    if task.is_none() && header.is_some() && !searching && record.loop_reports >= LOOP_REPORTS {
        // However hot the method is, this loop may have no profile yet.
        task = request(record, method, settings.first, header);
    }
    let pending = record.pending;
    drop(registry);
    submit_or_hasten(t, task, method, pending);
    None
}

fn submit_or_hasten(t: &Thread, task: Option<Task>, method: MethodRef, pending: bool) {
    match task {
        Some(task) if adopt(t, task, false) => {}
        Some(task) if t.scope(|| prepare(t, task)).is_ok() => queue::submit(task),
        Some(task) => {
            // Memory is short, which the program will find out by itself.
            t.clear_exception();
            registry().record(task.method).pending = false;
        }
        None if pending => queue::hasten(method),
        None => {}
    }
}

/// Does what a compiler thread cannot, and what no program can observe. Each string that is left unresolved on a path
/// not yet taken would cost a deoptimisation.
fn prepare(t: &Thread, task: Task) -> Res<()> {
    host::load_known_classes(t)?;
    let code = task.method.code().expect("a method that ran has bytecode");
    let loads = code.instructions().filter(|instruction| matches!(instruction.opcode, op::LDC | op::LDC_W));
    let mut strings = loads.map(|load| load.index).filter(|&index| code.pool.tag(index) == Tag::String);
    strings.try_for_each(|index| Linker::of(Some(t), task.method).constant(index).map(drop))
}

/// Tier-1 code of `method` has counted its calls down.
pub(crate) fn called(t: &Thread, method: MethodRef) {
    let mut registry = registry();
    let record = registry.record(method);
    // Several threads may see one countdown end. The first rewinds it.
    let Some(ticks) = record.ticks.filter(|ticks| ticks.calls.get() < 0) else { return };
    let hopeless = record.refused.contains(&(Level::Optimized, None));
    let step = |early_step: i32| if early_step > 0 { early_step.into() } else { call_step() };
    record.heat += step(record.early_step);
    record.early_step = Some(record.early_step * RETRY_FACTOR).filter(|&it| i64::from(it) < call_step()).unwrap_or(0);
    ticks.calls.set(if hopeless { i32::MAX } else { step(record.early_step) as i32 });
    record.calls_at_loop_tick = i32::MIN;
    let may_be_saved = record.has_saved_code(method, Level::Optimized);
    let is_hot = record.heat >= settings().optimize_threshold
        || (record.was_hot && !may_be_saved && record.heat >= REOPTIMIZE_CALLS);
    // After a setback it waits as long for saved code as for new code.
    let wanted = (is_hot || may_be_saved && record.setbacks == 0) && record.optimized.is_none();
    let task = wanted.then(|| request(record, method, Level::Optimized, None)).flatten();
    let pending = record.pending;
    drop(registry);
    match task {
        Some(task) if !is_hot => _ = adopt(t, task, true),
        _ => submit_or_hasten(t, task, method, pending),
    }
}

/// Tier-1 code of `method` has counted its loops down, at the loop header `bci`. Returns whether the frame should move
/// to optimised code for that loop.
pub(crate) fn looped(t: &Thread, method: MethodRef, bci: u32) -> bool {
    let mut registry = registry();
    let record = registry.record(method);
    let Some(ticks) = record.ticks.filter(|ticks| ticks.loops.get() < 0) else { return false };
    ticks.loops.set((call_step() * ITERATIONS_PER_CALL) as i32);
    record.heat += call_step();
    let hot = record.heat >= settings().optimize_threshold;
    if hot && record.optimized.is_none() && !record.refused.contains(&(Level::Optimized, None)) {
        // The method as a whole is compiled only if it is called again.
        ticks.calls.set(ticks.calls.get().min(0));
    }
    let stuck = std::mem::replace(&mut record.calls_at_loop_tick, ticks.calls.get()) == ticks.calls.get();
    let optimized = |code: &Compiled| code.identity.tier == Level::Optimized as u8;
    if stuck && record.loop_entry(bci).as_ref().is_some_and(optimized) {
        // The interpreter makes the move, at its next visit to the header.
        record.loop_reports = 0;
        method.block.countdown.store(0, Ordering::Relaxed);
        return true;
    }
    record.loop_reports += u32::from(hot && stuck);
    // If another loop has an entry, the frame gets some time to reach it.
    let wanted = hot && stuck && (record.loop_reports > 2 * LOOP_REPORTS || !record.loop_entries.iter().any(optimized));
    let task = wanted.then(|| request(record, method, Level::Optimized, Some(bci))).flatten();
    let pending = record.pending;
    drop(registry);
    submit_or_hasten(t, task, method, pending);
    false
}

/// How many traps cost about as much as compiling the code again.
fn trap_allowance(code: Compiled, level: Level, is_saved: bool, reason: u8) -> u32 {
    if reason == Reason::Hoisted as u8 || code.identity.osr_bci.is_some() {
        // Each leaves a whole loop to the interpreter.
        return 2;
    }
    // Tier 2 costs more to compile, but a trap in it also loses more inlined frames.
    let least = if level == Level::Optimized { LEAST_TRAPS / 2 } else { LEAST_TRAPS };
    // Saved code also gets the method's first calls, which its profile never saw.
    let is_unprofiled = is_saved && level == Level::Optimized && reason != Reason::Unresolved as u8;
    let first_calls = if is_unprofiled { settings().quick_threshold as u32 / 2 } else { 0 };
    least + first_calls + code.size() as u32 / CODE_BYTES_PER_TRAP
}

/// A speculation has failed in `frame`. It is not made again, and code that keeps failing is thrown away.
pub(crate) fn trapped(frame: &CompiledFrame, speculation: Speculation) {
    let mut registry = registry();
    let id = frame.method.identity.id;
    // The compiler knew of this site and could not avoid the trap, as for a class that cannot be loaded.
    let is_futile = *registry.failed.entry(speculation).or_insert_with(compilation::next_id) <= id;
    let Some(code) = registry.installed.get_mut(&id).filter(|code| !code.compiled.is_retired()) else { return };
    code.traps[usize::from(is_futile)] += 1;
    let (method, level, traps) = (code.method, code.level, code.traps[usize::from(is_futile)]);
    let is_saved = code.is_saved;
    let record = registry.record(method);
    let backoff = if is_futile { record.futile_recompilations.min(MAX_BACKOFF) } else { 0 };
    if traps >> backoff >= trap_allowance(frame.method, level, is_saved, speculation.reason) {
        *record.recompilations(level) += 1;
        record.futile_recompilations += u32::from(is_futile);
        registry.retire(id);
    }
}
