//! `gatecl inspect`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use gatecl_bitstreams::{Binary, Section};

use crate::extract::extract;
use crate::files::size;
use crate::pack;

#[derive(clap::Args)]
pub struct Inspect {
    /// A .gclbin or an xclbin
    binary: PathBuf,
    /// Write the manifest, the report, the Verilog, Vivado's files and the bitstream into a folder
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let binary = pack::read_binary(&self.binary, || Ok(gatecl_devices::board_to_build_for(None)?))?;
        match &self.extract {
            Some(folder) => extract(&binary, &self.binary, folder),
            None => show(&binary),
        }
    }
}

/// Prints the manifest, with all else as comments, so that the whole is TOML.
fn show(binary: &Binary) -> Result<()> {
    let mut out = std::io::stdout().lock();
    for section in Section::ALL {
        if let Some(bytes) = binary.section(section) {
            writeln!(out, "# {section:?}: {}", size(bytes.len() as u64))?;
        }
    }
    writeln!(out, "\n{}", binary.manifest().to_toml())?;
    for line in String::from_utf8_lossy(binary.section(Section::Report).unwrap_or_default()).lines() {
        writeln!(out, "{}", format!("# {line}").trim_end())?;
    }
    Ok(())
}
