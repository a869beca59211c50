//! The IR that both back ends share. It knows nothing of LLVM, of CPUs or of hardware.
//!
//! A [`Kernel`] is one function in SSA form, with everything inlined and every vector taken apart
//! into scalars. Its control flow is reducible, every block is reachable, and every loop has one
//! preheader and one latch.

mod cfg;
mod kernel;
mod op;
mod operands;

pub use cfg::*;
pub use kernel::*;
pub use op::*;
