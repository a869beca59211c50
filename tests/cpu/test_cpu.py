"""The CPU device: what its vector code and its threads must get right at the edges."""

import platform
import tomllib

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers import kernels
from tests.helpers.commands import acceptance, gatecl, python
from tests.helpers.paths import WORKLOADS

SCALE = "kernel void k(global float *v) { size_t i = get_global_id(0); v[i] = fma(floor(v[i]), 3, rint(v[i])); }"
OTHER_MODEL = {"x86_64": "x86-64", "aarch64": "cortex-a53"}[platform.machine()]


def launch(queue, source, size, group, *args, **options):
    kernels.launch(queue, kernels.build(queue, source), size, *args, group=group, **options)


@pytest.mark.slow
def test_more_kinds_of_workload_are_right():
    assert "19/19 right" in acceptance("measure.py", "--device=cpu", "--suite", WORKLOADS / "more_kinds.py").stdout


@pytest.mark.parametrize("size", [(1,), (7,), (4099,), (33, 5), (3, 1000), (70, 9, 4), (2, 2, 300)])
@pytest.mark.parametrize("order", ["(z * h + y) * w + x", "(x * d + z) * h + y"])
@pytest.mark.parametrize("check", ["1", "get_group_id(0) * get_local_size(0) + get_local_id(0) == x"])
def test_each_work_item_runs_once(cpu_queue, size, order, check):
    visits = np.zeros(np.prod(size), np.int32)
    launch(cpu_queue, f"""kernel void k(global int *visits) {{
        int x = get_global_id(0) - 5, y = get_global_id(1) - get_global_offset(1);
        int z = get_global_id(2) - get_global_offset(2);
        int w = get_global_size(0), h = get_global_size(1), d = get_global_size(2);
        visits[{order}] += {check}; }}""", size, None, visits, offset=(5, 6, 7)[:len(size)])
    assert (visits == 1).all()


@pytest.mark.parametrize("name", ["char", "ushort", "int", "uint", "long", "ulong"])
def test_division_is_exact_and_never_traps(cpu_queue, name):
    dtype = cl.cltypes.__dict__[name]
    limits, rng = np.iinfo(dtype), np.random.default_rng(1)
    edges = np.array([limits.min, limits.min + 1, -1 if limits.min else 2, 0, 1, 3, limits.max - 1, limits.max], dtype)
    values = np.concatenate([edges, rng.integers(limits.min, limits.max, 59, dtype) >> rng.integers(0, 7, 59, dtype)])
    a, b = (grid.flatten() for grid in np.meshgrid(values, values))
    quotients, rests = a.copy(), b.copy()
    launch(cpu_queue, f"""kernel void k(global {name} *a, global {name} *b) {{
        size_t i = get_global_id(0); {name} x = a[i], y = b[i]; a[i] = x / y; b[i] = x % y; }}""",
           a.shape, None, quotients, rests)
    for x, y, quotient, rest in zip(*(array.tolist() for array in (a, b, quotients, rests)), strict=True):
        if y != 0 and (x, y) != (limits.min, -1):
            exact = abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)
            assert (quotient, rest) == (exact, x - exact * y), (x, y)


def test_inactive_lanes_touch_nothing_past_a_buffer():
    """Each buffer lies between pages that cannot be touched, so a stray lane ends the process."""
    python('''
        import ctypes, mmap
        queue, page = open_queue("cpu"), mmap.PAGESIZE
        def fenced():
            pages = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
            for at in (0, 2 * page):
                assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + at), page, 0) == 0
            return pages[page:2 * page]
        for name, size in dict(uchar=1, short=2, int=4, long=8, uchar4=4, int2=8, int4=16).items():
            n, given, out = page // size, fenced(), fenced()
            given[:] = np.random.default_rng(size).integers(1, 256, page)
            buffers = [cl.Buffer(queue.context, cl.mem_flags.USE_HOST_PTR, hostbuf=it) for it in (given, out)]
            program = cl.Program(queue.context, f"""kernel void k(global {name} *in, global {name} *out, uint n) {{
                uint i = get_global_id(0) - 3;
                if (i < n) out[i] = in[n - 1 - i] | in[i] | (i < n / 2 ? in[2 * i + 1] : in[i * i % n]); }}""")
            program.build().k(queue, (n + 64,), None, *buffers, np.uint32(n)).wait()
            rows, i = given.reshape(n, size), np.arange(n)
            assert (out.reshape(n, size) == rows[::-1] | rows | rows[np.where(i < n // 2, 2 * i + 1, i * i % n)]).all()
    ''')


def test_large_private_arrays_outlast_a_barrier_on_a_small_stack():
    python('''
        import threading
        queue, out = open_queue("cpu"), np.zeros(4096, np.int32)
        for wait, words, group in [("", 1 << 18, 2), ("barrier(CLK_LOCAL_MEM_FENCE);", 2000, 4096)]:
            kernel = cl.Program(queue.context, f"""kernel void k(global int *out, int step) {{
                int big[{words}], me = get_global_id(0);
                for (int i = 0; i < {words}; i += step) big[i] = i + me;
                {wait} out[me] = big[me % 4 * step]; }}""").build().k
            buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, out.nbytes)
            threading.stack_size(1 << 18)
            thread = threading.Thread(target=lambda: kernel(queue, out.shape, (group,), buffer, np.int32(400)).wait())
            thread.start(); thread.join()
            cl.enqueue_copy(queue, out, buffer)
            assert (out == np.arange(4096) + np.arange(4096) % 4 * 400).all()
    ''')


@pytest.mark.parametrize("space", ["global", "local"])
def test_lanes_that_share_a_counter_get_different_tickets(cpu_queue, space):
    tickets, counters = np.full(1024, -1, np.int32), np.zeros(4, np.int32)
    launch(cpu_queue, f"""kernel void k(global int *tickets, global int *in_global, local int *in_local) {{
        {space} int *counter = in_{space} + get_group_id(0);
        if (get_local_id(0) == 0) *counter = 0;
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        if (get_local_id(0) % 4) tickets[get_global_id(0)] = atomic_add(counter, 2); }}""",
           (1024,), (256,), tickets, counters, cl.LocalMemory(16))
    assert (np.sort(tickets.reshape(4, 256)) == [-1] * 64 + list(range(0, 384, 2))).all()


def test_a_lock_that_work_items_spin_on_is_let_go(cpu_queue):
    state = np.zeros(2, np.int32)
    launch(cpu_queue, """kernel void k(volatile global int *state) {
        while (atomic_cmpxchg(state, 0, 1)) {}
        state[1] += get_global_id(0);
        atomic_xchg(state, 0); }""", (512,), None, state)
    assert state.tolist() == [0, 511 * 256]


def test_a_barrier_that_is_never_reached_leaves_an_uneven_loop_alone(cpu_queue):
    out = np.zeros(64, np.int32)
    launch(cpu_queue, """kernel void k(global int *out, int wait) {
        for (int i = 0; i < get_local_id(0); i++) {
            if (wait) barrier(CLK_GLOBAL_MEM_FENCE);
            out[get_local_id(0)] += i; } }""", (64,), (64,), out, np.int32(0))
    assert out.tolist() == [n * (n - 1) // 2 for n in range(64)]


def test_the_plainest_model_gives_the_same_results():
    python(f'''
        queue, values = open_queue("cpu"), np.linspace(-50, 50, 401, dtype=np.float32)
        assert "({OTHER_MODEL})" in queue.device.name
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
        cl.Program(queue.context, "{SCALE}").build().k(queue, values.shape, None, buffer)
        out = np.empty_like(values)
        cl.enqueue_copy(queue, out, buffer)
        assert (out == 3 * np.floor(values) + np.rint(values)).all()
    ''', GATECL_CPU=OTHER_MODEL)


def test_an_unknown_model_is_told_the_known_ones():
    done = python("assert not cl.get_platforms()[0].get_devices(cl.device_type.CPU)", GATECL_CPU="z80")
    assert "`z80` is unknown" in done.stderr and OTHER_MODEL in done.stderr


def test_code_for_another_machine_is_built_and_refused(cpu_queue, tmp_path):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    (tmp_path / "k.cl").write_text(SCALE)
    gatecl("build", "k.cl", "--target", f"{other}-unknown-linux-gnu", "-o", "k.gclbin", cwd=tmp_path)
    with pytest.raises(cl.Error, match="INVALID_BINARY"):
        cl.Program(cpu_queue.context, [cpu_queue.device], [(tmp_path / "k.gclbin").read_bytes()]).build()


@pytest.mark.parametrize(("body", "is_vector", "axis"), [
    ("out[x] = in[x] * 2;", True, 0),
    ("for (int k = 0; k < 99; k++) out[x * in[0] + y] += in[x * in[1] + k] * in[k * in[1] + y];", True, 1),
    ("int sum = 0; for (int k = in[x]; k < in[x + 1]; k++) sum += in[in[k]]; out[x] = sum;", False, 0),
    ("((global uchar16 *)out)[x] = add_sat(((constant uchar16 *)in)[x], (uchar16)3);", False, 0),
    ("int a = in[x]; vstore4((int4)(a * a, a + 1, a >> 3, a ^ 5), x, out);", True, 0),
])
def test_lanes_are_chosen_by_cost(cpu_queue, body, is_vector, axis):
    source = f"""kernel void k(global int *out, constant int *in) {{
        int x = get_global_id(0), y = get_global_id(1); {body} }}"""
    binary = cl.Program(cpu_queue.context, source).build().binaries[0]
    length = int.from_bytes(binary[24:32], "little")
    code = tomllib.loads(binary[32:32 + length].decode())["kernel"][0]["cpu"]
    assert (code["lanes"] > 1, code["axis"]) == (is_vector, axis)


def test_threads_follow_the_affinity_and_sleep_when_idle():
    script = f'''
        import pathlib, time
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:int(sys.argv[1])])
        queue = open_queue("cpu")
        assert queue.device.max_compute_units <= int(sys.argv[1])
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 1 << 20)
        cl.Program(queue.context, "{SCALE}").build().k(queue, (1 << 18,), None, buffer).wait()
        def helpers():
            tasks = pathlib.Path("/proc/self/task").iterdir()
            return [(it / "stat").read_text().split()[2] for it in tasks if "gatecl-cpu" in (it / "comm").read_text()]
        while helpers() != ["S"] * (queue.device.max_compute_units - 1):
            time.sleep(0.01)
    '''
    for cores in (1, 2):
        python(script, cores, timeout=60)


@pytest.mark.parametrize("required", [False, True])
@pytest.mark.parametrize("width", [2, 3, 5, 12, 20, 100])
def test_a_group_of_any_width_keeps_its_values_over_barriers(cpu_queue, width, required):
    values = np.arange(6 * 3 * width, dtype=np.int32).reshape(6, 3, width)
    out = values.copy()
    attribute = f"__attribute__((reqd_work_group_size({width}, 2, 1)))" * required
    launch(cpu_queue, f"""{attribute} kernel void k(global int *v, local int *tile) {{
        int x = get_local_id(0), w = get_local_size(0), at = get_global_id(1) * get_global_size(0) + get_global_id(0);
        int own = v[at];
        tile[get_local_id(1) * w + x] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        v[at] = 1000 * own + tile[get_local_id(1) * w + w - 1 - x]; }}""",
           (3 * width, 6), (width, 2), out, cl.LocalMemory(8 * width))
    assert (out == 1000 * values + values[..., ::-1]).all()


@pytest.mark.parametrize(("options", "factor"), [("", 2), ("-cl-denorms-are-zero", 0)])
def test_denormals_are_flushed_only_when_asked(cpu_queue, options, factor):
    bits = np.arange(1, 1 << 16, dtype=np.uint32)
    out, source = bits.copy(), "kernel void k(global float *v) { v[get_global_id(0)] *= 2; }"
    kernels.launch(cpu_queue, kernels.build(cpu_queue, source, options), len(out), out)
    assert (out == factor * bits).all()
    assert (bits.view(np.float32) * np.float32(2)).view(np.uint32).all(), "the application's own mode has changed"


@pytest.mark.parametrize(("call", "of_zero"), [("log(x)", -np.inf), ("pow(x, 0.1f)", 0), ("cbrt(x)", 0)])
def test_a_flushed_denormal_counts_as_zero_in_the_built_ins(cpu_queue, call, of_zero):
    values = np.arange(1, 1 << 23, 997, dtype=np.uint32).view(np.float32)
    source = f"kernel void k(global float *v) {{ float x = v[get_global_id(0)]; v[get_global_id(0)] = {call}; }}"
    kernels.launch(cpu_queue, kernels.build(cpu_queue, source, "-cl-denorms-are-zero"), len(values), values)
    np.testing.assert_allclose(values, of_zero, atol=2e-38)


@pytest.mark.parametrize("period", [4, 8])
@pytest.mark.parametrize("count", [16, 17, 40])
def test_a_loop_that_goes_round_a_few_words_loses_no_update(cpu_queue, period, count):
    source = f"""__attribute__((reqd_work_group_size(2, 1, 1))) kernel void k(global uint *restrict c, int n) {{
        uint id = get_global_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0; i < n - 20; i++) c[id * {period} + i % {period}] ^= i * i + 1;
    }}"""
    words, expected = np.zeros(2 * period, np.uint32), [0] * period
    for i in range(count):
        expected[i % period] ^= i * i + 1
    kernels.launch(cpu_queue, kernels.build(cpu_queue, source), 2, words, np.int32(count + 20), group=2)
    assert words.tolist() == expected * 2
