//! The host's own memory, of which the IOMMU shows a card only what running launches are granted.

use std::os::fd::AsRawFd;
use std::ptr::NonNull;
use std::sync::Arc;

use memmap2::{Advice, MmapOptions, MmapRaw, UncheckedAdvice};
use nix::errno::Errno;
use vfio_bindings::bindings::vfio;
use vfio_ioctls::VfioContainer;

use super::{cannot, unavailable};
use crate::{AddressRange, DeviceAddress, Grant, LaunchScope, Result};

// vfio-ioctls maps everything as writable, so this one request is made here.
nix::ioctl_write_ptr_bad!(
    map_dma,
    nix::request_code_none!(vfio::VFIO_TYPE, vfio::VFIO_BASE + 13),
    vfio::vfio_iommu_type1_dma_map
);

pub(super) struct HostMemory {
    container: Arc<VfioContainer>,
    pages: MmapRaw,
    /// As the card sees them.
    pub range: AddressRange,
    launches: Vec<LaunchScope>,
    /// What the IOMMU maps. None overlaps another.
    mapped: Vec<Grant>,
}

/// The lowest addresses of this many bytes and bits that the IOMMU can map for a card. `reserved` is its group's
/// `reserved_regions`: a line for each, with its first and last address and its kind.
pub(super) fn usable_range(reserved: &str, size: u64, bits: u32) -> Result<AddressRange> {
    let number = |word: &str| u64::from_str_radix(word.trim_start_matches("0x"), 16).ok();
    let region = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [first, last, kind] if kind != "direct-relaxable" => number(first).zip(number(last)),
        _ => None,
    };
    let mut regions: Vec<_> = reserved.lines().filter_map(region).collect();
    regions.sort();
    let past =
        |start: u64, (first, last): (u64, u64)| match first < start.saturating_add(size) && start <= last {
            true => (last | 0xf_ffff).saturating_add(1),
            false => start,
        };
    let start = regions.into_iter().fold(0, past);
    if u128::from(start) + u128::from(size) > 1 << bits.min(63) {
        return Err(unavailable(format!(
            "the IOMMU has no {size} bytes in one piece within {bits} bits of address: lower `bytes` in the board's file"
        )));
    }
    Ok(AddressRange { start: DeviceAddress(start), size })
}

impl HostMemory {
    pub fn new(container: Arc<VfioContainer>, range: AddressRange) -> Result<Self> {
        let bytes = range.size;
        let pages = MmapOptions::new().len(bytes as usize).no_reserve_swap().map_anon();
        let pages = pages.and_then(|pages| pages.advise(Advice::DontFork).map(|()| pages.into()));
        let pages = pages.map_err(cannot(format!("reserve {bytes} bytes for the card")))?;
        Ok(Self { container, pages, range, launches: Vec::new(), mapped: Vec::new() })
    }

    pub fn pointer(&self, offset: usize) -> NonNull<u8> {
        NonNull::new(self.pages.as_mut_ptr().wrapping_add(offset)).expect("a mapping is not null")
    }

    /// Gives whole pages back to the system, after which they read as zero.
    pub fn clear(&mut self, offset: usize, size: usize) -> Result<()> {
        // SAFETY: the pages belong to one buffer, which nothing uses now.
        let cleared = unsafe { self.pages.unchecked_advise_range(UncheckedAdvice::DontNeed, offset, size) };
        cleared.map_err(cannot("clear a buffer"))
    }

    pub fn grant(&mut self, launch: &LaunchScope) -> Result<()> {
        self.launches.push(launch.clone());
        let (writable, read_only): (Vec<&Grant>, _) = launch.grants.iter().partition(|it| it.writable);
        self.unmap(|mapped| !mapped.writable && writable.iter().any(|it| it.range.overlaps(&mapped.range)))?;
        let earlier: Vec<_> = self.launches.iter().flat_map(|it| it.grants.clone()).collect();
        writable.into_iter().chain(read_only).chain(&earlier).try_for_each(|grant| self.map_gaps(grant))
    }

    /// A mapping that a running launch shares stays, as the IOMMU cannot cut one while it is in use.
    pub fn revoke(&mut self, launch: &LaunchScope) -> Result<()> {
        self.launches.retain(|other| other.kernel != launch.kernel);
        let live: Vec<_> = self.launches.iter().flat_map(|it| &it.grants).map(|it| it.range).collect();
        self.unmap(|mapped| !live.iter().any(|range| range.overlaps(&mapped.range)))
    }

    fn unmap(&mut self, unwanted: impl Fn(&Grant) -> bool) -> Result<()> {
        self.mapped.extract_if(.., |it| unwanted(it)).try_for_each(|Grant { range, .. }| {
            self.container
                .vfio_dma_unmap(range.start.0, range.size as usize)
                .map_err(cannot("unmap a buffer"))
        })
    }

    fn map_gaps(&mut self, grant: &Grant) -> Result<()> {
        let (mut at, end) = (grant.range.start, grant.range.end());
        while at < end {
            let ranges = self.mapped.iter().map(|it| it.range);
            at = match ranges.clone().find(|range| range.contains(at)) {
                Some(range) => range.end(),
                None => {
                    let until = ranges.map(|it| it.start).filter(|&it| it > at).fold(end, DeviceAddress::min);
                    self.map(Grant { range: AddressRange { start: at, size: until.0 - at.0 }, ..*grant })?;
                    until
                }
            };
        }
        Ok(())
    }

    pub fn map(&mut self, grant: Grant) -> Result<()> {
        let AddressRange { start, size } = grant.range;
        let offset = super::offset_in(self.range, start, size)?;
        let request = vfio::vfio_iommu_type1_dma_map {
            argsz: size_of::<vfio::vfio_iommu_type1_dma_map>() as u32,
            flags: vfio::VFIO_DMA_MAP_FLAG_READ
                | if grant.writable { vfio::VFIO_DMA_MAP_FLAG_WRITE } else { 0 },
            vaddr: self.pointer(offset).as_ptr() as u64,
            iova: start.0,
            size,
        };
        // SAFETY: the range lies in `pages`, to which no reference is ever made, and the kernel pins it.
        match unsafe { map_dma(self.container.as_raw_fd(), &request) } {
            Err(Errno::ENOMEM) => Err(unavailable(format!(
                "cannot lock a buffer of {size} bytes for the card: `gatecl doctor` tells how to raise the limit"
            ))),
            mapped => mapped.map(|_| self.mapped.push(grant)).map_err(cannot("map a buffer for the card")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::usable_range;

    #[test]
    fn the_card_s_addresses_avoid_what_the_iommu_reserves() {
        let arm = "0x0000000008000000 0x00000000080fffff msi\n";
        let x86 = "0x00000000fee00000 0x00000000feefffff msi\n0x000000003e2e0000 0x000000003e2fffff direct-relaxable\n";
        let start = |reserved, size, bits| usable_range(reserved, size, bits).ok().map(|it| it.start.0);
        assert_eq!([start(arm, 1 << 27, 32), start(arm, 1 << 30, 32)], [Some(0), Some(0x810_0000)]);
        assert_eq!([start(x86, 1 << 30, 32), start(x86, 1 << 32, 34)], [Some(0), Some(0xfef0_0000)]);
        assert_eq!(start(x86, 1 << 32, 32), None);
    }
}
