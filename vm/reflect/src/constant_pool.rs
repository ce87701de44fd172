//! `jdk.internal.reflect.ConstantPool`, through which the JDK parses annotations.

use roya_classfile::{Pool, Tag};
use roya_runtime::exceptions::ILLEGAL_ARGUMENT;
use roya_runtime::link::Linker;
use roya_runtime::{Args, ClassRef, Local, Res, Thread, strings};

use crate::binding::{class_argument, string_array};
use crate::members::{reflect_field, reflect_method};

layout!(PoolObject = "jdk/internal/reflect/ConstantPool" { owner = "constantPoolOop" });

const METHODS: &[Tag] = &[Tag::Methodref, Tag::InterfaceMethodref];
const MEMBERS: &[Tag] = &[Tag::Fieldref, Tag::Methodref, Tag::InterfaceMethodref];

natives! {
    b"getSize0" => |t, args| Ok(class_argument(t, args, 1)?.pool().count() as i32),
    b"getTagAt0" => |t, args| Entry::any(t, args).map(|entry| entry.pool.tag(entry.index) as i8),
    b"getIntAt0" => |t, args| read(t, args, &[Tag::Integer], Pool::integer),
    b"getLongAt0" => |t, args| read(t, args, &[Tag::Long], Pool::long),
    b"getFloatAt0" => |t, args| read(t, args, &[Tag::Float], Pool::float),
    b"getDoubleAt0" => |t, args| read(t, args, &[Tag::Double], Pool::double),
    b"getStringAt0" => |t, args| strings::intern_mutf8(t, read(t, args, &[Tag::String], Pool::string)?),
    b"getUTF8At0" => |t, args| strings::from_mutf8(t, read(t, args, &[Tag::Utf8], Pool::utf8)?),
    b"getClassRefIndexAt0" => |t, args| read(t, args, MEMBERS, Pool::first_item).map(i32::from),
    b"getNameAndTypeRefIndexAt0" => |t, args| {
        let tags = [Tag::Fieldref, Tag::Methodref, Tag::InterfaceMethodref, Tag::InvokeDynamic];
        read(t, args, &tags, Pool::second_item).map(i32::from)
    },
    b"getNameAndTypeRefInfoAt0" => |t, args| {
        string_array(t, &<[_; 2]>::from(read(t, args, &[Tag::NameAndType], Pool::name_and_type)?))
    },
    b"getMemberRefInfoAt0" => |t, args| {
        let Entry { pool, index, .. } = Entry::new(t, args, MEMBERS)?;
        let member = pool.member(index);
        string_array(t, &[pool.class_name(member.class_index), member.name, member.descriptor])
    },
    b"getClassAt0" | b"getClassAtIfLoaded0" => |t, args| {
        let entry = Entry::new(t, args, &[Tag::Class])?;
        Ok(entry.class(t, args, entry.index)?.map(|class| class.mirror()))
    },
    b"getMethodAt0" | b"getMethodAtIfLoaded0" => |t, args| {
        member(t, args, METHODS, "method", |class, name, descriptor| {
            class.find_method(name, descriptor).map(|method| reflect_method(t, method))
        })
    },
    b"getFieldAt0" | b"getFieldAtIfLoaded0" => |t, args| {
        member(t, args, &[Tag::Fieldref], "field", |class, name, descriptor| {
            class.find_field(name, descriptor).map(|field| reflect_field(t, field))
        })
    },
}

/// A new `ConstantPool` for the class of `mirror`.
pub(crate) fn reflect(t: &Thread, mirror: Local) -> Res<Local> {
    let layout = PoolObject::get(t)?;
    t.new_instance(layout.class).inspect(|object| object.set_ref(t, layout.owner, Some(mirror)))
}

/// The constant that the arguments name.
struct Entry {
    owner: ClassRef,
    pool: Pool<'static>,
    index: u16,
}

impl Entry {
    fn any(t: &Thread, args: Args) -> Res<Entry> {
        let (owner, index) = (class_argument(t, args, 1)?, args.int(2) as usize);
        if !(1..owner.pool().count()).contains(&index) {
            return Err(t.throw(ILLEGAL_ARGUMENT, "Constant pool index out of bounds"));
        }
        Ok(Entry { owner, pool: owner.pool(), index: index as u16 })
    }

    fn new(t: &Thread, args: Args, tags: &[Tag]) -> Res<Entry> {
        let entry = Entry::any(t, args)?;
        let fits = tags.contains(&entry.pool.tag(entry.index));
        if fits { Ok(entry) } else { Err(t.throw(ILLEGAL_ARGUMENT, "Wrong type at constant pool index")) }
    }

    /// Resolves a class constant, except that the `IfLoaded` methods load nothing.
    fn class(&self, t: &Thread, args: Args, index: u16) -> Res<Option<ClassRef>> {
        if args.method.name().ends_with(b"IfLoaded0") {
            return Ok(self.owner.loader.peek(self.pool.class_name(index)));
        }
        Linker::new(t, self.owner).class(index).map(Some)
    }
}

fn read<T>(t: &Thread, args: Args, tags: &[Tag], accessor: fn(&Pool<'static>, u16) -> T) -> Res<T> {
    Entry::new(t, args, tags).map(|entry| accessor(&entry.pool, entry.index))
}

fn member(
    t: &Thread,
    args: Args,
    tags: &[Tag],
    kind: &str,
    find: impl FnOnce(ClassRef, &[u8], &[u8]) -> Option<Res<Local>>,
) -> Res<Option<Local>> {
    let entry = Entry::new(t, args, tags)?;
    let member = entry.pool.member(entry.index);
    let missing =
        || Err(t.throw("java/lang/RuntimeException", format_args!("Unable to look up {kind} in target class")));
    let class = entry.class(t, args, member.class_index)?;
    class.map(|class| find(class, member.name, member.descriptor).unwrap_or_else(missing)).transpose()
}
