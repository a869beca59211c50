//! `libgatecl.so`, an OpenCL 3.0 platform as an ICD.
//!
//! `edge` writes the C entry points, `api` checks each call against the specification, and `core` does
//! the work. It knows devices only as `Device`, and kernels only by their manifest. It links no LLVM.

#[macro_use]
mod error;

mod api;
mod core;
mod edge;
