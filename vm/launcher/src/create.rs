//! Creating the VM, for either front.

use roya_home::Home;
use roya_options::{Options, options};
use roya_runtime::Thread;
use roya_runtime::loader::linked_options;

/// Parses and installs the options, starts the log, and finds the JDK.
pub fn prepare(arguments: &[String], ignore_unrecognized: bool) -> Result<Home, String> {
    roya_log::uptime();
    // This is quick only while the process has one thread.
    roya_threads::register_membarrier();
    let home = Home::find();
    let linked = home.as_ref().ok().and_then(|home| linked_options(&home.path)).unwrap_or_default();
    let options = Options::with_environment(&linked, arguments, ignore_unrecognized)
        .map_err(|error| error.to_string())?
        .install();
    let warn = |warning: &String| roya_log::errln!("{} warning: {warning}", roya_jdk::VM_NAME);
    options.warnings.iter().for_each(warn);
    for option in &options.log {
        if option == "help" {
            roya_log::outln!("{}", roya_log::help().trim_end());
            std::process::exit(0);
        }
        roya_log::configure(option).map_err(|error| format!("Invalid -Xlog option '-Xlog:{option}': {error}"))?;
    }
    let home = home.map_err(|error| format!("Error: {error}"))?;
    home.upgrade_notice().iter().for_each(warn);
    Ok(home)
}

/// Boots the VM on the calling thread, which is left running.
pub fn create(home: &Home) -> Result<&'static Thread, String> {
    let t = roya_jdk::boot(home, roya_jit::compiler(), &roya_serviceability::Tools)?;
    if options().runtime.print_command_line_flags {
        roya_log::outln!("{}", options().command_line_flags());
    }
    if options().runtime.print_flags_final {
        roya_log::outln!("{}", options().flags_final().trim_end());
    }
    Ok(t)
}
