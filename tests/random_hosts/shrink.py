"""Makes a failing program smaller, by changes after which the model still finds it sound."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from . import program as host
from .model import Model, Unsound
from .program import Command, Program, Step


def without(program: Program, numbers: set[int]) -> Program:
    """The steps that refer to these go too, and what waited for them waits for what they did."""
    gone: dict[int, tuple[int, ...]] = {}
    steps: dict[int, Step] = {}
    for number, step in program.steps.items():
        waits: tuple[int, ...] = ()
        if isinstance(step, Command):
            waits = tuple(sorted({it for event in step.waits for it in gone.get(event, [event])}))
            step = replace(step, waits=waits)
        if number in numbers or getattr(step.action if isinstance(step, Command) else step, "step", None) in gone:
            gone[number] = waits
        else:
            steps[number] = step
    return replace(program, steps=steps)


def simpler_commands(command: Command) -> Iterator[Command]:
    for event in command.waits:
        yield replace(command, waits=tuple(other for other in command.waits if other != event))
    if command.queue:
        yield replace(command, queue=0)
    changes: list[dict[str, Any]] = [
        {name: replace(area, sub_buffer=None)} for name, area in command.areas().items() if area.sub_buffer
    ]
    if isinstance(command.action, host.Launch) and command.action.design:
        changes.append({"design": 0})
    yield from (replace(command, action=replace(command.action, **change)) for change in changes)


def smaller_programs(program: Program) -> Iterator[Program]:
    numbers = list(program.steps)
    for length in (16, 4, 1):
        for end in range(len(numbers), 0, -length):
            yield without(program, set(numbers[max(end - length, 0) : end]))
    for number, step in program.steps.items():
        for simpler in simpler_commands(step) if isinstance(step, Command) else ():
            yield replace(program, steps=program.steps | {number: simpler})


def is_sound(program: Program) -> bool:
    try:
        return Model(program).is_complete()
    except Unsound:
        return False


def shrink(program: Program, fails: Callable[[Program], bool]) -> Program:
    """After each change that still fails, it tries those that it has not reached, and then the others again."""
    position, tried_all = 0, False
    while not tried_all:
        candidates = islice(enumerate(smaller_programs(program)), position, None)
        found = next(((index, it) for index, it in candidates if is_sound(it) and fails(it)), None)
        tried_all = found is None and position == 0
        position, program = found or (0, program)
    return program
