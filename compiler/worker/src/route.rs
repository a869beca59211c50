//! Places and routes a design, in the serial shell, for a Lattice ECP5: Yosys, nextpnr and ecppack.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use gatecl_bitstreams::{Binary, Section};
use gatecl_boards::{BoardSpec, Ecp5};
use gatecl_client::{Output, Response};
use gatecl_netlist::Netlist;

use crate::build::{failure, pack};

const TOP: &str = include_str!("../../../boards/ecp5/top.v");
/// How nextpnr's steps begin, and what the user is told.
const STEPS: [(&str, &str); 2] = [("Device utilisation", "Placing"), ("Routing globals", "Routing")];
/// nextpnr's names for what a design most often runs out of.
const RESOURCES: [(&str, &str); 5] = [
    ("TRELLIS_COMB", "LUTs"),
    ("TRELLIS_FF", "flip-flops"),
    ("TRELLIS_RAMW", "LUT RAMs"),
    ("DP16KD", "block RAMs"),
    ("MULT18X18D", "multipliers"),
];

/// Adds a bitstream to a binary that has only a netlist, if its board is one that open tools route.
pub fn complete(output: Output, board: &BoardSpec, progress: &mut dyn FnMut(&str)) -> Response {
    let Some(part) = &board.ecp5 else { return Ok(output) };
    let binary = Binary::parse(&output.bytes[..]).map_err(failure)?;
    let mut manifest = binary.manifest().clone();
    let hardware = manifest.hardware.as_mut().filter(|hardware| hardware.bitstream.is_none());
    let (Some(hardware), Some(netlist)) = (hardware, binary.section(Section::Netlist)) else {
        return Ok(output);
    };
    let (bitstream, summary) = route(netlist, board, part, progress)
        .map_err(|cause| gatecl_client::Failure::program(format!("{}error: {cause}\n", output.log)))?;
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
) -> Result<(Vec<u8>, String), String> {
    let design = Netlist::from_bytes(design).map_err(|error| error.to_string())?;
    let verilog = gatecl_shell::enclose(design, board)?.to_verilog().map_err(|error| error.to_string())?;
    let unwritable = |error| format!("cannot write the files to route: {error}");
    let folder = tempfile::tempdir().map_err(unwritable)?;
    let folder = folder.path();
    for (name, text) in [("shell.v", &*verilog), ("top.v", TOP), ("pins.lpf", &constraints(part))] {
        std::fs::write(folder.join(name), text).map_err(unwritable)?;
    }

    progress("Synthesising");
    let [input, feedback, output] = part.dividers(board.clock_mhz).ok_or("the PLL cannot make the clock")?;
    let script = format!(
        "read_verilog -DGATECL_RAM_STARTS_AT_ZERO shell.v top.v; \
         chparam -set INPUT_DIVIDER {input} -set FEEDBACK_DIVIDER {feedback} -set OUTPUT_DIVIDER {output} top; \
         synth_ecp5 -top top -json top.json"
    );
    run(folder, "yosys", &["-q", "-p", &script], &mut |_| ())?;

    let Ecp5 { device, package, speed, .. } = part;
    let arguments = format!(
        "--{device} --package {package} --speed {speed} --json top.json --lpf pins.lpf --textcfg top.config \
         --seed 1 --timing-allow-fail"
    );
    let mut findings = Findings::default();
    let routed = run(folder, "nextpnr-ecp5", &arguments.split(' ').collect::<Vec<_>>(), &mut |line| {
        STEPS.iter().filter(|(start, _)| line.contains(start)).for_each(|(_, step)| progress(step));
        findings.note(line);
    });
    findings.check_room(&board.name).and(routed)?;
    let summary = findings.summary(board.clock_mhz)?;

    progress("Packing the bitstream");
    run(folder, "ecppack", &["--compress", "top.config", "top.bit"], &mut |_| ())?;
    let bitstream = std::fs::read(folder.join("top.bit"));
    Ok((bitstream.map_err(|error| format!("ecppack left no bitstream: {error}"))?, summary))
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
fn run(folder: &Path, tool: &str, arguments: &[&str], hear: &mut dyn FnMut(&str)) -> Result<(), String> {
    let mut command = Command::new(gatecl_client::tool(tool));
    command.args(arguments).current_dir(folder).stdout(Stdio::null()).stderr(Stdio::piped());
    command.envs(gatecl_client::cache_folder().map(|cache| ("YOWASP_CACHE_DIR", cache.join("tools/yowasp"))));
    let failed =
        |error: io::Error| format!("cannot run {tool}: {error}; put it on PATH, or run `make route-tools`");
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
    status.success().then_some(()).ok_or_else(|| format!("{tool} failed ({status}):\n{}", last.join("\n")))
}

/// What nextpnr's log tells.
#[derive(Default)]
struct Findings {
    /// A resource, how many are used, and how many there are.
    usage: Vec<(String, u64, u64)>,
    megahertz: Option<f64>,
    /// The first and the last net of the slowest path.
    path: Vec<String>,
    in_path: bool,
}

impl Findings {
    fn note(&mut self, line: &str) {
        let words: Vec<_> = line.split([' ', '\t', '/', ':']).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["Info", cell, used, all, share] if share.ends_with('%') => {
                let name = RESOURCES.iter().find(|(known, _)| *known == cell).map_or(cell, |(_, name)| name);
                self.usage.extend(
                    used.parse().ok().zip(all.parse().ok()).map(|(used, all)| (name.into(), used, all)),
                );
            }
            [_, "Max", "frequency", .., reached, "MHz", _, "at", _, _] => {
                self.megahertz = reached.parse().ok()
            }
            ["Info", "Critical", "path", "report", "for", kind, ..] => self.in_path = kind == "clock",
            _ if self.in_path => {
                if let Some(net) = words.iter().skip_while(|&&word| word != "Net").nth(1) {
                    self.path.truncate(1);
                    self.path.push(net.chars().take(80).collect());
                }
            }
            _ => {}
        }
    }

    fn check_room(&self, board: &str) -> Result<(), String> {
        let over = self.usage.iter().filter(|(_, used, all)| used > all);
        let over: Vec<_> = over
            .map(|(name, used, all)| format!("{used} {name} of {all}, {} too many", used - all))
            .collect();
        over.is_empty()
            .then_some(())
            .ok_or_else(|| format!("the design does not fit {board}: it needs {}", over.join("; ")))
    }

    fn summary(&self, clock_mhz: u32) -> Result<String, String> {
        let (reached, wanted) =
            (self.megahertz.ok_or("nextpnr did not report a clock")?, f64::from(clock_mhz));
        if reached < wanted {
            return Err(format!(
                "the design misses timing: it reaches {reached:.1} MHz of {clock_mhz}, as the path from {} is \
                 {:.2} ns too long; lower `clock_mhz` or `logic_depth` in a copy of the board file",
                self.path.join(" to "),
                1000.0 / reached - 1000.0 / wanted,
            ));
        }
        let usage = self.usage.iter().filter(|(name, ..)| RESOURCES.iter().any(|(_, known)| known == name));
        let usage: Vec<_> = usage.map(|(name, used, all)| format!("{used} of {all} {name}")).collect();
        Ok(format!(
            "routed for {clock_mhz} MHz, and reaches {reached:.1} MHz\n  with the shell: {}\n",
            usage.join(", ")
        ))
    }
}
