"""The acceptance set's plain loop nests for one work-item."""

from loops.loops import WORKLOADS

__all__ = ["WORKLOADS"]
