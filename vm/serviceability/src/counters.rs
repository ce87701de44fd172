//! The file of counters that `jps` and `jstat` read.
//!
//! A thread of its own rewrites it with `pwrite`. It is never mapped here, so no pause can wait for its pages.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use roya_gc::PoolUsage;
use roya_runtime::vm;

use crate::attach;
use crate::pools::Pool;

/// Programs shorter than this never make the file.
const FIRST_SAMPLE: Duration = Duration::from_millis(50);
const PERIOD: Duration = Duration::from_millis(200);
const HEADER_BYTES: usize = 32;
const MAX_TEXT_BYTES: usize = 4096;
const CAUSE_BYTES: usize = 80;

enum State {
    Absent,
    Published(PathBuf),
    Stopped,
}

static STATE: Mutex<State> = Mutex::new(State::Absent);

/// Monitoring is optional, so the VM runs on without a word if the file cannot be made.
pub fn start() {
    let _ = roya_threads::spawn(256 << 10, || {
        roya_threads::set_os_name(b"Counters");
        std::thread::sleep(FIRST_SAMPLE);
        if let Ok(file) = create() {
            while file.write_all_at(&sample().finish(), 0).is_ok() {
                std::thread::sleep(PERIOD);
            }
        }
    });
}

pub fn stop() {
    if let State::Published(path) = std::mem::replace(&mut *STATE.lock(), State::Stopped) {
        let _ = fs::remove_file(path);
    }
}

fn user_name() -> Option<String> {
    let (mut buffer, mut found) = ([0; 4096], std::ptr::null_mut());
    // SAFETY: `passwd` is plain data, whose strings point into the buffer on success.
    unsafe {
        let mut entry: libc::passwd = std::mem::zeroed();
        libc::getpwuid_r(attach::user_id(), &mut entry, buffer.as_mut_ptr(), buffer.len(), &mut found);
        (!found.is_null()).then(|| std::ffi::CStr::from_ptr(entry.pw_name).to_string_lossy().into())
    }
}

fn create() -> io::Result<File> {
    let directory = PathBuf::from(format!("/tmp/hsperfdata_{}", user_name().ok_or(io::ErrorKind::NotFound)?));
    let _ = DirBuilder::new().mode(0o755).create(&directory);
    // Another user may have put a link or a directory of their own in its place.
    let found = fs::symlink_metadata(&directory)?;
    if !found.is_dir() || found.uid() != attach::user_id() || found.mode() & 0o022 != 0 {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    remove_stale_files(&directory)?;
    let first = sample().finish();
    let mut state = STATE.lock();
    let State::Absent = *state else { return Err(io::ErrorKind::Interrupted.into()) };
    let path = directory.join(std::process::id().to_string());
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path)?;
    *state = State::Published(path);
    file.try_lock().map_err(io::Error::from)?;
    file.write_all_at(&first, 0)?;
    Ok(file)
}

/// Those of VMs that were killed. The lock tells of one that lives in another PID namespace.
fn remove_stale_files(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)?.flatten() {
        let Some(process) = entry.file_name().to_str().and_then(|name| name.parse::<u32>().ok()) else { continue };
        let has_gone = process == std::process::id() || !Path::new(&format!("/proc/{process}")).exists();
        if has_gone && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
enum Unit {
    Plain = 1,
    Bytes = 2,
    Ticks = 3,
    Events = 4,
    Text = 5,
    Hertz = 6,
}

/// Every sample has the same layout, since readers keep the offsets.
struct Image {
    bytes: Vec<u8>,
    entries: u32,
}

impl Image {
    fn entry(&mut self, name: &str, unit: Unit, data: &[u8]) {
        const NAME_OFFSET: usize = 20;
        const VARIABLE: u8 = 3;
        let (start, data_offset) = (self.bytes.len(), (NAME_OFFSET + name.len() + 1).next_multiple_of(8));
        let length = (data_offset + data.len()).next_multiple_of(8);
        let (kind, elements) = if matches!(unit, Unit::Text) { (b'B', data.len()) } else { (b'J', 0) };
        self.bytes.extend([length, NAME_OFFSET, elements].iter().flat_map(|&word| (word as u32).to_le_bytes()));
        self.bytes.extend([kind, u8::from(name.starts_with("java.")), unit as u8, VARIABLE]);
        self.bytes.extend((data_offset as u32).to_le_bytes().iter().chain(name.as_bytes()));
        self.bytes.resize(start + data_offset, 0);
        self.bytes.extend(data);
        self.bytes.resize(start + length, 0);
        self.entries += 1;
    }

    fn number(&mut self, name: &str, unit: Unit, value: u64) {
        self.entry(name, unit, &value.to_le_bytes());
    }

    fn time(&mut self, name: &str, time: Duration) {
        self.number(name, Unit::Ticks, time.as_nanos() as u64);
    }

    fn text(&mut self, name: &str, value: &str) {
        self.entry(name, Unit::Text, &[&value.as_bytes()[..value.floor_char_boundary(MAX_TEXT_BYTES)], &[0]].concat());
    }

    fn changing_text(&mut self, name: &str, value: &str) {
        self.text(name, &format!("{value:\0<CAUSE_BYTES$.CAUSE_BYTES$}"));
    }

    fn space(&mut self, prefix: &str, usage: PoolUsage) {
        let max = if usage.max == crate::pools::UNLIMITED { roya_runtime::metaspace::CAPACITY } else { usage.max };
        let figures =
            [("minCapacity", usage.initial), ("capacity", usage.committed), ("maxCapacity", max), ("used", usage.used)];
        figures
            .iter()
            .for_each(|(name, bytes)| self.number(&format!("sun.gc.{prefix}.{name}"), Unit::Bytes, *bytes as u64));
    }

    fn finish(mut self) -> Vec<u8> {
        // The magic number, little-endian, version 2.0, ready; bytes used, overflow, a stamp, and the entries.
        let words = [self.bytes.len() as u32, 0, 0, 0, HEADER_BYTES as u32, self.entries];
        let header =
            [0xca, 0xfe, 0xc0, 0xc0, 1, 2, 0, 1].into_iter().chain(words.into_iter().flat_map(u32::to_le_bytes));
        self.bytes.splice(..HEADER_BYTES, header);
        self.bytes.resize(self.bytes.len().next_multiple_of(4096), 0);
        self.bytes
    }
}

fn sample() -> Image {
    let mut image = Image { bytes: vec![0; HEADER_BYTES], entries: 0 };
    let options = vm().options;
    image.number("sun.os.hrt.frequency", Unit::Hertz, 1_000_000_000);
    image.time("sun.os.hrt.ticks", roya_log::uptime());
    image.text("sun.rt.javaCommand", options.property("sun.java.command").unwrap_or_default());
    image.text("sun.rt.jvmCapabilities", if attach::is_enabled() { "10000000" } else { "00000000" });
    image.text("java.rt.vmArgs", &options.input_arguments.join(" "));
    image.text("java.rt.vmFlags", "");
    image.text("java.property.java.vm.name", roya_jdk::VM_NAME);
    image.text("java.property.java.vm.version", roya_jdk::VM_VERSION);
    image.number("java.cls.loadedClasses", Unit::Events, vm().classes_loaded.load(Relaxed));
    image.number("java.cls.unloadedClasses", Unit::Events, vm().classes_unloaded.load(Relaxed));
    image.number("java.cls.sharedLoadedClasses", Unit::Events, 0);
    image.number("java.cls.sharedUnloadedClasses", Unit::Events, 0);
    image.number("sun.cls.loadedBytes", Unit::Bytes, Pool::Metaspace.usage().used as u64);
    image.number("sun.cls.sharedLoadedBytes", Unit::Bytes, 0);
    let compiler = roya_jit::totals();
    image.number("sun.ci.totalCompiles", Unit::Events, compiler.compiled);
    image.number("sun.ci.totalBailouts", Unit::Events, compiler.bailouts);
    image.number("sun.ci.totalInvalidates", Unit::Events, compiler.invalidated);
    image.time("java.ci.totalTime", compiler.time);
    sample_heap(&mut image);
    image
}

fn sample_heap(image: &mut Image) {
    let (heap, stats) = (vm().heap.usage(), vm().heap.collector_stats());
    let young = PoolUsage {
        initial: heap.eden.initial + heap.survivor.initial,
        used: heap.eden.used + heap.survivor.used,
        committed: heap.eden.committed + heap.survivor.committed,
        max: vm().heap.settings().max_young,
    };
    image.space("generation.0", young);
    image.space("generation.0.space.0", heap.eden);
    // Survivors are regions, so as under HotSpot's G1 only the second of the two spaces is used.
    image.space("generation.0.space.1", PoolUsage::default());
    image.space("generation.0.space.2", heap.survivor);
    image.space("generation.1", heap.old);
    image.space("generation.1.space.0", heap.old);
    image.space("metaspace", Pool::Metaspace.usage_in(&heap));
    let (target, oldest) = (vm().heap.survivor_target(), vm().heap.settings().max_tenuring_threshold);
    image.number("sun.gc.policy.tenuringThreshold", Unit::Plain, target.threshold.into());
    image.number("sun.gc.policy.maxTenuringThreshold", Unit::Plain, oldest.into());
    image.number("sun.gc.policy.desiredSurvivorSize", Unit::Bytes, target.desired_bytes as u64);
    for (index, stats) in stats.iter().enumerate() {
        image.number(&format!("sun.gc.collector.{index}.invocations"), Unit::Events, stats.count);
        image.time(&format!("sun.gc.collector.{index}.time"), stats.time);
    }
    let last = stats.iter().filter_map(|stats| stats.last).max_by_key(|last| last.end);
    image.changing_text(
        "sun.gc.lastCause",
        last.map_or("No GC", |last| last.cause.name(vm().heap.settings().collector)),
    );
    image.text("sun.gc.cause", "No GC");
}
