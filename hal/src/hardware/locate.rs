//! Finds a board's device on this machine, without touching it.

use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};

use gatecl_boards::{Ethernet, Link, Serial, Uio, Vfio};

use super::{read_number, read_text, unavailable};
use crate::Result;

/// The device's folder in sysfs, its serial port, or its address.
pub fn place(link: &Link) -> Result<String> {
    let path = match link {
        Link::Vfio(link) => card(link),
        Link::Uio(link) => uio(link),
        Link::Serial(link) => port(link),
        Link::Ethernet(link) => return address(link).map(|it| it.to_string()),
    };
    path.map(|it| it.to_string_lossy().into_owned())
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

pub(super) fn card(Vfio { vendor, device, slot, .. }: &Vfio) -> Result<PathBuf> {
    let is_it = |card: &PathBuf| {
        let has = |file, id: u16| read_number(&card.join(file)) == Ok(id.into());
        has("vendor", *vendor) && has("device", *device) && slot.iter().all(|slot| card.ends_with(slot))
    };
    let place = slot.as_ref().map_or(String::new(), |slot| format!(" in slot {slot}"));
    let card = matching("/sys/bus/pci/devices/*").find(is_it);
    card.ok_or_else(|| unavailable(format!("there is no PCI card {vendor:04x}:{device:04x}{place}")))
}

pub(super) fn uio(Uio { name, .. }: &Uio) -> Result<PathBuf> {
    let device = matching("/sys/class/uio/*").find(|it| read_text(&it.join("name")).as_ref() == Ok(name));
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
