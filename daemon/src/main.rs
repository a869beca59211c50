//! `gatecld`: serves devices to many processes, and through SSH to other hosts.
//!
//! It knows `Device` and its wire form, and nothing of OpenCL's API. It opens no TCP port.

mod config;
mod cpus;
mod handles;
mod listen;
mod relief;
mod server;
mod session;

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use clap::Parser;

use crate::config::Config;
use crate::cpus::Nursery;
use crate::server::{Peer, Server};

/// Shares FPGA boards between processes, and with other machines
#[derive(Parser)]
#[command(name = "gatecld", version)]
struct Flags {
    /// Listen here [default: gatecl/gatecld.sock in XDG_RUNTIME_DIR, or in /run]
    #[arg(long, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// Serve one client on standard input and output, as SSH needs
    #[arg(long, conflicts_with = "socket")]
    stdio: bool,
    /// A board's name or file; may be repeated [default: as a program would find it]
    #[arg(long)]
    board: Vec<String>,
    /// Offer this machine's CPU too, which lets clients run any code as this user
    #[arg(long)]
    cpu: bool,
    /// The settings [default: /etc/gatecl/gatecld.toml, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

fn main() -> ExitCode {
    let Err(error) = run(Flags::parse()) else { return ExitCode::SUCCESS };
    eprintln!("gatecld: {error:#}");
    ExitCode::FAILURE
}

fn run(flags: Flags) -> Result<()> {
    gatecl_devices::start_log();
    if flags.stdio && flags.board.is_empty() && !flags.cpu && flags.config.is_none() {
        // A daemon that runs here already owns the boards.
        if let Some(daemon) =
            gatecl_devices::usual_sockets().iter().find_map(|it| UnixStream::connect(it).ok())
        {
            return Ok(relay(daemon)?);
        }
    }
    let mut config = Config::read(flags.config.as_deref())?;
    config.cpu |= flags.cpu;
    config.socket = flags.socket.or(config.socket);
    if !flags.board.is_empty() {
        config.boards = flags.board;
    }
    // This forks, so it comes before any thread starts or any board is opened.
    let nursery = config.cpu.then(Nursery::start).transpose()?;
    if !flags.stdio {
        listen::block_stop_signals()?;
    }
    let server = Arc::new(Server::new(&config, nursery)?);
    if !flags.stdio {
        return listen::listen(&server, &config);
    }
    let (input, output) = standard_streams()?;
    Ok(server.serve(input, output, Peer::own(), None)?)
}

/// Unbuffered.
fn standard_streams() -> io::Result<(File, File)> {
    Ok((io::stdin().as_fd().try_clone_to_owned()?.into(), io::stdout().as_fd().try_clone_to_owned()?.into()))
}

fn relay(daemon: UnixStream) -> io::Result<()> {
    /// `io::copy` would splice, which holds a pipe's lock while it waits for the socket.
    fn forward(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
        let mut bytes = vec![0; 1 << 16];
        loop {
            match from.read(&mut bytes)? {
                0 => return Ok(()),
                count => to.write_all(&bytes[..count])?,
            }
        }
    }
    let ((input, output), requests) = (standard_streams()?, daemon.try_clone()?);
    std::thread::spawn(move || {
        _ = forward(input, &requests);
        requests.shutdown(Shutdown::Both)
    });
    forward(daemon, output)
}
