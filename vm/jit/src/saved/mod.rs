//! Compiled code and profiles that outlast the run.
//!
//! A compilation is a function of the answers that its host gave. So each is saved with its questions and answers, and a
//! later run takes the code only if it gives the same answers itself. Asking them also records the code's assumptions,
//! so from then on it is code like any other.
//!
//! | Module | Its job |
//! |---|---|
//! | `classes` | Finds this run's class for one of an earlier run |
//! | `questions`, `transcript` | Record and compare the answers |
//! | `addresses` | Moves the code |
//! | `code`, `profiles` | The two kinds of record |

mod addresses;
mod classes;
mod code;
mod profiles;
mod questions;
mod transcript;

use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::time::Duration;

use roya_compiler::{MethodId, Profile, Request, Tier};
use roya_home::{Journal, Label, Record};
use roya_log::log;
use roya_options::{JitFlags, options};
use roya_runtime::{ClassRef, MethodRef, Thread, vm};

use self::classes::{Key, directory, position};
pub(crate) use self::code::record;
pub(crate) use self::questions::Recorder;
use crate::commands::Action;
use crate::compilation;
use crate::host::{Ledger, RuntimeHost};
use crate::queue::{Task, running};
use crate::registry::registry;
use crate::settings::{Level, settings};

static JOURNAL: OnceLock<Option<&'static Journal>> = OnceLock::new();

fn journal() -> Option<&'static Journal> {
    // A profiler wants positions, which only the code that was saved under `-Xprof` has.
    let suffices = options().service.profile || !roya_code::RECORDS_POSITIONS.load(Ordering::Relaxed);
    JOURNAL.get().copied()?.filter(|_| suffices)
}

/// Why saved code cannot be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Miss {
    /// A class is still to be loaded.
    Awaits(Key),
    /// The program has not got far enough in some other way.
    Early,
    Changed,
}

impl Miss {
    /// The program will find out by itself that memory is short.
    fn out_of_memory(t: &Thread) -> Miss {
        t.clear_exception();
        Miss::Early
    }
}

/// What a record holds, unless it is code of some [`Level`].
const PROFILE: u64 = 0;
const KIND_SHIFT: u32 = 24;

fn label(method: MethodRef, kind: u64, osr_bci: Option<u32>) -> Option<Label> {
    let (key, index) = (directory().key(method.holder())?, position(method.holder(), method.address())?);
    Some((key, (index as u64) << 32 | kind << KIND_SHIFT | osr_bci.map_or(0, |bci| u64::from(bci) + 1)))
}

fn open() -> Option<&'static Journal> {
    let flags = &options().jit;
    let shows_compilations = flags.print_ir || flags.print_assembly || settings().has_command(Action::Print);
    let is_wanted = flags.cache_compiled_code && options().runtime.use_shared_spaces;
    if !is_wanted || settings().eager || shows_compilations || vm().is_debuggable() {
        return None;
    }
    let flags = JitFlags { print_compilation: false, write_perf_map: false, ci_compiler_count: None, ..flags.clone() };
    let flags = (flags, options().service.profile);
    let facts = (flags, crate::host::layout(), vm().target(), addresses::stubs().len(), processor_features());
    let hash = std::hash::BuildHasher::hash_one(&foldhash::quality::FixedState::default(), format!("{facts:?}"));
    let journal = roya_cache::open_code(&format!("flags, heap and processor {hash:016x}"))?;
    vm().all_classes().into_iter().filter(|class| !class.is_array()).for_each(|class| enter(journal, class));
    Some(journal)
}

/// Those that the back end and the library functions choose by.
fn processor_features() -> Vec<bool> {
    macro_rules! detected {
        ($($feature:tt)*) => { vec![$(is_x86_feature_detected!($feature)),*] };
    }
    detected!("ssse3" "sse4.1" "sse4.2" "avx" "avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt" "movbe" "adx" "aes"
        "pclmulqdq" "sha" "vaes" "vpclmulqdq" "avx512f" "avx512bw" "avx512vl" "avx512dq" "avx512vbmi2")
}

/// Has the class's methods with saved code reported at their first call.
fn enter(journal: &Journal, class: ClassRef) {
    let Some(key) = directory().add(class) else { return };
    for record in journal.find((key, 0), (key, u64::MAX)) {
        if let Some(method) = class.methods.get((record.label.1 >> 32) as usize) {
            method.block.countdown.store(0, Ordering::Relaxed);
        }
    }
}

/// The caller holds the hierarchy's lock.
pub(crate) fn class_added(class: ClassRef) {
    // By then the agents have said what they need, and the stubs exist.
    if JOURNAL.get().is_none() && vm().java_base.object().is_some() {
        JOURNAL.get_or_init(open);
    } else if let Some(journal) = journal() {
        enter(journal, class);
    }
}

pub(crate) fn classes_unloading(classes: &[ClassRef]) {
    let mut directory = directory();
    classes.iter().for_each(|class| directory.remove(class));
}

/// A host for the compilation, if its result is to be saved. A first run starts once it has shown that it is not tiny.
pub(crate) fn recorder<'a>(host: &'a RuntimeHost, request: &Request) -> Option<Recorder<'a>> {
    static HAS_RECORDS: OnceLock<bool> = OnceLock::new();
    let journal = journal()?;
    let is_worthwhile = request.tier == Tier::Optimizing
        || *HAS_RECORDS.get_or_init(|| !journal.find((0, 0), (u64::MAX, u64::MAX)).is_empty())
        || crate::totals().time >= roya_cache::WORTH_SAVING;
    is_worthwhile.then(|| Recorder::new(host, request.method))
}

/// One piece of saved code that has been neither used nor refused.
#[derive(Clone, Copy)]
pub(crate) struct Version {
    record: &'static Record,
    pub level: Level,
    pub osr_bci: Option<u32>,
    awaits: Option<Key>,
}

/// A method's saved code: tier 2 first, and within a tier the newest.
pub(crate) fn versions(method: MethodRef) -> Vec<Version> {
    // The key has the name of a command file, but not its content.
    let found = journal().filter(|_| !settings().excludes(method)).zip(label(method, PROFILE, None));
    let Some((journal, (class, own))) = found else { return Vec::new() };
    let of_level = |level: Level| {
        let first = own | (level as u64) << KIND_SHIFT;
        journal.find((class, first), (class, first + (1 << KIND_SHIFT) - 1)).iter().map(move |record| {
            let osr_bci = ((record.label.1 - first) as u32).checked_sub(1);
            Version { record, level, osr_bci, awaits: None }
        })
    };
    [Level::Optimized, Level::Quick].into_iter().flat_map(of_level).collect()
}

/// Installs the best saved code that holds now and is at least as good as the task asks for. The caller has marked the
/// method as pending. It may reach a safepoint.
pub(crate) fn adopt(t: &Thread, task: Task) -> bool {
    let Some(journal) = journal() else { return false };
    let mut versions = std::mem::take(registry().record(task.method).versions(task.method));
    let (mut adopted, mut refused_optimized) = (None, false);
    versions.retain_mut(|version| {
        if version.osr_bci != task.osr_bci || version.level < task.level {
            return true;
        }
        if let Some(level) = adopted {
            // What has been adopted replaced these once.
            return version.level != level;
        }
        if version.awaits.is_some_and(|key| !directory().has(key)) {
            return true;
        }
        let task = Task { level: version.level, ..task };
        let record = journal.read(version.record).ok_or(Miss::Changed);
        let outcome = record.and_then(|record| code::read(t, task, &record));
        match outcome.and_then(|code| compilation::adopt(task, code).then_some(()).ok_or(Miss::Early)) {
            Ok(()) => adopted = Some(version.level),
            Err(Miss::Awaits(key)) => version.awaits = Some(key),
            Err(Miss::Early) => {}
            Err(Miss::Changed) => {
                log!(Debug, [Cds], "Saved tier-{} code no longer holds for {}", version.level as u8, task.method);
                refused_optimized |= version.level == Level::Optimized;
                return false;
            }
        }
        adopted.is_none()
    });
    let was_hot = refused_optimized && profile(task.method, &mut Ledger::default()).is_some();
    let mut registry = registry();
    let record = registry.record(task.method);
    *record.versions(task.method) = versions;
    record.was_hot |= was_hot;
    adopted.is_some()
}

/// The method's profile from an earlier run, in counters of the ledger's. The caller is running.
pub(crate) fn profile(method: MethodRef, ledger: &mut Ledger) -> Option<Profile> {
    let (journal, label) = (journal()?, label(method, PROFILE, None)?);
    profiles::read(&journal.read(journal.find(label, label).first()?)?, ledger)
}

/// Saves the profiles that a tier-2 compilation has read. Only a mature one replaces that of an earlier run.
fn save_profiles(methods: &[MethodId]) {
    for method in methods.iter().map(|method| crate::method_at(method.0)) {
        running(|| {
            let (profile, is_mature) = registry().methods.get_mut(&method)?.take_unsaved_profile()?;
            let label = label(method, PROFILE, None)?;
            let is_superseded = !is_mature && !journal()?.find(label, label).is_empty();
            let record = (!is_superseded).then(|| profiles::write(method, &profile))??;
            roya_cache::add_code(label, &record, Duration::ZERO);
            Some(())
        });
    }
}
