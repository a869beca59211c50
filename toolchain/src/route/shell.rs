//! Writes a design in its board's whole shell: Verilog with the module `top`, and `top.lpf`.

use std::net::Ipv4Addr;
use std::path::Path;

use anyhow::{Context, Result};
use gatecl_boards::{BoardSpec, Ecp5, Ethernet, Link, Litex};
use gatecl_netlist::Netlist;
use gatecl_shell::Storage;
use serde::Deserialize;

use super::tools::run;

/// A Python that has LiteX.
pub const LITEX_PYTHON: &str = "litex-python";
const BARE_TOP: &str = include_str!("../../../boards/ecp5/top.v");
pub(crate) const GENERATOR: [(&str, &str); 3] = [
    ("shell.py", include_str!("../../../boards/litex/shell.py")),
    ("firmware.c", include_str!("../../../boards/litex/firmware.c")),
    ("firmware.ld", include_str!("../../../boards/litex/firmware.ld")),
];

/// The FPGA, as nextpnr names it, and the Verilog's files.
#[derive(Deserialize)]
pub struct Part {
    pub device: String,
    pub package: String,
    pub speed: u32,
    pub sources: Vec<String>,
}

#[derive(Deserialize)]
struct Facts {
    has_byte_masks: bool,
    #[serde(flatten)]
    part: Part,
}

pub fn address(link: &Ethernet) -> Ipv4Addr {
    link.address.unwrap_or(Ethernet::USUAL_ADDRESS)
}

pub fn write(design: Netlist, board: &BoardSpec, folder: &Path) -> Result<Part> {
    let (mut part, storage) = match (&board.litex, &board.ecp5) {
        (Some(litex), _) => from_litex(litex, board, folder)?,
        (None, bare) => {
            (bare_part(bare.as_ref().context("the board has no shell")?, board, folder)?, Storage::OnChip)
        }
    };
    put(folder, "shell.v", &gatecl_shell::enclose(design, board, storage)?.to_verilog()?)?;
    part.sources.push("shell.v".into());
    Ok(part)
}

fn put(folder: &Path, name: &str, text: &str) -> Result<()> {
    std::fs::write(folder.join(name), text).context("cannot write the files to route")
}

fn from_litex(
    Litex { target, options }: &Litex,
    board: &BoardSpec,
    folder: &Path,
) -> Result<(Part, Storage)> {
    let ethernet = if let Some(Link::Ethernet(link)) = &board.link { Some(link) } else { None };
    let settings = serde_json::json!({
        "target": target,
        "options": options,
        "clock_mhz": board.clock_mhz,
        "bytes": board.memory.bytes,
        "data_bits": board.memory.data_bits,
        "address": ethernet.map(|it| address(it).to_bits()),
        "port": ethernet.map(|it| it.port),
    });
    put(folder, "settings.json", &settings.to_string())?;
    GENERATOR.iter().try_for_each(|(name, text)| put(folder, name, text))?;
    run(folder, LITEX_PYTHON, &["shell.py"], &mut |_| ())
        .with_context(|| format!("cannot make the shell of `{}`", board.name))?;
    let Facts { has_byte_masks, part } = serde_json::from_slice(&std::fs::read(folder.join("facts.json"))?)?;
    Ok((part, Storage::Dram { has_byte_masks }))
}

fn bare_part(part: &Ecp5, board: &BoardSpec, folder: &Path) -> Result<Part> {
    let Ecp5 { device, package, speed, oscillator_mhz, pins } = part.clone();
    let [input, feedback, output] =
        part.dividers(board.clock_mhz).context("the PLL cannot make the clock")?;
    let high = part.pin_to_hold_high();
    let settings = format!(
        "`define INPUT_DIVIDER {input}\n`define FEEDBACK_DIVIDER {feedback}\n`define OUTPUT_DIVIDER {output}\n{}",
        high.map_or("", |_| "`define HOLDS_A_PIN_HIGH\n")
    );
    put(folder, "top.v", &(settings + BARE_TOP))?;
    let sites = [("oscillator", &*pins.oscillator), ("receive", &pins.receive), ("transmit", &pins.transmit)];
    let place = |(port, site)| {
        format!(
            "LOCATE COMP \"{port}\" SITE \"{site}\";\nIOBUF PORT \"{port}\" IO_TYPE=LVCMOS33 PULLMODE=UP;\n"
        )
    };
    let places: String = sites.into_iter().chain(high.map(|site| ("high", site))).map(place).collect();
    put(folder, "top.lpf", &format!("{places}FREQUENCY PORT \"oscillator\" {oscillator_mhz} MHZ;\n"))?;
    Ok(Part { device, package, speed, sources: vec!["top.v".into()] })
}
