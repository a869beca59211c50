"""The simulator and its engines."""
