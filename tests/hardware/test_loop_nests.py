"""Loop nests of a single work-item: each kind gives the CPU's result, in the cycles that its structure implies."""

import numpy as np
import pyopencl as cl
import pytest

from tests.helpers.kernels import build, cycles_of, launch, log_of

HEAD = "kernel void k(global const int *restrict in, global int *restrict out, int n)"
WORDS = 1 << 15
# Of a launch's start, and of a pipeline that fills and empties.
OVERHEAD = 600

# Each has its `n`, the cycles that it implies with one lane, and its body.
KINDS = {
    "tiles that are loaded, computed and stored at once": (40, 42 * 256, """
        for (int t = 0; t < n; t++) {
            int a[256], b[256];
            for (int i = 0; i < 256; i++) a[i] = in[t * 256 + i];
            for (int i = 0; i < 256; i++) b[i] = a[255 - i] * 3 + a[i];
            for (int i = 0; i < 256; i++) out[t * 256 + i] = b[i ^ 85];
        }"""),
    "tiles that are filled in part": (200, 42 * 200, """
        for (int t = 0; t < 40; t++) {
            int a[256];
            for (int i = 0; i < n; i++) a[i] = in[t * 256 + i];
            for (int i = 0; i < n; i++) out[t * 256 + i] = a[n - 1 - i];
        }"""),
    "an array whose declaration is jumped over": (20, 20 * 600, """
        for (int t = 0; t < n; t++)
            switch (t & 1) {
                case 0: out[t] = 0; int a[256];
                default:
                    for (int i = 0; i < 256; i++) a[i] = in[t + i];
                    for (int i = 0; i < 256; i++) out[t * 256 + i + n] = a[255 - i];
            }"""),
    "tiles under ivdep": (40, 42 * 256, """
        #pragma ivdep
        for (int t = 0; t < n; t++) {
            int a[256];
            for (int i = 0; i < 256; i++) a[i] = in[t * 256 + i];
            for (int i = 0; i < 256; i++) out[t * 256 + i] = a[i ^ 85];
        }"""),
    "loops that hand on an element at a time": (4000, 4000, """
        int a[4096], b[4096];
        for (int i = 0; i < n; i++) a[i] = in[i];
        for (int i = 0; i < n; i++) b[i] = a[i] * 3;
        for (int i = 0; i < n; i++) out[i] = b[i];"""),
    "a short inner loop with arrays of its own": (500, 500 * 8, """
        #pragma loop_coalesce
        #pragma ivdep array(out)
        for (int r = 0; r < n; r++)
            for (int c = 0; c < 8; c++) {
                int row[4], turned[4];
                vstore4(vload4(r * 8 + c, in), 0, row);
                #pragma unroll
                for (int j = 0; j < 4; j++) turned[j] = row[(j + r) & 3];
                ((global int4 *)out)[r * 8 + c] = vload4(0, turned);
            }"""),
    "a value that goes round two loops": (70, 70 * 70, """
        int hash = 0;
        for (int r = 0; r < n; r++)
            for (int c = 0; c < n; c++) hash = hash * 2 ^ in[r * n + c];
        *out = hash;"""),
    "a float sum for each row": (64, 64 * 64, """
        for (int r = 0; r < n; r++) {
            float sum = 0;
            for (int c = 0; c < n; c++) sum += (in[c] ^ r) * 1001;
            out[r] = as_int(sum);
        }"""),
    "a dependence at a known distance": (5000, 5000, """
        for (int i = 0; i < n; i++) out[i + 40] = out[i] + in[i];"""),
    "a dependence that the data seldom has": (5000, 5000 + 2 * 2048, """
        int last[2048];
        for (int i = 0; i < 2048; i++) last[i] = i;
        for (int i = 0; i < n; i++) last[(i * 5) & 2047] = last[(in[i] + i * 5 + 100) & 2047] * 3 + i;
        for (int i = 0; i < 2048; i++) out[i] = last[i];"""),
    "two dimensions that are partitioned": (4096, 64 * 4 + 4096, """
        int t[64][4][4] __attribute__((xcl_array_partition(complete, 2), xcl_array_partition(complete, 3)));
        for (int i = 0; i < 64; i++)
            #pragma unroll
            for (int j = 0; j < 16; j++) t[i][j / 4][j % 4] = in[i * 16 + j];
        for (int i = 0; i < n; i++) out[i] = t[i & 63][(i >> 6) & 3][(i >> 8) & 3];"""),
    "rows that are written down a column": (4096, 4096 + 256, """
        int t[8][256];
        for (int i = 0; i < n; i++)
            #pragma unroll
            for (int r = 0; r < 8; r++) t[r][i & 255] = in[i] + r;
        for (int i = 0; i < 256; i++) out[i] = t[i & 7][i];"""),
    "halves that swap, rotated over banks": (4096, 4096, """
        int halves[64][8] __attribute__((numbanks(8)));
        for (int i = 0; i < n; i++) {
            int sum = 0;
            #pragma unroll
            for (int j = 0; j < 8; j++) halves[i & 63][j] = in[i] * j;
            #pragma unroll
            for (int j = 0; j < 8; j++) sum += halves[(~i & 32) + j * 4 + (i >> 3 & 3)][(i + j) & 7];
            if (i >= 32) out[i - 32] = sum;
        }"""),
    "a struct that is stored and read back at once": (4096, 4096, """
        typedef struct { int4 q[2]; } pair;
        local pair kept[128];
        for (int i = 0; i < n; i++) {
            if (i < 128) kept[i & 127] = ((global const pair *)in)[i];
            pair v = kept[i & 127];
            out[i] = (v.q[0] ^ v.q[1]).x + (v.q[0] ^ v.q[1]).w;
        }"""),
    "stores in branches that exclude each other": (4097, 4097, """
        int kept = 0;
        for (int i = 0; i < n; i++) {
            if (n % 3 == 0) out[i] = in[i];
            else if (n % 3 == 2) { if (i & 1) out[kept++] = in[i] * 2; }
            else if (i % 7 == 0) { out[kept] = -in[i]; kept += 2; }
        }"""),
    "counters that are flattened by hand": (5000, 5000, """
        uint at = 0, bound = 0;
        uchar x = 0, y = 0;
        for (int i = 0; i < n; i++) {
            if (at == 0) bound = x == n % 7 ? n / 100 : n / 300;
            out[i] = at + (x << 8) + (y << 16);
            if (at == bound - 1) {
                if (x == n % 11 && y == n % 13) y = 0; else if (x == n % 11) y++;
                x = x == n % 11 ? 0 : x + 1;
                at = 0;
            } else at++;
        }"""),
    "a value that is loaded for the next row": (64, 64 * 64, """
        int ahead = 0;
        for (int r = 0; r < n; r++) {
            for (int c = 0; c < n; c++) out[r * n + c] = ahead * c;
            ahead = in[r * 100];
        }"""),
    "a padded row that is volatile": (200, 200 * 32, """
        int row[32];
        for (int r = 0; r < n; r++) {
            #pragma unroll 8
            for (int c = 0; c < 32; c++)
                if (c < n - 170) row[c] = ((volatile global const int *)in)[r * 32 + c]; else row[c] = 0;
            #pragma unroll 1
            for (int c = 0; c < 32; c++) out[r * 32 + c] = row[c ^ r & 31];
        }"""),
}  # fmt: skip


def run(queue, source, n, options=""):
    words, out = np.random.default_rng(1).integers(0, 1000, WORDS, np.int32), np.ones(WORDS, np.int32)
    event = launch(queue, build(queue, source, options), 1, words, out, np.int32(n))
    return out, cycles_of(queue, event)


@pytest.mark.parametrize(("n", "implied", "body"), KINDS.values(), ids=KINDS)
def test_a_nest_takes_the_cycles_that_it_implies(cpu_queue, accelerator_queue, n, implied, body):
    source = f"{HEAD} {{\n{body} }}"
    out, cycles = run(accelerator_queue, source, n, "-gatecl-lanes=1")
    assert np.array_equal(out, run(cpu_queue, source, n)[0])
    assert cycles <= 1.15 * implied + OVERHEAD
    assert "warning" not in log_of(accelerator_queue, build(accelerator_queue, source, "-gatecl-lanes=1"))


def test_unrolled_transfers_are_one_wide_item(accelerator_queue):
    queue, out = accelerator_queue, np.zeros(1, np.int32)
    program = build(queue, """channel int c __attribute__((depth(8)));
        kernel void put(int n) {
            for (int i = 0; i < n; i++)
                #pragma unroll
                for (int j = 0; j < 8; j++) write_channel_intel(c, i * j); }
        kernel void get(global int *out, int n) {
            int sum = 0;
            for (int i = 0; i < n; i++)
                #pragma unroll
                for (int j = 0; j < 8; j++) sum += read_channel_intel(c) * (j + 1);
            *out = sum; }""")
    put = program.put(cl.CommandQueue(queue.context), (1,), (1,), np.int32(3000))
    put.command_queue.flush()
    cycles = cycles_of(queue, launch(queue, program, 1, out, np.int32(3000)))
    assert out[0] == sum(range(3000)) * sum(j * (j + 1) for j in range(8)) and cycles < 3000 + OVERHEAD


def test_a_work_items_column_of_local_memory_is_written_at_once(accelerator_queue):
    source = """__attribute__((reqd_work_group_size(32, 1, 1))) kernel void k(global int *out) {
        local int t[8][33];
        int x = get_local_id(0);
        #pragma unroll
        for (int r = 0; r < 8; r++) t[r][x] = get_global_id(0) * r;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = t[x & 7][31 - x]; }"""
    queue, out, ids = accelerator_queue, np.zeros(4096, np.int32), np.arange(4096)
    cycles = cycles_of(queue, launch(queue, build(queue, source, "-gatecl-lanes=1"), 4096, out, group=32))
    assert np.array_equal(out, (ids ^ 31) * (ids & 7)) and cycles < 4096 + OVERHEAD


def test_an_array_that_is_written_anew_between_barriers_has_a_port_each_time(accelerator_queue):
    source = """__attribute__((reqd_work_group_size(8, 8, 1))) kernel void k(global int *out) {
        local int t[8][8];
        int x = get_local_id(0), y = get_local_id(1), own = get_group_id(0) * 64 + y * 8 + x;
        t[y][x] = own;
        barrier(CLK_LOCAL_MEM_FENCE);
        t[x][7 - y] *= 3;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[own] = t[y][x]; }"""
    queue, out = accelerator_queue, np.zeros(8192, np.int32)
    cycles = cycles_of(queue, launch(queue, build(queue, source, "-gatecl-lanes=1"), (1024, 8), out, group=(8, 8)))
    assert np.array_equal(out, np.arange(8192) * 3) and cycles < 8192 + OVERHEAD


SUM = HEAD + """ {
    float sum = 0;
    PRAGMA
    for (int i = 0; i < n; i++)
        sum += in[i];
    *out = sum; }"""


def test_an_interval_that_cannot_be_met_is_an_error_that_names_the_dependence(accelerator_queue):
    with pytest.raises(cl.RuntimeError, match=r":4: error: .*initiation interval of 1.* 4.*dependence on sum.*line 5"):
        build(accelerator_queue, SUM.replace("PRAGMA", "#pragma ii 1"))


def test_a_longer_interval_lets_operations_share_operators(accelerator_queue):
    loop = "for (int i = 0; i < n; i++) out[i] = (in[i] * 0.3f + n) * in[i] * in[i] * 0.7f;"
    log = log_of(accelerator_queue, build(accelerator_queue, f"{HEAD} {{\n#pragma ii 2\n{loop} }}", "-gatecl-lanes=1"))
    assert ":3: initiation interval 2" in log and "operations share" in log


@pytest.mark.parametrize("option", ["-cl-fast-relaxed-math", "-fp-relaxed"])
def test_relaxed_sums_are_reordered(queue, device, option):
    source = SUM.replace("PRAGMA", "#pragma ii 1")
    words, out = np.ones(4096, np.int32), np.zeros(1, np.int32)
    words[0] = 1 << 24
    launch(queue, build(queue, source, option), 1, words, out, np.int32(4096))
    # In the source's order, every 1 would be lost.
    assert (1 << 24) + 2048 < out[0] <= (1 << 24) + 4096


def test_other_sums_keep_their_order(queue):
    words, out = np.ones(4096, np.int32), np.zeros(1, np.int32)
    words[0] = 1 << 24
    launch(queue, build(queue, SUM.replace("PRAGMA", "")), 1, words, out, np.int32(4096))
    assert out[0] == 1 << 24


@pytest.mark.parametrize("pragma", ["max_concurrency 1", "disable_loop_pipelining"])
def test_a_limit_on_concurrency_keeps_tiles_apart(accelerator_queue, pragma):
    n, _, body = KINDS["tiles that are loaded, computed and stored at once"]
    _, cycles = run(accelerator_queue, f"{HEAD} {{\n#pragma {pragma}\n{body} }}", n, "-gatecl-lanes=1")
    assert cycles > n * 3 * 256


EDGE = HEAD + """ {
    int line[64];
    for (int x = 0; x < 64; x++) line[x] = x;
    for (int y = 0; y < 3; y++)
        for (int x = 0; x < n; x++) {
            int next = line[x + 1];
            line[x] = in[y * n + x];
            out[y * n + x] = USE;
        } }"""


@pytest.mark.parametrize("use", ["next * (x + 1 < n)", "x + 1 < n ? next : 0", "next & -(x + 1 < n)"])
def test_a_read_past_an_edge_is_no_fault_if_its_value_is_dropped(accelerator_queue, use):
    out, _ = run(accelerator_queue, EDGE.replace("USE", use), 64)
    assert out[:64].tolist() == [*range(1, 64), 0]


@pytest.mark.parametrize("use", ["next", "next * (x < n)", "next > 3 ? 1 : 2", "x + 1 < n ? 0 : next"])
def test_a_read_past_an_edge_is_a_fault_if_its_value_is_used(accelerator_queue, capfd, use):
    with pytest.raises(cl.Error):
        run(accelerator_queue, EDGE.replace("USE", use), 64)
    assert "read outside `line`" in capfd.readouterr().err


# With `n` at 1, the last iteration loads past the end, and nothing loads that from the array. With 2, something does.
KEPT = {
    "for the next iteration": """
        int ahead[256];
        for (int j = 0; j < 256; j++) ahead[j] = in[j];
        for (int i = 1; i < WORDS / 256 + n; i++) {
            for (int j = 0; j < 256; j++) out[j] += ahead[255 - j];
            for (int j = 0; j < 256; j++) ahead[j] = in[i * 256 + j];
        }""",
    "in the other half": """
        int halves[512];
        for (int i = 0; i < WORDS + 255 + n; i++) {
            halves[i & 511] = in[i];
            if (i >= 256) out[i & 255] += halves[~i & 511];
        }""",
}  # fmt: skip


@pytest.mark.parametrize("body", KEPT.values(), ids=KEPT)
def test_a_read_past_an_edge_may_lie_in_an_array_until_it_is_loaded(accelerator_queue, capfd, body):
    source = f"{HEAD} {{ {body} }}".replace("WORDS", str(WORDS))
    words = np.random.default_rng(1).integers(0, 1000, WORDS, np.int32)
    assert np.array_equal(run(accelerator_queue, source, 1)[0][:256], words.reshape(-1, 256).sum(0)[::-1] + 1)
    with pytest.raises(cl.Error):
        run(accelerator_queue, source, 2)
    assert "read outside argument `in`" in capfd.readouterr().err
