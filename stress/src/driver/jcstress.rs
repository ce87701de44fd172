//! Runs the litmus tests under jcstress.

use crate::{Outcome, compile, succeed};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

const ARTIFACTS: [&str; 4] = [
    "org.openjdk.jcstress:jcstress-core:0.16",
    "net.sf.jopt-simple:jopt-simple:4.6",
    "net.java.dev.jna:jna:5.8.0",
    "net.java.dev.jna:jna-platform:5.8.0",
];

#[derive(clap::Args)]
pub struct Settings {
    /// jcstress's preset: sanity, quick, default, tough or stress.
    #[arg(long, default_value = "quick")]
    preset: String,
    /// The VM options of one configuration. It may be repeated.
    #[arg(long, allow_hyphen_values = true, default_values = ["-Xint", "-XX:TieredStopAtLevel=1", "-Xmixed", "-XX:-UseBiasedLocking"])]
    mode: Vec<String>,
    /// Run only the tests whose names match this regular expression.
    #[arg(long, default_value = ".*")]
    tests: String,
}

pub fn run(vm: &Path, settings: &Settings) -> Outcome {
    let work = vm.with_file_name("jcstress");
    let (libraries, classes, home) = (work.join("lib"), work.join("classes"), work.join("home"));
    for artifact in ARTIFACTS {
        let jar = artifact.split(':').skip(1).collect::<Vec<_>>().join("-") + ".jar";
        if !libraries.join(jar).exists() {
            let mut maven = Command::new("mvn");
            maven.args(["-q", "-B", "dependency:copy", &format!("-Dartifact={artifact}")]);
            succeed(maven.arg(format!("-DoutputDirectory={}", libraries.display())))?;
        }
    }
    let jars = fs::read_dir(&libraries)?.flatten().map(|jar| jar.path());
    let class_path = std::env::join_paths(jars.chain([classes.clone()]))?;
    if classes.exists() {
        fs::remove_dir_all(&classes)?;
    }
    compile("litmus", class_path.as_ref(), &classes)?;

    // jcstress starts each test with the `java` of its own home, so that has to be roya.
    succeed(Command::new(vm.with_file_name("roya-tool")).arg("home").arg(&home))?;
    for mode in &settings.mode {
        println!("jcstress with {mode}");
        let mut java = Command::new(home.join("bin/java"));
        java.current_dir(&work).arg("-cp").arg(&class_path).arg("org.openjdk.jcstress.Main");
        // Split compilation is steered by HotSpot's compiler directives.
        java.args(["-m", &settings.preset, "-t", &settings.tests, "-sc", "false", "-af", "NONE", "-pth", "false"]);
        // Its probe of padding prints thousands of lines, since roya pads only the JDK's own classes.
        java.stdout(Stdio::piped());
        let mut child = java.args(["-jvmArgs", mode]).spawn()?;
        let lines =
            child.stdout.take().into_iter().flat_map(|output| BufReader::new(output).lines().map_while(Result::ok));
        lines.filter(|line| !line.contains(" not padded")).for_each(|line| println!("{line}"));
        if !child.wait()?.success() {
            return Err(format!("jcstress failed with {mode}").into());
        }
    }
    Ok(())
}
