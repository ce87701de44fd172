//! The byte stream under the metadata: LEB128 numbers, and values as one tagged number.

use crate::{Register, Value};

const TAG_BITS: u32 = 3;

fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

fn unzigzag(bits: u64) -> i64 {
    (bits >> 1) as i64 ^ -((bits & 1) as i64)
}

#[derive(Default)]
pub(crate) struct Writer(pub Vec<u8>);

impl Writer {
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

    /// A frame offset, which is a multiple of 8.
    pub fn slot(&mut self, offset: i32) {
        self.number(slot_bits(offset));
    }

    pub fn value(&mut self, value: Value) {
        let (tag, payload) = match value {
            Value::Dead => (0, 0),
            Value::Constant(bits) if i32::try_from(bits).is_ok() => (1, zigzag(bits)),
            Value::Constant(bits) => {
                self.number(2u8);
                return self.number(bits as u64);
            }
            Value::Root(slot) => (3, slot.into()),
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
pub(crate) struct Reader<'a>(pub &'a [u8]);

impl Reader<'_> {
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
            3 => Value::Root(payload as u32),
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
