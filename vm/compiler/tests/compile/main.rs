//! Compiles real class files without a VM. Running the code is left to the end-to-end tests.

mod host;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use host::Library;
use roya_classfile::Instructions;
use roya_compiler::ir::*;
use roya_compiler::{Host, MethodId, Tier};

const PROFILING: Tier = Tier::Profiling { entry_counter: 4, loop_counter: 8 };

/// A directory with some of the JDK's classes and `Passes.java`'s.
static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let run = |command: &mut Command| assert!(command.status().is_ok_and(|status| status.success()), "{command:?}");
    let path = std::env::var_os("PATH").unwrap_or_default();
    let on_path = std::env::split_paths(&path).map(|directory| directory.join("javac"));
    let in_home = std::env::var_os("JAVA_HOME").map(|home| Path::new(&home).join("bin/javac"));
    let javac = in_home.into_iter().chain(on_path).find_map(|path| path.canonicalize().ok()).expect("a JDK is needed");
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compiler-classes");
    let (image, classes) = (javac.with_file_name("../lib/modules"), root.join("java.base"));
    if !classes.join("java/util/zip").exists() {
        let wanted = "--include=regex:/java.base/(java/(lang|util|io|math)|jdk/internal/(misc|util))/.*";
        run(Command::new(javac.with_file_name("jimage")).args(["extract", wanted, "--dir"]).args([&root, &image]));
    }
    run(Command::new(javac)
        .arg("-d")
        .arg(&classes)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compile/Passes.java")));
    classes
});

/// The lines of a graph's text, each with whether it is inside a loop.
fn lines(text: &str) -> impl Iterator<Item = (bool, &str)> {
    text.lines().scan(false, |is_in_loop, line| {
        if line.starts_with('b') {
            *is_in_loop = !line.ends_with("depth 0");
        }
        Some((*is_in_loop, line))
    })
}

#[test]
fn passes_do_what_their_cases_say() {
    let library = Library::new(CLASSES.clone());
    let methods = library.methods_of(library.load(b"Passes").unwrap());
    let source: Vec<&str> = include_str!("Passes.java").lines().map(str::trim).collect();
    let cases: Vec<_> = source.windows(2).filter_map(|pair| Some((pair[0].strip_prefix("// ")?, pair[1]))).collect();
    assert!(cases.len() > 10);
    for (expectations, signature) in cases {
        let name = signature.split('(').next().and_then(|head| head.split(' ').next_back()).unwrap();
        let method = methods.iter().find(|&&method| library.method(method).name == name.as_bytes()).unwrap();
        let text = library.compile(*method, Tier::Optimizing, None).graph.to_string();
        for expectation in expectations.split("; ") {
            let [place, count, piece] = expectation.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("{expectation}")
            };
            let found =
                lines(&text).filter(|&(is_in_loop, line)| (is_in_loop || place == "all") && line.contains(piece));
            assert_eq!(found.count().to_string(), count, "{name}: {expectation}\n{text}");
        }
    }
}

/// Set `ROYA_COMPILER_STRIDE=1` to take every class.
#[test]
fn the_class_library_compiles_to_valid_graphs_under_random_profiles() {
    let library = Library::new(CLASSES.clone());
    let stride = std::env::var("ROYA_COMPILER_STRIDE").map_or(16, |stride| stride.parse().unwrap());
    let mut names = Vec::new();
    for package in ["java/lang", "java/util", "java/util/concurrent", "java/util/stream", "java/io", "java/math"] {
        let files = CLASSES.join(package).read_dir().unwrap().map(|entry| entry.unwrap().file_name());
        names.extend(files.filter_map(|file| Some(format!("{package}/{}", file.to_str()?.strip_suffix(".class")?))));
    }
    names.sort();
    let classes = names.iter().step_by(stride).filter_map(|name| library.load(name.as_bytes()));
    let mut methods: Vec<MethodId> = classes.flat_map(|class| library.methods_of(class)).copied().collect();
    methods.retain(|&method| !library.method(method).code.is_empty());
    assert!(methods.len() > 500);
    for (seed, tier) in
        [(None, Tier::Baseline), (Some(1), PROFILING), (None, Tier::Optimizing), (Some(2), Tier::Optimizing)]
    {
        library.seed.set(seed);
        for &method in &methods {
            library.compile(method, tier, None);
            for branch in
                Instructions::new(library.method(method).code).filter(|at| at.is_branch() && at.target() <= at.bci)
            {
                library.compile(method, tier, Some(branch.target()));
            }
        }
    }
}

#[test]
fn the_validator_finds_a_use_before_its_definition() {
    let mut graph = Graph::new(MethodId(0));
    graph.order.push(Graph::ENTRY);
    let early = graph.append(Graph::ENTRY, Op::Unary(Unary::Neg), Type::Int, &[Value(1)], None);
    graph.append(Graph::ENTRY, Op::Parameter(0), Type::Int, &[], None);
    graph.append(Graph::ENTRY, Op::Return, Type::Void, &[early], None);
    assert_eq!(graph.validate(), Err("v0 uses v1, which is not defined there".into()));
}
