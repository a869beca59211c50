"""What a design keeps between launches outlasts other designs, or a call fails. No other client finds it."""

import shutil

import pytest

from tests.helpers import rigs
from tests.helpers.commands import edit, gatecl, python
from tests.helpers.daemons import daemon_at
from tests.helpers.paths import ACCEPTANCE

OTHER = "kernel void other(global int *out) { *out = 7; }"
WAITING = """channel int waiting __attribute__((depth(8)));
    kernel void put(global int *out) { for (int i = 1; i <= 2; i++) write_channel_intel(waiting, i); *out = 0; }
    kernel void get(global int *out) {
        bool valid; int item = read_channel_nb_intel(waiting, &valid); *out = valid ? item : -1; }"""
ASKING = """channel int questions, answers;
    __attribute__((autorun)) kernel void answer() {
        for (int seen = 0;; seen++) write_channel_intel(answers, read_channel_intel(questions) + STEP); }
    kernel void ask(global int *out) { write_channel_intel(questions, 10); *out = read_channel_intel(answers); }"""
COUNTING, ECHOING = ASKING.replace("STEP", "seen"), ASKING.replace("STEP", "1")

# After the kind of device come sources or binaries, and then launches such as `0.put`. It prints each one's result.
HOST = """
    queue = open_queue(sys.argv[1])
    assert (" on " in queue.device.name) == bool(os.environ["GATECL_REMOTE"])
    def program(given):
        code = [[queue.device], [open(given, "rb").read()]] if given.endswith(".gclbin") else [given]
        return cl.Program(queue.context, *code).build("-w")
    programs = [program(given) for given in sys.argv[2:-1]]
    for index, name in (launch.split(".") for launch in sys.argv[-1].split()):
        kernel, value = cl.Kernel(programs[int(index)], name), np.zeros(1, np.int32)
        out = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=value)
        try:
            kernel(queue, (1,), None, *[out] * kernel.num_args).wait()
            cl.enqueue_copy(queue, value, out)
            print(value[0], end=" ")
        except cl.Error:
            print("failed", end=" ")"""


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    with daemon_at(tmp_path_factory.mktemp("daemon") / "socket", "--cpu") as daemon:
        yield daemon


@pytest.fixture(params=["here", "daemon"])
def remote(request):
    return request.getfixturevalue("daemon").address if request.param == "daemon" else ""


def test_items_and_autorun_kernels_outlast_other_programs(device, remote):
    said = python(HOST, device, WAITING, WAITING, COUNTING, OTHER,
                  "0.put 2.ask 3.other 1.get 0.get 2.ask 1.put 0.get 0.get 1.get 2.ask", GATECL_REMOTE=remote)
    assert said.stdout == "0 10 7 -1 1 11 0 2 -1 1 12 "


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    """RTL that writes how often it has run, as a register and a RAM have each counted it."""
    folder = shutil.copytree(ACCEPTANCE / "own_rtl", tmp_path_factory.mktemp("rtl") / "counter")
    edit(folder / "blend.v", "assign m_axi_gmem_WDATA = {4{sum[8:1]}};", """
        reg [3:0] runs, tally [0:3];
        always @(posedge ap_clk) begin
            if (finished) begin runs <= runs + 1; tally[c[1:0]] <= tally[c[1:0]] + 1; end
            if (!ap_rst_n) runs <= 0;
        end
        assign m_axi_gmem_WDATA = {4{tally[c[1:0]], runs}};""")
    gatecl("pack", folder / "blend.toml", "-o", folder / "counter.gclbin")
    return folder / "counter.gclbin"


def test_own_rtl_keeps_its_registers_and_rams_and_the_next_client_finds_neither(counter, remote):
    for _ in range(2):
        said = python(HOST, "accelerator", counter, OTHER, "0.blend 1.other 0.blend 0.blend", GATECL_REMOTE=remote)
        assert said.stdout == f"0 7 {0x11} {0x22} "


def test_the_next_client_finds_nothing_in_local_or_private_memory(device, daemon):
    client = """
        queue, count = open_queue(sys.argv[1]), np.int32(sys.argv[2])
        assert " on " in queue.device.name
        kernel = cl.Program(queue.context, '''kernel void k(global int *a, local int *given, int n) {
            local int tile[64];
            int own[300], l = get_local_id(0);
            if (l < n) tile[l] = given[l] = a[l];
            for (int i = 0; i < n; i++) own[i] = a[l];
            barrier(CLK_LOCAL_MEM_FENCE);
            a[64 + l] = tile[63 - l], a[128 + l] = given[63 - l], a[192 + l] = own[a[l] % 64];
        }''').build().k
        values = np.full(256, 1234567 if count else 1234567 % 64, np.int32)
        buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)
        kernel(queue, (64,), (64,), buffer, cl.LocalMemory(256), count)
        cl.enqueue_copy(queue, values, buffer)
        print((values[64:] == 1234567).sum())"""
    assert [python(client, device, count, GATECL_REMOTE=daemon.address).stdout for count in (64, 0)] == ["192\n", "0\n"]


def test_a_failure_says_that_it_emptied_the_channels(device):
    stuck = "channel int never; kernel void stuck(global int *out) { *out = read_channel_intel(never); }"
    said = python(HOST, device, WAITING + stuck, "0.put 0.stuck 0.get")
    assert said.stdout == "0 failed -1 " and "this emptied the program's channels" in said.stderr


@pytest.mark.slow
def test_a_board_that_cannot_save_a_design_fails_only_the_launch_that_would_miss_its_state(tmp_path):
    binaries = []
    for name, source in [("waiting", WAITING), ("counting", COUNTING), ("echoing", ECHOING)]:
        (tmp_path / "k.cl").write_text(source)
        gatecl("build", tmp_path / "k.cl", "--board", "sim:ulx3s-85f", "-o", tmp_path / f"{name}.gclbin")
        binaries.append(rigs.add_bitstream(tmp_path / f"{name}.gclbin", rigs.ecp5_bitfile, rigs.ECP5_85F))
    board = rigs.serial_board(tmp_path)
    with rigs.rig("serial", board, tmp_path):
        said = python(HOST, "accelerator", *binaries,
                      "0.put 2.ask 0.get 0.put 0.get 0.get 1.ask 0.get 2.ask 1.ask 1.ask", GATECL_BOARD=board)
    assert said.stdout == "0 11 failed 0 1 2 10 -1 11 failed 10 "
    assert "`put` lost what its channels and autorun kernels held when gatecl ulx3s-85f loaded" in said.stderr
