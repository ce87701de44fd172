//! The flags that choose collectors and their workers, and what the log says of them.

use std::fs;
use std::process::Command;

use libtest_mimic::Trial;

use crate::java::classes;
use crate::run::{Outcome, Run, vm};

pub fn trials() -> Vec<Trial> {
    crate::trials![
        each_pairing_uses_its_workers,
        the_log_describes_a_pause,
        the_old_logging_flags_write_the_log,
        log_files_rotate,
        the_heap_takes_its_share_of_memory,
    ]
}

/// Allocates 40 MB, keeps 4 MB of it, and collects fully.
pub fn churn<'a>(command: &'a mut Command, options: &str) -> Outcome<&'a mut Command> {
    Ok(command.args(options.split_whitespace()).arg("-cp").arg(classes()?).args(["Churn", "40", "4"]))
}

fn each_pairing_uses_its_workers() -> Outcome {
    for (flags, young, full) in [
        ("-XX:+UseSerialGC", 1, 1),
        ("-XX:+UseParNewGC", 3, 1),
        ("-XX:+UseParallelGC", 3, 3),
        ("-XX:+UseParallelGC -XX:-UseParallelOldGC", 3, 1),
        ("-XX:+UseConcMarkSweepGC", 3, 3),
        ("-XX:+UseConcMarkSweepGC -XX:-UseParNewGC", 1, 3),
        ("-XX:+UseG1GC", 3, 3),
    ] {
        let options = format!("{flags} -Xmx32m -XX:ParallelGCThreads=3 -XX:-UseDynamicNumberOfGCThreads -Xlog:gc+task");
        Run::of(churn(&mut vm(), &options)?)?.expect(
            0,
            &[
                &format!("Using {young} workers of {young} for evacuation"),
                &format!("Using {full} workers of {full} for full compaction"),
            ],
        )?;
    }
    Ok(())
}

fn the_log_describes_a_pause() -> Outcome {
    for (collector, cause, generation) in [
        ("Serial", "(Allocation Failure)", "DefNew: "),
        ("Parallel", "(Allocation Failure)", "PSYoungGen: "),
        ("ConcMarkSweep", "(Allocation Failure)", "ParNew: "),
        ("G1", "(Normal) (G1 Evacuation Pause)", "Eden regions: "),
    ] {
        let options = format!("-XX:+Use{collector}GC -Xmx32m -Xmn8m -Xlog:gc*=trace");
        let pause = format!("GC(0) Pause Young {cause}");
        let details = ["Evacuate Collection Set: ", "Worker 0: ", " steals", "- age   1: ", "Eden target ", generation];
        let pieces = [&[pause.as_str()], &details[..], &[&pause, "M->", "ms\n", "User=", "Pause Full (System.gc())"]];
        Run::of(churn(&mut vm(), &options)?)?.expect(0, &pieces.concat())?;
    }
    Ok(())
}

fn the_old_logging_flags_write_the_log() -> Outcome {
    let place = tempfile::tempdir()?;
    let options = "-XX:+UseParNewGC -Xmx32m -Xloggc:gc.log -XX:+PrintGCDetails -XX:+PrintGCDateStamps \
                   -XX:+PrintTenuringDistribution -XX:+PrintGCApplicationStoppedTime";
    Run::of(churn(vm().current_dir(&place), options)?)?.expect(0, &[])?;
    let log = fs::read_to_string(place.path().join("gc.log"))?;
    assert!(log.lines().all(|line| line.starts_with("[20")), "{log}");
    assert!(["ParNew: ", "- age   1: ", "Safepoint \"GC\""].iter().all(|piece| log.contains(piece)), "{log}");
    Ok(())
}

fn log_files_rotate() -> Outcome {
    let place = tempfile::tempdir()?;
    let options = "-Xmx32m -Xmn1m -Xlog:gc*:file=gc.log:uptime:filecount=2,filesize=2k";
    Run::of(churn(vm().current_dir(&place), options)?)?.expect(0, &[])?;
    let mut names = fs::read_dir(&place)?.map(|file| Ok(file?.file_name())).collect::<Outcome<Vec<_>>>()?;
    names.sort();
    assert_eq!(names, ["gc.log", "gc.log.0", "gc.log.1"]);
    Ok(())
}

fn the_heap_takes_its_share_of_memory() -> Outcome {
    for (options, megabytes) in [
        ("-XX:MaxRAM=512m", 336),
        ("-XX:MaxRAM=512m -XX:MaxRAMPercentage=12.5", 64),
        ("-XX:MaxRAM=512m -XX:MaxRAMPercentage=12.5 -XX:MaxHeapSize=100m", 100),
        ("-Xmx33g", 33 << 10),
    ] {
        Run::of(churn(&mut vm(), options)?)?.expect(0, &[&format!("heap {megabytes} MB")])?;
    }
    Ok(())
}
