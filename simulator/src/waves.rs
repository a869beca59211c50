//! A launch's waveform, as an FST file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufWriter;
use std::path::PathBuf;

use anyhow::Result;
use fst_writer::{
    FstBodyWriter, FstFileType, FstInfo, FstScopeType, FstSignalId, FstSignalType, FstVarDirection,
    FstVarType,
};
use gatecl_netlist::Name;
use gatecl_plan::Slot;

use crate::bench::Bench;
use crate::design::Design;
use crate::report::unit_name;

/// How much of the waveform is held in memory.
const BUFFER_BYTES: usize = 16 << 20;

pub struct Waves {
    path: PathBuf,
    /// The first failure ends the writing, and shows when the launch ends.
    writer: fst_writer::Result<FstBodyWriter<BufWriter<File>>>,
    clock: FstSignalId,
    /// With the value last written, which is empty at first.
    signals: Vec<(FstSignalId, Slot, Vec<u8>)>,
    picoseconds_a_cycle: u64,
}

/// Each signal's scopes and name. Without `inside`, only the ports.
fn signals(design: &Design, inside: bool) -> Vec<(Vec<String>, Slot)> {
    let ports = design.netlist.inputs.len() + design.netlist.outputs.len();
    let path = |it: &Name| {
        design.netlist.path(it.instance).into_iter().chain(it.name.split('.')).map(Into::into).collect()
    };
    let named = design.layout.observed.iter().take(if inside { usize::MAX } else { ports });
    let mut signals: Vec<(Vec<String>, Slot)> = named.map(|(slot, name)| (path(name), *slot)).collect();
    for (probe, slots) in design.netlist.probes.iter().zip(&design.layout.observed_probes).filter(|_| inside)
    {
        let names =
            ["busy".into()].into_iter().chain(probe.waits.iter().map(|wait| format!("waits for {}", wait.0)));
        for (name, &slot) in names.zip(slots) {
            signals.push((vec![probe.kernel.clone(), "source".into(), unit_name(probe), name], slot));
        }
    }
    // Viewers take a space for the start of a range of bits, and a dot for a scope.
    let plain = |name: &String| name.chars().take(200).collect::<String>().replace([' ', '.', '\0'], "_");
    signals.iter_mut().for_each(|(path, _)| *path = path.iter().map(plain).collect());
    let mut counts = BTreeMap::new();
    for (path, _) in &mut signals {
        let count = counts.entry(path.clone()).and_modify(|count| *count += 1).or_insert(0);
        path.last_mut().into_iter().filter(|_| *count > 0).for_each(|name| *name += &format!("_{count}"));
    }
    signals.sort_by(|(a, _), (b, _)| a[..a.len() - 1].cmp(&b[..b.len() - 1]));
    signals
}

impl Waves {
    pub fn create(path: PathBuf, bench: &Bench, clock_mhz: u32) -> Result<Waves> {
        Waves::declare(path.clone(), bench, clock_mhz).map_err(|error| failure(&path, error))
    }

    fn declare(path: PathBuf, bench: &Bench, clock_mhz: u32) -> fst_writer::Result<Waves> {
        let info = FstInfo {
            start_time: 0,
            timescale_exponent: -12,
            version: concat!("gatecl ", env!("CARGO_PKG_VERSION")).into(),
            date: String::new(),
            file_type: FstFileType::Verilog,
        };
        let mut header = fst_writer::open_fst(&path, &info)?;
        let (kind, direction) = (FstVarType::Wire, FstVarDirection::Implicit);
        header.scope("design", "", FstScopeType::Module)?;
        let clock = header.var("ap_clk", FstSignalType::bit_vec(1), kind, direction, None)?;
        let (mut open, mut declared) = (Vec::new(), Vec::new());
        for (mut scopes, slot) in signals(&bench.design, bench.engine.shows_inside()) {
            let name = scopes.pop().unwrap_or_default();
            let shared = open.iter().zip(&scopes).take_while(|(a, b)| a == b).count();
            (shared..open.len()).try_for_each(|_| header.up_scope())?;
            scopes[shared..].iter().try_for_each(|scope| header.scope(scope, "", FstScopeType::Module))?;
            open = scopes;
            let id = header.var(name, FstSignalType::bit_vec(slot.width), kind, direction, None)?;
            declared.push((id, slot, Vec::new()));
        }
        (0..=open.len()).try_for_each(|_| header.up_scope())?;
        let picoseconds_a_cycle = 1_000_000 / u64::from(clock_mhz);
        Ok(Waves { path, writer: Ok(header.finish()?), clock, signals: declared, picoseconds_a_cycle })
    }

    pub fn sample(&mut self, cycle: u64, state: &[u8]) {
        if let Err(error) = self.write(cycle, state) {
            self.writer = Err(error);
        }
    }

    fn write(&mut self, cycle: u64, state: &[u8]) -> fst_writer::Result<()> {
        let Ok(writer) = &mut self.writer else { return Ok(()) };
        if writer.size() > BUFFER_BYTES {
            writer.flush()?;
        }
        writer.time_change(cycle * self.picoseconds_a_cycle)?;
        writer.signal_change(self.clock, b"1")?;
        for (id, slot, last) in &mut self.signals {
            let bytes = slot.bytes(state);
            if bytes != last {
                bytes.clone_into(last);
                let digit = |bit: usize| b'0' + (bytes[bit / 8] >> (bit % 8) & 1);
                writer.signal_change(*id, &(0..slot.width as usize).rev().map(digit).collect::<Vec<_>>())?;
            }
        }
        writer.time_change(cycle * self.picoseconds_a_cycle + self.picoseconds_a_cycle / 2)?;
        writer.signal_change(self.clock, b"0")
    }

    pub fn finish(self) -> Result<()> {
        let file = self.writer.and_then(FstBodyWriter::finish);
        let flushed = file.and_then(|file| file.into_inner().map_err(|error| error.into_error().into()));
        flushed.map(|_| tracing::info!("wrote {}", self.path.display())).map_err(|it| failure(&self.path, it))
    }
}

fn failure(path: &std::path::Path, error: fst_writer::FstWriteError) -> anyhow::Error {
    let cause = match error {
        // The library's own sentence for this adds nothing.
        fst_writer::FstWriteError::Io(error) => anyhow::Error::new(error),
        other => other.into(),
    };
    cause.context(format!("cannot write the waveform {}", path.display()))
}
