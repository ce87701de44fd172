//! `Method.invoke` and `Constructor.newInstance`, until the member has an accessor class.

use roya_classfile::BasicType;
use roya_runtime::class::{select, text};
use roya_runtime::exceptions::{ILLEGAL_ARGUMENT, NULL_POINTER, UNSUPPORTED_OPERATION};
use roya_runtime::{Args, Class, Local, MethodRef, Release, Res, Thread, Thrown, Value, release, wrapper_name};
use smallvec::SmallVec;

use crate::conversion::convert;
use crate::members::{ConstructorObject, MethodObject, method_of};

natives! {
    b"invoke0" => invoke,
    b"newInstance0" => new_instance,
    // A call in bytecode is linked by its signature, so only reflection reaches these declarations.
    b"invoke" | b"invokeExact" => |t, args| -> Res<()> {
        let name = text(args.method.name());
        Err(t.throw(UNSUPPORTED_OPERATION, format_args!("MethodHandle.{name} cannot be invoked reflectively")))
    },
}

fn invoke(t: &Thread, args: Args) -> Res<Option<Local>> {
    let object = args.non_null(t, 0)?;
    let method = method_of(t, object)?;
    method.holder().initialize(t)?;
    let (mut target, mut receiver) = (method, None);
    if !method.is_static() {
        let object = args.non_null(t, 1)?;
        if !object.is_instance_of(method.holder()) {
            let message = match release() >= Release::Jdk25 {
                true => format!("object of type {} is not an instance of {}", object.class(), method.holder()),
                false => "object is not an instance of declaring class".into(),
            };
            return Err(t.throw(ILLEGAL_ARGUMENT, message));
        }
        target = select(object.class(), method).map_err(|problem| wrap(t, problem.throw(t)))?;
        receiver = Some(object);
    }
    let result = call(t, target, receiver, object.get_ref(t, MethodObject::get(t)?.parameters), args.obj(2))?;
    t.boxed(method.result, result)
}

fn new_instance(t: &Thread, args: Args) -> Res<Local> {
    let object = args.non_null(t, 0)?;
    let constructor = method_of(t, object)?;
    let class = constructor.holder();
    class.initialize(t)?;
    if class.is_abstract() {
        return Err(t.throw("java/lang/InstantiationException", class));
    }
    let instance = t.new_instance(class)?;
    call(t, constructor, Some(instance), object.get_ref(t, ConstructorObject::get(t)?.parameters), args.obj(1))?;
    Ok(instance)
}

fn call(
    t: &Thread,
    method: MethodRef,
    receiver: Option<Local>,
    types: Option<Local>,
    arguments: Option<Local>,
) -> Res<Value> {
    let types = t.non_null(types)?;
    let (given, expected) = (arguments.map_or(0, Local::length), types.length());
    if given != expected {
        let counts = (release() >= Release::Jdk21).then(|| format!(": {given} expected: {expected}"));
        return Err(t.throw(ILLEGAL_ARGUMENT, format_args!("wrong number of arguments{}", counts.unwrap_or_default())));
    }
    let mut values: SmallVec<[Value; 8]> = receiver.into_iter().map(Value::from).collect();
    for index in 0..types.length() {
        let parameter = Class::of_mirror(t.non_null(types.element(t, index))?);
        let argument = arguments.and_then(|arguments| arguments.element(t, index));
        if argument.is_none() && release() >= Release::Jdk21 {
            refuse_null(t, parameter.basic)?;
        }
        values.push(convert(t, argument, parameter)?);
    }
    t.call(method, &values).map_err(|thrown| wrap(t, thrown))
}

/// Fails for a primitive type as the JDK's accessor will in later calls: with what its unboxing throws as the cause.
fn refuse_null(t: &Thread, parameter: BasicType) -> Res<()> {
    let Some(wrapper) = wrapper_name(parameter) else { return Ok(()) };
    let name = wrapper.replace("java/lang/", "unbox");
    let descriptor = format!("(Ljava/lang/Object;Z){}", char::from(parameter.letter()));
    let conversions = t.boot_class("sun/invoke/util/ValueConversions")?;
    match t.invoke_static(conversions, &name, &descriptor, &[Value::NULL, false.into()]) {
        Err(thrown) if t.exception_is(NULL_POINTER) => Err(t.throw_wrapped(ILLEGAL_ARGUMENT, thrown)),
        other => other.map(drop),
    }
}

/// Replaces the pending exception by an `InvocationTargetException` that holds it.
fn wrap(t: &Thread, thrown: Thrown) -> Thrown {
    t.throw_wrapped("java/lang/reflect/InvocationTargetException", thrown)
}
