//! What containers do to a process: quotas, missing users and directories, and refused system calls.

use std::os::unix::process::CommandExt;
use std::process::Command;

use libtest_mimic::Trial;

use crate::collectors::churn;
use crate::java::classes;
use crate::run::{Outcome, Run, vm};

pub fn trials() -> Vec<Trial> {
    let no_namespaces =
        !contained("--map-root-user", "true").arg("-version").output().is_ok_and(|run| run.status.success());
    let in_namespaces = crate::trials![
        a_control_group_sizes_the_heap_and_the_pools,
        process_1_ends_in_order,
        a_user_needs_no_name,
        the_temporary_directory_may_be_read_only,
    ];
    let mut trials = crate::trials![the_processor_count_can_be_given, membarrier_may_be_refused];
    trials.extend(in_namespaces.into_iter().map(|trial| trial.with_ignored_flag(no_namespaces)));
    trials
}

/// The VM as process 1 of new namespaces, once a shell command has prepared them.
fn contained(user: &str, preparation: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--user", user, "--pid", "--kill-child", "--mount-proc", "sh", "-c"]);
    command.arg(format!("{preparation} && exec \"$0\" \"$@\"")).arg(vm().get_program());
    command
}

fn a_control_group_sizes_the_heap_and_the_pools() -> Outcome {
    // The files of both versions, wherever the kernel says that the process's groups are.
    let tree = r"mounts=$(grep -E ' cgroup2? ' /proc/mounts | cut -d' ' -f2) && mount -t tmpfs none /sys/fs/cgroup &&
        for mount in $mounts; do for group in $(cut -d: -f3 /proc/self/cgroup); do
            mkdir -p $mount$group && cd $mount$group && echo 536870912 | tee memory.max > memory.limit_in_bytes
            echo 50000 100000 > cpu.max; echo 50000 > cpu.cfs_quota_us; echo 100000 > cpu.cfs_period_us
        done; done";
    Run::of(churn(&mut contained("--map-root-user", tree), "-XX:+UseG1GC -Xlog:gc+init")?)?
        .expect(0, &["Parallel Workers: 1", "processors 1, heap 336 MB"])?;
    let ignoring =
        Run::of(churn(&mut contained("--map-root-user", tree), "-XX:-UseContainerSupport")?)?.expect(0, &["heap"])?;
    if ignoring.output.contains("heap 336 MB") { Err(ignoring.failure("it heeded the limit")) } else { Ok(()) }
}

fn process_1_ends_in_order() -> Outcome {
    let mut command = contained("--map-root-user", "test $$ = 1");
    Run::of(command.arg("-cp").arg(classes()?).arg("Signals"))?.expect(143, &["the hook runs"]).map(drop)
}

fn a_user_needs_no_name() -> Outcome {
    let mut command = contained("--map-user=54321", "unset HOME USER XDG_CACHE_HOME");
    Run::of(churn(&mut command, "-XshowSettings:properties")?)?.expect(0, &["user.name = ?", "processors"]).map(drop)
}

fn the_temporary_directory_may_be_read_only() -> Outcome {
    let read_only = "mount --rbind /tmp /tmp && mount -o remount,bind,ro /tmp && ! test -w /tmp";
    Run::of(churn(&mut contained("--map-root-user", read_only), "")?)?.expect(0, &["processors"]).map(drop)
}

fn the_processor_count_can_be_given() -> Outcome {
    let run = |count| Run::of(churn(&mut vm(), &format!("-XX:ActiveProcessorCount={count} -XX:MaxRAM=4g -Xlog:gc*"))?);
    run(1)?.expect(0, &["Using Serial", "processors 1,"])?;
    run(16)?.expect(0, &["Using G1", "Parallel Workers: 13", "Concurrent Workers: 4", "processors 16,"]).map(drop)
}

/// Makes `membarrier` fail from here on, as some sandboxes do.
fn refuse_membarrier() -> std::io::Result<()> {
    use libc::*;
    let step = |code: u32, skip_if_unequal, k| sock_filter { code: code as u16, jt: 0, jf: skip_if_unequal, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, 1, SYS_membarrier as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | EPERM as u32),
        step(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
    ];
    let program = sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    // SAFETY: the kernel copies the program, and the other calls take no pointer.
    let refused = unsafe {
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0
            && syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) < 0
    };
    if refused { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

fn membarrier_may_be_refused() -> Outcome {
    for class in ["PinnedBuffers", "BiasHandoff"] {
        let mut command = vm();
        // SAFETY: the function only makes system calls.
        unsafe { command.pre_exec(refuse_membarrier) };
        Run::of(command.args(["-Xmx64m", "-cp"]).arg(classes()?).arg(class))?.expect(0, &[])?;
    }
    Ok(())
}
