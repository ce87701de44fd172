//! What goes into the cache and the metadata comes out again, on seeded random input.

use fastrand::Rng;
use roya_code::*;

fn value(rng: &mut Rng) -> Value {
    match rng.u8(..6) {
        0 => Value::Dead,
        1 => Value::Constant(rng.i64(..) >> rng.u32(..64)),
        2 => Value::Root(rng.u32(..)),
        3 => Value::Register(Register(rng.u8(..32))),
        4 => Value::Slot(rng.i32(-5000..4) * 8),
        _ => Value::Virtual(rng.u32(..300)),
    }
}

fn some<T>(rng: &mut Rng, mut item: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..4)).map(|_| item(rng)).collect()
}

fn scope(rng: &mut Rng) -> ScopeState {
    let mut locals = some(rng, value);
    locals.push(Value::Constant(1));
    let locks = some(rng, |rng| Lock { object: value(rng), elided: rng.bool() });
    ScopeState { method: rng.u32(..), bci: rng.u32(..65536), locks, locals, stack: some(rng, value) }
}

fn state(rng: &mut Rng) -> State {
    let field = |rng: &mut Rng| Field { offset: rng.u32(..), width: Width::Reference, value: value(rng) };
    State {
        resume: rng.choice([Resume::Execute, Resume::AfterCall, Resume::Throw]).unwrap(),
        speculation: rng.bool().then(|| Speculation { method: rng.u32(..), bci: rng.u32(..), reason: rng.u8(..) }),
        objects: some(rng, |rng| VirtualObject {
            hub: rng.u32(..),
            length: rng.bool().then(|| rng.u32(..64)),
            cached_box: rng.bool(),
            fields: some(rng, field),
        }),
    }
}

#[test]
fn safepoints_read_back_as_written() {
    let mut rng = Rng::with_seed(1);
    let mut builder = MetadataBuilder::default();
    let outermost = scope(&mut rng);
    let mut expected = vec![];
    for pc in (0..500).rev().map(|index| index * 7) {
        let mut scopes = some(&mut rng, scope);
        scopes.push(outermost.clone());
        let innermost = scopes.iter().rev().fold(None, |caller, scope| Some(builder.scope(caller, scope))).unwrap();
        let (register, slots, state) =
            (Register(rng.u8(..16)), some(&mut rng, |rng| rng.i32(-99..0) * 8), state(&mut rng));
        builder.safepoint(pc, &[register], &slots, innermost, &state);
        let places: Vec<_> =
            [Value::Register(register)].into_iter().chain(slots.into_iter().map(Value::Slot)).collect();
        expected.push((pc, places, scopes, state));
    }
    assert_eq!(builder.scope(None, &outermost), builder.scope(None, &outermost));
    let metadata = builder.finish();
    for (pc, places, scopes, state) in expected {
        let safepoint = metadata.safepoint(pc).unwrap();
        let mut visited = vec![];
        safepoint.references(|place| visited.push(place));
        assert_eq!(visited, places);
        assert_eq!(safepoint.scopes().map(Scope::decode).collect::<Vec<_>>(), scopes);
        assert_eq!(safepoint.state(), state);
        assert!(metadata.safepoint(pc + 1).is_none());
    }
}

#[test]
fn the_cache_finds_live_code_and_reuses_freed_memory() {
    const SIZE: usize = 1 << 18;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_32BIT;
    // SAFETY: the fresh low mapping is the cache's alone.
    let cache = unsafe {
        let base = libc::mmap(std::ptr::null_mut(), SIZE, libc::PROT_NONE, flags, -1, 0) as usize;
        CodeCache::create(base..base + SIZE).unwrap()
    };
    let install = |id, size| {
        let relocations = vec![Relocation::Internal { at: 0 }];
        cache.install(
            Identity { id, ..Default::default() },
            Assembly { code: vec![0; size], relocations, ..Default::default() },
            &[],
        )
    };
    let free = |method: &CompiledMethod| {
        let start = method.start();
        assert_eq!(method.code()[..4], (start as u32).to_le_bytes());
        for pc in [start, start + method.code().len()] {
            assert_eq!(find(pc).unwrap().identity, method.identity);
        }
        // SAFETY: nothing ran it.
        unsafe { cache.free(method) };
        assert!(find(start).is_none());
    };
    let (mut rng, mut live) = (Rng::with_seed(2), vec![]);
    for id in 0..3000 {
        match install(id, rng.usize(4..3000)) {
            Some(method) => live.push(method),
            None => free(live.swap_remove(rng.usize(..live.len()))),
        }
    }
    live.into_iter().for_each(free);
    assert_eq!(cache.used(), 0);
    assert!(install(0, SIZE - 1).is_some(), "freed ranges merge");
}
