//! Modulo scheduling, as a problem of its own. It knows nothing of kernels or of graphs.
//!
//! Iterations start an *initiation interval* apart, and each runs the same operations at the same times
//! after its start. [`Problem::solve`] finds those, and [`Problem::check`] judges them without its help.

mod check;
mod solve;
mod text;

use cranelift_entity::PrimaryMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use check::Violation;
pub use text::SyntaxError;

crate::ids::ids! {
    OperationId "o",
    ResourceId "r",
}

/// Delays are in any one unit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Clock {
    /// The logic that fits in one cycle.
    pub period: u32,
    /// What a value from outside has been through.
    pub arrival: u32,
    /// If it is not 0, the interval is a multiple of it, and each resource's turns come round this often.
    /// Other problems with the same count can then use the same resources.
    pub phases: u32,
}

/// A kind of operator, or a memory's ports.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub name: String,
    /// How many operations it can start in one cycle. At least 1.
    pub limit: u32,
    /// The phase of each operation that other problems start on it.
    pub taken: Vec<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Operation {
    /// Earlier operations, of the same iteration, whose results it reads.
    pub operands: SmallVec<[OperationId; 3]>,
    /// It also reads something from outside, which is there in cycle 0.
    pub external: bool,
    /// The operation whose result it reads from an earlier iteration, and how many iterations earlier.
    pub carried: Option<(OperationId, u32)>,
    /// Operations that it must follow, though it reads nothing of them.
    pub follows: Vec<Precedence>,
    /// In cycles. With none, it chains with other logic.
    pub latency: u32,
    /// Its logic before its first register, or all of it without one.
    pub delay: u32,
    /// The part of that which is a carry's way from the low bits to the high. Two carries travel side by side.
    pub ripple: u32,
    /// Its logic after its last register.
    pub output_delay: u32,
    pub uses: Option<ResourceId>,
}

/// Starting at least `gap` cycles after the operation does, so many iterations earlier. In the same iteration, it is an
/// earlier operation.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Precedence {
    pub operation: OperationId,
    pub gap: u32,
    pub distance: u32,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Problem {
    pub clock: Clock,
    pub resources: PrimaryMap<ResourceId, Resource>,
    pub operations: PrimaryMap<OperationId, Operation>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Timing {
    pub start: u32,
    pub latency: u32,
    /// The logic between the last register and its result.
    pub delay: u32,
}

impl Timing {
    pub fn ready(&self) -> u32 {
        self.start + self.latency
    }

    /// Whether the next iteration, which reads it at `read`, gets it around the register that carries it.
    /// That saves a cycle, and costs no time if it comes straight from a register itself.
    pub fn is_forwarded(&self, read: u32) -> bool {
        self.delay == 0 && self.ready() > read
    }
}

/// Why the initiation interval is no shorter.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Ord, Eq)]
pub enum Bound {
    /// The one through the first operation, which the second waits for in a later iteration.
    Recurrence(OperationId, OperationId),
    Resource(ResourceId),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    pub interval: u32,
    /// `None` where nothing but the phases asks for an interval above 1.
    pub bound: Option<Bound>,
    pub timings: PrimaryMap<OperationId, Timing>,
}
