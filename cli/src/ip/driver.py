"""Drives a design through its control port. Written by gatecl; it needs Python 3.7, and no package.

    ip = Driver(overlay.ip_0.mmio)                  # PYNQ, or anything with read(offset) and write(offset, value)
    cycles = ip.run("saxpy", {"a": 2.0, "x": x, "y": y}, size=1024)

    ip = AsyncDriver(AxiLiteMaster(...))            # cocotbext-axi
    cycles = await ip.run("saxpy", {"a": 2.0, "x": (0x1000, 4096), "y": (0x2000, 4096)}, size=1024)

A buffer is one from `pynq.allocate`, a pair of its address and bytes, or None. A `local` argument is its bytes.
A value is a number, a vector's numbers, or its bytes.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Generator, Mapping, Sequence

    # Each step is a register, with the value to write or None to read it.
    Steps = Generator[tuple[int, int | None], int, int]
    Sizes = int | Sequence[int] | None

DESIGN: dict[str, Any] = {}

CONTROL, GLOBAL_ENABLE, ENABLE, PENDING = 0x0, 0x4, 0x8, 0xC
START, DONE, IDLE, CONTINUE = 1, 2, 4, 16
USUAL_GROUP = 256


class Fault(Exception):
    """A kernel stopped itself, or the design is another."""


def kernel_named(name: str) -> dict[str, Any]:
    kernels: dict[str, dict[str, Any]] = {it["name"]: it for it in DESIGN["kernels"]}
    if name not in kernels:
        raise ValueError(f"the design has no kernel {name!r}; it has {list(kernels)}")
    return kernels[name]


def _span(buffer: Any) -> tuple[int, int]:
    if not hasattr(buffer, "device_address"):
        address, size = (0, 0) if buffer is None else buffer
        return int(address), int(size)
    if not buffer.flags.c_contiguous:
        raise ValueError("a buffer's elements must lie side by side")
    return int(buffer.device_address), int(buffer.nbytes)


def _bytes_of(arg: dict[str, Any], value: Any) -> bytes:
    size: int = arg["bytes"]
    if arg["letter"] and not isinstance(value, (bytes, bytearray)):
        numbers = list(value) if hasattr(value, "__len__") else [value]
        # A vector of three has the room of four.
        numbers += [0] * (len(numbers) == 3)
        value = struct.pack(f"<{len(numbers)}{arg['letter']}", *numbers)
    data = bytes(memoryview(value))
    if len(data) != size:
        raise ValueError(f"`{arg['name']}` has {size} bytes, not {len(data)}")
    return data


def _argument_registers(kernel: dict[str, Any], values: Mapping[str, Any]) -> dict[int, int]:
    names = [it["name"] for it in kernel["args"]]
    if set(names) != set(values):
        raise ValueError(f"`{kernel['name']}` takes {names}, not {list(values)}")
    spans = {it["name"]: _span(values[it["name"]]) for it in kernel["args"] if it["kind"] == "buffer"}
    registers = {}
    for arg in kernel["args"]:
        name = arg["name"]
        if arg["kind"] == "buffer":
            (start, size), alignment, least = spans[name], DESIGN["alignment"], arg["least_bytes"]
            if start % alignment or not least <= size < 2**32:
                raise ValueError(f"`{name}` must start at a multiple of {alignment}, and have {least} bytes to 4 GiB")
            meeting = sum(other < start + size and start < other + length for other, length in spans.values())
            registers.update({arg["size_offset"]: size, arg["overlap_offset"]: int(meeting > 1)})
            data = start.to_bytes(8, "little")
        elif arg["kind"] == "local":
            if not 0 <= values[name] <= arg["most_bytes"]:
                raise ValueError(f"`{name}` asks for {values[name]} bytes, and the hardware holds {arg['most_bytes']}")
            data = int(values[name]).to_bytes(4, "little")
        else:
            data = _bytes_of(arg, values[name])
        for at in range(0, len(data), 4):
            registers[arg["offset"] + at] = int.from_bytes(data[at : at + 4], "little")
    return registers


def _listed(sizes: Any) -> list[int]:
    return [int(it) for it in sizes] if hasattr(sizes, "__len__") else [int(sizes)]


def _usual_group(kernel: dict[str, Any], size: list[int]) -> list[int]:
    room, row, group = min(kernel["largest_group"], USUAL_GROUP), kernel["row"], []
    for at, length in enumerate(size):
        # Lanes may lie in several rows, which a group of one long row would leave idle.
        is_row = at == 0 and 0 < row <= room and length % row == 0 and size[1] >= room // row
        group.append(row if is_row else max(it for it in range(1, room + 1) if length % it == 0))
        room //= group[-1]
    return group


def _range_registers(kernel: dict[str, Any], size: Sizes, group: Sizes, offset: Sizes) -> dict[int, int]:
    dimensions = len(_listed(size))
    if not 1 <= dimensions <= 3 or any(it is not None and len(_listed(it)) != dimensions for it in (group, offset)):
        raise ValueError("`size`, `group` and `offset` have the same dimensions, 1 to 3")
    sizes, offsets = (_listed(size) + [1, 1])[:3], (_listed(0 if offset is None else offset) + [0, 0])[:3]
    required, largest = kernel["required_group"], kernel["largest_group"]
    groups = (required or _usual_group(kernel, sizes)) if group is None else (_listed(group) + [1, 1])[:3]
    if groups != (required or groups) or min(groups) < 1 or groups[0] * groups[1] * groups[2] > largest:
        raise ValueError(f"`{kernel['name']}` takes groups of {required or f'1 to {largest}'}, not {groups}")
    registers = {kernel["work_dim"]: dimensions}
    for at, places in enumerate(kernel["range"]):
        length, start = sizes[at], offsets[at]
        is_held = (length == 1 or places[0] or places[2]) and (start == 0 or places[3])
        if length % groups[at] or not 0 <= start < start + length < 2**32 or not is_held:
            raise ValueError(f"`{kernel['name']}` cannot run on {sizes} from {offsets}, in groups of {groups}")
        for index, value in enumerate([length, groups[at], length // groups[at], start]):
            registers[places[index]] = value
    return registers


def _start(name: str, args: Mapping[str, Any], size: Sizes, group: Sizes, offset: Sizes) -> Steps:
    kernel = kernel_named(name)
    # Another kernel may use the same buffers, so it is always contended.
    registers = {kernel["contended"]: 1, GLOBAL_ENABLE: 1, ENABLE: 1}
    registers.update({**_argument_registers(kernel, args), **_range_registers(kernel, size, group, offset)})
    if DESIGN["hash"] and (yield DESIGN["hash"][0], None) != DESIGN["hash"][1]:
        raise Fault(f"the hash register is not that of {DESIGN['name']}")
    if (yield kernel["base"] + CONTROL, None) & START:
        raise Fault(f"kernel `{name}` is still running")
    registers.pop(0, None)
    for place, value in [*registers.items(), (CONTROL, START)]:
        yield kernel["base"] + place, value
    return 0


def _check(kernel: dict[str, Any]) -> Steps:
    code = (yield kernel["base"] + kernel["fault"], None) if kernel["fault"] else 0
    if code:
        raise Fault(dict(enumerate(kernel["faults"], 1)).get(code, f"kernel `{kernel['name']}` has fault {code}"))
    return 0


def _is_done(name: str) -> Steps:
    control = yield kernel_named(name)["base"] + CONTROL, None
    return bool(control & DONE) or control & (START | IDLE) == IDLE


def _wait(name: str) -> Steps:
    kernel = kernel_named(name)
    base = kernel["base"]
    while not (yield from _is_done(name)):
        for autorun in DESIGN["autorun"]:
            yield from _check(autorun)
    # Some versions of Vitis clear the status when it is read, and others toggle it on a write.
    yield base + PENDING, None
    pending = yield base + PENDING, None
    yield base + PENDING, pending
    if kernel["is_chained"]:
        yield base + CONTROL, CONTINUE
    yield from _check(kernel)
    if not kernel["cycles"]:
        return 0
    return (yield base + kernel["cycles"], None) | (yield base + kernel["cycles"] + 4, None) << 32


def _stop(name: str) -> Steps:
    kernel = kernel_named(name)
    if not kernel["stop"]:
        raise ValueError(f"`{name}` has no register that stops it")
    yield kernel["base"] + kernel["stop"], 1
    return 0


class Driver:
    """Flushes PYNQ's buffers before a launch, and invalidates them after it."""

    def __init__(self, mmio: Any) -> None:
        self.mmio = mmio
        self._buffers: dict[str, list[Any]] = {}

    def _do(self, steps: Steps) -> int:
        try:
            offset, value = next(steps)
            while True:
                answer = self.mmio.read(offset) if value is None else self.mmio.write(offset, value)
                offset, value = steps.send(answer)
        except StopIteration as end:
            return int(end.value)

    def start(
        self, kernel: str, args: Mapping[str, Any], size: Sizes = 1, group: Sizes = None, offset: Sizes = None
    ) -> None:
        buffers = [it for it in args.values() if hasattr(it, "device_address")]
        for buffer in buffers:
            buffer.flush()
        self._do(_start(kernel, args, size, group, offset))
        self._buffers[kernel] = buffers

    def is_done(self, kernel: str) -> bool:
        return bool(self._do(_is_done(kernel)))

    def stop(self, kernel: str) -> None:
        self._do(_stop(kernel))

    def wait(self, kernel: str) -> int:
        """Gives the launch's cycles, or raises its `Fault`."""
        try:
            return self._do(_wait(kernel))
        finally:
            for buffer in self._buffers.pop(kernel, []):
                buffer.invalidate()

    def run(
        self, kernel: str, args: Mapping[str, Any], size: Sizes = 1, group: Sizes = None, offset: Sizes = None
    ) -> int:
        self.start(kernel, args, size, group, offset)
        return self.wait(kernel)


class AsyncDriver:
    """The same for an `AxiLiteMaster` of cocotbext-axi."""

    def __init__(self, master: Any) -> None:
        self.master = master

    async def _do(self, steps: Steps) -> int:
        try:
            offset, value = next(steps)
            while True:
                access = self.master.read_dword(offset) if value is None else self.master.write_dword(offset, value)
                offset, value = steps.send(await access)
        except StopIteration as end:
            return int(end.value)

    async def start(
        self, kernel: str, args: Mapping[str, Any], size: Sizes = 1, group: Sizes = None, offset: Sizes = None
    ) -> None:
        await self._do(_start(kernel, args, size, group, offset))

    async def is_done(self, kernel: str) -> bool:
        return bool(await self._do(_is_done(kernel)))

    async def stop(self, kernel: str) -> None:
        await self._do(_stop(kernel))

    async def wait(self, kernel: str) -> int:
        return await self._do(_wait(kernel))

    async def run(
        self, kernel: str, args: Mapping[str, Any], size: Sizes = 1, group: Sizes = None, offset: Sizes = None
    ) -> int:
        await self.start(kernel, args, size, group, offset)
        return await self.wait(kernel)
