"""`design.v` is Verilog to read and to keep: modules that follow the design, and nothing for a linter to say."""

import os
import re

import pytest

from tests.helpers.commands import gatecl, run
from tests.helpers.paths import ACCEPTANCE, ROOT

WORKLOADS = sorted((ACCEPTANCE / "kernels").glob("*.cl"))
# Names that Verilog, C++ or gatecl's own hardware also have.
AWKWARD = """
kernel void table(global int *input, global int *output, int clear, int ap_clk, int gatecl_design, int table) {
    local int memory[64], reg[64];
    size_t i = get_local_id(0);
    memory[i] = input[i] * clear;
    reg[i] = ap_clk / gatecl_design;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(output, memory[63 - i] + reg[i ^ 1] + table);
}
kernel void control_port(global double *interrupt, double unused_bits) {
    interrupt[get_global_id(0)] += unused_bits;
    printf("%f\\n", unused_bits);
}
"""


def extracted(folder, *command):
    gatecl(*command, "-o", folder / "k.gclbin")
    gatecl("inspect", folder / "k.gclbin", "--extract", folder)
    return folder / "design.v"


def assert_clean(verilog):
    done = run("verilator", "--lint-only", "-Wall", verilog)
    assert "%Warning" not in done.stderr
    # The file's name cannot be each module's, and Vitis names the port `interrupt`.
    waived = re.findall(r"lint_off (\w+)\n(.*)", verilog.read_text())
    assert all(rule == "DECLFILENAME" or line.endswith(" interrupt") or " interrupt," in line for rule, line in waived)


@pytest.mark.parametrize("source", [*WORKLOADS, ROOT / "examples/channels/chain.cl"], ids=lambda it: it.stem)
def test_kernels_pass_all_of_verilator_s_lint(source, tmp_path):
    assert_clean(extracted(tmp_path, "build", source, "--board", "sim"))


def test_the_source_s_names_cannot_clash(tmp_path):
    (tmp_path / "k.cl").write_text(AWKWARD)
    assert_clean(extracted(tmp_path, "build", tmp_path / "k.cl", "--board", "sim"))


@pytest.mark.parametrize("manifest", [ACCEPTANCE / "own_rtl/blend.toml", ROOT / "examples/rtl/offset.toml"],
                         ids=lambda it: it.stem)
def test_packed_rtl_passes(manifest, tmp_path):
    assert_clean(extracted(tmp_path, "pack", manifest))


def test_a_binary_of_version_1_passes(tmp_path):
    gatecl("inspect", ROOT / "tests/stored/1/running.gclbin", "--extract", tmp_path)
    assert_clean(tmp_path / "design.v")


@pytest.mark.parametrize(("board", "part"), [
    ("ulx3s-85f", "gatecl_shell_serial serial ("), ("colorlight-i9", "udp_rx_valid"),
])
def test_what_is_routed_in_a_shell_passes(board, part, tmp_path):
    """In Yosys's place, a script keeps its input and ends the build."""
    (tmp_path / "yosys").write_text('#!/bin/sh\ncp shell.v "$(dirname "$0")"\nexit 1\n')
    (tmp_path / "yosys").chmod(0o755)
    path = f"{tmp_path}:{os.environ['XDG_CACHE_HOME']}/gatecl/tools/eda/bin:{os.environ['PATH']}"
    gatecl("build", ACCEPTANCE / "kernels/vadd.cl", "--board", board, "-o", tmp_path / "k.gclbin", ok=False,
           XDG_CACHE_HOME=tmp_path, PATH=path)
    assert_clean(tmp_path / "shell.v")
    assert part in (tmp_path / "shell.v").read_text()


def test_each_kernel_unit_and_kind_of_part_has_a_module_and_equal_ones_share_it(tmp_path):
    verilog = extracted(tmp_path, "build", ACCEPTANCE / "kernels/vadd.cl", "--board", "sim").read_text()
    modules = re.findall(r"^module gatecl_design_(\w+)", verilog, re.MULTILINE)
    for kind in ["kernel_vadd", "controller", "control_port", "dispatcher", "storer", "read_bus", "write_bus"]:
        assert kind in modules
    for kind in ["loader", "fifo", "f32_add"]:
        assert [name for name in modules if name.startswith(kind)] == [kind]
    assert {*re.findall(r"gatecl_design_loader load_of_(\w)_line\d", verilog)} == {"a", "b"}
    assert re.search(r"^module gatecl_design_vadd_stage\d+_line\d+ \(", verilog, re.MULTILINE)
