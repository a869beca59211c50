//! The CPU back end: kernels to machine code.
