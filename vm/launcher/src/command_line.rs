//! `java`'s command line: what to run, and the options to hand to the VM.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use roya_home::Home;

use crate::argument_file;

/// Why a command line was refused.
#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    #[error("{0} requires {1}")]
    MissingValue(String, &'static str),
    #[error("could not open `{0}': {1}")]
    ArgumentFile(String, std::io::Error),
    #[error("Option {0} is not allowed in environment variable JDK_JAVA_OPTIONS")]
    InEnvironment(String),
    #[error("option {0} is not allowed with --source")]
    WithSource(String),
    #[error("Unable to access jarfile {0}")]
    NoJar(String),
    #[error("Invalid or corrupt jarfile {0}")]
    CorruptJar(String),
    #[error(transparent)]
    Words(#[from] roya_options::OptionError),
}

/// How the main class is named. The numbers are `sun.launcher.LauncherHelper`'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MainKind {
    Class = 1,
    Jar = 2,
    Module = 3,
    Source = 4,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Out,
    Err,
}

/// What to do instead of running a program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Query {
    Version(Stream),
    FullVersion(Stream),
    Help(Stream),
    ExtraHelp(Stream),
    ListModules,
    DescribeModule(String),
    ValidateModules,
}

#[derive(Debug, Default)]
pub struct CommandLine {
    pub vm_options: Vec<String>,
    pub main: Option<(MainKind, OsString)>,
    pub arguments: Vec<OsString>,
    pub query: Option<Query>,
    pub show_version: Option<Stream>,
    /// The whole `-XshowSettings` option.
    pub show_settings: Option<String>,
    pub show_module_resolution: bool,
    pub dry_run: bool,
}

/// Options whose value may be the next word, and which the VM takes as `--name=value`.
const MODULE_OPTIONS: [&str; 9] = [
    "--module-path",
    "--upgrade-module-path",
    "--add-modules",
    "--limit-modules",
    "--add-exports",
    "--add-opens",
    "--add-reads",
    "--patch-module",
    "--enable-native-access",
];

/// The main class that compiles and runs a source file. A missing JDK is reported later.
fn source_launcher() -> OsString {
    let class = Home::find().map_or("Main", |home| home.release.pick(["Main", "Main", "SourceLauncher"]));
    format!("jdk.compiler/com.sun.tools.javac.launcher.{class}").into()
}

/// The words that are left, with argument files expanded as they are reached.
struct Words {
    /// Each word, and whether it came from a file, which cannot name another.
    queue: VecDeque<(OsString, bool)>,
    expands_files: bool,
}

impl Words {
    fn next(&mut self) -> Result<Option<OsString>, UsageError> {
        while let Some((word, from_file)) = self.queue.pop_front() {
            match word.as_bytes() {
                [b'@', rest @ ..] if self.expands_files && !from_file && !rest.is_empty() => {
                    let path = OsStr::from_bytes(rest);
                    if rest[0] == b'@' {
                        return Ok(Some(path.into()));
                    }
                    let text = std::fs::read(path).map_err(|error| UsageError::ArgumentFile(text(path), error))?;
                    argument_file::split(&text).into_iter().rev().for_each(|word| self.queue.push_front((word, true)));
                }
                _ => return Ok(Some(word)),
            }
        }
        Ok(None)
    }
}

fn text(word: &OsStr) -> String {
    word.to_string_lossy().into_owned()
}

impl CommandLine {
    /// Parses the words after the program's name, preceded by those of `JDK_JAVA_OPTIONS`.
    pub fn with_environment(words: Vec<OsString>) -> Result<CommandLine, UsageError> {
        let mut all: Vec<OsString> = Vec::new();
        if let Some(options) = std::env::var_os("JDK_JAVA_OPTIONS") {
            roya_log::errln!("NOTE: Picked up JDK_JAVA_OPTIONS: {}", options.display());
            all.extend(roya_options::split_words(&text(&options), "JDK_JAVA_OPTIONS")?.into_iter().map(OsString::from));
            let alone = CommandLine::parse(all.clone(), None)?;
            if alone.main.is_some() || alone.query.is_some() || alone.dry_run {
                return Err(UsageError::InEnvironment(text(&options)));
            }
        }
        all.extend(words);
        CommandLine::parse(all, std::env::var_os("CLASSPATH"))
    }

    /// Parses the line that stands for a tool's. The tool expects the wildcards of its class path to be expanded.
    pub fn of_tool(words: Vec<OsString>) -> Result<CommandLine, UsageError> {
        let mut line = CommandLine::parse(words, None)?;
        let mut follows_option = false;
        for word in &mut line.arguments {
            let is_option = ["-cp", "-classpath", "--class-path"].iter().any(|option| word == option);
            if std::mem::replace(&mut follows_option, is_option) || word.as_bytes().starts_with(b"--class-path=") {
                let whole = text(word);
                let (option, path) =
                    whole.split_at(whole.strip_prefix("--class-path=").map_or(0, |path| whole.len() - path.len()));
                *word = format!("{option}{}", expand_wildcards(path)).into();
            }
        }
        Ok(line)
    }

    pub fn parse(words: Vec<OsString>, mut class_path: Option<OsString>) -> Result<CommandLine, UsageError> {
        let mut words = Words { queue: words.into_iter().map(|word| (word, false)).collect(), expands_files: true };
        let mut line = CommandLine::default();
        let mut kind = MainKind::Class;
        while line.main.is_none() && !line.has_final_query() {
            let Some(word) = words.next()? else { break };
            if !word.as_bytes().starts_with(b"-") {
                line.main = Some((kind, word));
                break;
            }
            let option = text(&word);
            let (name, attached) = match option.split_once('=') {
                Some((name, value)) if name.starts_with("--") => (name, Some(value)),
                _ => (option.as_str(), None),
            };
            let mut value = |what| match attached {
                Some(value) => Ok(value.into()),
                None => words.next()?.ok_or_else(|| UsageError::MissingValue(name.into(), what)),
            };
            match name {
                "-jar" | "-m" | "--module" if kind == MainKind::Source => return Err(UsageError::WithSource(option)),
                "-jar" => kind = MainKind::Jar,
                "-m" | "--module" => line.main = Some((MainKind::Module, value("module name")?)),
                "--source" => {
                    kind = MainKind::Source;
                    line.property("jdk.internal.javac.source", &text(&value("source version")?));
                }
                "-cp" | "-classpath" | "--class-path" => class_path = Some(value("class path specification")?),
                "-d" | "--describe-module" => line.query = Some(Query::DescribeModule(text(&value("module name")?))),
                "-p" => {
                    line.vm_options.push(format!("--module-path={}", value("module path specification")?.display()))
                }
                _ if MODULE_OPTIONS.contains(&name) => {
                    line.vm_options.push(format!("{name}={}", value("a value")?.display()))
                }
                "--disable-@files" => words.expands_files = false,
                _ if option.starts_with("-Djava.class.path=") => {
                    class_path = Some(option["-Djava.class.path=".len()..].into())
                }
                _ => line.switch(option),
            }
        }
        line.arguments = words.queue.into_iter().map(|(word, _)| word).collect();
        if kind == MainKind::Jar && line.main.is_none() && line.query.is_none() {
            return Err(UsageError::MissingValue("-jar".into(), "jar file specification"));
        }
        line.describe_main(class_path)?;
        Ok(line)
    }

    /// Whether the rest of the line is not looked at.
    fn has_final_query(&self) -> bool {
        matches!(self.query, Some(Query::Version(_) | Query::FullVersion(_) | Query::Help(_) | Query::ExtraHelp(_)))
    }

    fn property(&mut self, name: &str, value: &str) {
        self.vm_options.push(format!("-D{name}={value}"));
    }

    /// Handles an option that takes no further word.
    fn switch(&mut self, option: String) {
        let stream = if option.starts_with("--") { Stream::Out } else { Stream::Err };
        match option.as_str() {
            "-version" | "--version" => self.query = Some(Query::Version(stream)),
            "-fullversion" | "--full-version" => self.query = Some(Query::FullVersion(stream)),
            "-help" | "-h" | "-?" | "--help" => self.query = Some(Query::Help(stream)),
            "-X" | "--help-extra" => self.query = Some(Query::ExtraHelp(stream)),
            "-showversion" | "--show-version" => self.show_version = Some(stream),
            "--list-modules" => self.query = Some(Query::ListModules),
            "--validate-modules" => {
                self.property("jdk.module.validation", "true");
                self.query = Some(Query::ValidateModules);
            }
            "--show-module-resolution" => {
                self.property("jdk.module.showModuleResolution", "true");
                self.show_module_resolution = true;
            }
            "--dry-run" => self.dry_run = true,
            "-Xdiag" => self.property("sun.java.launcher.diag", "true"),
            "-verbosegc" => self.vm_options.push("-verbose:gc".into()),
            "-noverify" => self.vm_options.push("-Xverify:none".into()),
            "-verify" => self.vm_options.push("-Xverify:all".into()),
            "-noclassgc" => self.vm_options.push("-Xnoclassgc".into()),
            // The VM is chosen already, and a server shows no splash screen.
            "-server" | "-client" | "-d64" => {}
            _ if option.starts_with("-splash:") => {}
            _ if option.starts_with("-Xrunjdwp:") => {
                self.vm_options.push(option.replacen("-Xrunjdwp:", "-agentlib:jdwp=", 1))
            }
            _ if option.starts_with("-XshowSettings") => self.show_settings = Some(option),
            _ if ["-mx", "-ms", "-ss"].iter().any(|old| option.starts_with(old)) => {
                self.vm_options.push(format!("-X{}", &option[1..]))
            }
            _ => self.vm_options.push(option),
        }
    }

    /// Adds the properties through which the JDK learns what is being run.
    fn describe_main(&mut self, class_path: Option<OsString>) -> Result<(), UsageError> {
        let mut class_path = class_path.map(|path| expand_wildcards(&text(&path)));
        if let Some((kind, mut name)) = self.main.take() {
            let is_source_file = name.as_bytes().ends_with(b".java") && Path::new(&name).exists();
            let kind = if kind == MainKind::Class && is_source_file { MainKind::Source } else { kind };
            match kind {
                MainKind::Class => {}
                MainKind::Jar => {
                    check_jar(Path::new(&name))?;
                    class_path = Some(text(&name));
                }
                MainKind::Module => {
                    let name = text(&name);
                    self.property("jdk.module.main", name.split('/').next().unwrap_or_default());
                    if let Some((_, class)) = name.split_once('/') {
                        self.property("jdk.module.main.class", class);
                    }
                }
                MainKind::Source => {
                    self.arguments.insert(0, std::mem::replace(&mut name, source_launcher()));
                    self.vm_options.push("--add-modules=ALL-DEFAULT".into());
                }
            }
            let command: Vec<String> = [&name].into_iter().chain(&self.arguments).map(|word| text(word)).collect();
            self.property("sun.java.command", &command.join(" "));
            self.main = Some((kind, name));
        }
        if let Some(path) = class_path {
            self.property("java.class.path", &path);
        }
        self.property("sun.java.launcher", "SUN_STANDARD");
        Ok(())
    }
}

/// Looks for the record that ends every zip file, so that a truncated jar gets a plain message.
fn check_jar(path: &Path) -> Result<(), UsageError> {
    use std::os::unix::fs::FileExt;
    const LONGEST_END_RECORD: u64 = 22 + 0xffff;

    let name = || path.display().to_string();
    let file = std::fs::File::open(path).map_err(|_| UsageError::NoJar(name()))?;
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    let mut tail = vec![0; size.min(LONGEST_END_RECORD) as usize];
    let is_read = file.read_exact_at(&mut tail, size.saturating_sub(LONGEST_END_RECORD)).is_ok();
    let has_end = is_read && tail.windows(22).rev().any(|record| record.starts_with(b"PK\x05\x06"));
    if has_end { Ok(()) } else { Err(UsageError::CorruptJar(name())) }
}

/// Replaces each `DIRECTORY/*` of a class path with the jars in that directory.
fn expand_wildcards(class_path: &str) -> String {
    let expand = |entry: &str| {
        let directory = entry.strip_suffix('*').filter(|rest| rest.is_empty() || rest.ends_with('/'));
        let directory = directory.filter(|_| !Path::new(entry).exists())?;
        let names = std::fs::read_dir(format!("{directory}.")).ok()?.flatten().map(|file| text(&file.file_name()));
        let jars = names.filter(|name| name.ends_with(".jar") || name.ends_with(".JAR"));
        let jars: Vec<String> = jars.map(|name| format!("{directory}{name}")).collect();
        (!jars.is_empty()).then(|| jars.join(":"))
    };
    class_path.split(':').map(|entry| expand(entry).unwrap_or_else(|| entry.into())).collect::<Vec<_>>().join(":")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<CommandLine, UsageError> {
        CommandLine::parse(line.split(' ').map(OsString::from).collect(), None)
    }

    #[test]
    fn options_end_at_the_main_class() {
        let line = parse("-cp a -p b --add-opens c/d=e -mx1g Main -cp @x").unwrap();
        let expected =
            ["--module-path=b", "--add-opens=c/d=e", "-Xmx1g", "-Dsun.java.command=Main -cp @x", "-Djava.class.path=a"];
        assert_eq!(line.vm_options[..5], expected);
        assert_eq!(line.main, Some((MainKind::Class, "Main".into())));
        assert_eq!(line.arguments, ["-cp", "@x"]);
    }

    #[test]
    fn argument_files_and_wildcards_expand() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().display();
        std::fs::write(format!("{path}/a b.jar"), "").unwrap();
        std::fs::write(format!("{path}/arguments"), format!("-cp\r\n{path}/*:other\r\nMain one\r\n")).unwrap();
        let line = parse(&format!("@{path}/arguments two")).unwrap();
        assert!(line.vm_options.contains(&format!("-Djava.class.path={path}/a b.jar:other")));
        assert_eq!(line.arguments, ["one", "two"]);
        let tool =
            CommandLine::of_tool(["-m", "a/b", "-cp", &format!("{path}/*"), "*"].map(OsString::from).into()).unwrap();
        assert_eq!(tool.arguments, ["-cp", &format!("{path}/a b.jar"), "*"]);
    }

    #[test]
    fn a_source_file_is_an_argument_of_the_source_launcher() {
        let line = parse("--source 17 script x").unwrap();
        assert_eq!(line.main, Some((MainKind::Source, source_launcher())));
        assert_eq!(line.arguments, ["script", "x"]);
    }
}
