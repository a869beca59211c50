//! A PCIe card, through Linux's VFIO.

use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Duration;

use gatecl_boards::{BoardSpec, Place, Vfio};

use vfio_bindings::bindings::vfio::VFIO_PCI_CONFIG_REGION_INDEX as CONFIG;
use vfio_ioctls::{VfioContainer, VfioDevice};
use vmm_sys_util::eventfd::{EFD_CLOEXEC, EFD_NONBLOCK, EventFd};

use super::mapped::{Attachment, Mapped};
use super::memory::HostMemory;
use super::window::Window;
use super::{cannot, describe, from_zero, in_use, is_readable, locate, page_bytes, unavailable};
use crate::{LaunchScope, Result};

const PCI_COMMAND: u64 = 4;
const MEMORY_AND_BUS_MASTER: u8 = 0b110;

/// The device closes first, which ends its DMA.
pub(super) struct Card {
    device: VfioDevice,
    interrupt: EventFd,
    memory: HostMemory,
}

/// The card's folder in sysfs, if nothing that shows from outside keeps it from being opened.
pub(super) fn usable_card(spec: &BoardSpec, link: &Vfio) -> Result<std::path::PathBuf> {
    let path = locate::card(link)?;
    if locate::linked(&path, "driver").as_deref() != Some("vfio-pci") {
        return Err(unavailable("the card is not bound to vfio-pci"));
    }
    let page = page_bytes();
    if page > spec.memory.page_bytes.into() {
        return Err(unavailable(format!("its file needs `page_bytes = {page}` on this machine")));
    }
    Ok(path)
}

pub(super) fn open(spec: BoardSpec, link: &Vfio) -> Result<Mapped<Card>> {
    let path = usable_card(&spec, link)?;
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
    let mut card = Card { device, interrupt, memory: HostMemory::new(container, spec.memory.bytes)? };
    card.enable()?;
    let (control, shell) = (card.window(link.control)?, card.window(link.shell)?);
    let memory = from_zero(spec.memory.bytes);
    Mapped::new(describe(spec, memory), control, Some(shell), card, &link.load)
}

impl Card {
    fn window(&self, Place { region, offset }: Place) -> Result<Window> {
        let (at, size) = (self.device.get_region_offset(region), self.device.get_region_size(region));
        Window::map(self.device.as_raw_fd(), at, size, offset.into(), &format!("BAR {region}"))
    }

    /// These accesses swallow their errors, so the result is read back.
    fn enable(&mut self) -> Result<()> {
        let mut command = [0];
        self.device.region_read(CONFIG, &mut command, PCI_COMMAND);
        self.device.region_write(CONFIG, &[command[0] | MEMORY_AND_BUS_MASTER], PCI_COMMAND);
        self.device.region_read(CONFIG, &mut command, PCI_COMMAND);
        if command[0] & MEMORY_AND_BUS_MASTER != MEMORY_AND_BUS_MASTER {
            return Err(unavailable("the card cannot become a bus master"));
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
        self.memory.clear(offset, size).map(|()| Some(self.memory.pointer(offset)))
    }

    fn reclaim(&mut self, offset: usize, size: usize) {
        _ = self.memory.clear(offset, size);
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller has checked the range, and a copy may overlap.
        unsafe { self.memory.pointer(offset).as_ptr().copy_to(bytes.as_mut_ptr(), bytes.len()) };
        Ok(())
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: as in `read`.
        unsafe { self.memory.pointer(offset).as_ptr().copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn grant(&mut self, launch: &LaunchScope) -> Result<()> {
        self.memory.grant(launch)
    }

    fn revoke(&mut self, launch: &LaunchScope) -> Result<()> {
        self.memory.revoke(launch)
    }

    fn reattach(&mut self) -> Result<()> {
        self.device.disable_msi().map_err(cannot("disable the card's MSI"))?;
        self.enable()
    }
}
