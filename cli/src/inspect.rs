//! `gatecl inspect`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gatecl_bitstreams::{Binary, Section};
use gatecl_netlist::Netlist;

use crate::devices::size;
use crate::files;

#[derive(clap::Args)]
pub struct Inspect {
    binary: PathBuf,
    /// Write the manifest, the report, the Verilog and the bitstream into a folder
    #[arg(long, value_name = "DIR")]
    extract: Option<PathBuf>,
}

impl Inspect {
    pub fn run(self) -> Result<()> {
        let binary =
            Binary::parse(files::read(&self.binary)?).with_context(|| self.binary.display().to_string())?;
        match &self.extract {
            Some(folder) => extract(&binary, folder),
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

fn extract(binary: &Binary, folder: &Path) -> Result<()> {
    files::create_folder(folder)?;
    for section in Section::ALL {
        let Some(mut bytes) = binary.section(section) else { continue };
        let verilog;
        let name = match section {
            Section::Manifest => "manifest.toml",
            Section::Netlist => {
                verilog = Netlist::from_bytes(bytes)?.to_verilog()?;
                bytes = verilog.as_bytes();
                "design.v"
            }
            Section::Object => "program.o",
            Section::Bitstream => "design.bit",
            Section::Report => "report.txt",
            Section::Bitcode => "program.bc",
        };
        let path = folder.join(name);
        files::write(&path, bytes)?;
        writeln!(std::io::stdout(), "{}", path.display())?;
    }
    Ok(())
}
