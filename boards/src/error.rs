//! Why a board file is refused.

use std::ops::RangeInclusive;

use crate::{BUILT_IN, Ecp5};

#[derive(Debug, thiserror::Error)]
pub enum BoardError {
    #[error("no board is named `{0}`: give a board file's path, or one of {names}", names = built_in_names())]
    Unknown(String),
    #[error("the board `{0}` has no Ethernet link, so it takes no address")]
    NoEthernet(String),
    #[error("`{0}` is no IPv4 address, as 192.168.1.50 is")]
    Address(String),
    #[error("cannot read the board file {0}")]
    Unreadable(String, #[source] std::io::Error),
    #[error("the board file {0} is wrong")]
    Invalid(String, #[source] BoardMistake),
}

/// What is wrong in the text of a board file.
#[derive(Debug, thiserror::Error)]
pub enum BoardMistake {
    #[error(transparent)]
    Form(#[from] gatecl_textfile::Mistake),
    #[error("`name` is {0:?}, and must be one line of text")]
    Name(String),
    #[error("`{key}` is {value}, outside {} to {}", range.start(), range.end())]
    OutOfRange { key: &'static str, value: u32, range: RangeInclusive<u32> },
    #[error("`bytes` is {0}: at least 4096, and no more than `address_bits` reach")]
    MemoryBytes(u64),
    #[error("`page_bytes` is {0}, which is not a power of two")]
    PageBytes(u32),
    #[error("`device` is `{0}`, not one of {names}", names = Ecp5::DEVICES.join(", "))]
    Device(String),
    #[error("`{0}` is not the name of a package or a pin")]
    PackageOrPin(String),
    #[error("`{0}` is not the name of a target of LiteX, or of one of its options")]
    TargetOrOption(String),
    #[error("`{0}` is not a name that AMD's tools or LiteX know: it has letters, digits, `_`, `-` and `.`")]
    ProjectName(String),
    #[error("the PLL cannot make {clock_mhz} MHz from {oscillator_mhz} MHz")]
    Clock { clock_mhz: u32, oscillator_mhz: u32 },
    /// A rule that ties several keys together, as the user is told it.
    #[error("{0}")]
    Rule(&'static str),
}

fn built_in_names() -> String {
    BUILT_IN.map(|(name, _)| name).join(", ")
}
