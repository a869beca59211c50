"""Figures for `make bench` and `make area`. Run one from the root as `python -m tests.benchmarks.NAME`."""
