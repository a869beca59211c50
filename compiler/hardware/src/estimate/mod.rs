//! What a kernel will take in time and in resources, from its scheduled graph. No netlist is built.

mod resources;
mod throughput;

pub use resources::{Part, for_each_part, of_design, of_kernel, of_memories};
pub use throughput::{Limit, Throughput, cycles_under, throughput};
