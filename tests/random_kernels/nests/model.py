"""Runs a nest's model, for its result and for the promises that are true of it."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from math import inf, isqrt
from typing import Any

import numpy as np

from ..case import Case
from ..scope import BITS
from .machine import Machine, Memory, Undefined, below, signed

# Stands where a loop's promises go: its counter, and whether to speak of all arrays at once if that is true.
PROMISES = re.compile(r"^( *)IVDEP (\w+) (all|each)\n", re.MULTILINE)


@dataclass(frozen=True)
class Outcome:
    buffers: dict[str, bytes]
    distances: dict[str, dict[str, float]]


def promises(distances: dict[str, float], of_all: bool) -> list[str]:
    def pragma(name: str) -> str:
        clauses = [f"array({name})"] if name else []
        clauses += [f"safelen({distances[name]})"] if distances[name] < inf else []
        return " ".join(["#pragma ivdep", *clauses])

    if of_all and distances.get("", 1) > 1:
        return [pragma("")]
    return [pragma(name) for name, distance in distances.items() if name and distance > 1]


class Nest(Case):
    shares_programs = True

    def source(self) -> str:
        def written(place: re.Match[str]) -> str:
            lines = promises(self.outcome.distances.get(place[2], {}), place[3] == "all")
            return "".join(f"{place[1]}{line}\n" for line in lines)

        return PROMISES.sub(written, super().source())

    def expected(self) -> dict[str, bytes]:
        return self.outcome.buffers

    def is_defined(self) -> bool:
        try:
            return bool(self.outcome)
        # The shrinker may have taken a name's declaration, or the loop around a `break`.
        except (Undefined, NameError, SyntaxError):
            return False

    @cached_property
    def outcome(self) -> Outcome:
        machine = Machine()
        names: dict[str, Any] = {"machine": machine, "below": below, "signed": signed, "isqrt": isqrt}
        exec("\n".join(line for function in self.program for line in function.lines(model=True)), names)
        contents = self.contents()
        members: dict[str, list[Memory]] = {}
        values: list[Any] = []
        for argument in self.arguments:
            if argument.value is not None:
                values.append(argument.value)
                continue
            bits = BITS[argument.element]
            if argument.same_as is None:
                cells = np.frombuffer(contents[argument.declaration], f"<u{bits // 8}").reshape(argument.members, -1)
                members[argument.declaration] = [Memory(member, bits) for member in cells.tolist()]
            owner = argument if argument.same_as is None else self.arguments[argument.same_as]
            values += [machine.pointer(it, (argument.origin or 0) * 8 // bits) for it in members[owner.declaration]]
        for launch in self.launches:
            group = (launch.group or launch.size)[0]
            for first in range(launch.offset[0], launch.offset[0] + launch.size[0], group):
                # A work-item is a generator, which yields at each barrier.
                tiles: dict[str, Any] = {}
                items = [names[launch.kernel](first + lid, lid, tiles, *values) for lid in range(group)]
                for _ in zip_longest(*items):
                    pass
        buffers = {
            name: b"".join(np.array(it.cells, f"<u{it.bits // 8}").tobytes() for it in memories)
            for name, memories in members.items()
        }
        return Outcome(buffers, machine.distances)
