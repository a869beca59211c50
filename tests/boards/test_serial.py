"""The serial back end against the real shell, which is clocked at its pins behind a pseudo-terminal."""

import shutil
import subprocess
import sys

import pytest

from tests.helpers import rigs
from tests.helpers.commands import PRELUDE, edit, gatecl, on_path, python, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("designs")
    for name in ["add", "xor"]:
        binary = rigs.build_step("ulx3s-85f", name, folder / f"{name}.gclbin")
        rigs.add_bitstream(binary, rigs.ecp5_bitfile, rigs.ECP5_85F)
    rigs.pack_unchecked(folder / "add.gclbin", "ulx3s-85f", folder / "unchecked.bin")
    rigs.compile_host(folder)
    return folder


@pytest.fixture
def folder(built, tmp_path_factory):
    return shutil.copytree(built, tmp_path_factory.mktemp("rig"), dirs_exist_ok=True)


def host(folder, *binaries):
    return run(folder / "host", *binaries, cwd=folder, GATECL_BOARD=folder / "ulx3s.toml").stdout


def lines(*names):
    return "".join(f"{name}.gclbin: {digest}\n" for name, digest in zip(names, rigs.digests(*names), strict=True))


@pytest.mark.parametrize("board", [
    "sim", "sim:ulx3s-85f", "sim:colorlight-i9", "sim:ecpix5-85f", "sim:kv260", "sim:pcie", "sim:alveo-u200",
])
def test_the_simulator_keeps_the_contract(board, tmp_path):
    designs = [rigs.build_step(board.removeprefix("sim:"), name, tmp_path / name) for name in ["add", "xor"]]
    assert "(simulated) keeps the contract" in run(rigs.RIG, "contract", board, *designs).stdout


def test_the_serial_back_end_keeps_the_contract(folder):
    board = rigs.serial_board(folder)
    with rigs.rig("serial", board, folder):
        said = run(rigs.RIG, "contract", board, folder / "add.gclbin", folder / "xor.gclbin").stdout
    assert "gatecl ulx3s-85f keeps the contract" in said


def test_buffers_outlast_designs_on_a_noisy_line(folder):
    with rigs.rig("serial", rigs.serial_board(folder), folder, "--noise", 1500) as rig:
        assert host(folder, "add.gclbin", "xor.gclbin", "xor.gclbin", "add.gclbin") == lines("add", "xor", "xor", "add")
        events = rig.events()
    assert [event for event in events if "loaded" in event] == ["loaded add", "loaded xor", "loaded add"]
    assert "dropped" in events and "damaged" in events


def test_a_launch_starts_once_however_many_replies_are_lost(folder):
    script = """
        queue = open_queue("accelerator")
        kernel = cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build().add
        values = np.zeros(4, np.uint32)
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
        for _ in range(6):
            kernel(queue, (4,), None, buffer, buffer, np.uint32(1))
        cl.enqueue_copy(queue, values, buffer)
        print(values)
    """
    board = rigs.serial_board(folder)
    with rigs.rig("serial", board, folder, "--noise", 150):
        assert python(script, folder / "add.gclbin", GATECL_BOARD=board).stdout == "[6 6 6 6]\n"


def test_a_design_that_is_there_is_not_loaded_again_and_a_stray_is_stopped(folder):
    with rigs.rig("serial", rigs.serial_board(folder), folder) as rig:
        assert host(folder, "add.gclbin") == host(folder, "add.gclbin") == lines("add")
        assert rig.events() == ["loaded add"]
        said = host(folder, "unchecked.bin", "add.gclbin")
    assert "at offset 1024 of argument `in`, which has 1024 bytes" in said
    assert said.endswith("unchecked.bin: the launch failed\n" + lines("add"))


@pytest.mark.parametrize("file", [rigs.BARE_ULX3S, "ulx3s-85f"], ids=["stored board file", "built-in board"])
def test_a_binary_with_the_first_release_s_shell_runs_between_others(folder, file):
    for suffix in ["gclbin", "shell"]:
        shutil.copy(rigs.FILES / f"version1/add.{suffix}", folder / f"stored.{suffix}")
    with rigs.rig("serial", rigs.serial_board(folder), folder) as rig:
        rigs.serial_board(folder, file)
        binaries = ["stored", *["xor", "stored"] * (file == rigs.BARE_ULX3S)]
        said = host(folder, *(f"{it}.gclbin" for it in binaries))
        assert rig.events() == [f"loaded {it}" for it in binaries]
    assert said == lines(*(it.replace("stored", "add") for it in binaries)).replace("add", "stored")


def test_a_preloaded_board_needs_its_design_to_be_there(folder):
    board = rigs.board_file(folder / "ulx3s.toml", rigs.BARE_ULX3S, port=f'"{folder}/port"', load='"preloaded"')
    with rigs.rig("serial", board, folder) as rig:
        run(rigs.RIG, "load", folder, folder / "add.bit")
        said = host(folder, "xor.gclbin", "add.gclbin")
        assert said.endswith("xor.gclbin: the launch failed\n" + lines("add")) and rig.events() == ["loaded add"]


def test_the_example_test_file_passes_and_a_planted_bug_replays_on_the_simulator(tmp_path):
    board = rigs.serial_board(tmp_path)
    binary = rigs.build_example("ulx3s-85f", tmp_path, rigs.ecp5_bitfile, rigs.ECP5_85F)
    command = ["test", "tests.toml", "--board", board, "--binary", binary]
    with rigs.rig("serial", board, tmp_path) as rig:
        said = gatecl(*command, cwd=tmp_path).stdout
        assert said.startswith("tests.toml on gatecl ulx3s-85f\n") and said.endswith("\n4 passed, 0 failed\n")
        edit(tmp_path / "filters.cl", "width - 1", "width - 2")
        gatecl("build", "filters.cl", "--board", f"sim:{board}", "-o", binary, cwd=tmp_path)
        rigs.add_bitstream(binary, rigs.ecp5_bitfile, rigs.ECP5_85F)
        said = gatecl(*command, "--case", "blur of noise", ok=False, cwd=tmp_path).stdout
        assert rig.events() == ["loaded filters"] * 2
    assert "all of them lie in blurred[0 to 11][14 to 15]" in said and "written at filters.cl:5" in said
    replayed = run("sh", "-c", said.partition("replay: ")[2].splitlines()[0], ok=False, cwd=tmp_path, PATH=on_path())
    assert replayed.stdout == said.replace("ulx3s-85f\n", "ulx3s-85f (simulated)\n")


def test_an_xclbin_runs_as_it_is(folder):
    """Its metadata is the kernel.xml that is written for Vitis, so the host sets what the driver would."""
    exported = rigs.build_step(rigs.board_file(folder / "amd.toml", "ulx3s-85f", name='"amd"'), "add", folder / "amd")
    gatecl("inspect", exported, "--extract", folder / "out")
    metadata, bitstream = (folder / "out/kernel.xml").read_text(), (folder / "add.bit").read_bytes()
    (folder / "add.xclbin").write_bytes(rigs.xclbin(metadata, {"gatecl_design:one": 0x1800000}, bitstream))
    script = """
        queue = open_queue("accelerator")
        kernel = cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build().gatecl_design
        values = np.arange(4, dtype=np.uint32)
        buffers = [cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(2)]
        def setting(name):
            ends = {"operand": 10, "_bytes": 16, "_overlaps": 0, "size_0": 4}
            return 0 if "offset" in name else next((value for end, value in ends.items() if name.endswith(end)), 1)
        names = [kernel.get_arg_info(at, cl.kernel_arg_info.NAME) for at in range(2, kernel.num_args)]
        kernel(queue, (1,), None, *buffers, *[np.uint32(setting(name)) for name in names])
        cl.enqueue_copy(queue, values, buffers[1])
        print(values)
    """
    board = rigs.serial_board(folder)
    with rigs.rig("serial", board, folder):
        assert python(script, folder / "add.xclbin", GATECL_BOARD=board).stdout == "[10 11 12 13]\n"


def test_a_bitstream_for_another_part_never_reaches_the_board(folder):
    rigs.add_bitstream(folder / "add.gclbin", rigs.ecp5_bitfile, 0x41112043)
    board = rigs.serial_board(folder)
    with rigs.rig("serial", board, folder) as rig:
        said = run(folder / "host", folder / "add.gclbin", ok=False, GATECL_BOARD=board).stdout
        assert "is for LFE5U-45F, and the board `ulx3s-85f` has LFE5U-85F" in said and rig.events() == []


def test_a_failed_load_is_an_error_and_loses_no_buffer(folder):
    (folder / "xor.gclbin").rename(folder / "unknown.bin")
    with rigs.rig("serial", rigs.serial_board(folder), folder):
        said = host(folder, "add.gclbin", "unknown.bin", "add.gclbin")
    assert "did not load the design" in said and "of no known design" in said
    assert said.endswith(f"add.gclbin: {rigs.digests('add', 'add')[1]}\n")


def test_one_process_has_the_board_until_it_is_unplugged(folder):
    script = PRELUDE + """
queue = open_queue("accelerator")
kernel = cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build().add
buffer = cl.Buffer(queue.context, 0, 16)
for _ in range(2):
    kernel(queue, (4,), None, buffer, buffer, np.uint32(1)).wait()
    input("ran\\n")
"""
    board, pipes = rigs.serial_board(folder), dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = ["env", "GATECL_LOG=info", f"GATECL_BOARD={board}", sys.executable, "-c", script, folder / "add.gclbin"]
    with rigs.rig("serial", board, folder) as rig, rigs.running(*command, text=True, **pipes) as first:
        assert first.stdout.readline() == "ran\n"
        assert "ulx3s-85f" in gatecl("devices", GATECL_BOARD=board).stdout
        assert "another process uses it" in python(script, folder / "add.gclbin", ok=False, GATECL_BOARD=board).stderr
        rig.kill()
        rig.wait()
        assert "serial port" in first.communicate("\n", timeout=60)[1] and first.returncode == 1
