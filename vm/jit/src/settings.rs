//! What the options and the machine decide about compilation.

use std::sync::LazyLock;

use roya_options::{Mode, options};
use roya_runtime::MethodRef;

use crate::commands::{Action, Commands};

/// Interpreted calls and back edges after which tier 1 has about repaid its cost.
const QUICK_THRESHOLD: u32 = 400;
/// How many times that many calls of tier-1 code earn tier 2.
const OPTIMIZE_FACTOR: i64 = 20;
/// Even a method that is compiled at its first call gets a profile of this many calls.
const SHORTEST_PROFILE: i64 = 100;

/// The compiler's two budgets.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Quick = 1,
    Optimized = 2,
}

pub(crate) struct Settings {
    /// What interpreted methods are compiled with.
    pub first: Level,
    /// Whether tier 1 counts and profiles, for a tier 2 that follows.
    pub profiles: bool,
    pub quick_threshold: i32,
    pub optimize_threshold: i64,
    /// Whether the thread that asks for a compilation waits for it.
    pub blocking: bool,
    /// Whether a method is compiled before it first runs.
    pub eager: bool,
    pub threads: usize,
    commands: Commands,
}

pub(crate) fn settings() -> &'static Settings {
    static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::choose);
    &SETTINGS
}

fn command_file(path: &str) -> String {
    if path.is_empty() {
        return String::new();
    }
    let bytes =
        std::fs::read(path).inspect_err(|error| roya_log::errln!("Ignoring -XX:CompileCommandFile={path}: {error}"));
    String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_start_matches('\u{feff}').into()
}

impl Settings {
    fn choose() -> Settings {
        let (flags, eager) = (&options().jit, options().mode == Mode::Compiled);
        let threshold = if eager { 0 } else { flags.compile_threshold.unwrap_or(QUICK_THRESHOLD) };
        let mut commands = Commands::default();
        let file = command_file(&flags.compile_command_file);
        let lines = file.lines().map(|line| line.split('#').next().unwrap_or(line).trim());
        for command in lines.filter(|line| !line.is_empty()).chain(flags.compile_command.iter().map(String::as_str)) {
            if let Err(reason) = commands.add(command) {
                roya_log::errln!("Ignoring -XX:CompileCommand={command}: {reason}");
            }
        }
        let optimizes = flags.tiered_stop_at_level == 4;
        // Most processors stay with the program however long the queue gets.
        let threads =
            flags.ci_compiler_count.unwrap_or_else(|| (roya_runtime::heap::processors() as u32 / 4).clamp(1, 8));
        roya_options::chose("CICompilerCount", threads);
        Settings {
            first: if optimizes && !flags.tiered_compilation { Level::Optimized } else { Level::Quick },
            profiles: optimizes,
            quick_threshold: threshold as i32,
            optimize_threshold: flags
                .tier4_invocation_threshold
                .map_or((i64::from(threshold) * OPTIMIZE_FACTOR).max(SHORTEST_PROFILE), i64::from),
            blocking: eager || !flags.background_compilation,
            eager,
            threads: threads as usize,
            commands,
        }
    }

    pub fn says(&self, action: Action, method: MethodRef) -> bool {
        self.commands.has_any(action)
            && self.commands.says(action, method.holder().name, method.name(), method.descriptor())
    }

    pub fn has_command(&self, action: Action) -> bool {
        self.commands.has_any(action)
    }

    /// Whether a command of this kind names the method, or there is none to narrow the choice.
    pub fn selects(&self, action: Action, method: MethodRef) -> bool {
        !self.commands.has_any(action) || self.says(action, method)
    }

    pub fn excludes(&self, method: MethodRef) -> bool {
        self.says(Action::Exclude, method) || !self.selects(Action::CompileOnly, method)
    }
}
