//! Finding the addresses in finished code, and putting another run's in their place.
//!
//! They are found by their values, so no part of the compiler has to keep track of them. Code is not saved if one might
//! be a number after all, or if something looks like an address and is not accounted for.

use std::ops::Range;

use roya_abi::Hub;
use roya_code::{Assembly, Reader, Relocation, Writer};
use roya_masm::FieldKind;
use roya_runtime::{ClassRef, MethodRef, vm};

/// How far the back end may move a constant, as when it turns `<=` into `<` or adds an offset.
const SLACK: u64 = 256;
/// Low memory, and then the hashes of hubs and methods.
pub(super) const ADDRESS_LIKE: Range<i64> = 16 << 20..3 << 29;
const POINTER_LIKE: Range<i64> = 1 << 32..1 << 47;

/// Where the interpreter and the stubs lie. Their layout follows from the entry's key.
pub(super) fn stubs() -> Range<u32> {
    let range = vm().stubs().range();
    range.start as u32..range.end as u32
}

/// All that a piece of code may name, in an order that is the same in every run: each start with its size.
#[derive(Default)]
pub(super) struct Symbols(Vec<(u32, u32)>);

impl Symbols {
    pub fn add_class(&mut self, class: ClassRef) {
        self.0.extend([(class.hub.address(), Hub::VTABLE_OFFSET), (class.hub.cache_hash, 1)]);
    }

    pub fn add_method(&mut self, method: MethodRef) {
        self.0.extend([(method.address(), size_of_val(&method.block) as u32), (method.block.cache_hash, 1)]);
    }

    pub fn add_slot(&mut self, address: u32) {
        self.0.push((address, 1));
    }

    pub fn add_counters(&mut self, address: u32, words: u32) {
        self.0.push((address, words * size_of::<u32>() as u32));
    }
}

/// A function whose distance from all others of the VM is the same in every run.
fn anchor() -> i64 {
    anchor as *const () as i64
}

struct Search {
    /// The start, the size and the number of each symbol, by start.
    symbols: Vec<(u32, u32, u32)>,
    /// The magnitudes of the compilation's numbers, and of their halves, in order.
    numbers: Vec<u64>,
    /// The place, the symbol's number and the offset in it.
    uses: Vec<[u32; 3]>,
    /// The place and the distance from the anchor.
    functions: Vec<(u32, i64)>,
}

type Found<T = ()> = Result<T, &'static str>;

impl Search {
    fn may_be_number(&self, value: i64) -> bool {
        let magnitude = value.unsigned_abs();
        let first = self.numbers.partition_point(|&number| number < magnitude.saturating_sub(SLACK));
        self.numbers.get(first).is_some_and(|&number| number <= magnitude + SLACK)
    }

    /// The number of the symbol that contains an address, and the offset in it.
    fn symbol(&self, address: u32) -> Found<Option<[u32; 2]>> {
        match self.symbols[..self.symbols.partition_point(|symbol| symbol.0 <= address)] {
            [.., (twin, ..), (start, ..)] if twin == address && start == address => Err("two symbols have one value"),
            [.., (start, size, number)] if address - start < size => Ok(Some([number, address - start])),
            _ => Ok(None),
        }
    }

    fn narrow(&mut self, place: u32, value: i32, can_be_address: bool) -> Found {
        let magnitude = value.unsigned_abs();
        if !ADDRESS_LIKE.contains(&magnitude.into()) {
            return Ok(());
        }
        match (self.symbol(magnitude)?, self.may_be_number(value.into())) {
            (Some([number, offset]), false) if can_be_address && value > 0 => self.uses.push([place, number, offset]),
            (Some(_), _) => return Err("an address may be a number"),
            (None, false) if value > 0 => return Err("it has an unknown address"),
            (None, _) => {}
        }
        Ok(())
    }

    fn wide(&mut self, place: u32, value: i64) -> Found {
        if POINTER_LIKE.contains(&value) {
            match (roya_cache::own_addresses().contains(&(value as usize)), self.may_be_number(value)) {
                (true, false) => self.functions.push((place, value - anchor())),
                (false, true) => {}
                _ => return Err("it has an unknown pointer"),
            }
        } else if let Ok(value) = i32::try_from(value) {
            self.narrow(place, value, false)?;
        }
        Ok(())
    }

    fn search(&mut self, assembly: &Assembly) -> Found {
        let is_foreign =
            |it: &Relocation| matches!(it, Relocation::Relative { target, .. } if !stubs().contains(target));
        if assembly.relocations.iter().any(is_foreign) {
            return Err("it calls unknown code");
        }
        let (instructions, data) = assembly.code.split_at(assembly.data_start as usize);
        let mut found = Ok(());
        let is_movable = roya_masm::wide_fields(instructions, |at, kind| {
            let mut field = Reader(&instructions[at..]);
            found = found.and_then(|()| match kind {
                FieldKind::Immediate64 => self.wide(at as u32, field.hash() as i64),
                _ => self.narrow(at as u32, field.address() as i32, kind != FieldKind::Offset),
            });
        });
        found?;
        let mut words = data.rchunks_exact(size_of::<u32>()).map(|word| Reader(word).address());
        if !is_movable || words.any(|word| self.symbol(word) != Ok(None)) {
            return Err("it cannot be moved");
        }
        for (place, address) in assembly.metadata_addresses() {
            let [number, offset] = self.symbol(address)?.ok_or("its metadata has an unknown address")?;
            self.uses.push([place, number, offset]);
        }
        Ok(())
    }
}

/// Writes the code with the places of its addresses.
pub(super) fn write(assembly: &Assembly, symbols: &Symbols, numbers: &[i64], out: &mut Writer) -> Found {
    let numbered = symbols.0.iter().zip(0..).map(|(&(start, size), number)| (start, size, number));
    let parts = |&number: &i64| [number, (number as i32).into(), number >> 32].map(i64::unsigned_abs);
    let mut search = Search {
        symbols: numbered.filter(|symbol| symbol.0 != 0).collect(),
        numbers: numbers.iter().flat_map(parts).collect(),
        uses: Vec::with_capacity(assembly.code.len() / 8),
        functions: Vec::new(),
    };
    search.symbols.sort_unstable();
    search.numbers.sort_unstable();
    search.search(assembly)?;
    assembly.write(out, stubs().start);
    out.list(&search.uses, |out, &numbers| out.numbers(numbers));
    out.list(&search.functions, |out, &(place, distance)| {
        out.number(place);
        out.hash(distance as u64);
    });
    Ok(())
}

pub(super) fn read(input: &mut Reader, symbols: &Symbols) -> Assembly {
    let mut assembly = Assembly::read(input, stubs().start);
    for _ in 0..input.number() {
        let [place, symbol, offset] = input.numbers();
        assembly.patch(place, &(symbols.0[symbol as usize].0 + offset).to_le_bytes());
    }
    for _ in 0..input.number() {
        assembly.patch(input.number(), &(anchor() + input.hash() as i64).to_le_bytes());
    }
    assembly
}
