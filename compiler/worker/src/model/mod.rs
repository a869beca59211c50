//! The simulation back end: a netlist to machine code.
