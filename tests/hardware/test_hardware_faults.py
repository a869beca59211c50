"""A fault fails its launch, names its cause, changes no other buffer and leaves the kernel usable."""

import pytest

from tests.helpers.commands import python

# Each kernel is sound with `bad` as 0. It runs so before and after the launch with `bad` as 1.
SCRIPT = """
import warnings
warnings.simplefilter("ignore")
queue = open_queue("accelerator")
source = "kernel void k(global int *out, global const int *in, local int *scratch, int bad) {" + sys.argv[1] + "}"
kernel = cl.Kernel(cl.Program(queue.context, source).build(), "k")
values = np.arange(256, dtype=np.int32) % 8
before, out, after, given = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(4))
def read(buffer):
    array = np.empty_like(values)
    cl.enqueue_copy(queue, array, buffer)
    return array
def launch(bad):
    cl.enqueue_copy(queue, out, values)
    kernel(queue, (256,), (64,), out, given, cl.LocalMemory(256), np.int32(bad)).wait()
    return read(out)
good = launch(0)
try:
    launch(1)
    sys.exit("the launch did not fail")
except cl.Error:
    queue = cl.CommandQueue(queue.context)
assert all((read(it) == values).all() for it in (before, after, given)), "another buffer changed"
assert (launch(0) == good).all(), "the next launch is wrong"
"""
ID = "int i = get_global_id(0), me = get_local_id(0);\n"


@pytest.mark.parametrize(("body", "says"), [
    (ID + "out[i + bad] = 1;", ["wrote", "`out`", ":2"]),
    (ID + "out[i - bad] = 1;", ["wrote", "`out`", ":2"]),
    (ID + "out[i] = in[i + ((long)bad << 32)];", ["read", "`in`", ":2"]),
    (ID + "out[i] = in[(uint)i + (bad << 30)];", ["read", "`in`", ":2"]),
    (ID + "out[i] = in[i - ((long)bad << 30)];", ["read", "`in`", ":2"]),
    (ID + "out[i] = in[255 - i - bad];", ["read", "`in`", ":2"]),
    (ID + "if (i < 128) out[2 * i + 1 + bad] = 1;", ["wrote", "`out`", ":2"]),
    (ID + "if (i > 0 && i < 255 + bad) out[i] = in[i - 1] + in[i + 1];", ["read", "`in`", ":2"]),
    ("for (int k = 0; k < 256 + bad; k++)\nout[k] = k;", ["wrote", "`out`", ":2"]),
    (ID + "out[i] = vload4(0, in + min(i, 252) + bad).w;", ["read", "`in`", ":2"]),
    (ID + "atomic_inc(out + i + bad);", ["wrote", "`out`", ":2"]),
    (ID + "scratch[me + bad] = i;\nbarrier(CLK_LOCAL_MEM_FENCE); out[i] = scratch[63 - me];", ["`scratch`", ":2"]),
    (ID + "local int tile[64]; tile[me] = i; barrier(CLK_LOCAL_MEM_FENCE);\nout[i] = tile[me + bad];",
     ["`tile`", ":3"]),
    (ID + "int own[8] = {0};\nown[in[i] + bad] = i; out[i] = own[in[255 - i]];", ["`own`", ":3"]),
    (ID + "constant int table[8] = {3, 1, 4, 1, 5, 9, 2, 6};\nout[i] = table[in[i] + bad];", ["`table`", ":3"]),
    (ID + "global int *p = bad && i == 9 ? 0 : out;\np[i] = 1;", ["wrote", ":3"]),
    (ID + "if (i) return;\n#pragma unroll\nfor (int k = 0; k < 12; k++) out[in[1] * k] += in[k];\n"
     "out[256 * bad] += in[bad];", ["`out`", ":5"]),
    ("int at = 0;\nwhile (in[at] != 7 + bad) at++; *out = at;", ["read", "`in`", ":2"]),
    (ID + "if (bad && i == 77)\nfor (;;) {}\nout[i] = 1;", ["loop", ":3"]),
    (ID + "scratch[me] = i; if (bad && i == 77) return;\nbarrier(CLK_LOCAL_MEM_FENCE); out[i] = scratch[63 - me];",
     ["barrier", ":3"]),
    (ID + "for (int k = 0; k < 3 + (bad && me == 5); k++) { out[i]++;\nbarrier(CLK_GLOBAL_MEM_FENCE); }",
     ["barrier", ":3"]),
])
def test_a_fault_is_an_error_with_its_cause(body, says):
    log = python(SCRIPT, body, GATECL_LOG="info", GATECL_STALLS=3, GATECL_ENGINE="interpreter").stderr
    assert [part for part in ["`k`", *says] if part not in log] == [], log


def test_the_watchdog_stops_a_loop_that_could_end_and_does_not():
    body = ID + "for (uint k = 0; k != 10 + bad; k += in[2]) out[i] = k;"
    assert "GATECL_TIMEOUT" in python(SCRIPT, body, GATECL_LOG="info", GATECL_TIMEOUT=2).stderr


def test_passes_started_too_early_neither_fault_nor_write():
    python("""
        queue = open_queue("accelerator")
        program = cl.Program(queue.context, '''kernel void k(global int *restrict out, global const int *restrict in) {
            int at = 0; do out[at] = at + 1; while (in[at++]); }''').build()
        for count in (1, 2, 100):
            text, result = np.arange(count, dtype=np.int32)[::-1].copy(), np.zeros(200, np.int32)
            out, given = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in (result, text))
            cl.Kernel(program, "k")(queue, (3,), None, out, given)
            cl.enqueue_copy(queue, result, out)
            assert list(result) == [*range(1, count + 1)] + [0] * (200 - count)
    """)
