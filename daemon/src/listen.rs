//! The Unix socket, and the way to a clean stop.

use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{SigSet, Signal};
use nix::sys::socket::{getsockopt, sockopt};
use nix::sys::stat::{Mode, umask};
use nix::unistd::Group;

use crate::config::Config;
use crate::server::{Peer, Server};

fn stop_signals() -> SigSet {
    Signal::SIGTERM | Signal::SIGINT
}

/// Threads that start later inherit this, which leaves the signals to `listen`.
pub fn block_stop_signals() -> nix::Result<()> {
    stop_signals().thread_block()
}

/// Serves until a signal comes and the running launches have ended. A second signal ends it at once.
pub fn listen(server: &Arc<Server>, config: &Config) -> Result<()> {
    let path = config.socket.clone().unwrap_or_else(|| gatecl_devices::usual_sockets().swap_remove(0));
    let listener = bind(&path, config.group.as_deref())
        .with_context(|| format!("cannot listen at {}", path.display()))?;
    tracing::info!("listening at {}", path.display());
    let accepting = server.clone();
    thread::spawn(move || {
        for stream in listener.incoming() {
            let server = accepting.clone();
            let started =
                stream.and_then(|stream| thread::Builder::new().spawn(move || serve(&server, &stream)));
            if let Err(error) = started {
                tracing::warn!("cannot take a client: {error}");
                thread::sleep(Duration::from_millis(100));
            }
        }
    });
    stop_signals().wait()?;
    tracing::info!("stopping when the running launches have ended");
    _ = fs::remove_file(&path);
    thread::spawn(|| stop_signals().wait().map(|_| std::process::exit(1)));
    server.drain();
    Ok(())
}

fn bind(path: &Path, group: Option<&str>) -> Result<UnixListener> {
    let group =
        group.map(|name| Group::from_name(name)?.with_context(|| format!("there is no group `{name}`")));
    let group = group.transpose()?.map(|group| group.gid.as_raw());
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    if fs::symlink_metadata(path).is_ok_and(|facts| facts.file_type().is_socket()) {
        ensure!(UnixStream::connect(path).is_err(), "another gatecld listens there");
        fs::remove_file(path)?;
    }
    // The socket is its owner's alone until it has its group.
    let usual = umask(Mode::from_bits_truncate(0o177));
    let listener = UnixListener::bind(path);
    umask(usual);
    let listener = listener?;
    std::os::unix::fs::chown(path, None, group)?;
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o660))?;
    Ok(listener)
}

fn serve(server: &Server, stream: &UnixStream) {
    let served = || {
        let credentials = getsockopt(stream, sockopt::PeerCredentials)?;
        let peer = Peer { process: credentials.pid(), user: credentials.uid() };
        server.serve(stream, stream.try_clone()?, peer, Some(stream))
    };
    let outcome = served();
    _ = stream.shutdown(std::net::Shutdown::Both);
    if let Err(error) = outcome {
        tracing::warn!("a client was dropped: {error}");
    }
}
