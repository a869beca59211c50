"""Launches that run at the same time on the accelerator, and the watchdog."""

import time

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import python

SOURCE = """
kernel void slow(global uint *out, ulong passes) {
    uint x = get_global_id(0);
    for (ulong i = 0; i < passes; i++) x = (x ^ x << 5) + 1;
    out[get_global_id(0)] = x;
}
kernel void count(global uint *out) {
    out[get_global_id(0)] = get_global_id(0);
}"""
ITEMS = 64


def slow_result(passes):
    x = np.arange(ITEMS, dtype=np.uint32)
    for _ in range(passes):
        x = (x ^ x << 5) + 1
    return x


def read(queue, buffer):
    cl.enqueue_copy(queue, values := np.zeros(ITEMS, np.uint32), buffer)
    return values


@pytest.mark.parametrize("faulty", [False, True])
def test_two_kernels_overlap_and_a_fault_in_one_spares_the_other(accelerator_queue, faulty):
    first, passes = accelerator_queue, 100_000
    second = cl.CommandQueue(first.context, properties=first.properties)
    program = cl.Program(first.context, SOURCE).build("-gatecl-lanes=1")
    slow, count = cl.Kernel(program, "slow"), cl.Kernel(program, "count")
    spun, counted = (cl.Buffer(first.context, 0, 4 * ITEMS) for _ in range(2))

    # A kernel's first call is slow in PyOpenCL, and could miss the long launch.
    count(second, (ITEMS,), None, spun).wait()

    long = slow(first, (ITEMS,), None, spun, np.uint64(passes))
    first.flush()
    while long.command_execution_status > cl.command_execution_status.RUNNING:
        time.sleep(0.001)
    if faulty:
        for _ in range(3):
            with pytest.raises(cl.Error):
                count(second, (2 * ITEMS,), None, counted).wait()
    shorts = [count(second, (ITEMS,), None, counted) for _ in range(20)]
    cl.wait_for_events([*shorts, long])

    assert any(long.profile.start < short.profile.start < short.profile.end < long.profile.end for short in shorts)
    assert (read(first, spun) == slow_result(passes)).all()
    assert (read(second, counted) == np.arange(ITEMS)).all()


def test_the_watchdog_stops_a_launch_and_the_next_one_is_right():
    done = python(f"""
queue = open_queue("accelerator")
slow, out = cl.Kernel(cl.Program(queue.context, {SOURCE!r}).build(), "slow"), cl.Buffer(queue.context, 0, 256)
try:
    slow(queue, (64,), None, out, np.uint64(2**62)).wait()
except cl.Error:
    slow(queue, (64,), None, out, np.uint64(3))
    cl.enqueue_copy(queue, values := np.zeros(64, np.uint32), out)
    print(values.tolist())""", GATECL_TIMEOUT=1, GATECL_LOG="info")
    assert done.stdout == f"{slow_result(3).tolist()}\n"
    assert "kernel `slow` was stopped by the watchdog after 1 s" in done.stderr


def test_a_fault_names_its_kernel_argument_and_line():
    done = python(f"""
queue = open_queue("accelerator")
count = cl.Kernel(cl.Program(queue.context, {SOURCE!r}).build(), "count")
count(queue, (65,), None, cl.Buffer(queue.context, 0, 256)).wait()""", ok=False, GATECL_LOG="info")
    assert "kernel `count` wrote outside argument `out` (256 bytes), at program.cl:8" in done.stderr
