"""Runs a program through OpenCL, and holds what happens against the model."""

import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from . import program as host
from .model import Model
from .program import BUFFER_BYTES, Area, Bytes, Command, Program, Step, noise
from .situations import OVERTOOK

STATUS = cl.command_execution_status
FLAGS = {"copied": cl.mem_flags.COPY_HOST_PTR, "borrowed": cl.mem_flags.USE_HOST_PTR, "fresh": 0}
ACCESS: dict[str, Any] = {
    "read": cl.map_flags.READ,
    "write": cl.map_flags.READ | cl.map_flags.WRITE,
    "invalidate": cl.map_flags.WRITE_INVALIDATE_REGION,
}
# A slow launch's pause, which takes a few milliseconds on a CPU and on the simulator.
CPU_ROUNDS, ACCELERATOR_ROUNDS = 1_500_000, 50_000


class Devices:
    """A context with the kernels built, which many programs share."""

    def __init__(self, devices: list[cl.Device]) -> None:
        self.devices, self.context = devices, cl.Context(devices)
        source = Path(__file__).with_name("kernels.cl").read_text()
        programs = [cl.Program(self.context, source).build([f"-DDESIGN={design}"]) for design in range(2)]
        self.kernels = [{kernel.function_name: kernel for kernel in it.all_kernels()} for it in programs]


class Run:
    """One run of a program, with a pause after each step. It always goes on to the end, to leave nothing behind."""

    def __init__(self, program: Program, on: Devices, pause: float) -> None:
        self.on, self.model = on, Model(Program(program.buffers, program.queues, {}))
        self.faults: list[str] = []
        self.seen: Counter[str] = Counter()
        out_of_order: Any = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self.queues = [
            cl.CommandQueue(on.context, on.devices[it.device], out_of_order * (not it.is_in_order))
            for it in program.queues
        ]
        self.buffers = [
            cl.Buffer(on.context, FLAGS[kind], BUFFER_BYTES, None if kind == "fresh" else contents.copy())
            for kind, contents in zip(program.buffers, self.model.contents, strict=True)
        ]
        self.sub_buffers: dict[tuple[int, range], cl.Buffer] = {}
        self.events: dict[int, cl.Event] = {}
        self.found: dict[int, Bytes] = {}
        self.mappings: dict[int, Any] = {}
        # For each command, the launches that were running when it was enqueued.
        self.running_at: dict[int, list[int]] = {}
        self.running: list[int] = []
        for number, step in program.steps.items():
            self.take(number, step)
            self.model.add(number, step)
            if pause:
                self.queues[0].flush()
                time.sleep(pause)
        self.check_end()

    def memory(self, area: Area) -> cl.Buffer:
        if area.sub_buffer is None:
            return self.buffers[area.buffer]
        key = area.buffer, area.sub_buffer
        if key not in self.sub_buffers:
            self.sub_buffers[key] = self.buffers[area.buffer].get_sub_region(area.named.start, len(area.named))
        return self.sub_buffers[key]

    def status(self, event: int) -> int:
        return int(self.events[event].command_execution_status)

    def take(self, number: int, step: Step) -> None:
        match step:
            case Command():
                self.running = [it for it in self.running if self.status(it) == STATUS.RUNNING]
                self.running_at[number] = self.running
                self.events[number] = self.enqueue(number, step)
            case host.UserEvent():
                self.events[number] = cl.UserEvent(self.on.context)
            case host.SetStatus(event):
                for other, before in self.model.before.items():
                    if event in before and 0 <= self.status(other) <= STATUS.RUNNING:
                        self.faults.append(f"step {other} began before the user event {event} was set")
                gate = self.events[event]
                assert isinstance(gate, cl.UserEvent)
                gate.set_status(-1 if event in self.model.failing else STATUS.COMPLETE)
            case host.Wait(event):
                self.wait(event)
            case host.Finish(queue):
                self.queues[queue].finish()
                self.check_ended(self.model.queues[queue].commands)
            case host.WaitUntilRunning(event):
                for each in self.queues:
                    each.flush()
                while self.status(event) > STATUS.RUNNING:
                    time.sleep(1e-4)
                # Its buffers have yet to reach its device.
                time.sleep(3e-4)
                self.running = [*self.running, event]
            case host.UseMapping(event):
                self.wait(event)
                self.found[number] = self.mappings[event].copy()
                if self.model.mapped[event].access != "read":
                    self.mappings[event][:] = noise(number, len(self.mappings[event]))

    def enqueue(self, number: int, command: Command) -> cl.Event:
        queue, waits = self.queues[command.queue], [self.events[it] for it in command.waits]
        event: cl.Event
        match command.action:
            case host.Launch(name, target, source, is_slow, design):
                rounds = CPU_ROUNDS if queue.device.type & cl.device_type.CPU else ACCELERATOR_ROUNDS
                values = np.array([target.offset, target.pitches[0], target.region[1], number, rounds * is_slow], "u4")
                rest = [self.memory(source), np.uint32(source.offset)] if source else []
                kernel = self.on.kernels[design][name]
                event = kernel(queue, (1,), (1,), self.memory(target), *values, *rest, wait_for=waits)
            case host.Fill(target, pattern_bytes):
                pattern = noise(number, pattern_bytes)
                event = cl.enqueue_fill_buffer(queue, self.memory(target), pattern, target.offset, target.size, waits)
            case host.Copy(target, source):
                where = {"region": target.region, **box(source, "src"), **box(target, "dst")}
                if target.is_line:
                    where = {"src_offset": source.offset, "dst_offset": target.offset, "byte_count": target.size}
                event = copy(queue, self.memory(target), self.memory(source), wait_for=waits, **where)
            case host.Write(target):
                data = noise(number, target.size)
                event = copy(queue, self.memory(target), data, wait_for=waits, **host_transfer(target, "dst_offset"))
            case host.Read(source):
                data = self.found[number] = np.zeros(source.size, np.uint8)
                event = copy(queue, data, self.memory(source), wait_for=waits, **host_transfer(source, "src_offset"))
            case host.Map(area, access):
                self.mappings[number], event = cl.enqueue_map_buffer(
                    queue, self.memory(area), ACCESS[access], area.offset, (area.size,), np.dtype(np.uint8),
                    wait_for=waits, is_blocking=False)  # fmt: skip
            case host.Unmap(step):
                event = self.mappings.pop(step).base.release(queue, waits)
            case host.Migrate(area, to_host):
                flags = cl.mem_migration_flags.HOST if to_host else 0
                event = cl.enqueue_migrate_mem_objects(queue, [self.memory(area)], flags, waits)
            case host.Marker():
                event = cl.enqueue_marker(queue, waits)
            case host.Barrier():
                event = cl.enqueue_barrier(queue, waits)
        return event

    def wait(self, event: int) -> None:
        # Whether it should have failed is judged by its status.
        with suppress(cl.Error):
            self.events[event].wait()
        self.check_ended({event})
        for launch in self.running_at.get(event, []):
            if self.status(launch) == STATUS.RUNNING and self.buffers_of(event) & self.buffers_of(launch):
                self.seen[OVERTOOK] += 1

    def buffers_of(self, event: int) -> set[int]:
        footprint = self.model.footprints.get(event)
        return {buffer for buffer, _ in footprint.written} if footprint else set()

    def check_ended(self, events: set[int]) -> None:
        for event in sorted(self.model.with_earlier(events) - self.model.ended):
            status = self.status(event)
            if status >= 0 if event in self.model.failing else status != STATUS.COMPLETE:
                self.faults.append(f"step {event} has the status {status} after a wait for {sorted(events)}")

    def check_end(self) -> None:
        for queue in self.queues:
            queue.finish()
        self.check_ended(set(self.events))
        for number, expected in self.model.found.items():
            self.compare(f"what step {number} found", self.found[number], expected)
        shown, found = cl.Buffer(self.on.context, 0, BUFFER_BYTES), np.zeros(BUFFER_BYTES, np.uint8)
        for number, (buffer, expected) in enumerate(zip(self.buffers, self.model.contents, strict=True)):
            copy(self.queues[0], found, buffer)
            self.compare(f"buffer {number}", found, expected)
            for device, queue in enumerate(self.queues[: len(self.on.devices)]):
                self.on.kernels[0]["show"](queue, (BUFFER_BYTES // 4,), None, shown, buffer).wait()
                copy(queue, found, shown)
                self.compare(f"buffer {number} on device {device}", found, expected)

    def compare(self, what: str, found: Bytes, expected: Bytes) -> None:
        if len(wrong := np.flatnonzero(found != expected)):
            at = wrong[0]
            self.faults.append(f"{what} has {len(wrong)} wrong bytes: byte {at} is {found[at]}, not {expected[at]}")


def copy(queue: cl.CommandQueue, target: Any, source: Any, **where: Any) -> cl.Event:
    event: cl.Event = cl.enqueue_copy(queue, target, source, **where)
    return event


def box(area: Area, side: str) -> dict[str, Any]:
    return {f"{side}_origin": (area.offset, 0, 0), f"{side}_pitches": area.pitches}


def host_transfer(area: Area, offset_name: str) -> dict[str, Any]:
    if area.is_line:
        return {"is_blocking": False, offset_name: area.offset}
    return {"is_blocking": False, "host_origin": (0, 0, 0), "region": area.region, **box(area, "buffer")}
