//! What a manifest says of machine code.

use serde::{Deserialize, Serialize};

/// A processor to compile for, or that code was compiled for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CpuTarget {
    pub triple: String,
    /// LLVM's name for the processor model.
    pub model: String,
    /// LLVM's names of the features that the code may use, without `+`.
    pub features: Vec<String>,
}

/// How to call one kernel of the `Object` section.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CpuKernel {
    /// Where the kernel's code starts.
    pub entry: u64,
}
