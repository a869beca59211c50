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

pub const RESET: u32 = 1;
pub const BEGIN_LOAD: u32 = 2;
pub const END_LOAD: u32 = 3;
