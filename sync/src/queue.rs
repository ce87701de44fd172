//! A queue of threads, linked through their slots. A thread is in at most one, whose monitor guards the links.

use crate::{Locks, OwnerId};
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub(crate) struct Queue {
    head: Option<OwnerId>,
    tail: Option<OwnerId>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.head.is_none()
    }

    pub fn push_back(&mut self, locks: &Locks, thread: OwnerId) {
        self.link(locks, self.tail, Some(thread));
        self.link(locks, Some(thread), None);
    }

    pub fn push_front(&mut self, locks: &Locks, thread: OwnerId) {
        self.link(locks, Some(thread), self.head);
        self.link(locks, None, Some(thread));
    }

    pub fn pop_front(&mut self, locks: &Locks) -> Option<OwnerId> {
        self.head.inspect(|&thread| self.remove(locks, thread))
    }

    pub fn remove(&mut self, locks: &Locks, thread: OwnerId) {
        let slot = locks.slot(thread);
        self.link(locks, OwnerId::new(slot.previous.load(Relaxed)), OwnerId::new(slot.next.load(Relaxed)));
    }

    /// Makes two threads neighbours; `None` is the queue's end.
    fn link(&mut self, locks: &Locks, first: Option<OwnerId>, second: Option<OwnerId>) {
        match first {
            Some(first) => locks.slot(first).next.store(second.map_or(0, OwnerId::get), Relaxed),
            None => self.head = second,
        }
        match second {
            Some(second) => locks.slot(second).previous.store(first.map_or(0, OwnerId::get), Relaxed),
            None => self.tail = first,
        }
    }
}
