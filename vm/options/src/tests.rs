use crate::{Mode, OptionError, Options, split_words};

fn parse(line: &str) -> Result<Options, OptionError> {
    Options::parse(&split_words(line, "the test").unwrap(), false)
}

#[test]
fn later_options_win() {
    let options = parse("-Xmx1g -XX:MaxHeapSize=0x2000k -Xcomp -Xint -Da=1 -Da='2 3' -Xss200k").unwrap();
    assert_eq!(options.gc.max_heap_size, Some(8 << 20));
    assert_eq!(options.mode, Mode::Interpreted);
    assert_eq!(options.properties, [("a".into(), "2 3".into())]);
    assert_eq!(options.threads.thread_stack_size, 200);
    assert_eq!(options.command_line_flags(), "-XX:MaxHeapSize=8388608 -XX:ThreadStackSize=200");
}

#[test]
fn unset_flags_read_as_in_hotspot() {
    let options = parse("-XX:ActiveProcessorCount=3 -XX:ActiveProcessorCount=-1").unwrap();
    assert_eq!(options.threads.active_processor_count, Options::default().threads.active_processor_count);
    assert_eq!(options.flag("MaxMetaspaceSize").unwrap().value, "18446744073709551615");
}

#[test]
fn module_options_become_numbered_properties() {
    let options = parse("--add-opens=a/b=c --add-opens=d/e=f --module-path=x -Djdk.module.path=y").unwrap();
    assert_eq!(options.property("jdk.module.addopens.1"), Some("d/e=f"));
    assert_eq!(options.property("jdk.module.path"), Some("x"));
    assert_eq!(options.warnings.len(), 1);
}

#[test]
fn the_nearest_assertion_rule_decides() {
    let assertions = parse("-ea -da:a... -ea:a.b... -da:a.b.C -da:...").unwrap().assertions;
    let enabled = ["x.Y", "a.Y", "a.b.c.Y", "a.b.C", "Y"].map(|class| assertions.enabled(class, false));
    assert_eq!(enabled, [true, false, true, false, false]);
    assert!(!assertions.enabled("java.lang.String", true));
}

#[test]
fn old_logging_flags_share_a_file() {
    let options = parse("-XX:+PrintGCDetails -Xloggc:gc.log -XX:+PrintGCDateStamps").unwrap();
    assert_eq!(options.log, ["gc,gc*:file=\"gc.log\":time,uptime,level,tags"]);
}

#[test]
fn refusals_name_their_cause() {
    for (line, expected) in [
        ("-XX:MaxGCPauseMills=5", "Did you mean 'MaxGCPauseMillis'?"),
        ("-Xmx1q", "'1q' is not a valid value for MaxHeapSize"),
        ("-Xmx99999999999t", "not a valid value"),
        ("-Xmx1k", "must be between"),
        ("-Xss1k", "stack size"),
        ("-XX:+MaxHeapSize", "write -XX:MaxHeapSize=VALUE"),
        ("-XX:+UseZGC", "UseZGC is not supported"),
        ("-frobnicate", "Unrecognized option: -frobnicate"),
    ] {
        let message = parse(line).unwrap_err().to_string();
        assert!(message.contains(expected), "{line}: {message}");
    }
}

#[test]
fn options_without_meaning_are_accepted() {
    assert_eq!(parse("-server -XX:MaxPermSize=128m -XX:+UnlockDiagnosticVMOptions").unwrap().warnings.len(), 1);
    assert!(parse("-XX:+Whatever -XX:+IgnoreUnrecognizedVMOptions").unwrap().warnings.is_empty());
}

#[test]
fn mutated_options_are_taken_or_explained() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut seeds: Vec<String> = Options::default().flags().iter().map(|flag| flag.as_option()).collect();
    seeds.extend(["-Xmx1g", "-Xss1m", "-ea:a...", "--patch-module=a=b", "-agentlib:a=b", "-Da=b"].map(String::from));
    let pieces = ["é", "=", ":", "-", "+", "k", "0x", "9999999999", "\0", "...", ""];
    for _ in 0..5000 {
        let mut option = seeds[rng.usize(..seeds.len())].clone();
        let start = rng.usize(..=option.len());
        option.replace_range(start..rng.usize(start..=option.len().min(start + 3)), pieces[rng.usize(..pieces.len())]);
        match Options::parse(std::slice::from_ref(&option), false) {
            Ok(options) => assert_eq!(options.input_arguments, [option]),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
}

#[test]
fn the_docs_list_every_flag() {
    let (path, reference) = (concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md"), crate::reference());
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &reference).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == reference, "run UPDATE_DOCS=1 cargo test -p roya-options");
}

#[test]
fn no_flag_is_listed_as_both_working_and_ignored() {
    use crate::ignored::{NO_EFFECT, REDUNDANT, lists};
    for flag in Options::default().flags() {
        assert!(
            !lists(REDUNDANT, flag.name) && !NO_EFFECT.iter().any(|(_, names)| lists(names, flag.name)),
            "{}",
            flag.name
        );
    }
}
