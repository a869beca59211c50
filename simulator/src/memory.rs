//! The board's memory, whose pages exist only once they are touched, and who may reach which part.

use std::ptr::NonNull;

use gatecl_hal::{AddressRange, DeviceAddress, ErrorKind, Grant, Result};
use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};

/// A multiple of every page size.
const PAGES: usize = 1 << 16;

/// The host may hold pointers into it, so no reference to the whole is ever made.
pub struct Memory {
    map: MmapRaw,
    pub grants: Vec<Grant>,
}

impl Memory {
    pub fn new(bytes: u64) -> Result<Memory> {
        let refusal = |error| format!("cannot map the simulated board's {bytes} bytes of memory: {error}");
        let map = MmapOptions::new().len(bytes as usize).no_reserve_swap().map_anon();
        let map = map.map_err(|error| ErrorKind::Unavailable.because(refusal(error)))?;
        Ok(Memory { map: map.into(), grants: Vec::new() })
    }

    fn holds(&self, address: u64, size: u64) -> bool {
        address.checked_add(size).is_some_and(|end| end <= self.map.len() as u64)
    }

    pub fn check(&self, address: DeviceAddress, size: u64) -> Result<()> {
        let refusal = || format!("{size} bytes at {address} lie outside the board's memory");
        self.holds(address.0, size).then_some(()).ok_or_else(|| ErrorKind::InvalidWork.because(refusal()))
    }

    /// The first byte of the range that the design may not reach, if there is one.
    pub fn first_forbidden(&self, mut address: u64, size: u64, write: bool) -> Option<u64> {
        if !self.holds(address, size) {
            return Some(address);
        }
        let end = address + size;
        while address < end {
            let allows = |it: &&Grant| it.range.contains(DeviceAddress(address)) && (it.writable || !write);
            let Some(grant) = self.grants.iter().find(allows) else { return Some(address) };
            address = grant.range.end().0;
        }
        None
    }

    pub fn pointer(&self, address: u64, size: usize) -> NonNull<u8> {
        assert!(self.holds(address, size as u64));
        NonNull::new(self.map.as_mut_ptr().wrapping_add(address as usize)).expect("a mapping is not null")
    }

    #[inline]
    pub fn read(&self, address: u64, bytes: &mut [u8]) {
        // SAFETY: `pointer` checks the range, and a copy may overlap.
        unsafe { self.pointer(address, bytes.len()).as_ptr().copy_to(bytes.as_mut_ptr(), bytes.len()) }
    }

    #[inline]
    pub fn write(&mut self, address: u64, bytes: &[u8]) {
        // SAFETY: as in `read`.
        unsafe { self.pointer(address, bytes.len()).as_ptr().copy_from(bytes.as_ptr(), bytes.len()) }
    }

    /// Zeroes a range, and gives its whole pages back to the system.
    pub fn clear(&mut self, range: AddressRange) -> Result<()> {
        self.check(range.start, range.size)?;
        let (start, end) = (range.start.0 as usize, range.end().0 as usize);
        let first = start.next_multiple_of(PAGES).min(end);
        let length = (end - first) / PAGES * PAGES;
        // SAFETY: the pages belong to one buffer, which nothing uses now.
        let freed = length > 0
            && unsafe { self.map.unchecked_advise_range(UncheckedAdvice::DontNeed, first, length) }.is_ok();
        for (from, to) in [(start, first), (first + if freed { length } else { 0 }, end)] {
            // SAFETY: `pointer` checks the range.
            unsafe { self.pointer(from as u64, to - from).write_bytes(0, to - from) }
        }
        Ok(())
    }
}
