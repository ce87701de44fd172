//! Shows that the models can find the bugs that they were written for.

use std::process::Command;

/// A step that the shipped code marks with `facade::ordered` or `facade::weakened`, and a model that needs it.
const STEPS: &[(&str, &str)] = &[
    ("transition-fence", "threads::safepoint_against_native_transitions"),
    ("safe-state-publish", "threads::safepoint_against_blocking_and_exit"),
    ("safepoint-disarm", "threads::safepoint_against_native_transitions"),
    ("handshake-disarm", "threads::handshake_against_native_transitions"),
    ("parker-publish", "threads::park_against_unpark"),
    ("class-init-publish", "threads::class_initialisation"),
    ("thin-release", "locks::thin_lock_and_inflation"),
    ("revocation-handshake", "locks::revocation_against_lock_and_unlock"),
    ("monitor-release", "locks::monitor_exit_against_parking"),
    ("monitor-exit-fence", "locks::barging_and_hand_off"),
    ("inflation-keeps-hash", "locks::displaced_hash_against_contention"),
    ("hash-recheck", "locks::hash_against_deflation"),
    ("deflation-recheck", "locks::deflation_against_enter"),
    ("deflation-rendezvous", "locks::deflation_against_enter"),
    ("notify-arms-exit", "locks::wait_against_notify"),
    ("interrupt-wakes", "locks::wait_against_notify_and_interrupt"),
    ("proxy-doubt", "unmounted::monitor_exit_against_a_proxy"),
    ("forwarding-exchange", "gc::racing_evacuation"),
    ("termination-rejoin", "gc::work_stealing_termination"),
    ("satb-append", "gc::satb_hand_off_at_remark"),
    ("transition-fence", "gc::card_marks_against_table_swap"),
];

#[test]
#[ignore = "run by `cargo loom-weaken`"]
fn each_weakened_step_breaks_its_model() {
    let mut undetected = Vec::new();
    for (step, model) in STEPS {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let run = command.args(["--exact", model, "--nocapture"]).env("ROYA_WEAKEN", step).output().unwrap();
        let report = String::from_utf8_lossy(&run.stderr);
        let failure = report.lines().skip_while(|line| !line.contains("panicked at")).nth(1);
        println!("{step:24} {model:48} {:.70}", failure.unwrap_or("STILL PASSES"));
        if failure.is_none() {
            undetected.push(step);
        }
    }
    assert!(undetected.is_empty(), "no model noticed {undetected:?}");
}
