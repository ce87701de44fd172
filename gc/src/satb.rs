//! The log of overwritten references that keeps a snapshot-at-the-beginning marking (Yuasa) complete.

use std::sync::atomic::Ordering::Relaxed;

use crate::memory::word_at;
use crate::mutator::Mutator;

const ENTRIES: usize = 512;
type Buffer = [usize; ENTRIES];

impl Mutator {
    #[inline(always)]
    pub(crate) fn is_marking(&self) -> bool {
        self.marking.load(Relaxed)
    }

    #[inline]
    pub(crate) fn log_for_marking(&self, old: usize) {
        if old == 0 || !self.is_marking() {
            return;
        }
        if self.satb_top.get() == self.satb_end.get() {
            self.make_satb_room();
        }
        word_at(self.satb_top.get()).store(old as u64, Relaxed);
        self.satb_top.set(self.satb_top.get() + size_of::<usize>());
    }

    #[cold]
    fn make_satb_room(&self) {
        if self.satb_end.get() != 0 {
            return self.flush_satb();
        }
        let start = Box::into_raw(Box::<Buffer>::new([0; ENTRIES])) as usize;
        self.satb_top.set(start);
        self.satb_end.set(start + size_of::<Buffer>());
    }

    /// Hands over the entries that still need marking.
    pub(crate) fn flush_satb(&self) {
        let Some(start) = self.satb_end.get().checked_sub(size_of::<Buffer>()) else { return };
        let heap = self.heap();
        let logged = (start..self.satb_top.replace(start)).step_by(size_of::<usize>());
        let needed = logged.map(|entry| word_at(entry).load(Relaxed) as usize).filter(|&old| heap.needs_marking(old));
        heap.satb.hand_over(needed);
    }

    pub(crate) fn free_satb(&self) {
        self.flush_satb();
        if let Some(start) = self.satb_end.take().checked_sub(size_of::<Buffer>()) {
            self.satb_top.set(0);
            // SAFETY: `make_satb_room` leaked this box, and the only pointers to it have just been cleared.
            drop(unsafe { Box::from_raw(start as *mut Buffer) });
        }
    }
}
