"""Counts bytes on the accelerator with pyopencl, and checks the counts against NumPy's.

    gatecl exec -- python3 histogram.py
"""

import sys

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void histogram(global const uchar *bytes, global uint *counts) {
    atomic_inc(&counts[bytes[get_global_id(0)]]);
}
"""


def main() -> int:
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    device = next(device for device in devices if device.type & cl.device_type.ACCELERATOR)
    context = cl.Context([device])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    kernel = cl.Kernel(cl.Program(context, SOURCE).build(), "histogram")

    data, counts = np.random.default_rng(1).integers(0, 256, 10_000, np.uint8), np.zeros(256, np.uint32)
    buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in (data, counts)]
    launch = kernel(queue, data.shape, None, *buffers)
    cl.enqueue_copy(queue, counts, buffers[1])

    cycles = (launch.profile.end - launch.profile.start) * device.max_clock_frequency // 1000
    right = int((counts == np.bincount(data, minlength=256)).sum())
    print(f"{device.name}: {right} of 256 counts are right, after {cycles} cycles")
    return int(right != 256)


if __name__ == "__main__":
    sys.exit(main())
