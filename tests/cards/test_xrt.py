"""The link through XRT: against Debian's library, which has no card, and a stand-in with a simulated one."""

import signal
import sysconfig
from pathlib import Path

import pytest

from tests.cards import projects
from tests.helpers import rigs
from tests.helpers.commands import gatecl, manifest_of, python, run

BANKS = [(at << 29, 1 << 29) for at in range(8)]
STEPS = """
    #define STEP(NAME, OP) kernel void NAME(global const uint *in, global uint *out, uint n) \\
        { for (uint i = 0; i < n; i++) out[i] = in[i] OP 5; }
    STEP(add, +)
    STEP(xor, ^)
"""
# As for a kernel from Vitis, the host sets each register that the xclbin names.
HOST = """
    queue, values = open_queue("accelerator"), np.arange(300, dtype=np.uint32)
    program = cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build()
    first, second = (cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values) for _ in range(2))
    def step(name, *buffers):
        kernel = cl.Kernel(program, name)
        return kernel(queue, (1,), None, *buffers, *map(np.uint32, [300, 1200, 1200, 1, 1, 1][:kernel.num_args - 2]))
    def holds(buffer, expected):
        cl.enqueue_copy(queue, found := np.zeros_like(values), buffer)
        return (found == expected).all()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("xrt")
    projects.build(projects.xrt_board(folder), folder / "kernels.gclbin")
    rigs.compile_host(folder, projects.HERE / "host.c")
    (folder / "steps.cl").write_text(STEPS)
    gatecl(
        "build",
        folder / "steps.cl",
        "--board",
        "sim:alveo-u55c",
        "--options=-gatecl-lanes=1",
        "-o",
        folder / "steps.gclbin",
    )
    return folder


@pytest.fixture
def card(folder):
    (folder / "card").unlink(missing_ok=True)
    with rigs.rig("xrt", projects.xrt_board(folder), folder) as rig:
        rig.settings = projects.through_stand_in(folder, folder / "card")
        yield rig


def users_xclbin(folder, connections, banks=BANKS):
    """The two steps as compute units of their own, with no top around them."""
    described, instances = "", {}
    for kernel in manifest_of(folder / "steps.gclbin")["kernel"]:
        name, args = kernel["name"], kernel["args"]
        offsets = [it["offset"] for it in args] + [it["size_offset"] for it in args[:2]] + kernel.get("global_size", [])
        args = "".join(
            f'<arg name="a{at}" id="{at}" addressQualifier="{int(at < 2)}" size="{8 if at < 2 else 4}" '
            f'offset="{offset}" type="{"uint*" if at < 2 else "uint"}" port="p" hostSize="4" hostOffset="0"/>'
            for at, offset in enumerate(offsets)
        )
        args += f'<port name="p" mode="master" dataWidth="32"/><instance name="{name}_1"/>'
        described += f'<kernel name="{name}" language="c">{args}</kernel>'
        instances[f"{name}:{name}_1"] = 0x80_0000 + kernel.get("base", 0)
    metadata = f"<project><platform><device><core>{described}</core></device></platform></project>"
    (folder / "users.xclbin").write_bytes(rigs.xclbin(metadata, instances, None, banks, connections, 300, "bare-steps"))
    return folder / "users.xclbin"


def banks_taken(done):
    return [int(line[len("buffer in HBM[") : -1]) for line in done.stderr.splitlines() if line.startswith("buffer in")]


def test_striped_kernels_are_right_and_their_xclbin_is_loaded_once(folder, card):
    for _ in range(2):
        done = run(folder / "host", folder / "kernels.gclbin", **card.settings)
        assert done.stdout == projects.RIGHT and banks_taken(done) == [0, 8, 16, 24] * 3
    assert card.events() == ["loaded kernels"]


def test_a_killed_program_s_kernel_does_not_write_into_the_next_one_s_buffers(folder, card):
    with pytest.raises(AssertionError, match=f"exit {-signal.SIGKILL}"):
        run(folder / "host", folder / "kernels.gclbin", 2, **card.settings)
    assert run(folder / "host", folder / "kernels.gclbin", **card.settings).stdout == projects.RIGHT


def test_times_follow_the_clock_that_vitis_reached(folder, card):
    script = """
        queue = open_queue("accelerator")
        program = cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build()
        buffers = [cl.Buffer(queue.context, 0, 1024) for _ in range(3)]
        event = program.scribble(queue, (1,), None, *buffers, np.uint64(9))
        event.wait()
        assert (event.profile.end - event.profile.start) % 5 == 0
    """
    assert manifest_of(folder / "kernels.gclbin")["hardware"]["clock_mhz"] == 200
    python(script, folder / "kernels.gclbin", **card.settings)


def test_a_buffer_moves_to_the_bank_that_the_next_kernel_is_connected_to(folder, card):
    script = """
    step("add", first, second), step("xor", second, first), step("add", first, second)
    assert holds(first, values + 5 ^ 5) and holds(second, (values + 5 ^ 5) + 5)
    """
    xclbin = users_xclbin(folder, [(0, 0, 1), (1, 0, 2), (0, 1, 5), (1, 1, 1)])
    assert banks_taken(python(HOST + script, xclbin, **card.settings)) == [1, 2, 5, 2]


@pytest.mark.parametrize(
    ("vendor", "flags", "extra", "banks"),
    [
        ("intel", 0, 0, [0, 1]),
        ("intel", 4 << 16, 0, [3, 0]),
        ("xilinx", 1 << 31, 1 << 2, [2, 0]),
        ("xilinx", 1 << 31, 1 << 31 | 3, [3, 0]),
        ("xilinx", 1 << 31, 1 << 31 | 7, [0, 1]),
    ],
)
def test_a_vendor_s_flag_chooses_among_the_connected_banks(folder, card, vendor, flags, extra, banks):
    script = f"""
    from ctypes import CDLL, c_uint64, c_void_p
    create, pointer = CDLL("libOpenCL.so.1").clCreateBuffer, (c_uint64 * 3)({extra}, 0, 0)
    create.restype = c_void_p
    context, host = c_void_p(queue.context.int_ptr), pointer if {extra} else None
    first = cl.Buffer.from_int_ptr(create(context, c_uint64({flags}), c_uint64(1200), host, None))
    cl.enqueue_copy(queue, first, values)
    step("add", first, second)
    assert holds(second, values + 5)
    """
    xclbin = users_xclbin(folder, [(argument, 0, bank) for argument in range(2) for bank in range(4)])
    assert banks_taken(python(HOST + script, xclbin, GATECL_AS=vendor, **card.settings)) == banks


@pytest.mark.parametrize(
    ("call", "bank", "cause"),
    [
        ("first, first", (2 << 29, 1 << 29), "`a1` shares its buffer with an earlier argument"),
        ("first, second", (1 << 40, 1 << 17), "`a1` is connected to memory at 0x10000000000"),
        ("first, cl.Buffer(queue.context, 0, 1 << 18)", (2 << 29, 1 << 17), "no room for 262144 bytes in the banks"),
    ],
)
def test_a_buffer_that_no_bank_suits_is_an_error_with_its_cause(folder, card, call, bank, cause):
    xclbin = users_xclbin(folder, [(0, 0, 0), (1, 0, 1)], [BANKS[0], bank])
    assert (
        cause
        in python(HOST + f'    step("add", {call}).wait()', xclbin, ok=False, GATECL_LOG="info", **card.settings).stderr
    )


def test_an_xclbin_whose_kernel_still_runs_is_loaded_anew(folder, card):
    xclbin = users_xclbin(folder, [(0, 0, 0), (1, 0, 1)])
    script = """
    import time
    large = [cl.Buffer(queue.context, 0, 4096) for _ in range(2)]
    step("add", first, second).wait()
    kernel = cl.Kernel(program, "add")
    kernel(queue, (1,), None, *large, *map(np.uint32, [2**28, 2**31, 2**31, 1, 1, 1][:kernel.num_args - 2]))
    queue.flush(), time.sleep(1), os._exit(0)
    """
    python(HOST + script, xclbin, **card.settings)
    python(HOST + '    step("add", first, second)\n    assert holds(second, values + 5)', xclbin, **card.settings)
    assert card.events() == ["loaded bare-steps"] * 2


def test_debian_s_xrt_takes_the_calls_up_to_the_registers_that_it_lacks(folder, tmp_path):
    """Its `noop` mode checks the xclbin and the compute unit's name, and puts each buffer at 0xdeadbeef."""
    (tmp_path / "lib").symlink_to(Path("/usr/lib", sysconfig.get_config_var("MULTIARCH")))
    settings = {"XCL_EMULATION_MODE": "noop", "XILINX_XRT": tmp_path, "GATECL_BOARD": projects.xrt_board(folder)}
    done = run(folder / "host", folder / "kernels.gclbin", ok=False, **settings)
    assert "XRT cannot read register 0x8000" in done.stdout, done.stderr

    binary = tmp_path / "users.gclbin"
    gatecl("pack", users_xclbin(folder, [(0, 0, 6), (1, 0, 6)]), "--board", settings["GATECL_BOARD"], "-o", binary)
    assert (
        run(rigs.RIG, "buffers", settings["GATECL_BOARD"], binary, **settings).stdout
        == "a buffer at 0xdeadbeef is right\n"
    )


def test_xrt_without_its_settings_is_an_error_and_no_crash(folder):
    for place, cause in [("", "XILINX_XRT is not set"), ("/usr", "there is no /usr/lib/libxrt_core.so.2")]:
        assert cause in gatecl("devices", ok=False, GATECL_BOARD=projects.xrt_board(folder), XILINX_XRT=place).stderr


def test_a_card_that_is_missing_is_an_error_and_a_binary_without_an_xclbin_says_how_to_get_one(folder, card):
    assert "there is no PCI card 10ee:505d" in gatecl("devices", ok=False, GATECL_BOARD="alveo-u55c").stderr
    done = run(folder / "host", folder / "steps.gclbin", ok=False, **card.settings)
    assert "holds no xclbin for `alveo-u55c`: run `gatecl build" in done.stdout
