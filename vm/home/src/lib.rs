//! What roya finds and keeps on the user's disk: the JDK, the tools in its `bin`, and the start-up cache's files.
//!
//! An overlay is a home made by `roya-tool home`: links to a JDK, with roya in place of the launchers. This crate
//! does not know the VM.

mod archive;
mod journal;
mod release;
mod store;
mod tools;

use std::env;
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub use archive::Archive;
pub use journal::{Batch, Journal, Label, Record};
pub use release::Release;
pub use store::Store;
pub use tools::{is_tool, java_words};

/// The file in an overlay that holds the JDK's path and then its version.
pub const OVERLAY_MARKER: &str = "roya-home";

/// Why there is no JDK to run on.
#[derive(Debug, thiserror::Error)]
pub enum HomeError {
    #[error("no JDK found: set JAVA_HOME to an OpenJDK {names}, or put its java on PATH", names = Release::NAMES)]
    NotFound,
    #[error("{0} is not a JDK: it has no {1}. Set JAVA_HOME to an OpenJDK {names}", names = Release::NAMES)]
    NotAJdk(PathBuf, &'static str),
    #[error("{0} is JDK {1}, which is not supported. Set JAVA_HOME to an OpenJDK {names}", names = Release::NAMES)]
    Unsupported(PathBuf, String),
    #[error("the JDK at {jdk}, which {home} was made from, is gone. Run: roya-tool home {home} --jdk PATH")]
    Removed { home: PathBuf, jdk: PathBuf },
}

/// An installed JDK or runtime image.
#[derive(Clone, Debug)]
pub struct Home {
    pub path: PathBuf,
    /// Such as `17.0.15`.
    pub version: String,
    pub release: Release,
}

impl Home {
    /// Tries the home that the VM's own file is in, the home of the launcher that loaded it, `JAVA_HOME`, and `PATH`.
    pub fn find() -> Result<Home, HomeError> {
        let is_home = |path: &Path| path.join("lib/modules").exists() || path.join(OVERLAY_MARKER).exists();
        // The executable is in bin; the library is in lib/server, and the stock launcher's in lib.
        let around = |file: PathBuf| {
            let directory = file.parent()?.canonicalize().ok()?;
            let levels = if directory.ends_with("lib/server") { 2 } else { 1 };
            directory.ancestors().nth(levels).filter(|path| is_home(path)).map(PathBuf::from)
        };
        let on_path = || {
            let path = env::var_os("PATH")?;
            env::split_paths(&path)
                .map(|directory| directory.join("java"))
                .filter(|java| java.is_file())
                .find_map(|java| around(java.canonicalize().ok()?))
        };
        let path = (library_of(c"JLI_Launch").and_then(around))
            .or_else(|| around(env::current_exe().ok()?))
            .or_else(|| around(library_of(c"JNI_CreateJavaVM")?))
            .or_else(|| env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from))
            .or_else(on_path);
        Home::at(&path.ok_or(HomeError::NotFound)?)
    }

    pub fn at(path: &Path) -> Result<Home, HomeError> {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let release = std::fs::read_to_string(path.join("release")).unwrap_or_default();
        let version =
            release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=")).map(|v| v.trim().trim_matches('"'));
        if let Some((jdk, _)) = Home::overlaid(&path).filter(|_| version.is_none()) {
            return Err(HomeError::Removed { home: path, jdk });
        }
        let Some(version) = version.map(String::from) else { return Err(HomeError::NotAJdk(path, "release file")) };
        match Release::of_version(&version) {
            None => Err(HomeError::Unsupported(path, version)),
            Some(_) if !path.join("lib/modules").is_file() => Err(HomeError::NotAJdk(path, "lib/modules")),
            Some(release) => Ok(Home { path, version, release }),
        }
    }

    /// What to tell the user if this is an overlay whose JDK has been upgraded, and may have new files.
    pub fn upgrade_notice(&self) -> Option<String> {
        let (_, old) = Home::overlaid(&self.path).filter(|(_, old)| *old != self.version)?;
        let (home, new) = (self.path.display(), &self.version);
        Some(format!("the JDK beneath {home} has changed from {old} to {new}. Run: roya-tool home {home}"))
    }

    /// The path of the JDK beneath an overlay, and the version that it had.
    pub fn overlaid(path: &Path) -> Option<(PathBuf, String)> {
        let marker = std::fs::read_to_string(path.join(OVERLAY_MARKER)).ok()?;
        marker.trim_end().rsplit_once('\n').map(|(jdk, version)| (jdk.into(), version.into()))
    }
}

/// The file that defines a symbol, if it is loaded.
fn library_of(symbol: &CStr) -> Option<PathBuf> {
    // SAFETY: `Dl_info` is plain data, and on success its file name is a C string that lives as long as the library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        let address = libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr());
        (!address.is_null() && libc::dladdr(address, &mut info) != 0)
            .then(|| OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}
