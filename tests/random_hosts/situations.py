"""Counts the kinds of situation that a program holds, so that a generator that has lost one is noticed."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from . import program as host
from .model import Model
from .program import Area, Command, Program

# The only one that a run counts: the others say what a program allows, and this that it happened.
OVERTOOK = "a command began and ended while a launch that writes its buffer ran"

KINDS = ["launch", "fill", "copy", "rectangular copy", "write", "rectangular write", "read", "rectangular read",
         "map", "unmap", "migrate"]  # fmt: skip
ON_ONE_DEVICE = [
    OVERTOOK,
    *(f"{kind} beside a launch" for kind in KINDS),
    *(f"{kind} buffer beside a launch" for kind in ["copied", "borrowed", "fresh"]),
    *(f"launch while a mapping to {access} is open" for access in ["read", "write", "invalidate"]),
    "sub-buffer beside a launch",
    "write between the bytes of a launch",
    "write between the rows of a rectangle",
    "launches of two designs at once",
    "launches in a row on an in-order queue",
    "crowd of launches that one user event starts",
    "command that a failed event stops",
    "wait for another queue",
    *(f"data that only a {kind} puts in order" for kind in ["marker", "barrier"]),
]
ON_SEVERAL_DEVICES = [f"{kind} beside a launch on another device" for kind in KINDS]


def expected(devices: int) -> list[str]:
    return ON_ONE_DEVICE + ON_SEVERAL_DEVICES * (devices > 1)


def kind_of(command: Command) -> str:
    is_box = not all(area.is_line for area in command.areas().values())
    can_be_box = isinstance(command.action, host.Copy | host.Write | host.Read)
    return "rectangular " * (is_box and can_be_box) + type(command.action).__name__.lower()


def lies_between(inner: Area | None, outer: Area | None) -> bool:
    return bool(inner and outer and inner.buffer == outer.buffer and outer.start < inner.start < outer.indices()[-1])


class Survey:
    def __init__(self, program: Program) -> None:
        self.program, self.model = program, Model(program)
        self.all = {number: step for number, step in program.steps.items() if isinstance(step, Command)}
        self.commands = {number: it for number, it in self.all.items() if number not in self.model.failing}

    def areas(self, command: Command) -> list[Area]:
        named_in = self.all[command.action.step] if isinstance(command.action, host.Unmap) else command
        return list(named_in.areas().values())

    def shared(self, command: Command, launch: Command) -> list[Area]:
        """The command's areas that lie in what the launch takes."""
        taken = launch.areas()["target"]
        return [it for it in self.areas(command) if it.buffer == taken.buffer and it.start in taken.named]

    def at_once(self, command: Command, other: Command) -> Iterator[str]:
        target, others_target = command.areas().get("target"), other.areas().get("target")
        if lies_between(target, others_target):
            is_launch = isinstance(other.action, host.Launch)
            yield "write between the bytes of a launch" if is_launch else "write between the rows of a rectangle"
        if not isinstance(other.action, host.Launch):
            return
        is_apart = self.program.queues[command.queue].device != self.program.queues[other.queue].device
        if isinstance(command.action, host.Launch) and command.action.design != other.action.design and not is_apart:
            yield "launches of two designs at once"
        for area in self.shared(command, other)[:1]:
            yield f"{kind_of(command)} beside a launch" + " on another device" * is_apart
            yield f"{self.program.buffers[area.buffer]} buffer beside a launch"
            if area.sub_buffer:
                yield "sub-buffer beside a launch"

    def in_order(self, first: int, second: int) -> Iterator[str]:
        model = self.model
        if model.footprints[first].conflicts(model.footprints[second]) and first not in self.all[second].waits:
            between = [it for it in model.before[second] if first in model.before[it]]
            if len(between) == 1 and (kind := kind_of(self.all[between[0]])) in ("marker", "barrier"):
                yield f"data that only a {kind} puts in order"

    def of_command(self, number: int, command: Command) -> Iterator[str]:
        if any(self.all.get(event, command).queue != command.queue for event in command.waits):
            yield "wait for another queue"
        earlier = [it for other, it in self.all.items() if other < number and it.queue == command.queue]
        if self.program.queues[command.queue].is_in_order and not command.waits:
            if earlier and kind_of(earlier[-1]) == kind_of(command) == "launch":
                yield "launches in a row on an in-order queue"
        if isinstance(command.action, host.Unmap):
            mapping = self.all[command.action.step].action
            assert isinstance(mapping, host.Map)
            for other, it in self.commands.items():
                if command.action.step < other < number and kind_of(it) == "launch" and self.shared(command, it):
                    yield f"launch while a mapping to {mapping.access} is open"

    def __iter__(self) -> Iterator[str]:
        for (first, early), (second, late) in combinations(self.commands.items(), 2):
            if first in self.model.before[second]:
                yield from self.in_order(first, second)
            else:
                yield from (*self.at_once(early, late), *self.at_once(late, early))
        for number, command in self.commands.items():
            yield from self.of_command(number, command)
        yield from ["command that a failed event stops"] * (len(self.all) - len(self.commands))
        free = (it for it in self.commands.values() if not self.program.queues[it.queue].is_in_order)
        starters = Counter(it.waits[0] for it in free if len(it.waits) == 1 and kind_of(it) == "launch")
        yield from ("crowd of launches that one user event starts" for count in starters.values() if count > 8)
