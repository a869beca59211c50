"""What the groups of workloads share."""

import numpy as np
from workloads import Workload

Rng = np.random.Generator


class Group(dict[str, Workload]):
    def add(self, make: Workload) -> Workload:
        """Registers `make` for the kernel of the same name."""
        self[make.__name__] = make
        return make
