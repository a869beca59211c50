//! The process that holds LLVM: the front end, the built-in functions and the back ends.
//! It knows nothing of the OpenCL API or of devices; it answers requests from `gatecl-client`.

pub mod build;
pub mod cpu;
mod diagnostics;
pub mod front;
pub mod llvm;
pub mod model;
pub mod route;
pub mod rtl;
