//! A process for each client's CPU kernels, which may do anything to the memory that they run in.
//!
//! The processes are forks of a nursery that left the daemon before it held any board or any client's data.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use gatecl_hal::{ErrorKind, Result};
use gatecl_wire::{Connection, receive_descriptor, send_descriptor};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{ForkResult, dup2_stdin, dup2_stdout, fork};

use crate::server::{Peer, Server};

pub struct Nursery(UnixStream);

impl Nursery {
    /// The process must have one thread.
    pub fn start() -> io::Result<Self> {
        // Kernels run as this user. This keeps them from tracing the daemon or each other.
        nix::sys::prctl::set_dumpable(false)?;
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: there is no other thread, so the child may do whatever the parent could.
        if let ForkResult::Child = unsafe { fork() }? {
            drop(ours);
            let status = fork_children(theirs).and_then(serve_cpu);
            std::process::exit(status.is_err().into());
        }
        Ok(Self(ours))
    }

    /// The child ends when the connection closes, whatever its kernels are doing.
    pub fn child(&self) -> Result<Connection> {
        let name = "the process that runs this client's CPU kernels";
        let link = UnixStream::pair()
            .and_then(|(ours, theirs)| send_descriptor(&self.0, theirs.as_fd()).map(|()| ours));
        let link =
            link.map_err(|error| ErrorKind::Unavailable.because(format!("cannot start {name}: {error}")))?;
        Connection::open(link, name, true)
    }
}

/// Returns in each child, with its link, and in the nursery with an error when the daemon has gone.
fn fork_children(orders: UnixStream) -> io::Result<UnixStream> {
    // Under `--stdio` these are the link to the client, which must close with the daemon.
    let nothing = std::fs::File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&nothing)?;
    dup2_stdout(&nothing)?;
    for ignored in [Signal::SIGCHLD, Signal::SIGINT] {
        // SAFETY: no handler is installed. Children need no waiting for, and Ctrl-C is for the daemon.
        unsafe { signal(ignored, SigHandler::SigIgn) }?;
    }
    loop {
        let link = receive_descriptor(&orders)?;
        // SAFETY: the nursery has one thread.
        if let Ok(ForkResult::Child) = unsafe { fork() } {
            return Ok(link.into());
        }
    }
}

fn serve_cpu(link: UnixStream) -> io::Result<()> {
    Server::of_own_cpu().serve(&link, link.try_clone()?, Peer::own(), Some(&link))
}
