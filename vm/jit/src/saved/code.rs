//! The record of one compilation: its transcript, what its code names, and the code.

use std::time::Duration;

use roya_code::{Assembly, Reader, Speculation, Writer};
use roya_compiler::{Compiled, Host, Tier};
use roya_log::log;
use roya_runtime::{MethodRef, Thread};

use super::addresses::{self, Symbols};
use super::classes::ClassTable;
use super::questions::{Recorder, ask_again};
use super::transcript::Replay;
use super::{Miss, label, profiles, save_profiles};
use crate::compilation::{self, Product, next_id};
use crate::host::{RuntimeHost, load_known_classes};
use crate::queue::Task;
use crate::registry::registry;

fn add_ticks(symbols: &mut Symbols, tier: Tier) {
    if let Tier::Profiling { entry_counter, loop_counter } = tier {
        [entry_counter, loop_counter].into_iter().for_each(|counter| symbols.add_counters(counter, 1));
    }
}

/// Hands a compilation to the cache. Whether its assumptions still hold is for the later run to ask.
pub(crate) fn record(recorder: Recorder, task: Task, tier: Tier, compiled: &Compiled, code: &Assembly, cost: Duration) {
    let Some(label) = label(task.method, task.level as u64, task.osr_bci) else { return };
    // Tier 2 has also cost the time that it was awaited, and may replace saved code that has gone stale.
    let cost = if tier == Tier::Optimizing { cost.max(roya_cache::WORTH_SAVING) } else { cost };
    match write(&recorder, tier, compiled, code) {
        Ok(record) => roya_cache::add_code(label, &record, cost),
        Err(reason) => log!(Debug, [Cds], "The code of {} is not saved: {reason}", task.method),
    }
    if tier == Tier::Optimizing {
        save_profiles(&recorder.notes.borrow().profiled);
    }
}

fn write(recorder: &Recorder, tier: Tier, compiled: &Compiled, code: &Assembly) -> Result<Vec<u8>, &'static str> {
    let (recording, mut notes) = (recorder.recording.borrow(), recorder.notes.borrow_mut());
    let (mut symbols, mut out) = (Symbols::default(), Writer(Vec::with_capacity(4 * code.code.len() + 1024)));
    recording.write(&mut out).ok_or("it names a class or a method that another run could not find")?;
    recording.classes.classes.iter().for_each(|&(class, _)| symbols.add_class(class));
    recording.methods.iter().for_each(|&(method, _)| symbols.add_method(method));
    out.list(&notes.slots, |out, &(object, slot)| {
        out.number(object);
        symbols.add_slot(slot);
    });
    out.list(&notes.traps, |out, &trap| out.numbers(trap));
    add_ticks(&mut symbols, tier);
    if let (Tier::Profiling { .. }, Some(profile)) = (tier, &compiled.profile) {
        let name = |method| recording.method_numbers.get(&method).map(|&number| number.into());
        profiles::write_shape(profile, name, &mut out).iter().for_each(|it| symbols.add_counters(it.address, it.words));
    }
    let keys = compiled.graph.switches.iter().flat_map(|table| &table.cases).map(|&(key, _)| key);
    notes.numbers.extend(keys.chain(roya_runtime::vm().target().barriers.card_base).map(i64::from));
    addresses::write(code, &symbols, &notes.numbers, &mut out).map(|()| out.0)
}

/// The code in a record, made for this run. It may reach a safepoint.
pub(super) fn read(t: &Thread, task: Task, record: &[u8]) -> Result<Product, Miss> {
    load_known_classes(t).map_err(|_| Miss::out_of_memory(t))?;
    let (input, host) = (&mut Reader(record), RuntimeHost::default());
    let classes = ClassTable::read(input, &mut host.0.borrow_mut(), Some(t))?;
    let mut replay = Replay::read(input, classes.into_iter().flatten().collect());
    ask_again(t, &host, &mut replay)?;
    let methods: Vec<MethodRef> = replay.methods.iter().map(|it| it.0).collect::<Option<_>>().ok_or(Miss::Changed)?;
    if methods[0] != task.method {
        return Err(Miss::Changed);
    }
    let mut symbols = Symbols::default();
    replay.classes.iter().for_each(|class| symbols.add_class(class));
    methods.iter().for_each(|method| symbols.add_method(method));
    (0..input.number()).for_each(|_| symbols.add_slot(host.object_slot(replay.objects[input.number() as usize])));
    for _ in 0..input.number() {
        // What the code has learnt is not lost when it is replaced.
        let [method, bci, reason] = input.numbers();
        let speculation = Speculation { method: methods[method as usize].address(), bci, reason: reason as u8 };
        registry().failed.entry(speculation).or_insert_with(next_id);
    }
    let mut ledger = host.0.into_inner();
    let tier = compilation::tier(task, &mut ledger);
    add_ticks(&mut symbols, tier);
    let profile = matches!(tier, Tier::Profiling { .. }).then(|| {
        let earlier = registry().record(task.method).profile.clone();
        let mut profile = earlier.as_deref().cloned().unwrap_or_default();
        let sites = profiles::read_shape(input, &mut profile, |it| Some(methods[it as usize]), &mut ledger.counters);
        for (address, words) in sites {
            symbols.add_counters(address.expect("every method has been found"), words);
        }
        profile
    });
    Ok(Product { assembly: addresses::read(input, &symbols), tier, profile, ledger })
}
