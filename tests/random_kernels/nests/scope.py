"""What the code at one place in a nest may use, and how its two texts are written."""

import re
from dataclasses import dataclass, replace

from ..tree import Block, Expression, Statement

UINT = "& 0xffffffff"


def template(text: str) -> str:
    """Here `$0` is an operand, so that braces are plain."""
    return re.sub(r"\$(\d)", r"{\1}", text.replace("{", "{{").replace("}", "}}"))


def expression(type: str, text: str, model: str, *operands: Expression) -> Expression:
    return Expression(type, template(text), operands, template(model))


def statement(
    text: str, model: str, *operands: Expression, blocks: tuple[Block, ...] = (), unwraps: bool = False
) -> Statement:
    return Statement(template(text), operands, blocks, unwraps, template(model))


@dataclass(frozen=True)
class Array:
    """The part of an array that a work-item may reach. Its element `i` is `name[start + i * step]`."""

    name: str
    # Its name in the model, which no other has.
    model: str
    type: str
    space: str
    length: int
    # The arrays that it may share elements with have one of these too.
    storage: frozenset[str]
    start: str = ""
    step: int = 1
    # It has two dimensions, and this is the inner one's length.
    columns: int | None = None
    banks: int = 1
    writable: bool = True
    is_shift_register: bool = False

    @property
    def is_contiguous(self) -> bool:
        return self.step == 1 and not self.columns and not self.is_shift_register

    def element(self, *indices: Expression) -> Expression:
        if self.columns:
            flat = f"below($0, {self.length // self.columns}) * {self.columns} + below($1, {self.columns})"
            return expression("element", f"{self.name}[$0][$1]", f"{self.model}[{flat}]", *indices)
        place = f"{self.start} + " * bool(self.start) + "{}" + f" * {self.step}" * (self.step > 1)
        checked = place.format(f"below($0, {self.length})")
        return expression("element", f"{self.name}[{place.format('$0')}]", f"{self.model}[{checked}]", *indices)

    def pointer(self) -> tuple[str, str]:
        """The address of its first element, in the source and in the model."""
        offset = f" + {self.start}" * bool(self.start)
        return f"({self.name}{offset})", f"({self.model}{offset})"

    def pointer_type(self) -> str:
        return f"{self.space} {'const ' * (not self.writable)}{self.type} *"


@dataclass(frozen=True)
class Counter:
    name: str
    # It is at least 0, and below this.
    limit: int


@dataclass(frozen=True)
class Walk:
    """How most indices move in a loop: by a sum of counters, so that few iterations depend on each other."""

    terms: tuple[tuple[Counter, int], ...] = ()
    # Some accesses are this far ahead of the others.
    distance: int = 0
    is_indirect: bool = False
    # The share of the indices that follow it.
    share: float = 0


@dataclass(frozen=True)
class Scope:
    arrays: tuple[Array, ...]
    # Unsigned values that the code may read.
    values: tuple[str, ...]
    counters: tuple[Counter, ...] = ()
    walk: Walk = Walk()
    # How many times over loops may still multiply the work, and unrolling the code.
    iterations: int = 1
    copies: int = 8
    may_jump: bool = False
    may_call: bool = True
    # A `local` array that the whole group may write here between barriers, as each work-item's own part of it.
    tile: Array | None = None

    def with_array(self, array: Array) -> "Scope":
        """It hides any other of its name."""
        return replace(self, arrays=(*(it for it in self.arrays if it.name != array.name), array))

    def apart(self) -> "Scope":
        """Where no barrier may stand."""
        return replace(self, tile=None)
