//! What a manifest says of `printf`. Kernels write records to a hidden buffer, and the host formats them.

use serde::{Deserialize, Serialize};

/// One call of `printf`. A record names it by its index in [`crate::Manifest::printf`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PrintfFormat {
    pub format: String,
    /// The bytes that each argument takes in a record.
    #[serde(default)]
    pub sizes: Vec<u32>,
}

/// The registers of the hidden buffer, as for a buffer argument. A CPU kernel has none.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PrintfBuffer {
    pub offset: Option<u32>,
    pub size_offset: Option<u32>,
}
