"""Makes a program from a seed: it proposes steps at random, and keeps those that the model finds sound."""

from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import get_args

from . import program as host
from .model import Model, Unsound
from .program import ALIGNMENT, BUFFER_BYTES, Area, Command, Program, Step

Region = tuple[int, int, int]
# More ready commands than the runtime gives a thread each.
BURST = 24


class Generator:
    def __init__(self, seed: int, devices: int) -> None:
        self.random = random = Random(seed)
        buffers = tuple(random.choices(get_args(host.BufferKind), k=random.randint(1, 3)))
        on = [*range(devices), *random.choices(range(devices), k=random.randint(0, 2))]
        self.model = Model(Program(buffers, tuple(host.Queue(it, random.random() < 0.3) for it in on), {}))
        self.designs = 1 + (random.random() < 0.1)

    def add(self, step: Step) -> int:
        number = len(self.model.steps) + 1
        self.model.add(number, step)
        return number

    def area(self, region: Region, pitches: tuple[int, int] = (0, 0), unit: int = 1) -> Area:
        random, span = self.random, region[0] + (region[1] - 1) * pitches[0] + (region[2] - 1) * pitches[1]
        start = random.randrange(0, BUFFER_BYTES - span + 1, unit)
        sub_buffer = range(random.randrange(0, start + 1, ALIGNMENT), random.randint(start + span, BUFFER_BYTES))
        # Most commands meet in the first buffer.
        buffer = min(random.choices(range(len(self.model.contents)), k=2))
        return Area(buffer, start, region, pitches, sub_buffer if random.random() < 0.4 else None)

    def line(self, unit: int = 1) -> Area:
        longest = self.random.choice([8, 64, 64, 256])
        return self.area((unit * self.random.randint(1, longest // unit + 1), 1, 1), unit=unit)

    def line_or_box(self) -> Area:
        random = self.random
        if random.random() < 0.5:
            return self.line()
        region = random.randint(1, 8), random.randint(2, 4), random.randint(1, 2)
        row_pitch = region[0] + random.randint(0, 80)
        return self.area(region, (row_pitch, row_pitch * (region[1] + random.randint(0, 1))))

    def launch(self, is_slow: bool) -> host.Launch:
        random, count = self.random, self.random.randint(2, 12)
        kernel, design = random.choice(get_args(host.KernelName)), random.randrange(self.designs)
        element = 4 if kernel == "count_up" else 1
        target = self.area((element, count, 1), (element * random.choice([1, 2, 3, 17]), 0), unit=element)
        return host.Launch(kernel, target, None if kernel == "count_up" else self.area((count, 1, 1)), is_slow, design)

    def enqueue(self, command: Command) -> int:
        """Adds the waits that keep it from racing: each on the rival itself, or on something later."""
        while rivals := self.model.races(command):
            later = [event for event, before in self.model.before.items() if rivals[-1] in before]
            event = self.random.choice(later) if later and self.random.random() < 0.5 else rivals[-1]
            command = replace(command, waits=(*command.waits, event))
        return self.add(command)

    def command(self, wait_chance: float = 0.2) -> None:
        random, model = self.random, self.model
        target, unit = self.line_or_box(), random.choice([1, 2, 4, 16])
        actions: list[host.Action] = [
            self.launch(is_slow=False), self.launch(is_slow=True), self.launch(is_slow=True),
            host.Fill(self.line(unit), unit), host.Write(target), host.Read(target),
            host.Copy(target, self.area(target.region, target.pitches)),
            host.Map(self.line(), random.choice(get_args(host.MapAccess))),
            host.Migrate(target, random.random() < 0.5), host.Marker() if random.random() < 0.5 else host.Barrier(),
        ]  # fmt: skip
        action = random.choice(actions)
        waits = {event for event in model.unset if random.random() < 0.3}
        if model.before and random.random() < 0.2:
            waits.add(random.choice(list(model.before)))
        number = self.enqueue(Command(action, random.randrange(len(model.queues)), tuple(sorted(waits))))
        match action:
            case host.Launch(is_slow=True) if random.random() < 0.7:
                self.add(host.WaitUntilRunning(number))
                self.command(wait_chance=0.7)
            case host.Map() if random.random() < 0.7:
                self.add(host.UseMapping(number))
            case _ if random.random() < wait_chance:
                self.add(host.Wait(number))

    def burst(self) -> None:
        """Many launches that one user event makes ready."""
        gate, queue = self.add(host.UserEvent(fails=False)), self.random.randrange(len(self.model.queues))
        for _ in range(BURST):
            with suppress(Unsound):
                self.enqueue(Command(self.launch(is_slow=False), queue, (gate,)))
        self.add(host.SetStatus(gate))

    def unmap(self, event: int) -> None:
        if event not in self.model.used or self.random.random() < 0.3:
            self.add(host.UseMapping(event))
        self.add(Command(host.Unmap(event), self.random.randrange(len(self.model.queues))))

    def step(self) -> None:
        random, model, chance = self.random, self.model, self.random.random()
        if chance < 0.08 and model.mapped:
            self.unmap(random.choice(list(model.mapped)))
        elif 0.08 <= chance < 0.2 and model.unset:
            self.add(host.SetStatus(random.choice(sorted(model.unset))))
        elif 0.2 <= chance < 0.24:
            self.add(host.UserEvent(fails=random.random() < 0.2))
        elif 0.24 <= chance < 0.3 and model.before:
            self.add(host.Wait(random.choice(list(model.before))))
        elif 0.3 <= chance < 0.32:
            self.add(host.Finish(random.randrange(len(model.queues))))
        elif 0.32 <= chance < 0.325:
            self.burst()
        else:
            self.command()


def generate(seed: int, devices: int) -> Program:
    generator = Generator(seed, devices)
    model = generator.model
    for _ in range(generator.random.randint(10, 50)):
        with suppress(Unsound):
            generator.step()
    for event in sorted(model.unset):
        generator.add(host.SetStatus(event))
    for event in list(model.mapped):
        generator.unmap(event)
    return replace(model.program, steps=model.steps)
