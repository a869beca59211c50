//! What a manifest says of `printf`. Kernels write records to a hidden buffer, and the host formats them.
//!
//! The buffer is of 64-bit slots. The first counts the slots in use after it, and starts at 0. A record
//! is a header (the format's index in [`crate::Manifest::printf`] in the lower half, the number of
//! values in the upper) and a slot for each scalar: an integer zero-extended, a float as a `double`,
//! a string as its index in the same list. The list starts with an empty format, so the slots that a
//! failed launch took and never wrote print nothing.

use serde::{Deserialize, Serialize};

/// The registers of the hidden buffer, as for a buffer argument. A CPU kernel has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PrintfBuffer {
    pub offset: Option<u32>,
    pub size_offset: Option<u32>,
}

impl PrintfBuffer {
    /// No record starts at or after this many slots.
    pub const SLOTS: u32 = 1 << 17;
    /// In slots, with its header.
    pub const LONGEST_RECORD: u32 = 512;
    pub const BYTES: u64 = 8 * (1 + Self::SLOTS + Self::LONGEST_RECORD) as u64;
}
