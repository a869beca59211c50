//! All that decides the size of a kernel's hardware. `explore` chooses, and the passes carry it out.

use std::collections::{BTreeMap, BTreeSet};

use gatecl_ir::Banks;
use serde::{Deserialize, Serialize};

use super::{AccessId, ObjectId, ScopeId, Service};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    /// Of the whole datapath.
    pub copies: u32,
    /// A token has a *lane* for each of so many neighbours: work-items in the first two dimensions, or iterations.
    pub columns: u32,
    pub rows: u32,
    /// In a single work-item kernel, the loops whose iterations get those lanes.
    pub widened: BTreeSet<ScopeId>,
    /// For accesses as they are before `widen`. The others' lanes take turns.
    pub services: BTreeMap<AccessId, Service>,
    /// Groups in flight, each with a *slot* of `local` memory. A power of two, like the next two.
    pub slots: u32,
    /// The tokens that a barrier holds; 0 without barriers.
    pub barrier_capacity: u32,
    /// Copies of `private` memory. A work-item holds a *ticket* for one.
    pub tickets: u32,
    /// Pipelined loops that start iterations before their condition is known.
    pub speculated: BTreeSet<ScopeId>,
    /// Pipelined loops of which so many runs take turns, an iteration each.
    pub contexts: BTreeMap<ScopeId, u32>,
    pub atomic_cache_lines: u32,
    /// Scopes whose tokens may come this many cycles apart, so that as many operations can share an operator.
    pub intervals: BTreeMap<ScopeId, u32>,
    /// Operations on a recurrence share too, though that makes it longer.
    pub folded: bool,
    #[serde(skip)]
    pub memories: BTreeMap<ObjectId, MemoryChoices>,
}

impl Default for Choices {
    fn default() -> Self {
        Choices {
            copies: 1,
            columns: 1,
            rows: 1,
            widened: BTreeSet::new(),
            services: BTreeMap::new(),
            slots: 1,
            barrier_capacity: 0,
            tickets: 0,
            speculated: BTreeSet::new(),
            contexts: BTreeMap::new(),
            atomic_cache_lines: 32,
            intervals: BTreeMap::new(),
            folded: false,
            memories: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MemoryChoices {
    /// An array becomes values, in registers and multiplexers.
    pub in_registers: bool,
    /// From the innermost split. Together they are the digits of a bank's number.
    pub banks: Vec<Banks>,
    /// Iterations of the loop that declares an array take so many copies in turn. A power of two.
    pub private_copies: Option<u32>,
    pub compared: Vec<Comparison>,
    /// An array's words are wide enough for a row of lanes.
    pub wide_words: bool,
    /// An array's words are spread over so many banks, which any lane reaches through a crossbar.
    pub crossbar: Option<u32>,
    /// The most copies of each bank, which give loads ports of their own. Without a limit each load has one.
    pub most_copies: Option<u32>,
    /// Each load's copy of a table holds only what that load can reach.
    pub windowed: bool,
    /// A buffer stays in the write-back cache for atomics.
    pub resident: bool,
    /// All loads from a buffer share one cache, of so many banks.
    pub cache_banks: Option<u32>,
    /// For each load from a buffer that is no stream, in order. Those past the end get the smallest cache.
    pub cache_lines: Vec<u32>,
}

/// Pairs of a loop's accesses whose addresses are compared in hardware.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    #[serde(rename = "loop")]
    pub scope: ScopeId,
    /// Whether the earlier of a pair writes, and whether the later does.
    pub writes: (bool, bool),
    /// The iterations that are remembered.
    pub window: u32,
}

static NOTHING_CHOSEN: MemoryChoices = MemoryChoices {
    in_registers: false,
    banks: Vec::new(),
    private_copies: None,
    compared: Vec::new(),
    wide_words: false,
    crossbar: None,
    most_copies: None,
    windowed: false,
    resident: false,
    cache_banks: None,
    cache_lines: Vec::new(),
};

impl Choices {
    pub fn memory(&self, object: ObjectId) -> &MemoryChoices {
        self.memories.get(&object).unwrap_or(&NOTHING_CHOSEN)
    }

    pub fn memory_mut(&mut self, object: ObjectId) -> &mut MemoryChoices {
        self.memories.entry(object).or_default()
    }

    /// Of one token.
    pub fn lanes(&self) -> u32 {
        self.columns * self.rows
    }

    /// The tokens that a group of this size is made of.
    pub fn tokens_in(&self, [x, y, z]: [u32; 3]) -> u32 {
        x.div_ceil(self.columns) * y.div_ceil(self.rows) * z
    }

    pub fn has_barriers(&self) -> bool {
        self.barrier_capacity > 0
    }

    /// With barriers, a work-item's `private` memory follows from its slot and rank instead.
    pub fn hands_out_tickets(&self) -> bool {
        self.tickets > 0 && !self.has_barriers()
    }
}
