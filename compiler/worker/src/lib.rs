//! The process that holds LLVM.
