//! The VM's own view of the boot layer's modules.

use hashbrown::{HashMap, HashSet};
use roya_runtime::loader::{Audience, ModuleDetails};
use roya_runtime::{Loader, Local, Module, ModuleRef, Thread, known, obj_from_bits, vm};

/// A module's object number, name, version, location and openness; the records that it reads; and its packages.
pub type Record = (u32, String, Option<String>, Option<String>, bool, Vec<u32>, Vec<Package>);

/// A name, and the records that the package is exported to, or `None` for everyone.
type Package = (Vec<u8>, Option<Vec<u32>>);

/// `numbers` are those of the saved objects, by address. Reaches no safepoint.
pub fn capture(t: &Thread, numbers: &HashMap<usize, u32>) -> Result<Vec<Record>, String> {
    let saved = numbers.iter().filter_map(|(&address, &number)| Some((obj_from_bits(address as u64)?, number)));
    let objects = saved
        .filter(|&(object, _)| roya_runtime::Class::of(object) == known().module)
        .map(|(object, number)| (t.local(object), number));
    let mut named: Vec<(Local, u32)> =
        objects.filter(|(object, _)| object.get_ref(t, known().fields.module_name).is_some()).collect();
    named.sort_by_key(|&(_, number)| number);
    let modules = named
        .iter()
        .map(|&(object, _)| Module::of(t, object))
        .collect::<Option<Vec<_>>>()
        .ok_or("a module is undefined")?;
    let mut packages: HashMap<*const Module, Vec<Package>> = HashMap::new();
    for loader in named.iter().map(|&(object, _)| loader_of(t, object)).collect::<HashSet<_>>() {
        loader.with_packages(|all| {
            for (name, module) in all.iter().map(|(name, package)| (name, package.module)) {
                let is_qualified = !module.exports(name, vm().boot_loader.unnamed_module());
                let friends = is_qualified.then(|| module.friends(name, &modules));
                packages.entry(module).or_default().push((name.clone(), friends));
            }
        });
    }
    let record = |(&(_, number), &module): (&(Local, u32), &ModuleRef)| {
        let (details, packages) =
            (module.details.get()?, packages.remove(&std::ptr::from_ref(module)).unwrap_or_default());
        let reads = (0..).zip(&modules).filter(|(_, other)| module.reads(other)).map(|(index, _)| index).collect();
        Some((
            number,
            module.name.clone()?,
            details.version.clone(),
            details.location.clone(),
            details.is_open,
            reads,
            packages,
        ))
    };
    Ok(named.iter().zip(&modules).map(record).collect::<Option<_>>().ok_or("a module is undefined")?)
}

fn loader_of(t: &Thread, module: Local) -> &'static Loader {
    Loader::of(t, module.get_ref(t, known().fields.module_loader))
}

/// Defines the modules, whose objects are in the array `objects`.
pub fn restore(t: &Thread, records: &[Record], objects: Local) {
    let define = |(number, name, version, location, is_open, _, packages): &Record| {
        let object = objects.element(t, *number as usize).expect("a module's object");
        let loader = loader_of(t, object);
        let module = loader.module_named(name).unwrap_or_else(|| loader.new_module(name));
        module.details.get_or_init(|| ModuleDetails {
            version: version.clone(),
            location: location.clone(),
            is_open: *is_open,
        });
        packages.iter().for_each(|(package, _)| _ = loader.claim_package(package, module));
        module.attach(t, loader, object);
        module
    };
    let modules: Vec<ModuleRef> = records.iter().map(define).collect();
    for (module, (.., reads, packages)) in modules.iter().zip(records) {
        reads.iter().for_each(|&other| module.add_reads(Some(modules[other as usize])));
        for (package, audience) in packages {
            match audience {
                None => module.add_export(package, Audience::All),
                Some(friends) => friends
                    .iter()
                    .for_each(|&other| module.add_export(package, Audience::Module(modules[other as usize]))),
            }
        }
    }
}
