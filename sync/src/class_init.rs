//! The class-initialisation procedure of JVMS 5.5, in one word per class.
//!
//! ```text
//! Uninitialized --begin--> Running(owner) --finish--> Initialized | Failed
//! ```

use crate::facade::{Futex, Ordering::*, ordered};
use crate::{Locker, OwnerId};

const RUNNING: u32 = 1;
const INITIALIZED: u32 = 2;
const FAILED: u32 = 3;
const STATUS_MASK: u32 = 0xff;
const WAITERS: u32 = 1 << 8;
const OWNER_SHIFT: u32 = 9;

/// Four bytes of plain data. All zeros means uninitialised.
#[derive(Default)]
#[repr(transparent)]
pub struct InitState(Futex);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InitStatus {
    Uninitialized,
    Running(OwnerId),
    Initialized,
    Failed,
}

/// What the caller of [`InitState::begin`] does next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InitStep {
    /// Initialise the superclasses, run `<clinit>`, then call [`InitState::finish`].
    Run,
    /// This thread is already initialising the class: carry on.
    Recursive,
    Done,
    /// Throw `NoClassDefFoundError`.
    Failed,
}

impl InitState {
    pub fn status(&self) -> InitStatus {
        // Acquire: pairs with `finish`, for the statics.
        Self::decode(self.0.load(Acquire))
    }

    fn decode(word: u32) -> InitStatus {
        match (word & STATUS_MASK, OwnerId::new(word >> OWNER_SHIFT)) {
            (_, Some(owner)) => InitStatus::Running(owner),
            (INITIALIZED, _) => InitStatus::Initialized,
            (FAILED, _) => InitStatus::Failed,
            _ => InitStatus::Uninitialized,
        }
    }

    /// Claims the class, or blocks while another thread initialises it.
    pub fn begin(&self, thread: &impl Locker) -> InitStep {
        let me = thread.lock_words().id();
        loop {
            // Acquire: pairs with `finish`, for the statics.
            let word = self.0.load(Acquire);
            match Self::decode(word) {
                InitStatus::Initialized => return InitStep::Done,
                InitStatus::Failed => return InitStep::Failed,
                InitStatus::Running(owner) if owner == me => return InitStep::Recursive,
                InitStatus::Running(_) => {
                    if self.0.compare_exchange(word, word | WAITERS, Relaxed, Relaxed).is_ok() {
                        let awaited = &thread.locks().contention(me).awaited_init;
                        awaited.store(std::ptr::from_ref(self) as usize, Relaxed);
                        thread.blocked(|| self.0.wait(word | WAITERS, None));
                        awaited.store(0, Relaxed);
                    }
                }
                InitStatus::Uninitialized => {
                    if self.0.compare_exchange(word, me.get() << OWNER_SHIFT | RUNNING, Relaxed, Relaxed).is_ok() {
                        return InitStep::Run;
                    }
                }
            }
        }
    }

    /// Ends initialisation. It may also mark a class that needs none, without `begin`.
    pub fn finish(&self, succeeded: bool) {
        let outcome = if succeeded { INITIALIZED } else { FAILED };
        // Release: pairs with the loads above.
        if self.0.swap(outcome, ordered("class-init-publish", Release)) & WAITERS != 0 {
            self.0.wake_all();
        }
    }
}
