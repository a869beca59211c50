//! An SoC's FPGA, or any other UIO device, with its memory in a mapped window or a u-dma-buf.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::time::Duration;

use gatecl_boards::{BoardSpec, Load, Place, Uio, UioMemory, card};
use nix::libc::EIO;

use super::mapped::{Attachment, Mapped, MappedShell};
use super::shell::POLL;
use super::window::Window;
use super::{
    cannot, describe, is_readable, locate, lock, open_file, page_bytes, read_number, read_text, unavailable,
    write_text,
};
use crate::{AddressRange, BoardInfo, DeviceAddress, Result};

/// The byte of a PCI device's configuration that masks its interrupt, and the bit.
const PCI_MASK: (u64, u8) = (5, 1 << 2);
/// u-dma-buf keeps caches in step by whole lines.
const CACHE_LINE: usize = 128;

pub(super) struct Device {
    file: File,
    /// `uio_pci_generic` leaves it to the program to unmask the interrupt there.
    pci_config: Option<File>,
    memory: Window,
    /// The u-dma-buf's folder in sysfs.
    cached: Option<PathBuf>,
}

fn fact(folder: &Path, region: u32, name: &str) -> Result<u64> {
    read_number(&folder.join(format!("maps/map{region}/{name}")))
}

fn window(file: &File, folder: &Path, Place { region, offset }: Place) -> Result<Window> {
    let (start, what) = (fact(folder, region, "offset")? + u64::from(offset), format!("map {region}"));
    Window::map(
        file.as_raw_fd(),
        u64::from(region) * page_bytes(),
        fact(folder, region, "size")?,
        start,
        &what,
    )
}

/// The map that gatecl's overlay adds, if that is the one that is loaded.
fn shell_of_overlay(folder: &Path) -> Option<Place> {
    let name = |region: u32| read_text(&folder.join(format!("maps/map{region}/name")));
    (0..5)
        .find(|&it| name(it).is_ok_and(|name| name == card::SHELL_MAP))
        .map(|region| Place { region, offset: 0 })
}

/// From sysfs alone.
pub(super) fn info(spec: BoardSpec, link: &Uio) -> Result<BoardInfo> {
    let (folder, page) = (locate::uio(link)?, page_bytes());
    let (address, size) = match &link.memory {
        &UioMemory::Window { region, address } => {
            let fact = |name| fact(&folder, region, name);
            let physical = fact("addr")? / page * page + fact("offset")?;
            (address.unwrap_or(physical), fact("size")?.saturating_sub(fact("offset")?))
        }
        UioMemory::UDmaBuf(name) => {
            let fact = |file| read_number(&locate::dma_buffer(name).0.join(file));
            (fact("phys_addr")?, fact("size")?)
        }
    };
    let range = AddressRange { start: DeviceAddress(address), size: spec.memory.bytes.min(size) };
    if u128::from(address) + u128::from(range.size) > 1 << spec.memory.address_bits.min(63) {
        return Err(unavailable(format!("its memory at {address:#x} lies beyond its `address_bits`")));
    }
    // Only the shell's own port is known to spare the memory behind a window.
    let configure_wipes_memory = matches!(link.memory, UioMemory::Window { .. })
        && matches!(link.load, Load::Command(_) | Load::FpgaManager(_));
    let memory_needs_design = link.shell.or(shell_of_overlay(&folder)).is_none();
    Ok(BoardInfo {
        enforces_ranges: false,
        configure_wipes_memory,
        memory_needs_design,
        ..describe(spec, range)
    })
}

pub(super) fn open(spec: BoardSpec, link: &Uio) -> Result<Mapped<Device>> {
    let folder = locate::uio(link)?;
    let file = lock(open_file(&Path::new("/dev").join(folder.file_name().unwrap_or_default()))?)?;
    let (memory, cached) = match &link.memory {
        &UioMemory::Window { region, .. } => (window(&file, &folder, Place { region, offset: 0 })?, None),
        UioMemory::UDmaBuf(name) => {
            let (folder, device) = locate::dma_buffer(name);
            let size = read_number(&folder.join("size"))?;
            (Window::map(open_file(&device)?.as_raw_fd(), 0, size, 0, name)?, Some(folder))
        }
    };
    let control = window(&file, &folder, link.control)?;
    let shell =
        link.shell.or(shell_of_overlay(&folder)).map(|place| window(&file, &folder, place)).transpose()?;
    let (board, is_in_bitstream) = (spec.name.clone(), link.shell.is_none());
    let shell = shell.map(|registers| MappedShell { registers, board, is_in_bitstream });
    let is_pci = locate::linked(&folder, "device/driver").as_deref() == Some("uio_pci_generic");
    let pci_config = is_pci.then(|| open_file(&folder.join("device/config"))).transpose()?;
    Mapped::new(info(spec, link)?, control, shell, Device { file, pci_config, memory, cached }, &link.load)
}

impl Device {
    fn unmask(&mut self) -> std::io::Result<()> {
        let Some(config) = &self.pci_config else { return self.file.write_all(&1u32.to_ne_bytes()) };
        let ((at, bit), mut byte) = (PCI_MASK, [0]);
        config.read_exact_at(&mut byte, at)?;
        config.write_all_at(&[byte[0] & !bit], at)
    }

    /// Hands a range's cache lines to the `cpu` or the `device`, in both directions.
    fn hand_to(&self, owner: &str, offset: usize, size: usize) -> Result<()> {
        let Some(folder) = self.cached.as_ref().filter(|_| size > 0) else { return Ok(()) };
        let start = offset / CACHE_LINE * CACHE_LINE;
        let size = (offset + size).next_multiple_of(CACHE_LINE).min(self.memory.size()) - start;
        let settings = [("offset", start), ("size", size), ("direction", 0), (&format!("for_{owner}"), 1)];
        settings.iter().try_for_each(|(name, value)| write_text(&folder.join(format!("sync_{name}")), value))
    }

    fn store(&self, offset: usize, size: usize, bytes: Option<&[u8]>) -> Result<()> {
        self.hand_to("cpu", offset, size)?;
        self.memory.write(offset, size, bytes);
        self.hand_to("device", offset, size)
    }
}

impl Attachment for Device {
    fn wait(&mut self, limit: Duration) -> Result<bool> {
        match self.unmask() {
            // That is how Linux says that the device has no interrupt.
            Err(error) if error.raw_os_error() == Some(EIO) => {
                std::thread::sleep(limit.min(POLL));
                return Ok(true);
            }
            unmasked => unmasked.map_err(cannot("enable the board's interrupt"))?,
        }
        let came = is_readable(self.file.as_fd(), limit)?;
        if came {
            self.file.read_exact(&mut [0; 4]).map_err(cannot("take the board's interrupt"))?;
        }
        Ok(came)
    }

    fn provide(&mut self, offset: usize, size: usize) -> Result<Option<NonNull<u8>>> {
        self.store(offset, size, None).map(|()| None)
    }

    fn read(&mut self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.hand_to("cpu", offset, bytes.len()).map(|()| self.memory.read(offset, bytes))
    }

    fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        self.store(offset, bytes.len(), Some(bytes))
    }
}
