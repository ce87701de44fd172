//! A queue of waiters, linked through their seats. A waiter is in at most one, whose monitor guards the links.

use crate::facade::AtomicU32;
use crate::{Locks, OwnerId};
use std::num::NonZeroU32;
use std::sync::atomic::{self, AtomicBool, AtomicUsize, Ordering::Relaxed};

/// A thread's [`OwnerId`], or above those the number of a [`Proxy`](crate::Proxy).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Waiter(pub NonZeroU32);

impl Waiter {
    /// `None` for a proxy.
    pub fn thread(self) -> Option<OwnerId> {
        OwnerId::new(self.0.get())
    }
}

/// What a monitor knows of a waiter. All but `context` change under that monitor's queue lock.
#[derive(Default)]
pub(crate) struct Seat {
    pub place: AtomicU32,
    next: atomic::AtomicU32,
    previous: atomic::AtomicU32,
    pub starving: AtomicBool,
    pub context: AtomicUsize,
}

#[derive(Default)]
pub(crate) struct Queue {
    head: Option<Waiter>,
    tail: Option<Waiter>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.head.is_none()
    }

    pub fn push_back(&mut self, locks: &Locks, waiter: Waiter) {
        self.link(locks, self.tail, Some(waiter));
        self.link(locks, Some(waiter), None);
    }

    pub fn push_front(&mut self, locks: &Locks, waiter: Waiter) {
        self.link(locks, Some(waiter), self.head);
        self.link(locks, None, Some(waiter));
    }

    pub fn pop_front(&mut self, locks: &Locks) -> Option<Waiter> {
        self.head.inspect(|&waiter| self.remove(locks, waiter))
    }

    pub fn remove(&mut self, locks: &Locks, waiter: Waiter) {
        let seat = locks.seat(waiter);
        let [previous, next] = [&seat.previous, &seat.next].map(|link| NonZeroU32::new(link.load(Relaxed)).map(Waiter));
        self.link(locks, previous, next);
    }

    /// Makes two waiters neighbours; `None` is the queue's end.
    fn link(&mut self, locks: &Locks, first: Option<Waiter>, second: Option<Waiter>) {
        let number = |waiter: Option<Waiter>| waiter.map_or(0, |waiter| waiter.0.get());
        match first {
            Some(first) => locks.seat(first).next.store(number(second), Relaxed),
            None => self.head = second,
        }
        match second {
            Some(second) => locks.seat(second).previous.store(number(first), Relaxed),
            None => self.tail = first,
        }
    }
}
