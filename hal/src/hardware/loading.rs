//! The ways in which a bitstream reaches a board from outside its link.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use gatecl_bitstreams::{Binary, Bitfile, Section};
use gatecl_boards::Load;
use tempfile::NamedTempFile;

use super::{cannot, locate, read_text, unavailable, write_text};
use crate::{ErrorKind, Result};

fn bitstream(binary: &Binary) -> Result<&[u8]> {
    let bytes = binary.section(Section::Bitstream);
    bytes.ok_or_else(|| ErrorKind::InvalidBinary.because("the binary holds no bitstream"))
}

/// The bitstream as the words that a configuration port takes.
pub(super) fn words(binary: &Binary) -> Result<impl Iterator<Item = u32>> {
    let file = Bitfile::parse(bitstream(binary)?).map_err(|cause| ErrorKind::InvalidBinary.because(cause))?;
    let word = |bytes: &[u8]| u32::from_be_bytes(std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0xff)));
    Ok(file.payload.chunks(4).map(word))
}

pub(super) fn load(load: &Load, binary: &Binary) -> Result<()> {
    match load {
        Load::Preloaded => Ok(()),
        Load::Command(command) => by_command(command, bitstream(binary)?),
        Load::FpgaManager(name) => {
            by_manager(name, &words(binary)?.flat_map(u32::to_le_bytes).collect::<Vec<_>>())
        }
        Load::Port => Err(unavailable("the board has no configuration port")),
    }
}

fn stored(folder: &Path, suffix: &str, bytes: &[u8]) -> Result<NamedTempFile> {
    let file = tempfile::Builder::new().prefix("gatecl-").suffix(suffix).tempfile_in(folder);
    let file = file.and_then(|mut file| file.write_all(bytes).map(|()| file));
    file.map_err(cannot(format!("write the bitstream into {}", folder.display())))
}

fn by_command(command: &[String], bitstream: &[u8]) -> Result<()> {
    let file = stored(&std::env::temp_dir(), ".bit", bitstream)?;
    let (program, arguments) = command.split_first().expect("a checked board file names a program");
    let output = Command::new(program).args(arguments).arg(file.path()).stdin(Stdio::null()).output();
    let output = output.map_err(cannot(format!("run {program}")))?;
    if output.status.success() {
        return Ok(());
    }
    let said =
        String::from_utf8_lossy(if output.stderr.is_empty() { &output.stdout } else { &output.stderr });
    let last = said.trim().lines().last().unwrap_or("it said nothing");
    Err(unavailable(format!("{program} did not load the design ({}): {last}", output.status)))
}

/// Through the attributes that AMD's kernels add to the FPGA manager.
fn by_manager(name: &str, payload: &[u8]) -> Result<()> {
    let (manager, file) = (locate::fpga_manager(name), stored(locate::FIRMWARE.as_ref(), ".bin", payload)?);
    write_text(&manager.join("flags"), 0)?;
    write_text(&manager.join("firmware"), file.path().file_name().unwrap_or_default().display())?;
    match read_text(&manager.join("state"))?.as_str() {
        "operating" => Ok(()),
        state => {
            Err(unavailable(format!("the FPGA manager did not load the design: its state is `{state}`")))
        }
    }
}
