//! Thread dumps in HotSpot's format, which analysis tools parse.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use hashbrown::HashMap;
use roya_jdk::{VM_NAME, VM_VERSION, vm_info};
use roya_runtime::class::text;
use roya_runtime::frames::Activation;
use roya_runtime::{Class, Local, Status, Thread, known};

use super::{Detail, Snapshot, Stack, Wait, cycles, id_of, name_of, take};

/// With `synchronizers`, as `jstack -l` prints it.
pub fn dump(t: &Thread, synchronizers: bool) -> String {
    t.scope(|| {
        let mut cpu_times = HashMap::new();
        super::for_each(|thread| _ = cpu_times.insert(thread.control().os.tid(), thread.control().os.cpu_time()));
        let detail = Detail { frames: roya_runtime::frames::trace_depth(), monitors: true, synchronizers };
        Dump { threads: take(t, detail, None), cpu_times, synchronizers }.to_string()
    })
}

/// Such as `java.lang.Thread.run(java.base@17.0.15/Thread.java:840)`.
pub fn describe_frame(Activation { method, bci }: Activation) -> String {
    let class = method.holder();
    let version = class.module.details.get().and_then(|details| details.version.as_ref());
    let version = version.map_or(String::new(), |version| format!("@{version}"));
    let module = class.module.name.as_ref().map_or(String::new(), |name| format!("{name}{version}/"));
    let file = class.attributes().and_then(|attributes| attributes.source_file()).map(text);
    let place = match (file, method.code().and_then(|code| code.line_number(bci))) {
        _ if method.is_native() => "Native Method".into(),
        (Some(file), Some(line)) => format!("{file}:{line}"),
        (Some(file), None) => file.into(),
        (None, _) => "Unknown Source".into(),
    };
    format!("{class}.{}({module}{place})", text(method.name()))
}

struct Dump {
    threads: Vec<Snapshot>,
    cpu_times: HashMap<i32, Duration>,
    synchronizers: bool,
}

impl Display for Dump {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "{}\nFull thread dump {VM_NAME} ({VM_VERSION} {}):\n", roya_log::local_time(c"%F %T"), vm_info())?;
        for thread in &self.threads {
            self.write_thread(f, thread)?;
            roya_threads::poll();
        }
        self.write_deadlocks(f)
    }
}

impl Dump {
    fn write_thread(&self, f: &mut Formatter, thread: &Snapshot) -> fmt::Result {
        let Snapshot { object, id, address, os_id, .. } = *thread;
        let (activity, state) = describe_status(thread.status);
        let fields = roya_runtime::PlatformThread::of(object);
        let daemon = if fields.is_some_and(|fields| fields.is_daemon()) { " daemon" } else { "" };
        let cpu = self.cpu_times.get(&os_id).map_or(0.0, |time| time.as_secs_f64() * 1e3);
        write!(
            f,
            "\"{}\" #{id}{daemon} prio={} os_prio=0",
            name_of(object),
            fields.map_or(0, |fields| fields.priority())
        )?;
        writeln!(f, " cpu={cpu:.2}ms tid={address:#018x} nid={os_id:#x} {activity}  [{:#018x}]", 0)?;
        writeln!(f, "   java.lang.Thread.State: {state}")?;
        write_stack(f, thread)?;
        if self.synchronizers {
            writeln!(f, "\n   Locked ownable synchronizers:")?;
            if thread.synchronizers.is_empty() {
                writeln!(f, "\t- None")?;
            }
            thread.synchronizers.iter().try_for_each(|&held| writeln!(f, "\t- {}", describe_lock(held)))?;
        }
        writeln!(f)
    }

    fn write_deadlocks(&self, f: &mut Formatter) -> fmt::Result {
        let cycles = cycles(&self.threads, &[Wait::Enter, Wait::Park, Wait::Initialization]);
        for cycle in &cycles {
            writeln!(f, "\nFound one Java-level deadlock:\n=============================")?;
            for (thread, holder) in cycle.iter().zip(cycle.iter().cycle().skip(1)) {
                let Some(awaited) = thread.stack.awaited else { continue };
                let (address, class) = (awaited.object.raw().address(), awaited.object.class());
                writeln!(f, "\"{}\":", name_of(thread.object))?;
                match awaited.kind {
                    Wait::Park => writeln!(f, "  waiting for ownable synchronizer {address:#018x}, (a {class}),"),
                    Wait::Initialization => {
                        writeln!(f, "  waiting for the initialization of class {},", Class::of_mirror(awaited.object))
                    }
                    _ => writeln!(f, "  waiting to lock monitor {address:#018x} (object {address:#018x}, a {class}),"),
                }?;
                writeln!(f, "  which is held by \"{}\"\n", name_of(holder.object))?;
            }
            writeln!(f, "Java stack information for the threads listed above:\n{}", "=".repeat(51))?;
            for thread in cycle {
                writeln!(f, "\"{}\":", name_of(thread.object))?;
                write_stack(f, thread)?;
            }
        }
        match cycles.len() {
            0 => Ok(()),
            1 => writeln!(f, "\nFound 1 deadlock.\n"),
            count => writeln!(f, "\nFound {count} deadlocks.\n"),
        }
    }
}

fn write_stack(f: &mut Formatter, thread: &Snapshot) -> fmt::Result {
    let Some((mounted, stack)) = &thread.mounted else { return write_frames(f, &thread.stack, true) };
    writeln!(f, "   Carrying virtual thread #{}", id_of(*mounted))?;
    write_frames(f, &thread.stack, false)?;
    writeln!(f, "   Mounted virtual thread #{}", id_of(*mounted))?;
    write_frames(f, stack, true)
}

fn write_frames(f: &mut Formatter, thread: &Stack, is_top: bool) -> fmt::Result {
    let mut monitors = thread.monitors.iter().peekable();
    for (position, &frame) in thread.frames.iter().enumerate() {
        writeln!(f, "\tat {}", describe_frame(frame))?;
        if let Some(awaited) = thread.awaited.filter(|_| is_top && position == 0) {
            let lock = describe_lock(awaited.object);
            match awaited.kind {
                Wait::Enter if frame.method.name().starts_with(b"wait") => {
                    writeln!(f, "\t- waiting to re-lock in wait() {lock}")
                }
                Wait::Enter => writeln!(f, "\t- waiting to lock {lock}"),
                Wait::Notification => writeln!(f, "\t- waiting on {lock}"),
                Wait::Park => writeln!(f, "\t- parking to wait for  {lock}"),
                Wait::Initialization => {
                    let (class, owner) =
                        (Class::of_mirror(awaited.object), awaited.owner.map(name_of).unwrap_or_default());
                    writeln!(f, "\t- waiting on the Class initialization monitor for {class}, held by \"{owner}\"")
                }
            }?;
        }
        while let Some(&(_, held)) = monitors.next_if(|(holder, _)| *holder == position) {
            writeln!(f, "\t- locked {}", describe_lock(held))?;
        }
    }
    Ok(())
}

fn describe_lock(object: Local) -> String {
    let (address, class) = (object.raw().address(), object.class());
    let mirrored = if class == known().class { format!(" for {}", Class::of_mirror(object)) } else { String::new() };
    format!("<{address:#018x}> (a {class}{mirrored})")
}

fn describe_status(status: i32) -> (&'static str, &'static str) {
    let descriptions = [
        (Status::Sleeping, "waiting on condition", "TIMED_WAITING (sleeping)"),
        (Status::Waiting, "in Object.wait()", "WAITING (on object monitor)"),
        (Status::TimedWaiting, "in Object.wait()", "TIMED_WAITING (on object monitor)"),
        (Status::Parked, "waiting on condition", "WAITING (parking)"),
        (Status::TimedParked, "waiting on condition", "TIMED_WAITING (parking)"),
        (Status::Blocked, "waiting for monitor entry", "BLOCKED (on object monitor)"),
    ];
    let found = descriptions.into_iter().find(|(known, ..)| *known as i32 == status);
    found.map_or(("runnable", "RUNNABLE"), |(_, activity, state)| (activity, state))
}
