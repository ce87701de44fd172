//! One compilation, from a task to installed code.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use roya_code::{Assembly, CodeCache, Identity};
use roya_codegen::{Cpu, Environment};
use roya_compiler::{Host, Profile, Request, Tier};
use roya_log::log;
use roya_options::options;
use roya_runtime::vm;

use crate::counters::Counter;
use crate::host::{Ledger, RuntimeHost};
use crate::queue::{Task, running};
use crate::registry::{Compiled, Installed, Ticks, registry};
use crate::settings::{Level, settings};
use crate::{deoptimize, entries, policy, report, saved, sweeper};

/// The low addresses are shared with class metadata, so a larger cache is not to be had.
const LARGEST_CACHE: usize = 256 << 20;

struct Backend {
    cache: &'static CodeCache,
    environment: Environment,
    call_again: usize,
}

static BACKEND: LazyLock<Option<Backend>> = LazyLock::new(|| {
    let size = options().jit.reserved_code_cache_size.min(LARGEST_CACHE).next_multiple_of(4096);
    let start = roya_gc::low::reserve(size);
    // SAFETY: the range has just been reserved.
    let cache = unsafe { CodeCache::create(start..start + size) };
    let cache =
        cache.inspect_err(|error| log!(Warning, [Codecache], "Nothing is compiled: no code cache: {error}")).ok()?;
    roya_code::set_redirect_target(vm().stubs().stubs().deopt_return);
    roya_masm::set_deoptimizer(deoptimize::deoptimize);
    vm().stubs().symbols().for_each(|(start, size, name)| report::name_for_perf(start..start + size, || name));
    let environment = Environment {
        target: *vm().stubs().target(),
        stubs: *vm().stubs().stubs(),
        cpu: Cpu::detect(),
        implicit_null_checks: options().jit.implicit_null_checks,
        runtime: entries::runtime,
        tick: entries::TICK,
    };
    let call_again = cache.install(Identity::default(), entries::call_again(), &[])?.start();
    Some(Backend { cache, environment, call_again })
});

/// A loop entry that calls a method afresh. The thread's transfer buffer holds the method and then its arguments.
pub(crate) fn call_again() -> Option<usize> {
    BACKEND.as_ref().map(|backend| backend.call_again)
}

enum Failure {
    /// Another attempt would end the same way.
    Lasting(&'static str),
    Passing(&'static str),
}

static IDS: AtomicU32 = AtomicU32::new(1);

/// The id of the next compilation to start.
pub(crate) fn next_id() -> u32 {
    IDS.load(Ordering::Relaxed)
}

fn identify(Task { method, level, osr_bci }: Task) -> Identity {
    let id = IDS.fetch_add(1, Ordering::Relaxed);
    Identity { id, method: method.address(), tier: level as u8, osr_bci, has_scoped_access: false }
}

/// Code that is ready to be installed.
pub(crate) struct Product {
    pub assembly: Assembly,
    pub tier: Tier,
    pub profile: Option<Profile>,
    pub ledger: Ledger,
}

/// Installs saved code, if there is plenty of room. The caller is a Java thread.
pub(crate) fn adopt(task: Task, product: Product) -> bool {
    let Some(backend) = BACKEND.as_ref().filter(|it| it.cache.used() < it.cache.range().len() / 4 * 3) else {
        return false;
    };
    let identity = identify(task);
    backend.install(task, identity, product, None).inspect(|()| report::adopted(identity, task.method)).is_ok()
}

pub(crate) fn run(task: Task) {
    let (Task { method, level, osr_bci }, identity) = (task, identify(task));
    report::started(identity, method);
    match BACKEND.as_ref().ok_or(Failure::Lasting("no code cache")).and_then(|backend| backend.compile(task, identity))
    {
        Ok(()) => {}
        Err(Failure::Passing(reason)) => report::skipped(identity, method, reason),
        Err(Failure::Lasting(reason)) => {
            report::skipped(identity, method, reason);
            registry().record(method).refused.push((level, osr_bci));
        }
    }
}

pub(crate) fn tier(task: Task, ledger: &mut Ledger) -> Tier {
    match task.level {
        Level::Optimized => Tier::Optimizing,
        Level::Quick if !settings().profiles => Tier::Baseline,
        Level::Quick => {
            let ticks = registry().record(task.method).ticks.unwrap_or_else(|| {
                let ticks =
                    Ticks { calls: Counter(ledger.counters.allocate(1)), loops: Counter(ledger.counters.allocate(1)) };
                ticks.rewind();
                ticks
            });
            Tier::Profiling { entry_counter: ticks.calls.0, loop_counter: ticks.loops.0 }
        }
    }
}

fn request(task: Task, ledger: &mut Ledger) -> Request {
    let (method, tier) = (ledger.method(task.method), tier(task, ledger));
    ledger.optimizes = tier == Tier::Optimizing;
    let recompilations = *registry().record(task.method).recompilations(task.level);
    Request {
        method,
        tier,
        osr_bci: task.osr_bci,
        recompilations,
        escape_analysis: options().jit.do_escape_analysis && !vm().is_debuggable(),
        trace: report::wants_ir(task.method),
    }
}

impl Backend {
    fn compile(&self, task: Task, identity: Identity) -> Result<(), Failure> {
        let start = Instant::now();
        if !self.has_room() {
            return Err(Failure::Lasting("the code cache is full"));
        }
        let host = RuntimeHost::default();
        let request = request(task, &mut host.0.borrow_mut());
        let recorder = saved::recorder(&host, &request);
        let compiled = roya_compiler::compile(recorder.as_ref().map_or(&host, |it| it as &dyn Host), &request);
        let compiled = compiled.map_err(|bailout| Failure::Lasting(bailout.0))?;
        if request.trace {
            roya_log::print(format_args!("{}", compiled.log));
        }
        // SAFETY: the host's ledger holds every class that the graph mentions.
        let assembly = unsafe { roya_codegen::generate(&compiled.graph, &self.environment) };
        if let Some(recorder) = recorder.filter(|_| !host.0.borrow().counters.exhausted) {
            saved::record(recorder, task, request.tier, &compiled, &assembly, start.elapsed());
        }
        let product = Product { assembly, tier: request.tier, profile: compiled.profile, ledger: host.0.into_inner() };
        self.install(task, identity, product, Some(start))
    }

    /// `start` is that of the compilation, unless the code comes from an earlier run.
    fn install(
        &self,
        task: Task,
        mut identity: Identity,
        product: Product,
        start: Option<Instant>,
    ) -> Result<(), Failure> {
        let Product { assembly, tier, profile, mut ledger } = product;
        if ledger.counters.exhausted {
            return Err(Failure::Lasting("no room for a profile"));
        }
        identity.has_scoped_access = ledger.parsed.iter().any(|method| method.has(roya_abi::MethodFlags::SCOPED));
        let size = assembly.code.len();
        let Some(code) = self.cache.install(identity, assembly, &ledger.slot_sets()) else {
            if size > self.cache.range().len() / 32 || start.is_none() {
                return Err(Failure::Lasting("it is too large for the code cache"));
            }
            sweeper::evict(self.cache);
            return Err(Failure::Passing("the code cache had no gap that was large enough"));
        };
        report::installed(code, task.method, start.map(|start| start.elapsed()).unwrap_or_default());
        if running(|| activate(task, code, tier, profile, &mut ledger, start.is_none())) {
            return Ok(());
        }
        // SAFETY: the code was never entered.
        unsafe { self.cache.free(code) };
        Err(Failure::Passing("an assumption failed meanwhile"))
    }

    /// Makes room if the cache is nearly full, and says so once if it cannot.
    fn has_room(&self) -> bool {
        static WARNED: AtomicBool = AtomicBool::new(false);
        let is_over = |sixteenths| self.cache.used() > self.cache.range().len() / 16 * sixteenths;
        if !is_over(15) {
            return true;
        }
        sweeper::sweep(self.cache);
        if is_over(13) {
            sweeper::evict(self.cache);
        }
        if is_over(15) && !WARNED.swap(true, Ordering::Relaxed) {
            log!(Warning, [Codecache], "The code cache is full of running code. Raise -XX:ReservedCodeCacheSize.");
        }
        !is_over(15)
    }
}

/// Lets the code be entered if its assumptions still hold. Whatever breaks one later takes the same lock.
fn activate(
    task: Task,
    compiled: Compiled,
    tier: Tier,
    profile: Option<Profile>,
    ledger: &mut Ledger,
    is_saved: bool,
) -> bool {
    let _hierarchy = vm().hierarchy.lock();
    let is_replaced = ledger.parsed.iter().any(|&method| method.latest() != method);
    if is_replaced || !ledger.assumptions.iter().all(|assumption| assumption.holds()) {
        return false;
    }
    let mut registry = registry();
    if registry.paused {
        return false;
    }
    if let Tier::Profiling { entry_counter, loop_counter } = tier {
        let record = registry.record(task.method);
        let ticks = Ticks { calls: Counter(entry_counter), loops: Counter(loop_counter) };
        if record.ticks.replace(ticks).is_none() {
            policy::report_early(record, task.method, ticks);
        }
        record.profile = profile.map(Arc::new);
        record.profiled_sets.extend(&compiled.slot_sets);
        record.counters.absorb(std::mem::take(&mut ledger.counters));
    }
    registry.activate(Installed {
        compiled,
        method: task.method,
        level: task.level,
        assumptions: std::mem::take(&mut ledger.assumptions),
        slots: ledger.take_slots().into_iter().map(|slot| (slot, slot.slot_set().address())).collect(),
        parsed: std::mem::take(&mut ledger.parsed).into(),
        traps: [0; 2],
        is_saved,
    });
    true
}
