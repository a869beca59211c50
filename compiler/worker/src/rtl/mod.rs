//! Reads Verilog and SystemVerilog through Yosys.
