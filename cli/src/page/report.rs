//! The parts of the report's JSON that the page shows.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use gatecl_bitstreams::{Binary, Section};
use serde::Deserialize;

#[derive(Deserialize)]
pub struct Report {
    pub board: String,
    pub kernels: Vec<Kernel>,
    pub resources: Resources,
    pub available_resources: Resources,
    pub budget_percent: u32,
    pub shortages: Vec<String>,
    pub memory_ports: u32,
    pub memory_bytes_per_cycle: u64,
    pub clock_mhz: u32,
    pub estimated_fmax_mhz: u32,
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Resources {
    pub luts: u64,
    pub flip_flops: u64,
    pub dsps: u64,
    pub block_rams: u64,
    pub urams: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
}

#[derive(Deserialize)]
pub struct Kernel {
    pub name: String,
    #[serde(flatten)]
    pub at: Place,
    pub single_work_item: bool,
    pub lanes: u32,
    pub copies: u32,
    pub explanation: String,
    pub outside_loops: Body,
    pub loops: Vec<Loop>,
    pub memories: Vec<Memory>,
    pub lines: Vec<Line>,
    pub estimated_resources: Resources,
}

#[derive(Deserialize)]
pub struct Loop {
    #[serde(flatten)]
    pub at: Place,
    pub depth: u32,
    pub trip_count: Option<String>,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Deserialize)]
pub struct Body {
    pub initiation_interval: u32,
    pub latency: u32,
    pub limited_by: Limit,
    pub explanation: String,
    pub float_operations: u32,
    pub integer_operations: u32,
    pub buffer_bytes: u32,
    pub stages: Vec<Stage>,
}

#[derive(Deserialize)]
pub struct Limit {
    pub kind: String,
    pub line: Option<u32>,
    pub waiting_line: Option<u32>,
    #[serde(default)]
    pub lines: Vec<u32>,
}

#[derive(Deserialize)]
pub struct Stage {
    pub latency: u32,
    pub operations: Vec<Operation>,
}

#[derive(Deserialize)]
pub struct Operation {
    #[serde(flatten)]
    pub at: Place,
    pub name: String,
    pub count: u32,
    pub start: u32,
    pub end: Option<u32>,
}

#[derive(Deserialize)]
pub struct Memory {
    pub name: String,
    pub kind: String,
    pub explanation: String,
    pub estimated_resources: Resources,
}

#[derive(Deserialize)]
pub struct Line {
    #[serde(flatten)]
    pub at: Place,
    pub parts: BTreeMap<String, Resources>,
}

impl Report {
    pub fn of(design: &Binary) -> Result<Report> {
        let data = design.section(Section::ReportData).context(
            "it has no report to show: that comes with hardware that this gatecl has built from a kernel's source",
        )?;
        serde_json::from_slice(data).ok().context("its report lacks what the page shows: build it again")
    }
}

impl Resources {
    pub const NAMES: [&str; 5] = ["LUTs", "flip-flops", "DSPs", "block RAMs", "URAMs"];

    pub fn amounts(self) -> [u64; 5] {
        [self.luts, self.flip_flops, self.dsps, self.block_rams, self.urams]
    }

    pub fn add(&mut self, other: Resources) {
        let (own, other) = (self.amounts(), other.amounts());
        let [luts, flip_flops, dsps, block_rams, urams] =
            std::array::from_fn(|at| own[at].saturating_add(other[at]));
        *self = Resources { luts, flip_flops, dsps, block_rams, urams };
    }
}

impl Kernel {
    /// The code outside loops, and then each loop.
    pub fn bodies(&self) -> impl Iterator<Item = (Option<&Loop>, &Body)> {
        [(None, &self.outside_loops)].into_iter().chain(self.loops.iter().map(|it| (Some(it), &it.body)))
    }

    /// A kernel's floats, if it has any, and else its integer arithmetic, that of addresses included.
    pub fn operations(&self, body: &Body) -> u32 {
        let has_floats = self.bodies().any(|it| it.1.float_operations > 0);
        if has_floats { body.float_operations } else { body.integer_operations }
    }
}
