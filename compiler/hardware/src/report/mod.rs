//! What a design became, as data. `gatecl inspect --json` prints it, and [`text`] words it for people.

mod gather;
mod lines;
mod text;

use std::collections::BTreeSet;

use gatecl_ir::{Location, Program, Remark};
use gatecl_netlist::Area;
use serde::{Serialize, Serializer};

pub(crate) use gather::kernel;

use self::lines::{LineReport, Work};
use crate::estimate::Throughput;
use crate::explore::{Resource, WidthLimit};

/// The version of the report's form.
pub const FORMAT: u32 = 1;

#[derive(Debug, Serialize)]
pub struct Report {
    pub format: u32,
    pub board: String,
    pub kernels: Vec<KernelReport>,
    /// Of the whole design, counted in its netlist.
    pub resources: Resources,
    /// The same as it was estimated from the choices, before there was a netlist.
    pub estimated_resources: Resources,
    pub available_resources: Resources,
    pub budget_percent: u32,
    pub allowed_resources: Resources,
    /// A sentence for each resource that it needs more of than that. It fits if there is none.
    pub shortages: Vec<String>,
    /// Those that each buffer is striped over.
    pub memory_ports: u32,
    pub available_memory_ports: u32,
    /// What the design's ports move in a cycle, each way.
    pub memory_bytes_per_cycle: u64,
    /// The board's.
    pub clock_mhz: u32,
    pub estimated_fmax_mhz: u32,
    /// The path of an instance.
    pub longest_path_ends_in: String,
}

/// The report of a program that has several designs.
#[derive(Serialize)]
pub struct Several<'a> {
    format: u32,
    designs: &'a [&'a Report],
}

impl Report {
    pub fn of_several<'a>(designs: &'a [&'a Report]) -> Several<'a> {
        Several { format: FORMAT, designs }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Resources {
    pub luts: u64,
    pub flip_flops: u64,
    pub dsps: u64,
    pub block_rams: u64,
    pub urams: u64,
}

impl From<Area> for Resources {
    fn from(Area { luts, flip_flops, dsps, bram36, uram }: Area) -> Self {
        Resources { luts, flip_flops, dsps, block_rams: bram36, urams: uram }
    }
}

impl From<Resources> for Area {
    fn from(Resources { luts, flip_flops, dsps, block_rams, urams }: Resources) -> Self {
        Area { luts, flip_flops, dsps, bram36: block_rams, uram: urams }
    }
}

#[derive(Debug, Serialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
}

impl Place {
    fn of(at: Location, program: &Program) -> Place {
        Place { file: program.file(at).into(), line: at.line }
    }
}

#[derive(Debug, Serialize)]
pub struct KernelReport {
    pub name: String,
    #[serde(flatten)]
    pub at: Place,
    pub single_work_item: bool,
    /// The product of the next three.
    pub lanes: u32,
    pub columns: u32,
    pub rows: u32,
    pub copies: u32,
    pub lanes_limited_by: WidthLimit,
    /// The same in words.
    pub explanation: String,
    pub groups_in_flight: u32,
    /// For a kernel with barriers.
    pub work_items_at_a_barrier: Option<u32>,
    pub outside_loops: Body,
    /// A loop comes before those inside it.
    pub loops: Vec<LoopReport>,
    pub memories: Vec<MemoryReport>,
    pub channels: Vec<ChannelReport>,
    pub lines: Vec<LineReport>,
    pub shared_operators: Vec<SharedOperators>,
    /// What there was too little of, if it is folded to fit.
    pub folded_for: Option<Resource>,
    pub estimated_resources: Resources,
    #[serde(serialize_with = "names")]
    pub optimisations: BTreeSet<Remark>,
}

fn names<S: Serializer>(remarks: &BTreeSet<Remark>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(remarks.iter().map(|remark| remark.name()))
}

#[derive(Debug, Serialize)]
pub struct LoopReport {
    #[serde(flatten)]
    pub at: Place,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Of a counted loop, in the source's names.
    pub trip_count: Option<String>,
    /// The most that go round at once. `None` for a loop that overlaps one work-item's iterations.
    pub interleaved_work_items: Option<u32>,
    /// The runs of a single work-item's loop that take turns, if several do.
    pub interleaved_runs: Option<u32>,
    #[serde(flatten)]
    pub body: Body,
}

/// Of a loop, or of the code outside loops.
#[derive(Debug, Serialize)]
pub struct Body {
    #[serde(flatten)]
    pub throughput: Throughput,
    #[serde(flatten)]
    pub work: Work,
    /// What limits it, in words.
    pub explanation: String,
}

#[derive(Debug, Serialize)]
pub struct MemoryReport {
    pub name: String,
    #[serde(flatten)]
    pub built_as: BuiltAs,
    /// The same in words.
    pub explanation: String,
    /// Of its RAMs and load-store units.
    pub estimated_resources: Resources,
}

/// Those of one kind.
#[derive(Debug, Serialize)]
pub struct SharedOperators {
    pub operator: String,
    pub operations: u32,
    pub operators: u32,
}

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum BuiltAs {
    Buffer { accesses: Vec<BusAccess> },
    Registers { bytes: u32 },
    Ram(Ram),
}

/// A load-store unit.
#[derive(Debug, Serialize)]
pub struct BusAccess {
    pub line: u32,
    pub bytes: u32,
    /// The accesses of a token that it serves one after the other.
    pub turns: u32,
    /// In its innermost loop: a number of bytes, or an expression in the source's names.
    pub stride: crate::graph::Stride,
    #[serde(flatten)]
    pub unit: BusUnit,
}

#[derive(Debug, Serialize)]
#[serde(tag = "unit", rename_all = "snake_case")]
pub enum BusUnit {
    CachedLoad { cache_bytes: u32 },
    BankedLoad { cache_bytes: u32, banks: u32 },
    StreamedLoad { burst_bytes: u32 },
    Store,
    Atomics { cache_bytes: u32 },
}

#[derive(Debug, Serialize)]
pub struct Ram {
    /// `local`, `private` or `constant`.
    pub space: &'static str,
    pub banks: u32,
    pub depth: u32,
    pub bits: u32,
    pub copies: u32,
    /// For an array that is partitioned, by the source or unasked: into how many memories with ports of their own it is split.
    pub partitions: Option<u32>,
    /// The iterations of the loop that declares it which have one each.
    pub private_copies: u32,
    /// Each copy holds only what its load can reach.
    pub windowed: bool,
    /// Each lane reaches any of the banks.
    pub crossbar: bool,
}

#[derive(Debug, Serialize)]
pub struct ChannelReport {
    pub name: String,
    pub reads: bool,
    pub depth: u32,
    pub item_bytes: u32,
}
