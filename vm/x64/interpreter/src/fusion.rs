//! Finds the runs of instructions that have a superinstruction.

use crate::code::{SharedWord, Word};
use crate::ops::{FIRST_FUSED, Handler, NOP};
use crate::superinstructions::{MAX_LENGTH, Sequence};

const TABLE_BITS: u32 = 11;
const HANDLER_BITS: u32 = Handler::BITS;

/// A trie of the superinstructions, whose nodes are hashed by their path.
pub struct Fusion {
    /// A sequence's key above its handler, which is 0 if the sequence only starts longer ones.
    nodes: Box<[u64]>,
    /// The operation that each handler starts with. `NOP` is part of no sequence.
    first_op: Box<[u8]>,
}

impl Fusion {
    pub fn new(sequences: &[Sequence]) -> Fusion {
        let single = (0..FIRST_FUSED).map(|handler| u8::try_from(handler).unwrap_or(NOP));
        let first_op = single.chain(sequences.iter().map(|sequence| sequence.ops()[0])).collect();
        let mut fusion = Fusion { nodes: vec![0; 1 << TABLE_BITS].into(), first_op };
        for (handler, sequence) in (FIRST_FUSED..).zip(sequences) {
            let (mut key, mut at) = (0, 0);
            for &op in sequence.ops() {
                key = key << 8 | u64::from(op);
                at = fusion.position(key);
                fusion.nodes[at] |= key << HANDLER_BITS;
            }
            debug_assert_eq!(fusion.nodes[at] as Handler, 0, "{:?} is listed twice", sequence.ops());
            fusion.nodes[at] |= u64::from(handler);
        }
        fusion
    }

    pub fn op(&self, word: Word) -> u8 {
        self.first_op[usize::from(word.handler)]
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
        for op in words.take(MAX_LENGTH).map(|word| self.op(word)).take_while(|&op| op != NOP) {
            key = key << 8 | u64::from(op);
            match self.nodes[self.position(key)] {
                0 => break,
                node if node as Handler != 0 => best = Some(node as Handler),
                _ => {}
            }
        }
        best
    }

    /// Every word gets its own superinstruction, because control may arrive at any of them.
    pub fn fuse_all(&self, words: &mut [Word]) {
        for at in 0..words.len() {
            if let Some(handler) = self.longest(words[at..].iter().copied()) {
                words[at].handler = handler;
            }
        }
    }

    /// Fuses the runs that the newly quickened word at `index` has made possible.
    pub fn fuse_around(&self, words: &[SharedWord], index: usize) {
        for at in index.saturating_sub(MAX_LENGTH - 1)..words.len().min(index + 2) {
            let old = words[at].get();
            let run = std::iter::once(old).chain(words[at + 1..].iter().map(SharedWord::get));
            if let Some(handler) = self.longest(run).filter(|&handler| handler != old.handler) {
                words[at].replace(old, Word { handler, ..old });
            }
        }
    }
}
