"""What `gatecl build` writes for AMD's tools, and makes of their output. The tools are stand-ins."""

import os
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.cards import projects
from tests.hardware.test_designs import TABLES
from tests.hardware.test_verilog import assert_clean
from tests.helpers.commands import edit, gatecl, manifest_of, run

FOLDER = "pour [Vivado] $été"


@pytest.fixture
def binary(tmp_path):
    (tmp_path / FOLDER).mkdir()
    return tmp_path / FOLDER / "k.gclbin"


def project(binary):
    return binary.with_suffix(".project")


def test_without_the_tools_the_project_is_written_and_the_binary_can_be_simulated(binary):
    said = gatecl("build", projects.KERNELS, "--board", "kv260", "-o", binary).stderr
    assert "vivado is not installed" in said and "build.sh' && gatecl pack " in said
    assert "# Bitstream" not in gatecl("inspect", binary).stdout and "shell" not in manifest_of(binary)["hardware"]
    assert_clean(project(binary) / "gatecl_top.v")
    edit(project(binary) / "block_design.tcl", "-jobs 4", "-jobs 8")
    said = gatecl("build", projects.KERNELS, "--board", "kv260", "-o", binary, ok=False).stderr
    assert "block_design.tcl is not as gatecl extracted it" in said


def test_a_simulated_board_gets_no_project(binary):
    gatecl("build", projects.KERNELS, "--board", "sim:kv260", "-o", binary)
    assert not project(binary).exists()


def test_one_command_makes_the_kria_s_block_design_overlay_and_folder(binary):
    projects.build("kv260", binary)
    assert sorted(os.listdir(project(binary) / "gatecl")) == ["gatecl.bit.bin", "gatecl.dtbo", "shell.json"]
    assert "# Bitstream" in gatecl("inspect", binary).stdout and manifest_of(binary)["hardware"]["shell"]
    commands = (project(binary) / "commands.txt").read_text()
    for words in [
        "FREQMHZ 200 ",
        "connect_bd_intf_net kernels/m_axi_gmem memory/S00_AXI",
        "-offset 0xa0000000",
        "-quiet NUM_READ_OUTSTANDING",
        "set_property value 8 ",
        "set_property value 16 ",
    ]:
        assert words in commands
    assert re.search(r"m_axi_gmem_ARCACHE", (project(binary) / "gatecl_top.v").read_text())

    gatecl("pack", project(binary) / "manifest.toml", "-o", binary.with_stem("packed"))
    assert manifest_of(binary.with_stem("packed"))["kernel"] == manifest_of(binary)["kernel"]


@pytest.mark.long
def test_the_overlay_applies_to_the_kv260_s_own_tree(binary):
    projects.build("kv260", binary)
    tree, merged = Path(os.environ["XDG_CACHE_HOME"], "gatecl/tools/kria/kv260.dtb"), binary.with_name("merged.dtb")
    run("fdtoverlay", "-i", tree, "-o", merged, project(binary) / "gatecl/gatecl.dtbo")

    def get(node, name):
        return run("fdtget", merged, node, name).stdout.split()

    assert "xlnx,zynqmp-smk-k26" in get("/", "compatible")
    assert get("/axi/gatecl@a0000000", "reg-names") == ["control", "gatecl_shell"]
    assert get("/axi/gatecl@a0000000", "interrupt-parent") == get(*get("/__symbols__", "gic"), "phandle")
    assert get("/axi/clocking0", "assigned-clock-rates") == ["200000000"]


@pytest.mark.parametrize("board", ["kv260", pytest.param("alveo-u200", marks=pytest.mark.slow)])
def test_a_design_that_misses_its_clock_gets_no_bitstream(binary, board):
    said = projects.build(board, binary, slack=-0.2, ok=False).stderr
    assert "the design misses" in said and "AMD's tools failed" in said
    assert "# Bitstream" not in gatecl("inspect", binary).stdout


@pytest.mark.slow
def test_the_pcie_card_s_project_holds_all_that_it_names(binary):
    projects.build("alveo-u200", binary)
    named = re.findall(r"^read_(?:verilog|xdc) (\S+)", (project(binary) / "commands.txt").read_text(), re.M)
    named += re.findall(r'readmemh\("(.*?)"', (project(binary) / "top.v").read_text())
    assert {"top.v", "gatecl_top.v", "top.xdc", "top_rom.init"} <= set(named) <= set(os.listdir(project(binary)))
    assert "CONFIG.PF0_DEVICE_ID 6C65" in (project(binary) / "commands.txt").read_text()
    assert "# Bitstream" in gatecl("inspect", binary).stdout


def test_each_of_the_alveo_s_ports_is_linked_to_its_own_banks(binary):
    projects.build("alveo-u55c", binary)
    links = re.findall(r"^sp=gatecl_top_1\.(\w+):(.*)", (project(binary) / "link.cfg").read_text(), re.M)
    assert links == [(f"m_axi_gmem{at}", f"HBM[{8 * at}:{8 * at + 7}]") for at in range(4)]
    kernel = ElementTree.parse(project(binary) / "kernel.xml").find("kernel")
    assert {it.get("port") for it in kernel.iter("arg")} == {it.get("name") for it in kernel.iter("port")}
    # XRT opens no other kind through its C interface.
    assert kernel.get("hwControlProtocol") == "ap_ctrl_hs"
    assert (
        "package_xo -force -xo_path design.xo -kernel_name gatecl_top" in (project(binary) / "commands.txt").read_text()
    )
    assert "# Xclbin" in gatecl("inspect", binary).stdout


def test_each_of_several_designs_has_a_project(binary):
    binary.with_suffix(".cl").write_text(TABLES)
    projects.build("kv260", binary, binary.with_suffix(".cl"), "-gatecl-budget=5")
    gatecl("pack", project(binary) / "manifest.toml", "-o", binary.with_stem("packed"))
    for name in ["k", "packed"]:
        gatecl("inspect", binary.with_stem(name), "--extract", binary.with_name(name))
        assert len({it.read_bytes() for it in binary.with_name(name).glob("design?/design.bit")}) == 3
