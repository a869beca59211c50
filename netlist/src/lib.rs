//! The word-level hardware IR.
