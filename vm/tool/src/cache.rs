//! `roya-tool cache`: looks at the start-up cache, empties it, or fills it ahead of time.

use std::error::Error;
use std::ffi::OsString;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use clap::Subcommand;
use roya_home::Store;

/// How long a program gets to end after it has been asked to.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Subcommand)]
pub enum Command {
    /// Show each entry, the most recently used first
    List,
    /// Remove every entry
    Clear,
    /// Fill the cache by running a command, as when building a container image
    ///
    /// Use the user, the paths and the flags of the real runs, and give the program typical work.
    Prepare {
        /// Later runs add what earlier ones had no time to compile
        #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
        runs: u32,
        /// End each run with SIGTERM after this long, for a server that does not end by itself
        #[arg(long)]
        seconds: Option<u64>,
        /// The VM and its arguments, or a script that starts it
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

pub fn run(command: Command) -> Result<(), Box<dyn Error>> {
    let store = Store::of_user().ok_or("there is no cache: neither XDG_CACHE_HOME nor HOME is set")?;
    let directory = store.directory().display();
    match command {
        Command::List => {
            for (path, size, key) in store.list()? {
                let key = key.map_or("unusable".into(), |key| key.replace('\n', "\n    "));
                println!("{} ({} KB)\n    {key}", path.display(), size >> 10);
            }
        }
        Command::Clear => println!("Removed {} from {directory}", store.clear()?),
        Command::Prepare { runs, seconds, command } => {
            (0..runs).try_for_each(|_| train(&command, seconds.map(Duration::from_secs)))?;
            let sizes: Vec<u64> = store.list()?.into_iter().map(|(_, size, _)| size).collect();
            if sizes.is_empty() {
                return Err(format!("nothing was saved in {directory}. Run roya with -Xlog:cds to see why").into());
            }
            println!("The cache at {directory} has {} entries in {} KB", sizes.len(), sizes.iter().sum::<u64>() >> 10);
        }
    }
    Ok(())
}

fn train(command: &[OsString], limit: Option<Duration>) -> Result<(), Box<dyn Error>> {
    let name = command[0].display();
    let child = std::process::Command::new(&command[0]).args(&command[1..]).stdin(Stdio::null()).spawn();
    let mut child = child.map_err(|error| format!("cannot run {name}: {error}"))?;
    if let Some(limit) = limit
        && !ends_within(&mut child, limit)?
    {
        // SAFETY: the call takes no pointer, and the child has not been reaped, so the id is still its own.
        unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
        if !ends_within(&mut child, GRACE)? {
            child.kill()?;
        }
        return Ok(child.wait().map(drop)?);
    }
    let status = child.wait()?;
    if status.success() { Ok(()) } else { Err(format!("{name} failed: {status}").into()) }
}

fn ends_within(child: &mut Child, limit: Duration) -> std::io::Result<bool> {
    let start = Instant::now();
    while child.try_wait()?.is_none() && start.elapsed() < limit {
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(child.try_wait()?.is_some())
}
