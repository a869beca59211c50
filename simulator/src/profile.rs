//! Where a launch's cycles go: for each unit of its kernel, how long it is busy and what it waits for.

use std::fmt::Write;
use std::path::PathBuf;

use gatecl_hal::timeline;
use gatecl_netlist::Probe;

use crate::bench::Bench;
use crate::report::unit_name;

/// The timeline's curves are sampled after this many cycles, or this share of the launch so far.
const FINEST_SAMPLE: u64 = 64;
const SAMPLE_SHARE: u64 = 32;

/// The counters of one moment.
#[derive(Clone)]
struct Sample {
    cycle: u64,
    /// For each unit, the cycles busy and then those of each wait.
    counts: Vec<Vec<u64>>,
}

pub struct Profile {
    path: PathBuf,
    kernel: String,
    first: Sample,
    last: Sample,
}

fn units<'a>(bench: &'a Bench, kernel: &'a str) -> impl Iterator<Item = (usize, &'a Probe)> {
    bench.design.netlist.probes.iter().enumerate().filter(move |(_, probe)| probe.kernel == kernel)
}

impl Sample {
    fn of(bench: &Bench, kernel: &str) -> Sample {
        let counters = units(bench, kernel).map(|(index, _)| &bench.design.layout.counters[index]);
        let counts =
            counters.map(|slots| slots.iter().map(|slot| slot.number(bench.state.bytes())).collect());
        Sample { cycle: bench.total_cycles(), counts: counts.collect() }
    }

    /// Of one unit, each count since `earlier`, and its percentage of the cycles.
    fn since(&self, earlier: &Sample, unit: usize) -> Vec<(u64, f64)> {
        let cycles = (self.cycle - earlier.cycle).max(1) as f64;
        let counts = self.counts[unit].iter().zip(&earlier.counts[unit]).map(|(now, then)| now - then);
        counts.map(|count| (count, 100.0 * count as f64 / cycles)).collect()
    }
}

impl Profile {
    pub fn begin(path: PathBuf, kernel: &str, bench: &Bench) -> Profile {
        let first = Sample::of(bench, kernel);
        Profile { path, kernel: kernel.into(), last: first.clone(), first }
    }

    pub fn cycles_to_next_sample(&self, bench: &Bench) -> u64 {
        let interval = FINEST_SAMPLE.max((self.last.cycle - self.first.cycle) / SAMPLE_SHARE);
        (self.last.cycle + interval).saturating_sub(bench.total_cycles())
    }

    pub fn sample(&mut self, bench: &Bench) {
        let now = Sample::of(bench, &self.kernel);
        for (unit, (_, probe)) in units(bench, &self.kernel).enumerate() {
            let names = ["busy"].into_iter().chain(probe.waits.iter().map(|(cause, _)| &cause[..]));
            let percentages = now.since(&self.last, unit).into_iter().map(|(_, percent)| percent.round());
            timeline::curves(
                &format!("{}: {} ({unit}), %", self.kernel, unit_name(probe)),
                names.zip(percentages),
            );
        }
        self.last = now;
    }

    pub fn finish(mut self, bench: &Bench) -> Result<(), String> {
        self.sample(bench);
        let mut rows: Vec<_> = units(bench, &self.kernel).map(|(_, probe)| probe).enumerate().collect();
        rows.sort_by_key(|(_, probe)| (&probe.file, probe.line));
        let width = rows.iter().map(|(_, probe)| unit_name(probe).chars().count()).max().unwrap_or(0);
        let cycles = self.last.cycle - self.first.cycle;
        let mut text = format!("{}: {cycles} cycles, with those of the control bus\n", self.kernel);
        for (unit, probe) in rows {
            let counts = self.last.since(&self.first, unit);
            _ = write!(text, "{:width$}  busy {:10} {:5.1}%", unit_name(probe), counts[0].0, counts[0].1);
            for ((cause, _), (count, percent)) in
                probe.waits.iter().zip(&counts[1..]).filter(|(_, it)| it.0 > 0)
            {
                _ = write!(text, "  waits for {cause} {count} ({percent:.1}%)");
            }
            text.push('\n');
        }
        // The curves go back to zero.
        self.sample(bench);
        std::fs::write(&self.path, text)
            .map_err(|error| format!("cannot write {}: {error}", self.path.display()))
    }
}
