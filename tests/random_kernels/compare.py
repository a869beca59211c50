"""Runs a kernel on devices, and says how their results differ from the right one."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyopencl as cl

from .case import Case


@dataclass(frozen=True)
class Difference:
    # What went wrong, without the particulars, so that the shrinker can keep to one failure.
    kind: str
    device: str
    details: str


@dataclass
class Verdict:
    difference: Difference | None = None
    remarks: set[str] = field(default_factory=set)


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
        self.is_gatecl = "gatecl" in devices[0].platform.version.lower()
        self.context = cl.Context(devices[:1])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)

    def build(self, cases: list[Case]) -> cl.Program:
        """One program of them all. They ask for the same lanes, budget and options."""
        options = f"-w -cl-fp32-correctly-rounded-divide-sqrt {self.options}" + " -gatecl-remarks" * self.is_gatecl
        options += f" {cases[0].options}" * self.is_gatecl
        if self.kind == "accelerator" and cases[0].lanes:
            options += f" -gatecl-lanes={cases[0].lanes}"
        if self.kind == "accelerator" and cases[0].budget and "-gatecl-budget" not in options:
            options += f" -gatecl-budget={cases[0].budget}"
        program = cl.Program(self.context, "".join(case.source() for case in cases))
        program.build(options)
        return program

    def remarks(self, case: Case, program: Any) -> set[str]:
        """The optimisations that the compiler says it made in the case's kernels."""
        log = program.get_build_info(self.context.devices[0], cl.program_build_info.LOG)
        kernels = "|".join(launch.kernel for launch in case.launches)
        return set(re.findall(rf"^remark: (?:{kernels}): (.+)$", log, re.MULTILINE))

    def run(self, case: Case, program: cl.Program) -> dict[str, bytes]:
        """Each buffer's bytes after the launches."""
        contents = case.contents().items()
        buffers = {name: cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for name, it in contents}
        values: list[Any] = []
        for argument in case.arguments:
            owner = argument if argument.same_as is None else case.arguments[argument.same_as]
            if argument.value is not None:
                values.append(np.uint32(argument.value))
            elif not owner.is_buffer():
                values.append(cl.LocalMemory(argument.size))
            elif argument.origin is None:
                values.append(buffers[owner.declaration])
            else:
                values.append(buffers[owner.declaration].get_sub_region(argument.origin, argument.size))
        # The launches become ready together, so that they overlap.
        gate, events = cl.UserEvent(self.context), []
        try:
            for launch in case.launches:
                kernel = cl.Kernel(program, launch.kernel)
                for index, value in enumerate(values):
                    kernel.set_arg(index, value)
                ranges = (launch.size, launch.group, launch.offset)
                events.append(cl.enqueue_nd_range_kernel(self.queue, kernel, *ranges, wait_for=[gate]))
        finally:
            gate.set_status(cl.command_execution_status.COMPLETE)
        cl.wait_for_events(events)
        return {name: self.read(buffer) for name, buffer in buffers.items()}

    def read(self, buffer: cl.Buffer) -> bytes:
        array = np.empty(buffer.size, np.uint8)
        cl.enqueue_copy(self.queue, array, buffer)
        return array.tobytes()


def mismatch(actual: dict[str, bytes], expected: dict[str, bytes]) -> str:
    name = next(name for name in expected if actual[name] != expected[name])
    wrong = [at for at, (a, b) in enumerate(zip(actual[name], expected[name], strict=True)) if a != b]
    first = slice(wrong[0], wrong[0] + 4)
    return (
        f"{len(wrong)} of the {len(actual[name])} bytes of `{name}` differ; from "
        f"byte {wrong[0]} they are {actual[name][first].hex()}, not {expected[name][first].hex()}"
    )


def failed_call(runner: Runner, error: cl.Error) -> Difference:
    cause = re.search(r"error: [a-zA-Z ]*", str(error))
    kind = f"{error.routine} failed" + (f" with `{cause[0].strip()}`" if cause else "")
    return Difference(kind, runner.name, str(error)[:1500])


def judge(cases: list[Case], tested: list[Runner], reference: Runner) -> list[Verdict]:
    """Builds the cases as one program. The right result is the model's, or else the reference's."""
    verdicts, expected = [Verdict() for _ in cases], [case.expected() for case in cases]
    for runner in tested if all(expected) else [reference, *tested]:
        try:
            program = runner.build(cases)
        except cl.Error as error:
            for verdict in verdicts:
                verdict.difference = verdict.difference or failed_call(runner, error)
            break
        for at, (case, verdict) in enumerate(zip(cases, verdicts, strict=True)):
            verdict.remarks |= runner.remarks(case, program)
            try:
                actual = runner.run(case, program)
                expected[at] = right = expected[at] or actual
                found = None if actual == right else Difference("wrong result", runner.name, mismatch(actual, right))
            except cl.Error as error:
                found = failed_call(runner, error)
            verdict.difference = verdict.difference or found
    return verdicts
