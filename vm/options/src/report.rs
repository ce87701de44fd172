//! The table as text: `-XX:+PrintFlagsFinal`, `-XX:+PrintCommandLineFlags` and the reference in the docs.

use std::collections::BTreeMap;
use std::fmt::Write;

use parking_lot::Mutex;

use crate::Options;
use crate::ignored::{LOG_ALIASES, NO_EFFECT, REDUNDANT};
use crate::table::{Flag, SECTIONS, rows};

/// Who set a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Default,
    CommandLine,
    /// The VM, from the machine and the other flags.
    Ergonomic,
}

/// A flag and its present value.
#[derive(Clone, Debug)]
pub struct FlagState {
    pub name: &'static str,
    /// `bool`, `int`, `uint`, `uintx`, `size_t`, `double`, `ccstr` or `ccstrlist`.
    pub type_name: &'static str,
    pub value: String,
    pub origin: Origin,
}

static CHOICES: Mutex<BTreeMap<&str, String>> = Mutex::new(BTreeMap::new());

/// Records the value that the VM settled on for a flag, so that reports show it.
pub fn chose(flag: &'static str, value: impl ToString) {
    CHOICES.lock().insert(flag, value.to_string());
}

impl FlagState {
    /// The option that sets this value.
    pub fn as_option(&self) -> String {
        match (self.type_name, self.value.as_str()) {
            ("bool", "true") => format!("-XX:+{}", self.name),
            ("bool", _) => format!("-XX:-{}", self.name),
            (_, value) => format!("-XX:{}={value}", self.name),
        }
    }
}

impl Options {
    /// Every flag, in the order of their names.
    pub fn flags(&self) -> Vec<FlagState> {
        let mut flags: Vec<_> = rows().map(|flag| self.state(flag)).collect();
        flags.sort_unstable_by_key(|flag| flag.name);
        flags
    }

    pub fn flag(&self, name: &str) -> Option<FlagState> {
        rows().find(|flag| flag.name == name).map(|flag| self.state(flag))
    }

    fn state(&self, flag: &Flag) -> FlagState {
        let field = (flag.get)(self);
        let chosen = CHOICES.lock().get(flag.name).cloned();
        let origin = match (self.is_given(flag.name), &chosen) {
            (true, _) => Origin::CommandLine,
            (false, Some(_)) => Origin::Ergonomic,
            (false, None) => Origin::Default,
        };
        let unset = match field.type_name() {
            "bool" => "false",
            "ccstr" => "",
            _ => "0",
        };
        let value = chosen.or_else(|| field.show()).unwrap_or_else(|| unset.into());
        FlagState { name: flag.name, type_name: field.type_name(), value, origin }
    }

    /// The text of `-XX:+PrintFlagsFinal`.
    pub fn flags_final(&self) -> String {
        self.flags().into_iter().fold(
            "[Global flags]\n".into(),
            |mut text, FlagState { name, type_name, value, origin }| {
                let origin = ["default", "command line", "ergonomic"][origin as usize];
                let _ = writeln!(text, "{type_name:>9} {name:<40} = {value:<30} {:>20} {{{origin}}}", "{product}");
                text
            },
        )
    }

    /// The line of `-XX:+PrintCommandLineFlags`.
    pub fn command_line_flags(&self) -> String {
        let set = self.flags().into_iter().filter(|flag| flag.origin != Origin::Default);
        set.map(|flag| flag.as_option()).collect::<Vec<_>>().join(" ")
    }
}

/// What `-X` prints about the flags.
pub fn help() -> String {
    SECTIONS.iter().fold(String::new(), |mut text, (title, flags)| {
        let _ = writeln!(text, "\n{title} (-XX:+Name, -XX:-Name or -XX:Name=value):");
        flags.iter().for_each(|flag| _ = writeln!(text, "    {:<32}{}", flag.name, flag.help.replace('`', "")));
        text
    })
}

/// The reference of all flags, in Markdown.
pub fn reference() -> String {
    let defaults = Options::default();
    let quoted = |names: &str| names.split_whitespace().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let mut text = String::from(
        "# Flags\n\nWrite `-XX:+Name` or `-XX:-Name` for a switch, and `-XX:Name=value` otherwise. Where the default is blank, the VM\n\
         chooses; `-XX:+PrintFlagsFinal` shows its choice. This page is generated from the table in `vm/options/src/flags`.\n\n",
    );
    for (title, flags) in SECTIONS {
        let _ = writeln!(text, "## {title}\n\n| Flag | Default | Meaning |\n|---|---|---|");
        for flag in flags {
            let default = (flag.get)(&defaults).show().unwrap_or_default();
            let _ = writeln!(text, "| `{}` | {default} | {} |", flag.name, flag.help.trim());
        }
        text.push('\n');
    }
    text.push_str("## Older logging flags\n\n| Flag | Stands for |\n|---|---|\n");
    for (name, selection) in LOG_ALIASES {
        let meaning = if selection.is_empty() { "the `time` decorator".into() } else { format!("`-Xlog:{selection}`") };
        let _ = writeln!(text, "| `{name}` | {meaning} |");
    }
    let _ = writeln!(text, "\n## Flags without effect\n\nThese are accepted silently: {}.\n", quoted(REDUNDANT));
    text.push_str("These are accepted with one line on standard error:\n\n");
    for (group, names) in NO_EFFECT {
        let _ = writeln!(text, "- **{group}:** {}.", quoted(names));
    }
    text
}
