"""OpenCL C's statements, types and address spaces, on both devices."""

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.commands import python
from tests.helpers.kernels import build, launch, log_of

ITEMS = 32
VALUES = np.random.default_rng(2).integers(0, 1000, ITEMS).astype(np.int32)


def collatz(x):
    steps = 0
    while x > 1:
        x, steps = 3 * x + 1 if x % 2 else x // 2, steps + 1
    return steps


def tangle(x):
    total, at_odd = 0, x % 2
    while True:
        total += 1 if at_odd else 100
        x -= 37
        if x < 0:
            return total
        at_odd = not at_odd


# What comes before the kernel, statements that set `r` from `x` and the id `i`, and the same in Python.
CASES = {
    "switch": ("", "switch (x % 7) { case 0: r = 5; case 1: r += 2; break; case 4: return; case 6: r = x; break;"
                   "default: r = -x; }", lambda x, i: {0: 7, 1: 2, 4: x, 6: x}.get(x % 7, -x)),
    "goto_into_a_loop": ("", "if (x & 1) goto odd; even: r += 100; if ((x -= 37) < 0) goto end;"
                             "odd: r += 1; if ((x -= 37) >= 0) goto even; end:;", lambda x, i: tangle(x)),
    "break_and_continue": ("", "for (;; r++) { if (x <= 1) break; if (x & 1) { x = 3 * x + 1; continue; } x /= 2; }",
                           lambda x, i: collatz(x)),
    "calls": (("void add(int *to, int n) { *to += n; } inline int twice(int n) { return 2 * n; }"
               "__attribute__((noinline)) int both(int n) { add(&n, twice(n)); return n; }"
               "kernel void other(global int *p) { *p += 1; }"),
              "other(v + i); r = both(v[i]);", lambda x, i: 3 * (x + 1)),
    "indexed_private_array": ("", "int a[40] = {0}; for (int k = 0; k < x % 50; k++) a[k * 7 % 40] += k; r = a[i];",
                              lambda x, i: sum(k for k in range(x % 50) if k * 7 % 40 == i)),
    "initialised_private_array": ("", "short a[] = {3, 1, 4, 1, 5, 9, 2, 6}; a[i % 8] = -1; r = a[x % 8];",
                                  lambda x, i: -1 if i % 8 == x % 8 else [3, 1, 4, 1, 5, 9, 2, 6][x % 8]),
    "constant_data": ("constant struct { char c; long l; float3 f; } table[] = "
                      "{{1, 1L << 40, 2}, {-3, 5, (float3)(6, 7, 8)}};",
                      "r = table[x & 1].c + (table[x & 1].l >> 38) + table[i & 1].f.z;",
                      lambda x, i: [5, -3][x & 1] + [2, 8][i & 1]),
    "structs": (("typedef struct { char tag; int items[20]; } Bag; Bag fill(int n) { Bag b = {n};"
                 "for (int k = 0; k < 20; k++) b.items[k] = n * k; return b; }"
                 "int take(Bag b, int k) { b.items[0] = 9; return b.items[k]; }"),
                "Bag b = fill(x); r = take(b, i % 20) + b.items[0];", lambda x, i: x * (i % 20) if i % 20 else 9),
    "unions": ("", "union { float f; uchar b[4]; short s[2]; } u = {x}; u.b[i & 3] ^= 1; r = u.s[1];",
               lambda x, i: (int(np.float32(x).view(np.int32)) ^ 1 << 8 * (i & 3)) >> 16),
    "swizzles": ("", "int8 a = (int8)(x, (int3)(1, 2, 3), (int4)i); a.odd = a.lo.wzyx; a.s70 += 1;"
                     "r = a.s0 * a.s1 + a.s7 * a.s3;",
                 lambda x, i: 5 * (x + 1)),
    "indexed_vector": ("", "int4 a = (int4)(1, 2, 3, 4); a[x & 3] = x; r = a[i & 3];",
                       lambda x, i: x if x & 3 == i & 3 else (i & 3) + 1),
    "vector_conditions": ("", "short4 a = (short4)(x, i, 500, 0); a = a > (short)100 ? a : (a == (short)0);"
                              "r = a.x + a.y + a.z + a.w;",
                          lambda x, i: (x if x > 100 else -(x == 0)) - (i == 0) + 499),
    "reinterpreting": ("", "r = as_int(as_uchar4(x).yxzw) + as_int2(as_long((short4)(0, 0, i, 0))).y;",
                       lambda x, i: (x >> 8 | (x & 255) << 8) + i),
    "longs": ("", "long n = (long)x * 0x123456789 - 77; r = n / (i + 3) % 100003 + (n >> 40) + mul_hi(n, 1L << 30);",
              lambda x, i: (n := x * 0x123456789 - 77) // (i + 3) % 100003 + (n >> 40) + (n >> 34)),
    "doubles": ("", "r = ((x + 1e12) * 0.5 - 5e11) * 2 + sqrt((double)(i * i));", lambda x, i: x + i),
    "shifts_wrap": ("", "r = (1 << x) ^ (0x40000000 >> x);",
                    lambda x, i: int(np.uint32(1 << x % 32 ^ 0x40000000 >> x % 32).view(np.int32))),
    "division_by_zero_goes_on": ("", "r = i ? 1 : 1 + (x / v[i + 1] & 0) + 0 * (x % i);", lambda x, i: 1),
    "chosen_pointer": ("", "int a = 1, b = 2, *p = x & 1 ? &a : &b; *p += x; r = a * 2 + b;",
                       lambda x, i: 4 + x * (1 + x % 2)),
    "pointer_arithmetic": ("", "global int *end = v + x % 9; for (global int *p = v; p != end; p++) r += end - p;",
                           lambda x, i: sum(range(x % 9 + 1))),
    "local_memory": ("", "local int t[2][8]; int l = get_local_id(0); t[0][l] = i; barrier(CLK_LOCAL_MEM_FENCE);"
                         "t[1][l] = t[0][7 - l]; barrier(CLK_LOCAL_MEM_FENCE); r = t[1][(l + 1) % 8];",
                     lambda x, i: i // 8 * 8 + 7 - (i + 1) % 8),
    "restrict_across_a_barrier": ("int swap(local int *restrict t, int l, int n) { t[l] = n;"
                                  "barrier(CLK_LOCAL_MEM_FENCE); t[l ^ 1] += 1;"
                                  "barrier(CLK_LOCAL_MEM_FENCE); return t[l]; }",
                                  "local int t[8]; r = swap(t, get_local_id(0), x);", lambda x, i: x + 1),
    "any_dimension": ("", "r = get_global_size(x % 5) + 100 * get_local_id(x % 5) + 1000 * get_work_dim();",
                      lambda x, i: 1000 + (ITEMS + 100 * (i % 8) if x % 5 == 0 else 1)),
    "unrolling": ("", '_Pragma("unroll 3") for (int k = 0; k < x % 11; k++) r = r * 2 + k;'
                      "__attribute__((opencl_unroll_hint)) for (int k = 0; k < 4; k++) r ^= k << i % 8;",
                  lambda x, i: sum(k << (x % 11 - 1 - k) for k in range(x % 11))),
}


@pytest.mark.parametrize("case", CASES)
def test_statements(queue, case):
    before, body, reference = CASES[case]
    source = f"{before} kernel void k(global int *v) {{ int i = get_global_id(0), x = v[i], r = 0; {body} v[i] = r; }}"
    for options in ["", "-cl-opt-disable"][:1 + (queue.device.type == cl.device_type.CPU)]:
        values = VALUES.copy()
        launch(queue, build(queue, source, options), ITEMS, values, group=8)
        assert values.tolist() == [reference(int(x), i) for i, x in enumerate(VALUES)], options


def test_arguments_by_value(queue):
    program = build(queue, """typedef struct { char c; long l; float f[3]; } Mixed;
        kernel void k(global float *out, char c, Mixed kept, Mixed changed, float3 v, ushort2 s, double d) {
            int i = get_global_id(0);
            changed.f[i] += 100;
            out[i] = c + kept.c + (kept.l >> 32) + kept.f[i] + changed.f[0] + v.z + s.y + d; }""")
    mixed = np.array([(2, 3 << 32, (4, 5, 6))], np.dtype([("c", "i1"), ("l", "i8"), ("f", "3f4")], align=True))[0]
    out = np.zeros(3, np.float32)
    launch(queue, program, 3, out, np.int8(-1), mixed, mixed, np.float32([0, 0, 7, 0]).tobytes(),
           np.uint16([0, 40000]).tobytes(), np.float64(0.5))
    assert (out - 40015.5).tolist() == [104, 5, 6]


def test_work_item_functions(queue):
    program = build(queue, """kernel void k(global int *out) {
        int8 facts = (int8)(get_global_id(0), get_global_id(1), get_global_id(2), get_local_linear_id(),
                            get_group_id(1), get_num_groups(0), get_global_offset(2), get_enqueued_local_size(1));
        vstore8(facts, get_global_linear_id(), out); }""", "-cl-std=CL3.0")
    out = np.zeros((2, 6, 4, 8), np.int32)
    launch(queue, program, (4, 6, 2), out, group=(2, 3, 1), offset=(10, 20, 30))
    for (z, y, x) in np.ndindex(2, 6, 4):
        assert out[z, y, x].tolist() == [10 + x, 20 + y, 30 + z, y % 3 * 2 + x % 2, y // 3, 2, 30, 3]


def test_constant_data_may_hold_addresses(cpu_queue):
    out = np.zeros(2, np.int32)
    launch(cpu_queue, build(cpu_queue, """constant char *constant words[] = {"ab", "cd"};
        kernel void k(global int *out) { out[get_global_id(0)] = words[get_global_id(0)][1]; }"""), 2, out)
    assert out.tolist() == [ord("b"), ord("d")]


def test_generic_pointers_find_their_space(queue):
    out = np.int32([5])
    launch(queue, build(queue, """void bump(int *p) { *p += 1; }
        kernel void k(global int *out) { local int l; int p[2] = {1, 2}; l = 10;
            bump(out); bump(&l); bump(p + (*out & 1)); *out += l + p[0]; }""", "-cl-std=CL2.0"), 1, out)
    assert out[0] == 19


def test_printf(device):
    printed = python(r"""
        queue = open_queue(sys.argv[1])
        cl.Program(queue.context, r'''kernel void k(int n) {
            if (printf("%d %5.2f %s %v3hhx %v2hlf %ld%%\n", -n, n / 4.0f, n > 2 ? "big" : "small",
                       (uchar3)(n, 16, 255), (float2)(n, 0.5f), -1L << 40) == 0)
                printf("done\n"); }''').build().k(queue, (1,), None, np.int32(3)).wait()""", device).stdout
    assert printed == "-3  0.75 big 3,10,ff 3.000000,0.500000 -1099511627776%\ndone\n"


@pytest.mark.parametrize(("source", "message"), [
    ("int f(int n) {\n return n ? f(n - 1) : 0; }\nkernel void k(global int *p) { *p = f(*p); }",
     "program.cl:2: error: `f` is recursive"),
    ("int f(int);\nkernel void k(global int *p) {\n *p = f(1); }",
     "program.cl:3: error: the function `f` is not defined"),
    ("\ufeff\r\nkernel void k() {\r\n oops; }", "program.cl:3:2: error: use of undeclared identifier 'oops'"),
    ("void f0(global int *p) { ++*p; }"
     + "".join(f"void f{n + 1}(global int *p) {{ f{n}(p); f{n}(p); }}" for n in range(70))
     + "kernel void k(global int *p) { f70(p); }", "more than 2000000 operations"),
    ("kernel void k(global int *p) { int a[1 << 28]; a[p[0]] = 1; *p = a[p[1]]; }",
     "the variable `a` takes 1073741824 bytes"),
    ("__attribute__((num_simd_work_items(1000))) kernel void k() {}", "1000 lanes"),
], ids=["recursion", "undefined", "marked_and_crlf", "exponential_inlining", "huge_array", "too_many_lanes"])
def test_errors_name_their_cause(queue, source, message):
    with pytest.raises(cl.Error, match=message) as raised:
        build(queue, source)
    assert raised.value.code == cl.status_code.BUILD_PROGRAM_FAILURE


@pytest.mark.parametrize("options", ["-load x.so", "-gatecl-lanes=0", "-gatecl-lanes=many", "-cl-std=CL9", '-DA="b'])
def test_bad_options_are_refused(cpu_queue, options):
    with pytest.raises(cl.Error) as raised:
        build(cpu_queue, "kernel void k() {}", options)
    assert raised.value.code == cl.status_code.INVALID_BUILD_OPTIONS


def test_options_define_and_include(cpu_queue, tmp_path):
    (tmp_path / "é b").mkdir()
    (tmp_path / "é b/three.h").write_text("#define THREE 3\n")
    out = np.zeros(1, np.int32)
    source = '#include "three.h"\nkernel void k(global int *out) { *out = THREE * (SUM) + __OPENCL_C_VERSION__; }'
    launch(cpu_queue, build(cpu_queue, source, f'-I "{tmp_path}/é b" -D SUM="1 + 1" -cl-fast-relaxed-math'), 1, out)
    assert out[0] == 126


def test_what_older_compilers_only_warned_of_builds(cpu_queue):
    source = """kernel void k(global int *p) {
        const count = 2; global int2 *pair = p; size_t address = p;
        *pair = (int2)(count, address != 0); }"""
    with pytest.warns(cl.CompilerWarning):
        program = build(cpu_queue, source)
    launch(cpu_queue, program, 1, out := np.zeros(2, np.int32))
    assert out.tolist() == [2, 1] and log_of(cpu_queue, program).count("warning: ") == 3
    with pytest.raises(cl.Error, match="3 errors"):
        build(cpu_queue, source, "-Werror")


def test_tuning_that_has_no_effect_is_warned_of(queue):
    log = log_of(queue, build(queue, """__attribute__((stall_enable)) kernel void k(global int *p, int n) {
        #pragma speculated_iterations 2
        #pragma unroll
        for (int i = 0; i < n; i++) p[i] = i; }"""))
    assert "unknown attribute 'stall_enable' ignored" in log and "unknown pragma ignored" in log
    assert "program.cl:4: warning: this loop is not unrolled" in log
