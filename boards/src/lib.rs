//! Board files: the figures that the compiler, the simulator and the driver must agree on.
//!
//! This crate only describes boards. It reaches none.

pub mod card;
mod error;
pub mod frames;
mod link;
mod memory;
mod project;
mod shell;

use std::path::Path;

use serde::{Deserialize, Serialize};

pub use crate::error::{BoardError, BoardMistake};
pub use crate::link::{Ethernet, Link, Load, Place, Serial, Uio, UioMemory, Vfio, Xrt};
pub use crate::memory::{Banks, Dram, Memory};
pub use crate::project::Project;
pub use crate::shell::{Ecp5, Litex, Pins};

const FORMAT: u32 = 1;
/// A part that is much fuller than this percentage seldom routes at its clock.
pub const USUAL_BUDGET: u32 = 80;
const BUILT_IN: [(&str, &str); 8] = [
    ("sim", include_str!("../sim.toml")),
    ("ulx3s-85f", include_str!("../ulx3s-85f.toml")),
    ("colorlight-i9", include_str!("../colorlight-i9.toml")),
    ("ecpix5-85f", include_str!("../ecpix5-85f.toml")),
    ("kv260", include_str!("../kv260.toml")),
    ("alveo-u55c", include_str!("../alveo-u55c.toml")),
    ("alveo-u200", include_str!("../alveo-u200.toml")),
    ("pcie", include_str!("../pcie.toml")),
];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BoardSpec {
    pub format: u32,
    pub name: String,
    /// The FPGA, as its maker names it. A bitstream for another is refused.
    pub part: Option<String>,
    /// Where the control port starts among the addresses that an xclbin gives its kernels.
    pub control_address: Option<u64>,
    /// A board without one exists only in the simulator.
    pub link: Option<Link>,
    /// With either, a build ends in a bitstream.
    pub litex: Option<Litex>,
    pub ecp5: Option<Ecp5>,
    /// What `gatecl build` writes for AMD's tools.
    pub project: Option<Project>,
    /// Whose delays the scheduler counts with. Reading a file fills it in.
    pub family: Option<Family>,
    /// The percentage of each resource that a design may take.
    pub budget: Option<u32>,
    /// The seeds that place and route tries, before it settles for less.
    pub seeds: Option<u32>,
    pub clock_mhz: u32,
    /// The levels of LUTs that fit in a cycle.
    pub logic_depth: u32,
    pub local_memory_bytes: u32,
    pub memory: Memory,
    pub depths: Depths,
    pub room: Room,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Ultrascale,
    Ecp5,
}

/// The cycles that each operator takes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Depths {
    /// For 32 bits.
    pub int_multiply: u32,
    pub ram_read: u32,
    pub float: FloatDepths,
    pub double: FloatDepths,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FloatDepths {
    pub add: u32,
    pub multiply: u32,
    pub divide: u32,
    pub sqrt: u32,
    pub fma: u32,
    pub convert: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Room {
    pub lut: u32,
    /// Without it, as many as the family has for that many LUTs.
    pub ff: Option<u32>,
    pub dsp: u32,
    pub bram: u32,
    pub uram: u32,
}

impl BoardSpec {
    /// The board `sim`.
    pub fn reference() -> Self {
        Self::find("sim").expect("the reference board is built in")
    }

    pub fn built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|(_, text)| Self::parse(text).expect("the built-in boards are right"))
    }

    /// The same figures, with no hardware to reach or to route for.
    pub fn simulated(self) -> Self {
        Self { link: None, litex: None, ecp5: None, project: None, ..self }
    }

    /// Whether open tools make its bitstreams.
    pub fn is_routed(&self) -> bool {
        self.litex.is_some() || self.ecp5.is_some()
    }

    /// Whether it is loaded with a whole xclbin.
    pub fn takes_xclbin(&self) -> bool {
        matches!(self.link, Some(Link::Xrt(_)))
    }

    /// The unit in which its shell grants memory, if that is one of gatecl's.
    pub fn block_bytes(&self) -> u64 {
        let has_shell = matches!(self.link, Some(Link::Serial(_) | Link::Ethernet(_)));
        frames::BLOCK_BYTES.max(if has_shell { self.memory.bytes / frames::MOST_BLOCKS } else { 0 })
    }

    /// A built-in board by its name, or any other by its file's path. `@ADDRESS` may follow either.
    pub fn find(name: &str) -> Result<Self, BoardError> {
        if let Some((board, address)) = name.rsplit_once('@').filter(|_| !Path::new(name).is_file()) {
            let mut found = Self::find(board)?;
            let Some(Link::Ethernet(link)) = &mut found.link else {
                return Err(BoardError::NoEthernet(board.into()));
            };
            link.address = Some(address.trim().parse().map_err(|_| BoardError::Address(address.into()))?);
            return found.check().map(|()| found).map_err(|cause| BoardError::Invalid(board.into(), cause));
        }
        let text = match BUILT_IN.iter().find(|(known, _)| *known == name) {
            Some((_, text)) => text.to_string(),
            None if !name.contains(['/', '.']) && !Path::new(name).is_file() => {
                return Err(BoardError::Unknown(name.into()));
            }
            None => gatecl_textfile::read(name.as_ref())
                .map_err(|error| BoardError::Unreadable(name.into(), error))?,
        };
        Self::parse(&text).map_err(|cause| BoardError::Invalid(name.into(), cause))
    }

    pub fn parse(text: &str) -> Result<Self, BoardMistake> {
        let mut board: Self = gatecl_textfile::parse(text, FORMAT)?;
        let usual = if board.is_routed() { Family::Ecp5 } else { Family::Ultrascale };
        board.family.get_or_insert(usual);
        if board.ecp5.is_some() {
            board.memory.dram.get_or_insert(Dram::BLOCK_RAM);
        }
        board.check().map(|()| board)
    }

    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a board holds only what TOML can")
    }

    pub fn check(&self) -> Result<(), BoardMistake> {
        if self.name.is_empty() || self.name.contains(char::is_control) {
            return Err(BoardMistake::Name(self.name.clone()));
        }
        let (memory, depths) = (&self.memory, &self.depths);
        let mut limits = vec![
            ("clock_mhz", self.clock_mhz, 1..=2000),
            ("budget", self.budget.unwrap_or(USUAL_BUDGET), 1..=100),
            ("seeds", self.seeds.unwrap_or(1), 1..=1000),
            ("logic_depth", self.logic_depth, 1..=64),
            ("local_memory_bytes", self.local_memory_bytes, 1024..=1 << 24),
            ("address_bits", memory.address_bits, 12..=64),
            ("data_bits", memory.data_bits, 32..=1024),
            ("latency", memory.latency, 1..=10_000),
            ("bursts_in_flight", memory.bursts_in_flight, 1..=256),
            ("burst_beats", memory.burst_beats, 1..=256),
            ("int_multiply", depths.int_multiply, 1..=256),
            ("ram_read", depths.ram_read, 1..=8),
        ];
        if let Some(banks) = memory.banks {
            limits.extend([
                ("count", banks.count, 1..=32),
                ("bytes_per_cycle", banks.bytes_per_cycle, 1..=1024),
            ]);
        }
        if let Some(dram) = memory.dram {
            limits.extend([
                ("row_bytes", dram.row_bytes, 128..=1 << 20),
                ("banks", dram.banks, 1..=64),
                ("beat_cycles", dram.beat_cycles, 1..=256),
            ]);
            let names = ["turn_cycles", "bank_cycles", "row_cycles", "merge_cycles"];
            let values = [dram.turn_cycles, dram.bank_cycles, dram.row_cycles, dram.merge_cycles];
            limits.extend(names.into_iter().zip(values).map(|(name, cycles)| (name, cycles, 0..=256)));
        }
        for FloatDepths { add, multiply, divide, sqrt, fma, convert } in [depths.float, depths.double] {
            let names = ["add", "multiply", "divide", "sqrt", "fma", "convert"];
            let values = [add, multiply, divide, sqrt, fma, convert];
            limits.extend(names.into_iter().zip(values).map(|(name, depth)| (name, depth, 1..=256)));
        }
        if let Some((key, value, range)) = limits.into_iter().find(|(_, value, range)| !range.contains(value))
        {
            return Err(BoardMistake::OutOfRange { key, value, range });
        }
        memory.check()?;
        self.project.iter().try_for_each(|project| project.check(self))?;
        self.link.iter().try_for_each(|link| link.check(self))?;
        self.litex.iter().try_for_each(|shell| shell.check(self))?;
        self.ecp5.iter().try_for_each(|part| part.check(self))
    }
}
