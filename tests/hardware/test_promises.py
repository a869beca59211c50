"""`ivdep` speaks of the source's own arrays and iterations, and a bank of the index as the source computes it."""

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.kernels import build, launch, log_of

COUNT = 200
HEAD = "kernel void k(global uint *restrict out, global uint *restrict in, int n) {\n"
# A value that arrives many cycles after its operand.
LATE = "#define LATE(x) (uint)(sqrt((float)((x) & 1023) + 2.0f) * 100.0f)\n"


def outcome(queue, source, options=""):
    program = build(queue, LATE + source, f"-gatecl-remarks {options}")
    out, given = np.random.default_rng(1).integers(0, 1000, (2, 8 * COUNT), dtype=np.uint32)
    launch(queue, program, 1, out, given, np.int32(COUNT))
    return np.concatenate([out, given]), log_of(queue, program)


def log_once_right(cpu_queue, accelerator_queue, source):
    """The reference has no promises at all."""
    expected = outcome(cpu_queue, source.replace("#pragma ivdep", "//"), "-cl-opt-disable")[0]
    np.testing.assert_array_equal(outcome(cpu_queue, source)[0], expected)
    np.testing.assert_array_equal(outcome(accelerator_queue, source, "-cl-opt-disable")[0], expected)
    values, log = outcome(accelerator_queue, source)
    np.testing.assert_array_equal(values, expected)
    return log


SCRATCH = "t[i & 1] = in[i]; t[~i & 1] = in[i] * in[i]; out[i] = t[LATE(in[i]) & 1];"
COUNTING = "counts[in[i] & 1] = counts[in[i + 2] & 1] + 1;"

# True promises, each beside a dependence that it does not cover.
BESIDE_A_DEPENDENCE = {
    "scratch": HEAD + f"#pragma ivdep\nfor (int i = 0; i < n; i++) {{ uint t[256]; {SCRATCH} }} }}",
    "scratch_of_a_helper": f"void f(global uint *out, global uint *in, int i) {{ uint t[256]; {SCRATCH} }}\n"
        + HEAD + "#pragma ivdep\nfor (int i = 0; i < n; i++) f(out, in, i); }",
    "scratch_through_a_pointer": HEAD + f"""uint other[256];
        #pragma ivdep
        for (int i = 0; i < n; i++) {{ uint own[256], *t = n > 0 ? own : other; {SCRATCH} }} }}""",
    "name_of_the_caller": f"""void f(global uint *out, global uint *counts, global uint *in, int n) {{
        #pragma ivdep array(out)
        for (int i = 0; i < n; i++) {{ out[i] = i; {COUNTING} }} }}\n""" + HEAD + "f(in + 4 * n, out, in, n); }",
    "halves_of_one_buffer": f"""void f(global uint *a, global uint *counts, global uint *in, int n) {{
        #pragma ivdep array(a)
        for (int i = 0; i < n; i++) {{ a[i] = i; {COUNTING} }} }}\n""" + HEAD + "f(out + 8, out, in, n); }",
    "shadowed_name": HEAD + f"""global uint *counts = out; {{ global uint *out = in + 4 * n;
        #pragma ivdep array(out)
        for (int i = 0; i < n; i++) {{ out[i] = i; {COUNTING} }} }} }}""",
    **{f"other_member_{space}": HEAD + f"""{space} struct {{ uint a[256], b[256]; }} s; s.b[0] = s.b[1] = 0;
        #pragma ivdep array(s.a)
        for (int i = 0; i < n; i++) {{ s.a[i] = i; s.b[in[i] & 1] = LATE(s.b[in[i + 2] & 1]) + 1; }}
        out[0] = s.b[0] + s.b[1] + s.a[n / 2]; }}""" for space in ("private", "local")},
    **{f"safelen_{safelen}_unrolled_{times}": HEAD + f"""#pragma ivdep safelen({safelen})
        #pragma unroll {times}
        for (int i = 0; i < n; i++) out[i + {safelen}] = out[i] + 1; }}"""
       for safelen, times in [(8, 2), (7, 3), (3, 4)]},
    "safelen_of_one_array": HEAD + """#pragma ivdep array(out) safelen(4)
        #pragma ivdep array(in)
        for (int i = 0; i < n; i++) { out[i + 4] = out[i] + 1; in[i + n] = in[i]; } }""",
    "rotated": HEAD + """uint t[256]; int i = 0;
        #pragma ivdep
        for (;;) {
            t[i] = in[i] + 1;
            if (i == n) break;
            out[i] = t[i + (in[i] >> 20)];
            i++; } }""",
    "unrolled_into_another_loop": HEAD + """for (int i = 0; i < n; i++) {
        #pragma unroll
        #pragma ivdep
        for (int j = 0; j < 2; j++) out[(in[i] & 1) * 2 + j] = LATE(out[(in[i + 2] & 1) * 2 + j]); } }""",
    "inner_loop": HEAD + """#pragma ivdep
        for (int i = 0; i < n / 8; i++) for (int j = 1; j < n / 25; j++) out[8 * i + j] += out[8 * i + j / 2]; }""",
}


@pytest.mark.parametrize("source", BESIDE_A_DEPENDENCE.values(), ids=BESIDE_A_DEPENDENCE)
def test_a_promise_leaves_other_dependences_alone(cpu_queue, accelerator_queue, source):
    log_once_right(cpu_queue, accelerator_queue, source)


@pytest.mark.parametrize(("declarations", "pragmas", "array"), [
    ("int unused; uint a[512]", "#pragma ivdep", "a"),
    ("uint a[512]", "#ifndef A\n#pragma unroll 2\n#endif\n#pragma ivdep", "a"),
    ("uint a[512]", "#pragma unroll 2\n#pragma ivdep array(a)", "a"),
    ("uint a[512]", "#pragma ivdep array(a)\n__attribute__((opencl_unroll_hint(2)))", "a"),
    ("uint a[512], *p = &a[10]", "#pragma ivdep array(p)", "a"),
    ("uint a[512], b[512], *p = n > 9 ? a : b", "#pragma ivdep array(p)", "a"),
    ("global uint *p = in + 3", "#pragma ivdep array(p)", "p"),
    ("struct { uint b[4], a[512]; } s", "#pragma ivdep array(s.a)", "s.a"),
    ("local struct { uint a[512], b[4]; } s", "#pragma ivdep array(s.a)", "s.a"),
    ("struct { int b; global uint *p; } s = {1, in}", "#pragma ivdep array(s.p)", "s.p"),
    ("struct { struct { uint b, a[512]; } x[2]; } t, *s = &t", "#pragma ivdep array(s->x[1].a)", "s->x[1].a"),
])
def test_a_promise_covers_what_it_names(cpu_queue, accelerator_queue, declarations, pragmas, array):
    log = log_once_right(cpu_queue, accelerator_queue, HEAD + f"""int i, far = n + in[0] / 1000; {declarations};
        for (i = 0; i < n; i++) {array}[i] = i;
        if (n > 0)
        {pragmas}
        for (i = 0; i < n; i++) out[i] = {array}[i + far] = LATE({array}[i]);
        else out[0] = 0; }}""")
    assert "remark: k: ivdep" in log and "warning" not in log and "loop-carried" not in log, log


def test_a_name_that_is_not_declared_is_an_error(queue):
    with pytest.raises(cl.RuntimeError, match="undeclared identifier 'uot'"):
        build(queue, HEAD + "#pragma ivdep array(uot)\nfor (int i = 0; i < n; i++) out[i] = 0; }")


@pytest.mark.parametrize(("partition", "index", "is_fixed"), [
    ("cyclic, 3", "(i % 12 * 0xAAAAAAABu) * 3u", False),
    ("cyclic, 3", "(i % 4 + 0x55555556u) * 3u - 1u", False),
    ("cyclic, 6", "(uint)((i % 6 * 0xAAAAAAABu + in[i] / 1000) * 6u) + 1u", False),
    ("cyclic, 5", "((i % 12 + in[i] / 1000ul) * 0xCCCCCCCCCCCCCCCDul + in[i] / 1001) * 5", False),
    ("block, 3", "(i % 3 * 0xAAAAAAABu + in[i] / 1000) * 12u", False),
    ("cyclic, 3", "(int)in[i] % 4 * 3 + 1", True),
    ("cyclic, 4", "(i % 3 + 0x40000000u + in[i] / 1000) * 4u + 3u", True),
])
def test_a_bank_follows_the_index(cpu_queue, accelerator_queue, partition, index, is_fixed):
    log = log_once_right(cpu_queue, accelerator_queue, HEAD + f"""
        uint t[12] __attribute__((xcl_array_partition({partition}, 1)));
        for (int i = 0; i < n; i++) t[i % 12] = in[i];
        for (int i = 0; i < n; i++) out[i] = t[{index}]; }}""")
    assert "remark: k: fixed_bank" in log or not is_fixed, log


def test_an_index_that_wraps_around_meets_itself_again(cpu_queue, accelerator_queue):
    log_once_right(cpu_queue, accelerator_queue, HEAD + """uint j = in[0] / 1000;
        for (int i = 0; i < n; i++, j += 0xAAAAAAABu) if (j < n) out[j + 1] = out[j] + 1; }""")
