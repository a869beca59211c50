//! Where a launch's cycles go: for each unit of its kernel, how long it is busy and what it waits for.

use std::fmt::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use gatecl_hal::counts::{Counts, UnitCounts};
use gatecl_hal::timeline;
use gatecl_netlist::Probe;

use crate::bench::Bench;
use crate::report::{is_channel, unit_name};

/// The timeline's curves are sampled after this many cycles, or this share of the launch so far.
const FINEST_SAMPLE: u64 = 64;
const SAMPLE_SHARE: u64 = 32;

/// The counters of one moment.
#[derive(Clone)]
struct Sample {
    cycle: u64,
    memory_bytes: u64,
    /// For each unit, the cycles busy and then those of each wait.
    counts: Vec<Vec<u64>>,
}

pub struct Profile {
    path: PathBuf,
    kernel: String,
    /// The probes that it shows, by index.
    units: Vec<usize>,
    first: Sample,
    last: Sample,
}

impl Sample {
    fn of(bench: &Bench, units: &[usize]) -> Sample {
        let counters = units.iter().map(|&index| &bench.design.layout.counters[index]);
        let counts =
            counters.map(|slots| slots.iter().map(|slot| slot.number(bench.state.bytes())).collect());
        Sample {
            cycle: bench.total_cycles(),
            memory_bytes: bench.buses.bytes_moved(),
            counts: counts.collect(),
        }
    }

    /// Of one unit, each count since `earlier`, and its percentage of the cycles.
    fn since(&self, earlier: &Sample, unit: usize) -> Vec<(u64, f64)> {
        let cycles = (self.cycle - earlier.cycle).max(1) as f64;
        let counts = self.counts[unit].iter().zip(&earlier.counts[unit]).map(|(now, then)| now - then);
        counts.map(|count| (count, 100.0 * count as f64 / cycles)).collect()
    }
}

impl Profile {
    /// What has no launch of its own is shown too: the channels, and the `autorun` kernels.
    pub fn begin(path: PathBuf, kernel: &str, autorun: &[String], bench: &Bench) -> Profile {
        let is_shown =
            |probe: &Probe| probe.kernel == kernel || is_channel(probe) || autorun.contains(&probe.kernel);
        let units: Vec<_> = bench
            .design
            .netlist
            .probes
            .iter()
            .enumerate()
            .filter(|it| is_shown(it.1))
            .map(|it| it.0)
            .collect();
        let first = Sample::of(bench, &units);
        Profile { path, kernel: kernel.into(), units, last: first.clone(), first }
    }

    fn probes<'a>(&self, bench: &'a Bench) -> impl Iterator<Item = (usize, &'a Probe)> {
        self.units.iter().map(|&index| &bench.design.netlist.probes[index]).enumerate()
    }

    fn name(&self, probe: &Probe) -> String {
        match unit_name(probe) {
            name if probe.kernel == self.kernel || is_channel(probe) => name,
            name => format!("{name} in {}", probe.kernel),
        }
    }

    pub fn cycles_to_next_sample(&self, bench: &Bench) -> u64 {
        let interval = FINEST_SAMPLE.max((self.last.cycle - self.first.cycle) / SAMPLE_SHARE);
        (self.last.cycle + interval).saturating_sub(bench.total_cycles())
    }

    pub fn sample(&mut self, bench: &Bench) {
        let now = Sample::of(bench, &self.units);
        for (unit, probe) in self.probes(bench) {
            let names = ["busy"].into_iter().chain(probe.waits.iter().map(|(cause, _)| &cause[..]));
            let percentages = now.since(&self.last, unit).into_iter().map(|(_, percent)| percent.round());
            timeline::curves(
                &format!("{}: {} ({unit}), %", self.kernel, self.name(probe)),
                names.zip(percentages),
            );
        }
        self.last = now;
    }

    pub fn finish(mut self, bench: &Bench) -> Result<()> {
        self.sample(bench);
        let mut rows: Vec<_> = self.probes(bench).collect();
        rows.sort_by_key(|(_, probe)| (&probe.file, probe.line));
        let width = rows.iter().map(|(_, probe)| self.name(probe).chars().count()).max().unwrap_or(0);
        let cycles = self.last.cycle - self.first.cycle;
        let mut text = format!("{}: {cycles} cycles, with those of the control bus\n", self.kernel);
        for (unit, probe) in rows {
            let counts = self.last.since(&self.first, unit);
            _ = write!(text, "{:width$}  busy {:10} {:5.1}%", self.name(probe), counts[0].0, counts[0].1);
            for ((cause, _), (count, percent)) in
                probe.waits.iter().zip(&counts[1..]).filter(|(_, it)| it.0 > 0)
            {
                let verb = if is_channel(probe) { "" } else { "waits for " };
                _ = write!(text, "  {verb}{cause} {count} ({percent:.1}%)");
            }
            text.push('\n');
        }
        let files = [
            (self.path.clone(), text),
            (self.path.with_extension(Counts::EXTENSION), self.counts(bench).to_json()),
        ];
        // The curves go back to zero.
        self.sample(bench);
        files.iter().try_for_each(|(path, text)| {
            std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        })
    }

    fn counts(&self, bench: &Bench) -> Counts {
        let unit = |(unit, probe): (usize, &Probe)| {
            let counts = self.last.since(&self.first, unit).into_iter().map(|it| it.0).collect();
            UnitCounts { probe: self.units[unit], name: probe.unit.clone(), line: probe.line, counts }
        };
        Counts {
            format: Counts::FORMAT,
            kernel: self.kernel.clone(),
            cycles: self.last.cycle - self.first.cycle,
            memory_bytes: self.last.memory_bytes.saturating_sub(self.first.memory_bytes),
            probes: bench.design.netlist.probes.len(),
            units: self.probes(bench).map(unit).collect(),
        }
    }
}
