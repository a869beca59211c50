//! Whether a binary suits a board. This is settled before any of it reaches the board.

use gatecl_bitstreams::{Binary, Bitfile, Section, Stage};
use gatecl_boards::Load;

use crate::BoardInfo;

pub(super) fn admit(binary: &Binary, board: &BoardInfo) -> Result<(), String> {
    let (manifest, spec) = (binary.manifest(), &board.spec);
    let (name, is_preloaded) =
        (&spec.name, spec.link.as_ref().is_some_and(|it| *it.load() == Load::Preloaded));
    Err(match (&manifest.board, board.takes, binary.section(board.takes)) {
        (None, ..) => "the binary is for a CPU, and this device is an accelerator".into(),
        _ if manifest.stage != Stage::Executable => "the binary has yet to be linked".into(),
        (Some(other), Section::Bitstream, _) if other != name => {
            format!("the binary is for the board `{other}`, and this one is `{name}`")
        }
        (_, Section::Bitstream, Some(bytes)) => {
            return Bitfile::parse(bytes)?.check_part(name, spec.part.as_deref());
        }
        (_, _, Some(_)) => return Ok(()),
        _ if manifest.kernels.is_empty() || is_preloaded => return Ok(()),
        (_, Section::Bitstream, None) if spec.ecp5.is_some() => {
            format!("the binary holds no bitstream: make one with `gatecl build --board {name}`")
        }
        (_, Section::Bitstream, None) => format!(
            "the binary holds no bitstream for `{name}`: route what `gatecl inspect --extract` writes, \
             and add the bitstream with `gatecl pack`"
        ),
        _ => "the binary holds no netlist to simulate: add the RTL to its manifest, and pack it again".into(),
    })
}
