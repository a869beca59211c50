"""The C edge: the ICD's table, refusals with their codes and sentences, and the drop-in library."""

import ctypes
import re

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import run
from tests.helpers.paths import RELEASE

FLAGS = cl.mem_flags
SOURCE = """kernel void k(global int *p, int n, local int *l) { l[0] = n; p[0] = l[0]; }
    __attribute__((reqd_work_group_size(4, 1, 1))) kernel void four(global int *p) { p[get_global_id(0)] = 1; }"""
DROP_IN = RELEASE / "drop-in"


class Objects:
    def __init__(self, queue):
        self.queue, self.context = queue, queue.context
        self.buffer = cl.Buffer(self.context, FLAGS.READ_WRITE, 1024)
        self.program = cl.Program(self.context, SOURCE).build()
        self.kernel = cl.Kernel(self.program, "k")
        self.elsewhere = cl.Context([queue.device])

    def launch(self, size, group, local_bytes=4):
        self.kernel.set_args(self.buffer, np.int32(1), cl.LocalMemory(local_bytes))
        cl.enqueue_nd_range_kernel(self.queue, self.kernel, size, group)

    def read(self, buffer, **options):
        cl.enqueue_copy(self.queue, np.zeros(8, np.uint8), buffer, **options)

    def launch_on_released_buffer(self):
        self.kernel.set_args(self.buffer, np.int32(1), cl.LocalMemory(4))
        self.buffer.release()
        cl.enqueue_nd_range_kernel(self.queue, self.kernel, (1,), None)


REFUSALS = [
    ("INVALID_VALUE", lambda it: cl.Buffer(it.context, FLAGS.READ_ONLY | FLAGS.WRITE_ONLY, 8)),
    ("INVALID_BUFFER_SIZE", lambda it: cl.Buffer(it.context, 0, 1 << 60)),
    ("MISALIGNED_SUB_BUFFER_OFFSET", lambda it: it.buffer.get_sub_region(4, 8)),
    ("INVALID_VALUE", lambda it: it.buffer.get_sub_region(512, 513)),
    ("INVALID_VALUE", lambda it: cl.Buffer(it.context, FLAGS.READ_ONLY, 8).get_sub_region(0, 8, FLAGS.READ_WRITE)),
    ("INVALID_VALUE", lambda it: it.read(it.buffer, src_offset=1020)),
    ("INVALID_VALUE", lambda it: it.read(it.buffer, src_offset=2**64 - 4)),
    ("INVALID_OPERATION", lambda it: it.read(cl.Buffer(it.context, FLAGS.HOST_NO_ACCESS, 8))),
    ("INVALID_CONTEXT", lambda it: it.read(cl.Buffer(it.elsewhere, 0, 8))),
    ("INVALID_CONTEXT", lambda it: it.read(it.buffer, wait_for=[cl.UserEvent(it.elsewhere)])),
    ("INVALID_VALUE", lambda it: cl.enqueue_fill_buffer(it.queue, it.buffer, np.int32(0), 2, 8)),
    ("INVALID_KERNEL_NAME", lambda it: cl.Kernel(it.program, "absent")),
    ("INVALID_OPERATION", lambda it: it.program._get_prg().build(b"")),
    ("INVALID_BUILD_OPTIONS", lambda it: cl.Program(it.context, SOURCE).build("-no-such-option")),
    ("KERNEL_ARG_INFO_NOT_AVAILABLE", lambda it: it.kernel.get_arg_info(0, cl.kernel_arg_info.NAME)),
    ("INVALID_ARG_INDEX", lambda it: it.kernel.set_arg(3, np.int32(0))),
    ("INVALID_ARG_SIZE", lambda it: it.kernel.set_arg(1, np.int16(0))),
    ("INVALID_ARG_VALUE", lambda it: it.kernel.set_arg(2, np.int64(0))),
    ("INVALID_KERNEL_ARGS", lambda it: cl.enqueue_nd_range_kernel(it.queue, it.kernel, (1,), None)),
    ("INVALID_KERNEL_ARGS", Objects.launch_on_released_buffer),
    ("INVALID_WORK_GROUP_SIZE", lambda it: it.launch((10,), (3,))),
    ("INVALID_WORK_GROUP_SIZE", lambda it: it.launch((128, 128), (128, 128))),
    ("INVALID_WORK_GROUP_SIZE", lambda it: it.program.four(it.queue, (8,), (8,), it.buffer)),
    ("INVALID_WORK_ITEM_SIZE", lambda it: it.launch((1 << 20,), (1 << 20,))),
    ("OUT_OF_RESOURCES", lambda it: it.launch((1,), None, local_bytes=1 << 40)),
]


@pytest.mark.parametrize(("code", "call"), REFUSALS)
def test_a_wrong_call_gets_the_specifications_code(queue, code, call):
    objects = Objects(queue)
    with pytest.raises(cl.Error) as refusal:
        call(objects)
    assert refusal.value.code == getattr(cl.status_code, code)


def test_a_refusal_tells_the_contexts_callback_why():
    library, heard = ctypes.CDLL("libOpenCL.so.1"), []
    library.clCreateContext.restype = ctypes.c_void_p
    listener = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(heard.append)
    device = ctypes.c_void_p(cl.get_platforms()[0].get_devices()[0].int_ptr)
    context = ctypes.c_void_p(library.clCreateContext(None, 1, ctypes.byref(device), listener, None, None))
    assert library.clRetainKernel(context) == cl.status_code.INVALID_KERNEL
    with pytest.raises(cl.Error):
        cl.Buffer(cl.Context.from_int_ptr(context.value), 0, 1 << 60)
    assert len(heard) == 1 and re.fullmatch(rb"clCreateBuffer: a buffer has 1 to \d+ bytes, not %d" % 2**60, heard[0])


def test_a_launch_with_no_global_size_is_empty(cpu_queue):
    objects = Objects(cpu_queue)
    objects.launch((1,), None)
    queue, kernel = (ctypes.c_void_p(it.int_ptr) for it in (cpu_queue, objects.kernel))
    assert ctypes.CDLL("libOpenCL.so.1").clEnqueueNDRangeKernel(queue, kernel, 1, None, None, None, 0, None, None) == 0


def test_a_null_sampler_is_refused_as_a_sampler(cpu_queue):
    kernel = cl.Program(cpu_queue.context, "kernel void k(sampler_t s) {}").build().k
    with pytest.raises(cl.Error, match="INVALID_SAMPLER"):
        kernel.set_arg(0, None)


def test_no_slot_of_the_dispatch_table_is_null():
    slots_in_opencl_3_0 = 149
    table = ctypes.POINTER(ctypes.c_void_p).from_address(cl.get_platforms()[0].int_ptr)
    assert all(table[:slots_in_opencl_3_0])


@pytest.mark.filterwarnings("ignore:Pre-build attribute access")
def test_objects_link_through_a_library_and_a_binary(queue):
    context, header = queue.context, [("twice.h", cl.Program(queue.context, "int twice(int);"))]
    twice = cl.Program(context, "int twice(int x) { return 2 * x; }").compile()
    source = '#include "twice.h"\nkernel void k(global int *p) { *p = twice(21); }'
    main = cl.Program(context, source).compile(headers=header)
    library = cl.link_program(context, [twice], "-create-library")
    program = cl.link_program(context, [main, cl.Program(context, [queue.device], library.binaries)])
    buffer, result = cl.Buffer(context, 0, 4), np.zeros(1, np.int32)
    program.k(queue, (1,), None, buffer)
    cl.enqueue_copy(queue, result, buffer)
    assert result[0] == 42


def versioned_symbols(library):
    return set(re.findall(r" T (cl\w+@@OPENCL_\S+)", run("nm", "-D", library).stdout))


def test_the_drop_in_library_has_the_symbols_of_debians_loader():
    loader = run("cc", "-print-file-name=libOpenCL.so").stdout.strip()
    assert versioned_symbols(DROP_IN / "libOpenCL.so.1") == versioned_symbols(loader) != set()


@pytest.mark.parametrize("link_flags", [[], [f"-L{DROP_IN}"]], ids=["debian", "drop-in"])
def test_a_program_runs_on_the_drop_in_library_with_no_loader(tmp_path, link_flags):
    (tmp_path / "host.c").write_text("""#include <CL/cl.h>
        int main(void) {
            cl_int error, value = 0, seven = 7;
            cl_device_id device;
            clGetDeviceIDs(0, CL_DEVICE_TYPE_ACCELERATOR, 1, &device, 0);
            cl_context context = clCreateContext(0, 1, &device, 0, 0, &error);
            cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, 0, &error);
            cl_mem buffer = clCreateBufferWithProperties(context, 0, 0, 4, 0, &error);
            clEnqueueFillBuffer(queue, buffer, &seven, 4, 0, 4, 0, 0, 0);
            clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 4, &value, 0, 0, 0);
            return value != 7;
        }""")
    run("cc", "-DCL_TARGET_OPENCL_VERSION=300", "host.c", *link_flags, "-lOpenCL", cwd=tmp_path)
    assert run(tmp_path / "a.out", LD_LIBRARY_PATH=DROP_IN, OCL_ICD_VENDORS=tmp_path).stderr == ""
