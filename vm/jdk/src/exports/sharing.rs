//! Class data sharing is HotSpot's, and is off: with these answers the JDK builds what it would have found in an archive.

macro_rules! off {
    ($($name:ident),+) => {$(
        /// Arguments are ignored, and zero serves as false, as null and as no result.
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> u64 {
            0
        }
    )+};
}

off!(
    JVM_IsCDSDumpingEnabled,
    JVM_IsDumpingClassList,
    JVM_IsSharingEnabled,
    JVM_InitializeFromArchive,
    JVM_GetRandomSeedForDumping
);
