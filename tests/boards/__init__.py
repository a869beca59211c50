"""Boards and their back ends, against simulated hardware."""
