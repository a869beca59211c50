//! An SoC's FPGA, or any other UIO device, with its memory in a mapped window or a u-dma-buf.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::time::Duration;

use gatecl_boards::{BoardSpec, Load, Place, Uio, UioMemory};

use super::mapped::{Attachment, Mapped};
use super::window::Window;
use super::{
    cannot, describe, is_readable, locate, lock, open_file, page_bytes, read_number, unavailable, write_text,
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

/// Gives the window's physical address too.
fn window(file: &File, folder: &Path, Place { region, offset }: Place) -> Result<(Window, u64)> {
    let fact = |name| read_number(&folder.join(format!("maps/map{region}/{name}")));
    let page = page_bytes();
    let (start, what) = (fact("offset")? + u64::from(offset), format!("map {region}"));
    let window = Window::map(file.as_raw_fd(), u64::from(region) * page, fact("size")?, start, &what)?;
    Ok((window, fact("addr")? / page * page + start))
}

pub(super) fn open(spec: BoardSpec, link: &Uio) -> Result<Mapped<Device>> {
    let folder = locate::uio(link)?;
    let file = lock(open_file(&Path::new("/dev").join(folder.file_name().unwrap_or_default()))?)?;
    let (memory, address, cached) = match &link.memory {
        &UioMemory::Window { region, address } => {
            let (memory, physical) = window(&file, &folder, Place { region, offset: 0 })?;
            (memory, address.unwrap_or(physical), None)
        }
        UioMemory::UDmaBuf(name) => {
            let (folder, device) = locate::dma_buffer(name);
            let memory =
                Window::map(open_file(&device)?.as_raw_fd(), 0, read_number(&folder.join("size"))?, 0, name)?;
            (memory, read_number(&folder.join("phys_addr"))?, Some(folder))
        }
    };
    let range =
        AddressRange { start: DeviceAddress(address), size: spec.memory.bytes.min(memory.size() as u64) };
    if u128::from(address) + u128::from(range.size) > 1 << spec.memory.address_bits.min(63) {
        return Err(unavailable(format!("its memory at {address:#x} lies beyond its `address_bits`")));
    }
    let control = window(&file, &folder, link.control)?.0;
    let shell = link.shell.map(|place| window(&file, &folder, place)).transpose()?.map(|it| it.0);
    let is_pci = locate::linked(&folder, "device/driver").as_deref() == Some("uio_pci_generic");
    let pci_config = is_pci.then(|| open_file(&folder.join("device/config"))).transpose()?;
    // Only the shell's own port is known to spare the memory behind a window.
    let configure_wipes_memory =
        cached.is_none() && matches!(link.load, Load::Command(_) | Load::FpgaManager(_));
    let info = BoardInfo { enforces_ranges: false, configure_wipes_memory, ..describe(spec, range) };
    Mapped::new(info, control, shell, Device { file, pci_config, memory, cached }, &link.load)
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
        self.unmask().map_err(cannot("enable the board's interrupt"))?;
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
