//! The system properties that are the VM's to supply.

use roya_gc::RefEncoding;
use roya_options::Mode;
use roya_runtime::vm;

pub const VM_NAME: &str = "roya 64-Bit Server VM";
pub const VM_VERSION: &str = env!("CARGO_PKG_VERSION");

/// Where distributions keep JNI libraries.
const SYSTEM_LIBRARY_PATH: &str = "/usr/java/packages/lib:/usr/lib/x86_64-linux-gnu/jni:/lib/x86_64-linux-gnu:\
    /usr/lib/x86_64-linux-gnu:/usr/lib/jni:/usr/lib64:/lib64:/lib:/usr/lib";

pub fn vm_info() -> &'static str {
    match roya_options::options().mode {
        Mode::Interpreted => "interpreted mode",
        Mode::Mixed => "mixed mode",
        Mode::Compiled => "compiled mode",
    }
}

/// Names and values. Of two with one name, the JDK takes the later.
pub fn all() -> Vec<(String, String)> {
    let (options, home) = (vm().options, vm().java_home.display());
    let user_library_path = std::env::var("LD_LIBRARY_PATH").map(|path| path + ":").unwrap_or_default();
    let direct_memory = options
        .runtime
        .max_direct_memory_size
        .map(|size| size as u64)
        .or_else(roya_runtime::heap::direct_memory_budget);
    // In HotSpot's words, for libraries that work out the sizes of objects.
    let compression = match vm().heap.encoding() {
        RefEncoding::Narrow { shift: 0 } => Some("32-bit"),
        RefEncoding::Narrow { .. } => Some("Zero based"),
        RefEncoding::Wide => None,
    };
    let defaults = [
        ("java.home", Some(home.to_string())),
        ("sun.boot.library.path", Some(format!("{home}/lib"))),
        ("java.library.path", Some(user_library_path + SYSTEM_LIBRARY_PATH)),
        ("java.class.path", Some(std::env::var("CLASSPATH").unwrap_or_default())),
        ("java.vm.info", Some(vm_info().into())),
        ("sun.management.compiler", (options.mode != Mode::Interpreted).then(|| "roya tiered compiler".into())),
        ("java.vm.compressedOopsMode", compression.map(String::from)),
        ("sun.nio.MaxDirectMemorySize", direct_memory.map(|size| size.to_string())),
        ("java.lang.Integer.IntegerCache.high", options.runtime.auto_box_cache_max.map(|high| high.to_string())),
        ("jdk.boot.class.path.append", Some(options.boot_class_path.join(":")).filter(|path| !path.is_empty())),
    ];
    let fixed = [
        ("java.vm.name", VM_NAME),
        ("java.vm.version", VM_VERSION),
        ("java.vm.vendor", "The roya project"),
        ("java.vm.specification.name", "Java Virtual Machine Specification"),
        ("java.vm.specification.vendor", "Oracle Corporation"),
        ("java.vm.specification.version", &vm().release.number().to_string()),
        ("jdk.debug", "release"),
    ];
    let defaults = defaults.into_iter().filter_map(|(name, value)| Some((name.into(), value?)));
    defaults
        .chain(options.properties.iter().cloned())
        .chain(fixed.map(|(name, value)| (name.into(), value.into())))
        .collect()
}
