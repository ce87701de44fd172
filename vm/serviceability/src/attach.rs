//! The socket through which `jcmd`, `jstack`, `jmap` and `jinfo` attach.
//!
//! A tool creates `.attach_pidPID` and sends SIGQUIT. A request is five strings that end in NUL: the
//! protocol version, an operation and three arguments. The reply is a status line and then text.

use std::fs::{self, Permissions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use roya_runtime::{Res, Thread, exceptions, strings, vm};
use roya_threads::blocked;

use crate::commands::{self, Reply};
use crate::{flags, heap, threads};

const MAX_REQUEST_BYTES: u64 = 8192;
/// A client that stalls for this long is dropped, so that the next one is served.
const PATIENCE: Duration = Duration::from_secs(10);

static LISTENING: AtomicBool = AtomicBool::new(false);

fn socket_path() -> PathBuf {
    format!("/tmp/.java_pid{}", std::process::id()).into()
}

pub fn user_id() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::geteuid() }
}

fn is_trusted(user: u32) -> bool {
    user == user_id() || user == 0
}

pub fn is_enabled() -> bool {
    !vm().options.service.disable_attach_mechanism
}

pub fn is_requested() -> bool {
    let trigger = |directory| fs::metadata(format!("{directory}/.attach_pid{}", std::process::id()));
    is_enabled()
        && [".", "/tmp"].into_iter().any(|directory| trigger(directory).is_ok_and(|file| is_trusted(file.uid())))
}

/// A killed process may have left a socket under this id, as in a restarted container. Tools that found it would not
/// ask for a listener.
pub fn remove_stale_socket() {
    if is_enabled() && !LISTENING.load(Relaxed) {
        let _ = fs::remove_file(socket_path());
    }
}

/// Starts a listener, unless there is one whose socket is still in place.
pub fn listen(t: &Thread) -> Res<()> {
    if !is_enabled() || LISTENING.load(Relaxed) && socket_path().exists() {
        return Ok(());
    }
    let listener = match bind() {
        Ok(listener) => listener,
        Err(error) => {
            roya_log::errln!("roya: cannot listen on {}: {error}", socket_path().display());
            return Ok(());
        }
    };
    LISTENING.store(true, Relaxed);
    roya_jdk::threads::start_daemon(t, "Attach Listener", move |t| {
        loop {
            match blocked(|| listener.accept()) {
                // An error here is the client's going away.
                Ok((client, _)) => drop(t.scope(|| serve(t, client))),
                // Out of descriptors, most likely.
                Err(_) => blocked(|| std::thread::sleep(Duration::from_millis(100))),
            }
        }
    })
}

/// The socket gets its name only once it is private.
fn bind() -> io::Result<UnixListener> {
    let unfinished = socket_path().with_extension("tmp");
    let _ = fs::remove_file(&unfinished);
    let listener = UnixListener::bind(&unfinished)?;
    fs::set_permissions(&unfinished, Permissions::from_mode(0o600))?;
    fs::rename(unfinished, socket_path())?;
    Ok(listener)
}

pub fn stop() {
    if LISTENING.load(Relaxed) {
        let _ = fs::remove_file(socket_path());
    }
}

fn peer_user(client: &UnixStream) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut size = size_of::<libc::ucred>() as libc::socklen_t;
    // SAFETY: the kernel writes at most `size` bytes.
    let status = unsafe {
        libc::getsockopt(client.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    (status == 0).then_some(peer.uid)
}

fn serve(t: &Thread, mut client: UnixStream) -> io::Result<()> {
    if !peer_user(&client).is_some_and(is_trusted) {
        return Ok(());
    }
    client.set_read_timeout(Some(PATIENCE))?;
    client.set_write_timeout(Some(PATIENCE))?;
    let reply = match blocked(|| read_request(&client)) {
        None => "-1\nMalformed attach request\n".into(),
        Some([version, ..]) if version != "1" => "101\n".into(),
        Some([_, operation, first, second, third]) => match perform(t, &operation, [&first, &second, &third]) {
            Ok(text) => format!("0\n{text}"),
            Err(thrown) => {
                let exception = t.catch(thrown);
                let text =
                    t.invoke("toString", "()Ljava/lang/String;", &[exception.into()]).ok().and_then(|text| text.obj());
                t.clear_exception();
                format!("-1\n{}\n", text.map_or_else(|| exception.class().to_string(), strings::to_rust))
            }
        },
    };
    blocked(|| client.write_all(reply.as_bytes()))
}

fn read_request(client: impl Read) -> Option<[String; 5]> {
    let mut input = BufReader::new(client.take(MAX_REQUEST_BYTES));
    let mut read_string = || {
        let mut bytes = Vec::new();
        input.read_until(0, &mut bytes).ok()?;
        String::from_utf8(bytes.strip_suffix(&[0])?.into()).ok()
    };
    Some([read_string()?, read_string()?, read_string()?, read_string()?, read_string()?])
}

fn perform(t: &Thread, operation: &str, [first, second, third]: [&str; 3]) -> Reply {
    match operation {
        "jcmd" => commands::execute(t, first),
        "threaddump" => Ok(threads::dump(t, first.contains('l'))),
        "inspectheap" if second.is_empty() => Ok(heap::histogram(first != "-all")),
        "inspectheap" => heap::save_histogram(Path::new(second), first != "-all")
            .map_err(|error| t.throw("java/io/IOException", error)),
        "dumpheap" => Ok(heap::dump_with_report(Path::new(first), second != "-all")),
        "properties" => commands::properties(t, "serializePropertiesToByteArray"),
        "agentProperties" => commands::properties(t, "serializeAgentPropertiesToByteArray"),
        "printflag" => {
            Ok(flags::find(first).map_or(format!("no such flag '{first}'\n"), |flag| flag.as_option() + "\n"))
        }
        "load" => roya_jvmti::load_into_running_vm(t, first, second == "true", third)
            .map(|code| format!("return code: {code}\n"))
            .map_err(|reason| t.throw(exceptions::ILLEGAL_ARGUMENT, reason)),
        "setflag" => commands::set_flag(t, first, second),
        _ => {
            Err(t.throw(exceptions::UNSUPPORTED_OPERATION, format_args!("roya has no attach operation '{operation}'")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::read_request;

    #[test]
    fn requests_that_are_cut_off_or_endless_are_refused() {
        assert_eq!(read_request(&b"1\0jcmd\0help\0\0\0"[..]).unwrap(), ["1", "jcmd", "help", "", ""]);
        assert_eq!(read_request(&b"1\0jcmd\0help\0\0"[..]), None);
        assert_eq!(read_request(std::io::repeat(b'x')), None);
    }
}
