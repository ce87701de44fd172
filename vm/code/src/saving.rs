//! An [`Assembly`] as bytes, for a later run of the same build.

use crate::metadata::Site;
use crate::{Assembly, Metadata, Reader, Relocation, Writer};

impl Assembly {
    /// The place and the value of each address in the metadata. Places follow on from the offsets of the code.
    pub fn metadata_addresses(&self) -> impl Iterator<Item = (u32, u32)> {
        let Metadata { addresses, stream, .. } = &self.metadata;
        addresses.iter().map(|&at| (self.code.len() as u32 + at, Reader(&stream[at as usize..]).address()))
    }

    /// Overwrites the code or the metadata at a place.
    pub fn patch(&mut self, place: u32, bytes: &[u8]) {
        let target = match (place as usize).checked_sub(self.code.len()) {
            Some(at) => &mut self.metadata.stream[at..],
            None => &mut self.code[place as usize..],
        };
        target[..bytes.len()].copy_from_slice(bytes);
    }

    /// The targets of calls are written as distances from `stubs`.
    pub fn write(&self, out: &mut Writer, stubs: u32) {
        let Assembly { code, data_start, relocations, metadata } = self;
        let Metadata { sites, null_checks, stream, positions, addresses: _ } = metadata;
        out.bytes(code);
        out.number(*data_start);
        out.list(relocations, |out, &relocation| match relocation {
            Relocation::Internal { at } => out.number(at << 1),
            Relocation::Relative { at, target } => out.numbers([at << 1 | 1, target - stubs]),
        });
        out.list(sites, |out, &Site { pc, references, scope, state }| out.numbers([pc, references, scope, state]));
        out.list(null_checks, |out, &(pc, continuation)| out.numbers([pc, continuation]));
        out.list(positions, |out, &(pc, scope)| out.numbers([pc, scope]));
        out.bytes(stream);
    }

    pub fn read(input: &mut Reader, stubs: u32) -> Assembly {
        let (code, data_start) = (input.bytes().to_vec(), input.number());
        let relocations = input.list(|input| match input.number() {
            tagged if tagged & 1 == 0 => Relocation::Internal { at: tagged >> 1 },
            tagged => Relocation::Relative { at: tagged >> 1, target: stubs + input.number() },
        });
        let sites = input.list(|input| {
            let [pc, references, scope, state] = input.numbers();
            Site { pc, references, scope, state }
        });
        let null_checks = input.list(|input| input.numbers().into()).into();
        let positions = input.list(|input| input.numbers().into()).into();
        let metadata = Metadata {
            sites: sites.into(),
            null_checks,
            positions,
            stream: input.bytes().into(),
            ..Metadata::default()
        };
        Assembly { code, data_start, relocations, metadata }
    }
}
