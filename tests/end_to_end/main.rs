//! Runs the built VM as its users do. docs/testing.md says how to add a test.

mod java;
mod run;

use libtest_mimic::Arguments;

fn main() {
    libtest_mimic::run(&Arguments::from_args(), java::trials()).exit();
}
