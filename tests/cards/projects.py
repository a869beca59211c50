"""Builds for AMD's boards, with stand-ins for AMD's programs and for XRT."""

import os
import sys
from pathlib import Path

from tests.helpers import rigs
from tests.helpers.commands import gatecl, run
from tests.helpers.paths import ROOT

HERE = Path(__file__).parent
KERNELS = HERE / "kernels.cl"
RIGHT = "add is right\nspread is right\n"


def build(board, binary, source=KERNELS, options="-gatecl-lanes=1", slack=0.1, **more):
    tools = binary.parent / "tools"
    tools.mkdir(exist_ok=True)
    for name in ["vivado", "v++", "bootgen"]:
        (tools / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -m tests.cards.tools {name} "$@"\n')
        (tools / name).chmod(0o755)
    settings = {"PATH": f"{tools}:{os.environ['PATH']}", "PYTHONPATH": ROOT, "SLACK": slack}
    return gatecl("build", source, "--board", board, f"--options={options}", "-o", binary, **settings, **more)


def xrt_board(folder):
    return rigs.board_file(folder / "alveo.toml", "alveo-u55c", device="0x505d\nindex = 0")


def through_stand_in(folder, socket):
    """The settings with which a program reaches the card behind a socket."""
    flags = ["-Wall", "-Werror", "-shared", "-fPIC", "-I/usr/include/xrt"]
    (folder / "lib").mkdir(exist_ok=True)
    run("cc", *flags, HERE / "xrt.c", "-o", folder / "lib/libxrt_coreutil.so.2")
    (folder / "lib/libxrt_core.so.2").touch()
    return {"GATECL_BOARD": xrt_board(folder), "XILINX_XRT": folder, "STAND_IN_CARD": socket}
