//! `gatecl inspect`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use gatecl_bitstreams::{Binary, Section};

use crate::extract::extract;
use crate::files::size;
use crate::{ip, pack, page};

#[derive(clap::Args)]
pub struct Inspect {
    /// A .gclbin or an xclbin
    binary: PathBuf,
    /// Write the Verilog, drivers, a test bench, Vivado's files, the manifest and the report into a folder
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
    /// The top module's name, with which all other modules' and the drivers' begin [default: gatecl_design]
    #[arg(long, value_name = "NAME", requires = "extract", value_parser = ip::top_name)]
    top: Option<String>,
    /// The test file whose cases the test bench replays
    #[arg(long, value_name = "FILE", requires = "extract")]
    tests: Option<PathBuf>,
    /// Write the report as a page, with the source
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Show where a run's cycles went: the folder that GATECL_PROFILE named, or a launch's file in it
    #[arg(long, value_name = "PATH", requires = "html")]
    profile: Option<PathBuf>,
    /// A source that has moved, or that `gatecl build` did not read; may be repeated
    #[arg(long = "source", value_name = "FILE", requires = "html")]
    sources: Vec<PathBuf>,
    /// Print the manifest and the report as JSON
    #[arg(long, conflicts_with_all = ["extract", "html"])]
    json: bool,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let binary = pack::read_binary(&self.binary, || Ok(gatecl_devices::board_to_build_for(None)?))?;
        if let Some(folder) = &self.extract {
            extract(&binary, &self.binary, folder, self.top.as_deref(), self.tests.as_deref())?;
        }
        match &self.html {
            Some(file) => page::write(&binary, &self.binary, &self.sources, self.profile.as_deref(), file),
            None if self.extract.is_some() => Ok(()),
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
