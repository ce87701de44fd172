//! Defining modules and their edges, and the boot loader's packages.

use roya_classfile::mutf8;
use roya_runtime::exceptions::{ILLEGAL_ARGUMENT, ILLEGAL_STATE, NULL_POINTER};
use roya_runtime::loader::{Audience, LoaderKind, ModuleDetails};
use roya_runtime::{Args, Loader, Local, Module, ModuleRef, Res, Thread, known, strings, vm};

use crate::binding::{internal_name, string_array};

natives! {
    b"defineModule0" => define_module,
    b"addReads0" => |t, args| {
        let to = args.obj(1).map(|_| module_argument(t, args, 1, "to_module")).transpose()?;
        module_argument(t, args, 0, "from_module").map(|from| from.add_reads(to))
    },
    b"addExports0" => |t, args| add_export(t, args, Audience::Module(module_argument(t, args, 2, "to_module")?)),
    b"addExportsToAll0" => |t, args| add_export(t, args, Audience::All),
    b"addExportsToAllUnnamed0" => |t, args| add_export(t, args, Audience::AllUnnamed),
    b"setBootLoaderUnnamedModule0" => |t, args| {
        args.non_null(t, 0).map(|object| vm().boot_loader.unnamed_module().attach(t, vm().boot_loader, object))
    },
    b"getSystemPackageNames" => |t, _| {
        let names: Vec<_> = vm().boot_loader.with_packages(|packages| {
            let used = packages.iter().filter(|(name, it)| !name.is_empty() && it.boot_source.get().is_some());
            used.map(|(name, _)| name.clone()).collect()
        });
        string_array(t, &names)
    },
    b"getSystemPackageLocation" => package_location,
}

fn module_argument(t: &Thread, args: Args, slot: usize, role: &str) -> Res<ModuleRef> {
    let object = args.obj(slot).ok_or_else(|| t.throw(NULL_POINTER, format_args!("{role} is null")))?;
    Loader::admit(t, object.get_ref(t, known().fields.module_loader))?;
    Module::of(t, object).ok_or_else(|| t.throw(ILLEGAL_ARGUMENT, format_args!("{role} is not valid")))
}

fn define_module(t: &Thread, args: Args) -> Res<()> {
    let (object, fields) = (args.non_null(t, 0)?, &known().fields);
    let name = object.get_ref(t, fields.module_name).map(strings::to_rust);
    let name = name.ok_or_else(|| t.throw(ILLEGAL_ARGUMENT, "Module name cannot be null"))?;
    t.admit_slots()?;
    let loader = Loader::of(t, object.get_ref(t, fields.module_loader));
    let is_base = name == "java.base" && loader.is_boot() && vm().java_base.object().is_none();
    if !is_base && loader.module_named(&name).is_some() {
        return Err(t.throw(ILLEGAL_STATE, format_args!("Module {name} is already defined")));
    }

    let mut packages = Vec::new();
    for (array, index) in args.obj(4).into_iter().flat_map(|array| (0..array.length()).map(move |index| (array, index)))
    {
        let package = t.scope(|| array.element(t, index).filter(|it| it.class() == known().string).map(internal_name));
        let package = package.ok_or_else(|| t.throw(ILLEGAL_ARGUMENT, "Bad package name"))?;
        if !matches!(loader.kind, LoaderKind::Boot | LoaderKind::Platform)
            && (package == b"java" || package.starts_with(b"java/"))
        {
            let package = mutf8::dotted(&package);
            let message = format_args!("Class loader {loader} tried to define prohibited package name: {package}");
            return Err(t.throw(ILLEGAL_ARGUMENT, message));
        }
        if let Some(other) = loader.module_of(&package).filter(|_| !is_base) {
            let package = mutf8::dotted(&package);
            let place =
                other.name.as_ref().map_or("the unnamed module".into(), |name| format!("another module, {name},"));
            let message =
                format_args!("Package {package} for module {name} is already in {place} defined to the class loader");
            return Err(t.throw(ILLEGAL_STATE, message));
        }
        packages.push(package);
    }

    let module = if is_base { vm().java_base } else { loader.new_module(&name) };
    let [version, location] = [2, 3].map(|slot| args.obj(slot).map(strings::to_rust));
    module.details.get_or_init(|| ModuleDetails { version, location, is_open: args.bool(1) });
    packages.iter().for_each(|package| _ = loader.claim_package(package, module));
    module.attach(t, loader, object);
    Ok(())
}

/// Java code has checked that the package is the module's.
fn add_export(t: &Thread, args: Args, audience: Audience) -> Res<()> {
    let (module, package) = (module_argument(t, args, 0, "from_module")?, args.non_null(t, 1)?);
    if module.is_named() {
        module.add_export(&internal_name(package), audience);
    }
    Ok(())
}

fn package_location(t: &Thread, args: Args) -> Res<Option<Local>> {
    let name = internal_name(args.non_null(t, 0)?);
    let location = vm().boot_loader.with_packages(|packages| {
        let package = packages.get(name.as_slice())?;
        let path = package.boot_source.get()?.as_ref().map(|path| path.to_string_lossy().into_owned());
        package.module.details.get().and_then(|details| details.location.clone()).or(path)
    });
    location.map(|location| strings::new(t, &location)).transpose()
}
