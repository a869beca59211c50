"""Real place and route. `make test` routes one design, and `make test-route` all that are here."""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from tests.helpers import rigs
from tests.helpers.commands import gatecl, python, run
from tests.helpers.paths import ACCEPTANCE

pytestmark = pytest.mark.slow

KERNELS = ["vadd", *(pytest.param(name, marks=pytest.mark.long) for name in ["sobel", "mandelbrot"])]
# Runs a kernel of the acceptance suite from a binary, on buffers that fit the board, and prints its cycles.
HOST = """
    def result(queue, program):
        random = np.random.default_rng(1)
        size, inputs, output, scalars = {
            "vadd": ((300,), random.random((2, 300), np.float32), np.zeros(300, np.float32), []),
            "sobel": ((32, 24), random.integers(0, 256, (1, 768), np.uint8), np.zeros(768, np.uint8), [32, 24]),
            "mandelbrot": ((16, 16), [], np.zeros(256, np.int32), [16, 40]),
        }[sys.argv[1]]
        buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=it) for it in [*inputs, output]]
        event = program.build().all_kernels()[0](queue, size, None, *buffers, *map(np.int32, scalars))
        cl.enqueue_copy(queue, output, buffers[-1])
        return output, round((event.profile.end - event.profile.start) * queue.device.max_clock_frequency / 1000)
    board, cpu = open_queue("accelerator"), open_queue("cpu")
    output, cycles = result(board, cl.Program(board.context, [board.device], [open(sys.argv[2], "rb").read()]))
    assert output.any() and (output == result(cpu, cl.Program(cpu.context, open(sys.argv[3]).read()))[0]).all()
    print(cycles)
"""


@pytest.fixture(scope="module", params=KERNELS)
def routed(request, tmp_path_factory):
    """The binary, which is named for its kernel."""
    binary = tmp_path_factory.mktemp("routed") / f"{request.param}.gclbin"
    command = ["build", source(binary), "--board", "ulx3s-85f", "--options=-gatecl-lanes=1", "-o", binary]
    said, first = gatecl(*command, timeout=3000).stderr, binary.read_bytes()
    print(said)
    assert re.match(r"Making the shell\nSynthesising\nPlacing\nRouting\n(Routing: \d+%\n)+Packing the", said)
    assert "Synthesising" not in gatecl(*command).stderr and binary.read_bytes() == first
    return binary


def source(binary):
    return ACCEPTANCE / f"kernels/{binary.stem}.cl"


def cycles(binary, **settings):
    return int(python(HOST, binary.stem, binary, source(binary), **settings).stdout)


def test_it_meets_its_clock_in_a_bitstream_that_ecpunpack_reads(routed, tmp_path):
    shown, tools = gatecl("inspect", routed).stdout, Path(os.environ["XDG_CACHE_HOME"], "gatecl/tools")
    assert tomllib.loads(shown)["hardware"]["clock_mhz"] == 50
    assert float(re.search(r"reaches ([\d.]+) MHz", shown)[1]) >= 50
    gatecl("inspect", routed, "--extract", tmp_path)
    run(tools / "eda/bin/ecpunpack", "design.bit", "design.config", cwd=tmp_path, YOWASP_CACHE_DIR=tools / "yowasp")
    unpacked = (tmp_path / "design.config").read_text()
    assert ".device LFE5U-85F" in unpacked and "EHXPLLL" in unpacked and "DP16KD" in unpacked


@pytest.mark.parametrize("noise", [[], ["--noise", 1500]])
def test_it_runs_through_the_serial_back_end(routed, tmp_path, noise):
    shutil.copy(routed, tmp_path)
    board = rigs.serial_board(tmp_path)
    with rigs.rig("serial", board, tmp_path, *noise) as rig:
        at_the_pins = cycles(routed, GATECL_BOARD=board)
        assert bool(noise) == bool({"dropped", "damaged"} & set(rig.events()))
    # The rig's memory is block RAM, as that board file's is.
    assert at_the_pins == pytest.approx(cycles(routed, GATECL_BOARD=f"sim:{board}"), rel=0.1)


def test_with_no_board_it_runs_on_the_simulator_with_the_board_s_figures(routed):
    assert cycles(routed) == cycles(routed, GATECL_BOARD="sim:ulx3s-85f")


@pytest.mark.long
@pytest.mark.parametrize("kernel", ["vadd", "gemm", "sobel"])
@pytest.mark.parametrize("board", ["ulx3s-85f", "colorlight-i9", "ecpix5-85f"])
def test_an_unchanged_kernel_meets_every_clock(board, kernel, tmp_path):
    said = gatecl("build", source(Path(kernel)), "--board", board, "-o", tmp_path / "out", timeout=6 * 3600).stderr
    print(said)
    assert "routed for" in said and "the clock is lowered" not in said
    assert ("the shell's clock of 125 MHz reaches" in said) == (board != "ulx3s-85f")


@pytest.mark.long
def test_packed_rtl_is_routed_and_runs_through_the_serial_back_end(tmp_path):
    shutil.copytree(ACCEPTANCE / "own_rtl", tmp_path, dirs_exist_ok=True)
    manifest, binary, board = tmp_path / "blend.toml", tmp_path / "blend.gclbin", rigs.serial_board(tmp_path)
    manifest.write_text(manifest.read_text().replace('"sim"', '"ulx3s-85f"'))
    print(gatecl("pack", manifest, "-o", binary, timeout=3000).stderr)
    with rigs.rig("serial", board, tmp_path):
        said = run(sys.executable, tmp_path / "host.py", binary, GATECL_BOARD=board).stdout
    assert said == "1001 bytes right on gatecl ulx3s-85f\n"


@pytest.mark.long
@pytest.mark.parametrize(("lines", "complaint"), [
    ({"device": '"25k"', "bytes": "0x2_0000"}, r"does not fit ulx3s-85f: it needs \d+ block RAMs of 56, \d+ too many"),
    ({"clock_mhz": 300, "bytes": "0x1000"}, r"misses timing: it reaches [\d.]+ MHz of 300, .* is [\d.]+ ns too long"),
])
def test_a_design_that_is_over_says_what_and_by_how_much(lines, complaint, tmp_path):
    board = rigs.board_file(tmp_path / "board.toml", rigs.BARE_ULX3S, **lines)
    done = gatecl("build", rigs.FILES / "steps.cl", "-DOPERATOR=+", "--board", board, "-o", tmp_path / "out",
                  ok=False, timeout=3000)
    assert re.search(complaint, done.stderr), done.stderr
