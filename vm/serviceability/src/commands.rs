//! The diagnostic commands of `jcmd` and `DiagnosticCommandMBean`.

use std::ffi::CStr;
use std::path::Path;

use roya_gc::Cause;
use roya_runtime::{Problem, Release, Thread, Thrown, exceptions, release, strings, vm};

use crate::{flags, heap, management, memory_map, pools, threads};

/// What a command prints, or an exception.
pub type Reply = Result<String, Thrown>;

pub struct Command {
    pub name: &'static CStr,
    pub description: &'static CStr,
    /// A name that starts with `-` is an option, which is true or false. The others are given by position.
    pub parameters: &'static [(&'static CStr, &'static CStr)],
    run: fn(&Thread, &Arguments) -> Reply,
}

/// The one option that takes a word.
pub const FORMAT: &CStr = c"-format";
const ALL: (&CStr, &CStr) = (c"-all", c"Do not collect first");
const OVERWRITE: (&CStr, &CStr) = (c"-overwrite", c"Replace the file if it exists");

macro_rules! commands {
    ($($name:literal, $description:literal, [$($parameter:expr),*], $run:expr;)+) => {
        pub const COMMANDS: &[Command] =
            &[$(Command { name: $name, description: $description, parameters: &[$($parameter),*], run: $run }),+];
    };
}

commands! {
    c"GC.class_histogram", c"Count the objects and bytes of each class.", [ALL],
        |_, arguments| Ok(heap::histogram(!arguments.has("-all")));
    c"GC.heap_dump", c"Write the heap to a file, in HPROF format.", [(c"filename", c"The file"), ALL, OVERWRITE], dump_heap;
    c"GC.heap_info", c"Show the use of each memory pool.", [], |_, _| Ok(pools::describe());
    c"GC.run", c"Run a full collection.", [], collect;
    c"ManagementAgent.start_local", c"Start the JMX agent for local clients.", [],
        |t, _| management::call_agent(t, "startLocalManagementAgent").map(|()| String::new());
    c"Profiler.start", c"Start the sampling profiler.", [],
        |_, _| Ok(if crate::profiler::start() { "Started\n" } else { "It is running already\n" }.into());
    c"Profiler.stop", c"Print a flat profile, and write a flame graph to a new file.", [(c"filename", c"The file")],
        |_, arguments| Ok(crate::profiler::stop(arguments.positional.first().copied()).unwrap_or("It is not running\n".into()));
    c"Thread.dump_to_file", c"Write the stacks of all threads, virtual ones too, to a file. It needs JDK 21.",
        [(c"filepath", c"The file"), OVERWRITE, (FORMAT, c"plain or json")], dump_to_file;
    c"Thread.print", c"Print the stacks and locks of all threads, and any deadlocks.",
        [(c"-l", c"Include the locks of java.util.concurrent"), (c"-e", c"Accepted, with no effect")],
        |t, arguments| Ok(threads::dump(t, arguments.has("-l")));
    c"Thread.vthread_pollers", c"Print the pollers that virtual threads wait in for I/O. It needs JDK 25.", [],
        |t, _| describe_virtual_threads(t, "printPollers");
    c"Thread.vthread_scheduler", c"Print the scheduler of virtual threads. It needs JDK 25.", [],
        |t, _| describe_virtual_threads(t, "printScheduler");
    c"VM.command_line", c"Print the command line.", [], |_, _| Ok(command_line());
    c"VM.flags", c"Print the flags that the user or the VM set.", [(c"-all", c"Print every flag")],
        |_, arguments| Ok(if arguments.has("-all") { vm().options.flags_final() } else { vm().options.command_line_flags() + "\n" });
    c"VM.info", c"Print the versions, the command line, the flags and the use of memory.", [], info;
    c"VM.native_memory", c"Show reserved and resident memory by purpose.", [(c"summary", c"The only form")],
        |t, _| memory_map::summary().map_err(|error| t.throw("java/io/IOException", error));
    c"VM.set_flag", c"Change a flag.", [(c"name", c"The flag"), (c"value", c"Its new value")],
        |t, arguments| set_flag(t, arguments.required(t, 0)?, arguments.required(t, 1)?);
    c"VM.system_properties", c"Print the system properties.", [], |t, _| properties(t, "serializePropertiesToByteArray");
    c"VM.uptime", c"Print the time since the VM started.", [],
        |_, _| Ok(format!("{:.3} s\n", roya_log::uptime().as_secs_f64()));
    c"VM.version", c"Print the versions of the VM and the JDK.", [], |t, _| version(t);
    c"help", c"List the commands, or describe one.", [(c"command", c"The command to describe")], help;
}

#[derive(Debug, Default, PartialEq)]
struct Arguments<'a> {
    options: Vec<&'a str>,
    positional: Vec<&'a str>,
    format: Option<&'a str>,
}

impl<'a> Arguments<'a> {
    fn parse(command: &Command, words: &[&'a str]) -> Result<Self, Problem> {
        let (options, positional): (Vec<_>, Vec<_>) =
            command.parameters.iter().map(|(name, _)| text(name)).partition(|name| name.starts_with('-'));
        let mut arguments = Arguments::default();
        for &word in words {
            let (name, value) = word.split_once('=').unwrap_or((word, "true"));
            match (options.contains(&name), value) {
                (true, _) if name == text(FORMAT) => arguments.format = Some(value),
                (true, "true") => arguments.options.push(name),
                (true, "false") => {}
                _ if !word.starts_with('-') && arguments.positional.len() < positional.len() => {
                    arguments.positional.push(word)
                }
                _ => return Err(illegal(format_args!("Unknown argument '{word}' in diagnostic command."))),
            }
        }
        Ok(arguments)
    }

    fn has(&self, option: &str) -> bool {
        self.options.contains(&option)
    }

    fn required(&self, t: &Thread, position: usize) -> Result<&'a str, Thrown> {
        self.positional.get(position).copied().ok_or_else(|| illegal("An argument is missing: see help.").throw(t))
    }
}

fn illegal(message: impl std::fmt::Display) -> Problem {
    Problem::new(exceptions::ILLEGAL_ARGUMENT, message)
}

pub fn text(literal: &'static CStr) -> &'static str {
    literal.to_str().expect("the table is in ASCII")
}

pub fn find(t: &Thread, name: &str) -> Result<&'static Command, Thrown> {
    let found = COMMANDS.iter().find(|command| text(command.name) == name);
    found.ok_or_else(|| illegal(format_args!("Unknown diagnostic command '{name}'")).throw(t))
}

/// Splits at spaces, except inside the quotes that may open a word.
fn words(mut line: &str) -> Vec<&str> {
    let mut words = Vec::new();
    loop {
        line = line.trim_start();
        let (word, rest) = match line.chars().next() {
            None => return words,
            Some(quote @ ('"' | '\'')) => line[1..].split_once(quote).unwrap_or((&line[1..], "")),
            Some(_) => line.split_once(char::is_whitespace).unwrap_or((line, "")),
        };
        words.push(word);
        line = rest;
    }
}

/// Runs each line as a command.
pub fn execute(t: &Thread, lines: &str) -> Reply {
    let commands = lines.lines().map(words).filter(|words| !words.is_empty());
    let run = |words: Vec<&str>| {
        let command = find(t, words[0])?;
        (command.run)(t, &Arguments::parse(command, &words[1..]).map_err(|problem| problem.throw(t))?)
    };
    commands.map(run).collect()
}

fn help(t: &Thread, arguments: &Arguments) -> Reply {
    let Some(name) = arguments.positional.first() else {
        let names: String = COMMANDS.iter().map(|command| format!("{}\n", text(command.name))).collect();
        return Ok(format!(
            "The following commands are available:\n{names}\nFor more about one, use 'help <command>'.\n"
        ));
    };
    let command = find(t, name)?;
    let parameters = command.parameters.iter().map(|(name, what)| format!("\t{} : {}\n", text(name), text(what)));
    Ok(format!("{name}\n{}\n{}", text(command.description), parameters.collect::<String>()))
}

fn collect(_: &Thread, _: &Arguments) -> Reply {
    vm().heap.collect(Cause::DiagnosticCommand);
    Ok(String::new())
}

fn dump_heap(t: &Thread, arguments: &Arguments) -> Reply {
    let path = Path::new(arguments.required(t, 0)?);
    if arguments.has("-overwrite") {
        // A new file has our mode and owner. Links and devices stay, and whatever stays makes the dump fail.
        let is_file = || path.symlink_metadata().is_ok_and(|found| found.is_file());
        roya_threads::blocked(|| is_file().then(|| std::fs::remove_file(path)));
    }
    Ok(heap::dump_with_report(path, !arguments.has("-all")))
}

fn info(t: &Thread, _: &Arguments) -> Reply {
    let parts = ["VM.version", "VM.uptime", "VM.command_line", "VM.flags", "GC.heap_info", "VM.native_memory"];
    parts.iter().map(|command| Ok(format!("--- {command} ---\n{}\n", execute(t, command)?))).collect()
}

fn dump_to_file(t: &Thread, arguments: &Arguments) -> Reply {
    let method = match arguments.format {
        _ if release() < Release::Jdk21 => return Err(illegal("Thread.dump_to_file needs JDK 21 or later").throw(t)),
        None | Some("plain") => "dumpThreads",
        Some("json") => "dumpThreadsToJson",
        Some(other) => return Err(illegal(format_args!("Unknown format '{other}': choose plain or json")).throw(t)),
    };
    let given = [strings::new(t, arguments.required(t, 0)?)?.into(), arguments.has("-overwrite").into()];
    let reply =
        t.invoke_static(t.boot_class("jdk/internal/vm/ThreadDumper")?, method, "(Ljava/lang/String;Z)[B", &given)?;
    Ok(String::from_utf8_lossy(&t.non_null(reply.obj())?.to_vec::<u8>()).into())
}

fn describe_virtual_threads(t: &Thread, method: &str) -> Reply {
    if release() < Release::Jdk25 {
        return Err(illegal("This command needs JDK 25 or later").throw(t));
    }
    let reply = t.invoke_static(t.boot_class("jdk/internal/vm/JcmdVThreadCommands")?, method, "()[B", &[])?;
    Ok(String::from_utf8_lossy(&t.non_null(reply.obj())?.to_vec::<u8>()).into())
}

pub fn set_flag(t: &Thread, name: &str, value: &str) -> Reply {
    flags::set(name, value).map(|()| String::new()).map_err(|reason| illegal(reason).throw(t))
}

/// Calls one of the JDK's methods that write properties.
pub fn properties(t: &Thread, method: &str) -> Reply {
    let bytes = t.invoke_static(t.boot_class("jdk/internal/vm/VMSupport")?, method, "()[B", &[])?;
    Ok(t.non_null(bytes.obj())?.to_vec::<i8>().into_iter().map(|byte| char::from(byte as u8)).collect())
}

fn command_line() -> String {
    let options = vm().options;
    let [command, class_path] =
        ["sun.java.command", "java.class.path"].map(|name| options.property(name).unwrap_or(""));
    let arguments = options.input_arguments.join(" ");
    format!("VM Arguments:\njvm_args: {arguments}\njava_command: {command}\njava_class_path (initial): {class_path}\n")
}

fn version(t: &Thread) -> Reply {
    let release = roya_home::Home::at(&vm().java_home).map_err(|error| t.throw(exceptions::INTERNAL_ERROR, error))?;
    Ok(format!("{} version {}\nJDK {}\n", roya_jdk::VM_NAME, roya_jdk::VM_VERSION, release.version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_a_word_together() {
        assert_eq!(words(" a  'b c' \"d\" 'open"), ["a", "b c", "d", "open"]);
    }
}
