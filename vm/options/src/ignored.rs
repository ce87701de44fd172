//! HotSpot's flags that have no row in the table: what becomes of each.

/// Flags that ask for what the VM does anyway, or that only unlock others. They are accepted silently.
pub(crate) const REDUNDANT: &str = "UnlockDiagnosticVMOptions UnlockExperimentalVMOptions \
    UseCompressedClassPointers PreserveFramePointer PrintGCTimeStamps ParallelRefProcEnabled UseCountedLoopSafepoints \
    CMSParallelRemarkEnabled CMSParallelInitialMarkEnabled CMSClassUnloadingEnabled PrintGCCause OmitStackTraceInFastThrow \
    UseCompactObjectHeaders UseSystemMemoryBarrier";

/// Flags that tune parts of HotSpot that roya lacks, by group. They are accepted with a warning.
pub(crate) const NO_EFFECT: [(&str, &str); 5] = [
    (
        "The permanent generation and class data sharing",
        "PermSize MaxPermSize CMSPermGenSweepingEnabled CompressedClassSpaceSize MinMetaspaceFreeRatio \
         MaxMetaspaceFreeRatio SharedArchiveFile SharedClassListFile ArchiveClassesAtExit \
         AutoCreateSharedArchive VerifySharedSpaces AOTCache AOTCacheOutput AOTClassLinking AOTConfiguration AOTMode",
    ),
    (
        "Tuning of C1 and C2",
        "AggressiveOpts CompileOnly CompileThresholdScaling DebugNonSafepoints \
         DontCompileHugeMethods EliminateAllocations EliminateAutoBox EliminateLocks FreqInlineSize InitialCodeCacheSize \
         InlineSmallCode LoopStripMiningIter LoopUnrollLimit MaxInlineLevel MaxInlineSize MaxNodeLimit \
         MaxRecursiveInlineLevel MaxTrivialSize NodeLimitFudgeFactor NonNMethodCodeHeapSize \
         NonProfiledCodeHeapSize OptimizeStringConcat ProfiledCodeHeapSize PrintInlining SegmentedCodeCache \
         Tier3CompileThreshold Tier3InvocationThreshold Tier4CompileThreshold TypeProfileLevel \
         TypeProfileWidth UseAES UseAESIntrinsics UseAVX UseCodeCacheFlushing UseFastAccessorMethods UseSSE UseSuperWord \
         UseCondCardMark PerMethodRecompilationCutoff PerBytecodeRecompilationCutoff TrustFinalNonStaticFields \
         EnableJVMCI EnableVectorSupport UseSecondarySupersCache UseSecondarySupersTable UseVectorCmov",
    ),
    (
        "Tuning of HotSpot's collectors",
        "AggressiveHeap AdaptiveSizePolicyWeight BindGCTaskThreadsToCPUs CMSEdenChunksRecordAlways CMSIncrementalMode \
         CMSMaxAbortablePrecleanTime CMSScavengeBeforeRemark CMSWaitDuration ClassUnloadingWithConcurrentMark \
         ExplicitGCInvokesConcurrentAndUnloadsClasses G1ConcRefinementThreads G1HeapWastePercent G1MaxNewSizePercent \
         G1MixedGCCountTarget G1MixedGCLiveThresholdPercent G1NewSizePercent G1PeriodicGCInterval \
         G1RSetUpdatingPauseTimePercent G1ReservePercent G1UseAdaptiveIHOP GCHeapFreeLimit GCLockerRetryAllocationCount \
         GCPauseIntervalMillis GCTimeLimit InitialSurvivorRatio InitialTenuringThreshold LargePageSizeInBytes \
         MinHeapSize ObjectAlignmentInBytes OldSize ParGCCardsPerStrideChunk ResizePLAB \
         ResizeTLAB ScavengeBeforeFullGC SoftMaxHeapSize TLABSize UseLargePages UseNUMA \
         UseStringDeduplication G1NumCollectionsKeepPinned G1UsePreventiveGC GCCardSizeInBytes TrimNativeHeapInterval \
         ZGenerational AllocatePrefetchStyle AlwaysTenure CMSParallelSurvivorRemarkEnabled G1ConcRSHotCardLimit \
         G1PeriodicGCSystemLoadThreshold G1SATBBufferEnqueueingThresholdPercent GCLockerEdenExpansionPercent MinTLABSize \
         ShrinkHeapInSteps StringDeduplicationAgeThreshold UseGCTaskAffinity UseHugeTLBFS UseNUMAInterleaving UseSHM",
    ),
    (
        "Logs and diagnosis",
        "CreateCoredumpOnCrash DisplayVMOutputToStderr DisplayVMOutputToStdout \
         FlightRecorder FlightRecorderOptions GCLogFileSize LogFile LogVMOutput \
         NativeMemoryTracking NumberOfGCLogFiles OnError PrintClassHistogram PrintConcurrentLocks PrintFLSStatistics \
         PrintGCApplicationConcurrentTime PrintPromotionFailure PrintSafepointStatistics PrintVMOptions PrintWarnings \
         StartFlightRecording UseGCLogFileRotation FullGCHeapDumpLimit ShowCarrierFrames \
         ErrorFileToStderr ErrorFileToStdout HeapDumpAfterFullGC HeapDumpBeforeFullGC HeapDumpGzipLevel \
         PrintSafepointStatisticsCount PrintStringTableStatistics ShowMessageBoxOnError StackTraceInThrowable \
         StartAttachListener TraceBiasedLocking TraceExceptions UseFastUnorderedTimeStamps",
    ),
    (
        "Threads and tables",
        "BiasedLockingStartupDelay CompilerThreadStackSize ContendedPaddingWidth GuaranteedSafepointInterval MaxFDLimit \
         StackShadowPages StringTableSize ThreadPriorityPolicy UseCGroupMemoryLimitForHeap UseMembar \
         UseSplitVerifier UseSpinning UseThreadPriorities VMThreadStackSize AlwaysPreTouchStacks \
         DoJVMTIVirtualThreadTransitions LockingMode UseObjectMonitorTable",
    ),
];

/// Collectors that roya lacks. Selecting one is an error.
pub(crate) const MISSING_COLLECTORS: &str = "UseZGC UseShenandoahGC UseEpsilonGC";

/// Logging flags from before `-Xlog`, with the selection that each stands for.
pub(crate) const LOG_ALIASES: [(&str, &str); 10] = [
    ("PrintGC", "gc"),
    ("PrintGCDetails", "gc*"),
    ("PrintTenuringDistribution", "gc+age=trace"),
    ("PrintGCApplicationStoppedTime", "safepoint"),
    ("PrintAdaptiveSizePolicy", "gc+ergo*=debug"),
    ("PrintHeapAtGC", "gc+heap=debug"),
    ("PrintReferenceGC", "gc+ref*=debug"),
    ("PrintGCDateStamps", ""),
    ("TraceClassLoading", "class+load"),
    ("TraceClassUnloading", "class+unload"),
];

pub(crate) fn lists(names: &str, name: &str) -> bool {
    names.split_whitespace().any(|known| known == name)
}
