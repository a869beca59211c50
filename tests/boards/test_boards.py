"""Board files, ready bitfiles, xclbins, the export for Vivado, and `gatecl doctor`."""

import tomllib
from xml.etree import ElementTree

import pytest

from tests.helpers import rigs
from tests.helpers.commands import edit, gatecl, python, run

METADATA = """<project><platform><device><core>
  <kernel name="scale" language="c" hwControlProtocol="ap_ctrl_chain">
    <arg name="data" addressQualifier="1" id="0" size="0x8" offset="0x10" type="float*"/>
    <arg name="count" addressQualifier="0" id="1" size="0x4" offset="0x1C" type="unsigned int"/>
  </kernel>
  <kernel name="unused"/><kernel name="tick"/>
</core></device></platform></project>"""
INSTANCES = {"scale:scale_1": 0xA0020000, "tick:tick_1": 0xA0010000, "scale:scale_2": 0xA0030000}
MANIFEST = 'format = 1\nboard = "{}"\n[hardware]\nbitstream = "ready.bit"\n[[kernel]]\nname = "tick"\n'
LOAD = """
    queue = open_queue("accelerator")
    cl.Program(queue.context, [queue.device], [open(sys.argv[1], "rb").read()]).build()
"""


def pack(folder, board, bitstream, **options):
    (folder / "ready.bit").write_bytes(bitstream)
    (folder / "ready.toml").write_text(MANIFEST.format(board))
    return gatecl("pack", folder / "ready.toml", "-o", folder / "ready.gclbin", **options)


@pytest.mark.parametrize(("board", "figures"), [
    ("ulx3s-85f", "50 33554432 EMBEDDED_PROFILE"), ("colorlight-i9", "50 8388608 EMBEDDED_PROFILE"),
    ("ecpix5-85f", "60 536870912 EMBEDDED_PROFILE"), ("kv260", "200 268435456 FULL_PROFILE"),
    ("pcie", "250 1073741824 FULL_PROFILE"), ("alveo-u55c", "250 17179869184 FULL_PROFILE"),
    ("alveo-u200", "125 2147483648 FULL_PROFILE"),
])
def test_any_board_is_simulated_with_its_own_limits(board, figures):
    script = """
        device = open_queue("accelerator").device
        print(device.name, device.max_clock_frequency, device.global_mem_size, device.profile)
        assert ("cles_khr_int64" in device.extensions) == (device.profile == "EMBEDDED_PROFILE")
    """
    assert python(script, GATECL_BOARD=f"sim:{board}").stdout == f"gatecl {board} (simulated) {figures}\n"


def test_a_board_that_is_asked_for_and_missing_is_an_error(tmp_path):
    done = gatecl("devices", ok=False, GATECL_BOARD=rigs.serial_board(tmp_path))
    assert f"there is no serial port {tmp_path}/po*t" in done.stderr and "accelerator" not in done.stdout


@pytest.mark.parametrize("bitstream", [
    rigs.amd_bitfile(rigs.K26, b""), rigs.xclbin(METADATA, INSTANCES, rigs.amd_bitfile(rigs.K26, b"")),
], ids=["bit", "xclbin"])
def test_a_bitstream_alone_is_packed_and_the_simulator_asks_for_its_rtl(bitstream, tmp_path):
    pack(tmp_path, "kv260", bitstream)
    gatecl("inspect", tmp_path / "ready.gclbin", "--extract", tmp_path)
    assert (tmp_path / "design.bit").read_bytes() == rigs.amd_bitfile(rigs.K26, b"")
    said = python(LOAD, tmp_path / "ready.gclbin", ok=False, GATECL_LOG="info").stderr
    assert "add the RTL to its manifest" in said


@pytest.mark.parametrize(("bitstream", "cause"), [
    (rigs.amd_bitfile("7z020clg400", b""), "is for 7z020clg400, and the board `kv260` has xck26"),
    (rigs.ecp5_bitfile(rigs.ECP5_85F, b""), "is for LFE5U-85F"),
    (rigs.amd_bitfile(rigs.K26, b"")[:-1], "has 51 bytes, and its header says 52"),
    (b"raw words", "does not name its part"),
    (b"", "is empty"),
], ids=range(5))
def test_a_wrong_bitstream_is_refused_with_its_line(bitstream, cause, tmp_path):
    assert f"line 4: the bitstream {cause}" in pack(tmp_path, "kv260", bitstream, ok=False).stderr


def test_an_older_part_s_short_name_matches(tmp_path):
    board = rigs.board_file(tmp_path / "zynq.toml", "kv260", part='"xc7z020clg400-1"')
    pack(tmp_path, board, rigs.amd_bitfile("7z020clg400", b""))
    assert "# Bitstream: " in gatecl("inspect", tmp_path / "ready.gclbin").stdout


def test_an_xclbin_brings_its_kernels(tmp_path):
    (tmp_path / "k.xclbin").write_bytes(rigs.xclbin(METADATA, INSTANCES, rigs.amd_bitfile(rigs.K26, b"")))
    gatecl("pack", tmp_path / "k.xclbin", "--board", "kv260", "-o", tmp_path / "k.gclbin")
    for name, bases in [("k.gclbin", [0x20000, 0x10000]), ("k.xclbin", [0x10000, 0])]:
        scale, tick = tomllib.loads(gatecl("inspect", tmp_path / name).stdout)["kernel"]
        assert [scale.get("base", 0), tick.get("base", 0)] == bases and scale["control"] == "ap_ctrl_chain"
        assert [(arg["type"], arg["offset"]) for arg in scale["args"]] == [("global float*", 0x10), ("uint", 0x1C)]
    assert "has LFE5U-85F" in gatecl("pack", tmp_path / "k.xclbin", "--board", "ulx3s-85f", "-o", "-", ok=False).stderr


@pytest.mark.parametrize(("content", "cause"), [
    (rigs.xclbin(METADATA, INSTANCES)[:-1], "and its header says"),
    (rigs.xclbin(METADATA, INSTANCES, None, [None], [(0, 0, 0)]), "`data` of kernel `scale` to memory 0"),
    (rigs.xclbin(METADATA, {"other:one": 0}), "does not describe its kernel `other`"),
    (rigs.xclbin(METADATA.replace('"c"', '"clc"'), INSTANCES), "build its source with gatecl"),
    (rigs.xclbin('<kernel name="k">' * 20000 + "</kernel>" * 20000, INSTANCES), "lies inside another"),
], ids=range(5))
def test_a_wrong_xclbin_is_refused(content, cause, tmp_path):
    (tmp_path / "k.xclbin").write_bytes(content)
    assert cause in gatecl("inspect", tmp_path / "k.xclbin", ok=False).stderr


def test_the_export_for_vivado_names_the_design_s_own_ports_and_registers(tmp_path):
    binary = rigs.build_step("kv260", "add", tmp_path / "add.gclbin")
    gatecl("inspect", binary, "--extract", tmp_path)
    kernel, verilog = ElementTree.parse(tmp_path / "kernel.xml").find("kernel"), (tmp_path / "design.v").read_text()
    assert f"module {kernel.get('name')} (" in verilog
    assert f"set top {{{kernel.get('name')}}}" in (tmp_path / "package.tcl").read_text()
    for port in kernel.iter("port"):
        assert f"[{int(port.get('dataWidth')) - 1}:0] {port.get('name')}_RDATA" in verilog
    offsets = {arg.get("name"): int(arg.get("offset"), 16) for arg in kernel.iter("arg")}
    own = tomllib.loads((tmp_path / "manifest.toml").read_text())["kernel"][0]
    assert list(offsets.items())[:3] == [(arg["name"], arg["offset"]) for arg in own["args"]]
    assert offsets["gatecl_out_bytes"] == own["args"][1]["size_offset"]
    assert offsets["gatecl_global_size_0"] == own["global_size"][0]


def test_the_packaging_script_is_tcl_that_names_the_files_beside_it(tmp_path):
    """Vivado's commands are only recorded."""
    folder = tmp_path / "pour [Vivado] $été"
    gatecl("inspect", rigs.build_step("kv260", "add", tmp_path / "add.gclbin"), "--extract", folder)
    (tmp_path / "vivado.tcl").write_text("proc unknown args { puts $args }; source $env(SCRIPT); puts [lsort [glob *]]")
    script = {"SCRIPT": folder / "package.tcl", "LC_ALL": "C.UTF-8"}
    assert "name the part" in run("tclsh", tmp_path / "vivado.tcl", ok=False, **script).stderr
    first, *commands, files = run("tclsh", tmp_path / "vivado.tcl", rigs.K26, **script).stdout.splitlines()
    assert first.endswith(f"-part {rigs.K26}")
    assert {word for word in " ".join(commands).split() if word.endswith((".v", ".xml"))} == {"design.v", "kernel.xml"}
    assert {"design.v", "kernel.xml"} <= set(files.split())


def test_the_doctor_names_what_is_missing_and_its_command(tmp_path):
    assert "PROBLEM" not in gatecl("doctor", "--board", "sim").stdout
    board = rigs.board_file(tmp_path / "board.toml", "ulx3s-85f", port=f'"{tmp_path}/none"')
    said = gatecl("doctor", "--board", board, ok=False, PATH=tmp_path, XDG_CACHE_HOME=tmp_path).stdout
    assert f"PROBLEM  there is no serial port {tmp_path}/none\n" in said
    assert "openFPGALoader is not installed\n         sudo apt-get install openfpgaloader\n" in said
    assert "nextpnr-ecp5 is not installed\n         make route-tools  # in gatecl's checkout" in said


@pytest.mark.parametrize("response", ["RRESP", "BRESP"])
def test_an_error_on_the_bus_fails_the_launch(response, tmp_path):
    gatecl("inspect", rigs.build_step("sim", "add", tmp_path / "add.gclbin"), "--extract", tmp_path)
    edit(tmp_path / "design.v", f"(m_axi_gmem_{response})", "(2'd2)")
    edit(tmp_path / "manifest.toml", "[hardware]", '[hardware]\nrtl = ["design.v"]')
    gatecl("pack", tmp_path / "manifest.toml", "-o", tmp_path / "failing.gclbin")
    said = run(rigs.compile_host(tmp_path), "failing.gclbin", "add.gclbin", cwd=tmp_path).stdout
    assert "`add` got an error from the memory bus" in said and "failing.gclbin: the launch failed" in said
