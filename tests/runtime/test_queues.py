"""Queues and events: order, dependencies, failures, callbacks and profiling."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import python

STATUS = cl.command_execution_status
OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE


def fill(queue, buffer, value, **options):
    return cl.enqueue_fill_buffer(queue, buffer, np.int32(value), 0, buffer.size, **options)


def first(queue, buffer, **options):
    value = np.zeros(1, np.int32)
    cl.enqueue_copy(queue, value, buffer, **options)
    return value[0]


def cell(queue):
    return cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.int32))


def test_commands_run_with_no_flush_and_no_wait(queue):
    for pause in (0, 0.02):  # The workers doze at first, and sleep after a pause.
        time.sleep(pause)
        event, deadline = fill(queue, cell(queue), 1), time.monotonic() + 30
        while event.command_execution_status != STATUS.COMPLETE:
            assert time.monotonic() < deadline
            time.sleep(0.001)


def test_a_user_event_holds_back_an_in_order_queue(queue):
    gate, buffer = cl.UserEvent(queue.context), cell(queue)
    fill(queue, buffer, 1, wait_for=[gate])
    # More than a moving queue takes before it slows its caller down.
    events = [fill(queue, buffer, value) for value in range(3000)]
    assert events[0].command_execution_status == STATUS.QUEUED
    gate.set_status(STATUS.COMPLETE)
    assert first(queue, buffer) == 2999


def test_an_out_of_order_queue_passes_a_blocked_command_but_not_a_barrier(queue):
    queue = cl.CommandQueue(queue.context, properties=OUT_OF_ORDER)
    gate, buffer = cl.UserEvent(queue.context), cell(queue)
    fill(queue, buffer, 1, wait_for=[gate])
    marker = cl.enqueue_marker(queue)
    assert first(queue, buffer, wait_for=[fill(queue, buffer, 2)]) == 2
    cl.enqueue_barrier(queue)
    last = fill(queue, buffer, 3)
    assert marker.command_execution_status == last.command_execution_status == STATUS.QUEUED
    gate.set_status(STATUS.COMPLETE)
    queue.finish()
    assert first(queue, buffer) == 3


def test_a_failed_event_fails_those_that_name_it_and_no_others(queue):
    gate, buffer = cl.UserEvent(queue.context), cell(queue)
    chain = [fill(queue, buffer, 1, wait_for=[gate])]
    chain.append(fill(queue, buffer, 2, wait_for=chain))
    gate.set_status(-7)
    with pytest.raises(cl.Error, match="EXEC_STATUS_ERROR"):
        chain[-1].wait()
    assert gate.command_execution_status == -7 and all(event.command_execution_status < 0 for event in chain)
    assert first(queue, buffer) == 0


def test_a_fault_whose_event_nobody_kept_fails_the_next_blocking_call_once(accelerator_queue):
    queue, buffer = accelerator_queue, cell(accelerator_queue)
    program = cl.Program(queue.context, "kernel void k(global int *p, int at) { p[at] = 1; }").build()
    program.k(queue, (1,), None, buffer, np.int32(1000))
    with pytest.raises(cl.Error, match="EXEC_STATUS_ERROR"):
        first(queue, buffer)
    assert first(queue, buffer) == 0


def test_a_callback_hears_of_the_end(queue):
    gate, heard, done = cl.UserEvent(queue.context), [], threading.Event()
    event = fill(queue, cell(queue), 1, wait_for=[gate])
    event.set_callback(STATUS.COMPLETE, lambda status: (heard.append(status), done.set()))
    assert not heard
    gate.set_status(STATUS.COMPLETE)
    assert done.wait(30) and heard == [STATUS.COMPLETE]


def test_profiling_times_follow_the_order_of_commands(queue):
    kernel = cl.Program(queue.context, "kernel void k(global int *p) { *p += 1; }").build().k
    buffer = cell(queue)
    events = [fill(queue, buffer, 1), kernel(queue, (1,), None, buffer), kernel(queue, (1,), None, buffer)]
    queue.finish()
    for event in events:
        assert event.profile.queued <= event.profile.submit <= event.profile.start <= event.profile.end
    assert events[0].profile.end <= events[1].profile.start < events[1].profile.end <= events[2].profile.start


def test_threads_share_a_queue(queue):
    program = cl.Program(queue.context, "kernel void k(global int *p) { *p += 1; }").build()
    buffer = cell(queue)

    def launch(kernel):
        for count in range(100):
            event = kernel(queue, (1,), None, buffer)
            if count % 7 == 0:
                event.wait()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(launch, [cl.Kernel(program, "k") for _ in range(4)]))
    assert first(queue, buffer) == 400


@pytest.mark.slow
def test_a_million_enqueued_launches_leave_memory_flat():
    python("""
        import resource
        queue = open_queue("cpu")
        count = np.zeros(1, np.int32)
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=count)
        kernel = cl.Program(queue.context, "kernel void k(global int *p) { *p += 1; }").build().k
        kernel.set_args(buffer)
        def peak_kib_after(launches):
            for _ in range(launches):
                cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,))
            cl.enqueue_copy(queue, count, buffer)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        early, late = peak_kib_after(10_000), peak_kib_after(990_000)
        assert count[0] == 1_000_000 and late - early < 4096, (count, early, late)
    """)
