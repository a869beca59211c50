"""The workloads of every group."""

import hard_kinds
import loop_nests
import more_kinds
import twelve

GROUPS = [twelve, loop_nests, hard_kinds, more_kinds]
WORKLOADS = {name: make for group in GROUPS for name, make in group.WORKLOADS.items()}
