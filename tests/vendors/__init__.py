"""Programs that were written for Xilinx's and Intel's SDKs."""
