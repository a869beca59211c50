"""Runs the three kernels of chain.cl at once, and checks their result.

gatecl exec -- python chain.py
"""

import warnings
from pathlib import Path

import numpy as np
import pyopencl as cl

COUNT, WINDOW = 100_000, 1000

device = cl.get_platforms()[0].get_devices(cl.device_type.ACCELERATOR)[0]
context = cl.Context([device])
# Kernels that wait for each other must run together, which a queue that keeps its order would forbid.
flags = cl.command_queue_properties
overlapping = flags.OUT_OF_ORDER_EXEC_MODE_ENABLE | flags.PROFILING_ENABLE
queue = cl.CommandQueue(context, properties=overlapping)  # type: ignore[arg-type]  # pyopencl's stubs lack `|`
# The build log holds the hardware's report, which pyopencl takes for a warning.
warnings.simplefilter("ignore", cl.CompilerWarning)
program = cl.Program(context, Path(__file__).with_suffix(".cl").read_text()).build()

samples = np.random.default_rng(1).integers(-1000, 1000, COUNT, dtype=np.int32)
given = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=samples)
result = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, samples.nbytes)
launches = [
    cl.Kernel(program, "sink")(queue, (1,), None, result, np.int32(COUNT)),
    cl.Kernel(program, "moving_sum")(queue, (1,), None, np.int32(COUNT)),
    cl.Kernel(program, "source")(queue, (1,), None, given, np.int32(COUNT)),
]
sums = np.empty_like(samples)
cl.enqueue_copy(queue, sums, result, wait_for=launches)

if (sums != np.convolve(samples, np.ones(WINDOW, np.int32))[:COUNT]).any():
    raise SystemExit("the sums are wrong")
nanoseconds = max(it.profile.end for it in launches) - min(it.profile.start for it in launches)
cycles = round(nanoseconds * device.max_clock_frequency / 1000)
print(f"{COUNT} sums are right, in {cycles} cycles: {cycles / COUNT:.3f} an item")
