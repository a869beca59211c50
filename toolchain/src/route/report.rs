//! The JSON that nextpnr's `--report` writes: utilisation, Fmax and critical paths.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

/// nextpnr's names for what a design most often runs out of.
const RESOURCES: [(&str, &str); 5] = [
    ("DP16KD", "block RAMs"),
    ("MULT18X18D", "multipliers"),
    ("TRELLIS_FF", "flip-flops"),
    ("TRELLIS_COMB", "LUTs"),
    ("TRELLIS_RAMW", "LUT RAMs"),
];
/// Another seed seldom gains more than what this share of a clock lacks.
const WITHIN_LUCK: f64 = 0.8;
/// How much of a net's name a message quotes.
const NET_CHARACTERS: usize = 80;

#[derive(Deserialize)]
pub struct RouteReport {
    utilization: BTreeMap<String, Usage>,
    /// By each clock's net. It is empty until the design is placed.
    fmax: BTreeMap<String, Fmax>,
    critical_paths: Vec<CriticalPath>,
}

#[derive(Deserialize)]
struct Usage {
    used: u64,
    available: u64,
}

#[derive(Deserialize)]
struct Fmax {
    /// Both in MHz.
    achieved: f64,
    constraint: f64,
}

/// The clock that is furthest from its constraint.
pub struct Miss {
    pub reached: f64,
    pub wanted: f64,
    ends: Vec<String>,
}

impl Miss {
    pub fn share(&self) -> f64 {
        self.reached / self.wanted
    }

    pub fn is_hopeless(&self) -> bool {
        self.share() < WITHIN_LUCK
    }

    /// Any other clock is the Ethernet's or the DRAM's.
    pub fn is_of_design(&self, clock_mhz: u32) -> bool {
        is_near(self.wanted, clock_mhz)
    }
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Miss { reached, wanted, ends } = self;
        write!(
            f,
            "the design misses timing: it reaches {reached:.1} MHz of {wanted:.0}, as the path from {} is {:.2} ns too long",
            ends.join(" to "),
            1000.0 / reached - 1000.0 / wanted,
        )
    }
}

/// A PLL comes within a percent or so of what it is asked for.
fn is_near(constraint: f64, clock_mhz: u32) -> bool {
    (constraint / f64::from(clock_mhz) - 1.0).abs() < 0.02
}

/// Each end is a clock's edge and net, as in `posedge clock`, or else `<async>`.
#[derive(Deserialize)]
struct CriticalPath {
    from: String,
    to: String,
    path: Vec<Segment>,
}

#[derive(Deserialize)]
struct Segment {
    /// A segment inside a cell has none.
    net: Option<String>,
}

impl RouteReport {
    pub fn read(path: &Path) -> Result<Self> {
        let json = std::fs::read(path).context("nextpnr left no report")?;
        serde_json::from_slice(&json).context("cannot read nextpnr's report")
    }

    /// The resources that have a plain name, by that name.
    fn named_usage(&self) -> impl Iterator<Item = (&str, &Usage)> {
        RESOURCES.iter().filter_map(|(cell, name)| Some((*name, self.utilization.get(*cell)?)))
    }

    /// What the design has too much of, if anything.
    pub fn excess(&self, board: &str) -> Option<String> {
        let all = self.utilization.iter().map(|(cell, usage)| (cell.as_str(), usage));
        let others = all.filter(|(cell, _)| RESOURCES.iter().all(|(known, _)| known != cell));
        let over: Vec<_> = (self.named_usage().chain(others))
            .filter(|(_, usage)| usage.used > usage.available)
            .map(|(name, Usage { used, available })| {
                format!("{used} {name} of {available}, {} too many", used - available)
            })
            .collect();
        (!over.is_empty()).then(|| format!("the design does not fit {board}: it needs {}", over.join("; ")))
    }

    pub fn miss(&self) -> Result<Option<Miss>> {
        ensure!(!self.fmax.is_empty(), "nextpnr did not report a clock");
        let misses = self.fmax.iter().filter(|it| it.1.achieved < it.1.constraint).map(|(clock, it)| Miss {
            reached: it.achieved,
            wanted: it.constraint,
            ends: self.ends_of_critical_path(clock),
        });
        Ok(misses.min_by(|a, b| a.share().total_cmp(&b.share())))
    }

    /// The lines for the build's report.
    pub fn summary(&self, clock_mhz: u32, seed: u32) -> String {
        let (own, others): (Vec<&Fmax>, Vec<_>) =
            self.fmax.values().partition(|it| is_near(it.constraint, clock_mhz));
        let reached = own.iter().map(|it| it.achieved).fold(f64::INFINITY, f64::min);
        let others = others.iter().map(|it| {
            format!("  the shell's clock of {:.0} MHz reaches {:.1}\n", it.constraint, it.achieved)
        });
        let usage = self.named_usage().map(|(name, it)| format!("{} of {} {name}", it.used, it.available));
        format!(
            "routed for {clock_mhz} MHz with seed {seed}, and reaches {reached:.1} MHz\n{}  with the shell: {}\n",
            others.collect::<String>(),
            usage.collect::<Vec<_>>().join(", ")
        )
    }

    /// The first net and the last.
    fn ends_of_critical_path(&self, clock: &str) -> Vec<String> {
        let is_clock = |end: &str| end.split_once(' ').is_some_and(|(_edge, net)| net == clock);
        let path = self.critical_paths.iter().find(|it| is_clock(&it.from) && is_clock(&it.to));
        let mut nets = path.into_iter().flat_map(|it| &it.path).filter_map(|it| it.net.as_ref());
        let ends = [nets.next(), nets.next_back()];
        ends.into_iter().flatten().map(|net| net.chars().take(NET_CHARACTERS).collect()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::RouteReport;

    fn report(block_rams: u32, clock_mhz: u32) -> RouteReport {
        let report = serde_json::json!({
            "utilization": {
                "DCCA": { "used": 1, "available": 56 },
                "DP16KD": { "used": block_rams, "available": 56 },
                "TRELLIS_COMB": { "used": 900, "available": 24288 },
            },
            "fmax": {
                "$glbnet$clock": { "achieved": 62.5, "constraint": clock_mhz },
                "$glbnet$ethernet": { "achieved": 130.0, "constraint": 125 },
            },
            "critical_paths": [
                { "from": "<async>", "to": "posedge $glbnet$clock", "path": [{ "net": "receive" }] },
                {
                    "from": "posedge $glbnet$clock",
                    "to": "posedge $glbnet$clock",
                    "path": [{ "type": "clk-to-q" }, { "net": "a" }, { "net": "b" }, { "net": "c" }, { "type": "setup" }],
                },
            ],
        });
        serde_json::from_value(report).unwrap()
    }

    #[test]
    fn a_design_that_fits_and_meets_its_clock_is_summed_up() {
        let report = report(56, 50);
        assert!(report.excess("board").is_none() && report.miss().unwrap().is_none());
        assert_eq!(
            report.summary(50, 2),
            "routed for 50 MHz with seed 2, and reaches 62.5 MHz\n  the shell's clock of 125 MHz reaches 130.0\n  \
             with the shell: 56 of 56 block RAMs, 900 of 24288 LUTs\n"
        );
    }

    #[test]
    fn a_design_that_is_over_is_told_by_how_much() {
        let error = report(60, 50).excess("board").unwrap();
        assert_eq!(error, "the design does not fit board: it needs 60 block RAMs of 56, 4 too many");
        let error = report(1, 100).miss().unwrap().unwrap().to_string();
        assert!(error.contains("62.5 MHz of 100, as the path from a to c is 6.00 ns too long"), "{error}");
    }
}
