//! The protocol between the host and a shell, over a serial line or UDP.
//!
//! A frame is little-endian words and their CRC-32. UDP carries one in each datagram. On a serial line it ends in
//! `END`, and within it `END` and `ESCAPE` are sent as `ESCAPE` and the byte with `FLIP` flipped.
//!
//! | word | request | reply |
//! | --- | --- | --- |
//! | 0 | a byte of `Operation`, a byte of flags, 16 bits of number | `VERSION`, the status, that number |
//! | 1 | an offset, or the index of a word or a block | a register's value |
//! | 2 | a register's value, or a count | the stray address |
//! | 3 | the epoch | the shell's epoch |
//! | 4 on | words to write | words read |
//!
//! The host sends each request until it is answered, and the shell ignores a damaged one. The requests of one *epoch*
//! may be carried out in any order, and any number of times. The host begins the next when all are answered, and the
//! shell then only answers those of earlier ones. A register's access has an epoch to itself, and happens only as
//! that begins. So no loss, copy or delay of a frame changes a result.
//!
//! Version 1 has no word 3. It takes one request at a time, and knows a repeated one by its number.

pub const VERSION: u8 = 2;
pub const END: u8 = 0x7e;
pub const ESCAPE: u8 = 0x7d;
pub const FLIP: u8 = 0x20;
pub const HEADER_WORDS: usize = 4;
/// A frame with so many fills an Ethernet packet.
pub const MAX_DATA_WORDS: usize = 360;
/// The words of requests that the shell can hold until it gets to them. A host has no more in flight.
pub const SERIAL_WAITING_WORDS: usize = 2048;
pub const ETHERNET_WAITING_WORDS: usize = 8192;
/// The design has its rights by blocks, of this size or more, and a memory has no more than so many.
pub const BLOCK_BYTES: u64 = 128;
pub const MOST_BLOCKS: u64 = 1 << 14;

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

// The flags of a request.
pub const MAY_READ: u8 = 1 << 0;
pub const MAY_WRITE: u8 = 1 << 1;
/// It belongs to no epoch, as the host does not know the shell's yet.
pub const GREETING: u8 = 1 << 2;

// The bits of the status.
pub const INTERRUPT: u8 = 1 << 0;
pub const STRAY: u8 = 1 << 1;
pub const STRAY_WRITE: u8 = 1 << 2;
/// The design refused the last access to a register, or did not answer it.
pub const REFUSED: u8 = 1 << 3;
/// The DRAM is still being set up, or could not be.
pub const MEMORY_STARTING: u8 = 1 << 4;
pub const MEMORY_FAILED: u8 = 1 << 5;
