//! A simulated FPGA cannot run a bitstream, so it runs the netlist of the binary that holds the same one.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use gatecl_bitstreams::{Binary, Bitfile, Section};
use gatecl_boards::BoardSpec;
use gatecl_netlist::Netlist;

/// A folder of binaries.
#[derive(Clone)]
pub struct Designs(pub PathBuf);

pub fn read(path: &Path) -> Result<Arc<Binary>> {
    Ok(Arc::new(Binary::parse(std::fs::read(path)?)?))
}

pub fn attach(path: &Path, bitstream: &Path) -> Result<()> {
    let binary = read(path)?;
    let netlist = binary.section(Section::Netlist).context("the binary has no netlist")?;
    let sections = [(Section::Netlist, netlist.to_vec()), (Section::Bitstream, std::fs::read(bitstream)?)];
    Ok(std::fs::write(path, Binary::new(binary.manifest().clone(), sections)?.bytes())?)
}

pub fn enclose(path: &Path, board: &BoardSpec, folder: &Path) -> Result<()> {
    let design =
        Netlist::from_bytes(read(path)?.section(Section::Netlist).context("the binary has no netlist")?)?;
    gatecl_toolchain::route::shell::write(design, board, folder).map(drop)
}

impl Designs {
    /// Also tells the test, on standard output.
    pub fn load(&self, payload: &[u8]) -> Option<(PathBuf, Arc<Binary>)> {
        self.0.read_dir().ok()?.flatten().map(|entry| entry.path()).find_map(|path| {
            path.extension().filter(|extension| *extension == "gclbin")?;
            let binary = read(&path).ok()?;
            let file = Bitfile::parse(binary.section(Section::Bitstream)?).ok()?;
            binary.section(Section::Netlist).filter(|_| file.payload == payload)?;
            println!("loaded {}", path.file_stem()?.display());
            Some((path, binary))
        })
    }
}
