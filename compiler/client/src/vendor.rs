//! The vendors' SDKs that `--as` stands in for.

use std::str::FromStr;

use crate::Build;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    Xilinx,
    Intel,
    /// Intel's SDK under its earlier name.
    Altera,
}

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not xilinx, intel or altera")]
pub struct UnknownVendor(String);

impl Vendor {
    /// How `gatecl exec --as` tells the library.
    pub const SETTING: &str = "GATECL_AS";

    pub fn name(self) -> &'static str {
        match self {
            Self::Xilinx => "xilinx",
            Self::Intel => "intel",
            Self::Altera => "altera",
        }
    }

    fn macros(self) -> &'static str {
        match self {
            Self::Xilinx => "-D__xilinx__",
            Self::Intel => "-DINTELFPGA_CL -DALTERA_CL",
            Self::Altera => "-DALTERA_CL",
        }
    }
}

impl FromStr for Vendor {
    type Err = UnknownVendor;

    fn from_str(text: &str) -> Result<Self, UnknownVendor> {
        let found = [Self::Xilinx, Self::Intel, Self::Altera].into_iter().find(|it| it.name() == text);
        found.ok_or_else(|| UnknownVendor(text.into()))
    }
}

impl Build {
    /// Defines the vendor's macros, ahead of the options so that those can change them.
    pub fn as_vendor(mut self, vendor: Option<Vendor>) -> Self {
        if let Some(vendor) = vendor {
            self.options = format!("{} {}", vendor.macros(), self.options);
        }
        self
    }
}
