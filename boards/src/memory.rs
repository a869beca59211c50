//! A board's global memory.

use serde::{Deserialize, Serialize};

use crate::{BoardMistake, frames};

/// No burst of AXI's crosses a multiple of this.
const LARGEST_BURST: u64 = 4096;
/// The depth of a block RAM, which holds the beats that are under way at one of several ports.
const QUEUED_BEATS: u32 = 512;

/// Global memory, and each of its AXI4 ports.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    pub bytes: u64,
    /// The unit in which an IOMMU protects it, if one does.
    #[serde(default)]
    pub page_bytes: u32,
    pub address_bits: u32,
    pub data_bits: u32,
    /// Cycles from a request to its first beat.
    pub latency: u32,
    pub bursts_in_flight: u32,
    /// Generated hardware reads whole, aligned bursts of this many beats.
    pub burst_beats: u32,
    /// Without it, a beat can go each way in every cycle.
    pub dram: Option<Dram>,
    /// Without them, it has one port.
    pub banks: Option<Banks>,
    /// The ports that lie side by side in a design's bus. The figures above are then those of the whole bus.
    #[serde(skip, default = "one")]
    pub ports: u32,
}

fn one() -> u32 {
    1
}

/// Equal parts of the memory, one after the other. There are as many ports, and each reaches every bank.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Banks {
    pub count: u32,
    /// What one bank moves, reads and writes together.
    pub bytes_per_cycle: u32,
}

/// What the simulator needs of a DRAM and its controller. Reads and writes take turns at it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dram {
    /// Addresses go along a row, then through the banks, and then to the next row.
    pub row_bytes: u32,
    pub banks: u32,
    /// For each beat, and what is added when it changes the direction, the bank, or its bank's open row.
    pub beat_cycles: u32,
    pub turn_cycles: u32,
    pub bank_cycles: u32,
    pub row_cycles: u32,
    /// What is added for a write of part of a beat.
    #[serde(default)]
    pub merge_cycles: u32,
}

impl Dram {
    /// One port with no rows to open, as the shell of an `[ecp5]` board has.
    pub(crate) const BLOCK_RAM: Self = Self {
        row_bytes: 1024,
        banks: 1,
        beat_cycles: 1,
        turn_cycles: 0,
        bank_cycles: 0,
        row_cycles: 0,
        merge_cycles: 0,
    };
}

impl Memory {
    pub fn beat_bytes(&self) -> u64 {
        u64::from(self.data_bits / 8)
    }

    pub fn burst_bytes(&self) -> u64 {
        self.beat_bytes() * u64::from(self.burst_beats)
    }

    /// Buffers start at a multiple of this and are padded to one, so no burst touches two of them.
    pub fn alignment(&self) -> u64 {
        let burst = if self.banks.is_some() { LARGEST_BURST } else { self.burst_bytes() };
        burst.max(frames::BLOCK_BYTES).max(self.page_bytes.into())
    }

    pub fn bank_count(&self) -> u32 {
        self.banks.map_or(1, |it| it.count)
    }

    pub fn bank_bytes(&self) -> u64 {
        self.bytes / u64::from(self.bank_count())
    }

    /// The bus that this many ports make, each with its own part of every beat.
    pub fn striped(self, ports: u32) -> Self {
        if ports == 1 {
            return self;
        }
        let data_bits = self.data_bits * ports;
        let burst_beats = self.burst_beats.min(LARGEST_BURST as u32 * 8 / data_bits);
        // A bus queues four more bursts than the memory takes.
        let bursts_in_flight = self.bursts_in_flight.min((QUEUED_BEATS / burst_beats).max(8) - 4);
        Self { data_bits, burst_beats, bursts_in_flight, ports, ..self }
    }

    pub(crate) fn check(&self) -> Result<(), BoardMistake> {
        let burst = self.burst_bytes();
        Err(if !self.data_bits.is_power_of_two() || !burst.is_power_of_two() || burst > LARGEST_BURST {
            BoardMistake::Rule(
                "`data_bits` and `burst_beats` must be powers of two, for bursts of 4 KiB at most",
            )
        } else if self.bytes < 4096 || u128::from(self.bytes) > 1 << self.address_bits.min(48) {
            BoardMistake::MemoryBytes(self.bytes)
        } else if self.page_bytes != 0 && !self.page_bytes.is_power_of_two() {
            BoardMistake::PageBytes(self.page_bytes)
        } else if self.banks.is_none() {
            return Ok(());
        } else if !self.bytes.is_power_of_two()
            || !self.bank_count().is_power_of_two()
            || self.bank_bytes() < 1 << 16
        {
            BoardMistake::Rule(
                "with `banks`, `bytes` and `count` are powers of two, for banks of 64 KiB at least",
            )
        } else if self.dram.is_some() {
            BoardMistake::Rule("`dram` and `banks` are two models of a memory, and a board has one")
        } else {
            return Ok(());
        })
    }
}
