//! The hooks of HotSpot's class data sharing, which is off. The start-up cache needs nothing from them: it has filled
//! the JDK's fields and defined the modules before the JDK asks.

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
    JVM_GetCDSConfigStatus,
    JVM_NeedsClassInitBarrierForCDS,
    JVM_IsCDSDumpingEnabled,
    JVM_IsDumpingClassList,
    JVM_IsSharingEnabled,
    JVM_InitializeFromArchive,
    JVM_DefineArchivedModules,
    JVM_GetRandomSeedForDumping
);
