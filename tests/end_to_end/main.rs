//! Runs the built VM as its users do. docs/testing.md says how to add a test.

mod cache;
mod cached_classes;
mod cached_code;
mod collectors;
mod command_line;
mod containers;
mod gc_tools;
mod home;
mod java;
mod native;
mod run;

use libtest_mimic::Arguments;

/// A trial for each of these functions of the calling module.
macro_rules! trials {
    ($($test:ident),+ $(,)?) => {{
        let module = module_path!().trim_start_matches("end_to_end::");
        vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($test)), $test)),+]
    }};
}
use trials;

fn main() {
    // The tests leave the user's own start-up cache alone.
    // SAFETY: there is no other thread yet.
    unsafe { std::env::set_var("XDG_CACHE_HOME", concat!(env!("CARGO_TARGET_TMPDIR"), "/caches")) };
    let trials = [
        cache::trials(),
        cached_classes::trials(),
        cached_code::trials(),
        collectors::trials(),
        command_line::trials(),
        containers::trials(),
        gc_tools::trials(),
        home::trials(),
        native::trials(),
        java::trials(),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit();
}
