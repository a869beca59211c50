"""Boards whose memory has banks: how many ports a design takes, how fast it then is, and where buffers lie."""

import re
import sys

import pytest

from tests.helpers import rigs
from tests.helpers.commands import acceptance, gatecl, python
from tests.helpers.paths import ACCEPTANCE, ROOT

ALVEO = "sim:alveo-u55c"
# Prints the elements, or the multiply-adds, of each cycle.
RATE = """
    queue, name, n = open_queue("accelerator"), sys.argv[1], int(sys.argv[2])
    shape = (n, n) if name == "gemm" else (n,)
    a, b = np.random.default_rng(1).integers(0, 9, (2, *shape)).astype(np.float32)
    buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in (a, b, a)]
    source = open(f"{sys.argv[3]}/kernels/{name}.cl").read()
    kernel = cl.Program(queue.context, source).build(sys.argv[4:]).all_kernels()[0]
    event = kernel(queue, shape, None, *buffers, *[np.int32(n)][:kernel.num_args - 3])
    cl.enqueue_copy(queue, found := np.zeros_like(a), buffers[2])
    assert (found == (a @ b if name == "gemm" else a + b)).all()
    cycles = (event.profile.end - event.profile.start) * queue.device.max_clock_frequency / 1000
    print((n**3 if name == "gemm" else n) / cycles)
"""


def rate(name, size, *options, board=ALVEO):
    return float(python(RATE, name, size, ACCEPTANCE, *options, GATECL_BOARD=board).stdout)


def ports(source, tmp_path, options=""):
    said = gatecl("build", source, "--board", ALVEO, f"--options={options}", "-o", tmp_path / "k.gclbin").stderr
    assert "does not fit" not in said
    return int(re.search(r"memory ports: (\d+) of 32", said)[1])


def test_a_stream_moves_many_times_the_bytes_of_one_port():
    # A port moves 32 bytes each way.
    assert 12 * rate("vadd", 1 << 19) >= 16 * 64


@pytest.mark.slow
def test_a_large_product_does_512_multiply_adds_a_cycle_within_the_card(tmp_path):
    assert rate("gemm", 416) >= 512 and ports(ACCEPTANCE / "kernels/gemm.cl", tmp_path) <= 4


def test_a_design_takes_no_ports_that_it_gains_nothing_by(tmp_path):
    vadd = ACCEPTANCE / "kernels/vadd.cl"
    assert [ports(vadd, tmp_path, f"-gatecl-lanes={lanes}") for lanes in (1, 4, 16)] == [1, 1, 4]


def test_each_bank_is_held_to_its_own_bandwidth(tmp_path):
    board = rigs.board_file(tmp_path / "slow.toml", "alveo-u55c", banks="{ count = 4, bytes_per_cycle = 10 }")
    assert 12 * rate("vadd", 1 << 16, "-gatecl-lanes=16", board=f"sim:{board}") == pytest.approx(4 * 10, rel=0.03)
    # With one port, each of the three buffers has a bank to itself. The port's reads come in order, so two take turns.
    assert 10 / 2 < 4 * rate("vadd", 1 << 16, "-gatecl-lanes=4", board=f"sim:{board}") < 10


def test_a_buffer_keeps_its_bytes_between_designs_with_other_stripes():
    script = """
        queue, random = open_queue("accelerator"), np.random.default_rng(1)
        source = "kernel void k(global uchar *p) { p[get_global_id(0)] += 1; }"
        kernels = [cl.Program(queue.context, source).build(it).k for it in ("-gatecl-lanes=1", "-gatecl-lanes=64", "")]
        model = random.integers(0, 256, 30_001, np.uint8)
        whole = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=model)
        for _ in range(30):
            start, size = 4096 * random.integers(7), random.integers(1, 5000)
            random.choice(kernels)(queue, (int(size),), None, whole.get_sub_region(start, size))
            model[start:start + size] += 1
            start, bytes = random.integers(29_000), random.integers(0, 256, random.integers(1, 1000), np.uint8)
            cl.enqueue_copy(queue, whole, bytes, dst_offset=start)
            model[start:start + bytes.size] = bytes
            start = random.integers(29_000)
            cl.enqueue_copy(queue, bytes, whole, src_offset=start)
            assert (bytes == model[start:start + bytes.size]).all()
        cl.enqueue_copy(queue, found := np.zeros_like(model), whole)
        assert (found == model).all()
    """
    python(script, GATECL_BOARD=ALVEO)


def test_a_striped_binary_names_the_board_that_simulates_it(tmp_path):
    ports(ACCEPTANCE / "kernels/vadd.cl", tmp_path, "-gatecl-lanes=16")
    script = """
        queue = open_queue("accelerator")
        cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build()
    """
    assert (
        "set GATECL_BOARD=sim:alveo-u55c" in python(script, tmp_path / "k.gclbin", ok=False, GATECL_LOG="info").stderr
    )


@pytest.mark.slow
def test_all_workloads_are_right_on_the_alveo():
    assert "12/12 right" in acceptance("measure.py", GATECL_BOARD=ALVEO, GATECL_STALLS=1).stdout


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["streams", "rows"])
def test_random_kernels_are_right_on_a_striped_bus(generator):
    command = [sys.executable, "-m", "tests.random_kernels", 0, 8, "--generator", generator, "--device", "accelerator"]
    assert "8 of 8 kernels agree" in gatecl("exec", "--", *command, GATECL_BOARD=ALVEO, cwd=ROOT).stdout
