//! The JDK's tools. Under a tool's name the executable runs that tool, which is how a Java home gets its `bin`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

/// Each tool, its main class and the options that it needs.
const TOOLS: [(&str, &str, &[&str]); 26] = [
    ("jar", "jdk.jartool/sun.tools.jar.Main", &[]),
    ("jarsigner", "jdk.jartool/sun.security.tools.jarsigner.Main", &[]),
    ("javac", "jdk.compiler/com.sun.tools.javac.Main", &["--add-modules=ALL-DEFAULT"]),
    ("javadoc", "jdk.javadoc/jdk.javadoc.internal.tool.Main", &["--add-modules=ALL-DEFAULT"]),
    ("javap", "jdk.jdeps/com.sun.tools.javap.Main", &[]),
    ("jcmd", "jdk.jcmd/sun.tools.jcmd.JCmd", &[]),
    ("jconsole", "jdk.jconsole/sun.tools.jconsole.JConsole", &["--add-opens=java.base/java.io=jdk.jconsole"]),
    ("jdb", "jdk.jdi/com.sun.tools.example.debug.tty.TTY", &[]),
    ("jdeprscan", "jdk.jdeps/com.sun.tools.jdeprscan.Main", &[]),
    ("jdeps", "jdk.jdeps/com.sun.tools.jdeps.Main", &[]),
    ("jfr", "jdk.jfr/jdk.jfr.internal.tool.Main", &[]),
    ("jimage", "jdk.jlink/jdk.tools.jimage.Main", &[]),
    ("jinfo", "jdk.jcmd/sun.tools.jinfo.JInfo", &[]),
    ("jlink", "jdk.jlink/jdk.tools.jlink.internal.Main", &["--add-modules=ALL-DEFAULT"]),
    ("jmap", "jdk.jcmd/sun.tools.jmap.JMap", &[]),
    ("jmod", "jdk.jlink/jdk.tools.jmod.Main", &[]),
    ("jnativescan", "jdk.jdeps/com.sun.tools.jnativescan.Main", &[]),
    ("jps", "jdk.jcmd/sun.tools.jps.Jps", &[]),
    ("jrunscript", "java.scripting/com.sun.tools.script.shell.Main", &["--add-modules=ALL-DEFAULT"]),
    ("jshell", "jdk.jshell/jdk.internal.jshell.tool.JShellToolProvider", &[]),
    ("jstack", "jdk.jcmd/sun.tools.jstack.JStack", &[]),
    ("jstat", "jdk.jcmd/sun.tools.jstat.Jstat", &[]),
    ("jwebserver", "jdk.httpserver/sun.net.httpserver.simpleserver.JWebServer", &[]),
    ("keytool", "java.base/sun.security.tools.keytool.Main", &[]),
    ("rmiregistry", "java.rmi/sun.rmi.registry.RegistryImpl", &[]),
    ("serialver", "jdk.compiler/sun.tools.serialver.SerialVer", &[]),
];

pub fn is_tool(name: &str) -> bool {
    TOOLS.iter().any(|(tool, ..)| *tool == name)
}

/// The `java` command line that stands for a tool's, if `name` is a tool. `-J` marks the options of the VM.
pub fn java_words(name: &str, words: &[OsString]) -> Option<Vec<OsString>> {
    let (_, main, options) = TOOLS.iter().find(|(tool, ..)| *tool == name)?;
    let vm_option =
        |word: &OsString| word.as_bytes().strip_prefix(b"-J").map(|rest| std::ffi::OsStr::from_bytes(rest).into());
    let mut line: Vec<OsString> = options.iter().map(OsString::from).collect();
    line.extend(std::env::var("CLASSPATH").map(|path| format!("-Denv.class.path={path}").into()));
    line.extend(words.iter().filter_map(vm_option));
    line.extend(["-m".into(), main.into()]);
    line.extend(words.iter().filter(|word| vm_option(word).is_none()).cloned());
    Some(line)
}
