//! From nothing to a VM that can run a program.

use roya_cache::BootLayer;
use roya_home::Home;
use roya_jni::{Host, Library};
use roya_log::log;
use roya_runtime::{
    Compiler, Hooks, Local, Release, Res, Thread, Value, Vm, exceptions, fail_to_start, known, release, strings, vm,
};

use crate::services::{SERVICES, services};
use crate::{Services, crash, faults, invocation, natives, shutdown, signals, suspension, threads};

type Step = fn(&Thread) -> Res<()>;

const STEPS: [(&str, Step); 10] = [
    ("Initialize the first classes", initialize_first_classes),
    ("Create the main thread", create_main_thread),
    ("Start reference processing", start_reference_processing),
    ("Prepare reflection", roya_reflect::supply_accessors),
    ("Initialize the system", initialize_system),
    ("Start the signal thread", signals::start),
    ("Initialize method handles", initialize_method_handles),
    ("Initialize the module system", initialize_modules),
    ("Create the system class loader", |t| call_system(t, "initPhase3", "()V", &[]).map(drop)),
    ("Start services", |t| services().started(t)),
];

/// Creates the VM under the installed options, with the calling thread as its main thread, which is left running.
/// A failure after the heap has been reserved ends the process.
pub fn boot(
    home: &Home,
    compiler: Option<&'static dyn Compiler>,
    tools: &'static dyn Services,
) -> Result<&'static Thread, String> {
    SERVICES.get_or_init(|| tools);
    crash::report_panics();
    faults::install();
    raise_file_limit();
    let java_library = Library::open(&home.path.join("lib/libjava.so"))?;
    let hooks = Hooks {
        jni_functions: roya_jni::initialize(Host {
            builtins: natives::find,
            java_library,
            java_vm: invocation::java_vm(),
        }),
        bind_native: roya_jni::bind_native,
        link_call_site: roya_bootstraps::link,
        out_of_memory: shutdown::out_of_memory,
        attend: |t| {
            services().attend(t);
            suspension::wait_while_suspended(t);
        },
        substitute: crate::substitutes::find,
    };
    roya_cache::reuse_classes();
    let t = timed("Create the VM", || Vm::create(home, hooks, compiler))?;
    tools.created(t)?;
    for (name, step) in STEPS {
        t.scope(|| timed(name, || step(t)).unwrap_or_else(|thrown| fail_to_start(describe(t, t.catch(thrown)))));
    }
    Ok(t)
}

fn timed<R>(name: &str, work: impl FnOnce() -> R) -> R {
    let start = roya_log::uptime();
    let result = work();
    log!(Info, [Startuptime], "{name}, {:.7} secs", (roya_log::uptime() - start).as_secs_f64());
    result
}

/// Servers count on the VM to allow as many open files as it may.
fn raise_file_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for both calls.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// An exception and its causes, without running Java code.
fn describe(t: &Thread, exception: Local) -> String {
    let cause = |&link: &Local| link.get_ref(t, known().fields.throwable_cause).filter(|cause| !cause.is(link));
    let line = |link: Local| format!("{}: {}", link.class(), t.exception_message(link).unwrap_or_default());
    std::iter::successors(Some(exception), cause).take(8).map(line).collect::<Vec<_>>().join("\nCaused by: ")
}

fn initialize(t: &Thread, names: &[&str]) -> Res<()> {
    names.iter().try_for_each(|name| t.boot_class(name)?.initialize(t))
}

/// Initialises a class and then overwrites static fields of it.
fn inject(t: &Thread, class: &str, values: &[(&str, Value)]) -> Res<()> {
    let class = t.boot_class(class)?;
    class.initialize(t)?;
    for &(name, value) in values {
        let field = class.field_named(name).ok_or_else(|| t.throw(exceptions::NO_SUCH_FIELD_ERROR, name))?;
        t.write_field(class.mirror(), field, value);
    }
    Ok(())
}

fn call_system(t: &Thread, name: &str, descriptor: &str, arguments: &[Value]) -> Res<Value> {
    t.invoke_static(t.boot_class("java/lang/System")?, name, descriptor, arguments)
}

fn initialize_first_classes(t: &Thread) -> Res<()> {
    inject(t, "java/lang/String", &[("COMPACT_STRINGS", vm().options.runtime.compact_strings.into())])?;
    initialize(t, &["java/lang/System", "java/lang/Class"])?;
    // SAFETY: sysconf has no preconditions.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as i32;
    let constants = [("ADDRESS_SIZE0", 8.into()), ("PAGE_SIZE", page_size.into()), ("UNALIGNED_ACCESS", true.into())];
    inject(t, "jdk/internal/misc/UnsafeConstants", &constants)
}

fn create_main_thread(t: &Thread) -> Res<()> {
    let class = t.boot_class("java/lang/ThreadGroup")?;
    let system = t.construct(class, "()V", &[])?;
    let arguments = [Value::NULL, system.into(), strings::new(t, "main")?.into()];
    let main = if release() >= Release::Jdk25 {
        t.construct(class, "(Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &arguments[1..])?
    } else {
        t.construct(class, "(Ljava/lang/Void;Ljava/lang/ThreadGroup;Ljava/lang/String;)V", &arguments)?
    };
    threads::set_groups(system, main);
    threads::adopt(t, None, Some("main"), false)?;
    vm().allow_exceptions();
    Ok(())
}

/// In JDK 17, initialising `Finalizer` starts its thread and the Reference Handler. Later it is left to `initPhase1`.
fn start_reference_processing(t: &Thread) -> Res<()> {
    initialize(t, &["java/lang/Module", "java/lang/reflect/Method", "java/lang/ref/Finalizer"])
}

fn initialize_system(t: &Thread) -> Res<()> {
    call_system(t, "initPhase1", "()V", &[])?;
    exceptions::prepare_errors(t).and_then(|()| faults::prepare_error(t))
}

/// These must be initialised in this order by one thread, or two threads could deadlock over them.
fn initialize_method_handles(t: &Thread) -> Res<()> {
    initialize(
        t,
        &["java/lang/invoke/MethodHandle", "java/lang/invoke/MemberName", "java/lang/invoke/MethodHandleNatives"],
    )
}

fn initialize_modules(t: &Thread) -> Res<()> {
    let mut cache = BootLayer::open(t)?;
    if let Some(entry) = &cache
        && entry.restore(t)?
    {
        cache = None;
    }
    roya_cache::begin_application();
    let show_trace = roya_log::enabled!(Debug, [Init]);
    if call_system(t, "initPhase2", "(ZZ)I", &[false.into(), show_trace.into()])?.int() != 0 {
        // It has printed the reason.
        shutdown::halt(1);
    }
    if let Some(entry) = cache {
        offer_boot_layer(t)?;
        entry.save(t);
    }
    Ok(())
}

/// JDK 25 leaves its layer where the cache looks only if HotSpot is writing an archive.
fn offer_boot_layer(t: &Thread) -> Res<()> {
    if release() >= Release::Jdk25 {
        let layer =
            t.invoke_static(t.boot_class("java/lang/ModuleLayer")?, "boot", "()Ljava/lang/ModuleLayer;", &[])?;
        let archive = t.boot_class("jdk/internal/module/ArchivedBootLayer")?;
        t.invoke_static(archive, "archive", "(Ljava/lang/ModuleLayer;)V", &[layer])?;
    }
    Ok(())
}
