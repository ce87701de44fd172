//! Some packages of the installed JDK, as a class hierarchy.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::{env, fs};

use roya_classfile::names::package_of;
use roya_classfile::{ClassFile, ClassView, ParseOptions};
use roya_verifier::{Failure, Hierarchy, verify};

pub struct Library(BTreeMap<&'static [u8], ClassView<'static>>);

fn java_home() -> PathBuf {
    env::var_os("JAVA_HOME").map(PathBuf::from).unwrap_or_else(|| {
        let path = env::var_os("PATH").unwrap();
        let java = env::split_paths(&path).find_map(|directory| directory.join("java").canonicalize().ok());
        java.expect("a JDK on the path").ancestors().nth(2).unwrap().into()
    })
}

impl Library {
    pub fn get() -> &'static Library {
        static LIBRARY: OnceLock<Library> = OnceLock::new();
        LIBRARY.get_or_init(|| {
            let (home, directory) = (java_home(), tempfile::tempdir().unwrap());
            let mut jimage = Command::new(home.join("bin/jimage"));
            jimage.args(["extract", "--include", "regex:/java.base/java/(lang|util|io)/[^/]*class", "--dir"]);
            assert!(jimage.arg(directory.path()).arg(home.join("lib/modules")).status().unwrap().success());
            let mut library = Library(BTreeMap::new());
            library.read(directory.path());
            library
        })
    }

    fn read(&mut self, path: &Path) {
        if let Ok(entries) = fs::read_dir(path) {
            return entries.for_each(|entry| self.read(&entry.unwrap().path()));
        }
        let class = ClassFile::parse(fs::read(path).unwrap().leak(), ParseOptions::TRUSTED).unwrap();
        let view = Box::leak(Box::new(class)).view();
        self.0.insert(view.name(), view);
    }

    pub fn files(&self) -> impl Iterator<Item = &'static [u8]> {
        self.0.values().map(|class| class.pool().bytes())
    }

    /// A class that is not in the library fails to load.
    pub fn verify(&'static self, class: ClassView<'_>) -> Result<(), Failure<()>> {
        let mut scope = Scope { library: self, class };
        let ancestors = std::iter::successors(Some(class), |class| self.0.get(class.super_name()?).copied());
        // A mutant's superclasses must still lead to `Object`.
        if ancestors.skip(1).take_while(|other| other.name() != class.name()).all(|other| other.super_name().is_some())
        {
            return Err(Failure::Load(()));
        }
        verify(&mut scope)
    }
}

struct Scope<'a> {
    library: &'static Library,
    class: ClassView<'a>,
}

impl<'a> Hierarchy<'a> for Scope<'a> {
    /// The name of a class in the library, or `None` for the current class.
    type Class = Option<&'static [u8]>;
    type Error = ();

    fn current(&self) -> Self::Class {
        None
    }

    fn current_name(&self) -> &'a [u8] {
        self.class.name()
    }

    fn load(&mut self, name: &[u8]) -> Result<Self::Class, ()> {
        let class = self.library.0.get(name).ok_or(())?;
        class.super_name().map(|name| self.load(name)).transpose()?;
        Ok(Some(class.name()))
    }

    fn view(&self, class: Self::Class) -> ClassView<'a> {
        class.map_or(self.class, |name| self.library.0[name])
    }

    fn superclass(&self, class: Self::Class) -> Option<Self::Class> {
        let name = self.library.0.get(self.view(class).super_name()?)?.name();
        // The current class stands in for its namesake, unless that would make it its own ancestor.
        Some((class.is_none() || name != self.class.name()).then_some(name))
    }

    fn is_in_same_package(&self, class: Self::Class) -> bool {
        package_of(self.view(class).name()) == package_of(self.class.name())
    }
}
