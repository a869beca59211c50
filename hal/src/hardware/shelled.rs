//! A board behind a serial port or Ethernet, whose every design comes inside a shell.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gatecl_bitstreams::Binary;
use gatecl_boards::frames::{self, BLOCK_BYTES, Operation};
use gatecl_boards::{BoardSpec, Link, Load};

use super::connection::Connection;
use super::session::{Reply, Request, Session};
use super::{describe, from_zero, loading, offset_in, unavailable};
use crate::{AddressRange, Board, BoardInfo, DeviceAddress, ErrorKind, LaunchScope, Result, Wake};

/// How long a shell that is known to be there may stay silent, and one that may not be.
const PATIENCE: Duration = Duration::from_secs(10);
const GREETING: Duration = Duration::from_millis(500);
/// Gigabit Ethernet takes several seconds to come up.
const PATIENCE_AFTER_LOAD: Duration = Duration::from_secs(30);
const RESET_CYCLES: u32 = 16;
/// One request's worth, which takes about as long as a reply is waited for.
const MOST_ZEROED_WORDS: usize = 1 << 15;
/// All the memory that a shell of version 1 has on a board with DRAM.
const VERSION_1_BYTES: usize = 256 << 10;

pub(super) struct ShelledBoard {
    info: BoardInfo,
    load: Load,
    connection: Connection,
    /// `None` while the FPGA has no shell.
    session: Option<Session>,
    /// The bytes of memory that the shell has. `stand_in` holds the buffers beyond them.
    reach: usize,
    stand_in: Vec<u8>,
    launches: Vec<LaunchScope>,
    /// For each block of memory, what the shell lets the design do.
    rights: Vec<u8>,
    opened: Instant,
}

pub(super) fn info(spec: BoardSpec, link: &Link) -> BoardInfo {
    let memory = from_zero(spec.memory.bytes);
    BoardInfo { configure_wipes_memory: link.load() != Some(&Load::Preloaded), ..describe(spec, memory) }
}

pub(super) fn open(spec: BoardSpec, link: &Link) -> Result<ShelledBoard> {
    let (connection, load) = (Connection::claim(link)?, link.load().expect("such a link has one").clone());
    let session = connection.greet(if load == Load::Preloaded { PATIENCE } else { GREETING })?;
    if session.is_none() && load == Load::Preloaded {
        return Err(unavailable(connection.silence()));
    }
    let mut board = ShelledBoard {
        stand_in: vec![0; spec.memory.bytes as usize],
        info: info(spec, link),
        load,
        connection,
        session: None,
        reach: 0,
        launches: Vec::new(),
        rights: Vec::new(),
        opened: Instant::now(),
    };
    session.map_or(Ok(()), |it| board.start_afresh(it)).map(|()| board)
}

impl ShelledBoard {
    fn send(&mut self, requests: &[Request]) -> Result<Vec<Reply>> {
        let Some(session) = &mut self.session else {
            return if requests.is_empty() {
                Ok(Vec::new())
            } else {
                Err(ErrorKind::InvalidWork.because("no design is loaded"))
            };
        };
        let silence =
            || format!("the board `{}` is lost: it has not answered for {PATIENCE:?}", self.info.spec.name);
        session.exchange(requests, PATIENCE)?.ok_or_else(|| unavailable(silence()))
    }

    fn ask(&mut self, operation: Operation, address: u32, value: u32) -> Result<Reply> {
        Ok(self.send(&[Request::new(operation, address, value)])?.remove(0))
    }

    /// Stops what an earlier process left running, and takes back what it was granted.
    fn start_afresh(&mut self, session: Session) -> Result<()> {
        let (spec, is_first_version) = (&self.info.spec, session.version == 1);
        let bytes = spec.memory.bytes as usize;
        let reach = if is_first_version && spec.litex.is_some() { bytes.min(VERSION_1_BYTES) } else { bytes };
        let block_bytes = if is_first_version { BLOCK_BYTES } else { spec.block_bytes() };
        (self.session, self.rights) = (Some(session), vec![0; reach / block_bytes as usize]);
        let started = self.wait_for_memory().and_then(|()| self.reset());
        let started = started.and_then(|()| self.ask(Operation::Grant, 0, self.rights.len() as u32));
        started.map(|_| self.reach = reach).inspect_err(|_| self.session = None)
    }

    fn wait_for_memory(&mut self) -> Result<()> {
        let began = Instant::now();
        loop {
            let status = self.ask(Operation::Status, 0, 0)?.status;
            if status & frames::MEMORY_FAILED != 0 || began.elapsed() > PATIENCE_AFTER_LOAD {
                return Err(unavailable(
                    "its DRAM does not start: check the board's revision, and the `options` in its file",
                ));
            } else if status & frames::MEMORY_STARTING == 0 {
                return Ok(());
            }
        }
    }

    fn register(&mut self, operation: Operation, offset: u32, value: u32) -> Result<u32> {
        let reply = self.ask(operation, offset, value)?;
        if reply.status & frames::REFUSED != 0 {
            return Err(ErrorKind::Fault
                .because(format!("the design does not take an access to register {offset:#x}")));
        }
        Ok(reply.value)
    }

    /// Sends the rights that have changed.
    fn grant(&mut self) -> Result<()> {
        let (mut wanted, block) =
            (vec![0; self.rights.len()], (self.reach / self.rights.len().max(1)).max(1) as u64);
        for grant in self.launches.iter().flat_map(|launch| &launch.grants) {
            let (first, end) = (grant.range.start.0 / block, grant.range.end().0.div_ceil(block));
            let rights = frames::MAY_READ | if grant.writable { frames::MAY_WRITE } else { 0 };
            wanted.iter_mut().take(end as usize).skip(first as usize).for_each(|block| *block |= rights);
        }
        let blocks: Vec<_> = (0..)
            .zip(&wanted)
            .zip(&self.rights)
            .filter(|((_, new), old)| new != old)
            .map(|it| it.0)
            .collect();
        let runs = blocks.chunk_by(|a, b| (a.0 + 1, a.1) == *b);
        let requests = runs.map(|run| Request {
            flags: *run[0].1,
            ..Request::new(Operation::Grant, run[0].0, run.len() as u32)
        });
        self.send(&requests.collect::<Vec<_>>()).map(|_| self.rights = wanted)
    }

    /// The offset of a range, and how much of it the shell holds.
    fn divide(&self, address: DeviceAddress, size: usize) -> Result<(usize, usize)> {
        let offset = offset_in(self.info.memory, address, size as u64)?;
        Ok((offset, self.reach.saturating_sub(offset).min(size)))
    }

    fn most_data_words(&self) -> usize {
        self.session.as_ref().map_or(1, Session::most_data_words)
    }

    /// The whole words that cover a range.
    fn read_words(&mut self, offset: usize, size: usize) -> Result<Vec<u8>> {
        let words = offset / 4..if size == 0 { 0 } else { (offset + size).div_ceil(4) };
        let requests = in_pieces(Operation::ReadMemory, words.clone(), self.most_data_words());
        let bytes = self.send(&requests)?.iter().map(|it| &it.data[..]).collect::<Vec<_>>().concat();
        if bytes.len() != words.len() * 4 {
            return Err(unavailable(format!(
                "the board sent {} bytes for {} words",
                bytes.len(),
                words.len()
            )));
        }
        Ok(bytes)
    }

    fn write_bytes(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        // The link carries whole words, so the ends keep what is beside them.
        let end = offset + bytes.len();
        let (before, after) =
            (self.read_words(offset / 4 * 4, offset % 4)?, self.read_words(end / 4 * 4, end % 4)?);
        let words = [&before[..offset % 4], bytes, &after[end % 4..]].concat();
        let most = self.most_data_words();
        let pieces = in_pieces(Operation::WriteMemory, offset / 4..end.div_ceil(4), most)
            .into_iter()
            .zip(words.chunks(most * 4));
        let requests = pieces.map(|(request, data)| match data.iter().all(|&byte| byte == 0) {
            true => Request { operation: Operation::ZeroMemory, ..request },
            false => Request { data, ..request },
        });
        self.send(&requests.collect::<Vec<_>>()).map(drop)
    }
}

fn in_pieces(operation: Operation, words: std::ops::Range<usize>, most: usize) -> Vec<Request<'static>> {
    let piece = |first: usize| Request::new(operation, first as u32, (words.end - first).min(most) as u32);
    words.clone().step_by(most).map(piece).collect()
}

impl Board for ShelledBoard {
    fn info(&self) -> &BoardInfo {
        &self.info
    }

    fn configure(&mut self, binary: &Arc<Binary>) -> Result<()> {
        if self.load == Load::Preloaded {
            return self.reset();
        }
        let epoch = self.session.take().map_or(0, |it| it.epoch());
        (self.reach, self.stand_in) = (0, vec![0; self.stand_in.len()]);
        self.rights.clear();
        loading::load(&self.load, binary)?;
        self.start_afresh(self.connection.greet_after_load(epoch, PATIENCE_AFTER_LOAD)?)
    }

    fn starts_configured(&mut self) -> bool {
        self.session.is_some()
    }

    fn reset(&mut self) -> Result<()> {
        if self.session.is_none() {
            return Ok(());
        }
        self.ask(Operation::Reset, 0, RESET_CYCLES).map(drop)
    }

    fn read_register(&mut self, offset: u32) -> Result<u32> {
        self.register(Operation::ReadRegister, offset, 0)
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        self.register(Operation::WriteRegister, offset, value).map(drop)
    }

    fn provide(&mut self, range: AddressRange) -> Result<Option<NonNull<u8>>> {
        let (offset, held) = self.divide(range.start, range.size as usize)?;
        self.stand_in[offset..][held..range.size as usize].fill(0);
        self.send(&in_pieces(Operation::ZeroMemory, offset / 4..(offset + held) / 4, MOST_ZEROED_WORDS))
            .map(|_| None)
    }

    fn reclaim(&mut self, _: AddressRange) {}

    fn read_memory(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<()> {
        let (offset, held) = self.divide(address, bytes.len())?;
        let (on_board, beyond) = bytes.split_at_mut(held);
        beyond.copy_from_slice(&self.stand_in[offset + held..][..beyond.len()]);
        if held > 0 {
            on_board.copy_from_slice(&self.read_words(offset, held)?[offset % 4..][..held]);
        }
        Ok(())
    }

    fn write_memory(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<()> {
        let (offset, held) = self.divide(address, bytes.len())?;
        self.stand_in[offset..][held..bytes.len()].copy_from_slice(&bytes[held..]);
        if held > 0 { self.write_bytes(offset, &bytes[..held]) } else { Ok(()) }
    }

    fn begin_launch(&mut self, launch: &LaunchScope) -> Result<()> {
        if self.session.is_some() && launch.grants.iter().any(|it| it.range.end().0 > self.reach as u64) {
            return Err(ErrorKind::OutOfMemory.because(format!(
                "the shell in this binary has only the first {} bytes of the board's memory: build it again",
                self.reach
            )));
        }
        self.launches.push(launch.clone());
        self.grant()
    }

    fn end_launch(&mut self, launch: &LaunchScope) -> Result<()> {
        self.launches.retain(|other| other.kernel != launch.kernel);
        self.grant()
    }

    fn wait_interrupt(&mut self, budget: Duration) -> Result<Wake> {
        let began = Instant::now();
        loop {
            let Reply { status, stray, .. } = self.ask(Operation::Status, 0, 0)?;
            if status & frames::STRAY != 0 {
                return Ok(Wake::Stray {
                    address: DeviceAddress(stray.into()),
                    write: status & frames::STRAY_WRITE != 0,
                });
            } else if status & frames::INTERRUPT != 0 {
                return Ok(Wake::Interrupt);
            } else if began.elapsed() >= budget {
                return Ok(Wake::BudgetSpent);
            }
        }
    }

    fn now(&self) -> u64 {
        self.opened.elapsed().as_nanos() as u64
    }
}
