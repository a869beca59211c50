"""The twelve workloads of the acceptance set."""

from workloads import WORKLOADS

__all__ = ["WORKLOADS"]
