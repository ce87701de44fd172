//! `jdk.internal.perf.Perf` for a VM that publishes no counters: they live in private memory.

use roya_abi::NativeEntry;
use roya_runtime::exceptions::ILLEGAL_ARGUMENT;
use roya_runtime::{Local, Res, Thread, native};

fn counter(t: &Thread, bytes: Vec<u8>) -> Res<Local> {
    let bytes = bytes.leak();
    roya_jni::new_direct_buffer(t, bytes.as_mut_ptr().cast(), bytes.len() as i64)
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
        "attach" | "detach" => native(|t, _| -> Res<()> { Err(t.throw(ILLEGAL_ARGUMENT, "counters are not shared")) }),
        _ => return None,
    })
}
