//! Profiles for later runs, in which saved tier-2 code may keep a method from ever being profiled.

use roya_code::{Reader, Writer};
use roya_compiler::profile::{Context, Site, TYPE_CELL_WORDS};
use roya_compiler::{ClassId, MethodId, Profile};
use roya_runtime::MethodRef;

use super::classes::{ClassTable, directory, position};
use crate::counters::{Counter, Counters};
use crate::host::Ledger;

const LEAST_HUB: u32 = super::addresses::ADDRESS_LIKE.start as u32;

/// Writes the contexts whose methods have a `name`, and their sites. Returns those sites in the order of writing.
pub(super) fn write_shape(
    profile: &Profile,
    mut name: impl FnMut(MethodId) -> Option<u64>,
    out: &mut Writer,
) -> Vec<Site> {
    let mut is_written = vec![true];
    out.list(&profile.callees(), |out, &(caller, bci, method)| {
        let name = is_written[caller.0 as usize].then(|| name(method)).flatten();
        is_written.push(name.is_some());
        out.numbers([caller.0, bci]);
        out.number(name.map_or(0, |name| name + 1));
    });
    let sites: Vec<_> = profile.sites().filter(|(context, ..)| is_written[context.0 as usize]).collect();
    out.list(&sites, |out, &(context, bci, site)| out.numbers([context.0, bci, site.words]));
    sites.into_iter().map(|(.., site)| site).collect()
}

/// Adds to a profile what it lacks of a written one. Returns the written sites, with no address for those in methods
/// that `find` does not know.
pub(super) fn read_shape(
    input: &mut Reader,
    profile: &mut Profile,
    find: impl Fn(u64) -> Option<MethodRef>,
    counters: &mut Counters,
) -> Vec<(Option<u32>, u32)> {
    let mut contexts = vec![Some(Context::ROOT)];
    for _ in 0..input.number() {
        let ([caller, bci], name) = (input.numbers(), input.wide());
        let call = contexts[caller as usize].zip(name.checked_sub(1).and_then(&find));
        contexts.push(call.map(|(caller, method)| profile.add_callee(caller, bci, MethodId(method.address()))));
    }
    input.list(|input| {
        let [context, bci, words] = input.numbers();
        let site = |context| profile.add_site(context, bci, words, || counters.allocate(words));
        (contexts[context as usize].map(site), words)
    })
}

fn counters(address: u32, words: u32) -> impl Iterator<Item = Counter> {
    (0..words).map(move |word| Counter(address + word * size_of::<u32>() as u32))
}

/// The record of a method's present profile. The caller is running, so that no class is unloaded meanwhile.
pub(super) fn write(method: MethodRef, profile: &Profile) -> Option<Vec<u8>> {
    let (mut classes, mut body) = (ClassTable::default(), Writer::default());
    classes.number(ClassId(method.block.holder), true);
    let name = |callee: MethodId| {
        let callee = directory().method(callee.0)?;
        let holder = classes.number(ClassId(callee.block.holder), false);
        Some(u64::from(holder) << 16 | position(callee.holder(), callee.address())? as u64)
    };
    let sites = write_shape(profile, name, &mut body);
    let mut directory = directory();
    for site in sites {
        for word in counters(site.address, site.words).map(|counter| counter.get() as u32) {
            // A count that is taken for a hub becomes another large count, or none.
            let may_be_hub = site.words >= TYPE_CELL_WORDS && word >= LEAST_HUB;
            let class = may_be_hub.then(|| directory.class(word)).flatten();
            body.number(match class {
                Some(class) => u64::from(classes.number(ClassId(class.hub.address()), false)) << 1 | 1,
                None if may_be_hub => 0,
                None => u64::from(word) << 1,
            });
        }
    }
    drop(directory);
    let mut out = Writer::default();
    classes.write(&mut out)?;
    Some([out.0, body.0].concat())
}

/// The profile in a record, in counters of the ledger's. The caller is running.
pub(super) fn read(record: &[u8], ledger: &mut Ledger) -> Option<Profile> {
    let (input, mut profile) = (&mut Reader(record), Profile::default());
    let classes = ClassTable::read(input, ledger, None).ok()?;
    let find = |name: u64| classes[(name >> 16) as usize]?.methods.get(usize::from(name as u16));
    for (address, words) in read_shape(input, &mut profile, find, &mut ledger.counters) {
        for counter in counters(address.unwrap_or(0), words) {
            let word = input.wide();
            let hub = || classes[word as usize >> 1].map_or(0, |class| class.hub.address());
            address.inspect(|_| counter.set(if word & 1 == 0 { (word >> 1) as u32 } else { hub() } as i32));
        }
    }
    Some(profile)
}
