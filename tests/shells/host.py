"""`host.py BINARY` runs the three workloads, checks them, and prints each one's cycles."""

import json
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

device = cl.get_platforms()[0].get_devices(cl.device_type.ACCELERATOR)[0]
queue = cl.CommandQueue(cl.Context([device]), properties=cl.command_queue_properties.PROFILING_ENABLE)
program = cl.Program(queue.context, [device], [Path(sys.argv[1]).read_bytes()]).build()
random = np.random.default_rng(1)


def cycles(kernel, size, inputs, output, expected, *scalars):
    buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in [*inputs, output]]
    event = cl.Kernel(program, kernel)(queue, size, None, *buffers, *map(np.int32, scalars))
    cl.enqueue_copy(queue, output, buffers[-1])
    np.testing.assert_array_equal(output, expected, kernel)
    return round((event.profile.end - event.profile.start) * device.max_clock_frequency / 1000)


a, b, before = random.integers(-1000, 1000, (3, 700), np.int32)
left, right = random.integers(-100, 100, (2, 16, 16), np.int32)
letters, spread = random.integers(0, 255, 500, np.uint8), random.integers(0, 255, 1500, np.uint8)
with_letters = spread.copy()
with_letters[::3] = letters + 1
print(
    json.dumps(
        {
            # A second start would add again.
            "add": cycles("add", (1,), [a, b], before.copy(), before + a + b, 700),
            "multiply": cycles("multiply", (16, 16), [left, right], np.zeros_like(left), left @ right, 16),
            "spread": cycles("spread", (500,), [letters], spread, with_letters),
        }
    )
)
