//! The natives of `Unsafe` that read and write memory. Slot 1 is the base object, or null for an absolute address,
//! and slot 2 the offset. Java code vouches for every address.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use roya_abi::NativeEntry;
use roya_gc::{Obj, Primitive};
use roya_runtime::{Args, Local, Res, Thread, Value, native, vm};

use crate::faults::check_access;

/// Longer fills and copies let safepoints in between pieces of this many bytes.
const PIECE: usize = 256 << 10;

/// The address that the base in `slot` and the offset after it name, good until the next safepoint.
#[inline]
fn address(args: Args, slot: usize) -> usize {
    args.bits(slot).wrapping_add(args.bits(slot + 1)) as usize
}

/// A type of which `Unsafe` moves the bits.
trait Bits: Primitive + Into<Value> + PartialEq + 'static {
    const SLOTS: usize = size_of::<Self>().div_ceil(4);

    fn of(bits: u64) -> Self;
}

macro_rules! bits {
    ($($type:ty),+) => {$(
        impl Bits for $type {
            fn of(bits: u64) -> Self {
                bits as Self
            }
        }
    )+};
}

bits!(i8, u16, i16, i32, i64);

fn get<T: Bits>(t: &Thread, args: Args) -> Res<T> {
    // SAFETY: Java code vouches for the address. On x86-64 any load is an acquire, whatever its alignment.
    let value = unsafe { load(address(args, 1)) };
    check_access(t).map(|()| value)
}

/// One load of a value that need not be aligned.
unsafe fn load<T: Bits>(address: usize) -> T {
    // SAFETY: the caller vouches for the address.
    unsafe {
        if address.is_multiple_of(size_of::<T>()) {
            // It may be a volatile load.
            T::load(address, SeqCst)
        } else {
            (address as *const T).read_unaligned()
        }
    }
}

fn put<T: Bits, const VOLATILE: bool>(t: &Thread, args: Args) -> Res<()> {
    // SAFETY: Java code vouches for the address.
    unsafe { (address(args, 1) as *mut T).write_unaligned(T::of(args.bits(4))) };
    if VOLATILE {
        // A later volatile load must not pass the store.
        fence(SeqCst);
    }
    check_access(t)
}

fn exchange<T: Bits>(_: &Thread, args: Args) -> Res<T> {
    // SAFETY: Java code vouches for the address, which atomic accesses must align.
    Ok(unsafe { T::compare_exchange(address(args, 1), T::of(args.bits(4)), T::of(args.bits(4 + T::SLOTS))) })
}

fn primitive<T: Bits>(operation: &str, is_volatile: bool) -> NativeEntry {
    match (operation, is_volatile) {
        ("get", _) => native(get::<T>),
        ("put", false) => native(put::<T, false>),
        ("put", true) => native(put::<T, true>),
        ("compareAndExchange", _) => native(exchange::<T>),
        _ => native(|t, args| Ok(exchange::<T>(t, args)? == T::of(args.bits(4)))),
    }
}

fn field(t: &Thread, args: Args) -> Res<(Obj, usize)> {
    Ok((args.non_null(t, 1)?.raw(), args.long(2) as usize))
}

fn exchange_reference(t: &Thread, args: Args) -> Res<Option<Obj>> {
    let (object, offset) = field(t, args)?;
    Ok(vm().heap.compare_exchange(
        &t.block.mutator,
        object,
        offset,
        args.obj(4).map(Local::raw),
        args.obj(5).map(Local::raw),
    ))
}

fn reference(operation: &str, is_volatile: bool) -> NativeEntry {
    match (operation, is_volatile) {
        // The field may be a referent.
        ("get", _) => native(|t, args| {
            let (object, offset) = field(t, args)?;
            Ok(vm().heap.load_weak(&t.block.mutator, object, offset).map(|found| t.local(found)))
        }),
        ("put", false) => native(|t, args| {
            field(t, args)
                .map(|(object, offset)| vm().heap.store(&t.block.mutator, object, offset, args.obj(4).map(Local::raw)))
        }),
        ("put", true) => native(|t, args| {
            field(t, args).map(|(object, offset)| {
                vm().heap.store_volatile(&t.block.mutator, object, offset, args.obj(4).map(Local::raw))
            })
        }),
        ("compareAndExchange", _) => native(|t, args| Ok(exchange_reference(t, args)?.map(|found| t.local(found)))),
        _ => native(|t, args| Ok(exchange_reference(t, args)? == args.obj(4).map(Local::raw))),
    }
}

/// Calls `work` with the offset and length of each piece of `size` bytes.
fn in_pieces(t: &Thread, size: usize, is_backward: bool, work: impl Fn(usize, usize)) -> Res<()> {
    super::array_copy::in_pieces(t, size, PIECE, is_backward, |start, length| {
        work(start, length);
        check_access(t)
    })
}

/// `copyMemory0`, reversing each element of `width` bytes.
fn copy(t: &Thread, args: Args, width: usize) -> Res<()> {
    in_pieces(t, args.long(7) as usize, address(args, 1) < address(args, 4), |start, length| {
        let [from, to] = [1, 4].map(|base| address(args, base) + start);
        // SAFETY: Java code vouches for both ranges, and has checked the width.
        unsafe {
            match width {
                1 => roya_memory::copy(from, to, length),
                _ => roya_memory::copy_swapped(from, to, length, width),
            }
        }
    })
}

pub(super) fn find(name: &str) -> Option<NativeEntry> {
    Some(match name {
        "setMemory0" => native(|t, args| {
            in_pieces(t, args.long(4) as usize, false, |start, length| {
                // SAFETY: Java code vouches for the range.
                unsafe {
                    roya_memory::fill(address(args, 1) + start, length, u64::from_ne_bytes([args.int(6) as u8; 8]))
                }
            })
        }),
        "copyMemory0" => native(|t, args| copy(t, args, 1)),
        "copySwapMemory0" => native(|t, args| copy(t, args, args.long(9) as usize)),
        "loadFence" | "storeFence" | "fullFence" => native(|_, _| {
            fence(SeqCst);
            Ok(())
        }),
        "getBoolean" | "getBooleanVolatile" => native(|t, args| Ok(get::<i8>(t, args)? != 0)),
        _ => {
            let operation = ["get", "put", "compareAndSet", "compareAndExchange"]
                .into_iter()
                .find(|verb| name.starts_with(verb))?;
            let is_volatile = name.ends_with("Volatile");
            match name[operation.len()..].trim_end_matches("Volatile") {
                "Boolean" | "Byte" => primitive::<i8>(operation, is_volatile),
                "Char" => primitive::<u16>(operation, is_volatile),
                "Short" => primitive::<i16>(operation, is_volatile),
                "Int" | "Float" => primitive::<i32>(operation, is_volatile),
                "Long" | "Double" => primitive::<i64>(operation, is_volatile),
                "Reference" => reference(operation, is_volatile),
                _ => return None,
            }
        }
    })
}
