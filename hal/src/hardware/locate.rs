//! Finds a board's device on this machine, without touching it.

use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};

use gatecl_boards::{Ethernet, Link, Serial, Uio, Vfio, Xrt};

use super::{read_number, read_text, unavailable};
use crate::Result;

/// The device's folder in sysfs, its serial port, or its address.
pub fn place(link: &Link) -> Result<String> {
    let path = match link {
        Link::Vfio(link) => card(link),
        Link::Uio(link) => uio(link),
        Link::Xrt(Xrt { index: Some(index), .. }) => return Ok(format!("XRT's device {index}")),
        Link::Xrt(link) => pci(link.vendor, link.device, &link.slot),
        Link::Serial(link) => port(link),
        Link::Ethernet(link) => return address(link).map(|it| it.to_string()),
    };
    path.map(|it| it.to_string_lossy().into_owned())
}

/// Whether this machine has the board, be it ready for use or not.
pub fn is_present(link: &Link) -> bool {
    let is_machine = |name: &String| {
        let names = std::fs::read("/sys/firmware/devicetree/base/compatible").unwrap_or_default();
        names.split(|&it| it == 0).any(|it| it == name.as_bytes())
    };
    place(link).is_ok() || matches!(link, Link::Uio(it) if it.machines.iter().any(is_machine))
}

/// Only ever the one that the user gave.
pub(super) fn address(link: &Ethernet) -> Result<SocketAddrV4> {
    let unknown = || {
        unavailable(format!(
            "it has no address: put one after its name, as in `@{}`",
            Ethernet::USUAL_ADDRESS
        ))
    };
    link.address.map(|it| SocketAddrV4::new(it, link.port)).ok_or_else(unknown)
}

/// Where a link in a device's folder leads: its `driver` or its `iommu_group`.
pub fn linked(device: &Path, link: &str) -> Option<String> {
    Some(device.join(link).read_link().ok()?.file_name()?.to_string_lossy().into_owned())
}

fn matching(pattern: &str) -> impl Iterator<Item = PathBuf> {
    glob::glob(pattern).into_iter().flatten().flatten()
}

pub(super) fn card(link: &Vfio) -> Result<PathBuf> {
    pci(link.vendor, link.device, &link.slot)
}

pub(super) fn pci(vendor: u16, device: u16, slot: &Option<String>) -> Result<PathBuf> {
    let is_it = |card: &PathBuf| {
        let has = |file, id: u16| read_number(&card.join(file)) == Ok(id.into());
        has("vendor", vendor) && has("device", device) && slot.iter().all(|slot| card.ends_with(slot))
    };
    let place = slot.as_ref().map_or(String::new(), |slot| format!(" in slot {slot}"));
    let card = matching("/sys/bus/pci/devices/*").find(is_it);
    card.ok_or_else(|| unavailable(format!("there is no PCI card {vendor:04x}:{device:04x}{place}")))
}

pub(super) fn uio(Uio { name, .. }: &Uio) -> Result<PathBuf> {
    // Since Linux 6.10 the name of a device tree's node keeps its `@address`.
    let is_it = |own: String| own == *name || own.split('@').next() == Some(name);
    let device = matching("/sys/class/uio/*").find(|it| read_text(&it.join("name")).is_ok_and(is_it));
    device.ok_or_else(|| unavailable(format!("there is no UIO device named `{name}`")))
}

pub(super) fn port(Serial { port, .. }: &Serial) -> Result<PathBuf> {
    let pattern = port.split('*').map(glob::Pattern::escape).collect::<Vec<_>>().join("*");
    matching(&pattern).next().ok_or_else(|| unavailable(format!("there is no serial port {port}")))
}

/// The folder of a u-dma-buf in sysfs, and its device file.
pub fn dma_buffer(name: &str) -> (PathBuf, PathBuf) {
    (Path::new("/sys/class/u-dma-buf").join(name), Path::new("/dev").join(name))
}

pub fn fpga_manager(name: &str) -> PathBuf {
    Path::new("/sys/class/fpga_manager").join(name)
}

/// Where the FPGA manager looks for bitstreams.
pub const FIRMWARE: &str = "/lib/firmware";
