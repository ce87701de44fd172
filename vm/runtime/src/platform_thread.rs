//! The fields of a `Thread` that only a platform thread has. From JDK 21 they are in an object of their own.

use roya_gc::Obj;

use crate::{Local, Thread, known, vm};

/// A view of those fields. It is no handle, so it is good only until the next safepoint.
#[derive(Clone, Copy)]
pub struct PlatformThread(Obj);

impl PlatformThread {
    /// `None` for a virtual thread, and for one whose constructor has not got far enough.
    #[inline]
    pub fn of(thread: Local) -> Option<PlatformThread> {
        match known().fields.thread_holder {
            Some(holder) => vm().heap.load(thread.raw(), holder as usize).map(PlatformThread),
            None => Some(PlatformThread(thread.raw())),
        }
    }

    /// The bits of a [`Status`](crate::Status), or 0 for a thread that has not been started.
    pub fn status_of(thread: Local) -> i32 {
        PlatformThread::of(thread).map_or(0, |fields| fields.0.get(known().fields.thread_status as usize))
    }

    #[inline]
    pub fn set_status(self, status: i32) {
        self.0.set(known().fields.thread_status as usize, status);
    }

    pub fn is_daemon(self) -> bool {
        self.0.get::<i8>(known().fields.thread_daemon as usize) != 0
    }

    pub fn set_daemon(self, is_daemon: bool) {
        self.0.set(known().fields.thread_daemon as usize, i8::from(is_daemon));
    }

    pub fn priority(self) -> i32 {
        self.0.get(known().fields.thread_priority as usize)
    }

    pub fn set_priority(self, priority: i32) {
        self.0.set(known().fields.thread_priority as usize, priority);
    }

    /// The size that the constructor was given, if it was.
    pub fn stack_size(self) -> Option<usize> {
        usize::try_from(self.0.get::<i64>(known().fields.thread_stack_size as usize)).ok().filter(|&size| size > 0)
    }

    pub fn group(self, t: &Thread) -> Option<Local> {
        vm().heap.load(self.0, known().fields.thread_group as usize).map(|group| t.local(group))
    }
}
