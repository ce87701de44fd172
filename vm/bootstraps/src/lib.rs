//! Links the `invokedynamic` sites of lambdas, string concatenation, records and switches on types without running
//! their bootstrap methods.
//!
//! The JDK's bootstraps cost tens of milliseconds the first time, and a good part of one for each further site,
//! most of it spent making method handles that end up calling one small generated class. This crate generates that
//! class directly. It takes only sites that it can prove the JDK would accept, and leaves the rest, with every error,
//! to the JDK. It knows nothing of the interpreter or the compiler: its product is an ordinary static method.

mod concat;
mod conversion;
mod lambda;
mod record;
mod switch;
pub mod writer;

use roya_classfile::{Access, DynamicRef, RefKind};
use roya_runtime::class::{Definition, Hidden};
use roya_runtime::exceptions::LINKAGE_ERROR;
use roya_runtime::link::{CallLink, Linker};
use roya_runtime::{ClassRef, Release, Res, Thread, Thrown, known, vm};

pub use crate::conversion::wrap;
use crate::writer::{ClassWriter, CodeWriter};

/// Why a site was not linked here.
enum Stop {
    /// It is not one of the plain cases.
    Unusual,
    Thrown(Thrown),
}

impl From<Thrown> for Stop {
    fn from(thrown: Thrown) -> Stop {
        Stop::Thrown(thrown)
    }
}

type Attempt<T> = Result<T, Stop>;

fn require(condition: bool) -> Attempt<()> {
    if condition { Ok(()) } else { Err(Stop::Unusual) }
}

fn expect<T>(value: Option<T>) -> Attempt<T> {
    value.ok_or(Stop::Unusual)
}

/// One `invokedynamic` instruction.
struct Site<'t> {
    t: &'t Thread,
    caller: ClassRef,
    dynamic: DynamicRef<'static>,
    /// The pool indices of the static arguments.
    arguments: Vec<u16>,
}

impl Site<'_> {
    /// The name of a class that is made for this site.
    fn class_name(&self, suffix: &str) -> Attempt<Vec<u8>> {
        expect(Some([self.caller.name, suffix.as_bytes()].concat()).filter(|name| name.len() < 60_000))
    }

    /// Defines a hidden class with the caller's rights. It is not verified, so it needs no stack maps.
    fn define_nestmate(&self, bytes: &[u8]) -> Attempt<ClassRef> {
        let (t, caller) = (self.t, self.caller);
        let definition = Definition {
            protection_domain: caller.mirror().get_ref(t, known().fields.class_protection_domain),
            source: Some(&caller.to_string()),
            hidden: Some(Hidden { nest_host: Some(caller.nest_host(t)?), strong: true }),
            privileged: true,
            ..Definition::new(caller.loader)
        };
        let (class, _) = definition.define(t, bytes)?;
        class.initialize(t)?;
        Ok(class)
    }

    /// Links the site to a new static method of its own type, whose stack needs no more than two `long`s.
    fn define_method(&self, suffix: &str, body: impl FnOnce(&mut CodeWriter) -> Attempt<()>) -> Attempt<CallLink> {
        require(!self.dynamic.name.starts_with(b"<"))?;
        let mut class = ClassWriter::new(self.class_name(suffix)?);
        class.method(Access::STATIC, self.dynamic.name, self.dynamic.descriptor, 4, body)?;
        Ok(CallLink { method: expect(self.define_nestmate(&class.finish())?.methods.first())?, appendix: None })
    }
}

/// The link for a site in `caller`, or `None` if the JDK must make it.
pub fn link(t: &Thread, caller: ClassRef, dynamic: DynamicRef<'static>) -> Res<Option<CallLink>> {
    match attempt(t, caller, dynamic) {
        Ok(link) => Ok(Some(link)),
        Err(Stop::Thrown(thrown)) if !t.exception_is(LINKAGE_ERROR) => Err(thrown),
        Err(_) => {
            t.clear_exception();
            Ok(None)
        }
    }
}

fn attempt(t: &Thread, caller: ClassRef, dynamic: DynamicRef<'static>) -> Attempt<CallLink> {
    let (pool, linker) = (caller.pool(), Linker::new(t, caller));
    let specifier = expect(linker.bootstrap_method(dynamic))?;
    let (kind, method) = expect(pool.method_handle(specifier.method))?;
    let member = pool.member(method);
    let link: fn(&Site) -> Attempt<CallLink> = match (pool.class_name(member.class_index), member.name) {
        (b"java/lang/invoke/LambdaMetafactory", b"metafactory") => |site| lambda::link(site, false),
        (b"java/lang/invoke/LambdaMetafactory", b"altMetafactory") => |site| lambda::link(site, true),
        (b"java/lang/invoke/StringConcatFactory", b"makeConcatWithConstants") => concat::link,
        (b"java/lang/runtime/ObjectMethods", b"bootstrap") => record::link,
        // Before JDK 21 it was a preview, with other rules.
        (b"java/lang/runtime/SwitchBootstraps", b"typeSwitch") if vm().release >= Release::Jdk21 => switch::link,
        _ => return Err(Stop::Unusual),
    };
    // These properties ask the JDK to dump its classes, or to treat them otherwise.
    require(!vm().options.properties.iter().any(|(name, _)| {
        name.starts_with("jdk.internal.lambda.") || name.starts_with("jdk.invoke.LambdaMetafactory.")
    }))?;
    let resolved = linker.method(method)?;
    require(kind == RefKind::InvokeStatic && resolved.holder().loader.is_boot() && !caller.is_hidden())?;
    link(&Site { t, caller, dynamic, arguments: specifier.arguments.collect() })
}
