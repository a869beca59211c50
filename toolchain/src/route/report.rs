//! The JSON that nextpnr's `--report` writes: utilisation, Fmax and critical paths.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

/// nextpnr's names for what a design most often runs out of.
const RESOURCES: [(&str, &str); 5] = [
    ("DP16KD", "block RAMs"),
    ("MULT18X18D", "multipliers"),
    ("TRELLIS_FF", "flip-flops"),
    ("TRELLIS_COMB", "LUTs"),
    ("TRELLIS_RAMW", "LUT RAMs"),
];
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
    /// In MHz.
    achieved: f64,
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

    pub fn check_fit(&self, board: &str) -> Result<()> {
        let all = self.utilization.iter().map(|(cell, usage)| (cell.as_str(), usage));
        let others = all.filter(|(cell, _)| RESOURCES.iter().all(|(known, _)| known != cell));
        let over: Vec<_> = (self.named_usage().chain(others))
            .filter(|(_, usage)| usage.used > usage.available)
            .map(|(name, Usage { used, available })| {
                format!("{used} {name} of {available}, {} too many", used - available)
            })
            .collect();
        ensure!(over.is_empty(), "the design does not fit {board}: it needs {}", over.join("; "));
        Ok(())
    }

    /// The lines for the build's report, if the design meets its clock.
    pub fn summary(&self, clock_mhz: u32) -> Result<String> {
        let slowest = self.fmax.iter().min_by(|(_, a), (_, b)| a.achieved.total_cmp(&b.achieved));
        let (clock, fmax) = slowest.context("nextpnr did not report a clock")?;
        let (reached, wanted) = (fmax.achieved, f64::from(clock_mhz));
        if reached < wanted {
            bail!(
                "the design misses timing: it reaches {reached:.1} MHz of {clock_mhz}, as the path from {} is \
                 {:.2} ns too long; lower `clock_mhz` or `logic_depth` in a copy of the board file",
                self.ends_of_critical_path(clock).join(" to "),
                1000.0 / reached - 1000.0 / wanted,
            );
        }
        let usage = self.named_usage().map(|(name, it)| format!("{} of {} {name}", it.used, it.available));
        let usage = usage.collect::<Vec<_>>().join(", ");
        Ok(format!("routed for {clock_mhz} MHz, and reaches {reached:.1} MHz\n  with the shell: {usage}\n"))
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

    fn report(block_rams: u32) -> RouteReport {
        let report = serde_json::json!({
            "utilization": {
                "DCCA": { "used": 1, "available": 56 },
                "DP16KD": { "used": block_rams, "available": 56 },
                "TRELLIS_COMB": { "used": 900, "available": 24288 },
            },
            "fmax": { "$glbnet$clock": { "achieved": 62.5, "constraint": 50 } },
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
        report(56).check_fit("board").unwrap();
        assert_eq!(
            report(56).summary(50).unwrap(),
            "routed for 50 MHz, and reaches 62.5 MHz\n  with the shell: 56 of 56 block RAMs, 900 of 24288 LUTs\n"
        );
    }

    #[test]
    fn a_design_that_is_over_is_told_by_how_much() {
        let error = report(60).check_fit("board").unwrap_err().to_string();
        assert_eq!(error, "the design does not fit board: it needs 60 block RAMs of 56, 4 too many");
        let error = report(1).summary(100).unwrap_err().to_string();
        assert!(error.contains("62.5 MHz of 100, as the path from a to c is 6.00 ns too long"), "{error}");
    }
}
