//! Levels and tags.

/// How important a line is. An output that takes one level takes all later ones too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Warning,
    Error,
}

impl Level {
    pub(crate) const ALL: [Level; 5] = [Level::Trace, Level::Debug, Level::Info, Level::Warning, Level::Error];

    pub(crate) fn name(self) -> &'static str {
        ["trace", "debug", "info", "warning", "error"][self as usize]
    }
}

macro_rules! tags {
    ($($tag:ident)+) => {
        /// What a line is about. In `-Xlog` and in the log, a tag is spelled in lower case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Tag { $($tag),+ }

        const TAGS: &[(Tag, &str)] = &[$((Tag::$tag, stringify!($tag))),+];
    };
}

tags! {
    Age Alloc Arguments Attach Barrier Biasedlocking Blocks Bot Breakpoint Card Cds Class Classhisto Cleanup Codecache
    Compaction Compilation Constantpool Constraints Container Coops Cpu Cset Data Defaultmethods Deoptimization Dump
    Ergo Exceptions Exit Finalizer Free Freelist Gc Handshake Hashtables Heap Heapdump Humongous Ihop Indy Init Inlining
    Install Interpreter Itables Jfr Jit Jni Jvmti Library Link Liveness Load Loader Logging Mark Marking Metadata Metaspace
    Methodhandles Mmu Module Monitorinflation Monitormismatch Nestmates Nmethod Oom Oopstorage Os Pagesize Path Perf
    Periodic Phases Plab Preorder Promotion Redefine Ref Refine Region Remset Resolve Safepoint Scavenge Stacktrace Stackwalk
    Start Startup Startuptime State Stats Stringdedup Stringtable Survivor Sweep Symboltable System Task Thread Timer Tlab
    Tracking Unload Update Verification Verify Vmoperation Vmthread Vtables Workgang
}

impl Tag {
    pub(crate) fn named(name: &str) -> Option<Tag> {
        TAGS.iter().find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|&(tag, _)| tag)
    }

    pub(crate) fn name(self) -> String {
        TAGS[self as usize].1.to_ascii_lowercase()
    }

    pub(crate) fn all() -> impl Iterator<Item = Tag> {
        TAGS.iter().map(|&(tag, _)| tag)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TagSet(u128);

const _: () = assert!(TAGS.len() <= u128::BITS as usize);

impl TagSet {
    #[inline]
    pub fn of(tags: &[Tag]) -> TagSet {
        TagSet(tags.iter().fold(0, |set, &tag| set | 1 << tag as u32))
    }

    pub fn contains(self, other: TagSet) -> bool {
        self.0 & other.0 == other.0
    }

    /// The set folded into one word. Sets that share a tag have summaries that share a bit.
    #[inline]
    pub fn summary(self) -> u64 {
        self.0 as u64 | (self.0 >> 64) as u64
    }
}
