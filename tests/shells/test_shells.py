"""The real runtime and driver against each board's whole shell in Verilator, with others' models at its pins."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.helpers import rigs
from tests.helpers.commands import acceptance, gatecl, python, run
from tests.shells import power

pytestmark = [pytest.mark.slow, pytest.mark.long]

HERE = Path(__file__).parent
# Each with its part's identity, and a UDP port if it has Ethernet.
BOARDS = {"ulx3s-85f": (0x41113043, None), "colorlight-i9": (0x41112043, 26501), "ecpix5-85f": (0x81113043, 26502)}
# Whole frames, so that each is known by its size.
MOVED_BYTES = 96 * 1440
ON_ETHERNET = [name for name, (_, port) in BOARDS.items() if port]


def tool(name):
    return Path(os.environ["XDG_CACHE_HOME"], "gatecl/tools", name, "bin/python")


class Board:
    def __init__(self, name, folder):
        self.name, self.folder, self.binary = name, folder, folder / "workloads.gclbin"
        self.connect()
        options = ["--board", f"sim:{self.file}", "--options=-gatecl-lanes=1"]
        gatecl("build", HERE / "workloads.cl", *options, "-o", self.binary)
        rigs.add_bitstream(self.binary, rigs.ecp5_bitfile, BOARDS[name][0])
        run(rigs.RIG, "shell", self.file, self.binary, folder)
        run(tool("litex"), HERE / "soc.py", cwd=folder)
        run(tool("cocotb"), HERE / "simulation.py", "build", folder, timeout=1800)

    def connect(self, load=None, odds=0, latency_us=0):
        load, port = (
            load or f'{{ command = ["{sys.executable}", "{HERE}/power.py", "{self.folder}"] }}',
            BOARDS[self.name][1],
        )
        lines = (
            {"load": f'{load}\naddress = "127.0.0.1"\nport = {port}'}
            if port
            else {"load": load, "port": f'"{self.folder}/port"'}
        )
        self.file = rigs.board_file(self.folder / "board.toml", self.name, **lines)
        (self.folder / "wires.json").write_text(json.dumps({"odds": odds, "latency_us": latency_us, "baud": 3e6}))
        for name in ["events.jsonl", "simulation.log"]:
            (self.folder / name).write_text("")

    def cycles(self, board=None):
        return json.loads(
            run(sys.executable, HERE / "host.py", self.binary, GATECL_BOARD=board or self.file, timeout=1800).stdout
        )

    def events(self, kind):
        events = map(json.loads, (self.folder / "events.jsonl").read_text().splitlines())
        return [it for it in events if it["event"] == kind]


@pytest.fixture(scope="module")
def built():
    return {}


@pytest.fixture
def board(name, built, tmp_path_factory):
    if name not in built:
        built[name] = Board(name, tmp_path_factory.mktemp(name))
    yield built[name]
    power.switch_off(built[name].folder)
    assert re.findall(".*(?:violation|Late refresh|Error).*", (built[name].folder / "simulation.log").read_text()) == []


@pytest.mark.parametrize("name", BOARDS)
def test_workloads_are_right_in_about_the_simulator_s_cycles(board, name):
    board.connect()
    power.switch_on(board.folder)
    at_the_pins, simulated = board.cycles(), board.cycles(f"sim:{name}")
    print(at_the_pins, simulated)
    assert simulated == pytest.approx(at_the_pins, rel=0.15)
    assert json.loads((board.folder / "facts.json").read_text())["has_byte_masks"] == (name != "colorlight-i9")


@pytest.mark.parametrize("name", BOARDS)
def test_all_workloads_are_right_on_the_simulated_board(name):
    assert "12/12 right" in acceptance("measure.py", GATECL_BOARD=f"sim:{name}", timeout=1800).stdout


@pytest.mark.parametrize("name", ON_ETHERNET)
def test_packets_that_are_lost_doubled_and_reordered_change_nothing(board, name):
    board.connect(odds=0.05)
    assert board.cycles(f"sim:{name}") == pytest.approx(board.cycles(), rel=0.15)
    assert min(len(board.events(it)) for it in ["lost", "doubled", "delayed"]) > 5


@pytest.mark.parametrize("name", ON_ETHERNET)
def test_buffers_move_at_60_megabytes_a_second(board):
    """In simulated time, with a round trip of 100 microseconds through the network and the host."""
    board.connect(load='"preloaded"', latency_us=50)
    power.switch_on(board.folder)
    script = """
        queue, sent = open_queue("accelerator"), np.random.default_rng(1).integers(0, 256, int(sys.argv[2]), np.uint8)
        program = cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build()
        buffer, back = cl.Buffer(queue.context, 0, sent.size), np.zeros_like(sent)
        spread, letter = program.spread, cl.Buffer(queue.context, 0, 4)
        # The launches put the buffer on the board, and make that copy the only valid one.
        spread(queue, (1,), None, letter, buffer)
        cl.enqueue_copy(queue, buffer, sent)
        spread(queue, (1,), None, letter, buffer)
        cl.enqueue_copy(queue, back, buffer)
        assert back[0] == 1 and (back == sent)[1:].all()
    """
    python(script, board.binary, MOVED_BYTES, GATECL_BOARD=board.file, timeout=1800)
    written, read = ([it["ns"] for it in board.events(kind) if it["bytes"] > 100] for kind in ["request", "reply"])
    requests = [it["ns"] for it in board.events("request")]
    # The host asks for nothing else until all of a buffer's frames are answered.
    writing = min(it for it in requests if it > written[-1]) - written[0]
    reading = read[-1] - max(it for it in requests if it < read[0])
    rates = [MOVED_BYTES * 1000 / it for it in [writing, reading]]
    print(f"{rates[0]:.0f} MB/s to the board, {rates[1]:.0f} MB/s from it")
    assert min(rates) >= 60
