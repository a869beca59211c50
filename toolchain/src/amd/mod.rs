//! Writes what AMD's tools need to take a design to a board. It runs none of them.

pub mod kernel;
mod kria;
mod pcie;
mod vitis;

use anyhow::{Context, Result, ensure};
use gatecl_bitstreams::{Binary, Section};
use gatecl_boards::{BoardSpec, Project, card};
use gatecl_netlist::Netlist;
use gatecl_shell::top;

/// Runs the tools, in the project's folder.
pub const SCRIPT: &str = "build.sh";

/// By their paths in a folder.
pub type Files = Vec<(String, Vec<u8>)>;

/// The programs that `SCRIPT` runs, and the file that it leaves for the board.
pub fn tools_and_product(project: &Project) -> (&'static [&'static str], &'static str) {
    match project {
        Project::Kria { .. } => (&["vivado", "bootgen", "dtc"], "design.bit"),
        Project::Vitis { .. } => (&["vivado", "v++"], "design.xclbin"),
        Project::Litex(_) => (&["vivado"], "top.bit"),
    }
}

/// The design in gatecl's top, as the board's project has it.
pub fn top_of(binary: &Binary, board: &BoardSpec) -> Result<Netlist> {
    let ends = binary.manifest().all_kernels().flat_map(|kernel| {
        let own = kernel.args.iter().filter_map(|it| Some(it.offset? + it.value_size().unwrap_or(8)));
        own.chain([0x100]).map(|end| u64::from(kernel.base) + u64::from(end))
    });
    let (end, most) = (ends.max().unwrap_or(0), card::SHELL_IN_TOP);
    ensure!(
        end <= most.into(),
        "the design's registers reach to {end:#x}, and gatecl's top has room up to {most:#x}"
    );
    let design = Netlist::from_bytes(binary.section(Section::Netlist).context("the binary has no netlist")?)?;
    let has_one_port = matches!(board.project, Some(Project::Litex(_)));
    Ok(top::enclose(design, has_one_port.then_some(board.memory.data_bits))?)
}

/// For a binary of one design.
pub fn project(binary: &Binary, board: &BoardSpec, project: &Project) -> Result<Files> {
    let top = top_of(binary, board)?;
    let (mut files, commands) = match project {
        Project::Kria { board: name } => kria::files(binary.manifest(), &top, board, name)?,
        Project::Vitis { platform, bank } => vitis::files(binary.manifest(), &top, board, (platform, bank))?,
        Project::Litex(litex) => pcie::files(board, litex)?,
    };
    let script = format!("#!/bin/sh\nset -eu\ncd \"$(dirname \"$0\")\"\n{}\n", commands.join("\n"));
    files.extend([text(&format!("{}.v", top::NAME), top.to_verilog()?), text(SCRIPT, script)]);
    Ok(files)
}

fn text(name: &str, text: impl Into<String>) -> (String, Vec<u8>) {
    (name.into(), text.into().into_bytes())
}

/// Puts a line that sets each variable before a script. The values have been checked to be plain words.
fn tcl(variables: &[(&str, String)], script: &str) -> String {
    variables.iter().map(|(name, value)| format!("set {name} {{{value}}}\n")).collect::<String>()
        + "\n"
        + script
}

fn vivado(script: &str, board: &BoardSpec) -> String {
    format!("vivado -mode batch -source {script} -tclargs {}", board.part.as_deref().unwrap_or_default())
}
