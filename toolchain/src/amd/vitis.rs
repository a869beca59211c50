//! An RTL kernel, and how Vitis links it into an Alveo's platform.

use anyhow::Result;
use gatecl_bitstreams::Manifest;
use gatecl_boards::BoardSpec;
use gatecl_netlist::Netlist;
use gatecl_shell::top::NAME;

use super::{Files, kernel, text, vivado};

pub fn files(
    manifest: &Manifest,
    top: &Netlist,
    board: &BoardSpec,
    (platform, bank): (&str, &str),
) -> Result<(Files, Vec<String>)> {
    let mut files = kernel::files(manifest, top, &format!("{NAME}.v"), &board.memory)?;
    let stripes = manifest.hardware.as_ref().and_then(|it| it.stripes);
    let each = board.memory.bank_count() / stripes.map_or(1, |it| it.ports);
    let mut link = format!("platform={platform}\nkernel_frequency={}\n\n", board.clock_mhz);
    link += &format!("[connectivity]\nnk={NAME}:1:{NAME}_1\n");
    for (index, (port, _)) in (0..).zip(kernel::memory_ports(top)?) {
        let first = if stripes.is_some() { index * each } else { 0 };
        let banks = if each == 1 { first.to_string() } else { format!("{first}:{}", first + each - 1) };
        link += &format!("sp={NAME}_1.{port}:{bank}[{banks}]\n");
    }
    files.push(text("link.cfg", link));
    let commands = vec![
        vivado("package.tcl", board),
        "v++ --link --target hw --config link.cfg -o design.xclbin design.xo".into(),
    ];
    Ok((files, commands))
}
