//! A method of a loaded class.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, AtomicUsize, Ordering};

use roya_abi::{LowAddress, MethodBlock, MethodFlags, NativeEntry};
use roya_classfile::{Access, BasicType, Code, FieldType, MethodDescriptor, MethodInfo, Pool};

use super::field::Name;
use super::{Class, ClassRef, Version, compare_by_address, subtype, text};
use crate::heap::FrameMaps;
use crate::loader::Space;
use crate::{natives, vm};

pub type MethodRef = &'static Method;

/// All that it takes a search of the class file to learn of a method: the offset of its code, and then its flags, its
/// parameters' slots and its result's letter in one word.
pub(super) type Summary = [u32; 2];

/// It prints as Java source would declare it, with its class.
#[repr(C)]
pub struct Method {
    pub block: MethodBlock,
    name: Name,
    descriptor: Name,
    pub access: Access,
    pub result: BasicType,
    pub(super) overridden: AtomicBool,
    /// Where the method is described in the class file; 0 for one that the VM made.
    info_offset: u32,
    /// Where its code is there, or 0.
    code_offset: u32,
    /// The `Version` whose class file those are in, or 0 for the class's first.
    version: LowAddress,
    /// For whoever runs the method: the compiler's record of one with code, or what a native body needs.
    pub data: AtomicUsize,
    frame_maps: AtomicPtr<FrameMaps>,
}

compare_by_address!(Method);

/// The slots of a descriptor's parameters, and its result.
fn shape_of(descriptor: &[u8]) -> (usize, BasicType) {
    let (parameter_slots, result) = MethodDescriptor(descriptor).shape();
    (parameter_slots, result.basic())
}

fn summarize(code_offset: u32, flags: MethodFlags, (parameter_slots, result): (usize, BasicType)) -> Summary {
    let [low, high] = flags.bits().to_le_bytes();
    [code_offset, u32::from_le_bytes([low, high, parameter_slots as u8, result.letter()])]
}

impl Method {
    fn new(
        holder: LowAddress,
        access: Access,
        name: &'static [u8],
        descriptor: &'static [u8],
        mut flags: MethodFlags,
        (parameter_slots, result): (usize, BasicType),
    ) -> Method {
        flags.set(MethodFlags::STATIC, access.contains(Access::STATIC));
        flags.set(MethodFlags::SYNCHRONIZED, access.contains(Access::SYNCHRONIZED));
        flags.set(MethodFlags::NATIVE, access.contains(Access::NATIVE));
        Method {
            block: MethodBlock {
                entry: AtomicUsize::new(0),
                native: AtomicUsize::new(0),
                code: AtomicU32::new(0),
                countdown: AtomicI32::new(vm().first_countdown()),
                holder,
                vtable_offset: 0,
                cache_hash: 0,
                flags,
                arg_slots: (parameter_slots + usize::from(!access.contains(Access::STATIC))) as u8,
                result_slots: result.slots() as u8,
            },
            name: Name::new(name),
            descriptor: Name::new(descriptor),
            access,
            result,
            overridden: AtomicBool::new(false),
            info_offset: 0,
            code_offset: 0,
            version: 0,
            data: AtomicUsize::new(0),
            frame_maps: AtomicPtr::default(),
        }
    }

    pub(super) fn declared(holder: LowAddress, info: &MethodInfo<'static>, flags: MethodFlags) -> Method {
        let code_offset = info.code().map_or(0, |code| code.offset);
        Method::summarized(holder, info, summarize(code_offset, flags, shape_of(info.descriptor)))
    }

    pub(super) fn summarized(holder: LowAddress, info: &MethodInfo<'static>, [code_offset, rest]: Summary) -> Method {
        // JVMS 4.6: the other flags of a class initialiser are ignored.
        let access = if info.name == b"<clinit>" { Access::STATIC } else { info.access & Access::METHOD_BITS };
        let [_, _, parameter_slots, result] = rest.to_le_bytes();
        let shape = (parameter_slots.into(), BasicType::from_letter(result));
        let method =
            Method::new(holder, access, info.name, info.descriptor, MethodFlags::from_bits_retain(rest as u16), shape);
        Method { info_offset: info.offset, code_offset, ..method }
    }

    pub(super) fn summary(&self) -> Summary {
        let parameter_slots = usize::from(self.block.arg_slots) - usize::from(!self.is_static());
        summarize(self.code_offset, self.block.flags, (parameter_slots, self.result))
    }

    /// What takes this method's place in a new version of its class.
    pub(super) fn successor(&self, info: &MethodInfo<'static>, version: LowAddress) -> Method {
        let method = Method::declared(self.block.holder, info, self.block.flags);
        method.block.entry.store(vm().stubs().prepare_stub, Ordering::Relaxed);
        Method { version, ..method }
    }

    pub(crate) fn version(&self) -> Option<&'static Version> {
        // SAFETY: a version is in the same arena as its methods.
        unsafe { (self.version as usize as *const Version).as_ref() }
    }

    /// The constants that the method's code refers to.
    pub fn pool(&self) -> Pool<'static> {
        self.version().map_or_else(|| self.holder().pool(), |version| version.view.pool())
    }

    /// A native method that no class file declares. `entry` is its stub.
    pub(crate) fn synthesize(
        space: &Space,
        like: MethodRef,
        descriptor: &[u8],
        flags: MethodFlags,
        entry: usize,
    ) -> &'static mut Method {
        let access = (like.access - Access::SYNCHRONIZED - Access::ABSTRACT - Access::VARARGS)
            | Access::NATIVE
            | Access::SYNTHETIC;
        let (descriptor, flags) = (space.arena.copy(descriptor), flags | MethodFlags::HIDDEN);
        let method = Method::new(like.block.holder, access, like.name(), descriptor, flags, shape_of(descriptor));
        method.block.entry.store(entry, Ordering::Relaxed);
        space.arena.put(method)
    }

    fn standing_in(&'static self, space: &Space, body: NativeEntry) -> &'static mut Method {
        let method = Method::synthesize(space, self, self.descriptor(), MethodFlags::empty(), vm().stubs().native_stub);
        method.data.store(self.address() as usize, Ordering::Relaxed);
        method.bind(body);
        method
    }

    /// A method that takes the same arguments, and throws the reason why none could be selected for this one.
    pub(crate) fn stand_in(&'static self, space: &Space) -> MethodRef {
        self.standing_in(space, natives::unselectable())
    }

    /// A method that runs `body` when `caller` calls this one. It is a private one of the caller's, so the call
    /// selects and initialises nothing.
    pub(crate) fn substitute(&'static self, caller: ClassRef, body: NativeEntry) -> MethodRef {
        let method = self.standing_in(caller.space, body);
        method.block.holder = caller.hub.address();
        method.access = (method.access - Access::PUBLIC - Access::PROTECTED) | Access::PRIVATE;
        method
    }

    /// The method itself, unless it is a stand-in or a substitute for one.
    pub fn stands_for(&'static self) -> MethodRef {
        if self.info_offset != 0 || self.block.flags.contains(MethodFlags::HANDLE_INTRINSIC) {
            return self;
        }
        // SAFETY: `standing_in` stored a method of a class that outlives it.
        unsafe { Method::at(self.data.load(Ordering::Relaxed) as LowAddress) }
    }

    /// Completes a method once it is at its final address.
    pub(super) fn settle(&mut self) {
        self.block.cache_hash = subtype::cache_hash(self.address());
    }

    /// Lets a method of a class that is being linked be called.
    pub(super) fn open(&'static self) {
        let stubs = vm().stubs();
        let entry = if self.is_abstract() {
            self.bind(natives::unselectable());
            stubs.native_stub
        } else if self.is_native() {
            // A library may have registered a body before the class was linked.
            let unbound = natives::unbound as roya_abi::NativeEntry as usize;
            _ = self.block.native.compare_exchange(0, unbound, Ordering::Relaxed, Ordering::Relaxed);
            stubs.native_stub
        } else {
            stubs.prepare_stub
        };
        let is_candidate = self.has(MethodFlags::INTRINSIC_CANDIDATE) && self.holder().loader.is_boot();
        let entry = is_candidate
            .then(|| stubs.intrinsic(self.holder().name, self.name(), self.descriptor()))
            .flatten()
            .unwrap_or(entry);
        // Another thread may have linked the class, and run the method, meanwhile.
        // Release: pairs with the load of the entry in generated code, which must then see a bound body.
        _ = self.block.entry.compare_exchange(0, entry, Ordering::Release, Ordering::Relaxed);
    }

    /// # Safety
    /// `address` must be that of a method whose class is still loaded.
    pub unsafe fn at(address: LowAddress) -> MethodRef {
        // SAFETY: the caller vouches for the address.
        unsafe { &*(address as usize as *const Method) }
    }

    pub fn of(block: &MethodBlock) -> MethodRef {
        // SAFETY: every block is the first field of a method.
        unsafe { Method::at(block.address()) }
    }

    pub fn address(&self) -> LowAddress {
        self.block.address()
    }

    pub fn name(&self) -> &'static [u8] {
        self.name.get()
    }

    pub fn descriptor(&self) -> &'static [u8] {
        self.descriptor.get()
    }

    pub fn parameters(&self) -> impl Iterator<Item = FieldType<'static>> + use<> {
        MethodDescriptor(self.descriptor()).parameters()
    }

    #[inline]
    pub fn holder(&self) -> ClassRef {
        // SAFETY: a method is freed no later than its holder.
        unsafe { Class::at_hub(self.block.holder) }
    }

    /// `None` for a method that the VM made.
    pub fn info(&self) -> Option<MethodInfo<'static>> {
        (self.info_offset != 0).then(|| MethodInfo::at(self.pool(), self.info_offset))
    }

    /// The original bytecode.
    pub fn code(&self) -> Option<Code<'static>> {
        self.code_in(self.pool())
    }

    pub(super) fn code_in(&self, pool: Pool<'static>) -> Option<Code<'static>> {
        (self.code_offset != 0).then(|| Code::at(pool, self.code_offset))
    }

    /// The position of a declared method in its holder's `methods`.
    pub fn index(&self) -> usize {
        if self.version != 0 {
            return self.holder().declared_method(self.name(), self.descriptor()).expect("the first version").index();
        }
        (self.address() as usize - self.holder().methods.as_ptr() as usize) / size_of::<Method>()
    }

    /// Which slots of an interpreted frame hold references. It is computed at the first need, often in a pause.
    pub(crate) fn frame_maps(&self) -> &'static FrameMaps {
        // Acquire and release: the exchange publishes the maps to these loads.
        let mut maps = self.frame_maps.load(Ordering::Acquire);
        if maps.is_null() {
            let fresh = self.holder().space.keep(FrameMaps::new(&self.info().expect("an interpreted method")));
            let fresh = std::ptr::from_ref(fresh).cast_mut();
            let exchanged = self.frame_maps.compare_exchange(maps, fresh, Ordering::AcqRel, Ordering::Acquire);
            maps = exchanged.err().unwrap_or(fresh);
        }
        // SAFETY: the maps live as long as the holder's space.
        unsafe { &*maps }
    }

    pub fn has(&self, flag: MethodFlags) -> bool {
        self.block.flags.contains(flag)
    }

    pub fn is_static(&self) -> bool {
        self.access.contains(Access::STATIC)
    }

    pub fn is_public(&self) -> bool {
        self.access.contains(Access::PUBLIC)
    }

    pub fn is_private(&self) -> bool {
        self.access.contains(Access::PRIVATE)
    }

    pub fn is_abstract(&self) -> bool {
        self.access.contains(Access::ABSTRACT)
    }

    pub fn is_native(&self) -> bool {
        self.access.contains(Access::NATIVE)
    }

    pub fn is_synchronized(&self) -> bool {
        self.access.contains(Access::SYNCHRONIZED)
    }

    pub fn is_constructor(&self) -> bool {
        self.name() == b"<init>"
    }

    /// Whether every call that resolves to this method runs it.
    pub fn is_statically_bound(&self) -> bool {
        self.access.intersects(Access::STATIC | Access::PRIVATE | Access::FINAL)
            || self.holder().is_final()
            || self.is_constructor()
    }

    /// Whether a loaded class overrides this method of a class. It says nothing of an interface's methods.
    /// It changes only under [`Vm::hierarchy`](crate::Vm::hierarchy).
    pub fn is_overridden(&self) -> bool {
        self.overridden.load(Ordering::Relaxed)
    }

    /// As if `class` declared it.
    pub fn signature_in(&self, class: &Class) -> String {
        MethodDescriptor(self.descriptor()).java_signature(class.name, self.name())
    }

    pub fn unqualified_signature(&self) -> String {
        let descriptor = MethodDescriptor(self.descriptor());
        format!("{} {}({})", descriptor.return_type().java_name(), text(self.name()), descriptor.java_parameters())
    }
}

impl fmt::Display for Method {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.signature_in(self.holder()))
    }
}
