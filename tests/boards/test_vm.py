"""Debian's kernel and its vfio-pci and UIO drivers, in QEMU, with the simulator as two PCI cards.

The guest boots once and runs tests/boards/init.sh. The tests read what its steps printed.
"""

import re
import shutil
from pathlib import Path

import pytest

from tests.helpers import guests, rigs
from tests.helpers.commands import gatecl, run

pytestmark = pytest.mark.slow

UIO_LINK = """[link.uio]
name = "uio_pci_generic"
shell = { region = 0 }
control = { region = 0, offset = 0x1_0000 }
memory = { window = { region = 1, address = 0 } }
load = "port"

"""
# As the KV260's: no shell, and the memory and the loading are Linux's.
SOC_LINK = """[link.uio]
name = "uio_pci_generic"
control = { region = 0, offset = 0x1_0000 }
memory = { u_dma_buf = "udmabuf0" }
load = { fpga_manager = "fpga0" }

"""


def fill_test_folder(folder):
    vfio = rigs.board_file(folder / "vfio.toml", "pcie", name=f'"vfio"\npart = "{rigs.K26}"')
    uio = rigs.board_file(folder / "uio.toml", "pcie", name='"uio"', bytes="0x10_0000", page_bytes=0)
    uio.write_text(re.sub(r"\[link.vfio\].*?\n\n", UIO_LINK, uio.read_text(), flags=re.S))
    for board in [vfio, uio]:
        for name in rigs.OPERATORS:
            binary = rigs.build_step(board, name, folder / f"{board.stem}-{name}.gclbin")
            rigs.add_bitstream(binary, rigs.amd_bitfile, rigs.K26)
    for board, bus in [(vfio, 1), (uio, 2)]:
        command = f'{{ command = ["./load", "/sys/bus/pci/devices/0000:0{bus}:00.0/resource0"] }}'
        for name, load in [("command", command), ("preloaded", '"preloaded"')]:
            board.with_stem(f"{board.stem}-{name}").write_text(board.read_text().replace('"port"', load))
    (folder / "soc.toml").write_text(uio.read_text().replace(UIO_LINK, SOC_LINK))
    rigs.add_bitstream(Path(shutil.copy(folder / "uio-fatal.gclbin", folder / "uio-unknown.bin")),
                       rigs.amd_bitfile, rigs.K26)
    run("cc", "-Wall", "-o", folder / "load", rigs.FILES / "load.c")
    extracted = folder.parent.parent / "ip"
    gatecl("inspect", folder / "uio-xor.gclbin", "--extract", extracted, "--top", "steps")
    run("cc", "-Wall", "-Werror", "-I", extracted, "-o", folder / "by_header", rigs.FILES / "by_header.c")
    rigs.pack_unchecked(folder / "vfio-add.gclbin", vfio, folder / "vfio-unchecked.bin")
    rigs.build_example(vfio, folder, rigs.amd_bitfile, rigs.K26)
    gatecl("build", "reference.cl", "--target", "x86_64-unknown-linux-gnu", "-o", "reference.bin", cwd=folder)
    return [*guests.add_programs(folder, "gatecld", "gatecl-rig"), rigs.compile_host(folder)]


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """Each step's output by its name, and what the cards saw under `cards`."""
    folder = tmp_path_factory.mktemp("vm") / "root/test"
    folder.mkdir(parents=True)
    guests.pack(folder, fill_test_folder(folder), rigs.FILES / "init.sh")
    with rigs.rig("cards", folder, folder / "vfio.toml", folder / "uio.toml") as rig:
        return guests.steps(folder, 2) | {"cards": rig.events()}


def results(kind, *names):
    return [f"{kind}-{name}.gclbin: {digest}\n" for name, digest in zip(names, rigs.digests(*names), strict=True)]


@pytest.mark.parametrize("kind", ["vfio", "uio"])
def test_the_back_end_keeps_the_contract(guest, kind):
    assert guest[f"{kind} contract"].endswith(f"gatecl {kind} keeps the contract\nexit 0\n")


@pytest.mark.parametrize("kind", ["vfio", "uio"])
def test_a_host_program_runs_two_designs_in_turn(guest, kind):
    assert guest[f"{kind} two designs"] == "".join(results(kind, "xor", "add", "xor")) + "exit 0\n"


@pytest.mark.parametrize(("kind", "loads"), [
    ("vfio", {"contract": "add xor", "two designs": "add xor", "stray": "add add", "by command": "xor",
              "users": "xor xor xor", "reserved": "add", "death": "fatal"}),
    ("uio", {"contract": "add xor", "two designs": "add xor", "by command": "add xor", "users": "xor xor",
             "soc": "add xor", "death": "fatal"}),
])
def test_a_design_is_loaded_only_when_it_is_not_there_or_the_client_changes(guest, kind, loads):
    loaded = [event.rpartition("-")[2] for event in guest["cards"] if event.startswith(f"loaded {kind}-")]
    assert loaded == " ".join(loads.values()).split()


@pytest.mark.parametrize("kind", ["vfio", "uio"])
def test_a_command_loads_designs(guest, kind):
    assert guest[f"{kind} by command"] == "".join(results(kind, "add", "xor")) + "exit 0\n"


@pytest.mark.parametrize("kind", ["vfio", "uio"])
def test_a_preloaded_board_runs_its_design_and_no_other(guest, kind):
    first, second = results(kind, "xor", "xor")
    assert guest[f"{kind} preloaded"].startswith(first) and "hash" in guest[f"{kind} preloaded"]
    assert guest[f"{kind} preloaded"].endswith(f"{kind}-add.gclbin: the launch failed\n{second}exit 0\n")


def test_a_board_with_no_shell_runs_through_the_files_of_an_soc(guest):
    first, second = results("uio", "add", "xor")
    assert guest["soc"].startswith(first) and "its state is `write error`" in guest["soc"]
    assert guest["soc"].endswith(f"uio-unknown.bin: the launch failed\n{second}exit 0\n")
    written = dict(line.rpartition("/")[2].split(":") for line in guest["soc files"].splitlines()[:-1])
    assert written == {"flags": "0", "sync_direction": "0", "sync_for_cpu": "1", "sync_for_device": "1",
                       "sync_offset": "4096", "sync_size": "1024"}


@pytest.mark.parametrize(("kind", "at_once"), [("vfio", True), ("uio", False)])
def test_the_daemon_serves_its_group_and_one_user_at_a_time_where_ranges_are_not_enforced(guest, kind, at_once):
    said, [digest] = guest[f"{kind} users"], rigs.digests("xor")
    assert said.count("Permission denied") == 1
    assert ("cannot keep users' buffers apart, and user 1000 is using it" in said) != at_once
    assert said.endswith(f"{kind}.pipe: {digest}\n{kind}-xor.gclbin: {digest}\nexit 0\n")
    assert said.count(str(digest)) == 2 + at_once


def test_the_example_test_file_passes_through_vfio(guest):
    assert guest["test file"].startswith("tests.toml on gatecl vfio\n") and "loaded filters" in guest["cards"]
    assert guest["test file"].endswith("\n4 passed, 0 failed\nexit 0\n")


def test_the_iommu_maps_only_a_launch_s_buffers(guest):
    assert {event for event in guest["cards"] if event.startswith("mapped")} == {"mapped 2 pages"}


def test_an_extracted_driver_runs_its_kernel_through_uio(guest):
    assert guest["by header"].splitlines() == [
        "the UIO device cannot be opened or mapped", "the hash register is not this design's", "no error", "exit 0"]


def test_buffers_lie_past_what_the_iommu_reserves(guest):
    assert re.search("address 0x20[0-9a-f]{4}, at offset 4096", guest["reserved"])


def test_a_stray_dma_is_stopped_and_the_next_launch_is_right(guest):
    assert "at offset 4096 of argument `in`, which has 1024 bytes" in guest["vfio stray"]
    assert guest["vfio stray"].endswith(f"the launch failed\nvfio-add.gclbin: {rigs.digests('add')[0]}\nexit 0\n")


@pytest.mark.parametrize("kind", ["vfio", "uio"])
def test_a_card_that_dies_in_a_launch_gives_an_error(guest, kind):
    assert f"kernel `fatal`: the board `{kind}` is lost" in guest[f"{kind} death"]
    assert guest[f"{kind} death"].endswith("the launch failed\nexit 0\n")


def test_the_doctor_s_command_binds_the_card(guest):
    assert "bound to uio_pci_generic, not to vfio-pci" in guest["other driver"]
    assert "not bound to vfio-pci; `gatecl doctor`" in guest["refused"]
    assert "PROBLEM" not in guest["mended"] and guest["mended"].endswith("exit 0\n")
    assert "accelerator  gatecl pcie: 250 MHz" in guest["found"]


def test_the_doctor_tells_a_plain_user_of_permissions_and_locked_memory(guest):
    assert "sudo setfacl -m u:1000:rwX /dev/vfio/" in guest["plain user"]
    assert "--memlock=1073741824" in guest["plain user"]
