//! What JNI needs from the System V x86-64 calling convention: variadic functions, and calls of any signature.

use std::arch::naked_asm;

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

/// How many of a call's words travel in registers: first the integer ones, then the float ones. The rest are stacked.
pub const REGISTER_WORDS: usize = INTEGER_REGISTERS + FLOAT_REGISTERS;

/// Gives each argument of a C call, in order, its place among the call's words.
#[derive(Default)]
pub struct Placement {
    integers: usize,
    floats: usize,
    stacked: usize,
}

impl Placement {
    pub fn next(&mut self, is_float: bool) -> usize {
        let (first, used) = match is_float {
            false if self.integers < INTEGER_REGISTERS => (0, &mut self.integers),
            true if self.floats < FLOAT_REGISTERS => (INTEGER_REGISTERS, &mut self.floats),
            _ => (REGISTER_WORDS, &mut self.stacked),
        };
        *used += 1;
        first + *used - 1
    }

    pub fn words(&self) -> usize {
        REGISTER_WORDS + self.stacked
    }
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

/// Calls a C function, and returns the bits of its result.
///
/// # Safety
/// `words` holds the function's arguments where a [`Placement`] put them.
#[inline]
pub unsafe fn call(function: usize, words: &[u64], returns_float: bool) -> u64 {
    // SAFETY: the caller vouches for the function, and there are at least `REGISTER_WORDS`.
    let results = unsafe { load_and_call(function, words.as_ptr(), words.len() - REGISTER_WORDS) };
    if returns_float { results.1.to_bits() } else { results.0 }
}

#[unsafe(naked)]
unsafe extern "C" fn load_and_call(function: usize, words: *const u64, stacked: usize) -> Results {
    naked_asm!(
        "push rbp; mov rbp, rsp; mov r11, rdi; mov r10, rsi",
        // An odd number of words needs one of padding.
        "test rdx, rdx; jz 3f; test dl, 1; jz 2f; push rax",
        "2: push qword ptr [r10+8*rdx+{last_register}]; dec rdx; jnz 2b",
        "3: .irp n,0,1,2,3,4,5,6,7; movsd xmm\\n, [r10+48+8*\\n]; .endr",
        "mov rdi, [r10]; mov rsi, [r10+8]; mov rdx, [r10+16]; mov rcx, [r10+24]; mov r8, [r10+32]; mov r9, [r10+40]",
        "mov eax, 8; call r11; leave; ret",
        last_register = const 8 * (REGISTER_WORDS - 1),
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
            let (floats, mut placement, mut words, mut expected) = (rng.u64(..), Placement::default(), [0; 64], 0.0);
            words[placement.next(false)] = count;
            words[placement.next(false)] = floats;
            for n in 0..count {
                let (value, is_float) = (rng.u64(..1000), floats >> n & 1 != 0);
                words[placement.next(is_float)] = if is_float { (value as f64).to_bits() } else { value };
                expected += ((n + 1) * value) as f64;
            }
            // SAFETY: the arguments are the ones announced.
            let bits = unsafe { call(weigh_variadic as *const () as usize, &words[..placement.words()], true) };
            assert_eq!(f64::from_bits(bits), expected);
        }
    }
}
