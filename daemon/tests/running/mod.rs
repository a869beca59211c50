//! A real gatecld for a test, and calls to send it.

use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;

use gatecl_hal::Layout;
use gatecl_wire::{self as wire, Call, Connection, Hello, Piece, Request, Task, Welcome};

pub const CLIENT_MEMORY: u64 = 16 << 20;

pub struct Daemon {
    pub child: Child,
    socket: PathBuf,
    _folder: tempfile::TempDir,
}

impl Daemon {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (socket, config) = (folder.path().join("socket"), folder.path().join("config"));
        std::fs::write(&config, format!("format = 1\nsocket = {socket:?}\nclient_memory = {CLIENT_MEMORY}"))
            .unwrap();
        let child = Command::new(env!("CARGO_BIN_EXE_gatecld")).arg("--config").arg(config).spawn().unwrap();
        let mut daemon = Self { child, socket, _folder: folder };
        while UnixStream::connect(&daemon.socket).is_err() {
            assert_eq!(daemon.child.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(5));
        }
        daemon
    }

    pub fn stream(&self) -> UnixStream {
        UnixStream::connect(&self.socket).unwrap()
    }

    pub fn connect(&self, local: bool) -> Connection {
        Connection::open(self.stream(), "the daemon", local).unwrap()
    }

    /// A link that has been welcomed.
    pub fn raw(&self) -> UnixStream {
        let stream = self.stream();
        wire::greet(&mut &stream, &mut &stream).unwrap();
        wire::write_frame(&mut &stream, &Hello { local: false }, &[]).unwrap();
        wire::read_frame::<Welcome>(&mut &stream).unwrap();
        stream
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub fn request(handle: u64, call: Call) -> Request {
    Request { call: Some((handle, call)), ..Request::default() }
}

pub fn submit(task: Task) -> Call {
    Call::Submit { device: 0, after: Vec::new(), task }
}

pub fn piece(buffer: u64, bytes: u64) -> Piece {
    Piece { buffer, layout: Layout::default(), extent: [bytes, 1, 1], slot: None }
}
