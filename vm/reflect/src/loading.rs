//! Finding and defining classes for `Class.forName`, `ClassLoader` and `Lookup`.

use roya_classfile::{BasicType, mutf8, names};
use roya_runtime::class::{Definition, Hidden};
use roya_runtime::exceptions::{ARRAY_INDEX, CLASS_NOT_FOUND, ILLEGAL_ARGUMENT};
use roya_runtime::{Args, Class, Loader, Local, Res, Thread, strings, vm};

use crate::binding::{class_argument, internal_name, string_array};

layout!(Buffer = "java/nio/Buffer" { address = "address" });
layout!(Directives = "java/lang/AssertionStatusDirectives" {
    classes = "classes", class_enabled = "classEnabled", packages = "packages", package_enabled = "packageEnabled",
    default = "deflt",
});

const NESTMATE: i32 = 1;
const HIDDEN: i32 = 2;
const STRONG_LOADER_LINK: i32 = 4;
const ACCESS_VM_ANNOTATIONS: i32 = 8;

natives! {
    b"registerNatives" => |_, _| Ok(()),
    b"forName0" => for_name,
    b"findBootstrapClass" => |t, args| {
        let name = args.obj(0).map(internal_name).filter(|name| names::is_class_or_array(name));
        let class = name.map(|name| vm().boot_loader.try_load(t, &name)).transpose()?;
        Ok(class.flatten().map(|class| class.mirror()))
    },
    b"findLoadedClass0" => |t, args| {
        let (loader, name) = (Loader::admit(t, args.obj(0))?, args.obj(1).map(internal_name).unwrap_or_default());
        let class = if name.starts_with(b"[") { loader.peek(&name) } else { loader.find_loaded(&name) };
        Ok(class.map(|class| class.mirror()))
    },
    b"defineClass0" => define_for_lookup,
    b"defineClass1" => |t, args| define_for_loader(t, args, &array_region(t, args, 2)?),
    b"defineClass2" => |t, args| {
        let start = args.non_null(t, 2)?.get::<i64>(Buffer::get(t)?.address) + i64::from(args.int(3));
        // SAFETY: Java code passes the remaining bytes of a direct buffer, which the argument keeps allocated.
        let bytes = unsafe { std::slice::from_raw_parts(start as *const u8, args.int(4) as usize) }.to_vec();
        define_for_loader(t, args, &bytes)
    },
    b"retrieveDirectives" => assertion_directives,
}

fn for_name(t: &Thread, args: Args) -> Res<Local> {
    let given = args.non_null(t, 0)?;
    let (name, loader) = (internal_name(given), Loader::admit(t, args.obj(2))?);
    if strings::to_mutf8(given).contains(&b'/') {
        return Err(t.throw(CLASS_NOT_FOUND, strings::to_rust(given)));
    }
    let class = if names::is_class_or_array(&name) { loader.try_load(t, &name)? } else { None };
    let class = class.ok_or_else(|| t.throw(CLASS_NOT_FOUND, mutf8::to_string(&name)))?;
    args.obj(3).map_or(Ok(()), |caller| loader.check_package_access(t, class, Class::of_mirror(caller)))?;
    if args.bool(1) {
        class.initialize(t)?;
    }
    Ok(class.mirror())
}

/// A copy of the part of a byte array that the array in `slot` and the offset and length after it describe.
fn array_region(t: &Thread, args: Args, slot: usize) -> Res<Vec<u8>> {
    let (array, start, length) = (args.non_null(t, slot)?, args.int(slot + 1) as usize, args.int(slot + 2) as usize);
    if start.checked_add(length).is_none_or(|end| end > array.length()) {
        return Err(t.throw_bare(ARRAY_INDEX));
    }
    // SAFETY: the range lies within the array, which stays where it is until the next safepoint.
    Ok(unsafe { std::slice::from_raw_parts(array.raw().elements::<i8>().cast::<u8>().add(start), length) }.to_vec())
}

fn define_for_loader(t: &Thread, args: Args, bytes: &[u8]) -> Res<Local> {
    let (name, source) = (args.obj(1).map(internal_name), args.obj(6).map(strings::to_rust));
    let definition = Definition {
        name: name.as_deref(),
        protection_domain: args.obj(5),
        source: source.as_deref(),
        ..Definition::new(Loader::admit(t, args.obj(0))?)
    };
    definition.define(t, bytes).map(|(_, mirror)| mirror)
}

fn define_for_lookup(t: &Thread, args: Args) -> Res<Local> {
    let (lookup, bytes) = (class_argument(t, args, 1)?, array_region(t, args, 3)?);
    let (name, source) = (args.obj(2).map(internal_name), lookup.to_string());
    let has = |flag| args.int(8) & flag != 0;
    let nest_host = has(NESTMATE).then(|| lookup.nest_host(t)).transpose()?;
    let definition = Definition {
        loader: lookup.loader,
        name: name.as_deref(),
        protection_domain: args.obj(6),
        class_data: args.obj(9),
        source: Some(&source),
        hidden: has(HIDDEN).then_some(Hidden { nest_host, strong: has(STRONG_LOADER_LINK) }),
        privileged: has(ACCESS_VM_ANNOTATIONS),
    };
    let (class, mirror) = definition.define(t, &bytes)?;
    // The JDK itself defines hidden classes in other packages, but never as nestmates.
    if (!has(HIDDEN) || has(NESTMATE)) && !class.shares_package(lookup) {
        return Err(t.throw(ILLEGAL_ARGUMENT, "Lookup class and defined class are in different packages"));
    }
    (if args.bool(7) { class.initialize(t) } else { class.link(t) }).map(|()| mirror)
}

fn assertion_directives(t: &Thread, _: Args) -> Res<Local> {
    let (layout, assertions) = (Directives::get(t)?, &vm().options.assertions);
    let object = t.new_instance(layout.class)?;
    for (is_package, names_field, enabled_field) in
        [(false, layout.classes, layout.class_enabled), (true, layout.packages, layout.package_enabled)]
    {
        let rules = assertions.rules.iter().filter(|rule| rule.is_package == is_package);
        let (names, enabled): (Vec<_>, Vec<_>) =
            rules.map(|rule| (mutf8::from_str(&rule.name), i8::from(rule.enabled))).unzip();
        object.set_ref(t, names_field, Some(string_array(t, &names)?));
        object.set_ref(t, enabled_field, Some(t.new_array_from(BasicType::Boolean, &enabled)?));
    }
    object.set(layout.default, i8::from(assertions.user_default));
    Ok(object)
}
