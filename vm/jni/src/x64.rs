//! What JNI needs from the System V x86-64 calling convention: variadic functions, results of any type, and
//! looking at a call on its way.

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

/// A call that went to an [`interceptor`]. It starts as the registers of a `va_list` do.
#[repr(C)]
pub struct Intercepted {
    pub integers: [u64; INTEGER_REGISTERS],
    floats: [[u64; 2]; FLOAT_REGISTERS],
    rax: u64,
    /// Behind the interceptor's own instruction, and then in its caller. The stacked arguments follow.
    return_addresses: [usize; 2],
}

impl Intercepted {
    pub fn index(&self) -> usize {
        (self.return_addresses[0] - interceptor(1)) / CALL_BYTES
    }

    /// The arguments that follow so many integers.
    pub fn variadic(&self, fixed: usize) -> VaList {
        let own = std::ptr::from_ref(self);
        let [integer_offset, float_offset] = [fixed, INTEGER_REGISTERS].map(|count| 8 * count as u32);
        VaList { integer_offset, float_offset, stack: own.wrapping_add(1).cast(), registers: own.cast() }
    }
}

const CALL_BYTES: usize = 5;

/// One of 256 functions of any signature. Each shows its call to `checking::check`, and jumps where that says.
pub fn interceptor(index: usize) -> usize {
    #[unsafe(naked)]
    unsafe extern "C" fn all() {
        std::arch::naked_asm!(
            ".rept 256; call 2f; .endr",
            "2: push rax; sub rsp, 128",
            ".irp n,0,1,2,3,4,5,6,7; movups [rsp+16*\\n], xmm\\n; .endr",
            ".irp r,r9,r8,rcx,rdx,rsi,rdi; push \\r; .endr",
            "mov rdi, rsp; push rax; call {check}; mov r11, rax; pop rax",
            ".irp r,rdi,rsi,rdx,rcx,r8,r9; pop \\r; .endr",
            ".irp n,0,1,2,3,4,5,6,7; movups xmm\\n, [rsp+16*\\n]; .endr",
            "add rsp, 128; pop rax; add rsp, 8; jmp r11",
            check = sym crate::checking::check,
        )
    }
    all as *const () as usize + CALL_BYTES * index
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
    fn a_variadic_call_passes_more_of_each_kind_than_there_are_registers() {
        // SAFETY: that is the function's real type, and the arguments are the ones announced.
        let sum = unsafe {
            let weigh: unsafe extern "C" fn(u64, u64, ...) -> f64 = std::mem::transmute(weigh_variadic as *const ());
            weigh(
                16, 0xbeaa, 1i64, 2.0, 3i64, 4.0, 5i64, 6.0, 7i64, 8.0, 9i64, 10.0, 11.0, 12.0, 13.0, 14.0, 15i64, 16.0,
            )
        };
        assert_eq!(sum, (1..=16).map(|n| f64::from(n * n)).sum());
    }
}
