"""Buffers and images, and how their bytes move between the host and the devices."""

import numpy as np
import pyopencl as cl
import pytest

FLAGS = cl.mem_flags
ADD = "kernel void add(global uchar *p, uchar n) { p[get_global_id(0)] += n; }"


def contents(queue, buffer):
    array = np.empty(buffer.size, np.uint8)
    cl.enqueue_copy(queue, array, buffer)
    return array


@pytest.fixture
def both():
    """A queue for each device, in one context."""
    context = cl.Context(cl.get_platforms()[0].get_devices())
    return [cl.CommandQueue(context, device) for device in context.devices]


@pytest.mark.parametrize("flags", [FLAGS.COPY_HOST_PTR, FLAGS.USE_HOST_PTR])
def test_random_commands_on_two_devices_match_an_array(both, flags):
    random, context = np.random.default_rng(flags), both[0].context
    block = max(queue.device.mem_base_addr_align for queue in both) // 8
    model = random.integers(0, 256, 8 * block, np.uint8)
    buffer, add = cl.Buffer(context, flags, hostbuf=model.copy()), cl.Program(context, ADD).build().add
    for _ in range(400):
        queue, half = both[random.integers(2)], len(model) // 2
        start, size = int(random.integers(half // 2)), int(random.integers(1, half // 2))
        data = random.integers(0, 256, size, np.uint8)
        match random.integers(6):
            case 0:
                cl.enqueue_copy(queue, buffer, data, dst_offset=start)
                model[start : start + size] = data
            case 1:
                cl.enqueue_fill_buffer(queue, buffer, data[0], half + start, size).wait()
                model[half + start :][:size] = data[0]
            case 2:
                cl.enqueue_copy(
                    queue, buffer, buffer, src_offset=half + start, dst_offset=start, byte_count=size
                ).wait()
                model[start : start + size] = model[half + start :][:size]
            case 3:
                start = block * int(random.integers(6))
                part = buffer.get_sub_region(start, size)
                add(queue, (size,), None, part, data[0]).wait()
                model[start : start + size] += data[0]
            case 4:
                access = cl.map_flags.READ | cl.map_flags.WRITE
                mapped, _ = cl.enqueue_map_buffer(queue, buffer, access, 2 * start, size, np.uint8)
                mapped ^= data
                mapped.base.release(queue).wait()
                model[2 * start :][:size] ^= data
            case 5:
                cl.enqueue_copy(queue, data, buffer, src_offset=2 * start)
                assert (data == model[2 * start :][:size]).all()
    assert (contents(both[0], buffer) == model).all()


def test_two_devices_write_two_halves_at_once(both):
    context = both[0].context
    buffer, program = cl.Buffer(context, FLAGS.COPY_HOST_PTR, hostbuf=bytes(2048)), cl.Program(context, ADD).build()
    halves, add = [buffer.get_sub_region(start, 1024) for start in (0, 1024)], program.add
    cl.wait_for_events([add(both[side], (1024,), None, halves[side], np.uint8(side + 1)) for side in (0, 1)])
    assert (contents(both[0], buffer) == np.repeat([1, 2], 1024)).all()


def test_migrating_to_the_host_updates_the_hosts_memory(queue):
    host = np.zeros(64, np.uint8)
    buffer = cl.Buffer(queue.context, FLAGS.USE_HOST_PTR, hostbuf=host)
    cl.Program(queue.context, ADD).build().add(queue, (64,), None, buffer, np.uint8(5))
    cl.enqueue_migrate_mem_objects(queue, [buffer], cl.mem_migration_flags.HOST).wait()
    assert (host == 5).all()


def test_a_rectangle_leaves_the_bytes_between_its_rows(queue):
    model = np.arange(4 * 5 * 6, dtype=np.uint8).reshape(4, 5, 6)
    buffer = cl.Buffer(queue.context, FLAGS.COPY_HOST_PTR, hostbuf=model)
    cl.Program(queue.context, ADD).build().add(queue, (model.size,), None, buffer, np.uint8(1))
    box = np.arange(200, 224, dtype=np.uint8).reshape(2, 3, 4)
    where = dict(buffer_origin=(2, 1, 1), host_origin=(0, 0, 0), region=(4, 3, 2), buffer_pitches=(6, 30))
    cl.enqueue_copy(queue, buffer, box, **where)
    model += 1
    model[1:3, 1:4, 2:6] = box
    assert (contents(queue, buffer) == model.ravel()).all()
    cl.enqueue_copy(queue, back := np.zeros_like(box), buffer, **where)
    assert (back == box).all()


def test_rectangles_overlap_only_if_they_share_a_byte(queue):
    buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, 64)
    shape = dict(src_origin=(0, 0), region=(4, 4), src_pitches=(8,), dst_pitches=(8,))
    cl.enqueue_copy(queue, buffer, buffer, dst_origin=(4, 1), **shape).wait()
    with pytest.raises(cl.Error, match="MEM_COPY_OVERLAP"):
        cl.enqueue_copy(queue, buffer, buffer, dst_origin=(3, 3), **shape)
