"""A random program, with its launches, their arguments and its build options."""

from dataclasses import dataclass
from random import Random
from typing import ClassVar

import numpy as np

from .expressions import fold_functions
from .tree import Block, indented

# The lanes that a program may ask for.
WIDTHS = [2, 2, 3, 4, 4, 6, 8, 16]


@dataclass(frozen=True)
class Argument:
    declaration: str
    # The bytes of a buffer or of local memory.
    size: int = 0
    value: int | None = None
    # The earlier argument whose buffer this one is too.
    same_as: int | None = None
    # It is a sub-buffer, from this byte of the buffer on.
    origin: int | None = None
    # Without these, a buffer starts with random bytes.
    contents: bytes | None = None
    # For a model: the buffer is a struct of so many arrays of this type.
    members: int = 1
    element: str = "uint"

    def is_buffer(self) -> bool:
        return self.value is None and self.same_as is None and not self.declaration.startswith("local")


@dataclass(frozen=True)
class Launch:
    kernel: str
    size: tuple[int, ...]
    group: tuple[int, ...] | None
    offset: tuple[int, ...]


@dataclass(frozen=True)
class Case:
    seed: int
    # They run at once, and all take the same arguments.
    launches: tuple[Launch, ...]
    lanes: int | None
    arguments: tuple[Argument, ...]
    # The program's top level. Its statements' blocks are the functions' bodies.
    program: Block
    options: str = ""
    # Whether its names differ from those of all other seeds.
    shares_programs: ClassVar[bool] = False

    @property
    def budget(self) -> int | None:
        """In percent. Each hundred seeds have one, so that they can share programs, and every other has the default."""
        hundred = self.seed // 100
        return Random(hundred).choice((1, 2, 3, 4, 6, 10, 20)) if hundred % 2 else None

    def source(self) -> str:
        text = "\n".join(line.removeprefix("    ") for line in indented(self.program))
        for call, definition in reversed(fold_functions().items()):
            if call in text:
                text = f"{definition}\n{text}"
        return f"#pragma OPENCL FP_CONTRACT OFF\n{text}\n"

    def contents(self) -> dict[str, bytes]:
        """Each buffer's bytes before the launches."""
        random = np.random.default_rng(self.seed)
        return {it.declaration: it.contents or random.bytes(it.size) for it in self.arguments if it.is_buffer()}

    def expected(self) -> dict[str, bytes] | None:
        """Each buffer's bytes after the launches, if a model tells them."""
        return None

    def is_defined(self) -> bool:
        """Whether it has one right result. Without a model, it has by construction."""
        return True

    def __str__(self) -> str:
        aliases = [f"{it.declaration} is argument {it.same_as}" for it in self.arguments if it.same_as is not None]
        aliases += [f"{it.declaration} starts at byte {it.origin}" for it in self.arguments if it.origin]
        tables = {it.declaration: np.frombuffer(it.contents, "<u4").tolist() for it in self.arguments if it.contents}
        values = [f"{it.declaration} = {it.value:#x}" for it in self.arguments if it.value is not None]
        launches = [f"{it.kernel}: range {it.size}, groups {it.group}, offset {it.offset}" for it in self.launches]
        options = f"lanes {self.lanes or 'unset'}, budget {self.budget or 'unset'} {self.options}".strip()
        lines = [f"seed {self.seed}, {options}", *launches, *aliases, *values]
        lines += [f"{declaration} = {numbers}" for declaration, numbers in tables.items()]
        return "".join(f"// {line}\n" for line in lines) + self.source()
