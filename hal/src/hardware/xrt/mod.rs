//! A card behind AMD's runtime, which loads xclbins, lends each compute unit's registers and chooses buffers' addresses.

mod library;

use std::ptr::NonNull;
use std::sync::Arc;
use std::time::{Duration, Instant};

use gatecl_bitstreams::control::CONTROL;
use gatecl_bitstreams::{Binary, Section, Xclbin};
use gatecl_boards::{BoardSpec, Xrt, card};
use parking_lot::Mutex;

use self::library::{Card, Which};
use super::shell::{POLL, Shell, await_some};
use super::{describe, from_zero, locate, unavailable};
use crate::{AddressRange, Board, BoardInfo, DeviceAddress, ErrorKind, LaunchScope, Result, Wake};

/// A bit of `CONTROL`.
const IDLE: u32 = 1 << 2;

pub(super) struct XrtBoard {
    info: BoardInfo,
    card: Arc<Mutex<Card>>,
    /// Where each compute unit's registers start among the driver's, in rising order.
    bases: Vec<u32>,
    /// By XRT's index.
    memories: Vec<Option<AddressRange>>,
    has_shell: bool,
    /// What the card knows its xclbin by, once this has loaded one.
    uuid: Option<[u8; 16]>,
    opened: Instant,
}

pub(super) fn info(spec: BoardSpec, link: &Xrt) -> Result<BoardInfo> {
    if link.index.is_none() {
        let card = locate::pci(link.vendor, link.device, &link.slot)?;
        if locate::linked(&card, "driver").as_deref() != Some("xocl") {
            return Err(unavailable("the card is not bound to XRT's driver, xocl"));
        }
    }
    library::check_installed()?;
    let memory = from_zero(spec.memory.bytes);
    Ok(BoardInfo {
        takes: Section::Xclbin,
        enforces_ranges: false,
        configure_wipes_memory: true,
        memory_needs_design: true,
        ..describe(spec, memory)
    })
}

pub(super) fn open(spec: BoardSpec, link: &Xrt) -> Result<XrtBoard> {
    let info = info(spec, link)?;
    let card = match link.index {
        Some(index) => Card::open(Which::Index(index))?,
        None => {
            let folder = locate::pci(link.vendor, link.device, &link.slot)?;
            Card::open(Which::Slot(&folder.file_name().unwrap_or_default().to_string_lossy()))?
        }
    };
    let (bases, memories, has_shell, uuid) = Default::default();
    Ok(XrtBoard { info, card, bases, memories, has_shell, uuid, opened: Instant::now() })
}

impl XrtBoard {
    /// The compute unit that has a register, and its offset there.
    fn unit(&self, offset: u32) -> (usize, u32) {
        let unit = self.bases.partition_point(|&base| base <= offset).saturating_sub(1);
        (unit, offset - self.bases.get(unit).unwrap_or(&0))
    }

    /// XRT leaves an xclbin as it is if the card has one of that identity. So one that must start anew gets another.
    fn load(&mut self, xclbin: &Xclbin, units: &[String], anew: bool) -> Result<()> {
        let mut uuid = xclbin.uuid;
        uuid[0] ^= u8::from(anew);
        self.uuid = Some(uuid);
        self.card.lock().load(&xclbin.with_uuid(uuid), &uuid, units)
    }

    fn is_running(&self) -> Result<bool> {
        let states = (0..self.bases.len()).map(|unit| self.card.lock().read_register(unit, CONTROL));
        Ok(states.collect::<Result<Vec<_>>>()?.iter().any(|it| it & IDLE == 0))
    }
}

impl Shell for XrtBoard {
    fn board(&self) -> &str {
        &self.info.spec.name
    }

    fn get(&self, offset: u32) -> Result<u32> {
        self.card.lock().read_register(0, card::SHELL_IN_TOP + offset)
    }

    fn set(&self, offset: u32, value: u32) -> Result<()> {
        self.card.lock().write_register(0, card::SHELL_IN_TOP + offset, value)
    }
}

impl Board for XrtBoard {
    fn info(&self) -> &BoardInfo {
        &self.info
    }

    fn configure(&mut self, binary: &Arc<Binary>) -> Result<()> {
        let invalid = |cause| ErrorKind::InvalidBinary.caused_by(cause);
        let xclbin = Xclbin::parse(binary.section(Section::Xclbin).unwrap_or_default()).map_err(invalid)?;
        let mut instances: Vec<_> = xclbin.instances().collect();
        instances.sort_by_key(|it| it.address);
        let units: Vec<_> = instances.iter().map(|it| format!("{}:{{{}}}", it.kernel, it.name)).collect();
        self.bases = instances.iter().map(|it| (it.address - instances[0].address) as u32).collect();
        self.memories = xclbin.memories.iter().map(|it| it.map(Into::into)).collect();
        self.has_shell = binary.manifest().hardware.as_ref().is_some_and(|it| it.shell);
        let is_there = self.uuid == Some(xclbin.uuid);
        self.load(&xclbin, &units, is_there)?;
        if self.has_shell {
            return self.check_identity().and_then(|()| Shell::reset(self));
        }
        // A program that was killed leaves its kernel running.
        if !is_there && self.is_running()? { self.load(&xclbin, &units, true) } else { Ok(()) }
    }

    fn reset(&mut self) -> Result<()> {
        if self.has_shell {
            Shell::reset(self)
        } else {
            Err(unavailable("only loading resets such an xclbin"))
        }
    }

    fn read_register(&mut self, offset: u32) -> Result<u32> {
        let (unit, offset) = self.unit(offset);
        self.card.lock().read_register(unit, offset)
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<()> {
        let (unit, offset) = self.unit(offset);
        self.card.lock().write_register(unit, offset, value)
    }

    fn provide(&mut self, _range: AddressRange) -> Result<Option<NonNull<u8>>> {
        Err(ErrorKind::InvalidWork.because("XRT chooses the addresses of buffers"))
    }

    fn find_room(&mut self, within: AddressRange, size: u64) -> Option<Result<DeviceAddress>> {
        let used = (0..).zip(&self.memories).filter_map(|(index, memory)| Some((index, (*memory)?)));
        let mut suitable: Vec<_> = used.filter(|(_, it)| within.holds(it) && it.size >= size).collect();
        suitable.sort_by_key(|(_, it)| (it.start, it.size));
        let mut found = suitable.iter().filter_map(|it| self.card.lock().allocate(it.0, size).transpose());
        Some(found.next().unwrap_or_else(|| Err(ErrorKind::OutOfMemory.because("XRT has no room there"))))
    }

    fn reclaim(&mut self, range: AddressRange) {
        self.card.lock().free(range.start);
    }

    fn read_memory(&mut self, address: DeviceAddress, bytes: &mut [u8]) -> Result<()> {
        self.card.lock().read(address, bytes)
    }

    fn write_memory(&mut self, address: DeviceAddress, bytes: &[u8]) -> Result<()> {
        self.card.lock().write(address, bytes)
    }

    fn begin_launch(&mut self, _launch: &LaunchScope) -> Result<()> {
        Ok(())
    }

    fn end_launch(&mut self, _launch: &LaunchScope) -> Result<()> {
        Ok(())
    }

    /// XRT's C interface lends no interrupt.
    fn wait_interrupt(&mut self, budget: Duration) -> Result<Wake> {
        if !self.has_shell {
            std::thread::sleep(budget.min(POLL));
            return Ok(Wake::Interrupt);
        }
        Ok(await_some(budget, || self.pending())?.unwrap_or(Wake::BudgetSpent))
    }

    fn now(&self) -> u64 {
        self.opened.elapsed().as_nanos() as u64
    }
}
