//! A PCIe card, through Linux's VFIO.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use gatecl_boards::{BoardSpec, Load, Place, Vfio};
use vfio_bindings::bindings::vfio::VFIO_PCI_CONFIG_REGION_INDEX as CONFIG;
use vfio_ioctls::{VfioContainer, VfioDevice};
use vmm_sys_util::eventfd::{EFD_CLOEXEC, EFD_NONBLOCK, EventFd};

use super::dma::{Engine, STAGING_BYTES};
use super::mapped::{Attachment, Mapped, MappedShell};
use super::memory::{HostMemory, usable_range};
use super::shell::{PATIENCE, Shell, await_some};
use super::window::Window;
use super::{cannot, describe, from_zero, in_use, is_readable, locate, page_bytes, read_text, unavailable};
use crate::{AddressRange, BoardInfo, Grant, LaunchScope, Result};

const PCI_COMMAND: u64 = 4;
const MEMORY_AND_BUS_MASTER: u8 = 0b110;

/// The device closes first, which ends its DMA.
pub(super) struct Card {
    device: VfioDevice,
    interrupt: EventFd,
    /// The design's own memory, or else only what `engine` moves bytes through.
    memory: HostMemory,
    engine: Option<Engine>,
}

/// From sysfs alone. It fails if anything that shows from outside keeps the card from being opened.
pub(super) fn info(spec: BoardSpec, link: &Vfio) -> Result<BoardInfo> {
    let path = locate::card(link)?;
    if locate::linked(&path, "driver").as_deref() != Some("vfio-pci") {
        return Err(unavailable("the card is not bound to vfio-pci"));
    }
    if link.dma.is_some() {
        let (memory, configure_wipes_memory) =
            (from_zero(spec.memory.bytes), matches!(link.load, Load::Command(_)));
        return Ok(BoardInfo { enforces_ranges: false, configure_wipes_memory, ..describe(spec, memory) });
    }
    let page = page_bytes();
    if page > spec.memory.page_bytes.into() {
        return Err(unavailable(format!("its file needs `page_bytes = {page}` on this machine")));
    }
    addresses(&path, spec.memory.bytes, spec.memory.address_bits).map(|memory| describe(spec, memory))
}

fn addresses(card: &Path, size: u64, bits: u32) -> Result<AddressRange> {
    usable_range(&read_text(&card.join("iommu_group/reserved_regions"))?, size, bits)
}

pub(super) fn open(spec: BoardSpec, link: &Vfio) -> Result<Mapped<Card>> {
    let (path, board, info) = (locate::card(link)?, spec.name.clone(), info(spec, link)?);
    // The kernel lets a group be open once.
    let group = format!("/dev/vfio/{}", locate::linked(&path, "iommu_group").unwrap_or_default());
    match std::fs::File::open(&group).map(drop) {
        Err(error) if error.kind() == std::io::ErrorKind::ResourceBusy => return Err(in_use()),
        opened => opened.map_err(cannot(format!("open {group}")))?,
    }
    let container = Arc::new(VfioContainer::new(None).map_err(cannot("open VFIO"))?);
    let device = VfioDevice::new(&path, container.clone(), false).map_err(cannot("take the card"))?;
    device.reset();
    let interrupt = EventFd::new(EFD_NONBLOCK | EFD_CLOEXEC).map_err(cannot("make an eventfd"))?;
    let range = link.dma.map_or(Ok(info.memory), |_| addresses(&path, STAGING_BYTES as u64, 32))?;
    let mut card = Card { device, interrupt, memory: HostMemory::new(container, range)?, engine: None };
    card.enable()?;
    let (control, registers) = (card.window(link.control)?, card.window(link.shell)?);
    let shell = MappedShell { registers, board: board.clone(), is_in_bitstream: link.dma.is_some() };
    if let Some(place) = link.dma {
        shell.check_identity()?;
        card.memory.map(Grant { range, writable: true })?;
        card.engine = Some(Engine::new(card.window(place)?, &card.memory, board)?);
    }
    Mapped::new(info, control, Some(shell), card, &link.load)
}

impl Card {
    fn window(&self, Place { region, offset }: Place) -> Result<Window> {
        let (at, size) = (self.device.get_region_offset(region), self.device.get_region_size(region));
        Window::map(self.device.as_raw_fd(), at, size, offset.into(), &format!("BAR {region}"))
    }

    /// These accesses swallow their errors, so the result is read back.
    fn enable(&mut self) -> Result<()> {
        // A card that has just been loaded needs a moment for its link, and reads as all ones until then.
        let is_enabled = || {
            let mut command = [0];
            self.device.region_read(CONFIG, &mut command, PCI_COMMAND);
            if command[0] != u8::MAX {
                self.device.region_write(CONFIG, &[command[0] | MEMORY_AND_BUS_MASTER], PCI_COMMAND);
                self.device.region_read(CONFIG, &mut command, PCI_COMMAND);
            }
            Ok((command[0] != u8::MAX).then_some(command[0] & MEMORY_AND_BUS_MASTER == MEMORY_AND_BUS_MASTER))
        };
        match await_some(PATIENCE, is_enabled)? {
            None => return Err(unavailable("the card does not answer")),
            Some(false) => return Err(unavailable("the card cannot become a bus master")),
            Some(true) => {}
        }
        self.device.enable_msi(vec![&self.interrupt]).map_err(cannot("enable the card's MSI"))
    }
}

impl Attachment for Card {
    fn wait(&mut self, limit: Duration) -> Result<bool> {
        // SAFETY: the eventfd is open for as long as `self` is borrowed.
        let file = unsafe { BorrowedFd::borrow_raw(self.interrupt.as_raw_fd()) };
        Ok(is_readable(file, limit)? && self.interrupt.read().is_ok())
    }

    fn provide(&mut self, offset: usize, size: usize) -> Result<Option<NonNull<u8>>> {
        if let Some(engine) = &self.engine {
            return engine.write(offset, size, None).map(|()| None);
        }
        self.memory.clear(offset, size).map(|()| Some(self.memory.pointer(offset)))
    }

    fn reclaim(&mut self, offset: usize, size: usize) {
        if self.engine.is_none() {
            _ = self.memory.clear(offset, size);
        }
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        if let Some(engine) = &self.engine {
            return engine.read(offset, bytes);
        }
        // SAFETY: the caller has checked the range, and a copy may overlap.
        unsafe { self.memory.pointer(offset).as_ptr().copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        if let Some(engine) = &self.engine {
            return engine.write(offset, bytes.len(), Some(bytes));
        }
        // SAFETY: as in `read`.
        unsafe { self.memory.pointer(offset).as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn grant(&mut self, launch: &LaunchScope) -> Result<()> {
        if self.engine.is_some() { Ok(()) } else { self.memory.grant(launch) }
    }

    fn revoke(&mut self, launch: &LaunchScope) -> Result<()> {
        if self.engine.is_some() { Ok(()) } else { self.memory.revoke(launch) }
    }

    fn reattach(&mut self) -> Result<()> {
        self.device.disable_msi().map_err(cannot("disable the card's MSI"))?;
        self.enable()?;
        self.engine.iter().try_for_each(Engine::start)
    }
}
