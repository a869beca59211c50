//! The host's end of the serial protocol: frames, checksums and retries.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};

use gatecl_boards::frames::{END, ESCAPE, FLIP, HEADER_WORDS, MAX_DATA_WORDS, Operation, VERSION};
use nix::sys::termios::{self, BaudRate, ControlFlags};

use super::{cannot, is_readable, open_alone, unavailable};
use crate::Result;

/// The least silence after which a request is sent again. It covers a USB adapter's latency.
const SHORTEST_WAIT: Duration = Duration::from_millis(40);
const LONGEST_WAIT: Duration = Duration::from_secs(2);
const RATES: [(u32, BaudRate); 8] = [
    (9_600, BaudRate::B9600),
    (115_200, BaudRate::B115200),
    (230_400, BaudRate::B230400),
    (460_800, BaudRate::B460800),
    (921_600, BaudRate::B921600),
    (1_000_000, BaudRate::B1000000),
    (2_000_000, BaudRate::B2000000),
    (3_000_000, BaudRate::B3000000),
];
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
        let rate = RATES.iter().find(|(rate, _)| *rate == baud).map(|&(_, name)| name);
        let rates = RATES.map(|(rate, _)| rate);
        let rate = rate.ok_or_else(|| unavailable(format!("`baud` is {baud}, not one of {rates:?}")))?;
        let port = open_alone(path)?;
        let raw = termios::tcgetattr(&port).and_then(|mut settings| {
            termios::cfmakeraw(&mut settings);
            settings.control_flags = ControlFlags::CS8 | ControlFlags::CLOCAL | ControlFlags::CREAD;
            settings.input_flags = termios::InputFlags::empty();
            termios::cfsetspeed(&mut settings, rate)?;
            termios::tcsetattr(&port, termios::SetArg::TCSAFLUSH, &settings)
        });
        raw.map_err(cannot(format!("set up {} as a serial port", path.display())))?;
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
