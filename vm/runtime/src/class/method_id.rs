//! What native code knows a method by.

use roya_abi::LowAddress;

use super::{Method, MethodRef};
use crate::loader::Space;

/// A `jmethodID`: the method's address, and above it the [tag](Space::tag) of its space. A call needs only the
/// address. The tag tells an agent's stale ID from that of a method which has taken its place.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct MethodId(u64);

impl MethodId {
    pub const NULL: MethodId = MethodId(0);

    pub fn of(method: MethodRef) -> MethodId {
        MethodId(u64::from(method.holder().space.tag()) << 32 | u64::from(method.address()))
    }

    pub fn from_bits(bits: u64) -> MethodId {
        MethodId(bits)
    }

    pub fn bits(self) -> u64 {
        self.0
    }

    /// # Safety
    /// The ID must be null, or that of a method whose class is still loaded.
    #[inline]
    pub unsafe fn method(self) -> Option<MethodRef> {
        let address = self.0 as LowAddress;
        // SAFETY: the caller vouches for the method.
        (address != 0).then(|| unsafe { Method::at(address) })
    }

    /// `None` also if the class has been unloaded, which may happen at the next safepoint.
    ///
    /// # Safety
    /// The ID must be null or have come from [`MethodId::of`], and the thread must be running.
    pub unsafe fn method_if_loaded(self) -> Option<MethodRef> {
        // SAFETY: the method's space is still there, and no pause can free it while this thread runs.
        Space::is_loaded((self.0 >> 32) as u32).then(|| unsafe { self.method() })?
    }
}
