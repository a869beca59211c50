"""`build FOLDER` compiles a project's Verilog with Verilator. `run FOLDER` is then the card, until it is ended."""

import json
import os
import re
import sys
from pathlib import Path

from cocotb_tools.runner import get_runner

HERE = Path(__file__).parent
command, folder = sys.argv[1], Path(sys.argv[2])
is_pcie = (folder / "simulated.v").exists()


def bench_of_top():
    """The models want IDs, which the top has none of."""
    header = re.search(r"module gatecl_top \((.*?)\);", (folder / "gatecl_top.v").read_text(), re.S)[1]
    signals = re.findall(r"(?:input|output)\s+(?:wire|reg)?\s*(\[\d+:0\])?\s*(\w+)", header)
    ports = [name.removesuffix("_RDATA") for _, name in signals if re.fullmatch("m_axi.*_RDATA", name)]
    (folder / "ports").write_text(" ".join(ports))
    lines = [f"logic {width} {name};" for width, name in signals]
    lines += [f"logic {port}_{channel}ID = 0;" for port in ports for channel in ["AR", "AW", "R", "B"]]
    lines += ["gatecl_top top (.*);"]
    (folder / "bench.sv").write_text("\n".join(["module bench;", *lines, "endmodule\n"]))
    return folder / "bench.sv"


runner = get_runner("verilator")
if command == "build":
    sources = [
        HERE / "pcie_bench.v" if is_pcie else bench_of_top(),
        *(it for it in folder.glob("*.v") if it.name != "top.v"),
    ]
    defines = {"CLOCK_MHZ": json.loads((folder / "settings.json").read_text())["clock_mhz"]} if is_pcie else {}
    (folder / "public.vlt").write_text('`verilator_config\npublic_flat_rw -module "bench" -var "*"\n')
    flags = "--timing -Wno-fatal -Wno-lint -Wno-style -Wno-PINNOTFOUND --no-public-flat-rw --timescale 1ns/1ps".split()
    # Compiling would take longer than the tests do.
    os.environ["MAKEFLAGS"] = "OPT_FAST=-O0 OPT_GLOBAL=-O0"
    runner.build(
        sources=sources,
        hdl_toplevel="bench",
        build_dir=folder / "build",
        defines=defines,
        build_args=[*flags, str(folder / "public.vlt")],
    )
else:
    sys.path.append(str(HERE))
    runner.test(
        "pcie_card" if is_pcie else "axi_top",
        "bench",
        hdl_toplevel_lang="verilog",
        build_dir=folder / "build",
        test_dir=folder,
        extra_env={"CARD_FOLDER": str(folder), "COCOTB_LOG_LEVEL": "ERROR", "PYTHONWARNINGS": "ignore"},
    )
