//! Runs random bytecode on the generated interpreter, with no runtime, and compares with a plain evaluation.

use roya_abi::{Entries, JdkLayout, MethodBlock, MethodFlags, ThreadBlock};
use roya_classfile::op::*;
use roya_classfile::{Code, Pool};
use roya_gc::{Barriers, RefEncoding, low};
use roya_interpreter::{CODE_BYTES, Config, Interpreter, Target};

extern "C" fn no_runtime(_: &ThreadBlock, _: u64, _: u64, _: u64) -> u64 {
    panic!("these programs need no runtime")
}

extern "C" fn no_leaf(_: u64, _: u64) -> u64 {
    panic!("these programs need no runtime")
}

fn generate(barriers: Barriers, counts: bool) -> Interpreter {
    let entries = Entries {
        prepare: no_leaf,
        is_subtype: no_leaf,
        select_interface_method: no_leaf,
        resolve: no_runtime,
        find_handler: no_runtime,
        hot_method: no_runtime,
        frame_lock: no_runtime,
        frame_unlock: no_runtime,
        frame_release: no_runtime,
        raise: no_runtime,
        overflow: no_runtime,
        register_finalizer: no_runtime,
        poll: no_runtime,
        new_instance: no_runtime,
        new_array: no_runtime,
        new_multi_array: no_runtime,
        lock: no_runtime,
        unlock: no_runtime,
    };
    let target = Target::new(barriers);
    let config = Config { entries, layout: JdkLayout::default(), target, boolean_array: 64, counts };
    Interpreter::generate(low::reserve(CODE_BYTES), &config)
}

#[test]
fn generates_for_every_heap() {
    for encoding in [RefEncoding::Narrow { shift: 0 }, RefEncoding::Narrow { shift: 3 }, RefEncoding::Wide] {
        for (satb, card_base) in [(false, Some(1 << 20)), (true, None)] {
            let interpreter = generate(Barriers { encoding, satb, card_base }, satb);
            assert!(interpreter.symbols().all(|(_, size, name)| size > 0 && name.starts_with("interpreter: ")));
        }
    }
}

/// Locals 0 to 2 are ints, 3 and 5 longs, and 7 and 9 doubles.
struct Program {
    random: fastrand::Rng,
    code: Vec<u8>,
    ints: [i32; 3],
    longs: [i64; 2],
    doubles: [f64; 2],
}

impl Program {
    fn pick(&mut self, ops: &[u8]) -> u8 {
        ops[self.random.usize(..ops.len())]
    }

    fn emit<T>(&mut self, bytes: &[u8], value: T) -> T {
        self.code.extend(bytes);
        value
    }

    fn int(&mut self, depth: u32) -> i32 {
        let local = self.random.u8(..3);
        match self.random.u8(..if depth == 0 { 2 } else { 10 }) {
            0 => self.emit(&[ILOAD, local], self.ints[usize::from(local)]),
            1 => {
                let value = self.random.i8(..) >> self.random.u8(..8);
                self.emit(&[BIPUSH, value as u8], value.into())
            }
            2 => {
                self.ints[usize::from(local)] = self.int(depth - 1);
                let forms: [&[u8]; 2] = [&[DUP, ISTORE, local], &[ISTORE, local, ILOAD, local]];
                let form = forms[self.random.usize(..2)];
                self.emit(form, self.ints[usize::from(local)])
            }
            3 => {
                let old = self.ints[usize::from(local)];
                self.ints[usize::from(local)] = old.wrapping_sub(3);
                self.emit(&[ILOAD, local, IINC, local, -3i8 as u8], old)
            }
            4 => {
                let (a, b) = (self.long(depth - 1), self.long(depth - 1));
                self.code.push(LCMP);
                self.condition(a.cmp(&b) as i32, 0, IFEQ)
            }
            5 => {
                let (a, b) = (self.double(depth - 1), self.double(depth - 1));
                let (op, unordered) = if self.random.bool() { (DCMPL, -1) } else { (DCMPG, 1) };
                self.emit(&[op], a.partial_cmp(&b).map_or(unordered, |order| order as i32))
            }
            6 => {
                let (a, b) = (self.int(depth - 1), self.int(depth - 1));
                self.condition(a, b, IF_ICMPEQ)
            }
            7 => {
                let value = self.double(depth - 1);
                self.emit(&[D2I], value as i32)
            }
            _ => {
                let (a, b) = (self.int(depth - 1), self.int(depth - 1));
                let op = self.pick(&[IADD, ISUB, IMUL, IAND, IOR, IXOR, ISHL, ISHR, IUSHR, IDIV, IREM]);
                match op {
                    IADD => self.emit(&[op], a.wrapping_add(b)),
                    ISUB => self.emit(&[op], a.wrapping_sub(b)),
                    IMUL => self.emit(&[op], a.wrapping_mul(b)),
                    IAND => self.emit(&[op], a & b),
                    IOR => self.emit(&[op], a | b),
                    IXOR => self.emit(&[op], a ^ b),
                    ISHL => self.emit(&[op], a.wrapping_shl(b as u32)),
                    ISHR => self.emit(&[op], a.wrapping_shr(b as u32)),
                    IUSHR => self.emit(&[op], (a as u32).wrapping_shr(b as u32) as i32),
                    IDIV if b != 0 => self.emit(&[op], a.wrapping_div(b)),
                    IREM if b != 0 => self.emit(&[op], a.wrapping_rem(b)),
                    _ => self.emit(&[SWAP, ISUB], b.wrapping_sub(a)),
                }
            }
        }
    }

    /// Leaves 1 if a random branch of the family at `first` is taken, else 0.
    fn condition(&mut self, a: i32, b: i32, first: u8) -> i32 {
        let which = self.random.u8(..6);
        let taken = [a == b, a != b, a < b, a >= b, a > b, a <= b][usize::from(which)];
        self.emit(&[first + which, 0, 7, ICONST_0, GOTO, 0, 4, ICONST_1], taken.into())
    }

    fn long(&mut self, depth: u32) -> i64 {
        let local = self.random.u8(..2);
        match self.random.u8(..if depth == 0 { 2 } else { 8 }) {
            0 => self.emit(&[LLOAD, 3 + 2 * local], self.longs[usize::from(local)]),
            1 => self.emit(&[LCONST_0 + local], local.into()),
            2 => {
                let value = self.int(depth - 1);
                self.emit(&[I2L], value.into())
            }
            3 => {
                let value = self.double(depth - 1);
                self.emit(&[D2L], value as i64)
            }
            4 => {
                self.longs[usize::from(local)] = self.long(depth - 1);
                self.emit(&[DUP2, LSTORE, 3 + 2 * local], self.longs[usize::from(local)])
            }
            5 => {
                let (a, count) = (self.long(depth - 1), self.int(depth - 1) as u32);
                match self.pick(&[LSHL, LSHR, LUSHR]) {
                    LSHL => self.emit(&[LSHL], a.wrapping_shl(count)),
                    LSHR => self.emit(&[LSHR], a.wrapping_shr(count)),
                    op => self.emit(&[op], (a as u64).wrapping_shr(count) as i64),
                }
            }
            _ => {
                let (a, b) = (self.long(depth - 1), self.long(depth - 1));
                match self.pick(&[LADD, LSUB, LMUL, LAND, LXOR, LDIV, LREM]) {
                    LADD => self.emit(&[LADD], a.wrapping_add(b)),
                    LSUB => self.emit(&[LSUB], a.wrapping_sub(b)),
                    LMUL => self.emit(&[LMUL], a.wrapping_mul(b)),
                    LAND => self.emit(&[LAND], a & b),
                    LXOR => self.emit(&[LXOR], a ^ b),
                    LDIV if b != 0 => self.emit(&[LDIV], a.wrapping_div(b)),
                    LREM if b != 0 => self.emit(&[LREM], a.wrapping_rem(b)),
                    _ => self.emit(&[DUP2_X2, POP2, LSUB], b.wrapping_sub(a)),
                }
            }
        }
    }

    fn double(&mut self, depth: u32) -> f64 {
        let local = self.random.u8(..2);
        match self.random.u8(..if depth == 0 { 2 } else { 7 }) {
            0 => self.emit(&[DLOAD, 7 + 2 * local], self.doubles[usize::from(local)]),
            1 => self.emit(&[DCONST_0 + local], local.into()),
            2 => {
                let value = self.long(depth - 1);
                self.emit(&[L2D, DNEG], -(value as f64))
            }
            3 => {
                let value = self.double(depth - 1);
                self.emit(&[D2F, FCONST_2, FMUL, FNEG, F2D], f64::from(-(value as f32 * 2.0)))
            }
            _ => {
                let (a, b) = (self.double(depth - 1), self.double(depth - 1));
                let which = self.random.u8(..5);
                self.emit(&[DADD + 4 * which], [a + b, a - b, a * b, a / b, a % b][usize::from(which)])
            }
        }
    }
}

#[test]
fn evaluates_random_expressions() {
    let interpreter = generate(Barriers { encoding: RefEncoding::Wide, satb: false, card_base: None }, false);
    let mut next = low::reserve(64 << 20);
    let mut allocate = |bytes: usize| {
        next += bytes.next_multiple_of(8);
        (next - bytes.next_multiple_of(8)) as u32
    };
    // SAFETY: all zeros is a thread that is not attached, with no stack limit and no poll.
    let thread: ThreadBlock = unsafe { std::mem::zeroed() };

    for seed in 0..20_000 {
        let mut random = fastrand::Rng::with_seed(seed);
        let ints = [random.i32(..), i32::MIN, random.i32(-2..3)];
        let (longs, doubles) = ([random.i64(..), i64::MIN], [random.f64() * 1e10, -random.f64()]);
        let wide = [longs[0] as u64, longs[1] as u64, doubles[0].to_bits(), doubles[1].to_bits()];
        let narrow = ints.map(|int| u64::from(int as u32) | random.u64(..) << 32);
        let slots = narrow.into_iter().chain(wide.into_iter().flat_map(|bits| [bits, !0]));
        thread.extra_args.iter().zip(slots).for_each(|(slot, bits)| slot.set(bits));

        let mut program = Program { random, code: Vec::new(), ints, longs, doubles };
        let expected = program.long(5);
        program.code.push(LRETURN);
        let attribute =
            [&[0, 32, 0, 11], &(program.code.len() as u32).to_be_bytes()[..], &program.code, &[0; 4]].concat();

        // SAFETY: the memory is fresh, and all zeros is a valid method block.
        let method = unsafe { &mut *(allocate(size_of::<MethodBlock>()) as usize as *mut MethodBlock) };
        (method.flags, method.arg_slots, method.result_slots) = (MethodFlags::STATIC, 11, 2);
        method.entry = interpreter.prepare_stub.into();
        // Code is fused only once it has been asked for several times.
        while *method.entry.get_mut() == interpreter.prepare_stub {
            interpreter.prepare(method, &Code::at(Pool::new(&attribute, &[]), 0), b'J', &mut allocate);
        }
        // SAFETY: the arguments are in place, and the program touches nothing but its frame.
        assert_eq!(unsafe { interpreter.call(&thread, method) } as i64, expected, "seed {seed}: {:?}", program.code);
    }
}
