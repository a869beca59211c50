//! The serial link's protocol, which the shell and the host both follow.
//!
//! A frame is little-endian words and their CRC-32, then `END`. Within it, `END` and `ESCAPE` are sent
//! as `ESCAPE` and the byte with `FLIP` flipped. The host sends one request at a time, again and again
//! until it is answered; the shell ignores a damaged one, and never repeats a register's access.
//!
//! | word | request | reply |
//! | --- | --- | --- |
//! | 0 | a byte of `Operation`, a byte of rights, 16 bits of number | `VERSION`, the status, that number |
//! | 1 | an offset, or the index of a word or a block | a register's value |
//! | 2 | a register's value, or a count | the stray address |
//! | 3 on | words to write | words read |

pub const VERSION: u8 = 1;
pub const END: u8 = 0x7e;
pub const ESCAPE: u8 = 0x7d;
pub const FLIP: u8 = 0x20;
pub const HEADER_WORDS: usize = 3;
pub const MAX_DATA_WORDS: usize = 256;
/// The design has its rights by blocks of this size.
pub const BLOCK_BYTES: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Status,
    /// Holds the design in reset for a count of cycles.
    Reset,
    ReadRegister,
    WriteRegister,
    ReadMemory,
    WriteMemory,
    ZeroMemory,
    /// Sets the rights of a count of blocks.
    Grant,
}

pub const MAY_READ: u8 = 1 << 0;
pub const MAY_WRITE: u8 = 1 << 1;

// The bits of the status.
pub const INTERRUPT: u8 = 1 << 0;
pub const STRAY: u8 = 1 << 1;
pub const STRAY_WRITE: u8 = 1 << 2;
/// The design refused the last access to a register, or did not answer it.
pub const REFUSED: u8 = 1 << 3;
