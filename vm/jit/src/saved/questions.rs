//! A host that takes down what it is asked, and the asking of the same questions in a later run.
//!
//! The code is a function of the answers, so it is right wherever they are the same. Profiles, counts and traps only
//! choose among programs that are all right, and are not compared.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use roya_classfile::Tag;
use roya_compiler::Profile;
use roya_compiler::host::*;
use roya_compiler::ir::{Kind, Reason};
use roya_runtime::Thread;
use roya_runtime::link::Linker;

use super::Miss;
use super::transcript::{Answer, Argument, Recording, Replay, Tape, Told};
use crate::host::RuntimeHost;
use crate::method_at;

/// What a compilation has drawn on besides the answers.
#[derive(Default)]
pub(super) struct Notes {
    /// The objects that the code names, by number, with their slots.
    pub slots: Vec<(u32, u32)>,
    pub numbers: Vec<i64>,
    /// The speculations that it avoided: the method's number, the bci and the reason.
    pub traps: Vec<[u32; 3]>,
    /// The methods whose profiles it read.
    pub profiled: Vec<MethodId>,
}

pub(crate) struct Recorder<'a> {
    host: &'a RuntimeHost,
    pub(super) recording: RefCell<Recording>,
    pub(super) notes: RefCell<Notes>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(host: &'a RuntimeHost, root: MethodId) -> Self {
        let mut recording = Recording::default();
        recording.method_number(root);
        Recorder { host, recording: recording.into(), notes: RefCell::default() }
    }

    fn require(&self, class: ClassId) -> ClassId {
        self.recording.borrow_mut().classes.number(class, true);
        class
    }
}

fn add_once<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// Makes the recorded methods of [`Host`], and [`ask`]. An answer that matches the `unless` pattern leaves the code
/// nothing to rely on, and is not recorded.
macro_rules! questions {
    ($(fn $name:ident($($argument:ident: $type:ty),*) -> $answer:ty $(, unless $nothing:path)?;)* others { $($other:tt)* }) => {
        #[expect(non_camel_case_types)]
        enum Question {
            $($name),*
        }

        #[deny(clippy::missing_trait_methods)]
        impl Host for Recorder<'_> {
            $(fn $name(&self, $($argument: $type),*) -> $answer {
                let answer = self.host.$name($($argument),*);
                $(if let $nothing = answer {
                    return answer;
                })?
                self.recording.borrow_mut().exchange(|tape| {
                    tape.exact(Question::$name as u64)?;
                    $($argument.write(tape)?;)*
                    answer.tell(tape)
                });
                answer
            })*

            $($other)*
        }

        fn ask(host: &RuntimeHost, question: u32, replay: &mut Replay) -> Told {
            $(if question == Question::$name as u32 {
                $(let $argument: $type = Argument::read(replay)?;)*
                return host.$name($($argument),*).tell(replay);
            })*
            unreachable!("this build wrote the transcript")
        }
    };
}

questions! {
    fn class(class: ClassId) -> ClassInfo<'_>;
    fn method(method: MethodId) -> MethodInfo<'_>;
    fn handlers(method: MethodId) -> Vec<Handler>;
    fn is_subtype(class: ClassId, of: ClassId) -> bool;
    fn array_class(component: ClassId) -> Option<ClassId>, unless None;
    fn resolve_constant(method: MethodId, index: u16) -> Option<Constant>, unless None;
    fn resolve_class(method: MethodId, index: u16) -> Option<ClassId>, unless None;
    fn resolve_field(method: MethodId, index: u16, opcode: u8) -> Option<FieldInfo>, unless None;
    fn resolve_call(method: MethodId, bci: u32, index: u16, opcode: u8) -> Option<CallSite>, unless None;
    fn loaded_class(method: MethodId, name: &[u8]) -> Option<ClassId>, unless None;
    fn field_named(class: ClassId, name: &[u8]) -> Option<FieldInfo>;
    fn field_at(class: ClassId, offset: u32) -> Option<FieldInfo>;
    fn select_method(receiver: ClassId, method: MethodId) -> Option<MethodId>;
    fn assume_unique_method(receiver: ClassId, method: MethodId) -> Option<MethodId>, unless None;
    fn assume_unique_class(class: ClassId) -> Option<ClassId>, unless None;
    fn assume_call_site_target(call_site: ObjectId) -> Option<ObjectId>, unless None;
    fn method_handle_entry(handle: ObjectId) -> Option<MethodId>, unless None;
    fn member_target(member: ObjectId, dispatched: bool) -> Option<CallSite>, unless None;
    fn mirror(class: ClassId) -> ObjectId;
    fn mirrored_class(object: ObjectId) -> Option<ClassId>;
    fn class_of(object: ObjectId) -> ClassId;
    fn read(object: ObjectId, offset: u32, kind: Kind) -> Constant;

    others {
        fn known_class(&self, class: KnownClass) -> ClassId {
            self.require(self.host.known_class(class))
        }

        fn profiled_class(&self, hub: u32) -> Option<ClassId> {
            self.host.profiled_class(hub).map(|class| self.require(class))
        }

        fn object_slot(&self, object: ObjectId) -> u32 {
            let slot = self.host.object_slot(object);
            add_once(&mut self.notes.borrow_mut().slots, (self.recording.borrow_mut().object_number(object), slot));
            slot
        }

        fn note_number(&self, bits: i64) {
            self.notes.borrow_mut().numbers.push(bits);
        }

        fn has_trapped(&self, method: MethodId, bci: u32, reason: Reason) -> bool {
            let has_trapped = self.host.has_trapped(method, bci, reason);
            if has_trapped {
                let method = self.recording.borrow_mut().method_number(method);
                add_once(&mut self.notes.borrow_mut().traps, [method, bci, reason as u32]);
            }
            has_trapped
        }

        fn profile(&self, method: MethodId) -> Option<Arc<Profile>> {
            self.host.profile(method).inspect(|_| add_once(&mut self.notes.borrow_mut().profiled, method))
        }

        // The entry's key settles the answers to these, and nothing is saved under a debugger.

        fn is_debuggable(&self) -> bool {
            self.host.is_debuggable()
        }

        fn layout(&self) -> Layout {
            self.host.layout()
        }

        fn helper(&self, helper: Helper) -> usize {
            self.host.helper(helper)
        }

        fn watched_locals(&self, method: MethodId) -> Vec<(Range<u32>, u16)> {
            self.host.watched_locals(method)
        }

        fn watched_kind(&self, method: MethodId, bci: u32, local: usize) -> Option<Kind> {
            self.host.watched_kind(method, bci, local)
        }

        // Any answer to these gives right code.

        fn allocate_counters(&self, words: u32) -> u32 {
            self.host.allocate_counters(words)
        }

        fn read_counter(&self, address: u32) -> u32 {
            self.host.read_counter(address)
        }

        fn optimized_size(&self, method: MethodId) -> u32 {
            self.host.optimized_size(method)
        }
    }
}

/// Asks every question again, which also leaves in the host's ledger all that a compilation would have. It may reach a
/// safepoint.
pub(super) fn ask_again(t: &Thread, host: &RuntimeHost, replay: &mut Replay) -> Told {
    while !replay.input.0.is_empty() {
        let question = replay.input.number();
        if question == Question::resolve_constant as u32 {
            let arguments = replay.input;
            resolve_string(t, Argument::read(replay)?, Argument::read(replay)?)?;
            replay.input = arguments;
        }
        ask(host, question, replay)?;
    }
    Ok(())
}

/// No program can observe this, and the code need not wait for every path to have been taken.
fn resolve_string(t: &Thread, method: MethodId, index: u16) -> Told {
    let method = method_at(method.0);
    if method.pool().tag(index) == Tag::String && Linker::of(Some(t), method).constant(index).is_err() {
        t.clear_exception();
        return Err(Miss::Early);
    }
    Ok(())
}
