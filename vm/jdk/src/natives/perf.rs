//! `jdk.internal.perf.Perf`: the JDK's own counters, which stay in private memory, and reading those of other VMs.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;

use roya_abi::NativeEntry;
use roya_runtime::exceptions::ILLEGAL_ARGUMENT;
use roya_runtime::{Local, Res, Thread, native};

fn counter(t: &Thread, bytes: Vec<u8>) -> Res<Local> {
    let bytes = bytes.leak();
    roya_jni::new_direct_buffer(t, bytes.as_mut_ptr().cast(), bytes.len() as i64)
}

/// Maps, for reading, the file in which a process of any user publishes its counters.
fn map_counters(process: i32) -> Option<(*mut libc::c_void, usize)> {
    let directories = std::fs::read_dir("/tmp")
        .ok()?
        .flatten()
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"hsperfdata_"));
    let open = |path| File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path).ok();
    let file = directories.map(|directory| directory.path().join(process.to_string())).find_map(open)?;
    let size = file.metadata().ok()?.len() as usize;
    // SAFETY: the kernel chooses where the mapping goes.
    let address =
        unsafe { libc::mmap(std::ptr::null_mut(), size, libc::PROT_READ, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    (address != libc::MAP_FAILED).then_some((address, size))
}

pub(super) fn find(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "createLong" => native(|t, args| counter(t, args.long(4).to_ne_bytes().into())),
        "createByteArray" => native(|t, args| {
            let mut bytes = args.non_null(t, 4)?.to_vec::<u8>();
            bytes.resize(t.array_length(args.int(5))? + 1, 0);
            counter(t, bytes)
        }),
        "highResCounter" => native(|_, _| Ok(roya_log::uptime().as_nanos() as i64)),
        "highResFrequency" => native(|_, _| Ok(1_000_000_000i64)),
        "attach" | "attach0" => native(|t, args| {
            let given = args.int(roya_runtime::release().pick([2, 1, 1]));
            let process = if given == 0 { std::process::id() as i32 } else { given };
            let (address, size) =
                map_counters(process).ok_or_else(|| t.throw(ILLEGAL_ARGUMENT, "Process not found"))?;
            roya_jni::new_direct_buffer(t, address, size as i64)
        }),
        "detach" => native(|t, args| {
            if let Some((address, size)) = roya_jni::direct_buffer_extent(t, args.obj(1))? {
                // SAFETY: `Perf` detaches a buffer from `attach`, once it is unreachable.
                unsafe { libc::munmap(address as _, size as usize) };
            }
            Ok(())
        }),
        _ => return None,
    })
}
