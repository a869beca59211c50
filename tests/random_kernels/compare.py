"""Runs a kernel on two devices, and says how their results differ."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl

from .case import Case


@dataclass(frozen=True)
class Difference:
    # What went wrong, without the particulars, so that the shrinker can keep to one failure.
    kind: str
    details: str


class Runner:
    def __init__(self, name: str) -> None:
        """`name` is `accelerator` or `cpu`, after `PLATFORM:` for another's, and before build options."""
        self.name = name
        device, _, self.options = name.partition(" ")
        platform, _, self.kind = device.rpartition(":")
        devices = [
            device
            for it in cl.get_platforms()
            if (platform or "gatecl").lower() in it.name.lower()
            for device in it.get_devices()
            if device.type & getattr(cl.device_type, self.kind.upper())
        ]
        if not devices:
            raise SystemExit(f"there is no device '{device}'")
        self.context = cl.Context(devices[:1])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)

    def run(self, case: Case) -> dict[str, bytes]:
        """Each buffer's bytes after the launches."""
        context, random = self.context, np.random.default_rng(case.seed)
        options = f"-w -cl-fp32-correctly-rounded-divide-sqrt {self.options}"
        if self.kind == "accelerator":
            options += f" -gatecl-lanes={case.lanes}"
        program = cl.Program(context, case.source()).build(options)
        values: list[Any] = []
        for argument in case.arguments:
            if argument.value is not None:
                values.append(np.uint32(argument.value))
            elif argument.same_as is not None:
                values.append(values[argument.same_as])
            elif argument.declaration.startswith("local"):
                values.append(cl.LocalMemory(argument.size))
            else:
                values.append(cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=random.bytes(argument.size)))
        events = []
        for launch in case.launches:
            kernel = cl.Kernel(program, launch.kernel)
            for index, value in enumerate(values):
                kernel.set_arg(index, value)
            events.append(cl.enqueue_nd_range_kernel(self.queue, kernel, launch.size, launch.group, launch.offset))
        cl.wait_for_events(events)
        return {
            argument.declaration: self.read(value)
            for argument, value in zip(case.arguments, values, strict=True)
            if isinstance(value, cl.Buffer)
        }

    def read(self, buffer: cl.Buffer) -> bytes:
        array = np.empty(buffer.size, np.uint8)
        cl.enqueue_copy(self.queue, array, buffer)
        return array.tobytes()


def difference(case: Case, tested: Runner, reference: Runner) -> Difference | None:
    results = []
    for runner in (reference, tested):
        try:
            results.append(runner.run(case))
        except cl.Error as error:
            return Difference(f"{error.routine} failed on {runner.name}", str(error)[:1500])
    expected, actual = results
    for name in expected:
        wrong = [at for at, (a, b) in enumerate(zip(actual[name], expected[name], strict=True)) if a != b]
        if wrong:
            first = slice(wrong[0], wrong[0] + 4)
            return Difference(
                "wrong result",
                f"{len(wrong)} of the {len(actual[name])} bytes of `{name}` differ; from "
                f"byte {wrong[0]} they are {actual[name][first].hex()}, not {expected[name][first].hex()}",
            )
    return None
