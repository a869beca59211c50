"""Commands that run at the same time: on different bytes of one buffer, and in crowds."""

import time

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import python
from tests.helpers.daemons import daemon_at

OUT_OF_ORDER = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
STATUS = cl.command_execution_status
SIZE = 3 << 20
# `hold` runs until `release` does, so a test decides what happens meanwhile.
SOURCE = """
#pragma OPENCL EXTENSION cl_intel_channels : enable
channel uchar running, released;
kernel void hold(global uchar *p, int last) {
    p[0] = 1;
    write_channel_intel(running, 0);
    p[last] = read_channel_intel(released);
}
kernel void watch(void) { read_channel_intel(running); }
kernel void release(uchar value) { write_channel_intel(released, value); }
"""
ADD = "kernel void add(global uchar *p, int at) { p[at] += 7; }"
ROWS = dict(region=(4, 2), host_origin=(0, 0), buffer_origin=(8, 0), buffer_pitches=(8,))


def fill(queue, buffer):
    cl.enqueue_fill_buffer(queue, buffer, np.uint8(7), 8, 4).wait()
    return range(8, 12)


def copy(queue, buffer):
    sevens = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.full(4, 7, np.uint8))
    cl.enqueue_copy(queue, buffer, sevens, dst_offset=8).wait()
    return range(8, 12)


def write_to_sub_buffer(queue, buffer):
    cl.enqueue_copy(queue, buffer.get_sub_region(1024, 4), np.full(4, 7, np.uint8))
    return range(1024, 1028)


def write_rectangle(queue, buffer):
    cl.enqueue_copy(queue, buffer, np.full(8, 7, np.uint8), **ROWS)
    return [*range(8, 12), *range(16, 20)]


def write_to_mapping(queue, buffer):
    mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 8, 4, np.uint8)
    mapped[:] = 7
    mapped.base.release(queue).wait()
    return range(8, 12)


@pytest.mark.parametrize("flags", [cl.mem_flags.COPY_HOST_PTR, cl.mem_flags.USE_HOST_PTR])
@pytest.mark.parametrize("change", [fill, copy, write_to_sub_buffer, write_rectangle, write_to_mapping, None])
@pytest.mark.parametrize("holder", [0, 1])
def test_a_running_kernel_and_another_command_both_keep_what_they_wrote(holder, change, flags):
    context = cl.Context(cl.get_platforms()[0].get_devices())
    queues = [cl.CommandQueue(context, device, OUT_OF_ORDER) for device in context.devices]
    holding, other, program = queues[holder], queues[1 - holder], cl.Program(context, SOURCE).build()
    hold, watch, release = program.hold, program.watch, program.release
    for queue in queues if change else [other]:
        expected = np.zeros(SIZE, np.uint8)
        buffer = cl.Buffer(context, flags, hostbuf=expected.copy())
        held = hold(holding, (1,), (1,), buffer, np.int32(SIZE - 1))
        watch(holding, (1,), (1,)).wait()
        if change:
            expected[change(queue, buffer)] = 7
        else:
            cl.Program(context, ADD).build().add(queue, (1,), (1,), buffer, np.int32(SIZE - 2)).wait()
            expected[-2] = 7
        release(holding, (1,), (1,), np.uint8(2)).wait()
        held.wait()
        expected[[0, -1]] = 1, 2
        cl.enqueue_copy(queue, found := np.zeros_like(expected), buffer)
        assert np.flatnonzero(found != expected).tolist() == []


def test_a_rectangle_is_written_from_the_buffers_own_host_memory(queue):
    host = np.zeros(32, np.uint8)
    buffer = cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=host)
    cl.Program(queue.context, ADD).build().add(queue, (1,), (1,), buffer, np.int32(13)).wait()
    host[8:12] = host[16:20] = 9
    cl.enqueue_copy(queue, buffer, host, **ROWS | dict(host_origin=(8, 0), host_pitches=(8,)))
    cl.enqueue_copy(queue, found := np.zeros_like(host), buffer)
    assert found[8:20].tolist() == [9, 9, 9, 9, 0, 7, 0, 0, 9, 9, 9, 9]


def test_a_mapping_that_is_never_closed_still_shows_results_when_mapped_again(queue):
    buffer, add = cl.Buffer(queue.context, 0, 4), cl.Program(queue.context, ADD).build().add
    maps = []
    for launches in range(3):
        maps.append(cl.enqueue_map_buffer(queue, buffer, cl.map_flags.READ | cl.map_flags.WRITE, 0, 4, np.uint8)[0])
        assert maps[-1][0] == 7 * launches and buffer.map_count == len(maps)
        add(queue, (1,), (1,), buffer, np.int32(0))


def test_a_mapped_column_of_an_image_and_a_kernel_beside_it_both_keep_their_pixels(tmp_path):
    with daemon_at(tmp_path / "socket", "--board", "sim", "--cpu") as daemon:
        python("""
            queue = open_queue("cpu")
            assert not queue.device.host_unified_memory
            form = cl.ImageFormat(cl.channel_order.R, cl.channel_type.UNSIGNED_INT8)
            image = cl.create_image(queue.context, 0, form, shape=(2, 4))
            column = cl.enqueue_map_image(queue, image, cl.map_flags.WRITE, (0, 0), (1, 4), (7,), np.uint8)[0]
            column[::2] = 7
            source = "kernel void k(write_only image2d_t to) { write_imageui(to, (int2)(1, get_global_id(0)), 9); }"
            cl.Program(queue.context, source).build().k(queue, (4,), None, image).wait()
            column.base.release(queue)
            cl.enqueue_copy(queue, found := np.zeros(8, np.uint8), image, origin=(0, 0), region=(2, 4))
            assert found.tolist() == [7, 9] * 4, found
        """, GATECL_REMOTE=daemon.address)


def test_a_crowd_of_producers_leaves_a_thread_for_their_consumer(queue):
    queue, count = cl.CommandQueue(queue.context, properties=OUT_OF_ORDER), 200
    program = cl.Program(queue.context, """
        #pragma OPENCL EXTENSION cl_intel_channels : enable
        channel int items __attribute__((depth(2)));
        kernel void produce(int item) { write_channel_intel(items, item); }
        kernel void consume(global int *sum, int count) {
            for (int i = 0; i < count; i++) *sum += read_channel_intel(items);
        }""").build()
    produce, total = program.produce, cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(4))
    for item in range(count):
        produce(queue, (1,), (1,), np.int32(item))
    consumed, deadline = program.consume(queue, (1,), (1,), total, np.int32(count)), time.monotonic() + 60
    # A wait would run the consumer on this thread.
    while consumed.command_execution_status > STATUS.COMPLETE:
        assert time.monotonic() < deadline
        time.sleep(0.001)
    cl.enqueue_copy(queue, found := np.zeros(1, np.int32), total, wait_for=[consumed])
    assert found[0] == sum(range(count))


def test_a_crowd_of_brief_commands_passes_one_that_blocks(cpu_queue):
    queue = cl.CommandQueue(cpu_queue.context, properties=OUT_OF_ORDER)
    program, gate = cl.Program(queue.context, SOURCE).build(), cl.UserEvent(queue.context)
    buffer = cl.Buffer(queue.context, 0, 4)
    crowd = [cl.enqueue_marker(queue, [gate]) for _ in range(1000)]
    blocked = program.watch(queue, (1,), (1,), wait_for=[gate])
    crowd += [cl.enqueue_marker(queue, [gate]) for _ in range(1000)]
    gate.set_status(STATUS.COMPLETE)
    deadline = time.monotonic() + 60
    while any(event.command_execution_status != STATUS.COMPLETE for event in crowd):
        assert time.monotonic() < deadline
        time.sleep(0.001)
    assert blocked.command_execution_status > STATUS.COMPLETE
    program.hold(queue, (1,), (1,), buffer, np.int32(3))
    program.release(queue, (1,), (1,), np.uint8(0))
    queue.finish()
