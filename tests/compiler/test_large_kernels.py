"""Very long kernels build and are right, and those past a limit are refused with the limit."""

import re
import sys

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import gatecl, run
from tests.helpers.kernels import build, launch, log_of
from tests.helpers.paths import ROOT

ITEMS = 70


def starts(count=ITEMS):
    return np.random.default_rng(1).integers(0, 1 << 32, count, np.uint32)


def hashed(h, rounds):
    for i in range(rounds):
        h = (h ^ np.uint32(i)) * np.uint32(0x01000193) + (h >> 13)
    return h


def rounds_kernel(rounds, id, pragma="#pragma unroll"):
    return f"""kernel void k(global uint *out, global const uint *in) {{
        uint h = in[{id}];
        {pragma}
        for (int i = 0; i < {rounds}; i++) h = (h ^ i) * 0x01000193u + (h >> 13);
        out[{id}] = h;
    }}"""


@pytest.mark.parametrize("rounds, pragma", [(200, "#pragma unroll"), (30, "")])
def test_a_chain_that_uses_each_step_twice_builds_for_one_work_item(cpu_queue, rounds, pragma):
    out = np.zeros(1, np.uint32)
    launch(cpu_queue, build(cpu_queue, rounds_kernel(rounds, "0", pragma)), 1, out, starts(1))
    assert out == hashed(starts(1), rounds)


def test_a_loop_of_thousands_of_iterations_is_unrolled_whole(cpu_queue, tmp_path):
    source, out = rounds_kernel(2001, "get_global_id(0)"), np.zeros(ITEMS, np.uint32)
    program = build(cpu_queue, source)
    launch(cpu_queue, program, ITEMS, out, starts())
    np.testing.assert_array_equal(out, hashed(starts(), 2001))
    assert "warning" not in log_of(cpu_queue, program)
    (tmp_path / "k.cl").write_text(source)
    gatecl("build", "k.cl", "--target", "native", "-o", "k.gclbin", cwd=tmp_path, GATECL_DUMP=tmp_path)
    assert "phi" not in (tmp_path / "4-program.ir").read_text()
    functions = re.findall(r"^define.*?^}", (tmp_path / "cpu.ll").read_text(), re.MULTILINE | re.DOTALL)
    assert max(function.count("\n") for function in functions) < 4000


@pytest.mark.parametrize("group", [32, 20, 2])
def test_many_barriers_in_a_loop(cpu_queue, group):
    source = """kernel void k(global uint *a, int turns) {
        local uint t[32];
        uint l = get_local_id(0), h = a[get_global_id(0)], first = h;
        for (int turn = 0; turn < turns; turn++) {
            #pragma unroll
            for (uint i = 0; i < 20; i++) {
                t[l] = h;
                barrier(CLK_LOCAL_MEM_FENCE);
                h = h * 3 + t[(l + i) % (uint)get_local_size(0)] + turn;
                barrier(CLK_LOCAL_MEM_FENCE);
            }
        }
        a[get_global_id(0)] = h ^ first;
    }"""
    actual, first = starts(2 * group), starts(2 * group).reshape(2, group)
    launch(cpu_queue, build(cpu_queue, source), 2 * group, actual, np.int32(3), group=group)
    h = first
    for turn, i in np.ndindex(3, 20):
        h = h * np.uint32(3) + np.roll(h, -i, axis=1) + np.uint32(turn)
    np.testing.assert_array_equal(actual, (h ^ first).ravel())


@pytest.mark.slow
def test_long_random_kernels_agree_with_unoptimised_code():
    done = run(sys.executable, "-m", "tests.random_kernels", 0, 4, "--generator=long", "--device=cpu", cwd=ROOT)
    assert "4 of 4" in done.stdout


def test_unrolling_past_the_limit_is_refused(queue):
    source = """kernel void k(global uint *a) {
        uint h = a[0];
        #pragma unroll
        for (int i = 0; i < 3000; i++) {
            #pragma unroll
            for (int j = 0; j < 3000; j++) h = (h ^ j) + (h >> 3) + i;
        }
        a[0] = h;
    }"""
    with pytest.raises(cl.Error, match="into 9000000 copies, the kernel has more than 2000000 operations"):
        build(queue, source)


def with_barrier(attribute):
    return f"""kernel __attribute__(({attribute})) void k(global uint *a) {{
        local uint t[4];
        t[get_local_id(0) & 3] = a[get_global_id(0)];
        barrier(CLK_LOCAL_MEM_FENCE);
        a[get_global_id(0)] = t[1];
    }}"""


@pytest.mark.parametrize("sizes", [(65536, 65536, 1), (4097, 1, 1), (17, 16, 16), (2**31 - 1, 2**31 - 1, 2**31 - 1)])
def test_a_required_group_past_the_limit_is_refused(queue, sizes):
    items = sizes[0] * sizes[1] * sizes[2]
    with pytest.raises(cl.Error, match=f"asks for {items} work-items, and a work-group may have 1 to 4096"):
        build(queue, with_barrier(f"reqd_work_group_size{sizes}"))


@pytest.mark.parametrize("attribute", ["max_work_group_size(65536, 65536, 1)", "xcl_max_work_group_size(3000000000u)"])
def test_a_huge_bound_on_the_group_is_no_bound(queue, attribute):
    program, values = build(queue, with_barrier(attribute)), np.arange(8, dtype=np.uint32)
    launch(queue, program, 8, values, group=4)
    assert values.tolist() == [1] * 4 + [5] * 4
    assert program.k.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, queue.device) <= 4096
