//! What the user can watch: `-XX:+PrintCompilation`, dumps, the log, and the map that `perf` reads.

use std::fmt::{Display, Write as _};
use std::fs::File;
use std::io::Write as _;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Duration;

use parking_lot::Mutex;
use roya_code::{CompiledFrame, Identity, Speculation};
use roya_compiler::ir::Reason;
use roya_log::{enabled, log};
use roya_options::options;
use roya_runtime::MethodRef;
use roya_runtime::class::text;

use crate::commands::Action;
use crate::method_at;
use crate::registry::Compiled;
use crate::settings::{Level, settings};

/// What the compiler has done so far.
#[derive(Clone, Copy, Debug)]
pub struct Totals {
    pub compiled: u64,
    pub bailouts: u64,
    pub invalidated: u64,
    /// The elapsed time of the compilations that succeeded.
    pub time: Duration,
}

static TOTALS: Mutex<Totals> = Mutex::new(Totals { compiled: 0, bailouts: 0, invalidated: 0, time: Duration::ZERO });

pub fn totals() -> Totals {
    *TOTALS.lock()
}

fn name(method: MethodRef) -> String {
    format!("{}::{}", method.holder(), text(method.name()))
}

/// One line in HotSpot's columns, with its numbers for the tiers.
fn print_line(identity: Identity, method: MethodRef, remark: impl Display) {
    if !options().jit.print_compilation {
        return;
    }
    let mark = |present, mark| if present { mark } else { ' ' };
    let code = method.code().expect("a compiled method has bytecode");
    let marks: String = [
        mark(identity.osr_bci.is_some(), '%'),
        mark(method.is_synchronized(), 's'),
        mark(code.handlers().len() > 0, '!'),
        mark(settings().blocking, 'b'),
    ]
    .into_iter()
    .collect();
    let level = match (identity.tier == Level::Optimized as u8, settings().profiles) {
        (true, _) => 4,
        (false, true) => 3,
        (false, false) => 1,
    };
    let place = identity.osr_bci.map(|bci| format!(" @ {bci}")).unwrap_or_default();
    let (millis, id, name, size) = (roya_log::uptime().as_millis(), identity.id, name(method), code.bytecode.len());
    roya_log::print(format_args!("{millis:7} {id:4} {marks}  {level}       {name}{place} ({size} bytes){remark}\n"));
}

pub(crate) fn started(identity: Identity, method: MethodRef) {
    print_line(identity, method, "");
}

pub(crate) fn adopted(identity: Identity, method: MethodRef) {
    print_line(identity, method, "   from the cache");
}

pub(crate) fn skipped(identity: Identity, method: MethodRef, reason: &str) {
    TOTALS.lock().bailouts += 1;
    print_line(identity, method, format_args!("   COMPILE SKIPPED: {reason}"));
    log!(
        Info,
        [Jit, Compilation],
        "{} {} is not compiled at tier {}: {reason}",
        identity.id,
        name(method),
        identity.tier
    );
}

pub(crate) fn retired(code: Compiled, method: MethodRef) {
    TOTALS.lock().invalidated += 1;
    print_line(code.identity, method, "   made not entrant");
}

pub(crate) fn wants_ir(method: MethodRef) -> bool {
    options().jit.print_ir && settings().selects(Action::Print, method)
}

pub(crate) fn installed(code: Compiled, method: MethodRef, time: Duration) {
    let mut totals = TOTALS.lock();
    totals.compiled += 1;
    totals.time += time;
    drop(totals);
    let Identity { id, tier, osr_bci, .. } = code.identity;
    let title =
        || format!("{} [tier {tier}{}]", name(method), osr_bci.map(|bci| format!(" @ {bci}")).unwrap_or_default());
    let (size, metadata, micros) = (code.size(), code.metadata.size(), time.as_micros());
    log!(Debug, [Jit, Compilation], "{id} {}: {size} bytes of code, {metadata} of metadata, {micros} us", title());
    name_for_perf(code.start()..code.start() + size, title);
    if options().jit.print_assembly || settings().says(Action::Print, method) {
        roya_log::print(format_args!("Compiled method {id} {}\n{}", title(), listing(code)));
    }
}

/// The instructions, with each safepoint's scopes and references after its call.
fn listing(code: Compiled) -> String {
    let mut listing = String::new();
    for (address, instruction) in roya_masm::disassemble(code.code(), code.start()) {
        if let Some(safepoint) = code.metadata.safepoint((address - code.start()) as u32) {
            let scopes: Vec<_> =
                safepoint.scopes().map(|scope| format!("{}@{}", name(method_at(scope.method)), scope.bci)).collect();
            _ = write!(listing, "{:14}; {}", "", scopes.join(" < "));
            safepoint.references(|place| _ = write!(listing, " {place:?}"));
            listing.push('\n');
        }
        _ = writeln!(listing, "  {address:#010x}  {instruction}");
    }
    listing
}

pub(crate) fn deoptimizing(frame: &CompiledFrame, speculation: Option<Speculation>) {
    if enabled!(Debug, [Deoptimization]) {
        let scope = frame.scopes().next().expect("a safepoint has a scope");
        let reason =
            speculation.map_or("Invalidated".into(), |failed| format!("{:?}", Reason::ALL[usize::from(failed.reason)]));
        let Identity { id, tier, .. } = frame.method.identity;
        log!(Debug, [Deoptimization], "{id} tier {tier} {reason} at {}@{}", name(method_at(scope.method)), scope.bci);
    }
}

/// Adds a line to the perf map, if one is being written.
pub(crate) fn name_for_perf(code: Range<usize>, name: impl FnOnce() -> String) {
    static MAP: LazyLock<Option<File>> = LazyLock::new(|| {
        let path = format!("/tmp/perf-{}.map", std::process::id());
        // A stale file is replaced, never followed: anyone can put a link in that directory.
        _ = std::fs::remove_file(&path);
        let file = File::options().append(true).create_new(true).open(&path);
        file.inspect_err(|error| log!(Warning, [Jit], "Cannot write {path}: {error}")).ok()
    });
    if options().jit.write_perf_map
        && let Some(mut map) = MAP.as_ref()
    {
        _ = map.write_all(format!("{:x} {:x} {}\n", code.start, code.len(), name()).as_bytes());
    }
}
