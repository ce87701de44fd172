//! What JNI needs from the System V x86-64 calling convention: variadic functions, and calls of any signature.

use std::arch::naked_asm;

use smallvec::SmallVec;

const INTEGER_REGISTERS: usize = 6;
const FLOAT_REGISTERS: usize = 8;

/// C's `va_list`, which functions receive by address.
#[repr(C)]
pub struct VaList {
    integer_offset: u32,
    float_offset: u32,
    stack: *const u64,
    registers: *const u8,
}

impl VaList {
    /// The bits of the next integer or pointer, or of the next `double`.
    ///
    /// # Safety
    /// The caller of the variadic function must have passed such an argument.
    pub unsafe fn next(&mut self, is_float: bool) -> u64 {
        const INTEGER_END: u32 = 8 * INTEGER_REGISTERS as u32;
        const FLOAT_END: u32 = INTEGER_END + 16 * FLOAT_REGISTERS as u32;
        let (offset, end, step) =
            if is_float { (&mut self.float_offset, FLOAT_END, 16) } else { (&mut self.integer_offset, INTEGER_END, 8) };
        let place = if *offset < end {
            *offset += step;
            self.registers.wrapping_add((*offset - step) as usize).cast()
        } else {
            self.stack = self.stack.wrapping_add(1);
            self.stack.wrapping_sub(1)
        };
        // SAFETY: this is where the convention puts the argument.
        unsafe { place.read() }
    }
}

/// The body of a naked variadic function, which stable Rust cannot define otherwise. It passes its `$fixed`
/// integer arguments on to `$target`, followed by a `&mut VaList` in the register `$list`.
macro_rules! variadic_body {
    (2, $target:path) => { $crate::x64::variadic_body!(2, "rdx", $target) };
    (3, $target:path) => { $crate::x64::variadic_body!(3, "rcx", $target) };
    (4, $target:path) => { $crate::x64::variadic_body!(4, "r8", $target) };
    ($fixed:literal, $list:literal, $target:path) => {
        std::arch::naked_asm!(
            "push rbp; mov rbp, rsp; sub rsp, 208",
            "mov [rsp+16], rdx; mov [rsp+24], rcx; mov [rsp+32], r8; mov [rsp+40], r9",
            ".irp n,0,1,2,3,4,5,6,7; movaps [rsp+48+16*\\n], xmm\\n; .endr",
            "mov dword ptr [rsp+176], {integer_offset}; mov dword ptr [rsp+180], 48",
            "lea rax, [rbp+16]; mov [rsp+184], rax; mov [rsp+192], rsp",
            concat!("lea ", $list, ", [rsp+176]"),
            "call {target}; leave; ret",
            integer_offset = const 8 * $fixed,
            target = sym $target,
        )
    };
}
pub(crate) use variadic_body;

/// The arguments of a C call, sorted into registers and stack.
#[derive(Default)]
pub struct CCall {
    integers: [u64; INTEGER_REGISTERS],
    floats: [u64; FLOAT_REGISTERS],
    integer_count: usize,
    float_count: usize,
    stack: SmallVec<[u64; 8]>,
}

/// Both result registers of a C function.
#[repr(C)]
pub struct Results(u64, f64);

impl Results {
    /// A result of any type: the caller reads the register, and as much of it, as it expects.
    pub const fn both(bits: u64) -> Results {
        Results(bits, f64::from_bits(bits))
    }
}

impl CCall {
    #[inline]
    pub fn push(&mut self, bits: u64, is_float: bool) {
        let (registers, count) = match is_float {
            true => (&mut self.floats[..], &mut self.float_count),
            false => (&mut self.integers[..], &mut self.integer_count),
        };
        match registers.get_mut(*count) {
            Some(register) => *register = bits,
            None => self.stack.push(bits),
        }
        *count += 1;
    }

    /// Makes the call and returns the bits of its result.
    ///
    /// # Safety
    /// `function` must be a C function that takes these arguments.
    #[inline]
    pub unsafe fn invoke(&self, function: usize, returns_float: bool) -> u64 {
        // SAFETY: the caller vouches for the function, and the slices are whole.
        let results = unsafe { call(function, &self.integers, &self.floats, self.stack.as_ptr(), self.stack.len()) };
        if returns_float { results.1.to_bits() } else { results.0 }
    }
}

#[unsafe(naked)]
unsafe extern "C" fn call(
    function: usize,
    integers: &[u64; INTEGER_REGISTERS],
    floats: &[u64; FLOAT_REGISTERS],
    stack: *const u64,
    stack_words: usize,
) -> Results {
    naked_asm!(
        "push rbp; mov rbp, rsp; mov r11, rdi; mov r10, rsi",
        // An odd number of words needs one of padding.
        "test r8, r8; jz 3f; test r8b, 1; jz 2f; push rax",
        "2: push qword ptr [rcx+8*r8-8]; dec r8; jnz 2b",
        "3: .irp n,0,1,2,3,4,5,6,7; movsd xmm\\n, [rdx+8*\\n]; .endr",
        "mov rdi, [r10]; mov rsi, [r10+8]; mov rdx, [r10+16]; mov rcx, [r10+24]; mov r8, [r10+32]; mov r9, [r10+40]",
        "mov eax, 8; call r11; leave; ret",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds `count` arguments, weighted by position. Bit n of `floats` says whether argument n is a double.
    extern "C" fn weigh(count: u64, floats: u64, list: &mut VaList) -> f64 {
        let term = |n: u64| {
            let is_float = floats >> n & 1 != 0;
            // SAFETY: the test passes what it announces.
            let bits = unsafe { list.next(is_float) };
            (n + 1) as f64 * if is_float { f64::from_bits(bits) } else { bits as f64 }
        };
        (0..count).map(term).sum()
    }

    #[unsafe(naked)]
    extern "C" fn weigh_variadic() {
        variadic_body!(2, weigh)
    }

    #[test]
    fn any_mixture_of_arguments_survives_a_variadic_call() {
        let mut rng = fastrand::Rng::with_seed(1);
        for count in 0..40 {
            let (floats, mut call, mut expected) = (rng.u64(..), CCall::default(), 0.0);
            call.push(count, false);
            call.push(floats, false);
            for n in 0..count {
                let (value, is_float) = (rng.u64(..1000), floats >> n & 1 != 0);
                call.push(if is_float { (value as f64).to_bits() } else { value }, is_float);
                expected += ((n + 1) * value) as f64;
            }
            // SAFETY: the arguments are the ones announced.
            assert_eq!(f64::from_bits(unsafe { call.invoke(weigh_variadic as *const () as usize, true) }), expected);
        }
    }
}
