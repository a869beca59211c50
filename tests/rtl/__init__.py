"""People's own Verilog and SystemVerilog."""
