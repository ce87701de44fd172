//! Where tier-1 code counts, so that tier 2 can read it.
//!
//! Counters are 32-bit words that the host allocates and code updates without synchronisation. A *type cell* is
//! [`TYPE_ROWS`] pairs of a hub and a count, then the count of all other classes. To record a hub, code looks for it
//! in the rows in order, takes the first row whose hub is 0 if it is in none, and adds one to that row's count; if no
//! row is free it adds one to the last word. A branch's *history* is described at [`History`].

use hashbrown::HashMap;

use crate::host::MethodId;

pub const TYPE_ROWS: u32 = 3;
pub const TYPE_CELL_WORDS: u32 = 2 * TYPE_ROWS + 1;

pub const HISTORY_WORDS: u32 = 5;
/// The outcome of a branch after which its history is sampled.
pub const SAMPLED_OUTCOME: u32 = 64;
/// What a loop is taken to run for once it has outgrown its profile.
pub const LONG_TRIPS: f32 = 256.0;

/// The words that tell how well a processor can predict a branch.
pub enum History {
    /// The last 32 outcomes, the latest lowest.
    Recent,
    Outcomes,
    /// How many outcomes differed from the one before.
    Changes,
    /// `Recent` as it was at [`SAMPLED_OUTCOME`].
    Sample,
    /// How often `Recent` has been the same since.
    Recurrences,
}

/// A method as inlined at one place of a tier-1 compilation. The compiled method itself is `Context::ROOT`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Context(pub u32);

impl Context {
    pub const ROOT: Context = Context(0);
}

/// The counters of one bytecode.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub address: u32,
    pub words: u32,
}

/// The counters of a method's tier-1 code, by calling context and bytecode. Each compilation extends the last one's.
#[derive(Clone, Default, Debug)]
pub struct Profile {
    contexts: HashMap<(Context, u32, MethodId), Context>,
    sites: HashMap<(Context, u32), Site>,
}

impl Profile {
    /// The context of `callee` where it was inlined at `bci` of `caller`.
    pub fn callee(&self, caller: Context, bci: u32, callee: MethodId) -> Option<Context> {
        self.contexts.get(&(caller, bci, callee)).copied()
    }

    pub fn add_callee(&mut self, caller: Context, bci: u32, callee: MethodId) -> Context {
        let next = Context(self.contexts.len() as u32 + 1);
        *self.contexts.entry((caller, bci, callee)).or_insert(next)
    }

    /// The address of a bytecode's counters.
    pub fn site(&self, context: Context, bci: u32) -> Option<u32> {
        self.sites.get(&(context, bci)).map(|site| site.address)
    }

    pub fn add_site(&mut self, context: Context, bci: u32, words: u32, allocate: impl FnOnce() -> u32) -> u32 {
        self.sites.entry((context, bci)).or_insert_with(|| Site { address: allocate(), words }).address
    }

    /// The caller, the bci and the method of each context after the root, by ascending number.
    pub fn callees(&self) -> Vec<(Context, u32, MethodId)> {
        let mut callees = vec![(Context::ROOT, 0, MethodId(0)); self.contexts.len()];
        self.contexts.iter().for_each(|(&call, context)| callees[context.0 as usize - 1] = call);
        callees
    }

    /// Each site with its context and its bci.
    pub fn sites(&self) -> impl Iterator<Item = (Context, u32, Site)> {
        self.sites.iter().map(|(&(context, bci), &site)| (context, bci, site))
    }
}
