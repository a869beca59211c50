//! The 32-bit registers of a memory-mapped shell: the part of a card that outlasts its designs.

/// Reads `MAGIC`.
pub const IDENTITY: u32 = 0x00;
pub const STATUS: u32 = 0x04;
/// Takes `RESET`, `BEGIN_LOAD` or `END_LOAD`.
pub const COMMAND: u32 = 0x08;
/// Takes the bitstream's words between `BEGIN_LOAD` and `END_LOAD`, the first byte highest.
pub const BITSTREAM: u32 = 0x0c;
/// Two words, the low one first.
pub const STRAY_ADDRESS: u32 = 0x10;

/// `gcl`, and the version of these registers.
pub const MAGIC: u32 = 0x6763_6c01;

// The bits of `STATUS`. The card interrupts when `INTERRUPT` or `STRAY` rises.
pub const INTERRUPT: u32 = 1 << 0;
/// An access to memory was refused. It lasts until a reset.
pub const STRAY: u32 = 1 << 1;
pub const STRAY_WRITE: u32 = 1 << 2;
pub const CONFIGURED: u32 = 1 << 3;
/// A command is under way.
pub const BUSY: u32 = 1 << 4;

/// In the top that gatecl puts around a design, these registers lie at this offset of the control port.
pub const SHELL_IN_TOP: u32 = 0x8000;
/// That port has this many bits of address.
pub const TOP_ADDRESS_BITS: u32 = 16;
/// The name that gatecl's overlay gives to the UIO map of these registers.
pub const SHELL_MAP: &str = "gatecl_shell";

pub const RESET: u32 = 1;
pub const BEGIN_LOAD: u32 = 2;
pub const END_LOAD: u32 = 3;

/// The registers that move bytes between the host and a card's own memory. `boards/litex/pcie.py` has the hardware.
pub mod dma {
    pub const STATUS: u32 = 0x00;
    /// Where the host keeps the whole word that holds the first byte, and those after it.
    pub const HOST_ADDRESS: u32 = 0x04;
    pub const CARD_ADDRESS: u32 = 0x08;
    pub const BYTES: u32 = 0x0c;
    /// Takes `TO_CARD`, `TO_HOST` or `ABORT`.
    pub const COMMAND: u32 = 0x10;

    pub const WORD_BYTES: usize = 64;

    // The bits of `STATUS`.
    pub const MEMORY_READY: u32 = 1 << 0;
    pub const MEMORY_FAILED: u32 = 1 << 1;
    pub const BUSY: u32 = 1 << 2;

    pub const TO_CARD: u32 = 1;
    pub const TO_HOST: u32 = 2;
    pub const ABORT: u32 = 3;
}
