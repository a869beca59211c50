"""What the code at one place in a kernel may use and do."""

from dataclasses import dataclass, field, replace
from typing import Literal

FEATURES = (
    "loops",
    "jumps",
    "switch",
    "goto",
    "barriers",
    "local",
    "atomics",
    "private",
    "constant",
    "vectors",
    "floats",
    "double",
    "division",
    "builtins",
    "calls",
    "aliases",
    "offsets",
    "lanes",
    "tasks",
)

BITS = {"char": 8, "uchar": 8, "short": 16, "ushort": 16, "int": 32, "uint": 32, "long": 64, "ulong": 64}
FLOATS = ("float", "double")
VECTORS = ("uint2", "uint3", "uint4", "uchar4", "ushort8", "ulong2", "float2", "float4")


def element_of(vector: str) -> str:
    return vector.rstrip("0123456789")


def width_of(vector: str) -> int:
    return int(vector.removeprefix(element_of(vector)) or 1)


@dataclass(frozen=True)
class Variable:
    name: str
    type: str
    # The same in all the work-items of a group.
    uniform: bool = False
    assignable: bool = True


@dataclass(frozen=True)
class Array:
    """Integers, of which `element.format(index)` is one for each index below `length`."""

    element: str
    type: str
    length: int
    # Nobody writes a fixed array, and only one work-item reaches an owned one. A group shares the third kind.
    sharing: Literal["fixed", "owned", "group"]
    space: Literal["private", "local", "global", "constant"]


@dataclass(frozen=True)
class Counter:
    """Integers that many work-items change, only by atomic functions whose order does not matter."""

    array: Array
    functions: tuple[str, ...]


@dataclass(frozen=True)
class Scope:
    variables: tuple[Variable, ...]
    arrays: tuple[Array, ...] = ()
    counters: tuple[Counter, ...] = ()
    functions: tuple[str, ...] = ()
    # All the work-items of a group come here together, so a barrier is legal.
    together: bool = False
    # The statements that may leave this place early.
    jumps: frozenset[str] = field(default_factory=frozenset)
    # How many times over loops may still multiply the work.
    passes: int = 1
    depth: int = 0

    def apart(self) -> "Scope":
        """Where work-items go their own ways, none may jump past a barrier that the others reach."""
        return replace(self, together=False, jumps=frozenset()) if self.together else self

    def with_jumps(self, *jumps: str) -> "Scope":
        return replace(self, jumps=self.jumps | set(jumps))
