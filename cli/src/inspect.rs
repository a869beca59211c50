//! `gatecl inspect`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use gatecl_bitstreams::{Binary, Section};
use gatecl_netlist::Netlist;

use crate::files::size;
use crate::{files, pack, vivado};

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
    let write = |name: &str, bytes: &[u8]| -> Result<()> {
        let path = folder.join(name);
        files::write(&path, bytes)?;
        Ok(writeln!(std::io::stdout(), "{}", path.display())?)
    };
    for section in Section::ALL {
        let Some(mut bytes) = binary.section(section) else { continue };
        let verilog;
        let name = match section {
            Section::Manifest => "manifest.toml",
            Section::Netlist => {
                let netlist = Netlist::from_bytes(bytes)?;
                for (name, text) in vivado::files(binary.manifest(), &netlist)? {
                    write(name, text.as_bytes())?;
                }
                verilog = netlist.to_verilog()?;
                bytes = verilog.as_bytes();
                "design.v"
            }
            Section::Object => "program.o",
            Section::Bitstream => "design.bit",
            Section::Report => "report.txt",
            Section::Bitcode => "program.bc",
        };
        write(name, bytes)?;
    }
    Ok(())
}
