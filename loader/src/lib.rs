//! Maps machine code.
