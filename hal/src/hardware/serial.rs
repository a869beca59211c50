//! A board behind a serial port, whose every design comes inside the serial shell.

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gatecl_bitstreams::Binary;
use gatecl_boards::frames::{self, BLOCK_BYTES, MAX_DATA_WORDS, Operation};
use gatecl_boards::{BoardSpec, Load, Serial};

use super::serial_link::{Reply, Request, SerialLink};
use super::{describe, from_zero, loading, locate, offset_in, unavailable};
use crate::{AddressRange, Board, BoardInfo, DeviceAddress, ErrorKind, LaunchScope, Result, Wake};

/// How long a shell that is known to be there may stay silent, and one that may not be.
const PATIENCE: Duration = Duration::from_secs(10);
const GREETING: Duration = Duration::from_millis(500);
const RESET_CYCLES: u32 = 16;
const CHUNK: usize = MAX_DATA_WORDS * 4;

pub(super) struct SerialBoard {
    info: BoardInfo,
    link: SerialLink,
    load: Load,
    /// Holds the buffers while the FPGA has no shell, and so no memory.
    stand_in: Option<Vec<u8>>,
    launches: Vec<LaunchScope>,
    /// For each block of memory, what the shell lets the design do.
    rights: Vec<u8>,
    opened: Instant,
}

pub(super) fn open(spec: BoardSpec, serial: &Serial) -> Result<SerialBoard> {
    let mut link = SerialLink::open(&locate::port(serial)?, serial.baud)?;
    let patience = if serial.load == Load::Preloaded { PATIENCE } else { GREETING };
    let answers = link.exchange(&Request::new(Operation::Status, 0, 0), patience)?.is_some();
    let (bytes, load) = (spec.memory.bytes, serial.load.clone());
    if !answers && load == Load::Preloaded {
        return Err(unavailable("no design answers on its serial port"));
    }
    let mut board = SerialBoard {
        info: BoardInfo {
            configure_wipes_memory: load != Load::Preloaded,
            ..describe(spec, from_zero(bytes))
        },
        link,
        load,
        stand_in: (!answers).then(|| vec![0; bytes as usize]),
        launches: Vec::new(),
        rights: vec![0; (bytes / BLOCK_BYTES) as usize],
        opened: Instant::now(),
    };
    if answers {
        board.start_afresh()?;
    }
    Ok(board)
}

impl SerialBoard {
    fn send(&mut self, request: Request) -> Result<Reply> {
        if self.stand_in.is_some() {
            return Err(ErrorKind::InvalidWork.because("no design is loaded"));
        }
        let silence =
            format!("the board `{}` is lost: it has not answered for {PATIENCE:?}", self.info.spec.name);
        self.link.exchange(&request, PATIENCE)?.ok_or_else(|| unavailable(silence))
    }

    fn ask(&mut self, operation: Operation, address: u32, value: u32) -> Result<Reply> {
        self.send(Request::new(operation, address, value))
    }

    /// Stops what an earlier process left running, and takes back what it was granted.
    fn start_afresh(&mut self) -> Result<()> {
        self.reset()?;
        self.rights.fill(0);
        self.ask(Operation::Grant, 0, self.rights.len() as u32).map(drop)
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
        let mut wanted = vec![0; self.rights.len()];
        for grant in self.launches.iter().flat_map(|launch| &launch.grants) {
            let (first, end) = (grant.range.start.0 / BLOCK_BYTES, grant.range.end().0.div_ceil(BLOCK_BYTES));
            let rights = frames::MAY_READ | if grant.writable { frames::MAY_WRITE } else { 0 };
            wanted.iter_mut().take(end as usize).skip(first as usize).for_each(|block| *block |= rights);
        }
        let mut first = 0;
        for run in wanted.chunk_by(u8::eq) {
            let blocks = first..first + run.len();
            if self.rights[blocks.clone()] != *run {
                self.send(Request {
                    rights: run[0],
                    ..Request::new(Operation::Grant, first as u32, run.len() as u32)
                })?;
                self.rights[blocks].copy_from_slice(run);
            }
            first += run.len();
        }
        Ok(())
    }

    /// The whole words that cover a range.
    fn read_words(&mut self, offset: usize, size: usize) -> Result<Vec<u8>> {
        let (words, mut bytes) = (offset / 4..(offset + size).div_ceil(4), Vec::new());
        for first in words.clone().step_by(MAX_DATA_WORDS) {
            let count = (words.end - first).min(MAX_DATA_WORDS);
            let data = self.ask(Operation::ReadMemory, first as u32, count as u32)?.data;
            if data.len() != count * 4 {
                return Err(unavailable(format!("the board sent {} bytes for {count} words", data.len())));
            }
            bytes.extend(data);
        }
        Ok(bytes)
    }
}

impl Board for SerialBoard {
    fn info(&self) -> &BoardInfo {
        &self.info
    }

    fn configure(&mut self, binary: &Arc<Binary>) -> Result<()> {
        self.stand_in = None;
        let loaded = loading::load(&self.load, binary).and_then(|()| self.start_afresh());
        if loaded.is_err() && self.info.configure_wipes_memory {
            self.stand_in = Some(vec![0; self.info.memory.size as usize]);
        }
        loaded
    }

    fn starts_configured(&self) -> bool {
        self.stand_in.is_none()
    }

    fn reset(&mut self) -> Result<()> {
        if self.stand_in.is_some() {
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
        let offset = offset_in(self.info.memory, range.start, range.size)?;
        match &mut self.stand_in {
            Some(memory) => memory[offset..][..range.size as usize].fill(0),
            None => _ = self.ask(Operation::ZeroMemory, offset as u32 / 4, range.size as u32 / 4)?,
        }
        Ok(None)
    }

    fn reclaim(&mut self, _: AddressRange) {}

    fn read_memory(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<()> {
        let (offset, size) = (offset_in(self.info.memory, address, bytes.len() as u64)?, bytes.len());
        match &self.stand_in {
            Some(memory) => bytes.copy_from_slice(&memory[offset..][..size]),
            None => bytes.copy_from_slice(&self.read_words(offset, size)?[offset % 4..][..size]),
        }
        Ok(())
    }

    fn write_memory(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<()> {
        let offset = offset_in(self.info.memory, address, bytes.len() as u64)?;
        let end = offset + bytes.len();
        if let Some(memory) = &mut self.stand_in {
            memory[offset..end].copy_from_slice(bytes);
            return Ok(());
        }
        // The link carries whole words, so the ends keep what is beside them.
        let (before, after) =
            (self.read_words(offset / 4 * 4, offset % 4)?, self.read_words(end / 4 * 4, end % 4)?);
        let words = [&before[..offset % 4], bytes, &after[end % 4..]].concat();
        for (first, data) in (offset as u32 / 4..).step_by(MAX_DATA_WORDS).zip(words.chunks(CHUNK)) {
            let count = data.len() as u32 / 4;
            if data.iter().all(|&byte| byte == 0) {
                self.ask(Operation::ZeroMemory, first, count)?;
            } else {
                self.send(Request { data, ..Request::new(Operation::WriteMemory, first, count) })?;
            }
        }
        Ok(())
    }

    fn begin_launch(&mut self, launch: &LaunchScope) -> Result<()> {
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
