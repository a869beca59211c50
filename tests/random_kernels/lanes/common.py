"""What the kernels that are made for widening have in common: their buffers, and a hash `h` of all that they read."""

from dataclasses import dataclass
from random import Random
from typing import ClassVar

from ..case import WIDTHS, Argument, Case
from ..tree import Block, Statement

# The input of `int` is only gathered from.
BYTES = {"uchar": 1, "ushort": 2, "uint": 4, "ulong": 8, "int": 4}
# The elements of each input. An index that is not guarded stays this far from both its ends.
LENGTH, MARGIN = 3000, 300


@dataclass(frozen=True)
class WideCase(Case):
    shares_programs: ClassVar[bool] = True


def line(text: str, *blocks: Block, unwraps: bool = False) -> Statement:
    return Statement(text.replace("{", "{{").replace("}", "}}"), (), blocks, unwraps)


class Maker:
    def __init__(self, seed: int) -> None:
        self.seed, self.random, self.names = seed, Random(seed), 0
        self.inputs: set[str] = set()
        # The elements of each output so far. The last store's reach its very end.
        self.outputs: dict[str, int] = {}

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}{self.names}"

    def chance(self, odds: float) -> bool:
        return self.random.random() < odds

    def type(self) -> str:
        return self.random.choice(["uchar", "ushort", "uint", "uint", "uint", "ulong"])

    def input(self, element: str | None = None) -> str:
        element = element or self.type()
        self.inputs.add(element)
        return f"in_{element}"

    def region(self, element: str, length: int) -> int:
        """Where so many elements of the output start that nothing else writes."""
        start = self.outputs.get(element, 0) + self.random.choice([0, 0, 1, 3, 16])
        self.outputs[element] = start + length
        return start

    def mix(self, value: str) -> str:
        return self.random.choice([f"h = h * 31 + {value};", f"h = rotate(h, 5u) ^ {value};", f"h += {value};"])

    def buffers(self, qualifier: str) -> list[Argument]:
        inputs = [Argument(f"global const {it} *{qualifier}in_{it}", LENGTH * BYTES[it]) for it in sorted(self.inputs)]
        outputs = sorted(self.outputs.items())
        return inputs + [Argument(f"global {it} *{qualifier}out_{it}", size * BYTES[it]) for it, size in outputs]

    def lanes(self) -> int | None:
        return self.random.choice([*WIDTHS, 32]) if self.chance(0.35) else None
