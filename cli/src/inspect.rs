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
    /// Print the manifest and the report as JSON
    #[arg(long, conflicts_with = "extract")]
    json: bool,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let binary = pack::read_binary(&self.binary, || Ok(gatecl_devices::board_to_build_for(None)?))?;
        match &self.extract {
            Some(folder) => extract(&binary, &self.binary, folder),
            None if self.json => show_json(&binary),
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

/// `report` is null for a binary that has no hardware from gatecl's compiler, or only its report's text.
fn show_json(binary: &Binary) -> Result<()> {
    let report: Option<serde_json::Value> =
        binary.section(Section::ReportData).map(serde_json::from_slice).transpose()?;
    let whole = serde_json::json!({
        "manifest": binary.manifest(),
        "report": report,
        "report_text": binary.section(Section::Report).map(String::from_utf8_lossy),
    });
    Ok(writeln!(std::io::stdout(), "{whole:#}")?)
}
