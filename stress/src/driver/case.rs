//! What a seed stands for: a program and the VM options to run it with.

use clap::ValueEnum;

/// The classes in `stress/java`.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Program {
    Locks,
    References,
    Loading,
    Heap,
    Stacks,
}

/// One entry of each row is chosen. An empty one leaves the default.
const CHOICES: &[&[&str]] = &[
    &["-XX:+UseSerialGC", "-XX:+UseParNewGC", "-XX:+UseParallelGC", "-XX:+UseConcMarkSweepGC", "-XX:+UseG1GC"],
    &["", "", "", "-Xint", "-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:CompileThreshold=50"],
    &["", "-XX:ParallelGCThreads=1", "-XX:ParallelGCThreads=3", "-XX:ParallelGCThreads=8"],
    &["-Xmx48m", "-Xmx96m -Xmn4m", "-Xmx256m"],
    &["", "", "-XX:MaxTenuringThreshold=0", "-XX:MaxTenuringThreshold=1"],
    &["", "-XX:InitiatingHeapOccupancyPercent=5 -XX:CMSInitiatingOccupancyFraction=5"],
    &["", "", "", "-XX:-UseBiasedLocking"],
    &["", "", "", "-XX:-UseCompressedOops"],
    &["", "", "-XX:CollectEvery=50", "-XX:CollectEvery=200 -XX:FullCollectEvery=5"],
    &["", "", "", "-XX:EvacuationFailureEvery=1000"],
    &["", "", "", "-XX:DeoptimizeEvery=100"],
    &["", "", "", "-XX:+VerifyBeforeGC -XX:+VerifyAfterGC"],
    &["", "-Dtorture.virtual=true"],
];

pub struct Case {
    pub seed: u64,
    pub program: Program,
    pub options: Vec<&'static str>,
}

impl Case {
    pub fn new(seed: u64, program: Option<Program>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let options = CHOICES.iter().flat_map(|row| row[random.usize(..row.len())].split_whitespace()).collect();
        let programs = Program::value_variants();
        Self { seed, options, program: program.unwrap_or(programs[random.usize(..programs.len())]) }
    }
}
