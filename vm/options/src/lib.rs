//! The VM's options: one table of `-XX` flags, and the parser of everything that `JNI_CreateJavaVM` accepts.
//!
//! The table (`flags/`) yields the fields of [`Options`] and also feeds parsing, `-XX:+PrintFlagsFinal` and the
//! documentation. This crate knows what options say, not what the VM does about them: defaults that depend on
//! the machine are `None` here, and whoever chooses one reports it through [`chose`].

mod error;
mod flags;
mod ignored;
mod parse;
mod report;
mod table;
#[cfg(test)]
mod tests;
mod words;

use std::sync::OnceLock;

pub use error::OptionError;
pub use flags::{GcFlags, JitFlags, RuntimeFlags, ServiceFlags, ThreadFlags};
pub use report::{FlagState, Origin, chose, help, reference};
pub use table::parse_size;
pub use words::split_words;

/// How bytecode is executed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// `-Xint`
    Interpreted,
    /// `-Xmixed`
    #[default]
    Mixed,
    /// `-Xcomp`
    Compiled,
}

/// One `-ea:` or `-da:` option that names a class or a package.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssertionRule {
    /// With dots. Empty for the unnamed package.
    pub name: String,
    pub is_package: bool,
    pub enabled: bool,
}

/// Where `assert` statements are on.
#[derive(Clone, Debug, Default)]
pub struct Assertions {
    pub user_default: bool,
    pub system_default: bool,
    /// In the order given.
    pub rules: Vec<AssertionRule>,
}

impl Assertions {
    /// Whether assertions are on in a class, given its name with dots and whether the boot loader defined it.
    pub fn enabled(&self, class: &str, is_system: bool) -> bool {
        let rule = |name: &str, is_package| self.rules.iter().rfind(|r| r.is_package == is_package && r.name == name);
        let packages = class.rmatch_indices('.').map(|(end, _)| &class[..end]);
        let mut packages = packages.chain((!class.contains('.')).then_some(""));
        let default = if is_system { self.system_default } else { self.user_default };
        rule(class, false).or_else(|| packages.find_map(|name| rule(name, true))).map_or(default, |r| r.enabled)
    }
}

/// A native agent. `-javaagent:X` is the library `instrument` with the options `X`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Agent {
    pub library: String,
    /// Whether `library` is a path (`-agentpath`) rather than a name.
    pub is_path: bool,
    pub options: String,
}

/// Everything that the user asked of the VM.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub gc: GcFlags,
    pub jit: JitFlags,
    pub threads: ThreadFlags,
    pub runtime: RuntimeFlags,
    pub service: ServiceFlags,
    pub mode: Mode,
    /// System properties from `-D` and the module options, each name once.
    pub properties: Vec<(String, String)>,
    pub assertions: Assertions,
    /// The entries of `-Xbootclasspath/a:`.
    pub boot_class_path: Vec<String>,
    /// `--patch-module`: a module and its colon-separated path.
    pub patched_modules: Vec<(String, String)>,
    pub agents: Vec<Agent>,
    /// What follows each `-Xlog:`, including those that older logging flags stand for.
    pub log: Vec<String>,
    /// The options as `RuntimeMXBean.getInputArguments` reports them.
    pub input_arguments: Vec<String>,
    /// Lines for standard error about options that were accepted without effect.
    pub warnings: Vec<String>,
    /// Names of the flags that an option set.
    given: Vec<&'static str>,
}

impl Options {
    /// The value of a system property that an option set.
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Whether an option set the flag of this name, such as `"MaxHeapSize"`.
    pub fn is_given(&self, flag: &str) -> bool {
        self.given.contains(&flag)
    }

    /// Makes these the options of the process. It has one VM, so only the first call has an effect.
    pub fn install(self) -> &'static Options {
        OPTIONS.get_or_init(|| self)
    }
}

static OPTIONS: OnceLock<Options> = OnceLock::new();

/// The options of the process, or the defaults if none were installed.
#[inline]
pub fn options() -> &'static Options {
    OPTIONS.get_or_init(Options::default)
}
