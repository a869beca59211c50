"""Programs come within their budget, by smaller caches and shared operators, and stay right."""

import json
import math
import re

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import acceptance, gatecl, python
from tests.helpers.kernels import build, launch, log_of
from tests.helpers.paths import ACCEPTANCE

HUGE_ARRAY = """kernel void k(global int *p) {
    local int t[8000];
    t[p[0]] = p[1];
    p[2] = t[p[3]];
}"""


@pytest.fixture
def report_of(tmp_path):
    def built(source, options=""):
        (tmp_path / "k.cl").write_text(source)
        gatecl("build", "k.cl", "--board", "sim", "-o", "k.gclbin", f"--options=-Werror {options}", cwd=tmp_path)
        return json.loads(gatecl("inspect", tmp_path / "k.gclbin", "--json").stdout)["report"]

    return built


def shared(kernel):
    return {it["operator"]: (it["operations"], it["operators"]) for it in kernel["shared_operators"]}


@pytest.mark.slow
def test_each_workload_is_right_and_fits_in_a_tenth_of_the_board():
    rows = json.loads(acceptance("measure.py", "--json", "--options=-gatecl-budget=10 -Werror").stdout)
    assert len(rows) == 12 and all("cycles" in row for row in rows.values())


def test_the_report_gives_each_resource_and_what_takes_it(report_of):
    report = report_of((ACCEPTANCE / "kernels/gemm.cl").read_text(), "-gatecl-budget=50")
    (kernel,) = report["kernels"]
    assert report["allowed_resources"] == {name: all // 2 for name, all in report["available_resources"].items()}
    for name in ("luts", "flip_flops", "block_rams"):
        of_memories = sum(memory["estimated_resources"][name] for memory in kernel["memories"])
        assert 0 < of_memories <= kernel["estimated_resources"][name] <= report["estimated_resources"][name]
    assert 200 < report["estimated_fmax_mhz"] < 400


def test_caches_shrink_to_the_range_of_their_indices(report_of):
    tables = "".join(f", global const int *t{it}" for it in range(8))
    total = " + ".join(f"t{it}[(x >> {it}) & 15]" for it in range(8))
    body = f"int i = get_global_id(0), x = p[i]; p[i] = {total}"
    report = report_of("".join(f"kernel void k{it}(global int *p{tables}) {{ {body} + {it}; }}" for it in range(6)))
    assert len(report["kernels"]) == 6 and report["resources"]["block_rams"] == 0


def test_caches_shrink_to_fit(report_of):
    source = (ACCEPTANCE / "kernels/gemm.cl").read_text()
    assert report_of(source, "-gatecl-budget=10")["resources"]["block_rams"] <= 14
    assert report_of(source)["resources"]["block_rams"] > 14


def test_exclusive_branches_have_one_operator(report_of):
    source = "kernel void k(global float *p, global float *q) {{ int i = get_global_id(0); p[i] = {}; }}"
    values = ("sin(q[i])", "i & 1 ? sin(q[i]) : sin(-p[i])")
    one, either = (report_of(source.format(it), "-gatecl-lanes=4") for it in values)
    assert either["resources"]["dsps"] == one["resources"]["dsps"]
    assert either["kernels"][0]["outside_loops"]["initiation_interval"] == 1


def test_an_operator_that_would_be_idle_is_shared(report_of):
    (kernel,) = report_of("""kernel void k(global float *restrict out, global const float4 *in, int n) {
        float sum = 0;
        for (int i = 0; i < n; i++) sum += exp(in[i].x) * exp(in[i].y) * exp(in[i].z) * exp(in[i].w);
        *out = sum; }""")["kernels"]
    assert kernel["loops"][0]["initiation_interval"] == 4 and shared(kernel)["f32.exp"] == (4, 1)
    assert kernel["folded_for"] is None


def test_a_kernel_that_is_too_large_is_folded_and_gives_the_same_bits(accelerator_queue):
    source = """kernel void k(global float *p) {
        float x = p[get_global_id(0)], sum = 0;
        #pragma unroll
        for (int i = 1; i <= 8; i++) sum = sum * x + sin(x * i) / i;
        p[get_global_id(0)] = sum; }"""
    results, logs = [], []
    for options in ("", "-gatecl-budget=12 -Werror"):
        program = build(accelerator_queue, source, options)
        results.append(np.linspace(-3, 3, 300, dtype=np.float32))
        launch(accelerator_queue, program, 300, results[-1])
        logs.append(log_of(accelerator_queue, program))
    assert ["folded for lack of LUTs" in log for log in logs] == [False, True]
    assert "8 f32.sin on" in logs[1] and "limited by the operations that share operators" in logs[1]
    np.testing.assert_array_equal(*results)


@pytest.mark.slow
def test_the_verilog_of_a_folded_kernel_gives_the_same_bits_and_cycles():
    """Only there does a register hold a value for a whole initiation interval."""
    script = """
        queue, values = open_queue("accelerator"), np.linspace(-2, 2, 50, dtype=np.float32)
        program = cl.Program(queue.context, '''kernel void k(global float *p) {
            float x = p[get_global_id(0)];
            p[get_global_id(0)] = exp(exp(exp(-x * x) - x) * x) - x; }''').build("-gatecl-budget=4")
        assert "3 f32.exp on 1" in program.get_build_info(queue.device, cl.program_build_info.LOG)
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
        event = program.k(queue, (50,), None, buffer)
        cl.enqueue_copy(queue, values, buffer)
        print(event.profile.end - event.profile.start, values.tobytes().hex())"""
    ours, verilator_s = (python(script, GATECL_ENGINE=it).stdout for it in ("interpreter", "verilator"))
    assert ours == verilator_s


def test_accesses_share_a_cache_where_nothing_else_fits(accelerator_queue):
    program = build(accelerator_queue, """kernel void k(global int *p, global const int *q) {
        int i = get_global_id(0);
        #pragma unroll
        for (int j = 0; j < 12; j++) p[i + j * 64] = q[(i * 7 + j * 83) % 768u]; }""", "-gatecl-budget=12 -Werror")
    out, given = np.zeros(768, np.int32), np.arange(768, dtype=np.int32)
    launch(accelerator_queue, program, 64, out, given)
    assert "folded for lack of LUTs" in log_of(accelerator_queue, program)
    np.testing.assert_array_equal(out, (given % 64 * 7 + given // 64 * 83) % 768)


def test_six_calls_of_each_large_double_function_fit(accelerator_queue):
    program = build(accelerator_queue, """kernel void k(global double *p) {
        double x = p[get_global_id(0)], sum = 0;
        #pragma unroll
        for (int i = 1; i <= 6; i++) sum += sin(x * i) + tan(x / i) + pow(x + i, x) + erf(x - i);
        p[get_global_id(0)] = sum; }""", "-Werror")
    x, steps = np.linspace(0.1, 1.4, 40), np.arange(1, 7)[:, None]
    expected = (np.sin(x * steps) + np.tan(x / steps) + (x + steps) ** x + np.vectorize(math.erf)(x - steps)).sum(0)
    launch(accelerator_queue, program, 40, x)
    np.testing.assert_allclose(x, expected, rtol=1e-13)


def test_a_design_that_cannot_fit_is_a_warning_and_under_werror_an_error(accelerator_queue):
    says = r"does not fit: it needs about \d+ .*, of which -gatecl-budget=1 allows"
    program = build(accelerator_queue, HUGE_ARRAY, "-gatecl-budget=1")
    assert re.search(f"warning: .*{says}", log_of(accelerator_queue, program))
    with pytest.raises(cl.RuntimeError, match=f"error: .*{says}"):
        build(accelerator_queue, HUGE_ARRAY, "-gatecl-budget=1 -Werror")


def test_a_design_that_cannot_fit_fails_in_gatecl_test(tmp_path):
    (tmp_path / "k.cl").write_text(HUGE_ARRAY)
    for budget, fits in [(1, False), (50, True)]:
        (tmp_path / "t.toml").write_text(f"""format = 1\nprogram = "k.cl"\nkernel = "k"
            options = "-gatecl-budget={budget}"
            [[case]]\nrange = 1\nargs.p = [5, 9, 0, 5]\nexpect.p = [5, 9, 9, 5]""")
        done = gatecl("test", "t.toml", ok=fits, cwd=tmp_path)
        assert ("does not fit" in done.stdout + done.stderr) != fits


@pytest.mark.parametrize("budget", ["0", "101", "half", ""])
def test_a_budget_is_a_percentage(accelerator_queue, budget):
    with pytest.raises(cl.RuntimeError, match="INVALID_BUILD_OPTIONS(?s:.*)-gatecl-budget"):
        build(accelerator_queue, HUGE_ARRAY, f"-gatecl-budget={budget}")
