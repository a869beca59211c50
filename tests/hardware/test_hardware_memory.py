"""What the random kernels seldom reach, against the CPU device, under stalls and on other boards."""

import re
import sys

import pytest

from tests.helpers.commands import python, run
from tests.helpers.paths import ROOT

BOARDS = {
    "reference": {},
    "narrow": {"data_bits": 32, "burst_beats": 2, "latency": 2, "bursts_in_flight": 2, "bram": 8, "logic_depth": 3},
    "deep": {"data_bits": 128, "burst_beats": 1, "latency": 90, "address_bits": 64, "ram_read": 2, "add": 9},
}

# Every kernel takes (out, in, n): two buffers of SIZE random bytes, and N.
SCRIPT = """
import warnings
warnings.simplefilter("ignore")
SIZE, N, items, group = 1 << 17, 37, int(sys.argv[2]), int(sys.argv[3])
data = np.random.default_rng(1).integers(0, 256, (2, SIZE + 256), np.uint8)
def results(kind):
    queue = open_queue(kind)
    for kernel in cl.Program(queue.context, sys.argv[1]).build().all_kernels():
        parents = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in data]
        kernel(queue, (items,), (group,), *(it.get_sub_region(256, SIZE) for it in parents), np.int32(N))
        result = np.empty_like(data[0])
        cl.enqueue_copy(queue, result, parents[0])
        yield kernel.function_name, result
for (name, expected), (_, actual) in zip(results("cpu"), results("accelerator"), strict=True):
    assert (expected != data[0]).any(), f"{name} writes nothing"
    assert (expected == actual).all(), f"{name} differs from byte {np.flatnonzero(expected != actual)[0] - 256}"
"""


@pytest.fixture(params=BOARDS)
def board(request, tmp_path):
    text = (ROOT / "boards/sim.toml").read_text()
    for key, value in BOARDS[request.param].items():
        text, count = re.subn(rf"\b{key} = \w+", f"{key} = {value}", text)
        assert count
    (tmp_path / "board.toml").write_text(text)
    return f"sim:{tmp_path / 'board.toml'}"


def agree(board, kernels, items=128, group=64):
    source = "#define ID ((int)get_global_id(0))\n" + "\n".join(
        f"kernel void k{number}(global {type} *out, global const {type} *in, int n) {{ {body} }}"
        for number, (type, body) in enumerate(kernels))
    python(SCRIPT, source, items, group, GATECL_BOARD=board, GATECL_STALLS=5, GATECL_ENGINE="interpreter")


def test_wide_accesses_at_every_alignment(board):
    shapes = [("uchar", 2), ("uchar", 3), ("uchar", 16), ("ushort", 8), ("uint", 3), ("uint", 16), ("ulong", 16)]
    agree(board, [(type, f"vstore{width}(vload{width}(0, in + ID * n), 0, out + ID * {width + 1} + n);")
                  for type, width in shapes])


def test_neighbours_that_join(board):
    agree(board, [
        ("short", "out[3 * ID + 1] = in[ID] + in[ID + 3]; out[3 * ID] = 7; out[3 * ID + 2] = ID;"),
        ("int", """int a = out[2 * ID]; out[2 * ID + 1] = a;
            out[2 * ID] = out[2 * ID + 1] + in[ID]; out[2 * ID + 1]++;"""),
        ("uchar4", "out[ID].yw = in[ID * 5].xz;"),
        ("ulong16", "out[ID] = in[127 - ID] + out[ID];"),
        ("int", """int own[24];
            for (int i = 0; i < 6; i++) vstore4(vload4(ID + i, in), (i + n) % 6, own);
            own[in[ID] & 15] = 0; int4 got = vload4(0, own + (ID & 15)); out[ID] = got.x ^ got.y ^ got.w;"""),
    ])


def test_caches_that_overflow(board):
    agree(board, [
        ("uint", "uint at = ID; for (int i = 0; i < 12; i++) at = in[at % 32768] + i; out[ID] = at;"),
        ("uint", "for (int i = 0; i < 4; i++) atomic_add(out + in[ID * 4 + i] % 32768, ID);"),
        ("uint", """uint seen, at = in[ID] % 5;
            do seen = out[at]; while (atomic_cmpxchg(out + at, seen, seen + ID) != seen);"""),
    ])


def test_pointers_that_choose_their_object(board):
    agree(board, [
        ("int", "global const int *from = ID % 3 ? in : out + 1000; out[ID] = from[ID];"),
        ("int", """local int a[64], b[64]; local int *from = a, *to = b; int me = get_local_id(0);
            a[me] = in[ID];
            for (int i = 0; i < n % 8; i++) {
                barrier(CLK_LOCAL_MEM_FENCE);
                to[me] = from[me] ^ from[(me + 1) % 64] >> 1;
                local int *other = from; from = to; to = other;
            }
            out[ID] = from[me];"""),
        ("int", """int a[3] = {1, 2, 3}, b[3] = {4, 5, 6}, *rows[3] = {a, b, a + 1};
            rows[ID % 3][in[ID] & 1] = ID; out[ID] = a[ID & 1] * 1000 + b[n & 1] + a[2];"""),
        ("int", """uint sum = (size_t)(in + ID) & 15;
            for (global const int *at = in + ID % 7; at >= in; at--) sum += *at;
            out[ID] = sum;"""),
    ])


def test_passes_that_depend_on_each_other(board):
    agree(board, [
        ("uint", "for (int i = 0; i < 300; i++) out[in[i] % 23] += i;"),
        ("uint", "for (int i = 5; i < 200; i++) out[i] = out[i - in[i] % 5] * 3 + 1;"),
        ("uchar", "for (int i = 0; i < 200; i++) out[i + n % 4] ^= out[i] >> 1;"),
        ("uint", "for (int i = 0; i < 300; i++) out[i] = out[i + n] + 1;"),
        ("uint", "for (int y = 1; y < 9; y++) for (int x = 0; x < n; x++) out[y * n + x] += out[y * n - 1 - x];"),
        ("uint", """uint a = 1, b = 2, at = 0;
            for (int y = 0; y < n; y++)
                for (int x = 0; in[at++] & 3; x++) { uint c = in[a % 512] + b; b = a; out[at] = a = c; }"""),
    ], 1, 1)


def test_arithmetic_with_constants_and_narrow_ranges():
    divisors = {"char": [3, -7, 64, -128], "ushort": [10, 255, 40000], "int": [3, -1000, 1024, -2, 2147483647],
                "uint": [7, 641, 0x80000001], "long": [10, -86400, 1 << 40], "ulong": [3, (1 << 61) + 1]}
    agree("sim", [
        (type, "".join(f"out[ID * 32 + {4 * at + kind}] = (ulong)(in[ID] {op} ({type}){by}L);"
                       for at, by in enumerate(constants) for kind, op in enumerate(["/", "%", "* 1ul *"])))
        for type, constants in divisors.items()
    ] + [("int", """char a = in[ID], b = in[ID] >> 8 | 1;
                     out[ID] = a / b + (a % b << 10) + ((uchar)a / (uchar)b << 20);""")])


@pytest.mark.slow
@pytest.mark.parametrize("board", ["narrow", "deep"], indirect=True)
def test_random_kernels_on_other_boards(board):
    sample = (50_000, 25, "--generator=control", "--device=accelerator", "--reference=cpu")
    done = run(sys.executable, "-m", "tests.random_kernels", *sample, cwd=ROOT, GATECL_BOARD=board, GATECL_STALLS=2)
    assert "25 of 25" in done.stdout
