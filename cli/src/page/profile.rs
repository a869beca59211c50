//! Where the cycles of a run's launches went, by the places in the source.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use gatecl_bitstreams::{Binary, Section};
use gatecl_hal::counts::Counts;
use gatecl_netlist::{Netlist, Probe};

use super::report::Place;
use crate::files;

pub const LOOP: &str = "loop";

/// Of one design. All are sums over its launches.
#[derive(Default)]
pub struct Profile {
    /// By the kernel that was launched.
    pub runs: BTreeMap<String, Run>,
    pub units: Vec<Unit>,
}

#[derive(Default)]
pub struct Run {
    pub launches: u32,
    pub cycles: f64,
    pub memory_bytes: f64,
}

/// A loop, an access or a barrier, as the mean of its copies. A channel has no kernel, and its waits say how full it is.
pub struct Unit {
    pub kernel: String,
    pub name: String,
    pub at: Place,
    /// Those in which it was watched.
    pub cycles: f64,
    pub busy: f64,
    pub waits: BTreeMap<String, f64>,
}

impl Unit {
    /// Its cause, and its share of the cycles.
    pub fn longest_wait(&self) -> Option<(&str, f64)> {
        let longest = self.waits.iter().filter(|it| *it.1 > 0.0).max_by(|a, b| a.1.total_cmp(b.1));
        longest.map(|(cause, cycles)| (&**cause, self.share(*cycles)))
    }

    pub fn share(&self, cycles: f64) -> f64 {
        cycles / self.cycles.max(1.0)
    }
}

fn read(path: &Path) -> Result<Vec<Counts>> {
    let is_counts = |it: &PathBuf| files::extension(it) == Counts::EXTENSION;
    let paths = match path.is_dir() {
        true => Vec::from_iter(
            path.read_dir()
                .with_context(|| files::cannot_read(path))?
                .flatten()
                .map(|it| it.path())
                .filter(is_counts),
        ),
        // The sentences lie beside the numbers.
        false => vec![if files::extension(path) == "txt" {
            path.with_extension(Counts::EXTENSION)
        } else {
            path.into()
        }],
    };
    let read = |path: &PathBuf| {
        let counts = serde_json::from_slice(&files::read(path)?)
            .ok()
            .filter(|it: &Counts| it.format == Counts::FORMAT);
        counts.with_context(|| {
            format!(
                "{} is no profile that this gatecl reads; set GATECL_PROFILE, and run again",
                path.display()
            )
        })
    };
    paths.iter().map(read).collect()
}

/// One for each design.
pub fn of_designs(path: &Path, designs: &[&Binary]) -> Result<Vec<Profile>> {
    let launches = read(path)?;
    let of_design = |design: &&Binary| {
        let probes = Netlist::from_bytes(design.section(Section::Netlist).unwrap_or_default())?.probes;
        let is_own = |launch: &&Counts| {
            launch.probes == probes.len()
                && launch.units.iter().all(|unit| {
                    probes.get(unit.probe).is_some_and(|it| {
                        (&it.unit, it.line, 1 + it.waits.len()) == (&unit.name, unit.line, unit.counts.len())
                    })
                })
        };
        Ok(sum(&probes, launches.iter().filter(is_own)))
    };
    let profiles = designs.iter().map(of_design).collect::<Result<Vec<_>>>()?;
    ensure!(
        profiles.iter().any(|it| !it.runs.is_empty()),
        "{} has no launch of this design: run the same source, with the same options and board, under GATECL_PROFILE",
        path.display()
    );
    Ok(profiles)
}

fn sum<'a>(probes: &[Probe], launches: impl Iterator<Item = &'a Counts>) -> Profile {
    let mut profile = Profile::default();
    // For each probe, the cycles watched and then its counts.
    let mut totals = vec![Vec::new(); probes.len()];
    for launch in launches {
        let run = profile.runs.entry(launch.kernel.clone()).or_default();
        run.launches += 1;
        run.cycles += launch.cycles as f64;
        run.memory_bytes += launch.memory_bytes as f64;
        for unit in &launch.units {
            totals[unit.probe].resize(1 + unit.counts.len(), 0.0);
            let counts = [&launch.cycles].into_iter().chain(&unit.counts);
            totals[unit.probe].iter_mut().zip(counts).for_each(|(sum, &count)| *sum += count as f64);
        }
    }
    let mut alike = BTreeMap::<_, Vec<(&Probe, &Vec<f64>)>>::new();
    for (probe, counts) in probes.iter().zip(&totals).filter(|it| !it.1.is_empty()) {
        alike.entry((&probe.kernel, &probe.file, probe.line, &probe.unit)).or_default().push((probe, counts));
    }
    for ((kernel, file, line, name), copies) in alike {
        let (count, mut waits) = (copies.len() as f64, BTreeMap::new());
        for ((cause, _), cycles) in
            copies.iter().flat_map(|(probe, counts)| probe.waits.iter().zip(&counts[2..]))
        {
            *waits.entry(cause.clone()).or_default() += cycles / count;
        }
        let [cycles, busy] = [0, 1].map(|at| copies.iter().map(|it| it.1[at]).sum::<f64>() / count);
        let at = Place { file: file.clone(), line };
        profile.units.push(Unit { kernel: kernel.clone(), name: name.clone(), at, cycles, busy, waits });
    }
    profile
}

impl Profile {
    pub fn of_loop(&self, kernel: &str, at: &Place) -> Option<&Unit> {
        let first = self.units.partition_point(|it| (&*it.kernel, &it.at, &*it.name) < (kernel, at, LOOP));
        self.units.get(first).filter(|it| (&*it.kernel, &it.at, &*it.name) == (kernel, at, LOOP))
    }
}
