//! Compiles seeded random graphs, runs them, and compares their effect on memory with an evaluator's.

mod evaluator;
mod generator;

use roya_code::{CodeCache, Identity};
use roya_codegen::{Cpu, Environment, generate};
use roya_gc::{Barriers, RefEncoding};
use roya_masm::{Stubs, Target, disassemble};

/// Integers of any width, then floats, then doubles, so that the bits of a NaN never become an integer.
const REGION_BYTES: usize = 128;
type Memory = [u8; 3 * REGION_BYTES];

extern "C" fn unused_entry(_: &roya_abi::ThreadBlock, _: u64, _: u64, _: u64) -> u64 {
    unreachable!("the graphs do not call the runtime")
}

extern "C" fn leaf(a: i64, b: f64, c: i32) -> i32 {
    (a as i32).wrapping_mul(31) ^ c ^ b as i32
}

/// Calls a method whose one parameter is the memory's address.
fn run(entry: usize, memory: &mut Memory) {
    // Only the stack limit is read, which is then zero.
    let thread = [0u64; 8];
    // SAFETY: the code keeps to the Java convention, for which every other register is declared clobbered or saved.
    unsafe {
        std::arch::asm!(
            "push rbx", "call rax", "pop rbx",
            inout("rax") entry => _, in("rdi") memory.as_mut_ptr(), in("r15") &thread,
            out("r12") _, out("r13") _, out("r14") _, clobber_abi("C"),
        );
    }
}

fn without_nan_payloads(mut memory: Memory) -> Memory {
    let (floats, doubles) = memory[REGION_BYTES..].split_at_mut(REGION_BYTES);
    floats.as_chunks_mut().0.iter_mut().filter(|bytes| f32::from_le_bytes(**bytes).is_nan()).for_each(|b| b.fill(0xff));
    doubles
        .as_chunks_mut()
        .0
        .iter_mut()
        .filter(|bytes| f64::from_le_bytes(**bytes).is_nan())
        .for_each(|b| b.fill(0xff));
    memory
}

#[test]
fn random_graphs_agree_with_the_evaluator() {
    let bytes = 64 << 20;
    let start = roya_gc::low::reserve(bytes);
    // SAFETY: the range was just reserved.
    let cache = unsafe { CodeCache::create(start..start + bytes) }.unwrap();
    for seed in 0..3000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let cpu = if seed % 3 == 0 { Cpu::default() } else { Cpu::detect() };
        let graph = generator::random_graph(&mut rng, cpu.modern);
        let environment = Environment {
            target: Target::new(Barriers { encoding: RefEncoding::Wide, satb: false, card_base: None }),
            stubs: Stubs::default(),
            cpu,
            implicit_null_checks: false,
            runtime: |_| unused_entry,
            tick: unused_entry,
        };
        // SAFETY: the graph names no class or method.
        let assembly = unsafe { generate(&graph, &environment) };
        let method = cache.install(Identity::default(), assembly, &[]).unwrap();
        for _ in 0..3 {
            let mut expected = generator::random_memory(&mut rng);
            let mut actual = expected;
            evaluator::evaluate(&graph, &mut expected);
            run(method.start(), &mut actual);
            if without_nan_payloads(actual) != without_nan_payloads(expected) {
                let nodes = graph.order.iter().flat_map(|&block| graph.values(block));
                nodes.for_each(|value| println!("{value:?} = {:?}", graph[value]));
                disassemble(method.code(), 0).for_each(|(offset, text)| println!("{offset:4x} {text}"));
                panic!("seed {seed}:\n{actual:02x?} is not\n{expected:02x?}");
            }
        }
    }
}
