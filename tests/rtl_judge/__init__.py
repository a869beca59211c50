"""Judges `gatecl pack`: Verilator runs a design's source beside the netlist that was made of it."""
