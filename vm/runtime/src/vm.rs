//! The process's one VM.

use std::fmt::Display;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};
use roya_abi::{Entries, JdkLayout, NativeEntry};
use roya_classfile::DynamicRef;
use roya_gc::{Heap, SlotSet, Strength};
use roya_home::{Home, Release};
use roya_interpreter::{Config, Interpreter};
use roya_masm::Target;
use roya_options::{Mode, Options};

use crate::class::mirror;
use crate::exceptions::SpareErrors;
use crate::frames::InterpretedFrame;
use crate::link::CallLink;
use crate::loader::{BootPath, Constraints, Space};
use crate::strings::StringTable;
use crate::{ClassRef, Known, Loader, LoaderRef, MethodRef, ModuleRef, Res, Thread, heap, known};

/// What the runtime needs from the layers that are built on it.
pub struct Hooks {
    /// The address of JNI's function table.
    pub jni_functions: usize,
    /// Finds the body of a native method at its first call, or throws `UnsatisfiedLinkError`.
    pub bind_native: fn(&Thread, MethodRef) -> Res<NativeEntry>,
    /// Links an `invokedynamic` site of a class without running its bootstrap method, where it knows how.
    pub link_call_site: fn(&Thread, ClassRef, DynamicRef<'static>) -> Res<Option<CallLink>>,
    /// Told the message of each `OutOfMemoryError` before it is thrown.
    pub out_of_memory: fn(&Thread, &str),
    /// Called at a poll that has fired because another thread asked for attention. It may block.
    pub attend: fn(&Thread),
    /// The body, if any, that takes a boot class's calls of a method. It can reach the method through
    /// [`Method::stands_for`](crate::Method::stands_for).
    pub substitute: fn(ClassRef, MethodRef) -> Option<NativeEntry>,
}

/// The just-in-time compiler, as the runtime sees it.
pub trait Compiler: Sync {
    /// The calls and back edges after which a new method is first reported to [`hot_method`](Compiler::hot_method).
    fn first_countdown(&self) -> i32;

    /// The method of the top frame has counted down: see [`Entries::hot_method`]. It sets the next countdown.
    /// To replace the frame it returns an entry, after [`Thread::hand_over_frame`].
    fn hot_method(&self, t: &Thread, frame: InterpretedFrame, is_back_edge: bool) -> Res<Option<usize>>;

    /// A class has joined the hierarchy. Code that assumed otherwise must be invalid on return.
    /// It is called under [`Vm::hierarchy`], before any other thread can use the class.
    fn class_added(&self, class: ClassRef);

    /// The target of a call site has been changed. Code that folded the old one must be invalid on return.
    fn call_site_changed(&self, t: &Thread, call_site: crate::Local);

    /// These methods have successors now: see [`Method::latest`](crate::Method::latest). Code that inlined or directly calls
    /// them must be invalid on return, and their entries must not be set again. It is called under [`Vm::hierarchy`].
    fn methods_replaced(&self, t: &Thread, methods: &[MethodRef]);

    /// While paused, for a debugger, no compiled code is entered or installed, and all that there was is invalid on
    /// return. It is called under [`Vm::hierarchy`], often with no change.
    fn set_paused(&self, t: &Thread, paused: bool);

    /// These classes are about to be freed. Called in a pause; no frame runs their methods.
    fn classes_unloading(&self, classes: &[ClassRef]);

    /// A poll has fired because the thread's attention was requested.
    fn polled(&self, t: &Thread);
}

pub struct Vm {
    pub options: &'static Options,
    pub java_home: PathBuf,
    pub release: Release,
    pub heap: &'static Heap,
    pub hooks: Hooks,
    pub boot_path: BootPath,
    pub boot_loader: LoaderRef,
    pub java_base: ModuleRef,
    /// JNI's global and weak global references, and the VM's own.
    pub globals: SlotSet,
    pub weak_globals: SlotSet,
    /// Weak and near, for compiled code that frozen frames are in.
    pub(crate) anchors: SlotSet,
    /// Held while a class joins the hierarchy and its loader, and while compiled code checks its assumptions.
    pub hierarchy: roya_threads::Mutex<()>,
    pub classes_loaded: AtomicU64,
    pub classes_unloaded: AtomicU64,
    compiler: Option<&'static dyn Compiler>,
    stubs: OnceLock<Interpreter>,
    can_throw: AtomicBool,
    pub(crate) known: OnceLock<Known>,
    pub(crate) spare_errors: OnceLock<SpareErrors>,
    pub(crate) strings: StringTable,
    pub(crate) constraints: Mutex<Constraints>,
    pub(crate) spaces: RwLock<Vec<&'static Space>>,
}

static VM: OnceLock<Vm> = OnceLock::new();

#[inline]
pub fn vm() -> &'static Vm {
    VM.get().expect("the VM has been created")
}

/// The release of the JDK that this VM runs under.
#[inline]
pub fn release() -> Release {
    vm().release
}

/// Ends the process for a fault that Java code cannot be told about yet.
pub fn fail_to_start(reason: impl Display) -> ! {
    roya_log::flush();
    roya_log::outln!("Error occurred during initialization of VM\n{reason}");
    std::process::exit(1)
}

impl Vm {
    /// Reserves the heap, attaches the calling thread, loads the first classes and generates the interpreter.
    /// No class is initialised, and no Java code has run. Call it once.
    pub fn create(
        home: &Home,
        hooks: Hooks,
        compiler: Option<&'static dyn Compiler>,
    ) -> Result<&'static Thread, String> {
        let options = roya_options::options();
        roya_sync::set_processors(heap::processors());
        let heap = heap::create(options)?;
        let boot_path = BootPath::open(&home.path, &options.patched_modules)?;
        options.boot_class_path.iter().for_each(|path| boot_path.append(path.as_ref()));
        let boot_loader = Loader::new_boot(heap);
        let created = Vm {
            options,
            java_home: home.path.clone(),
            release: home.release,
            heap,
            hooks,
            boot_path,
            boot_loader,
            java_base: boot_loader.new_module("java.base"),
            globals: heap.new_far_slot_set(Strength::Strong),
            weak_globals: heap.new_far_slot_set(Strength::Weak),
            anchors: heap.new_slot_set(Strength::Weak, 0),
            hierarchy: roya_threads::Mutex::new(()),
            classes_loaded: AtomicU64::new(0),
            classes_unloaded: AtomicU64::new(0),
            compiler: compiler.filter(|_| options.mode != Mode::Interpreted),
            stubs: OnceLock::new(),
            can_throw: AtomicBool::new(false),
            known: OnceLock::new(),
            spare_errors: OnceLock::new(),
            strings: StringTable::new(heap.new_far_slot_set(Strength::Weak)),
            constraints: Mutex::default(),
            spaces: RwLock::new(vec![boot_loader.space]),
        };
        VM.set(created).map_err(|_| "this process already has a VM")?;
        let t = Thread::attach().map_err(|error| error.to_string())?;
        t.scope(|| vm().load_first_classes(t)).map_err(|_| "the JDK's first classes cannot be loaded")?;
        Ok(t)
    }

    fn load_first_classes(&self, t: &Thread) -> Res<()> {
        let first = Known::load(t)?;
        let fields = &self.known.get_or_init(|| first).fields;
        self.boot_loader.space.adopt(known().primitives());
        self.all_classes().into_iter().try_for_each(|class| mirror::create(t, class, None, None))?;
        let boolean_array = known().primitive(roya_classfile::BasicType::Boolean).array_class(t)?.hub.address();
        let layout = JdkLayout {
            handle_form: fields.handle_form,
            form_vmentry: fields.form_vmentry,
            member_target: fields.member_target,
            mirror_hub: fields.class_hub,
            referent: fields.reference_referent,
        };
        let config = Config {
            entries: *self.entries(),
            layout,
            target: self.target(),
            boolean_array,
            counts: self.compiler.is_some(),
        };
        self.stubs.get_or_init(|| Interpreter::generate(roya_gc::low::reserve(roya_interpreter::CODE_BYTES), &config));
        Ok(())
    }

    /// The interpreter and the stubs.
    #[inline]
    pub fn stubs(&self) -> &Interpreter {
        self.stubs.get().expect("the interpreter has been generated")
    }

    pub fn entries(&self) -> &'static Entries {
        &crate::entries::ENTRIES
    }

    /// What generated code must know of this heap and this processor.
    pub fn target(&self) -> Target {
        Target::new(self.heap.barriers())
    }

    /// Whether an agent may set breakpoints and read variables. That is settled before any Java code runs.
    pub fn is_debuggable(&self) -> bool {
        self.stubs().has_probes()
    }

    /// `None` under `-Xint`.
    pub fn compiler(&self) -> Option<&'static dyn Compiler> {
        self.compiler
    }

    pub(crate) fn first_countdown(&self) -> i32 {
        self.compiler.map_or(i32::MAX, Compiler::first_countdown)
    }

    /// The size of a reference in the heap.
    pub fn reference_size(&self) -> usize {
        self.heap.encoding().bytes()
    }

    /// Until this is called, which needs a current `java.lang.Thread`, a throw from the VM ends the process.
    pub fn allow_exceptions(&self) {
        self.can_throw.store(true, Ordering::Relaxed);
    }

    pub(crate) fn can_throw(&self) -> bool {
        self.can_throw.load(Ordering::Relaxed)
    }

    /// Every loaded class, arrays and primitive types included. Those of other loaders than the JDK's own may be
    /// unloaded at the next safepoint.
    pub fn all_classes(&self) -> Vec<ClassRef> {
        self.spaces.read().iter().flat_map(|space| space.classes()).collect()
    }
}
