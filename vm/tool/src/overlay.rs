//! Making a Java home that links to a JDK, with roya in place of its launchers and of HotSpot.

use std::error::Error;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use roya_home::{Home, OVERLAY_MARKER};

/// Makes or remakes the home. Returns its absolute path and the JDK beneath it.
pub fn make(directory: &Path, jdk: Option<PathBuf>) -> Result<(PathBuf, Home), Box<dyn Error>> {
    let beneath = |path: &Path| Home::overlaid(path).map(|(jdk, _)| jdk);
    let previous = beneath(directory);
    let jdk = jdk.or_else(|| previous.clone()).map_or_else(Home::find, |path| Home::at(&path))?;
    let jdk = beneath(&jdk.path).map_or(Ok(jdk), |path| Home::at(&path))?;
    let vm = std::env::current_exe()?.with_file_name("roya");
    if !vm.is_file() {
        return Err(format!("{} is missing: roya must be installed beside roya-tool", vm.display()).into());
    }

    let home = std::path::absolute(directory)?;
    if home.ancestors().find_map(|path| path.canonicalize().ok()).is_some_and(|path| path.starts_with(&jdk.path)) {
        return Err(format!("{} is inside the JDK, which must not be changed", home.display()).into());
    }
    if previous.is_none() && home.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(format!("{} is not empty, and roya-tool did not make it", home.display()).into());
    }
    fill(&home, &jdk, &vm).map_err(|error| format!("cannot make {}: {error}", home.display()))?;
    Ok((home, jdk))
}

fn fill(home: &Path, jdk: &Home, vm: &Path) -> io::Result<()> {
    fs::create_dir_all(home)?;
    // The marker comes first, so that the command can be repeated after a failure.
    fs::write(home.join(OVERLAY_MARKER), format!("{}\n{}\n", jdk.path.display(), jdk.version))?;
    link_entries(&jdk.path, home, |name| matches!(name, "bin" | "lib"))?;
    link_entries(&jdk.path.join("lib"), &home.join("lib"), |name| matches!(name, "server" | "client" | "zero"))?;
    link_entries(&jdk.path.join("bin"), &home.join("bin"), |name| name == "java" || roya_home::is_tool(name))?;

    // The executable finds its home by its own real path, so these cannot be symbolic links.
    let java = home.join("bin/java");
    replace(&java, |path| fs::copy(vm, path).map(drop))?;
    for tool in jdk.path.join("bin").read_dir()? {
        let name = tool?.file_name();
        if name.to_str().is_some_and(roya_home::is_tool) {
            replace(&home.join("bin").join(name), |path| fs::hard_link(&java, path))?;
        }
    }
    // For programs that embed a VM. `cargo install` does not install the library.
    if let Some(library) =
        ["libjvm.so", "../lib/libjvm.so"].map(|name| vm.with_file_name(name)).into_iter().find(|path| path.is_file())
    {
        fs::create_dir_all(home.join("lib/server"))?;
        replace(&home.join("lib/server/libjvm.so"), |path| fs::copy(library, path).map(drop))?;
    }
    Ok(())
}

/// Makes a new file rather than writing to the old one, which a running VM may have mapped.
fn replace(path: &Path, create: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => create(path),
    }
}

/// Replaces the symbolic links in `to` with ones to the entries of `from`. Files that the user has put there stay.
fn link_entries(from: &Path, to: &Path, is_excepted: impl Fn(&str) -> bool) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for entry in to.read_dir()? {
        let path = entry?.path();
        if path.is_symlink() {
            fs::remove_file(path)?;
        }
    }
    for entry in from.read_dir()? {
        let name = entry?.file_name();
        if !name.to_str().is_some_and(&is_excepted) && !to.join(&name).exists() {
            symlink(from.join(&name), to.join(&name))?;
        }
    }
    Ok(())
}
