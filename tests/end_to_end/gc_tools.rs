//! `roya-tool gc-report` and `roya-tool tune`.

use std::fs;

use libtest_mimic::Trial;

use crate::java::classes;
use crate::run::{Outcome, Run, jdk_tool, tool, vm};

pub fn trials() -> Vec<Trial> {
    crate::trials![reports_on_either_vms_log, reports_refuse_other_files, tuning_names_flags]
}

fn reports_on_either_vms_log() -> Outcome {
    for (mut java, collector, name) in
        [(vm(), "G1", "G1"), (vm(), "ConcMarkSweep", "Concurrent Mark Sweep"), (jdk_tool("java"), "G1", "G1")]
    {
        let place = tempfile::tempdir()?;
        java.current_dir(&place)
            .arg(format!("-XX:+Use{collector}GC"))
            .args(["-Xmx32m", "-Xmn8m", "-Xlog:gc*:gc.log", "-cp"])
            .arg(classes()?);
        Run::of(java.arg("Ageing"))?.expect(0, &[])?;
        Run::of(tool().current_dir(&place).args(["gc-report", "gc.log"]))?.expect(0, &["gc.log.html"])?;
        let page = fs::read_to_string(place.path().join("gc.log.html"))?;
        assert!(
            page.contains(&format!("gc.log: {name}"))
                && page.contains("Pause Young")
                && page.matches("<svg").count() == 4,
            "{page}"
        );
        Run::of(tool().current_dir(&place).args(["gc-report", "gc.log", "-o", "gc.log"]))?
            .expect(1, &["is not a report"])?;
    }
    Ok(())
}

fn reports_refuse_other_files() -> Outcome {
    let place = tempfile::tempdir()?;
    let report = || Run::of(tool().current_dir(&place).args(["gc-report", "log"]));
    report()?.expect(1, &["cannot read log"])?;
    for (content, reason) in
        [(&b""[..], "not a log"), (b"\xff\x00PK", "not a log"), (b"[0.1s][info][gc] Using G1\n[0.2s", "ends before")]
    {
        fs::write(place.path().join("log"), content)?;
        report()?.expect(1, &[reason])?;
    }
    Ok(())
}

fn tuning_names_flags() -> Outcome {
    let tune = |class| {
        Run::of(tool().args(["tune", "--goals=20", "--threads=2", "--", "-Xmx32m", "-cp"]).arg(classes()?).arg(class))
    };
    tune("Ageing")?.expect(0, &["p99 ms", "-XX:+UseSerialGC", "best speed: -XX:+Use", "roya-tune.html"])?;
    tune("Missing")?.expect(1, &["the program failed", "Missing"]).map(drop)
}
