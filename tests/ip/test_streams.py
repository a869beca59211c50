"""Channels with `io`: their ports, their files on both devices, and their keys in test files."""

import re

import numpy as np
import pytest

from tests.hardware.test_verilog import assert_clean
from tests.helpers.commands import gatecl, python
from tests.helpers.paths import RELEASE
from tests.ip.tools import HERE, RADIO, extract

ENDS = 'channel uint rx __attribute__((io("rx"))); channel uint tx __attribute__((io("tx")));\n'
AUTORUN = "__attribute__((autorun)) kernel void"
LAUNCHED = ENDS + "kernel void k(int n) { while (n--) write_channel_intel(tx, read_channel_intel(rx) + 1); }"
RELAY = ENDS + AUTORUN + " k() { write_channel_intel(tx, read_channel_intel(rx) + 1); }"
HOST = """
    queue = open_queue(sys.argv[1])
    kernel = cl.Program(queue.context, sys.argv[2]).build().k
    for count in sys.argv[3:]:
        kernel(queue, (1,), None, np.int32(count)).wait()
        print(os.path.getsize(os.environ.get("OUT", "tx")) // 4)
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.arange(100, dtype=np.uint32).tofile("rx")


def stream(device, source, *arguments, **options):
    with open("k.cl", "w") as file:
        file.write(source)
    return gatecl("stream", "k.cl", *arguments, *["--cpu"] * (device == "cpu"), **options)


def run_case(source, case, **options):
    for name, text in [("k.cl", source), ("t.toml", f'format = 1\n[[case]]\nprogram = "k.cl"\n{case}')]:
        with open(name, "w") as file:
            file.write(text)
    return gatecl("test", "t.toml", **options).stdout


def ports(folder):
    header = re.search(r"module \w+ \((.*?)\);", (folder / "design.v").read_text(), re.S)[1]
    return {
        name: (way, int(top or 0) + 1)
        for way, top, name in re.findall(r"(in|out)put +wire +(?:\[(\d+):0])? *(\w+)", header)
    }


def test_autorun_kernels_and_streams_alone_have_no_other_bus(tmp_path):
    folder = extract(RADIO / "receiver.cl", tmp_path, "radio")
    assert_clean(folder / "design.v")
    assert set(ports(folder)) == {
        "ap_clk",
        "ap_rst_n",
        "ap_idle",
        "fault_code",
        "adc_tvalid",
        "adc_tready",
        "adc_tdata",
        "dma_tvalid",
        "dma_tready",
        "dma_tdata",
        "dma_tlast",
    }
    assert 'hwControlProtocol="ap_ctrl_none"' in (folder / "kernel.xml").read_text()


def test_fields_named_for_axi_s_signals_are_those(tmp_path):
    found = ports(extract(HERE / "kinds.cl", tmp_path, "kinds", options="-gatecl-lanes=1"))
    for name, way in [("rx", "in"), ("tx", "out")]:
        assert [found[f"{name}_t{it}"] for it in ["data", "keep", "last", "user"]] == [
            (way, it) for it in [32, 4, 1, 16]
        ]


@pytest.mark.parametrize("engine", ["interpreter", "compiled", pytest.param("verilator", marks=pytest.mark.slow)])
def test_the_radio_takes_a_sample_a_cycle(engine):
    assert "(2073 cycles of 2120)" in gatecl("test", RADIO / "tests.toml", GATECL_ENGINE=engine).stdout


def test_the_radio_gives_the_tone_that_was_sent(device):
    time = np.arange(8000)
    swing = 0.02 * np.sin(2 * np.pi * time / 800)
    (30000 * np.cos(2 * np.pi * 3 / 16 * time + np.cumsum(swing))).astype(np.int16).tofile("adc")
    stream(device, (RADIO / "receiver.cl").read_text())
    audio = np.fromfile("dma", [("tdata", "<i2"), ("tlast", "<u2")])
    assert np.flatnonzero(audio["tlast"]).tolist() == list(range(63, 2000, 64))
    sent = 4 * swing[3::4] * 32767 / np.pi
    assert np.corrcoef(audio["tdata"][10:], sent[8:-2])[0, 1] > 0.98
    assert audio["tdata"][10:].std() == pytest.approx(sent.std(), rel=0.05)


def test_a_host_program_s_streams_go_on_from_launch_to_launch(device):
    assert python(HOST, device, LAUNCHED, 30, 0, 70).stdout.split() == ["30", "30", "100"]
    assert np.fromfile("tx", np.uint32).tolist() == list(range(1, 101))
    np.arange(5, dtype=np.uint32).tofile("a b")
    python(HOST, device, LAUNCHED, 5, GATECL_STREAMS="rx=a b, tx=c", OUT="c", GATECL_STALLS=3)
    assert np.fromfile("c", np.uint32).tolist() == [1, 2, 3, 4, 5]


def test_a_launch_ends_only_when_the_autorun_kernels_behind_it_have_worked_off_its_items(device):
    source = (
        ENDS
        + f"""channel uint c;
        kernel void k(int n) {{ while (n--) write_channel_intel(c, read_channel_intel(rx)); }}
        {AUTORUN} slow() {{ uint x = read_channel_intel(c);
            for (int i = 0; i < 700; i++) x = x * x + i; write_channel_intel(tx, x); }}"""
    )
    assert python(HOST, device, source, 20, 3).stdout.split() == ["20", "23"]


def test_a_kernel_that_reads_past_the_end_fails_with_its_line(device):
    said = python(HOST, device, LAUNCHED, 101, ok=False, GATECL_LOG="info").stderr
    assert ":2 on the channel `rx`, which is empty, and whose stream has ended" in said
    assert np.fromfile("tx", np.uint32).size == 100


def test_a_kernel_that_polls_comes_to_rest(device):
    body = "bool is_there; uint x = read_channel_nb_intel(rx, &is_there); if (is_there) write_channel_intel(tx, x);"
    stream(device, f"{ENDS}{AUTORUN} k() {{ {body} }}")
    assert np.fromfile("tx", np.uint32).tolist() == list(range(100))


def test_each_of_an_array_of_channels_has_a_port_that_moves_one_item_at_a_time(device):
    stream(
        device,
        f"""channel uint rx __attribute__((io("rx"))); channel ulong out[2] __attribute__((io("out")));
        {AUTORUN} k() {{ for (int i = 0; i < 4; i++) write_channel_intel(out[i / 2], read_channel_intel(rx)); }}""",
    )
    assert np.fromfile("out_1", np.uint64).tolist() == [it for it in range(100) if it & 2]


def test_both_devices_give_the_same_bytes_with_no_padding_in_them(device):
    np.full(4 * 48, 255, np.uint8).tofile("rx")
    stream(
        device,
        f"""typedef struct {{ uchar tlast; char a; float3 b; ushort tkeep[2]; }} item;
        channel item rx __attribute__((io("rx"))); channel item tx __attribute__((io("tx")));
        {AUTORUN} k() {{ item it = read_channel_intel(rx); it.a = it.tlast;
            it.tlast = 4; write_channel_intel(tx, it); }}""",
    )
    assert np.fromfile("tx", np.uint8).tolist() == 4 * [
        1,
        1,
        *[0] * 14,
        *[255] * 12,
        *[0] * 4,
        255,
        255,
        255,
        127,
        *[0] * 12,
    ]


def test_only_a_stream_s_own_output_is_replaced(device, tmp_path):
    for _ in range(2):
        stream(device, RELAY)
    assert "another stream has it" in stream(device, RELAY, "rx=tx", ok=False).stderr
    assert "it is not as a stream left it" in stream(device, RELAY, "rx=tx", "tx=rx", ok=False).stderr
    assert "cannot use the file gone" in stream(device, RELAY, "rx=gone", ok=False).stderr
    assert [np.fromfile(it, np.uint32).tolist() for it in ["rx", "tx"]] == [list(range(100)), list(range(1, 101))]
    (tmp_path / "odd").write_text("12345")
    assert "its 5 bytes are not whole items of 4" in stream(device, RELAY, "rx=odd", ok=False).stderr
    assert "has no stream `adc`; it has `rx`, `tx`" in stream(device, RELAY, "adc=rx", ok=False).stderr
    assert "which needs a launch" in stream(device, LAUNCHED, ok=False).stderr


def test_an_autorun_kernel_s_fault_is_an_error_with_no_control_port():
    source = (
        ENDS
        + f"""channel uint c; {AUTORUN} a() {{ write_channel_intel(c, read_channel_intel(rx)); }}
        constant uint T[50] = {{1, 2, 3}}; {AUTORUN} b() {{ write_channel_intel(tx, T[read_channel_intel(c)]); }}"""
    )
    assert "kernel `b` read outside `T`, at k.cl:3" in stream("accelerator", source, ok=False).stderr


def test_a_kernel_that_never_waits_meets_the_watchdog(device):
    source = (
        ENDS
        + AUTORUN
        + " k() { uint x = 1; for (ulong i = 0; i < 1L << 40; i++) x = x * x + i; write_channel_intel(tx, x); }"
    )
    assert "stopped by the watchdog" in stream(device, source, ok=False, GATECL_TIMEOUT=0.3).stderr


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ('channel int c __attribute__((io("/tmp/in")));', "needs a name for its port"),
        ("channel int c __attribute__((io));", "needs a name for its port"),
        ('typedef struct { bool tlast; } T; channel T c __attribute__((io("c")));', "no field for `tdata`"),
        ('typedef struct { int a; bool tlast; int b; } T; channel T c __attribute__((io("c")));', "`tlast` between"),
        ('typedef struct { long2 a; uchar tkeep; } T; channel T c __attribute__((io("c")));', "8 bits, for 16 bytes"),
        (RELAY.replace('"tx"', '"RX"'), "both have the port `RX`"),
        (RELAY.replace("(tx,", "(rx,"), "goes one way"),
    ],
)
def test_a_wrong_stream_is_refused(source, says):
    assert (
        says
        in stream(
            "cpu", source + "kernel void z() { if (0) read_channel_intel(c); }" * ("k()" not in source), ok=False
        ).stderr
    )


def test_a_board_and_the_daemon_say_that_they_have_no_streams(tmp_path):
    (tmp_path / "k.cl").write_text(RELAY)
    assert (
        "has no pins for the stream `rx`"
        in gatecl("build", "k.cl", "--board", "kv260", "-o", "k.gclbin", ok=False).stderr
    )
    daemon = f"exec:{RELEASE}/gatecld --stdio --board sim"
    assert (
        "gatecld carries none"
        in python(HOST, "accelerator", LAUNCHED, 1, ok=False, GATECL_REMOTE=daemon, GATECL_LOG="info").stderr
    )


def test_launches_and_streams_share_a_case():
    assert "2 passed" in gatecl("test", HERE / "kinds.toml").stdout


@pytest.mark.parametrize(
    ("keys", "least", "most"),
    [("", 1000, 1030), ("back_pressure = 0.75", 3600, 4400), ("back_pressure.rx = 0.5", 1800, 2200)],
)
def test_back_pressure_slows_a_stream_by_its_share(keys, least, most):
    said = run_case(
        RELAY, f"streams.rx = {{ ramp = 0, count = 1000 }}\nexpect.tx = {{ ramp = 1, count = 1000 }}\n{keys}"
    )
    assert least <= int(re.search(r"ok \((\d+) cycles", said)[1]) <= most


def test_long_pauses_are_no_deadlock():
    case = 'kernel = "k"\nargs.n = 30\nstreams.rx = { ramp = 0, count = 30 }\nreference = "k.cl"\n'
    assert "1 passed" in run_case(LAUNCHED, case + "back_pressure = { rx = 0.99, tx = 0.99 }\nstalls = 3")


def test_an_endless_output_is_taken_as_far_as_asked():
    source = ENDS + AUTORUN + " k() { for (uint i = 0;; i++) write_channel_intel(tx, i * i); }"
    assert "1 passed" in run_case(source, 'take.tx = 500\nreference = "k.cl"')
    assert "gave 4 items or more" in run_case(source, "streams = {}\nexpect.tx = [0, 1, 4]", ok=False)


@pytest.mark.parametrize(
    ("case", "says"),
    [
        ("streams.rx = [1, 2]\nexpect.tx = [2, 4]", "tx[1] is 3, expected 4"),
        ("streams.rx = [1, 2]\nexpect.tx = [2, 3, 4]", "`tx` gave 2 items, and what is expected has 3"),
        ("streams.rx = [1, 2]\nexpect.tx = [2, 3]\nmax_cycles = 3", "and its budget is 3"),
        ("streams.rx = 1\nexpect.tx = [2]", "a stream's data needs a length"),
        ("streams = {}\nexpect.tx = [2]", "`streams.rx` is missing"),
        ("streams = { rx = [1], tx = [1] }\nexpect.tx = [2]", "streams.tx: the program has no such input; it has `rx`"),
        ("streams.rx = [1]\nexpect.rx = [2]", "this stream is an input"),
        ("streams.rx = [1]\nexpect.tx = [2]\nback_pressure = 1", "a share of the cycles, from 0 to 0.99"),
        ("streams.rx = [1]\nexpect.tx = [2]\nback_pressure.ty = 0.5", "no such stream; it has `rx`, `tx`"),
        ("streams.rx = [1]\nexpect.tx = [2]\ntake = 1", "must be a table"),
    ],
)
def test_a_case_says_what_is_wrong_with_its_streams(case, says):
    assert says in run_case(RELAY, case, ok=False)
