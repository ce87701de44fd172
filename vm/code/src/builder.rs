//! Writes [`Metadata`]. Equal records are stored once, which folds the outer scopes of inlined code.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

use hashbrown::{DefaultHashBuilder, HashTable};

use crate::metadata::{Metadata, Site};
use crate::varint::Writer;
use crate::{Register, ScopeState, State, Value};

/// Whether compilations record their [positions](MetadataBuilder::position), which only a profiler needs.
pub static RECORDS_POSITIONS: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);

/// A scope that a [`MetadataBuilder`] has recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScopeId(NonZeroU32);

/// Collects the safepoints of one compiled method, in any order.
pub struct MetadataBuilder {
    stream: Writer,
    /// The start and end of each distinct record.
    records: HashTable<(u32, u32)>,
    hasher: DefaultHashBuilder,
    addresses: Vec<u32>,
    sites: Vec<Site>,
    null_checks: Vec<(u32, u32)>,
    positions: Vec<(u32, u32)>,
}

impl Default for MetadataBuilder {
    fn default() -> Self {
        // Offset zero means "no scope".
        let stream = Writer(vec![0]);
        Self {
            stream,
            records: HashTable::new(),
            hasher: Default::default(),
            addresses: vec![],
            sites: vec![],
            null_checks: vec![],
            positions: vec![],
        }
    }
}

impl MetadataBuilder {
    /// Records a scope that was inlined into `caller`. The id may serve any number of safepoints and inner scopes.
    pub fn scope(&mut self, caller: Option<ScopeId>, scope: &ScopeState) -> ScopeId {
        let offset = self.record(|out, places| {
            out.0.extend(caller.map_or(0, |id| id.0.get()).to_le_bytes());
            out.address(scope.method, places);
            out.0.extend((scope.bci as u16).to_le_bytes());
            out.count(scope.locks.len());
            for lock in &scope.locks {
                out.number(lock.elided);
                out.value(lock.object, places);
            }
            let live = scope.locals.iter().rposition(|&local| local != Value::Dead).map_or(0, |last| last + 1);
            for values in [&scope.locals[..live], &scope.stack] {
                out.count(values.len());
                values.iter().for_each(|&value| out.value(value, places));
            }
        });
        ScopeId(NonZeroU32::new(offset).expect("the stream starts with padding"))
    }

    /// Records the safepoint whose call returns to offset `pc`.
    ///
    /// `registers` and `slots` (offsets from the frame pointer) name, once each, every place that holds a live
    /// reference, those that only the state mentions included.
    pub fn safepoint(&mut self, pc: u32, registers: &[Register], slots: &[i32], innermost: ScopeId, state: &State) {
        let references = self.record(|out, _| {
            out.number(registers.iter().fold(0u32, |mask, register| mask | 1 << register.0));
            out.count(slots.len());
            slots.iter().for_each(|&offset| out.slot(offset));
        });
        let state = self.record(|out, places| write_state(out, places, state));
        self.sites.push(Site { pc, references, scope: innermost.0.get(), state });
    }

    /// A fault near address zero in the instruction at offset `pc` continues, registers unchanged, at `continuation`.
    pub fn null_check(&mut self, pc: u32, continuation: u32) {
        self.null_checks.push((pc, continuation));
    }

    /// The code from offset `pc` on belongs to a scope. Offsets must ascend.
    pub fn position(&mut self, pc: u32, scope: ScopeId) {
        self.positions.push((pc, scope.0.get()));
    }

    pub fn finish(mut self) -> Metadata {
        self.sites.sort_unstable_by_key(|site| site.pc);
        debug_assert!(self.sites.windows(2).all(|pair| pair[0].pc != pair[1].pc), "two safepoints share a pc");
        self.null_checks.sort_unstable();
        Metadata {
            sites: self.sites.into(),
            null_checks: self.null_checks.into(),
            positions: self.positions.into(),
            stream: self.stream.0.into(),
            addresses: self.addresses,
        }
    }

    /// Appends what `write` produces unless an equal record exists, and returns the record's offset.
    fn record(&mut self, write: impl FnOnce(&mut Writer, &mut Vec<u32>)) -> u32 {
        let (start, addresses) = (self.stream.0.len(), self.addresses.len());
        write(&mut self.stream, &mut self.addresses);
        let stream = &self.stream.0;
        let bytes = |&(start, end): &(u32, u32)| &stream[start as usize..end as usize];
        let hash = self.hasher.hash_one(&stream[start..]);
        if let Some(&(existing, _)) = self.records.find(hash, |range| bytes(range) == &stream[start..]) {
            self.stream.0.truncate(start);
            self.addresses.truncate(addresses);
            return existing;
        }
        self.records
            .insert_unique(hash, (start as u32, stream.len() as u32), |range| self.hasher.hash_one(bytes(range)));
        start as u32
    }
}

fn write_state(out: &mut Writer, places: &mut Vec<u32>, state: &State) {
    out.number(state.resume as u8);
    out.number(state.speculation.is_some());
    if let Some(speculation) = state.speculation {
        out.address(speculation.method, places);
        out.number(speculation.bci);
        out.number(speculation.reason);
    }
    out.count(state.objects.len());
    for object in &state.objects {
        out.address(object.hub, places);
        out.number(object.length.map_or(0, |length| length + 1));
        out.number(object.cached_box);
        out.count(object.fields.len());
        for field in &object.fields {
            out.number(field.offset);
            out.number(field.width as u8);
            out.value(field.value, places);
        }
    }
}
