//! A mapping of a device, reached only by aligned, volatile accesses, as device memory demands.

use std::os::fd::RawFd;

use memmap2::{MmapOptions, MmapRaw};

use super::{cannot, unavailable};
use crate::Result;

const WORD: usize = size_of::<u64>();

pub(super) struct Window {
    map: MmapRaw,
    /// Where in the mapping the window starts.
    start: usize,
}

impl Window {
    /// Maps `size` bytes from `offset` of a file, and shows those from `start` on.
    pub fn map(file: RawFd, offset: u64, size: u64, start: u64, what: &str) -> Result<Self> {
        if start >= size {
            return Err(unavailable(format!("{what} has {size} bytes, so nothing at {start:#x}")));
        }
        let map = MmapOptions::new().offset(offset).len(size as usize).map_raw(file);
        Ok(Self { map: map.map_err(cannot(format!("map {what}")))?, start: start as usize })
    }

    pub fn size(&self) -> usize {
        self.map.len() - self.start
    }

    pub fn holds_register(&self, offset: u32) -> bool {
        offset.is_multiple_of(4) && offset as usize + 4 <= self.size()
    }

    fn at<T>(&self, offset: usize) -> *mut T {
        let pointer = self.map.as_mut_ptr().wrapping_add(self.start + offset).cast::<T>();
        assert!(offset + size_of::<T>() <= self.size() && pointer.is_aligned());
        pointer
    }

    fn get<T>(&self, offset: usize) -> T {
        // SAFETY: `at` checks the place, and `T` is an integer.
        unsafe { self.at::<T>(offset).read_volatile() }
    }

    fn set<T>(&self, offset: usize, value: T) {
        // SAFETY: as in `get`.
        unsafe { self.at::<T>(offset).write_volatile(value) }
    }

    /// The device's earlier writes to memory are seen after it.
    pub fn register(&self, offset: u32) -> u32 {
        let value = u32::from_le(self.get(offset as usize));
        barrier();
        value
    }

    /// The device sees earlier writes to memory before it.
    pub fn set_register(&self, offset: u32, value: u32) {
        barrier();
        self.set(offset as usize, value.to_le());
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        for (at, size) in self.pieces(offset, bytes.len()) {
            match size {
                WORD => bytes[at..at + WORD].copy_from_slice(&self.get::<u64>(offset + at).to_ne_bytes()),
                _ => bytes[at] = self.get(offset + at),
            }
        }
    }

    /// With no bytes, writes zeros.
    pub fn write(&self, offset: usize, size: usize, bytes: Option<&[u8]>) {
        for (at, size) in self.pieces(offset, size) {
            let from = bytes.map_or(&[0; WORD][..size], |bytes| &bytes[at..at + size]);
            match from.first_chunk() {
                Some(word) => self.set(offset + at, u64::from_ne_bytes(*word)),
                None => self.set(offset + at, from[0]),
            }
        }
    }

    /// Whole words where they fit, and single bytes at the ends.
    fn pieces(&self, offset: usize, size: usize) -> impl Iterator<Item = (usize, usize)> {
        let head = ((self.start + offset).wrapping_neg() % WORD).min(size);
        let tail = size - (size - head) % WORD;
        let words = (head..tail).step_by(WORD).map(|at| (at, WORD));
        (0..head).chain(tail..size).map(|at| (at, 1)).chain(words)
    }
}

fn barrier() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    // On ARM that fence orders only what other processors see, and not what devices do.
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a barrier changes no state.
    unsafe {
        std::arch::asm!("dsb sy", options(nostack, preserves_flags));
    }
}
