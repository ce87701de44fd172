//! Big-endian reads. Past the end they yield zeros or nothing, so no view panics, whatever the bytes are.

#[inline]
pub(crate) fn u8_at(bytes: &[u8], at: usize) -> u8 {
    bytes.get(at).copied().unwrap_or(0)
}

#[inline]
pub(crate) fn u16_at(bytes: &[u8], at: usize) -> u16 {
    tail(bytes, at).first_chunk().map_or(0, |b| u16::from_be_bytes(*b))
}

#[inline]
pub(crate) fn u32_at(bytes: &[u8], at: usize) -> u32 {
    tail(bytes, at).first_chunk().map_or(0, |b| u32::from_be_bytes(*b))
}

#[inline]
pub(crate) fn tail(bytes: &[u8], at: usize) -> &[u8] {
    bytes.get(at..).unwrap_or_default()
}

#[inline]
pub(crate) fn slice(bytes: &[u8], at: usize, len: usize) -> &[u8] {
    bytes.get(at..at + len).unwrap_or_default()
}

/// Whether a table that opens with a 16-bit count has that many rows. If not, [`rows`] finds none.
pub(crate) fn has_its_rows(table: &[u8], row_size: usize) -> bool {
    table.len() >= 2 + usize::from(u16_at(table, 0)) * row_size
}

/// The rows of a table that opens with a 16-bit count.
#[inline]
pub(crate) fn rows(table: &[u8], row_size: usize) -> std::slice::ChunksExact<'_, u8> {
    slice(table, 2, usize::from(u16_at(table, 0)) * row_size).chunks_exact(row_size)
}

/// A list of constant-pool indices.
#[derive(Clone, Copy, Debug, Default)]
pub struct Indices<'a>(&'a [u8]);

impl<'a> Indices<'a> {
    /// Reads a list that opens with a 16-bit count.
    pub(crate) fn counted(table: &'a [u8]) -> Self {
        Self(slice(table, 2, usize::from(u16_at(table, 0)) * 2))
    }
}

impl Iterator for Indices<'_> {
    type Item = u16;

    #[inline]
    fn next(&mut self) -> Option<u16> {
        let (first, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u16::from_be_bytes(*first))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.0.len() / 2, Some(self.0.len() / 2))
    }
}

impl ExactSizeIterator for Indices<'_> {}
