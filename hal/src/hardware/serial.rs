//! Frames on a serial line.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, FromRawFd, IntoRawFd};
use std::path::Path;
use std::time::Duration;

use gatecl_boards::frames::{END, ESCAPE, FLIP, HEADER_WORDS, MAX_DATA_WORDS, SERIAL_WAITING_WORDS};
use serialport::{ClearBuffer, SerialPort};

use super::session::Wire;
use super::{cannot, in_use, is_readable, lock, unavailable};
use crate::Result;

/// It covers a USB adapter's.
const LATENCY: Duration = Duration::from_millis(40);
const LONGEST_FRAME: usize = (HEADER_WORDS + MAX_DATA_WORDS + 1) * 4;

pub(super) struct SerialLine {
    port: File,
    baud: u32,
    /// The last is still arriving.
    frames: VecDeque<Vec<u8>>,
    escaped: bool,
}

impl SerialLine {
    pub fn open(path: &Path, baud: u32) -> Result<Self> {
        Ok(Self { port: open_port(path, baud)?, baud, frames: [Vec::new()].into(), escaped: false })
    }

    fn gather(&mut self, byte: u8) {
        let flip = if std::mem::replace(&mut self.escaped, byte == ESCAPE) { FLIP } else { 0 };
        match self.frames.back_mut() {
            Some(frame) if byte != END => frame.extend((byte != ESCAPE).then_some(byte ^ flip)),
            _ => self.frames.push_back(Vec::new()),
        }
    }
}

impl Wire for SerialLine {
    fn send(&mut self, frame: &[u8]) -> Result<()> {
        let mut bytes = vec![END];
        for &byte in frame {
            match byte {
                END | ESCAPE => bytes.extend([ESCAPE, byte ^ FLIP]),
                _ => bytes.push(byte),
            }
        }
        bytes.push(END);
        self.port.write_all(&bytes).map_err(cannot("write to the board's serial port"))
    }

    /// A frame that is arriving is waited for.
    fn receive(&mut self, limit: Duration) -> Result<Option<Vec<u8>>> {
        let mut bytes = [0; 4096];
        while self.frames.len() == 1 && self.frames[0].len() <= LONGEST_FRAME {
            if !is_readable(self.port.as_fd(), limit)? {
                return Ok(None);
            }
            let count = self.port.read(&mut bytes).map_err(cannot("read the board's serial port"))?;
            if count == 0 {
                return Err(unavailable("the board's serial port is gone"));
            }
            bytes[..count].iter().for_each(|&byte| self.gather(byte));
        }
        let frame = self.frames.pop_front();
        self.frames.resize(self.frames.len().max(1), Vec::new());
        Ok(frame)
    }

    fn least_wait(&self) -> Duration {
        LATENCY + Duration::from_secs(10 * LONGEST_FRAME as u64) / self.baud
    }

    fn window(&self) -> usize {
        SERIAL_WAITING_WORDS * 4 / LONGEST_FRAME - 1
    }
}

/// Eight bits, no parity and no flow control, with nothing left to read.
fn open_port(path: &Path, baud: u32) -> Result<File> {
    // The library's exclusive mode would shut out a loader that uses the port too, so a lock guards it.
    let opened = serialport::new(path.to_string_lossy(), baud).exclusive(false).open_native();
    let port = opened.and_then(|port| port.clear(ClearBuffer::Input).map(|()| port));
    let port = port.map_err(|error| match error.kind {
        serialport::ErrorKind::NoDevice => in_use(),
        serialport::ErrorKind::Io(_) => cannot(format!("open {}", path.display()))(error),
        _ => cannot(format!("set up {} as a serial port", path.display()))(error),
    })?;
    // The library's own reads and writes unblock every signal while they wait, which is the application's choice.
    // SAFETY: `into_raw_fd` gives up the open descriptor, so the file is its only owner.
    lock(unsafe { File::from_raw_fd(port.into_raw_fd()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_raw_at_any_rate_and_has_one_user_at_a_time() {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let path = nix::unistd::ttyname(&terminal.slave).unwrap();
        let mut board = File::from(terminal.master);
        let every_byte: Vec<u8> = (0..=u8::MAX).collect();
        for baud in [57_600, 1_500_000, 3_000_000] {
            let mut port = open_port(&path, baud).unwrap();
            assert_eq!(open_port(&path, baud).unwrap_err(), in_use());
            let mut arrived = [0; 256];
            port.write_all(&every_byte).and_then(|()| board.read_exact(&mut arrived)).unwrap();
            assert_eq!(arrived[..], every_byte);
            board.write_all(&every_byte).and_then(|()| port.read_exact(&mut arrived)).unwrap();
            assert_eq!(arrived[..], every_byte);
        }
    }

    #[test]
    fn a_file_that_is_no_port_is_named() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let refusal = open_port(file.path(), 9600).unwrap_err().message;
        assert!(refusal.starts_with(&format!("cannot set up {} as a serial port: ", file.path().display())));
    }
}
