//! Frameless entries for the JDK's hottest native methods. Those that meet a rare case go on to the native stub.

use roya_abi::HubFlags;
use roya_gc::{Shape, ShapeKind};
use roya_masm::layout::*;
use roya_masm::*;

use super::fields::Storage;
use super::{Generator, Symbol};

const UNSAFE: &str = "jdk/internal/misc/Unsafe";

/// An `Unsafe` access has its base in `rsi` and its offset in `rdx`, and its values from `r8` on.
const UNSAFE_FIELD: Mem = RSI.at(0).indexed(RDX, 1);

/// A method, by the pieces of its name.
#[derive(Clone, Copy)]
pub struct Intrinsic {
    class: &'static str,
    name: [&'static str; 3],
    /// How the descriptor starts: enough to tell overloads apart.
    parameters: &'static str,
}

impl Intrinsic {
    pub fn matches(&self, class: &[u8], name: &[u8], descriptor: &[u8]) -> bool {
        self.class.as_bytes() == class
            && self.name.iter().try_fold(name, |rest, piece| rest.strip_prefix(piece.as_bytes())) == Some(b"")
            && descriptor.starts_with(self.parameters.as_bytes())
    }
}

type Entries = Vec<(Intrinsic, Label)>;

impl Generator<'_> {
    pub fn intrinsics(&mut self) -> Entries {
        let (mut all, native, referent) = (Entries::new(), self.points.native, self.config.layout.referent);
        let mut add = |methods: &[[&'static str; 3]], emit: &dyn Fn(&mut Self)| {
            let entry = self.intrinsic(methods[0][1], emit);
            let intrinsic =
                |&[class, name, parameters]: &[&'static str; 3]| Intrinsic { class, name: [name, "", ""], parameters };
            all.extend(methods.iter().map(|method| (intrinsic(method), entry)));
        };
        add(&[["java/lang/Object", "hashCode", "("], ["java/lang/System", "identityHashCode", "("]], &|g| {
            g.test(Q, RDI, RDI);
            g.jcc(Cond::E, native);
            g.identity_hash(RAX, RDI, native);
        });
        add(&[["java/lang/Object", "<init>", "("]], &|g| {
            let (register, call_vm) = (g.config.entries.register_finalizer, g.a.stubs.call_vm);
            let finalizable = g.defer(move |a| {
                a.mov(Q, RSI, RDI);
                a.mov(Q, RAX, register as usize);
                a.jmp_address(call_vm);
            });
            g.load_hub(RAX, RDI);
            g.test(B, RAX.at(HUB_FLAGS), HubFlags::FINALIZABLE.bits());
            g.jcc(Cond::NE, finalizable);
        });
        add(&[["java/lang/Object", "getClass", "("]], &|g| {
            g.load_hub(RAX, RDI);
            g.load_mirror(RAX);
        });
        add(&[["java/lang/Thread", "currentThread", "("]], &|g| g.mov(Q, RAX, CURRENT_THREAD));
        let reinterpretations = [
            ["java/lang/Float", "floatToRawIntBits", "("],
            ["java/lang/Float", "intBitsToFloat", "("],
            ["java/lang/Double", "doubleToRawLongBits", "("],
            ["java/lang/Double", "longBitsToDouble", "("],
        ];
        add(&reinterpretations, &|g| g.mov(Q, RAX, RDI));
        add(&[["java/lang/Math", "sqrt", "("], ["java/lang/StrictMath", "sqrt", "("]], &|g| {
            g.op2(Code::Movq_xmm_rm64, XMM0, RDI.q());
            g.op2(Code::Sqrtsd_xmm_xmmm64, XMM0, XMM0);
            g.op2(Code::Movq_rm64_xmm, RAX.q(), XMM0);
        });
        for function in roya_intrinsics::MATH {
            add(&[[function.class, function.name, function.descriptor]], &|g| {
                g.op2(Code::Movq_xmm_rm64, XMM0, RDI.q());
                g.op2(Code::Movq_xmm_rm64, Xmm(1), RDX.q());
                g.call_leaf(function.address() as *const ());
                g.op2(Code::Movq_rm64_xmm, RAX.q(), XMM0);
            });
        }
        // Unlike the other checksums, this one is not native. Its callers have checked the range.
        for (name, descriptor, has_long) in
            [("updateBytes", "(I[BII)I", false), ("updateDirectByteBuffer", "(IJII)I", true)]
        {
            let class = "java/util/zip/CRC32C";
            let Some(leaf) = roya_intrinsics::find(class.as_bytes(), name.as_bytes(), descriptor.as_bytes()) else {
                continue;
            };
            add(&[[class, name, descriptor]], &|g| {
                if has_long {
                    g.mov(D, RDX, RCX);
                    g.mov(D, RCX, R8);
                }
                // An empty buffer may have no address, which the leaf would decline.
                let done = g.label();
                g.mov(D, RAX, RDI);
                g.cmp(D, RDX, RCX);
                g.jcc(Cond::GE, done);
                g.call_leaf(leaf.address() as *const ());
                g.bind(done);
            });
        }
        for (name, second_wins) in [("min", Cond::G), ("max", Cond::L)] {
            add(&[["java/lang/Math", name, "(II)"]], &|g| {
                g.mov(D, RAX, RDI);
                g.cmp(D, RDI, RSI);
                g.cmov(second_wins, D, RAX, RSI);
            });
        }
        add(&[["java/lang/ref/Reference", "get", "("]], &|g| {
            g.load_ref(RAX, RDI.at(referent as i32));
            g.keep_alive(RAX, RCX);
        });
        add(&[["java/lang/System", "arraycopy", "("]], &Self::array_copy);
        self.unsafe_accesses(&mut all);
        all
    }

    fn intrinsic(&mut self, name: &'static str, emit: impl Fn(&mut Self)) -> Label {
        let entry = self.name(Symbol::Named(name));
        emit(self);
        self.return_normally();
        entry
    }

    /// Copies between arrays of one class, within their bounds.
    fn array_copy(&mut self) {
        let [source, source_index, target, target_index, length, ..] = JAVA_ARGS;
        let (hub, native) = (R9, self.points.native);
        for (array, index) in [(source, source_index), (target, target_index)] {
            self.test(Q, array, array);
            self.jcc(Cond::E, native);
            self.mov(D, index, index);
        }
        self.mov(D, length, length);
        self.load_hub(hub, source);
        self.cmp(D, hub, target.at(OBJECT_HUB));
        self.jcc(Cond::NE, native);
        self.test(B, hub.at(HUB_FLAGS), HubFlags::ARRAY.bits());
        self.jcc(Cond::E, native);
        // Zero-extended, a negative number exceeds every length.
        for (array, index) in [(source, source_index), (target, target_index)] {
            self.lea(Q, RAX, index.at(0).indexed(length, 1));
            self.mov(D, R10, array.at(ARRAY_LENGTH));
            self.cmp(Q, RAX, R10);
            self.jcc(Cond::A, native);
        }

        let (from, to, [references, done]) = (RSI, RDX, self.labels());
        self.mov(D, RAX, target_index);
        self.movzx(RCX, B, hub.at(Shape::ELEMENT_SHIFT_OFFSET as i32));
        self.shl(Q, source_index, RCX);
        self.shl(Q, RAX, RCX);
        self.lea(Q, from, source.at(ARRAY_ELEMENTS).indexed(source_index, 1));
        self.lea(Q, to, target.at(ARRAY_ELEMENTS).indexed(RAX, 1));
        self.cmp(B, hub.at(Shape::KIND_OFFSET as i32), ShapeKind::ReferenceArray as i32);
        self.jcc_short(Cond::E, references);
        self.mov(Q, RDI, from);
        self.mov(Q, RSI, to);
        self.shl(Q, length, RCX);
        self.mov(Q, RDX, length);
        self.call_leaf(roya_intrinsics::copy as *const ());
        self.jmp_short(done);
        self.bind(references);
        self.lea(Q, RDI, MUTATOR);
        self.mov(D, RCX, length);
        self.call_leaf(roya_gc::barrier::copy_references as *const ());
        self.bind(done);
    }

    /// Accesses to the heap. Those to other memory can fault, so they stay native.
    fn unsafe_accesses(&mut self, all: &mut Entries) {
        let types = [
            ("Byte", Storage::Signed(B)),
            ("Char", Storage::Unsigned(W)),
            ("Short", Storage::Signed(W)),
            ("Int", Storage::Unsigned(D)),
            ("Long", Storage::Unsigned(Q)),
            ("Reference", Storage::Reference),
        ];
        for (name, storage) in types {
            let mut add = |verb, suffixes: &[&'static str], emit: &dyn Fn(&mut Self)| {
                let entry = self.intrinsic("Unsafe access", |g| {
                    g.test(Q, RSI, RSI);
                    g.a.jcc(Cond::E, g.points.native);
                    emit(g);
                });
                let parameters = "(Ljava/lang/Object;J";
                let intrinsic = |&suffix| Intrinsic { class: UNSAFE, name: [verb, name, suffix], parameters };
                all.extend(suffixes.iter().map(|suffix| (intrinsic(suffix), entry)));
            };
            add("get", &["", "Volatile"], &|g| {
                g.load_from_heap(storage, RAX, UNSAFE_FIELD);
                if storage == Storage::Reference {
                    // It may be a referent.
                    g.keep_alive(RAX, RCX);
                }
            });
            add("put", &[""], &|g| g.store_to_heap(storage, UNSAFE_FIELD, R8));
            add("put", &["Volatile"], &|g| {
                g.store_to_heap(storage, UNSAFE_FIELD, R8);
                g.store_load_fence();
            });
            if matches!(storage, Storage::Unsigned(D | Q) | Storage::Reference) {
                add("compareAndSet", &[""], &|g| g.compare_and_set(storage));
            }
        }
    }

    fn compare_and_set(&mut self, storage: Storage) {
        let (size, expected, new) = match storage {
            Storage::Reference => {
                self.keep_alive(R8, RCX);
                (self.ref_size(), self.encode_ref(R8, R8), self.encode_ref(R9, R9))
            }
            Storage::Unsigned(Q) => (Q, R8, R10),
            _ => (D, R8, R9),
        };
        self.mov(Q, RAX, expected);
        self.lock().cmpxchg(size, UNSAFE_FIELD, new);
        self.setcc(Cond::E, RAX);
        self.movzx(RAX, B, RAX);
        if storage == Storage::Reference {
            self.post_write_barrier(UNSAFE_FIELD, RCX);
        }
    }
}
