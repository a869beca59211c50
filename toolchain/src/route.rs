//! Places and routes a design, in the serial shell, for a Lattice ECP5: Yosys, nextpnr and ecppack.

mod report;

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use gatecl_bitstreams::{Binary, Section};
use gatecl_boards::{BoardSpec, Ecp5};
use gatecl_client::{Output, Response, failure, pack};
use gatecl_netlist::Netlist;

use self::report::RouteReport;

const TOP: &str = include_str!("../../boards/ecp5/top.v");
/// The lines with which nextpnr's steps begin, and what the user is told. No result depends on them.
const STEPS: [(&str, &str); 2] = [("Device utilisation", "Placing"), ("Routing globals", "Routing")];

/// Adds a bitstream to a binary that has only a netlist, if its board is one that open tools route.
pub fn complete(output: Output, board: &BoardSpec, progress: &mut dyn FnMut(&str)) -> Response {
    let Some(part) = &board.ecp5 else { return Ok(output) };
    let binary = Binary::parse(&output.bytes[..]).map_err(failure)?;
    let mut manifest = binary.manifest().clone();
    let hardware = manifest.hardware.as_mut().filter(|hardware| hardware.bitstream.is_none());
    let (Some(hardware), Some(netlist)) = (hardware, binary.section(Section::Netlist)) else {
        return Ok(output);
    };
    let (bitstream, summary) =
        route(netlist, board, part, progress).map_err(|cause| failure(cause).after(&output.log))?;
    hardware.clock_mhz = Some(board.clock_mhz);
    let report = [binary.section(Section::Report).unwrap_or_default(), summary.as_bytes()].concat();
    let mut sections = vec![
        (Section::Netlist, netlist.to_vec()),
        (Section::Bitstream, bitstream),
        (Section::Report, report),
    ];
    sections.extend(binary.section(Section::ReportData).map(|data| (Section::ReportData, data.to_vec())));
    pack(manifest, sections, output.log + &summary)
}

/// Gives the bitstream, and lines for the report.
fn route(
    design: &[u8],
    board: &BoardSpec,
    part: &Ecp5,
    progress: &mut dyn FnMut(&str),
) -> Result<(Vec<u8>, String)> {
    let design = Netlist::from_bytes(design)?;
    let verilog = gatecl_shell::enclose(design, board)?.to_verilog()?;
    let unwritable = "cannot write the files to route";
    let folder = tempfile::tempdir().context(unwritable)?;
    let folder = folder.path();
    for (name, text) in [("shell.v", &*verilog), ("top.v", TOP), ("pins.lpf", &constraints(part))] {
        std::fs::write(folder.join(name), text).context(unwritable)?;
    }

    progress("Synthesising");
    let [input, feedback, output] =
        part.dividers(board.clock_mhz).context("the PLL cannot make the clock")?;
    let script = format!(
        "read_verilog -DGATECL_RAM_STARTS_AT_ZERO shell.v top.v; \
         chparam -set INPUT_DIVIDER {input} -set FEEDBACK_DIVIDER {feedback} -set OUTPUT_DIVIDER {output} top; \
         synth_ecp5 -top top -json top.json"
    );
    run(folder, "yosys", &["-q", "-p", &script], &mut |_| ())?;

    let Ecp5 { device, package, speed, .. } = part;
    let arguments = format!(
        "--{device} --package {package} --speed {speed} --json top.json --lpf pins.lpf --report report.json \
         --seed 1 --timing-allow-fail"
    );
    let nextpnr = |more: &[&str], hear: &mut dyn FnMut(&str)| {
        let arguments: Vec<_> = arguments.split(' ').chain(more.iter().copied()).collect();
        run(folder, "nextpnr-ecp5", &arguments, hear)?;
        RouteReport::read(&folder.join("report.json"))
    };
    let routed = nextpnr(&["--textcfg", "top.config"], &mut |line| {
        STEPS.iter().filter(|(start, _)| line.contains(start)).for_each(|(_, step)| progress(step));
    });
    // A run that fails leaves no report, but one that only packs does, and tells whether the design fits.
    if routed.is_err()
        && let Ok(packed) = nextpnr(&["--pack-only"], &mut |_| ())
    {
        packed.check_fit(&board.name)?;
    }
    let summary = routed?.summary(board.clock_mhz)?;

    progress("Packing the bitstream");
    run(folder, "ecppack", &["--compress", "top.config", "top.bit"], &mut |_| ())?;
    let bitstream = std::fs::read(folder.join("top.bit"));
    Ok((bitstream.context("ecppack left no bitstream")?, summary))
}

fn constraints(Ecp5 { pins, oscillator_mhz, .. }: &Ecp5) -> String {
    let pins = [("oscillator", &pins.oscillator), ("receive", &pins.receive), ("transmit", &pins.transmit)];
    let place = |(port, site)| {
        format!(
            "LOCATE COMP \"{port}\" SITE \"{site}\";\nIOBUF PORT \"{port}\" IO_TYPE=LVCMOS33 PULLMODE=UP;\n"
        )
    };
    pins.map(place).concat() + &format!("FREQUENCY PORT \"oscillator\" {oscillator_mhz} MHZ;\n")
}

/// Paths are relative to `folder`, since YoWASP's builds of the tools see no other.
fn run(folder: &Path, tool: &str, arguments: &[&str], hear: &mut dyn FnMut(&str)) -> Result<()> {
    let mut command = Command::new(gatecl_client::tool(tool));
    command.args(arguments).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::piped());
    command.envs(gatecl_client::cache_folder().map(|cache| ("YOWASP_CACHE_DIR", cache.join("tools/yowasp"))));
    let failed =
        |error: io::Error| anyhow!("cannot run {tool}: {error}; put it on PATH, or run `make route-tools`");
    let mut child = command.spawn().map_err(failed)?;
    let mut complaints = Vec::new();
    for line in
        BufReader::new(child.stderr.take().expect("a pipe was asked for")).split(b'\n').map_while(Result::ok)
    {
        let line = String::from_utf8_lossy(&line);
        hear(&line);
        complaints.extend((!line.starts_with("Info:") && !line.trim().is_empty()).then(|| line.into_owned()));
    }
    let (status, last) = (child.wait().map_err(failed)?, &complaints[complaints.len().saturating_sub(5)..]);
    ensure!(status.success(), "{tool} failed ({status}):\n{}", last.join("\n"));
    Ok(())
}
