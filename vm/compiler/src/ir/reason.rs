//! The reasons for deoptimisation.

/// Declares an enum with `ALL`, which its values index.
macro_rules! listed {
    ($(#[$outer:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident,)* }) => {
        $(#[$outer])*
        pub enum $name { $($(#[$doc])* $variant,)* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];
        }
    };
}

listed! {
    /// Why compiled code hands its frame to the interpreter. The VM counts these at the innermost method and bytecode of
    /// the state, and answers [`Host::has_trapped`](crate::Host::has_trapped) from the counts.
    #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
    #[repr(u8)]
    pub enum Reason {
        NullCheck,
        BoundsCheck,
        DivisionByZero,
        /// A `checkcast` or an array store fails.
        TypeCheck,
        /// A call threw into a handler that was left out ([`OnThrow::Deoptimize`]).
        Exception,
        /// The constant-pool entry was not resolved when the code was compiled.
        Unresolved,
        /// The profile had never seen this path.
        Untaken,
        /// The profile had never seen this class, or null.
        TypeProfile,
        /// A check that was moved in front of a loop fails.
        Hoisted,
        /// An intrinsic met a case that it leaves to the method's own code.
        Intrinsic,
        /// As `Hoisted`, for a check that the loop might well have skipped.
        HoistedEagerly,
        /// One of a run of indices is out of bounds, perhaps not this bytecode's.
        MergedBoundsCheck,
        /// A loop's counter or limit is so near an extreme that its test might wrap around.
        Wraparound,
        /// A loop that the profile had seen short is about to run long.
        LongLoop,
    }
}
