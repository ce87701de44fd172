//! Loader constraints (JVMS 5.3.4): sets of loaders that must agree on what a name means.

use hashbrown::HashMap;

use super::LoaderRef;
use crate::{ClassRef, vm};

/// A shared loader may be in one agreement with thousands of others, so no step but `forget` visits them all.
#[derive(Default)]
pub(crate) struct Constraints {
    /// By name and loader, the key of the agreement that binds it.
    parties: HashMap<Vec<u8>, HashMap<LoaderRef, u64>>,
    agreements: HashMap<u64, Agreement>,
    last_key: u64,
}

#[derive(Default)]
struct Agreement {
    loaders: Vec<LoaderRef>,
    class: Option<ClassRef>,
}

impl Constraints {
    fn key(&self, loader: LoaderRef, name: &[u8]) -> Option<u64> {
        self.parties.get(name)?.get(loader).copied()
    }

    /// The class that `loader` must mean by `name`, if that is settled.
    pub fn agreed(&self, loader: LoaderRef, name: &[u8]) -> Option<ClassRef> {
        self.agreements.get(&self.key(loader, name)?)?.class
    }

    /// Notes that `loader` is about to know `class` by its name, or returns the class that it must mean instead.
    pub fn record(&mut self, loader: LoaderRef, class: ClassRef) -> Result<(), ClassRef> {
        let key = self.key(loader, class.name);
        let Some(agreement) = key.and_then(|key| self.agreements.get_mut(&key)) else { return Ok(()) };
        let agreed = *agreement.class.get_or_insert(class);
        if agreed == class { Ok(()) } else { Err(agreed) }
    }

    fn impose(&mut self, name: &[u8], pair: [LoaderRef; 2]) -> bool {
        let loaded = pair.map(|loader| loader.find_loaded(name));
        if let [Some(first), Some(second)] = loaded {
            return first == second;
        }
        let Constraints { parties, agreements, last_key } = self;
        let parties = parties.entry_ref(name).or_default();
        let keys = pair.map(|loader| parties.get(loader).copied());
        let mut classes = keys.iter().flatten().map(|key| agreements[key].class).chain(loaded).flatten();
        let class = classes.next();
        if classes.any(|other| Some(other) != class) {
            return false;
        }
        // The larger agreement takes the other in, so a loader moves only when its company doubles.
        let key = keys.into_iter().flatten().max_by_key(|key| agreements[key].loaders.len()).unwrap_or_else(|| {
            *last_key += 1;
            *last_key
        });
        for (loader, own) in pair.into_iter().zip(keys).filter(|&(_, own)| own != Some(key)) {
            let joining = own.and_then(|own| agreements.remove(&own)).map_or_else(|| vec![loader], |old| old.loaders);
            parties.extend(joining.iter().map(|&loader| (loader, key)));
            agreements.entry(key).or_default().loaders.extend(joining);
        }
        agreements.entry(key).or_default().class = class;
        true
    }

    pub fn forget(&mut self, is_dead: impl Fn(LoaderRef) -> bool) {
        self.agreements.retain(|_, agreement| {
            agreement.loaders.retain(|&loader| !is_dead(loader));
            agreement.class.take_if(|class| is_dead(class.loader));
            agreement.loaders.len() > 1
        });
        self.parties.retain(|_, parties| {
            parties.retain(|&loader, key| !is_dead(loader) && self.agreements.contains_key(key));
            !parties.is_empty()
        });
    }
}

/// The classes in a descriptor on which loaders could disagree. Only the JDK's own may define a class under `java/`.
fn user_classes(mut descriptor: &[u8]) -> impl Iterator<Item = &[u8]> {
    let names = std::iter::from_fn(move || {
        let rest = &descriptor[memchr::memchr(b'L', descriptor)? + 1..];
        let name;
        (name, descriptor) = rest.split_at(memchr::memchr(b';', rest)?);
        Some(name)
    });
    names.filter(|name| !name.starts_with(b"java/"))
}

pub(crate) fn names_user_class(descriptor: &[u8]) -> bool {
    user_classes(descriptor).next().is_some()
}

/// Makes two loaders agree on every class in a descriptor, or returns the name on which they cannot.
pub fn agree_on(descriptor: &[u8], first: LoaderRef, second: LoaderRef) -> Result<(), &[u8]> {
    if first == second {
        return Ok(());
    }
    user_classes(descriptor).find(|name| !vm().constraints.lock().impose(name, [first, second])).map_or(Ok(()), Err)
}
