"""A host program as data: its buffers, its queues and its steps."""

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]
BufferKind = Literal["copied", "borrowed", "fresh"]
KernelName = Literal["mix_bytes", "mix_constant", "count_up"]
MapAccess = Literal["read", "write", "invalidate"]

BUFFER_BYTES = 1024
# Every device takes a sub-buffer that starts at a multiple of this.
ALIGNMENT = 256


def noise(seed: int, count: int) -> Bytes:
    return np.random.default_rng(seed).integers(0, 256, count, np.uint8)


def first_contents(number: int, kind: BufferKind) -> Bytes:
    return np.zeros(BUFFER_BYTES, np.uint8) if kind == "fresh" else noise(number, BUFFER_BYTES)


@dataclass(frozen=True)
class Area:
    """A line, rectangle or box of a buffer's bytes, and the sub-buffer through which a command names it."""

    buffer: int
    # From the start of the buffer itself.
    start: int
    # Bytes in a row, rows in a slice, and slices.
    region: tuple[int, int, int]
    pitches: tuple[int, int] = (0, 0)
    sub_buffer: range | None = None

    @property
    def offset(self) -> int:
        return self.start - self.named.start

    @property
    def named(self) -> range:
        return self.sub_buffer or range(BUFFER_BYTES)

    @property
    def size(self) -> int:
        return self.region[0] * self.region[1] * self.region[2]

    @property
    def is_line(self) -> bool:
        return self.size == self.region[0]

    def indices(self) -> NDArray[np.intp]:
        slices, rows, columns = np.indices(self.region[::-1]).reshape(3, -1)
        return np.asarray(self.start + columns + rows * self.pitches[0] + slices * self.pitches[1], np.intp)

    def __repr__(self) -> str:
        shape = f"{self.size} bytes" if self.is_line else f"{self.region} with pitches {self.pitches}"
        through = f" through {self.named.start}..{self.named.stop}" if self.sub_buffer else ""
        return f"<{shape} at {self.start} of buffer {self.buffer}{through}>"


@dataclass(frozen=True)
class Launch:
    """`target` has one element in each row. A slow launch pauses halfway through them."""

    kernel: KernelName
    target: Area
    source: Area | None
    is_slow: bool
    design: int = 0


@dataclass(frozen=True)
class Fill:
    target: Area
    pattern_bytes: int


@dataclass(frozen=True)
class Copy:
    target: Area
    source: Area


@dataclass(frozen=True)
class Write:
    target: Area


@dataclass(frozen=True)
class Read:
    source: Area


@dataclass(frozen=True)
class Map:
    area: Area
    access: MapAccess


@dataclass(frozen=True)
class Unmap:
    step: int


@dataclass(frozen=True)
class Migrate:
    area: Area
    to_host: bool


@dataclass(frozen=True)
class Marker:
    pass


@dataclass(frozen=True)
class Barrier:
    pass


Action = Launch | Fill | Copy | Write | Read | Map | Unmap | Migrate | Marker | Barrier


@dataclass(frozen=True)
class Command:
    action: Action
    queue: int
    waits: tuple[int, ...] = ()

    def __repr__(self) -> str:
        return f"{self.action} on queue {self.queue}" + (f" after {list(self.waits)}" if self.waits else "")

    def areas(self) -> dict[str, Area]:
        values = {field.name: getattr(self.action, field.name) for field in fields(self.action)}
        return {name: value for name, value in values.items() if isinstance(value, Area)}


@dataclass(frozen=True)
class UserEvent:
    fails: bool


@dataclass(frozen=True)
class SetStatus:
    step: int


@dataclass(frozen=True)
class Wait:
    step: int


@dataclass(frozen=True)
class WaitUntilRunning:
    step: int


@dataclass(frozen=True)
class UseMapping:
    """Waits for a map, and then reads and writes its bytes as far as its access allows."""

    step: int


@dataclass(frozen=True)
class Finish:
    queue: int


Step = Command | UserEvent | SetStatus | Wait | WaitUntilRunning | UseMapping | Finish


@dataclass(frozen=True)
class Queue:
    device: int
    is_in_order: bool


@dataclass(frozen=True)
class Program:
    buffers: tuple[BufferKind, ...]
    queues: tuple[Queue, ...]
    # By their numbers, which name their events and seed their data.
    steps: dict[int, Step]

    def __str__(self) -> str:
        lines = [f"buffer {number}: {kind}" for number, kind in enumerate(self.buffers)]
        lines += [f"queue {number}: {queue}" for number, queue in enumerate(self.queues)]
        return "\n".join(lines + [f"{number:4}: {step}" for number, step in self.steps.items()])
