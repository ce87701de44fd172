//! From the option strings of `JNI_CreateJavaVM` to [`Options`].

use std::collections::HashMap;
use std::io::Write;

use crate::ignored::{LOG_ALIASES, MISSING_COLLECTORS, NO_EFFECT, REDUNDANT, lists};
use crate::table::{parse_size, rows};
use crate::{Agent, AssertionRule, Mode, OptionError, Options, split_words};

/// Options that only set flags.
const SHORTHANDS: [(&str, &[(&str, &str)]); 16] = [
    ("-Xshare:off", &[("UseSharedSpaces", "false")]),
    ("-Xshare:auto", &[("UseSharedSpaces", "true")]),
    ("-Xshare:on", &[("UseSharedSpaces", "true")]),
    ("-Xbatch", &[("BackgroundCompilation", "false")]),
    ("-Xcheck:jni", &[("CheckJNICalls", "true")]),
    ("-Xrs", &[("ReduceSignalUsage", "true")]),
    ("-Xprof", &[("Profile", "true")]),
    ("-Xnoclassgc", &[("ClassUnloading", "false")]),
    ("--enable-preview", &[("EnablePreview", "true")]),
    ("--finalization=enabled", &[("Finalization", "true")]),
    ("--finalization=disabled", &[("Finalization", "false")]),
    ("-Xverify", &[("BytecodeVerificationLocal", "true"), ("BytecodeVerificationRemote", "true")]),
    ("-Xverify:all", &[("BytecodeVerificationLocal", "true"), ("BytecodeVerificationRemote", "true")]),
    ("-Xverify:remote", &[("BytecodeVerificationLocal", "false"), ("BytecodeVerificationRemote", "true")]),
    ("-Xverify:none", &[("BytecodeVerificationLocal", "false"), ("BytecodeVerificationRemote", "false")]),
    ("-Xfuture", &[("BytecodeVerificationLocal", "true"), ("BytecodeVerificationRemote", "true")]),
];

/// Options that are followed by a size, and the flags that take it.
const SIZES: [(&str, &[&str]); 3] =
    [("-Xmx", &["MaxHeapSize"]), ("-Xms", &["InitialHeapSize"]), ("-Xmn", &["NewSize", "MaxNewSize"])];

/// Module options, the property that each becomes, and whether its uses are numbered.
const MODULE_OPTIONS: [(&str, &str, bool); 9] = [
    ("--module-path", "jdk.module.path", false),
    ("--upgrade-module-path", "jdk.module.upgrade.path", false),
    ("--limit-modules", "jdk.module.limitmods", false),
    ("--add-modules", "jdk.module.addmods", true),
    ("--add-opens", "jdk.module.addopens", true),
    ("--add-exports", "jdk.module.addexports", true),
    ("--add-reads", "jdk.module.addreads", true),
    ("--patch-module", "jdk.module.patch", true),
    ("--enable-native-access", "jdk.module.enable.native.access", true),
];

/// Options that take one of a few words, and the property through which JDK 25 reads each.
const CHOICES: [(&str, &str, &[&str]); 2] = [
    ("--illegal-native-access", "jdk.module.illegal.native.access", &["allow", "warn", "deny"]),
    ("--sun-misc-unsafe-memory-access", "sun.misc.unsafe.memory.access", &["allow", "warn", "debug", "deny"]),
];

const SMALLEST_STACK: u64 = 136 << 10;

#[derive(Default)]
struct Parser {
    options: Options,
    /// Where each property is in `options.properties`.
    positions: HashMap<String, usize>,
    /// Uses so far of each of the `MODULE_OPTIONS`.
    uses: [usize; MODULE_OPTIONS.len()],
    /// Which of the `LOG_ALIASES` are on.
    log_aliases: [bool; LOG_ALIASES.len()],
    gc_log_file: Option<String>,
}

impl Options {
    /// Parses the options that are `linked` into the runtime, `JAVA_TOOL_OPTIONS`, the arguments and `_JAVA_OPTIONS`, and
    /// announces the variables that are set.
    pub fn with_environment(
        linked: &str,
        arguments: &[String],
        ignore_unrecognized: bool,
    ) -> Result<Options, OptionError> {
        let variable = |name: &str| match std::env::var_os(name) {
            None => Ok(Vec::new()),
            Some(text) => {
                _ = writeln!(std::io::stderr(), "Picked up {name}: {}", text.display());
                split_words(&text.to_string_lossy(), name)
            }
        };
        let all = [
            split_words(linked, "the run-time image")?,
            variable("JAVA_TOOL_OPTIONS")?,
            arguments.to_vec(),
            variable("_JAVA_OPTIONS")?,
        ]
        .concat();
        Options::parse(&all, ignore_unrecognized)
    }

    /// Parses options in order; of two that disagree, the later wins.
    pub fn parse(arguments: &[String], ignore_unrecognized: bool) -> Result<Options, OptionError> {
        let arguments = expand_option_files(arguments)?;
        let switch = arguments.iter().rfind(|argument| argument.ends_with("IgnoreUnrecognizedVMOptions"));
        let lenient = switch.is_some_and(|argument| argument.starts_with("-XX:+"));
        let mut parser = Parser::default();
        for argument in &arguments {
            match parser.option(argument) {
                Err(OptionError::Unrecognized(_) | OptionError::UnknownFlag { .. })
                    if lenient || ignore_unrecognized && (argument.starts_with("-X") || argument.starts_with('_')) => {}
                result => result?,
            }
            if !["-Djava.class.path", "-Dsun.java.command", "-Dsun.java.launcher"]
                .iter()
                .any(|p| argument.starts_with(p))
            {
                parser.options.input_arguments.push(argument.clone());
            }
        }
        Ok(parser.finish())
    }
}

fn expand_option_files(arguments: &[String]) -> Result<Vec<String>, OptionError> {
    let mut expanded = Vec::new();
    for argument in arguments {
        match argument.strip_prefix("-XX:VMOptionsFile=") {
            None => expanded.push(argument.clone()),
            Some(path) => {
                let bytes = std::fs::read(path).map_err(|error| OptionError::File(path.into(), error.to_string()))?;
                expanded.extend(split_words(&String::from_utf8_lossy(&bytes), path)?);
            }
        }
    }
    Ok(expanded)
}

fn bad_value(option: &str, reason: impl Into<String>) -> OptionError {
    OptionError::BadValue { option: option.into(), reason: reason.into() }
}

impl Parser {
    fn option(&mut self, option: &str) -> Result<(), OptionError> {
        if let Some(property) = option.strip_prefix("-D") {
            return self.user_property(option, property);
        }
        if let Some(flag) = option.strip_prefix("-XX:") {
            return self.flag(flag);
        }
        if let Some((_, flags)) = SHORTHANDS.iter().find(|(name, _)| *name == option) {
            return flags.iter().try_for_each(|(name, value)| self.set(option, name, value));
        }
        if let Some((prefix, flags)) = SIZES.iter().find(|(prefix, _)| option.starts_with(prefix)) {
            return flags.iter().try_for_each(|name| self.set(option, name, &option[prefix.len()..]));
        }
        if let Some(size) = option.strip_prefix("-Xss") {
            let size = parse_size(size).filter(|&size| size == 0 || (SMALLEST_STACK..=1 << 30).contains(&size));
            let size = size.ok_or_else(|| bad_value(option, "the stack size must be between 136k and 1g"))?;
            return self.set(option, "ThreadStackSize", &size.div_ceil(1024).to_string());
        }
        if let Some((name, value)) = option.split_once('=').filter(|_| option.starts_with("--")) {
            return self.long_option(option, name, value);
        }
        let options = &mut self.options;
        match option.split_once(':').unwrap_or((option, "")) {
            ("-Xint", "") => options.mode = Mode::Interpreted,
            ("-Xmixed", "") => options.mode = Mode::Mixed,
            ("-Xcomp", "") => options.mode = Mode::Compiled,
            ("-Xlog", configuration) => options.log.push(configuration.into()),
            ("-Xloggc", file) if !file.is_empty() => self.gc_log_file = Some(file.into()),
            ("-verbose", "gc") => return self.flag("+PrintGC"),
            ("-verbose", "" | "class") => options.log.push("class+load,class+unload".into()),
            ("-verbose", "jni") => options.log.push("jni+resolve=debug".into()),
            ("-ea" | "-enableassertions", target) => self.assertions(target, true),
            ("-da" | "-disableassertions", target) => self.assertions(target, false),
            ("-esa" | "-enablesystemassertions", "") => options.assertions.system_default = true,
            ("-dsa" | "-disablesystemassertions", "") => options.assertions.system_default = false,
            ("-Xbootclasspath/a", path) => options.boot_class_path.extend(path.split(':').map(String::from)),
            (name @ ("-Xbootclasspath" | "-Xbootclasspath/p"), _) => {
                return Err(OptionError::Unsupported(name.into(), "use --patch-module or -Xbootclasspath/a"));
            }
            ("-javaagent", agent) => {
                options.agents.push(Agent { library: "instrument".into(), is_path: false, options: agent.into() });
                return self.option("--add-modules=java.instrument");
            }
            (kind @ ("-agentlib" | "-agentpath"), agent) => {
                let (library, text) = agent.split_once('=').unwrap_or((agent, ""));
                options.agents.push(Agent {
                    library: library.into(),
                    is_path: kind == "-agentpath",
                    options: text.into(),
                });
            }
            ("-server" | "-client" | "-Xdebug" | "-Xnoagent", "") => {}
            ("-Xincgc", "") | ("-verbose", "module") => self.no_effect(option),
            _ => return Err(OptionError::Unrecognized(option.into())),
        }
        Ok(())
    }

    fn no_effect(&mut self, option: &str) {
        self.options.warnings.push(format!("Ignoring option {option}; it has no effect on roya"));
    }

    fn user_property(&mut self, option: &str, property: &str) -> Result<(), OptionError> {
        let (name, value) = property.split_once('=').unwrap_or((property, ""));
        if matches!(name, "java.ext.dirs" | "java.endorsed.dirs") && !value.is_empty() {
            return Err(OptionError::Unsupported(option.into(), "use -classpath or --upgrade-module-path"));
        }
        let is_reserved = |&(_, reserved, _): &(&str, &str, bool)| {
            name.strip_prefix(reserved).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        if MODULE_OPTIONS.iter().any(is_reserved) {
            self.options.warnings.push(format!("Ignoring system property {name}; it is reserved for module options"));
            return Ok(());
        }
        // Only `-XX:MaxDirectMemorySize` sets this one.
        if name != "sun.nio.MaxDirectMemorySize" {
            self.property(name, value);
        }
        if name.starts_with("com.sun.management") { self.option("--add-modules=jdk.management.agent") } else { Ok(()) }
    }

    fn property(&mut self, name: &str, value: &str) {
        let properties = &mut self.options.properties;
        let position = *self.positions.entry(name.into()).or_insert_with(|| {
            properties.push((name.into(), String::new()));
            properties.len() - 1
        });
        properties[position].1 = value.into();
    }

    fn long_option(&mut self, option: &str, name: &str, value: &str) -> Result<(), OptionError> {
        if name == "--illegal-access" {
            self.no_effect(option);
            return Ok(());
        }
        if let Some((_, property, words)) = CHOICES.iter().find(|(known, ..)| *known == name) {
            let refusal = || bad_value(option, format!("choose one of {}", words.join(", ")));
            return words.contains(&value).then(|| self.property(property, value)).ok_or_else(refusal);
        }
        let index = MODULE_OPTIONS.iter().position(|(known, ..)| *known == name);
        let index = index.ok_or_else(|| OptionError::Unrecognized(option.into()))?;
        if name == "--patch-module" {
            let (module, path) =
                value.split_once('=').ok_or_else(|| bad_value(option, "Missing '=' after module name"))?;
            self.options.patched_modules.push((module.into(), path.into()));
        }
        match MODULE_OPTIONS[index] {
            (_, property, true) => self.property(&format!("{property}.{}", self.uses[index]), value),
            (_, property, false) => self.property(property, value),
        }
        self.uses[index] += 1;
        Ok(())
    }

    fn assertions(&mut self, target: &str, enabled: bool) {
        let assertions = &mut self.options.assertions;
        let package = target.strip_suffix("...");
        match target {
            "" => assertions.user_default = enabled,
            _ => assertions.rules.push(AssertionRule {
                name: package.unwrap_or(target).into(),
                is_package: package.is_some(),
                enabled,
            }),
        }
    }

    /// Handles what follows `-XX:`.
    fn flag(&mut self, text: &str) -> Result<(), OptionError> {
        let (name, value, is_switch) = match (text.strip_prefix('+'), text.strip_prefix('-')) {
            (Some(name), _) => (name, "true", true),
            (_, Some(name)) => (name, "false", true),
            _ => text.split_once('=').map_or((text, "", false), |(name, value)| (name, value, false)),
        };
        if let Some(flag) = rows().find(|flag| flag.name == name) {
            return match ((flag.get)(&self.options).type_name() == "bool", is_switch) {
                (true, false) => Err(bad_value(text, format!("write -XX:+{name} or -XX:-{name}"))),
                (false, true) => Err(bad_value(text, format!("write -XX:{name}=VALUE"))),
                _ => self.set(text, name, value),
            };
        }
        if let Some(index) = LOG_ALIASES.iter().position(|(alias, _)| *alias == name) {
            self.log_aliases[index] = value == "true";
        } else if let Some(kind) = name.strip_suffix("RAMFraction").filter(|k| ["Max", "Min", "Initial"].contains(k)) {
            let fraction =
                parse_size(value).filter(|&n| n > 0).ok_or_else(|| bad_value(text, "not a positive number"))?;
            self.set(text, &format!("{kind}RAMPercentage"), &(100.0 / fraction as f64).to_string())?;
        } else if lists(MISSING_COLLECTORS, name) {
            if value != "false" {
                return Err(OptionError::Unsupported(name.into(), "choose G1, CMS, Parallel or Serial"));
            }
        } else if NO_EFFECT.iter().any(|(_, names)| lists(names, name)) {
            self.no_effect(name);
        } else if !lists(REDUNDANT, name) {
            return Err(OptionError::UnknownFlag {
                name: text.trim_start_matches(['+', '-']).into(),
                nearest: nearest(name),
            });
        }
        Ok(())
    }

    /// Sets a flag of the table. `option` is what the user wrote.
    fn set(&mut self, option: &str, name: &str, value: &str) -> Result<(), OptionError> {
        let flag = rows().find(|flag| flag.name == name).expect("callers name a row of the table");
        let field = (flag.get_mut)(&mut self.options);
        field.assign(value).ok_or_else(|| bad_value(option, format!("'{value}' is not a valid value for {name}")))?;
        if let (Some((least, most)), Some(Ok(number))) = (flag.range, field.show().map(|text| text.parse::<f64>()))
            && !(least..=most).contains(&number)
        {
            return Err(bad_value(option, format!("{name} must be between {least} and {most}")));
        }
        if !self.options.is_given(name) {
            self.options.given.push(flag.name);
        }
        Ok(())
    }

    fn finish(mut self) -> Options {
        self.translate_log_aliases();
        if self.options.jit.tiered_stop_at_level == 0 {
            self.options.mode = Mode::Interpreted;
        }
        self.options
    }

    /// The flags about collection share the file of `-Xloggc` and the time stamps of `PrintGCDateStamps`.
    fn translate_log_aliases(&mut self) {
        let mut gc: Vec<&str> = self.gc_log_file.iter().map(|_| "gc").collect();
        let mut decorators = "";
        for (&(name, selection), _) in LOG_ALIASES.iter().zip(self.log_aliases).filter(|(_, on)| *on) {
            match name {
                "PrintGCDateStamps" => decorators = "time,uptime,level,tags",
                _ if name.starts_with("Print") => gc.push(selection),
                _ => self.options.log.insert(0, selection.into()),
            }
        }
        if !gc.is_empty() {
            let output = self.gc_log_file.as_ref().map_or("stdout".into(), |file| format!("file=\"{file}\""));
            self.options.log.insert(0, format!("{}:{output}:{decorators}", gc.join(",")));
        }
    }
}

fn nearest(name: &str) -> Option<&'static str> {
    let name = name.get(..name.len().min(64))?.to_ascii_lowercase();
    let known = rows().map(|flag| flag.name).chain(LOG_ALIASES.map(|(alias, _)| alias));
    let scored = known.map(|known| (strsim::damerau_levenshtein(&name, &known.to_ascii_lowercase()), known));
    scored.min().filter(|&(distance, _)| distance <= name.len() / 3).map(|(_, known)| known)
}
