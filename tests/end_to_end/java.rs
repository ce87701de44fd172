//! The programs in tests/java, each run in every execution mode as its header comment directs.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libtest_mimic::Trial;

use crate::run::{Outcome, Run, jdk_tool, release, repository, vm};

const MODES: &str = "-Xint -Xcomp -Xmixed";
const COLLECTORS: &str = "-XX:+UseSerialGC -XX:+UseParNewGC -XX:+UseParallelGC -XX:+UseConcMarkSweepGC -XX:+UseG1GC";

/// Internal packages that tests may compile against. To run, a test exports them in its own flags.
const INTERNAL_PACKAGES: [&str; 4] =
    ["jdk.internal.misc", "jdk.internal.org.objectweb.asm", "jdk.internal.vm", "jdk.internal.vm.annotation"];

/// The directory of the compiled tests. One call of javac brings it up to date.
pub fn classes() -> Outcome<&'static Path> {
    static CLASSES: LazyLock<Outcome<PathBuf>> = LazyLock::new(compile);
    CLASSES.as_deref().map_err(Clone::clone)
}

fn sources(directory: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(repository(directory)).expect("the directory is in the repository");
    let mut paths: Vec<_> = files.flatten().map(|file| file.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "java") && Header::read(path).applies());
    paths.sort();
    paths
}

fn compile() -> Outcome<PathBuf> {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("classes-{}", release()));
    let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    let mut stale = ["tests/java", "tests/java/support", "tests/native", "examples"].map(sources).concat();
    stale.retain(|source| modified(source) > modified(&classes.join(name(source)).with_extension("class")));
    // With previews enabled, javac marks only the classes that use one.
    let previews = ["--enable-preview", "--source", &release().to_string()].map(String::from);
    if !stale.is_empty() {
        if release() >= 25 {
            use_separate_asm(&classes, &mut stale)?;
        }
        let mut javac = jdk_tool("javac");
        javac.args(["-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8", "-g", "-nowarn", "-parameters"]);
        javac
            .args(previews)
            .args(INTERNAL_PACKAGES.map(|package| format!("--add-exports=java.base/{package}=ALL-UNNAMED")));
        javac.arg("--add-modules=jdk.incubator.vector");
        javac.args((release() == 17).then_some("--add-modules=jdk.incubator.foreign"));
        Run::of(javac.arg("-d").arg(&classes).arg("-cp").arg(&classes).args(stale))?.expect(0, &[])?;
    }
    Ok(classes)
}

/// JDK 25 has no copy of ASM. This unpacks the library among the classes, and points the sources at it.
fn use_separate_asm(classes: &Path, sources: &mut [PathBuf]) -> Outcome {
    let jar = std::env::var_os("ASM_JAR").map_or("/usr/share/java/asm.jar".into(), PathBuf::from);
    let missing = |_| format!("{} is missing: install libasm-java, or set ASM_JAR", jar.display());
    let (jar, copies) = (jar.canonicalize().map_err(missing)?, classes.with_extension("sources"));
    [classes, &copies].iter().try_for_each(fs::create_dir_all)?;
    Run::of(jdk_tool("jar").arg("xf").arg(jar).arg("org").current_dir(classes))?.expect(0, &[])?;
    for source in sources {
        let text = fs::read_to_string(&*source)?;
        if text.contains("import jdk.internal.org.") || text.contains("import static jdk.internal.org.") {
            *source = copies.join(name(source)).with_extension("java");
            fs::write(source, text.replace("jdk.internal.org.objectweb.", "org.objectweb."))?;
        }
    }
    Ok(())
}

fn name(source: &Path) -> String {
    source.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// The `// key: value` lines that open a test.
#[derive(Clone)]
struct Header(Vec<(String, String)>);

impl Header {
    fn read(source: &Path) -> Header {
        let text = fs::read_to_string(source).expect("tests are UTF-8");
        let pairs = text.lines().map_while(|line| line.strip_prefix("//")).filter_map(|line| line.split_once(':'));
        Header(pairs.map(|(key, value)| (key.trim().into(), value.trim().into())).collect())
    }

    fn all(&self, key: &str) -> Vec<&str> {
        self.0.iter().filter(|(known, _)| known == key).map(|(_, value)| value.as_str()).collect()
    }

    fn one(&self, key: &str) -> Option<&str> {
        self.all(key).pop()
    }

    /// Whether the test is for the JDK under test.
    fn applies(&self) -> bool {
        let bound = |key| self.one(key).map(|number| number.parse::<u16>().expect("a release's number"));
        bound("since").is_none_or(|first| first <= release()) && bound("until").is_none_or(|last| release() <= last)
    }

    /// The VM options of each run.
    fn runs(&self) -> Vec<String> {
        let modes: Vec<&str> = self.one("modes").unwrap_or(MODES).split_whitespace().collect();
        let collectors = self.one("collectors").map(|list| if list == "all" { COLLECTORS } else { list });
        let choices = [modes, collectors.unwrap_or_default().split_whitespace().collect(), self.all("flags")];
        choices.iter().filter(|choice| !choice.is_empty()).fold(vec![String::new()], |runs, choice| {
            runs.iter().flat_map(|run| choice.iter().map(move |options| format!("{run} {options}"))).collect()
        })
    }

    fn run(&self, class: &str, options: &str) -> Outcome {
        let mut command = vm();
        command.arg("-ea").args(options.split_whitespace()).arg("-cp").arg(classes()?).arg(class);
        command.args(self.one("args").unwrap_or_default().split_whitespace());
        let run = Run::of(&mut command)?.expect(self.one("exit").map_or(Ok(0), str::parse)?, &self.all("output"))?;
        // A check that fails in another thread leaves the exit status as it is.
        match self
            .all("absent")
            .into_iter()
            .chain(["java.lang.AssertionError"])
            .find(|piece| run.output.contains(piece))
        {
            Some(piece) => Err(run.failure(&format!("the output holds '{piece}'"))),
            None => Ok(()),
        }
    }
}

pub fn trials() -> Vec<Trial> {
    let mut trials = Vec::new();
    for source in ["tests/java", "examples"].map(sources).concat() {
        let header = Header::read(&source);
        for options in header.runs() {
            let (header, class) = (header.clone(), name(&source));
            trials.push(Trial::test(format!("java::{class}{options}"), move || header.run(&class, &options)));
        }
    }
    trials
}
