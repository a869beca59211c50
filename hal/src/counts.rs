//! A simulated launch's profile as data, which `gatecl inspect --html` shows beside the source.

use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Counts {
    pub format: u32,
    pub kernel: String,
    pub cycles: u64,
    /// Through the memory ports, both ways.
    pub memory_bytes: u64,
    /// How many the netlist has.
    pub probes: usize,
    pub units: Vec<UnitCounts>,
}

#[derive(Serialize, Deserialize)]
pub struct UnitCounts {
    /// An index among the netlist's probes. The name and the line show that it is the same netlist.
    pub probe: usize,
    pub name: String,
    pub line: u32,
    /// The cycles busy, and then those of each of the probe's waits.
    pub counts: Vec<u64>,
}

impl Counts {
    pub const FORMAT: u32 = 1;
    pub const EXTENSION: &str = "counts";

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("it holds only numbers and text")
    }
}
