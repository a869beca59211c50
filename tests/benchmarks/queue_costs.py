"""Gives the processor time of a launch among 10,000 that become ready at once, and of a map among many open ones.

Each figure is the least of three rounds, and counts all of this process's threads.
"""

import os
import time
from collections import deque
from collections.abc import Callable
from itertools import cycle, islice
from typing import Any

import numpy as np
import pyopencl as cl

ROUNDS = 3
LAUNCHES = 10_000
MAPS = 2_000
OPEN_MAPS = [1, 1_000, 30_000]
SOURCE = "kernel void a(global int *p) { *p = 1; } kernel void b(global int *p) { *p = 1; }"


def least_microseconds(work: Callable[[], None], count: int) -> float:
    def seconds() -> float:
        started = time.process_time()
        work()
        return time.process_time() - started

    return min(seconds() for _ in range(ROUNDS)) / count * 1e6


def launch_cost(kernels: list[cl.Kernel], properties: Any, with_markers: bool) -> float:
    queue = cl.CommandQueue(kernels[0].context, properties=properties)

    def launch_all() -> None:
        gate = cl.UserEvent(queue.context)
        for kernel in islice(cycle(kernels), LAUNCHES):
            cl.enqueue_nd_range_kernel(queue, kernel, (1,), None, wait_for=[gate])
            if with_markers:
                cl.enqueue_marker(queue)
        gate.set_status(cl.command_execution_status.COMPLETE)
        queue.finish()

    return least_microseconds(launch_all, LAUNCHES)


def map_cost(context: cl.Context, count: int) -> float:
    queue, buffer = cl.CommandQueue(context), cl.Buffer(context, 0, 64 * (count + 1))
    offsets = cycle(range(0, buffer.size, 64))

    def map_next() -> Any:
        return cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, next(offsets), (32,), np.dtype(np.uint8))[0]

    maps = deque(map_next() for _ in range(count))

    def replace_oldest() -> None:
        for _ in range(MAPS):
            maps.append(map_next())
            maps.popleft().base.release(queue)
        queue.finish()

    return least_microseconds(replace_oldest, MAPS)


def main() -> None:
    os.environ["PYOPENCL_NO_CACHE"] = "1"
    for device in next(it for it in cl.get_platforms() if it.name == "gatecl").get_devices():
        context = cl.Context([device])
        kernels, buffers = cl.Program(context, SOURCE).build().all_kernels(), [cl.Buffer(context, 0, 4) for _ in "ab"]
        for kernel, buffer in zip(kernels, buffers, strict=True):
            kernel.set_args(buffer)
        print(device.name)
        for name, count, with_markers in ("one kernel", 1, False), ("two kernels", 2, False), ("markers", 1, True):
            orders = 0, cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
            inside, outside = (launch_cost(kernels[:count], order, with_markers) for order in orders)
            print(f"  {name:12} {inside:6.1f} µs in order, {outside:6.1f} µs out of order {outside / inside:6.2f} x")
        costs = (f"{map_cost(context, count):.1f} µs among {count}" for count in OPEN_MAPS)
        print("  a map and its unmap:", ", ".join(costs), flush=True)


if __name__ == "__main__":
    main()
