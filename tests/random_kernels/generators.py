"""The generators by name, and which of them makes a seed's kernel."""

from collections.abc import Callable
from functools import partial

from .case import Case
from .kernels import generate
from .lanes.loops import generate_loops
from .lanes.phases import generate_phases
from .lanes.rows import generate_rows
from .lanes.streams import generate_stream
from .nests.kernels import generate_nest
from .networks import generate_network

GENERATORS: dict[str, Callable[[int, frozenset[str]], Case]] = {
    "tasks": partial(generate_nest, "task"),
    "ranges": partial(generate_nest, "range"),
    "launches": partial(generate_nest, "launches"),
    "rows": generate_rows,
    "streams": generate_stream,
    "loops": generate_loops,
    "phases": generate_phases,
    "control": generate,
    "long": partial(generate, length=12),
    "channels": generate_network,
}
# The seeds go round these. Their number is odd, so that each meets both even seeds and odd ones.
ROUND = ("tasks", "rows", "loops", "ranges", "tasks", "rows", "loops", "streams", "tasks", "rows")
MIX = (*ROUND * 3, "launches", "launches", "control", "phases", "loops")


def generator_of(seed: int) -> str:
    return MIX[seed % len(MIX)]
