//! Direct calls between pieces of tier-2 code.
//!
//! Whoever relies on a call having been unlinked serialises the cores first.

use hashbrown::HashMap;
use roya_masm::CallSite;

use crate::registry::{Compiled, Registry};

/// The sites that call each method, by its address, with the ids of their code. Some of that may have gone.
pub(crate) type Links = HashMap<u32, Vec<(u32, CallSite)>>;

impl Registry {
    /// Lists the calls of new tier-2 code, and links those whose methods have such code.
    pub fn add_calls(&mut self, caller: Compiled) {
        let sites: Vec<_> =
            caller.metadata.return_offsets().filter_map(|end| CallSite::ending(&caller.code()[..end])).collect();
        for (site, method) in sites {
            let sites = self.links.entry(method).or_default();
            if sites.len() == sites.capacity() {
                sites.retain(|(id, _)| self.installed.contains_key(id));
            }
            sites.push((caller.identity.id, site));
            if let Some(code) = self.methods.get(&crate::method_at(method)).and_then(|record| record.optimized) {
                // SAFETY: the caller is installed, and the registry's lock keeps out other readers and writers.
                unsafe { site.link(Some(code.start())) };
            }
        }
    }

    /// Makes the calls of a method enter its tier-2 code, or go through its entry again.
    pub fn relink(&self, method: u32, code: Option<Compiled>) {
        let sites = self.links.get(&method).into_iter().flatten();
        for (_, site) in sites.filter(|(id, _)| self.installed.contains_key(id)) {
            // SAFETY: as above.
            unsafe { site.link(code.map(|code| code.start())) };
        }
    }
}
