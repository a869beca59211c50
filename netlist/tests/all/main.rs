//! One program for all of the crate's tests, as that links once.

mod bodies;
mod clocked;
mod designs;
mod gates;
mod hierarchy;
mod meaning;
mod passes;
mod refusals;
mod yosys;
