//! A `Board` that clocks a netlist.
