"""The real driver against the PCIe shell and the tops of the Kria and the Alveo, in Verilator, between others' models.

The first two are reached through Linux's own VFIO and UIO drivers, in QEMU. The Alveo is behind XRT's stand-in.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.cards import projects
from tests.helpers import guests, rigs
from tests.helpers.commands import gatecl, run

pytestmark = [pytest.mark.slow, pytest.mark.long]

RIGHT = projects.RIGHT + "exit 0\n"


def tool(name):
    return Path(os.environ["XDG_CACHE_HOME"], "gatecl/tools", name, "bin/python")


@contextlib.contextmanager
def simulated(project):
    script = projects.HERE / "simulation.py"
    run(tool("cocotb"), script, "build", project, timeout=1800)
    with (project / "simulation.log").open("w") as log:
        card = subprocess.Popen(
            [tool("cocotb"), script, "run", project], stdout=log, stderr=log, start_new_session=True
        )
    try:
        while not (project / "card").exists():
            assert card.poll() is None
            time.sleep(0.1)
        yield project / "card"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(card.pid, signal.SIGKILL)
        print((project / "simulation.log").read_text())


def counts(project):
    """How many beats the design wrote in each second that the script watched."""
    numbers = list(map(int, (project / "counts").read_text().split()))
    return [after - before for before, after in zip(numbers[::2], numbers[1::2], strict=True)]


def in_guest(base, board, cards, **lines):
    folder, project = base / "root/test", base / "kernels.project"
    folder.mkdir(parents=True)
    file = rigs.board_file(folder / "board.toml", board, **lines)
    projects.build(file, base / "kernels.gclbin")
    shutil.copy(base / "kernels.gclbin", folder)
    gatecl(
        "build",
        projects.KERNELS,
        "--board",
        f"sim:{file}",
        "--options=-gatecl-lanes=2",
        "-o",
        folder / "foreign.gclbin",
    )
    rigs.add_bitstream(folder / "foreign.gclbin", rigs.amd_bitfile, rigs.K26)
    programs = [*guests.add_programs(folder), rigs.compile_host(folder, projects.HERE / "host.c")]
    guests.pack(folder, programs, projects.HERE / "init.sh")
    if board != "kv260":
        run(tool("litex"), projects.HERE / "soc.py", cwd=project)
        (project / "memory").symlink_to(folder / "memory")
    with simulated(project) as card, rigs.rig("remotes", folder, *[f"{file}={card}"] * cards):
        return guests.steps(folder, cards, 1500) | {"counts": counts(project), "project": project}


@pytest.fixture(scope="module")
def kria(tmp_path_factory):
    return in_guest(tmp_path_factory.mktemp("kria"), "kv260", 2)


@pytest.fixture(scope="module")
def pcie(tmp_path_factory):
    return in_guest(tmp_path_factory.mktemp("pcie"), "alveo-u200", 1, load='{ command = ["sh", "mode", "l"] }')


@pytest.fixture(params=["kria", "bare", "pcie"])
def scenes(request):
    """`bare` is the Kria's top under a device tree that shows no shell."""
    name = request.param
    guest = request.getfixturevalue("pcie" if name == "pcie" else "kria")
    steps = {step.split()[1]: said for step, said in guest.items() if step.startswith(f"{name} ")}
    return steps | {"name": name, "counts": guest["counts"][2 * (name == "bare") :][:2]}


def test_workloads_are_right_under_random_stalls(scenes):
    assert scenes["workloads"] == RIGHT


def test_an_error_on_the_bus_is_the_launch_s(scenes):
    cause = (
        "a transfer to or from the card does not end"
        if scenes["name"] == "pcie"
        else "got an error from the memory bus"
    )
    assert cause in scenes["failing"] and scenes["failing"].endswith("add failed\nexit 1\n")


def test_a_lost_interrupt_is_made_up_for(scenes):
    assert scenes["deaf"] == RIGHT


def test_a_killed_program_s_kernel_is_stopped_before_the_next_one_s_data_is_there(scenes):
    while_dead, after_the_next = scenes["counts"]
    assert scenes["killed"].endswith("exit 137\n") and while_dead > 0
    assert scenes["next"] == RIGHT and after_the_next == 0


def test_the_card_s_interrupts_are_messages(pcie):
    assert int((pcie["project"] / "messages").read_text()) >= 5
    assert "the card is bound to vfio-pci" in pcie["pcie doctor"]


def test_a_kria_without_its_overlay_is_an_error_and_with_it_is_found(kria):
    assert "there is no UIO device named `gatecl`" in kria["no overlay"] and "(simulated)" not in kria["no overlay"]
    assert "accelerator  gatecl kv260: 200 MHz" in kria["found"]


def test_a_bitstream_without_the_top_is_refused_under_gatecl_s_overlay(kria):
    assert "is set up for gatecl's top, which this bitstream lacks" in kria["foreign"]


def test_a_device_without_an_interrupt_is_polled(kria):
    assert kria["no interrupt"] == RIGHT


def test_the_alveo_s_top(tmp_path):
    binary, project = tmp_path / "kernels.gclbin", tmp_path / "kernels.project"
    projects.build(projects.xrt_board(tmp_path), binary)
    host = rigs.compile_host(tmp_path, projects.HERE / "host.c")
    with simulated(project) as card:
        settings = projects.through_stand_in(tmp_path, card)

        def mode(letter):
            with guests.connect(card) as stream:
                stream.sendall(f"mode {letter}\n".encode())
                stream.recv(1)

        def count_writes():
            mode("c"), time.sleep(1), mode("c")

        assert len((project / "ports").read_text().split()) == 4
        assert run(host, binary, **settings).stdout == projects.RIGHT
        mode("f")
        assert "got an error from the memory bus" in run(host, binary, ok=False, **settings).stdout
        mode("d")
        assert run(host, binary, **settings).stdout == projects.RIGHT
        with pytest.raises(AssertionError, match=f"exit {-signal.SIGKILL}"):
            run(host, binary, 2, **settings)
        count_writes()
        assert run(host, binary, **settings).stdout == projects.RIGHT
        count_writes()
    while_dead, after_the_next = counts(project)
    assert while_dead > 0 and after_the_next == 0
