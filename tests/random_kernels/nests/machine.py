"""What a model runs on: memory that refuses undefined behaviour, and a record of each loop's dependences."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf


class Undefined(Exception):
    """The kernel has no one right result."""


def below(index: int, length: int) -> int:
    if not 0 <= index < length:
        raise Undefined(f"index {index} of {length} elements")
    return index


def signed(value: int, bits: int) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


@dataclass(eq=False)
class Memory:
    """A buffer, an array or a struct's member. An array in a loop is a new one in each iteration."""

    cells: list[int | None]
    bits: int


# The memory, the element, and whether it is written.
Access = tuple[Memory, int, bool]


def nearest_dependences(iterations: Iterable[list[Access]]) -> dict[Memory, int]:
    """The fewest iterations between two accesses to one element, of which at least one writes."""
    nearest: dict[Memory, int] = {}
    latest: dict[Access, int] = {}
    for now, accesses in enumerate(iterations):
        for memory, at, writes in accesses:
            before = max(latest.get((memory, at, True), -1), latest.get((memory, at, False), -1) if writes else -1)
            if before >= 0:
                nearest[memory] = min(now - before, nearest.get(memory, now))
        latest.update(dict.fromkeys(accesses, now))
    return nearest


@dataclass
class Machine:
    accesses: list[Access] = field(default_factory=list)
    # For each watched loop, the least distance of a dependence on each named array, and under "" on any.
    distances: dict[str, dict[str, float]] = field(default_factory=dict)

    def array(self, length: int, bits: int) -> "Pointer":
        return self.pointer(Memory([None] * length, bits))

    def pointer(self, memory: Memory, start: int = 0) -> "Pointer":
        return Pointer(self.accesses, memory, start, (memory,))

    def watch(self, loop: str, counts: range, named: dict[str, "Pointer"]) -> Iterator[int]:
        """Counts for a loop that holds no barrier."""
        starts = []
        try:
            for count in counts:
                starts.append(len(self.accesses))
                yield count
        finally:
            nearest = nearest_dependences(self.accesses[a:b] for a, b in pairwise([*starts, len(self.accesses)]))
            known = self.distances.setdefault(loop, {})
            for name, memories in [("", tuple(nearest)), *((name, it.may_reach) for name, it in named.items())]:
                known[name] = min([known.get(name, inf), *(nearest.get(memory, inf) for memory in memories)])


@dataclass(slots=True)
class Pointer:
    accesses: list[Access]
    memory: Memory
    start: int
    # A promise about a pointer covers every array that it could point into.
    may_reach: tuple[Memory, ...]

    def __add__(self, elements: int) -> "Pointer":
        return replace(self, start=self.start + elements)

    def or_else(self, other: "Pointer", is_first: bool) -> "Pointer":
        return replace(self if is_first else other, may_reach=self.may_reach + other.may_reach)

    def __getitem__(self, index: int) -> int:
        value = self.memory.cells[self.start + index]
        if value is None:
            raise Undefined("a read of an element that was never written")
        self.accesses.append((self.memory, self.start + index, False))
        return value

    def __setitem__(self, index: int, value: int) -> None:
        self.memory.cells[self.start + index] = value & (1 << self.memory.bits) - 1
        self.accesses.append((self.memory, self.start + index, True))
