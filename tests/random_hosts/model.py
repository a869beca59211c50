"""What a program must give: which steps come before which, and the bytes that follow from that."""

from dataclasses import dataclass, field

import numpy as np

from . import program as host
from .program import Area, Bytes, Command, Program, Step, noise


class Unsound(Exception):
    """The step would race, wait for ever, or misuse a mapping."""


Cells = frozenset[tuple[int, int]]


def cells(area: Area | None) -> Cells:
    return frozenset((area.buffer, index) for index in area.indices().tolist()) if area else frozenset()


@dataclass(frozen=True)
class Footprint:
    read: Cells = frozenset()
    written: Cells = frozenset()

    def conflicts(self, other: "Footprint") -> bool:
        pairs = (self.written, other.written), (self.written, other.read), (self.read, other.written)
        return not all(ours.isdisjoint(theirs) for ours, theirs in pairs)


@dataclass
class QueueState:
    commands: set[int] = field(default_factory=set)
    # The command that all later ones come after, if there is one.
    fence: tuple[int, ...] = ()


class Model:
    """Takes a program's steps one by one. Their own order is one that their events allow."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.steps: dict[int, Step] = {}
        self.contents = [host.first_contents(number, kind) for number, kind in enumerate(program.buffers)]
        # What each read, and each use of a mapping, must find.
        self.found: dict[int, Bytes] = {}
        # For each event, all that end before it starts.
        self.before: dict[int, frozenset[int]] = {}
        self.footprints: dict[int, Footprint] = {}
        self.failing: set[int] = set()
        # The events whose end the host has seen.
        self.ended: frozenset[int] = frozenset()
        self.unset: set[int] = set()
        self.mapped: dict[int, host.Map] = {}
        self.used: set[int] = set()
        self.queues = [QueueState() for _ in program.queues]
        for number, step in program.steps.items():
            self.add(number, step)

    def is_complete(self) -> bool:
        return not self.unset and not self.mapped

    def is_held(self, event: int) -> bool:
        """Whether it cannot end before the host sets a user event."""
        return event in self.unset or not self.unset.isdisjoint(self.before[event])

    def with_earlier(self, events: set[int]) -> frozenset[int]:
        return self.ended.union(events, *(self.before[event] for event in events))

    def order(self, command: Command) -> frozenset[int]:
        queue = self.queues[command.queue]
        joins_all = isinstance(command.action, host.Marker | host.Barrier) and not command.waits
        return self.with_earlier(queue.commands if joins_all else {*queue.fence, *command.waits})

    def footprint(self, command: Command) -> Footprint:
        action = command.action
        match self.mapped.get(action.step) if isinstance(action, host.Unmap) else action:
            case host.Map(area, "read"):
                return Footprint(read=cells(area))
            case host.Map(area):
                return Footprint(written=cells(area))
        return Footprint(cells(command.areas().get("source")), cells(command.areas().get("target")))

    def races(self, command: Command) -> list[int]:
        """The earlier commands that it would race with."""
        before, footprint = self.order(command), self.footprint(command)
        return [it for it, theirs in self.footprints.items() if it not in before and footprint.conflicts(theirs)]

    def add(self, number: int, step: Step) -> None:
        """Changes nothing if the step is unsound."""
        match step:
            case Command():
                self.enqueue(number, step)
            case host.UserEvent(fails):
                self.before[number] = frozenset()
                self.unset.add(number)
                if fails:
                    self.failing.add(number)
            case host.SetStatus(event):
                self.unset.remove(event)
            case host.Wait(event):
                self.wait({event})
            case host.Finish(queue):
                self.wait(self.queues[queue].commands)
            case host.WaitUntilRunning(event) if self.is_held(event):
                raise Unsound
            case host.UseMapping(event):
                self.use_mapping(number, event)
        self.steps[number] = step

    def wait(self, events: set[int]) -> None:
        if any(map(self.is_held, events)):
            raise Unsound
        self.ended = self.with_earlier(events)

    def use_mapping(self, number: int, event: int) -> None:
        self.wait({event})
        mapping = self.mapped[event]
        if mapping.access != "invalidate" or event in self.used:
            self.found[number] = self.load(mapping.area)
        if mapping.access != "read":
            self.store(mapping.area, noise(number, mapping.area.size))
        self.used.add(event)

    def enqueue(self, number: int, command: Command) -> None:
        action, before, footprint = command.action, self.order(command), self.footprint(command)
        fails = not self.failing.isdisjoint(command.waits)
        unmapped = action.step if isinstance(action, host.Unmap) else None
        # pyopencl complains of a failed command that lends it the host's memory.
        if fails and isinstance(action, host.Map | host.Unmap | host.Read | host.Write):
            raise Unsound
        if footprint.read & footprint.written:
            raise Unsound
        if unmapped is not None and unmapped not in self.used:
            raise Unsound
        others = (self.footprints[event] for event in self.mapped if event != unmapped)
        if any(map(footprint.conflicts, others)) or not fails and self.races(command):
            raise Unsound

        self.before[number] = before
        queue = self.queues[command.queue]
        queue.commands.add(number)
        if self.program.queues[command.queue].is_in_order or isinstance(action, host.Barrier):
            queue.fence = (number,)
        if fails:
            self.failing.add(number)
        else:
            self.footprints[number] = footprint
            self.perform(number, command)

    def perform(self, number: int, command: Command) -> None:
        match command.action:
            case host.Launch(_, target, Area() as source):
                self.store(target, self.load(target) * np.uint8(3) + self.load(source) + np.uint8(number % 256))
            case host.Launch(_, target):
                self.store(target, (self.load(target).view(np.uint32) + np.uint32(number)).view(np.uint8))
            case host.Fill(target, pattern_bytes):
                self.store(target, np.resize(noise(number, pattern_bytes), target.size))
            case host.Copy(target, source):
                self.store(target, self.load(source))
            case host.Write(target):
                self.store(target, noise(number, target.size))
            case host.Read(source):
                self.found[number] = self.load(source)
            case host.Map() as mapping:
                self.mapped[number] = mapping
            case host.Unmap(event):
                del self.mapped[event]

    def load(self, area: Area) -> Bytes:
        return self.contents[area.buffer][area.indices()]

    def store(self, area: Area, values: Bytes) -> None:
        self.contents[area.buffer][area.indices()] = values
