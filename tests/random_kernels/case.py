"""A random program, with its launches, their arguments and its build options."""

from dataclasses import dataclass

from .expressions import fold_functions
from .tree import Block, indented


@dataclass(frozen=True)
class Argument:
    declaration: str
    # The bytes of a buffer or of local memory.
    size: int = 0
    value: int | None = None
    # The earlier argument whose buffer this one is too.
    same_as: int | None = None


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
    lanes: int
    arguments: tuple[Argument, ...]
    # The program's top level. Its statements' blocks are the functions' bodies.
    program: Block

    def source(self) -> str:
        text = "\n".join(line.removeprefix("    ") for line in indented(self.program))
        for call, definition in reversed(fold_functions().items()):
            if call in text:
                text = f"{definition}\n{text}"
        return f"#pragma OPENCL FP_CONTRACT OFF\n{text}\n"

    def __str__(self) -> str:
        aliases = [f"{it.declaration} is argument {it.same_as}" for it in self.arguments if it.same_as is not None]
        values = [f"{it.declaration} = {it.value:#x}" for it in self.arguments if it.value is not None]
        launches = [f"{it.kernel}: range {it.size}, groups {it.group}, offset {it.offset}" for it in self.launches]
        lines = [f"seed {self.seed}, lanes {self.lanes}", *launches, *aliases, *values]
        return "".join(f"// {line}\n" for line in lines) + self.source()
