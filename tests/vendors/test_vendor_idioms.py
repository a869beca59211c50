"""The idioms of FPGA programs give the right results, and the hardware that their authors meant."""

import re
from random import Random

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.kernels import build, log_of

COUNT = 3000
HEAD = "kernel void k(global int *restrict out, global const int *restrict in, int n) {\n"


def outcome(queue, source, options="", count=COUNT):
    """The kernel's output, its build log, and its cycles for each of `count` steps."""
    program = build(queue, source, options)
    values = np.random.default_rng(1).integers(0, 1000, 4 * COUNT, dtype=np.int32)
    out, given = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(2))
    event = cl.Kernel(program, "k")(queue, (1,), None, out, given, np.int32(count))
    cl.enqueue_copy(queue, values, out)
    cycles = (event.profile.end - event.profile.start) * queue.device.max_clock_frequency / 1000
    return values, log_of(queue, program), cycles / count


def checked(cpu_queue, accelerator_queue, source, count=COUNT):
    """The accelerator's report and pace, once both devices agree with code that is not optimised."""
    expected = outcome(cpu_queue, source, "-cl-opt-disable", count)[0]
    np.testing.assert_array_equal(outcome(cpu_queue, source, count=count)[0], expected)
    values, report, pace = outcome(accelerator_queue, source, count=count)
    np.testing.assert_array_equal(values, expected)
    return report, pace


SHIFTS = {
    "down": """int s[4099];
        #pragma unroll
        for (int j = 0; j < 4099; j++) s[j] = 7;
        for (int i = 0; i < n; i++) {
            #pragma unroll
            for (int j = 0; j < 4098; j++) s[j] = s[j + 1];
            s[4098] = in[i]; out[i] = s[0] + s[2048] * 2 + s[2049] + s[4097]; }""",
    "up_with_no_pragma": """float s[1000] = {0};
        for (int i = 0; i < n; i++) {
            for (int j = 999; j > 0; j--) s[j] = s[j - 1]; s[0] = in[i]; out[i] = s[999] - s[3]; }""",
    "by_four": """short s[1028] = {0};
        for (int i = 0; i < n; i++) { int sum = 0;
            __attribute__((opencl_unroll_hint)) shift: for (int j = 0; j < 1024; j++) s[j] = s[j + 4];
            #pragma unroll
            for (int j = 0; j < 4; j++) { s[1024 + j] = in[i] + j; sum += (s[j] + s[511 + j]) << j; }
            out[i] = sum; }""",
    "rows_of_an_array": """int s[3][700] = {{0}};
        for (int i = 0; i < n; i++) {
            #pragma unroll
            for (int r = 0; r < 3; r++) {
                #pragma unroll
                for (int j = 0; j < 699; j++) s[r][j] = s[r][j + 1];
                s[r][699] = in[i] * (r + 1); }
            out[i] = s[0][0] + s[1][300] + s[2][1]; }""",
    "structs": """struct { int a; char b; long c; } s[300] = {{0}};
        for (int i = 0; i < n; i++) {
            #pragma unroll
            for (int j = 0; j < 299; j++) s[j] = s[j + 1];
            s[299].a = in[i]; s[299].b = i; s[299].c = (long)i << 31;
            out[i] = s[0].a + s[100].b + (s[50].c >> 30); }""",
    "only_sometimes": """int s[600] = {0};
        for (int i = 0; i < n; i++) {
            if (in[i] % 3) {
                #pragma unroll
                for (int j = 0; j < 600; j++) s[j] = j < 599 ? s[j + 1] : in[i]; }
            out[i] = s[0]; }""",
    "fed_by_itself": """float s[500];
        #pragma unroll
        for (int j = 0; j < 500; j++) s[j] = n;
        for (int i = 0; i < n; i++) { float next = s[0] * 0.5f + in[i];
            #pragma unroll
            for (int j = 0; j < 499; j++) s[j] = s[j + 1];
            out[i] = s[499] = next; }""",
    "across_rows": """int s[2003] = {0};
        for (int y = 0; y < n / 1000; y++) for (int x = 0; x < 1000; x++) {
            #pragma unroll
            for (int j = 2002; j > 0; j--) s[j] = s[j - 1];
            s[0] = in[y * 1000 + x]; out[y * 1000 + x] = s[1] + s[1000] + s[1002] + s[2001]; }""",
}


@pytest.mark.parametrize("name", SHIFTS)
def test_a_long_shift_register_becomes_ram_and_takes_an_item_a_cycle(cpu_queue, accelerator_queue, name):
    report, pace = checked(cpu_queue, accelerator_queue, HEAD + SHIFTS[name] + "}")
    assert "memory s: private" in report and pace < 1.1, report
    assert int(re.search(r"(\d+) of \d+ LUTs", report)[1]) < 6000


@pytest.mark.parametrize("rows", [1, 3])
def test_a_short_shift_register_hides_a_float_sum_s_latency(cpu_queue, accelerator_queue, rows):
    _, pace = checked(cpu_queue, accelerator_queue, HEAD + f"""for (int row = 0; row < {rows}; row++) {{
        float s[9], sum = 0;
        for (int j = 0; j < 9; j++) s[j] = row;
        for (int i = row; i < n; i += {rows}) {{
            s[8] = s[0] + in[i] / 3.0f;
            #pragma unroll
            for (int j = 0; j < 8; j++) s[j] = s[j + 1]; }}
        #pragma unroll
        for (int j = 0; j < 8; j++) sum = sum * 2 + s[j];
        out[row] = as_int(sum); }} }}""")
    assert pace < 1.15


@pytest.mark.parametrize("seed", range(24))
def test_random_shift_registers_agree_with_unoptimised_code(cpu_queue, accelerator_queue, seed):
    random = Random(seed)
    type = random.choice(["uchar", "uint", "ulong", "uint2"])
    length, step = random.randint(70, 140), random.randint(1, 3)
    tap = lambda: f"s[{random.choice([0, length - 1, random.randrange(length)])}]" + ".y" * (type == "uint2")  # noqa: E731
    def loop(first, end, body, down=False):
        head = f"j = {end} - 1; j >= {first}; j--" if down else f"j = {first}; j < {end}; j++"
        return f"for (int {head}) {body}"
    statements = [
        lambda: loop(0, length - step, f"s[j] = s[j + {step}];"),
        lambda: loop(step, length, f"s[j] = s[j - {step}];", down=True),
        lambda: loop(step, length, f"s[j] = s[j - {step}];"),
        lambda: loop(random.randrange(20), length - random.randrange(20), f"s[j] = {random.choice('ij5')};"),
        lambda: f"{{ {type} first = s[0]; {loop(0, length - 1, 's[j] = s[j + 1];')} s[{length - 1}] = first; }}",
    ]
    body = [f"if (in[i] % {random.choice([1, 1, 5])} == 0 || i % 7 < 3) {random.choice(statements[:2])()}",
            f"if (i % 190 == 180) {random.choice(statements)()}", f"{tap()} = in[i];", f"{tap()} += {tap()};",
            f"s[0] ^= ({type})(i); s[{length - 1}] += ({type})(i); out[i] = {tap()} + 3 * {tap()};"]
    random.shuffle(body)
    source = f"{type} s[{length}]; {loop(0, length, 's[j] = n;')} for (int i = 0; i < n; i++) {{ {' '.join(body)} }}"
    checked(cpu_queue, accelerator_queue, HEAD + source + "}", count=500)


def test_a_long_array_that_is_no_shift_register_is_still_unrolled(cpu_queue, accelerator_queue):
    report, _ = checked(cpu_queue, accelerator_queue, HEAD + """int a[70] = {0}, b[70];
        for (int i = 0; i < n; i++) {
            #pragma unroll
            for (int j = 0; j < 70; j++) b[j] = a[69 - j];
            #pragma unroll
            for (int j = 0; j < 69; j++) a[j] = b[j + 1];
            a[69] = in[i]; out[i] = b[0] + b[1] + a[3]; } }""")
    assert report.count("loop at") == 1 and "private" not in report


@pytest.mark.parametrize(("pragmas", "is_promised"), [
    ("", False),
    ("#pragma ivdep", True),
    ("#pragma ivdep array(a)", False),
    ("#pragma ivdep array(a)\n#pragma ii 1\n  # pragma ivdep array( b ) // both", True),
    ("#define FAR 64\n#pragma ivdep safelen(FAR)", True),
])
def test_ivdep_spares_comparisons_where_it_says(cpu_queue, accelerator_queue, pragmas, is_promised):
    report, pace = checked(cpu_queue, accelerator_queue, HEAD + f"""int a[4096], b[4096], far = in[0] / 1000 + 64;
        for (int i = 0; i < 64; i++) a[i] = b[i] = i;
        {pragmas}
        for (int i = 0; i < n; i++) {{ out[i] = a[i + far] = a[i] + 1; out[i] ^= b[i + far] = b[i] + in[i]; }} }}""")
    assert pace < 1.2 and ("waits where it meets" not in report) == is_promised, (pace, report)


def test_a_safelen_beside_loop_coalesce_says_nothing_of_the_outer_loop(cpu_queue, accelerator_queue):
    checked(cpu_queue, accelerator_queue, HEAD + """int a[1024] = {0}, far = in[0] / 1000 + 3;
        #pragma loop_coalesce
        #pragma ivdep safelen(3)
        for (int i = 0; i < n / 3; i++)
            for (int j = 0; j < far; j++) out[i * 3 + j] = a[j] = a[j] * in[i] + 1; }""")


def test_safelen_keeps_iterations_that_far_apart_in_order(cpu_queue, accelerator_queue):
    source = HEAD + """int a[4096] = {0}, far = in[0] / 1000 + 3;
        {}
        for (int i = 0; i < n; i++) out[i] = a[i + far] = a[i] * in[i] + 1; }"""
    assert checked(cpu_queue, accelerator_queue, source.replace("{}", "#pragma ivdep safelen(3)"))[1] < 2


@pytest.mark.parametrize(("declaration", "index", "memories"), [
    ("int a[4][256]", "[j][i % 256]", 0),
    ("local int __attribute__((numbanks(4), bankwidth(4))) a[256][4]", "[in[i] % 256][(j + in[i]) % 4]", 4),
    ("int a[1024] __attribute__((xcl_array_partition(cyclic, 4, 1)))", "[in[i] % 1020 + j]", 4),
    ("int a[4][256] __attribute__((xcl_array_partition(complete, 1)))", "[j][in[i] % 256]", 4),
    ("int a[1000] __attribute__((xcl_array_partition(block, 4, 1)))", "[j * 250 + in[i] % 250]", 4),
    ("int a[100][12] __attribute__((xcl_array_partition(cyclic, 6, 2)))", "[in[i] % 100][j * 3 - j / 2]", 6),
])
def test_banks_give_stores_ports_of_their_own(cpu_queue, accelerator_queue, declaration, index, memories):
    space = "local" if declaration.startswith("local") else ""
    report, pace = checked(cpu_queue, accelerator_queue, HEAD + f"""{declaration};
        for (int i = 0; i < sizeof a / 4; i++) (({space} int *)a)[i] = 0;
        #pragma ivdep
        for (int pass = 0; pass < 4 * n; pass++) {{ int i = pass / 4;
            #pragma unroll
            for (int j = 0; j < 4; j++) a{index} = (({space} int *)&a{index} - ({space} int *)a) * 3; }}
        for (int i = 0; i < sizeof a / 4; i++) out[i] = (({space} int *)a)[i]; }}""")
    assert (f"split into {memories} memories" in report) == bool(memories), report
    assert pace / 4 < 1.4, (pace / 4, report)


@pytest.mark.parametrize(("head", "loops"), [
    ("", 3),
    ("__attribute__((xcl_pipeline_loop(1))) __attribute__((xcl_loop_tripcount(1, 9))) rows:", 2),
    ("rows: __attribute__((xcl_loop_tripcount(1, 9), xcl_pipeline_loop))", 2),
    ("#ifndef OFF\n__attribute__((xcl_pipeline_loop(1)))\n#endif\n", 2),
    ("rows:\n#if 0\n__attribute__((xcl_pipeline_loop(2)))\n#else\n__attribute__((xcl_pipeline_loop))\n#endif\n", 2),
    ("#if 1\n__attribute__((xcl_pipeline_loop))\n#endif\nrows:", 2),
    ("switch (n) case 3000: rows: __attribute__((opencl_unroll_hint(1)))", 3),
])
def test_a_pipelined_loop_unrolls_the_short_loops_in_it(cpu_queue, accelerator_queue, head, loops):
    report, _ = checked(cpu_queue, accelerator_queue, HEAD + f"""
        {head} for (int i = 0; i < n; i++) {{ int sum = 0;
            for (int j = 0; j < 4; j++) sum += in[4 * i + j] * (j + sum);
            out[i] = sum; }}
        __attribute__((xcl_pipeline_loop)) for (int i = 0; i < n; i++) out[n + i] = i; }}""")
    assert report.count("loop at") == loops and "xcl_pipeline_loop' ignored" not in report, report


def test_declared_local_arrays_are_limited_only_by_the_board_s_room(cpu_queue, accelerator_queue):
    length = accelerator_queue.device.local_mem_size // 4 + 1000
    checked(cpu_queue, accelerator_queue, HEAD + f"""local int a[{length}];
        for (int i = 0; i < n; i++) a[{length} - 1 - i] = in[i];
        for (int i = 0; i < n; i++) out[i] = a[{length} - n + i]; }}""")


SMALL_ARRAYS = {
    "rotated": """int a[8];
        #pragma unroll
        for (int j = 0; j < 8; j++) a[(j + i) % 8] = in[i] * j;
        out[i] = a[0] - a[3] + a[in[i] % 8];""",
    "running_maxima": "int k = in[i] % 16; out[i] = kept[k] = max(kept[k], in[n + i]);",
    "swapped": "int k = in[i] % 16, t = kept[k]; kept[k] = kept[i % 16] + 1; kept[i % 16] = t ^ i; out[i] = t;",
    "in_other_types": """((uchar *)kept)[in[i] % 64] = i; ((long *)kept)[i % 8] ^= in[i];
        out[i] = ((short *)kept)[in[n + i] % 32] + vload3(i % 5, kept).z;""",
    "asked_for": "int k = in[i] % 200; out[i] = many[k]; if (k % 3) many[k] = many[199 - k] ^ i;",
}


@pytest.mark.parametrize("name", SMALL_ARRAYS)
def test_a_small_array_becomes_registers_where_ram_is_slow(cpu_queue, accelerator_queue, name):
    report, pace = checked(cpu_queue, accelerator_queue, HEAD + f"""int kept[16], __attribute__((register)) many[200];
        for (int i = 0; i < 200; i++) kept[i % 16] = many[i] = i;
        for (int i = 0; i < n; i++) {{ {SMALL_ARRAYS[name]} }} }}""")
    assert "bytes in registers" in report and pace < (1.2 if name == "rotated" else 3.2), (pace, report)


def test_an_array_in_registers_has_its_bounds_checked(accelerator_queue, capfd):
    with pytest.raises(cl.Error):
        outcome(accelerator_queue, HEAD + "int kept[15] = {0}; for (int i = 0; i < n; i++) {"
                + SMALL_ARRAYS["swapped"] + "} }")
    assert "outside `kept`" in capfd.readouterr().err


@pytest.mark.parametrize("length", [512, 300])
def test_each_load_from_a_large_table_gets_the_rows_that_it_can_reach(cpu_queue, accelerator_queue, length):
    entries = ", ".join(str(it * it % 9973) for it in range(23 * length))
    report, pace = checked(cpu_queue, accelerator_queue, f"constant int t[23][{length}] = {{{entries}}};" + HEAD + f"""
        for (int i = 0; i < n; i++) {{ int sum = 0;
            #pragma unroll
            for (int row = 0; row < 23; row += 2) sum = sum * 3 + t[row][(uint)(in[i] + row) % {length}];
            out[i] = sum; }} }}""")
    assert "cut down" in report and pace < 1.1, report


def guarded_rows(type, index, width, shift, inside):
    return HEAD + f"""const int count = {4 * COUNT} * 4 / sizeof({type});
        for (int row = 0; row < count / {width} + 2; row++) {{ {type} kept[{width}];
            #pragma unroll
            for (int j = 0; j < {width}; j++) {{ {index} at = row * {width} + j - {shift};
                kept[j] = {inside} && (row + j) % 7 ? ((global const {type} *)in)[at] : j; }}
            #pragma unroll
            for (int j = 0; j < {width}; j++) {{ {index} at = row * {width} + j - {shift};
                if ({inside} && (row ^ j) % 5) ((global {type} *)out)[at] = kept[{width} - 1 - j] + row; }} }} }}"""


@pytest.mark.parametrize(("type", "index", "width", "shift"), [
    ("int", "int", 8, 3), ("int", "uint", 16, 0), ("uint", "uint", 5, 4), ("uchar", "long", 16, 7),
    ("short", "uint", 6, 1), ("long", "int", 12, 9),
])
def test_an_unrolled_row_that_tests_for_edges_is_one_access(cpu_queue, accelerator_queue, type, index, width, shift):
    source = guarded_rows(type, index, width, shift, "at >= 0 && at < count")
    report, pace = checked(cpu_queue, accelerator_queue, source)
    rows = 4 * 4 / (width * np.dtype(cl.cltypes.__dict__[type]).itemsize)
    beats = 2 if type == "long" else 1
    assert pace / rows < 2.1 * beats and len(re.findall(r"1 x \d+-byte", report)) == 2 * beats, (pace / rows, report)


@pytest.mark.parametrize(("inside", "fault"), [("at < count", "read outside"), ("at >= 0 && at <= count", "outside")])
def test_each_element_of_such_a_row_has_its_bounds_checked(accelerator_queue, inside, fault, capfd):
    with pytest.raises(cl.Error):
        outcome(accelerator_queue, guarded_rows("int", "int", 8, 2, inside))
    assert fault in capfd.readouterr().err


def test_what_only_tunes_a_vendor_s_compiler_is_ignored_with_a_warning(cpu_queue, accelerator_queue):
    report, pace = checked(cpu_queue, accelerator_queue, """constant int most = 3000;
        __attribute__((max_global_work_dim(0), uses_global_work_offset(0))) __attribute__((xcl_dataflow))
        kernel void k(global int *restrict out,
                      __attribute__((buffer_location("DDR"))) global const int *restrict in, int n) {
            int __attribute__((register, singlepump)) sum = get_global_id(0);
            __attribute__((xcl_pipeline_loop(1)))
            __attribute__((xcl_loop_tripcount(most, most), xcl_dependence(variable="out", type="intra")))
            each: for (int i = 0; i < n; i++) {
                #pragma loop_fuse
                #pragma max_concurrency 1
                #pragma unroll 1
                out[i] = sum += __fpga_reg(__fpga_reg(in[i])); } }""")
    assert "pipelined;" in report and pace < 1.1
    assert len(re.findall("warning: unknown .* ignored", report)) == 8, report
