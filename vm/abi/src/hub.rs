//! The part of a class that an object's class word points at.

use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, Ordering};

use roya_gc::Shape;

use crate::{LowAddress, low_address};

/// How many superclasses, `Object` first, a hub lists in its display.
pub const DISPLAY_DEPTH: usize = 8;

bitflags::bitflags! {
    /// What generated code may need to know about a class's kind.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    #[repr(transparent)]
    pub struct HubFlags: u32 {
        const INTERFACE = 1;
        const ARRAY = 1 << 1;
        const PRIMITIVE = 1 << 2;
        const HIDDEN = 1 << 3;
        const CLONEABLE = 1 << 4;
        /// `Object`'s constructor must register instances for finalization.
        const FINALIZABLE = 1 << 5;
    }
}

/// A class as generated code sees it. The vtable follows at [`Hub::VTABLE_OFFSET`].
///
/// # Subtype checks
///
/// `S <: T` holds, when `T.check_offset != 0`, exactly if the `u32` at `S + T.check_offset` is `T`.
/// Otherwise (interfaces, arrays, deep classes) the answer comes from the cache of `S`, with
/// `T` as the key, `T.cache_hash` as the hash, and 1 or 0 as the answer.
///
/// # The cache
///
/// It also maps an interface method (key: its [`MethodBlock`](crate::MethodBlock), hash: its
/// `cache_hash`) to the method that this class selects for it. The first probe is
///
/// ```text
/// entry = *(u64*) ((hub.cache_mask & hash) + hub.cache)   // load the mask first
/// if (u32) entry == key { answer = entry >> 32 } else { answer = leaf call }
/// ```
///
/// A cache only grows, and its address is published before its mask, so that a reader stays in bounds.
#[repr(C, align(64))]
pub struct Hub {
    pub shape: Shape,
    pub cache: AtomicU32,
    pub cache_mask: AtomicU32,
    pub check_offset: u32,
    /// A multiple of 8.
    pub cache_hash: u32,
    /// The component type's hub if this is an array class, else 0.
    pub component: LowAddress,
    /// The root slot that holds the `java.lang.Class` object.
    pub mirror: LowAddress,
    /// Whether fresh instances are biased, and how often that went wrong.
    pub bias: roya_sync::ClassBias,
    pub display: [LowAddress; DISPLAY_DEPTH],
    pub flags: HubFlags,
    /// The hub of the array class with this component, or 0 until there is one.
    pub array: AtomicU32,
    /// The runtime's description of the class.
    pub class: LowAddress,
    /// Non-zero once the class is fully initialised.
    pub initialized: AtomicU32,
    /// The hub of what `Class.getSuperclass` gives, or 0.
    pub superclass: LowAddress,
    /// What `Class.getModifiers` gives, plus one. It is 0 until compiled code has asked.
    pub modifiers: AtomicU32,
    /// The `LowAddress` of each virtual method.
    pub vtable: [LowAddress; 0],
}

impl Hub {
    pub const VTABLE_OFFSET: u32 = offset_of!(Hub, vtable) as u32;
    pub const DISPLAY_OFFSET: u32 = offset_of!(Hub, display) as u32;

    /// # Safety
    /// `address` must be that of a hub whose class is still loaded.
    pub unsafe fn at(address: LowAddress) -> &'static Hub {
        // SAFETY: the caller vouches for the address.
        unsafe { &*(address as usize as *const Hub) }
    }

    pub fn address(&self) -> LowAddress {
        low_address(self)
    }

    pub fn is_initialized(&self) -> bool {
        // Acquire: pairs with the release that ends initialisation, and publishes the statics.
        self.initialized.load(Ordering::Acquire) != 0
    }
}
