//! The byte stream under the metadata and saved code: LEB128 numbers, and values as one tagged number. Addresses have a
//! fixed width, so that they can be replaced.

use crate::{Register, Value};

const TAG_BITS: u32 = 3;

fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

#[derive(Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    #[inline]
    pub fn number(&mut self, number: impl Into<u64>) {
        let mut rest = number.into();
        while rest >= 0x80 {
            self.0.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.0.push(rest as u8);
    }

    pub fn count(&mut self, count: usize) {
        self.number(count as u64);
    }

    #[inline]
    pub fn numbers<const N: usize>(&mut self, numbers: [u32; N]) {
        numbers.into_iter().for_each(|number| self.number(number));
    }

    /// A number whose bits are all in use.
    pub fn hash(&mut self, hash: u64) {
        self.0.extend(hash.to_le_bytes());
    }

    pub fn bytes(&mut self, bytes: &[u8]) {
        self.count(bytes.len());
        self.0.extend(bytes);
    }

    /// A count followed by that many items.
    pub fn list<T>(&mut self, items: &[T], mut write: impl FnMut(&mut Self, &T)) {
        self.count(items.len());
        items.iter().for_each(|item| write(self, item));
    }

    /// Also notes where the address is.
    pub(crate) fn address(&mut self, address: u32, places: &mut Vec<u32>) {
        places.push(self.0.len() as u32);
        self.0.extend(address.to_le_bytes());
    }

    /// A frame offset, which is a multiple of 8.
    pub fn slot(&mut self, offset: i32) {
        self.number(slot_bits(offset));
    }

    pub(crate) fn value(&mut self, value: Value, places: &mut Vec<u32>) {
        let (tag, payload) = match value {
            Value::Dead => (0, 0),
            Value::Constant(bits) if i32::try_from(bits).is_ok() => (1, zigzag(bits)),
            Value::Constant(bits) => {
                self.number(2u8);
                return self.number(bits as u64);
            }
            Value::Root(slot) => {
                self.number(3u8);
                return self.address(slot, places);
            }
            Value::Register(register) => (4, register.0.into()),
            Value::Slot(offset) => (5, slot_bits(offset)),
            Value::Virtual(index) => (6, index.into()),
        };
        self.number(payload << TAG_BITS | tag);
    }
}

fn slot_bits(offset: i32) -> u64 {
    debug_assert_eq!(offset % 8, 0, "frame slots are 8-byte aligned");
    zigzag((offset / 8).into())
}

fn slot_offset(bits: u64) -> i32 {
    unzigzag(bits) as i32 * 8
}

#[derive(Clone, Copy)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    #[inline]
    pub fn wide(&mut self) -> u64 {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = self.0[0];
            self.0 = &self.0[1..];
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number;
            }
            shift += 7;
        }
    }

    #[inline]
    pub fn number(&mut self) -> u32 {
        self.wide() as u32
    }

    #[inline]
    pub fn numbers<const N: usize>(&mut self) -> [u32; N] {
        std::array::from_fn(|_| self.number())
    }

    #[inline]
    fn fixed<const N: usize>(&mut self) -> [u8; N] {
        let (bytes, rest) = self.0.split_first_chunk().expect("the stream is whole");
        self.0 = rest;
        *bytes
    }

    #[inline]
    pub fn address(&mut self) -> u32 {
        u32::from_le_bytes(self.fixed())
    }

    #[inline]
    pub fn hash(&mut self) -> u64 {
        u64::from_le_bytes(self.fixed())
    }

    pub fn bytes(&mut self) -> &'a [u8] {
        let length = self.number() as usize;
        self.0.split_off(..length).expect("the stream is whole")
    }

    #[inline]
    pub fn slot(&mut self) -> i32 {
        slot_offset(self.wide())
    }

    pub fn value(&mut self) -> Value {
        let bits = self.wide();
        let payload = bits >> TAG_BITS;
        match bits & ((1 << TAG_BITS) - 1) {
            0 => Value::Dead,
            1 => Value::Constant(unzigzag(payload)),
            2 => Value::Constant(self.wide() as i64),
            3 => Value::Root(self.address()),
            4 => Value::Register(Register(payload as u8)),
            5 => Value::Slot(slot_offset(payload)),
            _ => Value::Virtual(payload as u32),
        }
    }

    /// A count followed by that many items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.number()).map(|_| item(self)).collect()
    }
}
