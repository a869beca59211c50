//! A design in its shell, clocked at its pins, behind a pseudo-terminal.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use anyhow::{Context, Result, bail};
use gatecl_bitstreams::{Bitfile, Section};
use gatecl_boards::{BoardSpec, Link, frames};
use gatecl_devices::SIMULATOR_TOOLS;
use gatecl_netlist::{Circuit, Netlist};
use gatecl_simulator::{EngineChoice, Line};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::designs::Designs;

/// The clock stops after this many cycles of silence, which is more than any operation takes.
const QUIET_CYCLES: u64 = 80_000;
/// The adapter's clock is not the board's.
const BAUD_ERROR: f64 = 1.01;

/// The other end of the wires: a USB adapter's UART.
struct Adapter {
    cycles_per_bit: f64,
    cycle: u64,
    last_traffic: u64,
    /// When the byte that is arriving began, how many of its bits have come, and those.
    arriving: Option<(u64, u32, u32)>,
    received: Vec<u8>,
}

impl Adapter {
    /// Runs for the time of one byte, in which it sends that or else nothing.
    fn run(&mut self, line: &mut Line, byte: Option<u8>) {
        let bits = byte.map_or(u32::MAX, |byte| u32::from(byte) << 1 | !0x1ff);
        for cycle in 0..(10.0 * self.cycles_per_bit).round() as u32 {
            let level = line.step(bits >> (f64::from(cycle) / self.cycles_per_bit) as u32 & 1 != 0);
            self.cycle += 1;
            self.sample(level);
        }
        if byte.is_some() || self.arriving.is_some() {
            self.last_traffic = self.cycle;
        }
    }

    fn sample(&mut self, level: bool) {
        self.arriving = match self.arriving {
            None => (!level).then_some((self.cycle, 0, 0)),
            Some((start, count, _))
                if ((self.cycle - start) as f64) < (f64::from(count) + 0.5) * self.cycles_per_bit =>
            {
                return;
            }
            Some((_, 9, bits)) => {
                assert!(level && bits & 1 == 0, "the shell sent a byte without its start or stop bit");
                self.received.push((bits >> 1) as u8);
                None
            }
            Some((start, count, bits)) => Some((start, count + 1, bits | u32::from(level) << count)),
        };
    }
}

/// A loader takes the USB adapter from Linux, which hangs its port up and later makes another.
struct Terminal {
    port: File,
    /// Without it the port would hang up whenever no host has it open.
    _other_end: OwnedFd,
}

impl Terminal {
    fn appear(folder: &Path) -> Result<Self> {
        let (ends, link) = (nix::pty::openpty(None, None)?, folder.join("port"));
        _ = std::fs::remove_file(&link);
        std::os::unix::fs::symlink(nix::unistd::ttyname(&ends.slave)?, link)?;
        Ok(Terminal { port: ends.master.into(), _other_end: ends.slave })
    }
}

struct Noise(Option<u32>, fastrand::Rng);

impl Noise {
    fn pass(&mut self, byte: u8) -> Option<u8> {
        match self.0.map(|one_in| self.1.u32(..2 * one_in)) {
            Some(0) => println!("dropped"),
            Some(1) => {
                println!("damaged");
                return Some(byte ^ self.1.u8(1..));
            }
            _ => return Some(byte),
        }
        None
    }
}

fn configure(board: &BoardSpec, folder: &Path, bitstream: &[u8]) -> Result<Line> {
    let payload = Bitfile::parse(bitstream)?.payload;
    let (path, binary) =
        Designs(folder.into()).load(payload).context("the bitstream is of no known design")?;
    let design = Netlist::from_bytes(binary.section(Section::Netlist).context("no netlist")?)?;
    // An earlier release's shell is kept whole, with its design.
    let mut shell = match std::fs::read(path.with_extension("shell")) {
        Ok(kept) => Netlist::from_bytes(&kept)?,
        Err(_) => gatecl_shell::enclose(design, board, gatecl_shell::Storage::OnChip)?,
    };
    let locked = shell.inputs.extract_if(.., |port| port.name == "locked").next().context("no `locked`")?;
    let circuit = Circuit::from(shell);
    circuit.signal(locked.net).drive(circuit.bit(true));
    Line::new(circuit.finish("board"), EngineChoice::Compiled, SIMULATOR_TOOLS)
}

pub fn serve(board: &BoardSpec, folder: &Path, noise: Option<u32>) -> Result<()> {
    let Some(Link::Serial(link)) = &board.link else { bail!("the board has no serial link") };
    let (mut terminal, loader) = (Terminal::appear(folder)?, UnixListener::bind(folder.join("loader"))?);
    let mut noise = Noise(noise, fastrand::Rng::with_seed(1));
    let cycles_per_bit = f64::from(board.clock_mhz) * 1e6 / f64::from(link.baud) * BAUD_ERROR;
    let mut adapter =
        Adapter { cycles_per_bit, cycle: 0, last_traffic: 0, arriving: None, received: Vec::new() };
    let (mut fpga, mut to_send) = (None, VecDeque::new());
    println!("ready");
    loop {
        let is_quiet = fpga.is_none() || adapter.cycle - adapter.last_traffic > QUIET_CYCLES;
        let mut files =
            [terminal.port.as_fd(), loader.as_fd()].map(|file| PollFd::new(file, PollFlags::POLLIN));
        poll(&mut files, if is_quiet { PollTimeout::NONE } else { PollTimeout::ZERO })?;
        let [has_bytes, has_bitstream] = files.map(|file| file.any() == Some(true));
        if has_bitstream {
            let (mut stream, mut bitstream) = (loader.accept()?.0, Vec::new());
            stream.read_to_end(&mut bitstream)?;
            fpga = configure(board, folder, &bitstream).map_err(|error| write!(stream, "{error:#}")).ok();
            (adapter.arriving, adapter.last_traffic) = (None, adapter.cycle);
            to_send.clear();
            terminal = Terminal::appear(folder)?;
            fpga.iter_mut().for_each(|line| adapter.run(line, None));
        }
        if has_bytes && !has_bitstream {
            let mut bytes = [0; 4096];
            let count = terminal.port.read(&mut bytes)?;
            to_send.extend(
                bytes[..count].iter().filter(|_| fpga.is_some()).filter_map(|&byte| noise.pass(byte)),
            );
        }
        let Some(line) = &mut fpga else { continue };
        (0..8).for_each(|_| adapter.run(line, to_send.pop_front()));
        if adapter.received.len() >= 64 || adapter.received.contains(&frames::END) {
            terminal.port.write_all(
                &adapter.received.drain(..).filter_map(|byte| noise.pass(byte)).collect::<Vec<_>>(),
            )?;
        }
    }
}

pub fn load(folder: &Path, bitstream: &Path) -> Result<()> {
    let (mut stream, mut refusal) = (UnixStream::connect(folder.join("loader"))?, String::new());
    stream.write_all(&std::fs::read(bitstream)?)?;
    stream.shutdown(std::net::Shutdown::Write)?;
    stream.read_to_string(&mut refusal)?;
    if !refusal.is_empty() {
        eprintln!("{refusal}");
        std::process::exit(1);
    }
    Ok(())
}
