"""The syntax tree: templates of OpenCL C with their parts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Expression:
    """The template is defined for any values of its operands."""

    type: str
    template: str
    operands: tuple["Expression", ...] = ()

    def __str__(self) -> str:
        return self.template.format(*self.operands)


@dataclass(frozen=True)
class Statement:
    """In the template `{0}` is an expression, and a line of `@` alone is the next block."""

    template: str
    operands: tuple[Expression, ...] = ()
    blocks: tuple["Block", ...] = ()
    # Whether any of its blocks may take its place.
    unwraps: bool = False

    def lines(self) -> list[str]:
        blocks = iter(self.blocks)
        lines = []
        for line in self.template.format(*self.operands).split("\n"):
            lines += indented(next(blocks)) if line == "@" else [line]
        return lines


Block = tuple[Statement, ...]


def indented(block: Block) -> list[str]:
    return ["    " + line for statement in block for line in statement.lines()]
