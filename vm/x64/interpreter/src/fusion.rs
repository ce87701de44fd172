//! Finds the runs of instructions that have a superinstruction.

use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use crate::code::{MethodCode, SharedWord, Word};
use crate::ops::{BACK_EDGE, COLD_BACK_EDGE, FIRST_FUSED, Handler, NOP};
use crate::superinstructions::{MAX_LENGTH, SEQUENCES, Sequence};

/// How many calls and back edges a method runs before it is fused. Most methods never get that far.
pub const COLD_USES: i32 = 6;

static FUSION: LazyLock<Fusion> = LazyLock::new(|| Fusion::new(&SEQUENCES));

const TABLE_BITS: u32 = 11;
const HANDLER_BITS: u32 = 10;
const HANDLER_MASK: u64 = (1 << HANDLER_BITS) - 1;
/// Enough for a handler that is not fused.
const PART_BITS: u32 = 9;
const _: () = assert!(MAX_LENGTH as u32 * PART_BITS + HANDLER_BITS <= u64::BITS && FIRST_FUSED <= 1 << PART_BITS);

/// A trie of the superinstructions, whose nodes are hashed by their path.
struct Fusion {
    /// A sequence's key above its handler, which is 0 if the sequence only starts longer ones.
    nodes: Box<[u64]>,
    /// The part that each handler starts with.
    first_part: Box<[Handler]>,
}

impl Fusion {
    fn new(sequences: &[Sequence]) -> Fusion {
        assert!(usize::from(FIRST_FUSED) + sequences.len() <= 1 << HANDLER_BITS);
        let first_part = (0..FIRST_FUSED).chain(sequences.iter().map(|sequence| sequence.parts()[0])).collect();
        let mut fusion = Fusion { nodes: vec![0; 1 << TABLE_BITS].into(), first_part };
        for (handler, sequence) in (FIRST_FUSED..).zip(sequences) {
            let (mut key, mut at) = (0, 0);
            for &part in sequence.parts() {
                key = key << PART_BITS | u64::from(part);
                at = fusion.position(key);
                fusion.nodes[at] |= key << HANDLER_BITS;
            }
            debug_assert_eq!(fusion.nodes[at] & HANDLER_MASK, 0, "{sequence:?} is listed twice");
            fusion.nodes[at] |= u64::from(handler);
        }
        fusion
    }

    /// Where the key is, or else the free place for it.
    #[inline]
    fn position(&self, key: u64) -> usize {
        let mut at = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - TABLE_BITS)) as usize;
        while self.nodes[at] != 0 && self.nodes[at] >> HANDLER_BITS != key {
            at = (at + 1) % (1 << TABLE_BITS);
        }
        at
    }

    /// The longest superinstruction that `words` start with.
    #[inline]
    fn longest(&self, words: impl Iterator<Item = Word>) -> Option<Handler> {
        let (mut key, mut best) = (0, None);
        for word in words.take(MAX_LENGTH) {
            // No sequence starts with `NOP`, whose key is that of a free node.
            key = key << PART_BITS | u64::from(self.first_part[usize::from(word.handler)]);
            match self.nodes[self.position(key)] {
                0 => break,
                node if node & HANDLER_MASK != 0 => best = Some((node & HANDLER_MASK) as Handler),
                _ => {}
            }
        }
        best
    }

    /// Every word gets its own superinstruction, because control may arrive at any of them.
    fn fuse(&self, words: &[SharedWord], starts: Range<usize>) {
        for at in starts {
            let old = words[at].get();
            let run = std::iter::once(old).chain(words[at + 1..].iter().map(SharedWord::get));
            if let Some(handler) = self.longest(run).filter(|&handler| handler != old.handler) {
                words[at].replace(old, Word { handler, ..old });
            }
        }
    }
}

/// The word's own operation, whatever it is fused with. A call counts as `NOP`.
pub fn op(word: Word) -> u8 {
    FUSION.first_part[usize::from(word.handler)].try_into().unwrap_or(NOP)
}

/// Counts a call or a back edge, and returns whether the code is warm now.
pub fn count_use(code: MethodCode) -> bool {
    if !code.is_warm() && code.header().cold_uses.fetch_sub(1, Ordering::Relaxed) == 0 {
        warm_up(code);
    }
    code.is_warm()
}

/// Fuses a method's code, which other threads may be running.
fn warm_up(code: MethodCode) {
    for word in code.words() {
        let old = word.get();
        if old.handler == COLD_BACK_EDGE.into() {
            word.replace(old, Word { handler: BACK_EDGE.into(), ..old });
        }
    }
    let words = &code.words()[..code.header().ordered_len as usize];
    FUSION.fuse(words, 0..words.len());
}

/// Fuses the runs that the newly quickened word at `index` has made possible.
pub fn fuse_around(words: &[SharedWord], index: usize) {
    FUSION.fuse(words, index.saturating_sub(MAX_LENGTH - 1)..words.len().min(index + 2));
}
