//! Reaches the daemons that `GATECL_REMOTE` names, or else the one at the usual socket.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use gatecl_hal::{Error, ErrorKind, Result, setting};
use gatecl_wire::Connection;

const SOCKET: &str = "gatecl/gatecld.sock";
/// For a daemon on this machine. A command may take any time, as it may ask for a password.
const GREETING_PATIENCE: Duration = Duration::from_secs(30);

/// The user's own daemon, then the system's.
pub fn usual_sockets() -> Vec<PathBuf> {
    setting("XDG_RUNTIME_DIR")
        .into_iter()
        .chain(["/run".into()])
        .map(|it| Path::new(&it).join(SOCKET))
        .collect()
}

/// A `GATECL_REMOTE` that is set and empty means none.
pub fn connect_to_daemons() -> Vec<Result<Connection>> {
    let Some(remotes) = std::env::var_os("GATECL_REMOTE") else {
        let absent = [io::ErrorKind::NotFound, io::ErrorKind::ConnectionRefused];
        let mut tried = usual_sockets().into_iter().map(|path| (UnixStream::connect(&path), path));
        let found =
            tried.find(|(stream, _)| !stream.as_ref().is_err_and(|error| absent.contains(&error.kind())));
        return found.into_iter().map(|(stream, path)| open_local(stream, &path)).collect();
    };
    addresses(&remotes.to_string_lossy()).iter().map(|address| connect(address)).collect()
}

/// A comma starts a new address only before a scheme, so a command may hold commas.
fn addresses(list: &str) -> Vec<String> {
    let mut addresses: Vec<String> = Vec::new();
    for part in list.split(',') {
        let has_scheme =
            ["unix:", "ssh://", "exec:"].iter().any(|scheme| part.trim_start().starts_with(scheme));
        match addresses.last_mut() {
            Some(command) if !has_scheme && command.starts_with("exec:") => *command += &format!(",{part}"),
            _ if part.trim().is_empty() => {}
            _ => addresses.push(part.trim().into()),
        }
    }
    addresses
}

fn connect(address: &str) -> Result<Connection> {
    let words = match address.split_once(':') {
        Some(("unix", path)) => return open_local(UnixStream::connect(path), path.as_ref()),
        Some(("exec", command)) => vec!["/bin/sh", "-c", command],
        Some(("ssh", host)) if host.starts_with("//") => {
            vec!["ssh", "-T", "-o", "ServerAliveInterval=5", address, "gatecld", "--stdio"]
        }
        _ => {
            let cause =
                format!("GATECL_REMOTE has `{address}`, which is not unix:PATH, ssh://HOST or exec:COMMAND");
            return Err(ErrorKind::Unavailable.because(cause));
        }
    };
    let name = format!("gatecld at `{address}`");
    Connection::open(spawn(&words).map_err(|error| unreachable(&name, error))?, &name, false)
}

fn open_local(stream: io::Result<UnixStream>, path: &Path) -> Result<Connection> {
    let name = format!("gatecld at {}", path.display());
    let stream = stream.and_then(|stream| stream.set_read_timeout(Some(GREETING_PATIENCE)).map(|()| stream));
    Connection::open(stream.map_err(|error| unreachable(&name, error))?, &name, true)
}

/// Starts a command with a socket as its input and output. It ends when that closes.
fn spawn(words: &[&str]) -> io::Result<UnixStream> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs));
    let mut child = command.env_remove("LD_PRELOAD").spawn()?;
    std::thread::Builder::new().name("gatecl-reaper".into()).spawn(move || child.wait())?;
    Ok(ours)
}

fn unreachable(name: &str, error: io::Error) -> Error {
    ErrorKind::Unavailable.because(format!("cannot reach {name}: {error}"))
}
