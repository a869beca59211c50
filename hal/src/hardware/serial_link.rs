//! The host's end of the serial protocol: frames, checksums and retries.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, FromRawFd, IntoRawFd};
use std::path::Path;
use std::time::{Duration, Instant};

use gatecl_boards::frames::{END, ESCAPE, FLIP, HEADER_WORDS, MAX_DATA_WORDS, Operation, VERSION};
use serialport::{ClearBuffer, SerialPort};

use super::{cannot, in_use, is_readable, lock, unavailable};
use crate::Result;

/// The least silence after which a request is sent again. It covers a USB adapter's latency.
const SHORTEST_WAIT: Duration = Duration::from_millis(40);
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const HEADER_BYTES: usize = HEADER_WORDS * 4;
const LONGEST_FRAME: usize = HEADER_BYTES + MAX_DATA_WORDS * 4 + 4;

pub(super) struct Request<'a> {
    pub operation: Operation,
    pub rights: u8,
    pub address: u32,
    pub value: u32,
    pub data: &'a [u8],
}

impl Request<'_> {
    pub fn new(operation: Operation, address: u32, value: u32) -> Self {
        Self { operation, rights: 0, address, value, data: &[] }
    }
}

pub(super) struct Reply {
    pub status: u8,
    pub value: u32,
    pub stray: u32,
    pub data: Vec<u8>,
}

pub(super) struct SerialLink {
    port: File,
    baud: u32,
    number: u16,
    /// Doubles after each silence, and shrinks after each answer.
    wait: Duration,
    /// The frame that is arriving.
    frame: Vec<u8>,
    escaped: bool,
}

impl SerialLink {
    pub fn open(path: &Path, baud: u32) -> Result<Self> {
        let port = open_port(path, baud)?;
        // Replies to an earlier process may still be on their way.
        let number = (std::process::id() as u16).reverse_bits();
        Ok(Self { port, baud, number, wait: SHORTEST_WAIT, frame: Vec::new(), escaped: false })
    }

    /// Sends a request until it is answered, or else `patience` has passed.
    pub fn exchange(&mut self, request: &Request, patience: Duration) -> Result<Option<Reply>> {
        self.number = self.number.wrapping_add(1);
        let (frame, began) = (self.encode(request), Instant::now());
        let on_wire = Duration::from_secs(10 * frame.len() as u64) / self.baud;
        while began.elapsed() < patience {
            self.port.write_all(&frame).map_err(cannot("write to the board's serial port"))?;
            if let Some(reply) = self.listen(on_wire, began + patience)? {
                self.wait = (self.wait * 7 / 8).max(SHORTEST_WAIT);
                return Ok(Some(reply));
            }
            tracing::debug!("the serial link repeats a request");
        }
        Ok(None)
    }

    fn encode(&self, Request { operation, rights, address, value, data }: &Request) -> Vec<u8> {
        let head = u32::from(self.number) << 16 | u32::from(*rights) << 8 | *operation as u32;
        let mut bytes = [[head, *address, *value].map(u32::to_le_bytes).as_flattened(), data].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        let mut frame = vec![END];
        for byte in bytes {
            match byte {
                END | ESCAPE => frame.extend([ESCAPE, byte ^ FLIP]),
                _ => frame.push(byte),
            }
        }
        frame.push(END);
        frame
    }

    /// Gives nothing after a silence or a damaged frame.
    fn listen(&mut self, on_wire: Duration, deadline: Instant) -> Result<Option<Reply>> {
        let mut bytes = [0; 4096];
        while Instant::now() < deadline {
            if !is_readable(self.port.as_fd(), self.wait + on_wire)? {
                self.wait = (self.wait * 3 / 2).min(LONGEST_WAIT);
                (self.frame, self.escaped) = Default::default();
                break;
            }
            let count = self.port.read(&mut bytes).map_err(cannot("read the board's serial port"))?;
            if count == 0 {
                return Err(unavailable("the board's serial port is gone"));
            }
            let frames: Vec<_> = bytes[..count].iter().filter_map(|&byte| self.gather(byte)).collect();
            let whole: Vec<_> = frames.iter().filter_map(|frame| checked(frame)).collect();
            if let Some(frame) = whole.iter().find(|frame| frame[2..4] == self.number.to_le_bytes()) {
                return decode(frame).map(Some);
            } else if whole.len() < frames.len() && self.frame.is_empty() {
                break;
            }
        }
        Ok(None)
    }

    fn gather(&mut self, byte: u8) -> Option<Vec<u8>> {
        let flip = if std::mem::replace(&mut self.escaped, byte == ESCAPE) { FLIP } else { 0 };
        if byte != END && byte != ESCAPE && self.frame.len() < LONGEST_FRAME {
            self.frame.push(byte ^ flip);
        }
        (byte == END).then(|| std::mem::take(&mut self.frame))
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

/// A frame without its checksum, if that is right.
fn checked(frame: &[u8]) -> Option<&[u8]> {
    let (body, sum) = frame.split_last_chunk()?;
    (body.len() >= HEADER_BYTES && crc32fast::hash(body) == u32::from_le_bytes(*sum)).then_some(body)
}

fn decode(frame: &[u8]) -> Result<Reply> {
    let (words, version) = (frame.as_chunks::<4>().0, frame[0]);
    if version != VERSION {
        return Err(unavailable(format!(
            "the board's shell has version {version}, and this gatecl speaks {VERSION}"
        )));
    }
    let [value, stray] = [1, 2].map(|at| u32::from_le_bytes(words[at]));
    Ok(Reply { status: frame[1], value, stray, data: frame[HEADER_BYTES..].to_vec() })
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
