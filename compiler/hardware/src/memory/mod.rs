//! From the accesses of the source to those of the hardware, and the order that they must keep.

mod aliasing;
mod banks;
mod coalesce;
mod families;
mod guard;
mod hazards;
mod masks;
mod plan;
mod updates;
mod values;

pub use coalesce::coalesce;
pub use guard::{Words, checked, guard};
pub use hazards::{Hazards, Invalidation, When};
pub use masks::join_under_masks;
pub use plan::{Cache, Plan, Server, blocks};
pub use updates::fuse_updates;
pub use values::{affordable, keep_as_values};
