//! The word-level hardware IR: what is simulated, written as Verilog, and placed and routed.
//! It knows nothing of OpenCL, of boards or of buses.
//!
//! A [`Netlist`] has one clock. Every net is an unsigned word of at least one bit, with two states.

mod bits;
mod builder;
mod netlist;
mod op;
mod primitives;

pub use bits::Bits;
pub use builder::{Circuit, Queue, Signal};
pub use netlist::*;
pub use op::*;
pub use primitives::*;
