"""The syntax tree: templates of OpenCL C with their parts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Expression:
    """The template is defined for any values of its operands."""

    type: str
    template: str
    operands: tuple["Expression", ...] = ()
    # The same in Python, in a kernel that has a model.
    model: str = ""

    def text(self, model: bool = False) -> str:
        return (self.model if model else self.template).format(*(it.text(model) for it in self.operands))

    def __str__(self) -> str:
        return self.text()


@dataclass(frozen=True)
class Statement:
    """In the template `{0}` is an expression, and a line of `@` alone is the next block."""

    template: str
    operands: tuple[Expression, ...] = ()
    blocks: tuple["Block", ...] = ()
    # Whether any of its blocks may take its place.
    unwraps: bool = False
    model: str = ""

    def lines(self, model: bool = False) -> list[str]:
        blocks = iter(self.blocks)
        lines = []
        text = (self.model if model else self.template).format(*(it.text(model) for it in self.operands))
        for line in text.split("\n"):
            lines += indented(next(blocks), model) if line == "@" else [line]
        return lines


Block = tuple[Statement, ...]


def indented(block: Block, model: bool = False) -> list[str]:
    lines = ["    " + line for statement in block for line in statement.lines(model)]
    return lines or ["    pass"] * model
