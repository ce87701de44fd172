//! Reads what [`crate::MetadataBuilder`] wrote. Nothing that a collection or a stack trace needs allocates.

use crate::varint::Reader;
use crate::{Field, Lock, Register, Resume, ScopeState, Speculation, State, Value, VirtualObject, Width};

/// A safepoint's code offset, and the offsets of its three records in the stream.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub pc: u32,
    pub references: u32,
    pub scope: u32,
    pub state: u32,
}

/// The safepoints and implicit null checks of one compiled method.
#[derive(Default)]
pub struct Metadata {
    pub(crate) sites: Box<[Site]>,
    pub(crate) null_checks: Box<[(u32, u32)]>,
    pub(crate) positions: Box<[(u32, u32)]>,
    pub(crate) stream: Box<[u8]>,
    /// Where in the stream the methods, hubs and root slots are. It is dropped when the code is installed.
    pub(crate) addresses: Vec<u32>,
}

impl Metadata {
    /// The safepoint whose call returns to offset `pc`.
    pub fn safepoint(&self, pc: u32) -> Option<Safepoint<'_>> {
        self.safepoint_from(self.sites_before(pc), pc)
    }

    /// The offsets that the calls at its safepoints return to.
    pub fn return_offsets(&self) -> impl Iterator<Item = usize> {
        self.sites.iter().map(|site| site.pc as usize)
    }

    pub(crate) fn sites_before(&self, pc: u32) -> usize {
        self.sites.partition_point(|site| site.pc < pc)
    }

    /// The same, given that it is not among the first `skipped`, and follows them closely.
    #[inline]
    pub(crate) fn safepoint_from(&self, skipped: usize, pc: u32) -> Option<Safepoint<'_>> {
        let site = self.sites[skipped..].iter().find(|site| site.pc >= pc).filter(|site| site.pc == pc)?;
        Some(Safepoint { stream: &self.stream, site })
    }

    /// Where to go on after a null dereference at offset `pc`.
    pub fn null_continuation(&self, pc: u32) -> Option<u32> {
        let index = self.null_checks.binary_search_by_key(&pc, |&(pc, _)| pc).ok()?;
        Some(self.null_checks[index].1)
    }

    /// The scopes of the last check or call at or before offset `pc`, if positions were recorded.
    pub fn position(&self, pc: u32) -> Option<Scopes<'_>> {
        let &(_, next) = self.positions[..self.positions.partition_point(|&(start, _)| start <= pc)].last()?;
        Some(Scopes { stream: &self.stream, next })
    }

    /// The bytes that these tables occupy.
    pub fn size(&self) -> usize {
        size_of_val(&*self.sites) + size_of_val(&*self.null_checks) + self.stream.len()
    }
}

/// One point at which a compiled frame can be walked and deoptimised.
#[derive(Clone, Copy)]
pub struct Safepoint<'a> {
    stream: &'a [u8],
    site: &'a Site,
}

impl<'a> Safepoint<'a> {
    /// Visits each register and frame slot that holds a reference.
    #[inline]
    pub fn references(self, mut visit: impl FnMut(Value)) {
        let mut input = Reader(&self.stream[self.site.references as usize..]);
        let mut registers = input.number();
        while registers != 0 {
            visit(Value::Register(Register(registers.trailing_zeros() as u8)));
            registers &= registers - 1;
        }
        for _ in 0..input.number() {
            visit(Value::Slot(input.slot()));
        }
    }

    /// The Java frames that the compiled frame stands for, innermost first.
    #[inline]
    pub fn scopes(self) -> Scopes<'a> {
        Scopes { stream: self.stream, next: self.site.scope }
    }

    pub fn state(self) -> State {
        let mut input = Reader(&self.stream[self.site.state as usize..]);
        let resume = [Resume::Execute, Resume::AfterCall, Resume::Throw][input.number() as usize];
        let speculation = (input.number() != 0).then(|| Speculation {
            method: input.address(),
            bci: input.number(),
            reason: input.number() as u8,
        });
        State { resume, speculation, objects: input.list(read_object) }
    }
}

fn read_object(input: &mut Reader) -> VirtualObject {
    const WIDTHS: [Width; 5] = [Width::Bits8, Width::Bits16, Width::Bits32, Width::Bits64, Width::Reference];
    VirtualObject {
        hub: input.address(),
        length: input.number().checked_sub(1),
        cached_box: input.number() != 0,
        fields: input.list(|input| Field {
            offset: input.number(),
            width: WIDTHS[input.number() as usize],
            value: input.value(),
        }),
    }
}

/// The chain of inlined scopes at a safepoint.
#[derive(Clone)]
pub struct Scopes<'a> {
    stream: &'a [u8],
    next: u32,
}

impl<'a> Iterator for Scopes<'a> {
    type Item = Scope<'a>;

    #[inline]
    fn next(&mut self) -> Option<Scope<'a>> {
        if self.next == 0 {
            return None;
        }
        // Stack traces read only this header, which has a fixed layout so that they need not branch on it.
        let (&[c0, c1, c2, c3, m0, m1, m2, m3, b0, b1], rest) =
            self.stream[self.next as usize..].split_first_chunk()?;
        self.next = u32::from_le_bytes([c0, c1, c2, c3]);
        let (method, bci) = (u32::from_le_bytes([m0, m1, m2, m3]), u16::from_le_bytes([b0, b1]).into());
        Some(Scope { method, bci, rest: Reader(rest) })
    }
}

/// One Java frame within a compiled frame. Its values are decoded on demand.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    /// The address of the method's block.
    pub method: u32,
    pub bci: u32,
    rest: Reader<'a>,
}

impl Scope<'_> {
    /// The monitors that this scope has entered, oldest first.
    pub fn locks(mut self) -> Vec<Lock> {
        self.rest.list(read_lock)
    }

    pub fn decode(mut self) -> ScopeState {
        ScopeState {
            method: self.method,
            bci: self.bci,
            locks: self.rest.list(read_lock),
            locals: self.rest.list(Reader::value),
            stack: self.rest.list(Reader::value),
        }
    }
}

fn read_lock(input: &mut Reader) -> Lock {
    Lock { elided: input.number() != 0, object: input.value() }
}
