//! Moves bytes to and from a card's own memory, through one piece of the host's that the IOMMU always maps.

use std::ptr::NonNull;
use std::time::Duration;

use gatecl_boards::card::dma;

use super::memory::HostMemory;
use super::shell::{PATIENCE, await_some, lost};
use super::unavailable;
use super::window::Window;
use crate::{DeviceAddress, Result};

pub(super) const STAGING_BYTES: usize = 1 << 20;
/// The card's processor finds the delays of each DRAM chip first.
const TRAINING: Duration = Duration::from_secs(60);

pub(super) struct Engine {
    registers: Window,
    /// The same bytes as the host and the card see them. The card that owns the engine keeps them mapped.
    staging: (NonNull<u8>, DeviceAddress),
    board: String,
}

// SAFETY: the staging bytes are plain memory, which only the engine's owner reaches.
unsafe impl Send for Engine {}

impl Engine {
    pub fn new(registers: Window, staging: &HostMemory, board: String) -> Result<Self> {
        if !registers.holds_register(dma::COMMAND) {
            return Err(unavailable("its `dma` registers lie outside their BAR"));
        }
        let engine = Self { registers, staging: (staging.pointer(0), staging.range.start), board };
        engine.start().map(|()| engine)
    }

    fn status(&self) -> Result<u32> {
        Some(self.registers.register(dma::STATUS))
            .filter(|&it| it != u32::MAX)
            .ok_or_else(|| lost(&self.board))
    }

    /// Ends a transfer that an earlier program left, and waits for the memory.
    pub fn start(&self) -> Result<()> {
        self.command(dma::ABORT)?;
        let outcome =
            || Ok(Some(self.status()?).filter(|it| it & (dma::MEMORY_READY | dma::MEMORY_FAILED) != 0));
        match await_some(TRAINING, outcome)? {
            Some(status) if status & dma::MEMORY_FAILED == 0 => Ok(()),
            _ => Err(unavailable("the card's DRAM does not start: check its first module, and its power")),
        }
    }

    fn command(&self, command: u32) -> Result<()> {
        self.registers.set_register(dma::COMMAND, command);
        let done = await_some(PATIENCE, || Ok((self.status()? & dma::BUSY == 0).then_some(())))?;
        done.ok_or_else(|| {
            self.registers.set_register(dma::COMMAND, dma::ABORT);
            unavailable("a transfer to or from the card does not end: see Linux's log for errors of PCIe or the IOMMU")
        })
    }

    /// For each part that fits the staging bytes: its offset among `size` bytes, its length, and where it is staged.
    fn parts(&self, address: usize, size: usize) -> impl Iterator<Item = (usize, usize, *mut u8)> {
        let most = STAGING_BYTES - dma::WORD_BYTES;
        let staged = self.staging.0.as_ptr().wrapping_add(address % dma::WORD_BYTES);
        (0..size).step_by(most).map(move |done| (done, most.min(size - done), staged))
    }

    fn transfer(&self, command: u32, address: usize, size: usize) -> Result<()> {
        self.registers.set_register(dma::HOST_ADDRESS, self.staging.1.0 as u32);
        self.registers.set_register(dma::CARD_ADDRESS, address as u32);
        self.registers.set_register(dma::BYTES, size as u32);
        self.command(command)
    }

    pub fn read(&self, address: usize, bytes: &mut [u8]) -> Result<()> {
        for (done, length, staged) in self.parts(address, bytes.len()) {
            self.transfer(dma::TO_HOST, address + done, length)?;
            // SAFETY: a part fits the staging bytes, which the card has finished with.
            unsafe { staged.copy_to(bytes[done..].as_mut_ptr(), length) };
        }
        Ok(())
    }

    /// With no bytes, writes zeros.
    pub fn write(&self, address: usize, size: usize, bytes: Option<&[u8]>) -> Result<()> {
        for (done, length, staged) in self.parts(address, size) {
            // SAFETY: as in `read`.
            unsafe {
                match bytes {
                    Some(bytes) => staged.copy_from(bytes[done..][..length].as_ptr(), length),
                    None => staged.write_bytes(0, length),
                }
            }
            self.transfer(dma::TO_CARD, address + done, length)?;
        }
        Ok(())
    }
}
