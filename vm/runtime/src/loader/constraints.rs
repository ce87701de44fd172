//! Loader constraints (JVMS 5.3.4): sets of loaders that must agree on what a name means.

use hashbrown::HashMap;

use super::LoaderRef;
use crate::{ClassRef, vm};

#[derive(Default)]
pub(crate) struct Constraints(HashMap<Vec<u8>, Vec<Agreement>>);

struct Agreement {
    loaders: Vec<LoaderRef>,
    class: Option<ClassRef>,
}

impl Constraints {
    /// Notes that `loader` is about to know `class` by its name, or returns the class that it must mean instead.
    pub fn record(&mut self, loader: LoaderRef, class: ClassRef) -> Result<(), ClassRef> {
        let mut agreements = self.0.get_mut(class.name).into_iter().flatten();
        match agreements.find(|agreement| agreement.loaders.contains(&loader)) {
            Some(agreement) => {
                Some(*agreement.class.get_or_insert(class)).filter(|&other| other != class).map_or(Ok(()), Err)
            }
            None => Ok(()),
        }
    }

    fn impose(&mut self, name: &[u8], pair: [LoaderRef; 2]) -> bool {
        let loaded = pair.map(|loader| loader.find_loaded(name));
        if let [Some(first), Some(second)] = loaded {
            return first == second;
        }
        let agreements = self.0.entry_ref(name).or_default();
        let involved = |agreement: &Agreement| pair.iter().any(|loader| agreement.loaders.contains(loader));
        let agreed = agreements.iter().filter(|agreement| involved(agreement)).map(|agreement| agreement.class);
        let mut classes = agreed.chain(loaded).flatten();
        let class = classes.next();
        if classes.any(|other| Some(other) != class) {
            return false;
        }
        let mut loaders: Vec<_> =
            agreements.extract_if(.., |agreement| involved(agreement)).flat_map(|old| old.loaders).collect();
        for loader in pair {
            if !loaders.contains(&loader) {
                loaders.push(loader);
            }
        }
        agreements.push(Agreement { loaders, class });
        true
    }

    pub fn forget(&mut self, is_dead: impl Fn(LoaderRef) -> bool) {
        self.0.retain(|_, agreements| {
            agreements.retain_mut(|agreement| {
                agreement.loaders.retain(|&loader| !is_dead(loader));
                agreement.class.take_if(|class| is_dead(class.loader));
                agreement.loaders.len() > 1
            });
            !agreements.is_empty()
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
