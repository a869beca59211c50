//! The graph as text, which prints and parses. `docs/passes.md` has examples.
//!
//! A line is a keyword and then *attributes*, which are the fields of the type that it stands for.
//! A constant is written where it is used, as `4:i32`, and what nothing uses is left out.

mod parse;
mod print;

pub use parse::SyntaxError;
