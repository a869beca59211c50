//! The `gatecl` command.
