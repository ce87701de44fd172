//! What `java` does: create the VM, answer a query or run the main class, and exit.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use roya_classfile::BasicType;
use roya_home::Home;
use roya_jdk::threads;
use roya_options::options;
use roya_runtime::{Class, ClassRef, Local, Release, Res, Thread, Value, known, release, strings, vm};

use crate::command_line::{CommandLine, MainKind, Query, Stream};
use crate::create::{create, prepare};
use crate::embedding;

const HELPER: &str = "sun/launcher/LauncherHelper";
const NO_VM: &str = "Error: Could not create the Java Virtual Machine.\n\
    Error: A fatal exception has occurred. Program will exit.";

/// The `roya` executable. It returns only if the VM cannot be started.
pub fn main() -> ExitCode {
    // By default glibc grows a thread's arena with one system call for each page. An embedder's settings are its own.
    // SAFETY: mallopt has no preconditions.
    unsafe {
        libc::mallopt(libc::M_TOP_PAD, 2 << 20);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 1 << 20);
    }
    let Err(message) = start();
    roya_log::errln!("{message}");
    ExitCode::FAILURE
}

fn start() -> Result<std::convert::Infallible, String> {
    let words: Vec<OsString> = std::env::args_os().collect();
    let (program, words) = words.split_first().ok_or("Error: the program has no name")?;
    let tool =
        Path::new(program).file_name().and_then(OsStr::to_str).and_then(|name| roya_home::java_words(name, words));
    let line = match tool {
        Some(words) => CommandLine::of_tool(words),
        None => CommandLine::with_environment(words.to_vec()),
    };
    let line = line.map_err(|error| format!("Error: {error}"))?;
    let home = prepare(&line.vm_options, false).map_err(|message| format!("{message}\n{NO_VM}"))?;
    embedding::CLAIMED.store(true, Ordering::Relaxed);
    // The first thread's stack has the size that the shell chose, not that of -Xss.
    let stack = Thread::os_stack_size(threads::default_stack_size());
    roya_threads::spawn(stack, move || run(&home, &line))
        .map_err(|error| format!("Error: cannot start a thread: {error}"))?;
    loop {
        std::thread::park();
    }
}

fn run(home: &Home, line: &CommandLine) {
    let t = create(home).unwrap_or_else(|message| roya_runtime::fail_to_start(message));
    let status = t.scope(|| perform(t, home, line)).unwrap_or(1);
    // SAFETY: `main` has returned, and `t` is replaced below.
    unsafe { threads::end(t) };
    let t = Thread::attach().expect("the main thread's id is free");
    if t.scope(|| threads::adopt(t, None, Some("DestroyJavaVM"), false)).is_ok() {
        roya_jdk::destroy(t);
    }
    roya_jdk::halt(status)
}

/// Returns the exit status.
fn perform(t: &Thread, home: &Home, line: &CommandLine) -> Res<i32> {
    let on = |stream| Value::from(stream == Stream::Err);
    let print_version =
        |stream| t.invoke_static(t.boot_class("java/lang/VersionProps")?, "print", "(Z)V", &[on(stream)]);
    let print_help = |stream| {
        helper(t, "initHelpMessage", "(Ljava/lang/String;)V", &[strings::new(t, "roya")?.into()])?;
        helper(t, "printHelpMessage", "(Z)V", &[on(stream)])
    };
    if let Some(option) = &line.show_settings {
        let heap = vm().heap.settings();
        let [initial, most, stack] = [heap.initial_heap, heap.max_heap, options().threads.thread_stack_size << 10]
            .map(|n| Value::Long(n as i64));
        helper(
            t,
            "showSettings",
            "(ZLjava/lang/String;JJJ)V",
            &[true.into(), strings::new(t, option)?.into(), initial, most, stack],
        )?;
    }
    if line.show_module_resolution {
        helper(t, "showResolvedModules", "()V", &[])?;
    }
    if let Some(stream) = line.show_version {
        print_version(stream)?;
    }
    match (&line.query, &line.main) {
        (Some(Query::Version(stream)), _) => _ = print_version(*stream)?,
        (Some(Query::FullVersion(Stream::Out)), _) => roya_log::outln!("openjdk {}", home.version),
        (Some(Query::FullVersion(Stream::Err)), _) => roya_log::errln!("openjdk full version \"{}\"", home.version),
        (Some(Query::Help(stream)), _) => _ = print_help(*stream)?,
        (Some(Query::ExtraHelp(stream)), _) => {
            helper(t, "printXUsageMessage", "(Z)V", &[on(*stream)])?;
            roya_log::write_now(*stream == Stream::Err, format_args!("{}", roya_options::help()));
        }
        (Some(Query::ListModules), _) => _ = helper(t, "listModules", "()V", &[])?,
        (Some(Query::DescribeModule(name)), _) => {
            _ = helper(t, "describeModule", "(Ljava/lang/String;)V", &[strings::new(t, name)?.into()])?
        }
        // Booting has done it.
        (Some(Query::ValidateModules), _) => {}
        (None, Some((kind, name))) => run_main(t, *kind, name, line)?,
        (None, None) => return print_help(Stream::Err).map(|_| 1),
    }
    Ok(0)
}

fn helper(t: &Thread, name: &str, descriptor: &str, arguments: &[Value]) -> Res<Value> {
    t.invoke_static(t.boot_class(HELPER)?, name, descriptor, arguments)
}

/// Decodes a word in the platform's encoding.
fn platform_string(t: &Thread, word: &OsStr) -> Res<Option<Local>> {
    if word.is_ascii() {
        return strings::from_mutf8(t, word.as_bytes()).map(Some);
    }
    let bytes = t.new_array_from(BasicType::Byte, word.as_bytes())?;
    Ok(helper(t, "makePlatformString", "(Z[B)Ljava/lang/String;", &[true.into(), bytes.into()])?.obj())
}

fn run_main(t: &Thread, kind: MainKind, name: &OsStr, line: &CommandLine) -> Res<()> {
    let arguments = [true.into(), (kind as i32).into(), platform_string(t, name)?.into()];
    let class = helper(t, "checkAndLoadMain", "(ZILjava/lang/String;)Ljava/lang/Class;", &arguments)?;
    let class = Class::of_mirror(t.non_null(class.obj())?);
    if !line.dry_run {
        let arguments = t.collect_array(known().string, &line.arguments, |word| platform_string(t, word))?;
        call_main(t, class, arguments)?;
    }
    Ok(())
}

/// From JDK 21, `main` may be an instance method and may have no parameter. The helper has chosen one.
fn call_main(t: &Thread, class: ClassRef, words: Local) -> Res<()> {
    let (is_static, takes_words) = match release() {
        Release::Jdk17 => (true, true),
        Release::Jdk21 => {
            helper(t, "getMainType", "()I", &[]).map(|kind| (kind.int() & 1 == 0, kind.int() & 2 == 0))?
        }
        Release::Jdk25 => {
            let helper = t.boot_class(HELPER)?;
            let flag = |name| helper.field_named(name).is_some_and(|field| t.read_field(helper.mirror(), field).bool());
            (flag("isStaticMain"), !flag("noArgMain"))
        }
    };
    let (descriptor, words) =
        if takes_words { ("([Ljava/lang/String;)V", &[words.into()][..]) } else { ("()V", &[][..]) };
    if is_static {
        t.invoke_static(class, "main", descriptor, words).map(drop)
    } else {
        t.invoke("main", descriptor, &[&[t.construct(class, "()V", &[])?.into()], words].concat()).map(drop)
    }
}
