"""Makes a failing kernel smaller, by changes that keep it free of races and undefined behaviour."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from .case import Case
from .expressions import constant
from .tree import Block, Expression, Statement

T = TypeVar("T")


def with_item(items: tuple[T, ...], index: int, *new: T) -> tuple[T, ...]:
    return (*items[:index], *new, *items[index + 1 :])


def simpler_expressions(expression: Expression) -> Iterator[Expression]:
    if expression.operands and expression.type != "element":
        yield replace(constant(expression.type, "1"), model="1")
    yield from (operand for operand in expression.operands if operand.type == expression.type)
    for index, operand in enumerate(expression.operands):
        for simpler in simpler_expressions(operand):
            yield replace(expression, operands=with_item(expression.operands, index, simpler))


def simpler_statements(statement: Statement) -> Iterator[Statement]:
    for index, block in enumerate(statement.blocks):
        for smaller in smaller_blocks(block):
            yield replace(statement, blocks=with_item(statement.blocks, index, smaller))
    for index, operand in enumerate(statement.operands):
        for simpler in simpler_expressions(operand):
            yield replace(statement, operands=with_item(statement.operands, index, simpler))


def smaller_blocks(block: Block) -> Iterator[Block]:
    for index, statement in enumerate(block):
        yield with_item(block, index)
        if statement.unwraps:
            yield from (with_item(block, index, *arm) for arm in statement.blocks)
    for index, statement in enumerate(block):
        yield from (with_item(block, index, simpler) for simpler in simpler_statements(statement))


def smaller_cases(case: Case) -> Iterator[Case]:
    if case.lanes not in (None, 1):
        yield replace(case, lanes=1)
    for index, function in enumerate(case.program):
        # A model notices when a helper that is still called has gone.
        if function.model and "kernel void" not in function.template:
            yield replace(case, program=with_item(case.program, index))
        for simpler in simpler_statements(function):
            yield replace(case, program=with_item(case.program, index, simpler))


def shrink(case: Case, fails: Callable[[Case], bool]) -> Case:
    """Goes through the changes once for each round, and ends with a round that finds none."""
    while True:
        start, position = case, 0
        while smaller := next(islice(smaller_cases(case), position, None), None):
            if fails(smaller):
                case = smaller
            else:
                position += 1
        if case is start:
            return case
