//! The text form, for dumps and tests: `Display` prints it and `FromStr` reads it.
//! `docs/netlist.md` has the grammar.

mod mnemonic;
mod parse;
mod print;
